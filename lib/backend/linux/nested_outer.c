/* The outermost supervisor, relaying calls to inner ones. Nothing that those send is trusted. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"
#include "backend/linux/state.h"
#include "backend/linux/tracer/tracer.h"
#include "util/array.h"
#include "util/fd.h"

enum {
	MOST_SANDBOXES = 512,
	MOST_WITHIN_ONE = 64, /* so that one inner run cannot crowd out its siblings */
	MOST_ERROR = 4095,
	SWEEP_EVERY = 1024 /* waiting calls */
};

/* Marks count down from here, and none is used twice. */
#define MARKS_START (UINT64_C(1) << 62)
#define NO_MARK UINT64_MAX

struct sandbox {
	uint64_t mark;
	uint64_t outer_mark; /* that of its supervisor */
	int64_t depth, landlock_abi;
	uint32_t opener; /* until it has joined */
	int pipe;
	uint64_t top_mark; /* that of the outermost inner sandbox around it, or its own */
};

/* A call that waits for an inner supervisor. */
struct waiting {
	struct seccomp_notif request;
	uint64_t mark;
	bool sent;
};

bool nested_is_relayed(const struct seccomp_data *data)
{
	return (data->nr & ~(CALL_RELAYED - 1)) == CALL_RELAYED;
}

/* A mark that cannot be read gives 0, which no sandbox has, so the caller is refused. */
static uint64_t mark_of(const struct nesting *all, pid_t pid)
{
	struct rlimit limit;

	if (!all->marks_used)
		return NO_MARK;
	if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) < 0)
		return 0;
	return limit.rlim_max < MARKS_START && limit.rlim_max >= MARKS_START - all->marks_used
		       ? limit.rlim_max
		       : NO_MARK;
}

static struct sandbox *find_sandbox(struct nesting *all, uint64_t mark)
{
	for (size_t i = 0; i < all->sandbox_count; i++)
		if (all->sandboxes[i].mark == mark)
			return &all->sandboxes[i];
	return NULL;
}

static struct notification notif_of(const struct notification *current, const struct waiting *call)
{
	return (struct notification){.run = current->run,
				     .conditions = current->conditions,
				     .listener = current->listener,
				     .root = current->root,
				     .memory = -1,
				     .request = call->request};
}

/* Forgets the sandboxes whose supervisors are gone, and the calls that can get no answer. */
static void sweep(struct nesting *all, const struct notification *notif)
{
	for (size_t i = all->sandbox_count; i-- > 0;) {
		if (poll(&(struct pollfd){all->sandboxes[i].pipe, 0, 0}, 1, 0) <= 0)
			continue;
		close(all->sandboxes[i].pipe);
		all->sandboxes[i] = all->sandboxes[--all->sandbox_count];
	}
	for (size_t i = all->waiting_count; i-- > 0;) {
		struct notification call = notif_of(notif, &all->waiting[i]);

		if (find_sandbox(all, all->waiting[i].mark) && notif_is_live(&call))
			continue;
		all->waiting[i] = all->waiting[--all->waiting_count];
		if (notif_is_live(&call))
			tracer_notice(&call);
		listener_resume(&call, ENOSYS);
	}
}

/* A call for which the pipe has no room is sent at one of the next requests. */
static int send_call(const struct notification *notif, const struct sandbox *to,
		     struct waiting *call)
{
	struct notification caller = notif_of(notif, call);
	struct seccomp_notif copy = call->request;
	const int64_t pid = notif->run->plan.access.namespaces
				    ? caller_number(&caller, "status", "\nNSpid:", 10)
				    : copy.pid;

	if (pid <= 0)
		return ESRCH;
	copy.pid = (uint32_t)pid;
	copy.data.nr -= nested_is_relayed(&copy.data) ? CALL_RELAYED : 0;
	call->sent = write(to->pipe, &copy, sizeof(copy)) > 0;
	return call->sent || errno == EAGAIN ? 0 : errno;
}

static int relay(struct nesting *all, const struct notification *notif, uint64_t mark)
{
	struct waiting call = {notif->request, mark, false}, *grown;
	const struct sandbox *to;

	if (all->waiting_count % SWEEP_EVERY == SWEEP_EVERY - 1)
		sweep(all, notif);
	if (!(grown = array_grow(all->waiting, all->waiting_count, sizeof(call))))
		return ENOMEM;
	all->waiting = grown;
	call.request.flags |= notif->deferring ? NESTED_DEFERRING : 0;
	if (!(to = find_sandbox(all, mark)) || send_call(notif, to, &call) != 0) {
		sweep(all, notif);
		return ENOSYS;
	}
	all->waiting[all->waiting_count++] = call;
	return ANSWER_GIVEN;
}

static int answer_hello(struct nesting *all, struct notification *notif, uint64_t mark)
{
	const struct sandbox_plan *plan = &notif->run->plan;
	const struct sandbox *own = find_sandbox(all, mark);

	if (notif->request.data.args[2] != nested_release() || (mark != NO_MARK && !own) ||
	    prlimit((pid_t)notif->request.pid, RLIMIT_LOCKS, NULL, &(struct rlimit){0}) < 0 ||
	    !(plan->access.broker & BROKER_DESCRIPTORS) ||
	    !tracee_is_ours((pid_t)notif->request.pid))
		return EBUSY;
	notif->value = own ? own->depth * NESTED_LEVEL + own->landlock_abi
			   : NESTED_LEVEL + plan->access.landlock_abi;
	return ANSWER_DONE;
}

static int open_sandbox(struct nesting *all, struct notification *notif, uint64_t mark)
{
	const uint64_t abi = notif->request.data.args[2];
	const struct sandbox *own = find_sandbox(all, mark);
	const int64_t depth = (own ? own->depth : 1) + 1;
	const uint64_t top_mark = own ? own->top_mark : 0,
		       new_mark = MARKS_START - all->marks_used - 1;
	int ends[2], error, within = 0;

	if ((mark != NO_MARK && !own) || abi > INT_MAX ||
	    (int64_t)abi > notif->run->plan.access.landlock_abi)
		return EINVAL;
	if (!all->sandboxes && !(all->sandboxes = calloc(MOST_SANDBOXES, sizeof(*all->sandboxes))))
		return ENOMEM;
	sweep(all, notif);
	for (size_t i = 0; i < all->sandbox_count; i++)
		within += all->sandboxes[i].top_mark == top_mark;
	if (all->sandbox_count == MOST_SANDBOXES || within >= MOST_WITHIN_ONE ||
	    depth > BROKER_NESTED / BROKER_DEPTH)
		return EAGAIN;
	/* A socket would bring the host's network namespace along. SIGPIPE is blocked here. */
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return errno;
	if ((error = caller_give(notif, notif_hold(notif, ends[0]), true))) {
		close(ends[1]);
		return error;
	}
	all->marks_used++;
	all->sandboxes[all->sandbox_count++] =
		(struct sandbox){.mark = new_mark,
				 .outer_mark = mark,
				 .depth = depth,
				 .landlock_abi = (int64_t)abi,
				 .opener = notif->request.pid,
				 .pipe = ends[1],
				 .top_mark = top_mark ? top_mark : new_mark};
	return ANSWER_DONE;
}

static int join(struct nesting *all, struct notification *notif, uint64_t mark)
{
	const pid_t pid = (pid_t)notif->request.pid;
	struct rlimit limit;

	for (size_t i = 0; i < all->sandbox_count; i++) {
		struct sandbox *sandbox = &all->sandboxes[i];

		if (sandbox->opener != notif->request.pid || sandbox->outer_mark != mark)
			continue;
		sandbox->opener = 0;
		/* A tracee's id stays its own until we reap it. Root could raise the limit. */
		if (!tracee_is_ours(pid) || prlimit(pid, RLIMIT_LOCKS, NULL, &limit) < 0 ||
		    limit.rlim_max <= sandbox->mark)
			return EPERM;
		limit = (struct rlimit){sandbox->mark, sandbox->mark};
		return outcome(prlimit(pid, RLIMIT_LOCKS, &limit, NULL));
	}
	return EINVAL;
}

static int take_answer(struct nesting *all, struct notification *notif, struct waiting *waiting,
		       uint64_t outer_mark)
{
	const int64_t given = (int64_t)notif->request.data.args[3];
	struct notification call = notif_of(notif, waiting);
	int answer = (int)given;

	if (given < ANSWER_CONTINUE || given > MOST_ERROR)
		return EINVAL;
	*waiting = all->waiting[--all->waiting_count];
	if (!notif_is_live(&call))
		return ENOENT;
	tracer_notice(&call);
	call.value = (int64_t)notif->request.data.args[4];
	call.request.flags = NESTED_CONTINUED;
	if (answer == ANSWER_CONTINUE && outer_mark != NO_MARK) {
		answer = relay(all, &call, outer_mark);
	} else if (answer == ANSWER_CONTINUE && nested_is_relayed(&call.request.data)) {
		/* The call is made again under its own number. nested_at_stop() passes it once. */
		struct substitute plain = {
			.data = call.request.data, .is_judged = true, .is_same = true};

		plain.data.nr -= CALL_RELAYED;
		answer = substitute_ask(&call, &plain);
	}
	return answer == ANSWER_GIVEN || listener_resume(&call, answer) ? ANSWER_DONE : ENOENT;
}

static int give(struct notification *notif, struct notification *call)
{
	const int fd = caller_take(notif, (int)notif->request.data.args[3]);
	const uint64_t how = notif->request.data.args[4];
	const int error = fd < 0 ? errno
			  : notif->request.data.args[0] == NESTED_GIVE
				  ? caller_give(call, fd, how)
				  : caller_replace(call, fd, (int)(how / 2), how % 2);

	/* The descriptor may be the last copy of a socket that lingers. */
	notif->close_held = wait_close;
	notif->value = call->value;
	return error;
}

static void send_postponed(struct nesting *all, const struct notification *notif, uint64_t mark)
{
	for (struct waiting *call = all->waiting; call && call < all->waiting + all->waiting_count;
	     call++) {
		const struct sandbox *to = call->sent ? NULL : find_sandbox(all, call->mark);

		if (to && to->outer_mark == mark &&
		    poll(&(struct pollfd){to->pipe, POLLOUT, 0}, 1, 0) > 0)
			send_call(notif, to, call);
	}
}

/* Only from just outside a sandbox can its calls be answered. */
static int serve_call(struct nesting *all, struct notification *notif, uint64_t mark,
		      uint64_t request)
{
	send_postponed(all, notif, mark);
	for (size_t i = 0; i < all->waiting_count; i++) {
		struct waiting *waiting = &all->waiting[i];

		if (waiting->request.id != notif->request.data.args[2])
			continue;
		const struct sandbox *sandbox = find_sandbox(all, waiting->mark);
		if (!sandbox || sandbox->outer_mark != mark)
			continue;
		if (request == NESTED_ANSWER)
			return take_answer(all, notif, waiting, mark);
		struct notification call = notif_of(notif, waiting);
		if (request == NESTED_WAKE)
			missed_wake(&call);
		if (request == NESTED_GIVE || request == NESTED_REPLACE)
			return give(notif, &call);
		return notif_is_live(&call) ? ANSWER_DONE : ENOENT;
	}
	return ENOENT;
}

int nested_decide(struct notification *notif)
{
	const struct seccomp_data *data = &notif->request.data;
	struct nesting *all = &linux_state(notif->run)->nesting;
	const uint64_t mark = mark_of(all, (pid_t)notif->request.pid);
	const uint64_t request =
		data->arch == CALL_ARCHITECTURE && data->nr == SYS_seccomp ? data->args[0] : 0;

	if (request == NESTED_HELLO)
		return answer_hello(all, notif, mark);
	if (request == NESTED_OPEN)
		return open_sandbox(all, notif, mark);
	if (request == NESTED_JOIN)
		return join(all, notif, mark);
	if (request >= NESTED_IS_LIVE && request <= NESTED_ANSWER)
		return serve_call(all, notif, mark, request);
	if (mark != NO_MARK)
		return relay(all, notif, mark);
	return nested_is_relayed(data) ? ENOSYS : ANSWER_CONTINUE;
}

bool nested_forbids(const struct notification *notif)
{
	const enum action action = notif->call->action;
	const bool continued = notif->request.flags & NESTED_CONTINUED;

	/* A debugger would get the stops of the inner filter, and could let those calls pass. */
	if (action == EMULATE_PTRACE)
		return continued || nested_is_inner(notif->run);
	/* The inner broker performs all of these, so only a changed argument can bring one here. */
	if (action == DO_OPEN)
		return continued && !(notif_arg(notif, 'f') & O_PATH);
	return continued && ((action > DO_OPEN && action <= DO_XATTR) || action == DO_CONNECT ||
			     action == DO_BIND);
}

/* Another thread may have rewritten the code that was to make the call. */
static bool is_making(pid_t tid, const struct seccomp_data *call)
{
	const struct ptrace_syscall_info info = tracee_info(tid);

	return info.op == PTRACE_SYSCALL_INFO_SECCOMP && info.arch == call->arch &&
	       info.seccomp.nr == (uint64_t)call->nr &&
	       memcmp(info.seccomp.args, call->args, sizeof(call->args)) == 0;
}

void nested_at_stop(const struct run *run, pid_t tid)
{
	struct tracee *tracee = tracee_find(run, tid);

	if (!tracee || tracee->phase != PHASE_REPLACED || !tracee->substitute.is_judged ||
	    !is_making(tid, &tracee->substitute.data)) {
		/* The kernel lets whatever we leave pass the inner filter. */
		if (!tracee_flag_number(tid, CALL_RELAYED))
			syscall(SYS_tkill, tid, SIGKILL);
	} else if (tracee->substitute.is_same) {
		/* No register is to be restored, and the call may start a task or a program. */
		tracee_forget(tracee);
	}
}
