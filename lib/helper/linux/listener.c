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
#include "helper/linux/broker/broker.h"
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

int platform_listen(struct run *run, int listener, sbx_error **err)
{
	conditions = seccomp_conditions(run);
	run->report.observed = run->plan.observe;
	ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
	if (conditions & (FILTER_OBSERVE | FILTER_BROKER))
		ask_for_short_turns();
	/* Only now, since mapping the ids took capabilities. */
	if (run->plan.namespaces && ((conditions & FILTER_BROKER) || run->plan.rehearsal))
		return broker_confine(run, err);
	return 0;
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
	const struct call *call = trap->call;
	int answer = call->error;

	if (call->action >= DO_OPEN)
		answer = broker_act(trap);
	else if (call->action >= MEND_CHOWN)
		answer = mend_call(trap);
	if (call->error && answer == call->error) {
		trap->cleared = true;
		if (call->action != DECLINE)
			log_refusal(trap);
	}
	return answer;
}

/* Rows go by the registers alone, which the caller cannot change while it waits. */
static int decide(struct trap *trap)
{
	const struct seccomp_data *data = &trap->request.data;
	bool matched = false, brokered = false;
	int answer = ANSWER_CONTINUE;

	for (const struct call *call = call_table; call < call_table + call_count && !trap->cleared;
	     call++) {
		if (call->number != data->nr || !call_applies(call, conditions) ||
		    !passes(&call->tests[0], data) || !passes(&call->tests[1], data))
			continue;
		matched = true;
		trap->call = call;
		if (call->action >= SEE_OPEN) {
			(call->action < SEE_CONNECT ? observe_file : observe_socket)(trap);
			break;
		}
		if (answer == ANSWER_CONTINUE && !brokered)
			answer = act(trap);
		brokered |= call->action >= DO_OPEN;
	}
	return matched ? answer : ENOSYS;
}

void platform_answer(struct run *run, int listener)
{

	struct trap trap = {
		.run = run, .conditions = conditions, .listener = listener, .memory = -1};

	static uint32_t last_caller;
	char path[32];
	bool apart;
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
	/* Without namespaces it is Landlock that confines the broker. */
	if (run->plan.rehearsal && (run->plan.namespaces || run->plan.landlock_abi > 0))
		run->report.broker = broker_rehearse(&trap);
	answer = missed_recall(&trap) ? ANSWER_DONE : decide(&trap);
	if (trap.call)
		missed_prevent(&trap, answer);
	/* Woken on our processor, callers that take turns would all end up sharing it. */
	apart = trap.request.pid != last_caller;
	last_caller = trap.request.pid;
	if (apart)
		ioctl(listener, NOTIF_SET_FLAGS, 0);
	if (!trap_answer(&trap, answer))
		missed_note(&trap, answer);
	if (apart)
		ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
}
