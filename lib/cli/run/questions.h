/* Answering the questions of sbx run and sbx exec: see "Asking" in sbx(1). */
#pragma once

#include <poll.h>

#include "cli/text.h"

struct question {
	const sbx_denial *denial; /* which has a grant */
	const char *json;
	bool is_rerun; /* no call waits, and a yes runs the whole command again */
};

struct answer {
	sbx_answer kind;
	char *grant; /* allocated, to replace the question's, or NULL */
};

/* What to wait for. A time is in milliseconds, and a negative one is no limit. */
struct waiting {
	struct pollfd polled[12];
	nfds_t count;
	int timeout;
};

/* Someone who takes time to answer, and gets one question at a time. */
struct answerer {
	void (*begin)(const struct question *question);
	/* Never blocks. Gives the answer, or says what to wait for and gives false. */
	bool (*step)(struct answer *answer, struct waiting *waiting);
	/* Also if no answer has come. */
	void (*end)(void);
};

/* For a subcommand that takes part in the asking. Either may be NULL. */
struct question_hooks {
	/* Gives true to answer in place of the user or the approver. */
	bool (*answer)(const struct question *question, struct answer *answer);
	/* Hears each answer, whoever gave it. */
	void (*hear)(const struct question *question, const struct answer *answer);
};

/* questions.c */

/* Call it before the command runs. The policy needs `ask`, which --ask and --approver set. */
void questions_hook(const struct question_hooks *given);
/* Acts on --ask and --approver, which may replace the manager. */
void questions_open(void);
/* Whether there is anyone to ask. */
bool questions_are_answered(void);
/* Takes over an event of any type. */
void questions_take(sbx_event *event);
/* Puts and answers the questions that wait, as far as it can without blocking. */
void questions_serve(sbx_process *process, struct waiting *waiting);
/* An array of the grants that got a yes, even for one call, or NULL. */
const json_t *questions_agreed(void);
/* Drops the questions of a command that has ended. */
void questions_drop(void);
/* Waits for the answer. A grant that has been answered for good before is a no. */
struct answer questions_put(const struct question *question);

void waiting_add(struct waiting *waiting, int fd, short events);
void waiting_limit(struct waiting *waiting, int64_t milliseconds);
void waiting_wait(struct waiting *waiting);
/* A steady clock in milliseconds. */
int64_t waiting_now(void);

/* approver.c */

/* Finds the program, and protects it from the command or fails. */
const struct answerer *approver_open(const char *program);

/* prompt.c */

const struct answerer *prompt_open(void);

/* rerun.c */

/* Whether what was denied is now allowed. That replaces *env, or widens a live sandbox. */
bool rerun_offer(sbx_spec *spec, sbx_exec_env **env, const sbx_result *denied);
