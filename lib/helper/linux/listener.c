/* Answering the calls that the filter hands to the supervisor. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "denial/address.h"
#include "helper/linux/linux.h"
#include "helper/linux/trap.h"
#include "helper/platform.h"
#include "util/fd.h"

/* Lets caller and supervisor share a processor, which makes a round trip several times faster. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1

static unsigned int conditions;
static int root = -1;

/*
 * Until we receive a call, a signal can fail it with EINTR. Asking for short turns gets us the
 * processor sooner on a busy machine, and no more of it. Linux ignores this before 6.12.
 */
static void ask_for_short_turns(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline, period;
	} attr = {0};

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) == 0 &&
	    attr.policy == SCHED_OTHER) {
		attr.runtime_ns = 100000;
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
}

void platform_listen(struct run *run, int listener)
{
	conditions = seccomp_conditions(run);
	run->report.observed = run->plan.observe;
	ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
	if (run->plan.observe)
		ask_for_short_turns();
}

static bool passes(const struct test *test, const struct seccomp_data *data)
{
	uint64_t arg = data->args[test->arg];

	switch (test->comparison) {
	case MASKED_EQUAL:
		return (arg & test->mask) == test->value;
	case NOT_EQUAL:
		return arg != test->value;
	case ABOVE:
		return arg > test->value;
	default:
		return true;
	}
}

static void log_refusal(struct trap *trap)
{
	const struct call *call = trap->call;
	int family = (int)trap->request.data.args[0];
	struct attempt attempt;
	char target[64];

	if (!trap->run->plan.observe || !trap_attempt(trap, &attempt))
		return;
	attempt.optional = call->action == SHRUG;
	if (call->action != OFFLINE) {
		denial_log_other(&trap->run->denials, &attempt, SBX_OP_SYSCALL, call->name, NULL);
		return;
	}
	if (family == AF_INET || family == AF_INET6)
		snprintf(target, sizeof(target), "%s(AF_INET%s)", call->name,
			 family == AF_INET ? "" : "6");
	else
		snprintf(target, sizeof(target), "%s(family %d)", call->name, family);
	denial_log_network(&trap->run->denials, &attempt, target);
}

static int act(struct trap *trap)
{
	enum action action = trap->call->action;
	int answer = ANSWER_CONTINUE;

	if (action < MEND_SETGID)
		answer = trap->call->error;
	else if (action < SEE_OPEN)
		answer = mend_call(trap);
	else if (action < SEE_CONNECT)
		observe_file(trap);
	else
		observe_socket(trap);
	if (trap->call->error && answer == trap->call->error)
		log_refusal(trap);
	return answer;
}

/* Refusals go by the registers alone, which the caller cannot change while it waits. */
static int decide(struct trap *trap)
{
	const struct seccomp_data *data = &trap->request.data;
	int answer = ENOSYS;

	for (trap->call = call_table; trap->call < call_table + call_count; trap->call++) {
		if (trap->call->number != data->nr || !call_applies(trap->call, conditions) ||
		    !passes(&trap->call->tests[0], data) || !passes(&trap->call->tests[1], data))
			continue;
		answer = act(trap);
		if (answer != ANSWER_CONTINUE || trap->call->action >= SEE_OPEN)
			break;
	}
	return answer;
}

void platform_answer(struct run *run, int listener)
{
	struct trap trap = {.run = run, .listener = listener};
	struct seccomp_notif_resp response = {0};
	char path[32];
	int answer;

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &trap.request) < 0)
		return;
	/* No one inside can change its root, so any caller's will do. */
	if (root < 0) {
		snprintf(path, sizeof(path), "/proc/%u/root", trap.request.pid);
		root = open(path, O_PATH | O_CLOEXEC);
		if (!trap_is_live(&trap))
			fd_close(&root);
	}
	trap.root = root;
	answer = decide(&trap);
	response.id = trap.request.id;
	if (answer == ANSWER_CONTINUE)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else
		response.error = -answer;
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
