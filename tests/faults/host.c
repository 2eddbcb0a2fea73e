/* SPDX-License-Identifier: MIT */
#include "host.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "allocator.h"
#include "calls.h"
#include "proc.h"

struct account *account;
struct held held;

static void (*script)(void);
static bool in_census;
static long blocks_before;
static int descriptors_before;

#define COMPLAIN(...) snprintf(account->complaint, sizeof(account->complaint), __VA_ARGS__)

static void take_error(int code, sbx_error *error, const char *call)
{
	if (!sbx_error_name(code) || !error || !*sbx_error_message(error))
		COMPLAIN("%s gave %d with no message", call, code);
	else if (sbx_error_code(error) != code)
		COMPLAIN("%s gave %s, and an error of %s", call, sbx_error_name(code),
			 sbx_error_name(sbx_error_code(error)));
	else
		snprintf(account->error, sizeof(account->error), "%s", sbx_error_message(error));
	sbx_error_free(error);
}

bool host_note(int code, sbx_error **err, const char *call)
{
	if (code != 0) {
		account->code = code;
		take_error(code, *err, call);
	} else if (*err) {
		COMPLAIN("%s succeeded with an error", call);
	}
	return code == 0;
}

void host_note_refusal(int code, sbx_error **err, const char *call)
{
	if (code == 0)
		COMPLAIN("%s succeeded", call);
	else
		take_error(code, *err, call);
}

void add_answer(const char *text)
{
	const size_t used = strlen(account->answers), room = sizeof(account->answers) - used;

	if (snprintf(account->answers + used, room, "%s\n", text ? text : "NULL") >= (int)room)
		COMPLAIN("the answers are too long");
}

void answer_text(void)
{
	add_answer(held.text);
	sbx_string_free(held.text);
	held.text = NULL;
}

static void act_and_free(void)
{
	/* So that a use of freed or unset memory shows. */
	mallopt(M_PERTURB, 0xa5);
	descriptors_before = proc_descriptors(getpid());
	blocks_before = allocator_blocks();
	allocator_countdown = in_census ? NULL : &account->countdown;
	allocator_paused = &account->exempt;
	account->exempt = false;
	script();
	sbx_string_free(held.text);
	sbx_verdict_free(held.verdict);
	sbx_result_free(held.result);
	sbx_process_free(held.process);
	sbx_exec_env_free(held.env);
	sbx_spec_free(held.spec);
	sbx_sandbox_free(held.opened);
	/* A named one would stay, and so a stop that says that it has failed is tried again. */
	if (held.sandbox && sbx_sandbox_name(held.sandbox)) {
		account->exempt = true;
		for (int try = 0; try < 2 && sbx_sandbox_stop(held.sandbox, NULL) < 0; try++)
			account->code = account->code ? account->code : SBX_EHELPER;
		account->exempt = false;
	}
	sbx_sandbox_free(held.sandbox);
	sbx_manager_free(held.manager);
	sbx_policy_free(held.policy);
	account->exempt = true;
}

/* libyaml 0.2.5 loses a new list's first block if it cannot grow its table of nodes. */
static bool is_lost_by_libyaml(long blocks)
{
	Dl_info info;

	return blocks == 1 && dladdr(allocator_stunted(), &info) &&
	       strstr(info.dli_fname, "/libyaml");
}

static void look_for_leaks(void)
{
	const long blocks = allocator_blocks() - blocks_before;
	const int descriptors = proc_descriptors(getpid()) - descriptors_before;

	if ((blocks && !is_lost_by_libyaml(blocks)) || descriptors)
		COMPLAIN("%ld blocks and %d descriptors leaked", blocks, descriptors);
	if (waitpid(-1, NULL, WNOHANG | __WALL) >= 0 || errno != ECHILD)
		COMPLAIN("a child was not waited for");
}

void host_run(struct trace *trace, void (*act)(void))
{
	const struct fault *fault = trace->fault;
	const bool is_ours =
		fault && fault->at.call == CALL_ALLOCATE && strcmp(fault->at.process, "host") == 0;

	if (!account) {
		account = mmap(NULL, sizeof(*account), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		MUST(account != MAP_FAILED);
		/* The C library keeps what this allocates. */
		tzset();
	}
	memset(account, 0, offsetof(struct account, answers) + 1);
	account->exempt = true;
	account->status = -1;
	script = act;
	trace->host_is_exempt = &account->exempt;
	in_census = trace->census;
	if (is_ours) {
		account->countdown = fault->at.nth;
		trace->fault = NULL;
	}
	trace_host(trace, act_and_free, look_for_leaks);
	trace->fault = fault;
	trace->reached |= is_ours && account->countdown <= 0;
}
