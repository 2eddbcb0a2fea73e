/* SPDX-License-Identifier: MIT */
/* The process that calls libsbx while a fault is brought about, and what it has to tell. */
#ifndef TESTS_HOST_H
#define TESTS_HOST_H

#include "support/owned.h"
#include "tracer.h"

struct account {
	bool exempt;	     /* set it around calls that are not libsbx's */
	int code;	     /* of the call that failed, or 0 */
	int status;	     /* of the command, if a run gave one */
	bool warned;	     /* the result has a warning */
	long countdown;	     /* to the allocation that fails */
	char error[512];     /* or else the last warning */
	char complaint[512]; /* a broken convention, or a leak */
	char answers[1 << 16];
};

/* Shared between the host and the test. */
extern struct account *account;

/* Where a host puts what it makes. All of it is freed afterwards. */
extern struct held {
	sbx_policy *policy;
	sbx_manager *manager;
	sbx_sandbox *sandbox, *opened;
	sbx_spec *spec;
	sbx_exec_env *env;
	sbx_process *process;
	sbx_result *result;
	sbx_verdict *verdict;
	char *text;
} held;

/* Returns from the host's function if the call fails: TRY(sbx_policy_new(&held.policy, &err)). */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		sbx_error *err = NULL;                                                             \
		if (!host_note((call), &err, #call))                                               \
			return;                                                                    \
	} while (0)
bool host_note(int code, sbx_error **err, const char *call);

/* The call must fail, though a fault may change the reason. */
#define REFUSED(call)                                                                              \
	do {                                                                                       \
		sbx_error *err = NULL;                                                             \
		host_note_refusal((call), &err, #call);                                            \
	} while (0)
void host_note_refusal(int code, sbx_error **err, const char *call);

/* Adds to what must come out the same whenever every call succeeds. */
void add_answer(const char *text);
/* The same for held.text, which it frees. */
void answer_text(void);

/* Runs act() in a traced host, and fills in the account. */
void host_run(struct trace *trace, void (*act)(void));

#endif
