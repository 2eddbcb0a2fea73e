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

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/openat2.h"
#include "backend/linux/i386.h"
#include "backend/linux/linux.h"
#include "backend/linux/tracer/tracer.h"
#include "events/address.h"
#include "supervisor/platform.h"

#include "util/fd.h"

/* Lets caller and supervisor share a processor, which makes a round trip several times faster. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1

static unsigned int conditions;
static int root = -1;

/*
 * The command waits for us at each call and each stop. Asking for short turns gets us the processor
 * sooner on a busy machine, and no more of it. Linux ignores this before 6.12.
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

static bool matches(const struct call *call, const struct seccomp_data *data)
{
	return call->number == data->nr && call_applies(call, conditions) &&
	       passes(&call->tests[0], data) && passes(&call->tests[1], data);
}

bool listener_is_notified(const struct seccomp_data *data)
{
	if (i386_is(data))
		return i386_is_notified(data, conditions);
	for (const struct call *call = call_table; call < call_table + call_count; call++)
		if (matches(call, data))
			return call->action != ABSENT;
	return false;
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
		snprintf(target, sizeof(target), "%s%s", call->name,
			 call->number == SYS_clone || call->number == SYS_unshare
				 ? DENIAL_USER_NAMESPACE
				 : "");
		denial_log_other(&trap->run->denials, &attempt, SBX_OP_SYSCALL, target, NULL);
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
	else if (call->action == MEND_LANDLOCK)
		answer = openat2_note_landlock(trap->run);
	else if (call->action >= MEND_IDS)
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

	/* A new task or program would inherit the blocked signals. These calls always restart. */
	if (trap->deferring &&
	    (data->nr == SYS_clone || data->nr == SYS_execve || data->nr == SYS_execveat))
		return RESTART_ALWAYS;
	for (const struct call *call = call_table; call < call_table + call_count && !trap->cleared;
	     call++) {
		if (!matches(call, data))
			continue;
		matched = true;
		trap->call = call;
		if (call->action == ABSENT)
			return call->error;
		if (call->action == SEE_COMPLAINT) {
			observe_complaint(trap);
			break;
		}
		if (call->action >= SEE_OPEN) {
			(call->action < SEE_CONNECT ? observe_file : observe_socket)(trap);
			break;
		}
		if (answer == ANSWER_CONTINUE && !brokered)
			answer = act(trap);
		brokered |= call->action >= DO_OPEN;
	}
	/* The filter has not looked at the arguments of a call of 32-bit x86. */
	return matched || i386_is(data) ? answer : ENOSYS;
}

static int unpack_and_decide(struct trap *trap)
{
	int answer = i386_is(&trap->request.data) ? i386_translate(trap) : 0;

	if (!answer && trap->request.data.nr == SYS_openat2)
		answer = openat2_unpack(trap);
	if (answer)
		return answer;
	return missed_recall(trap) ? ANSWER_DONE : decide(trap);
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
	affinity_review((pid_t)trap.request.pid);
	tracer_notice(&trap);
	answer = unpack_and_decide(&trap);
	if (trap.call)
		missed_prevent(&trap, answer);
	/* Woken on our processor, callers that take turns would all end up sharing it. */
	apart = trap.request.pid != last_caller;
	last_caller = trap.request.pid;
	if (apart)
		ioctl(listener, NOTIF_SET_FLAGS, 0);
	if (!trap_answer(&trap, answer))
		missed_note(&trap, answer);
	else if (trap.deferring)
		defer_answered(&trap);
	if (apart)
		ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
}
