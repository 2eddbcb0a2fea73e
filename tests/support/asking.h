/* SPDX-License-Identifier: MIT */
/* Running a command under `ask`, and answering it. All is freed when the test ends. */
#ifndef TESTS_ASKING_H
#define TESTS_ASKING_H

#include "support/sandbox.h"

/* The policy gets `ask: true`, and the command's output is captured. */
sbx_process *start_asking(const char *policy, const char *const *argv);
/* Waits for the next question. NULL once the command has ended. */
const sbx_event *next_question(sbx_process *process);
/* The next question must be about that target. */
const sbx_event *expect_question(sbx_process *process, const char *target);
void answer(sbx_process *process, const sbx_event *question, sbx_answer reply);
/* Gives every further question that answer, and counts them. */
int answer_all(sbx_process *process, sbx_answer reply);

#endif
