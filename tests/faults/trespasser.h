/* SPDX-License-Identifier: MIT */
/* What the trespasser and the test agree on. */
#ifndef TESTS_TRESPASSER_H
#define TESTS_TRESPASSER_H

/* One that nothing else ends with. */
#define TRESPASSER_STATUS 42
/* Harmless, wherever it lands. */
#define TRESPASSER_SIGNAL SIGWINCH
/* A variable for the control, which no limit will end: with it, nothing waits. */
#define TRESPASSER_HURRY "TRESPASSER_HURRY"

#endif
