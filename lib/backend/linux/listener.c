/* Answering the calls that the filter hands to the supervisor. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/i386.h"
#include "backend/linux/state.h"
#include "backend/linux/tracer/tracer.h"
#include "util/fd.h"

/* Lets caller and supervisor share a processor, which makes a round trip several times faster. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1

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

/*
 * Whether every folder that the mounts show may be listed, and Landlock would refuse none. A grant
 * only adds to that.
 */
static bool may_list_all(const struct run *run)
{
	const struct rule_tree *tree = &run->tree;

	for (size_t i = 0; i < tree->pattern_count; i++)
		if (tree->patterns[i].rule->kind == RULE_DENY)
			return false;
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (!node->readable && !access_decide(tree, ACT_READ, node->path).listable)
			return false;
	return run->plan.access.grantable && run->plan.access.namespaces &&
	       run->plan.access.landlock_abi > 0 && tree->nodes->readable;
}

int listener_start(struct run *run, int listener, sbx_error **err)
{
	const unsigned int conditions = seccomp_conditions(run);

	linux_state(run)->listener = (struct listener){
		.conditions = conditions, .root = -1, .lists_all = may_list_all(run)};
	linux_state(run)->observer.folder = -1;
	run->command.report.observed = run->plan.access.observe;
	ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
	ask_for_short_turns();
	/* Only now, since mapping the ids took capabilities. */
	if (run->plan.access.namespaces && ((conditions & FILTER_BROKER) || run->plan.is_probe))
		return broker_confine(run, err);
	return 0;
}

static bool passes(const struct test *test, const struct seccomp_data *data)
{
	const uint64_t arg = data->args[test->arg];

	if (test->comparison == MASKED_EQUAL)
		return (arg & test->mask) == test->value;
	if (test->comparison == NOT_EQUAL)
		return arg != test->value;
	return test->comparison == ALWAYS || arg > test->value;
}

static bool matches(const struct call *call, const struct seccomp_data *data,
		    unsigned int conditions)
{
	return call->number == data->nr && call_applies(call, conditions) &&
	       passes(&call->tests[0], data) && passes(&call->tests[1], data);
}

bool listener_is_notified(const struct run *run, const struct seccomp_data *data)
{
	const unsigned int conditions = linux_state(run)->listener.conditions;

	if (nested_is_relayed(data))
		return true;
	if (i386_is(data))
		return i386_is_notified(data, conditions);
	for (const struct call *call = call_table; call < call_table + call_count; call++)
		if (matches(call, data, conditions))
			return call->action != ABSENT;
	return false;
}

static void log_refusal(struct notification *notif)
{
	const struct call *call = notif->call;
	int family = (int)notif->request.data.args[0];
	struct attempt attempt;
	char target[64];

	if (!notif->run->plan.access.observe || !notif_attempt(notif, &attempt))
		return;
	attempt.optional = call->action == REFUSE_ROUTINE;
	if (call->action != OFFLINE) {
		const bool unshares = call->number == SYS_clone || call->number == SYS_unshare;

		snprintf(target, sizeof(target), "%s%s", call->name,
			 unshares ? DENIAL_USER_NAMESPACE : "");
		denial_log_other(run_denials(notif->run, &attempt), &attempt, SBX_OP_SYSCALL,
				 target, "the sandbox refuses this system call", NULL);
		return;
	}
	if (family == AF_INET || family == AF_INET6)
		snprintf(target, sizeof(target), "%s(AF_INET%s)", call->name,
			 family == AF_INET ? "" : "6");
	else
		snprintf(target, sizeof(target), "%s(family %d)", call->name, family);
	denial_log_network(run_denials(notif->run, &attempt), &attempt, target);
}

static int run_action(struct notification *notif)
{
	const struct call *call = notif->call;
	int answer = call->error;
	const bool is_forbidden = nested_forbids(notif);

	if (is_forbidden)
		answer = EPERM;
	else if (call->action >= DO_OPEN)
		answer = broker_act(notif);
	else if (call->action >= EMULATE_IDS)
		answer = emulate_call(notif);
	if (is_forbidden || (call->error && answer == call->error)) {
		notif->cleared = true;
		if (call->action != DECLINE)
			log_refusal(notif);
	}
	return answer;
}

/* Rows go by the registers alone, which the caller cannot change while it waits. */
static int handle(struct notification *notif)
{
	const struct seccomp_data *data = &notif->request.data;
	bool matched = false, brokered = false;
	int answer = ANSWER_CONTINUE;

	/* A new task or program would inherit the blocked signals. These calls always restart. */
	if (notif->deferring &&
	    (data->nr == SYS_clone || data->nr == SYS_execve || data->nr == SYS_execveat))
		return RESTART_ALWAYS;
	for (const struct call *call = call_table;
	     call < call_table + call_count && !notif->cleared; call++) {
		if (!matches(call, data, notif->conditions))
			continue;
		matched = true;
		notif->call = call;
		if (call->action == ABSENT)
			return call->error;
		if (call->action == SEE_COMPLAINT)
			observe_complaint(notif);
		else if (call->action >= (SEE | DO_SOCKET))
			observe_socket(notif);
		else if (call->action >= SEE)
			observe_file(notif);
		if (call->action >= SEE_COMPLAINT)
			break;
		if (answer == ANSWER_CONTINUE && !brokered) {
			notif->is_refusable = call->action >= DO_OPEN;
			answer = run_action(notif);
			notif->is_refusable &= answer > 0;
		}
		brokered |= call->action >= DO_OPEN;
	}
	/* The filter has not tested the arguments of a 32-bit call, nor chosen a relayed call. */
	return matched || i386_is(data) || nested_is_inner(notif->run) ? answer : ENOSYS;
}

static int unpack_and_handle(struct notification *notif)
{
	int answer = i386_is(&notif->request.data) ? i386_translate(notif) : 0;

	if (!answer && notif->request.data.nr == SYS_openat2)
		answer = openat2_unpack(notif);
	if (answer)
		return answer;
	return missed_recall(notif) ? ANSWER_DONE : handle(notif);
}

bool listener_resume(struct notification *notif, int answer)
{
	uint32_t *last_caller = &linux_state(notif->run)->listener.last_caller;

	if (answer == ANSWER_CONTINUE) {
		const struct seccomp_notif request = notif->request;

		notif->value = 0;
		answer = unpack_and_handle(notif);
		if (plan_asks(&notif->run->plan) &&
		    (answer = ask_hold(notif, &request, answer)) == ANSWER_GIVEN)
			notif->deferring &= !notif->wait.question && !notif->strayed;
	}
	if (notif->call)
		missed_prevent(notif, answer);
	/* Woken on our processor, callers that take turns would all end up sharing it. */
	const bool apart = notif->request.pid != *last_caller;
	*last_caller = notif->request.pid;
	if (apart)
		ioctl(notif->listener, NOTIF_SET_FLAGS, 0);
	const bool taken = notif_answer(notif, answer);
	if (!taken && notif->call)
		missed_track(notif, answer);
	else if (taken && notif->deferring && !nested_is_inner(notif->run))
		defer_answered(notif);
	if (apart)
		ioctl(notif->listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
	return taken;
}

void listener_answer(struct run *run, int listener)
{
	struct listener *state = &linux_state(run)->listener;
	struct notification notif = {
		.run = run, .conditions = state->conditions, .listener = listener, .memory = -1};

	if (notif_ioctl(&notif, SECCOMP_IOCTL_NOTIF_RECV, &notif.request) < 0)
		return;
	/* No one inside can change its root, so any caller's will do. */
	if (state->root < 0) {
		state->root =
			open(task_path((pid_t)notif.request.pid, "root").text, O_PATH | O_CLOEXEC);
		if (!notif_is_live(&notif))
			fd_close(&state->root);
	}
	notif.root = state->root;
	/* Without namespaces it is Landlock that confines the broker. */
	if (run->plan.is_probe && notif.request.data.nr == SYS_ioctl &&
	    (run->plan.access.namespaces || run->plan.access.landlock_abi > 0))
		run->command.report.broker = broker_probe(&notif);
	caller_review_affinity(&notif);
	tracer_notice(&notif);
	const int answer = nested_is_inner(run) ? ANSWER_CONTINUE : nested_decide(&notif);
	if (answer != ANSWER_GIVEN)
		listener_resume(&notif, answer);
}
