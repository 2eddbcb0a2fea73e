/* The host's answers to a command's questions, and the time that they take. */
#pragma once

#include "protocol/widening.h"
#include "supervisor/polling.h"
#include "supervisor/run.h"

/* Acts on the answer to an open question. One that comes too late is ignored. */
void ask_answer(struct run *run, struct command *command, int64_t id,
		const struct widening *answer);
void ask_poll(const struct run *run, const struct command *command, struct polling *polling);
/* Ends the questions that can get no answer, and keeps the wait out of the command's timeout. */
void ask_serve(struct run *run, struct command *command);
