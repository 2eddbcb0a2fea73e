/* SPDX-License-Identifier: MIT */
/* What every test program includes. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "harness.h"
#include "sandbox.h"
#include "scratch.h"

#endif
