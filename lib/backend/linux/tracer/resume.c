/*
 * Resuming a call that only tracing has cut short. A traced task wakes even for a signal that it
 * ignores. The kernel restarts most calls by itself, but epoll_wait() and its like fail with EINTR,
 * and a transfer returns early. The task is sent back into such a call for what remains of it.
 */
#include <errno.h>
#include <linux/major.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "backend/linux/i386.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"
#include "util/clock.h"

/* Whether only a signal makes the call transfer less than it was asked to. */
static bool runs_to_end(pid_t tid, const struct seccomp_data *data)
{
	const int fd = (int)data->args[0];
	struct stat st;

	if (data->nr == SYS_recvfrom)
		return (data->args[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
		       (task_has_socket(tid, fd, "TCP") || task_has_socket(tid, fd, "UNIX-STREAM"));
	/* The devices are /dev/zero, full, random and urandom. */
	if (data->nr == SYS_read)
		return stat(task_fd_path(tid, fd).text, &st) == 0 && S_ISCHR(st.st_mode) &&
		       major(st.st_rdev) == MEM_MAJOR && minor(st.st_rdev) >= 5 &&
		       minor(st.st_rdev) <= 9;
	return data->nr == SYS_write || data->nr == SYS_sendto || data->nr == SYS_getrandom;
}

/* Makes the second and third arguments the rest of the part that lies so many bytes in. */
static bool redirect_to_part(struct notification *task, uint64_t parts, uint64_t count,
			     uint64_t done)
{
	struct seccomp_data *data = &task->request.data;
	struct iovec part;

	for (uint64_t i = 0; i < count && i < IOV_MAX; i++, done -= part.iov_len) {
		if (!notif_read_parts(task, parts, i, &part, 1))
			return false;
		if (done < part.iov_len) {
			data->args[1] = (uintptr_t)part.iov_base + done;
			data->args[2] = part.iov_len - done;
			return true;
		}
	}
	return false;
}

/* Turns a transfer into a call for what follows so many bytes. False if none do. */
static bool redirect_to_rest(struct notification *task, uint64_t done)
{
	struct seccomp_data *data = &task->request.data;
	struct msghdr message;
	__u64 *buffer = &data->args[data->nr == SYS_getrandom ? 0 : 1], *length = buffer + 1;

	if (data->nr == SYS_writev) {
		data->nr = SYS_write;
		return redirect_to_part(task, *buffer, *length, done);
	}
	if (data->nr == SYS_sendmsg || data->nr == SYS_sendto) {
		data->args[3] =
			data->args[data->nr == SYS_sendmsg ? 2 : 3] & ~(uint64_t)MSG_FASTOPEN;
		data->args[4] = data->args[5] = 0;
	}
	if (data->nr == SYS_sendmsg) {
		data->nr = SYS_sendto;
		return notif_read_message(task, *buffer, &message) &&
		       redirect_to_part(task, (uintptr_t)message.msg_iov, message.msg_iovlen, done);
	}
	if (done >= *length || !runs_to_end((pid_t)task->request.pid, data))
		return false;
	*buffer += done;
	*length -= done;
	return true;
}

/* Turns a call into the one that goes on with it, if it has given that result so far. */
static bool plan_rest(pid_t tid, int64_t result, struct seccomp_data *data)
{
	struct notification task = {.memory = -1, .request = {.pid = (uint32_t)tid, .data = *data}};
	const struct seccomp_data *rest = &task.request.data;
	const int64_t most = 0x7ffff000; /* the kernel's limit for one transfer */

	if (result != -EINTR && (result <= 0 || result >= most))
		return false;
	if (i386_is(data) && !i386_unpack(&task))
		return result == -EINTR;
	/* A descriptor is closed even if close() fails. */
	if (result == -EINTR ? rest->nr == SYS_close : !redirect_to_rest(&task, (uint64_t)result))
		return false;
	/* Several numbers can stand for one native call, so the same call keeps its own. */
	if (result == -EINTR && !(i386_is(data) && data->nr == I386_SOCKETCALL))
		return true;
	*data = *rest;
	data->nr = i386_number(rest, rest->nr);
	return true;
}

static bool is_call(const struct seccomp_data *data, int native)
{
	return data->nr == i386_number(data, native);
}

static bool has_milliseconds(const struct seccomp_data *data)
{
#ifdef SYS_epoll_wait
	if (is_call(data, SYS_epoll_wait))
		return (int)data->args[3] > 0;
#endif
	return is_call(data, SYS_epoll_pwait) && (int)data->args[3] > 0;
}

static void rewind_to(struct tracee *tracee, struct tracee_call *rest)
{
	if (has_milliseconds(&rest->data))
		rest->data.args[3] = (uint64_t)clock_poll_timeout(tracee->deadline);
	tracee->phase = PHASE_REWOUND;
	tracee_set_call(tracee->tid, rest, true);
}

bool resume_call(const struct run *run, pid_t tid, int number)
{
	struct tracee_call before;

	if (!tracee_get_call(run, tid, &before))
		return false;
	/* A write raises these itself when it can go no further, and would do so again for good. */
	if (before.result > 0 && (number == SIGPIPE || number == SIGXFSZ))
		return false;
	struct tracee_call rest = before;
	if (!plan_rest(tid, rest.result, &rest.data))
		return false;
	const uint64_t ignored = task_signals(tid).ignored;
	if (number && !(ignored & SIGNAL_BIT(number)))
		return false;
	struct tracee *tracee = tracee_add(run, tid, PHASE_REWOUND);
	if (!tracee)
		return false;
	tracee->call = before;
	/* Nothing tells how long it has waited. A timeout starts again, but only this once. */
	if (has_milliseconds(&before.data))
		tracee->deadline = clock_after((int)before.data.args[3]);
	/* Setting the task's mask would replace the one that such a call has put in force. */
	if (!before.data.args[4] ||
	    !(is_call(&before.data, SYS_epoll_pwait) || is_call(&before.data, SYS_epoll_pwait2)))
		tracee_mask(tracee, ignored);
	rewind_to(tracee, &rest);
	return true;
}

void resume_cancel(struct tracee *tracee)
{
	tracee_set_call(tracee->tid, &tracee->call, false);
	tracee_forget(tracee);
}

/* If a signal with a handler has interrupted the call, that signal's stop will cancel this. */
static void take_result(struct tracee *tracee, int64_t result)
{
	const bool is_transfer = tracee->call.result > 0;
	const bool goes_on = result > 0 || result == -EINTR ||
			     (is_transfer && result == -RESTART_UNLESS_HANDLED);
	struct tracee_call rest = tracee->call;

	if (!is_transfer)
		tracee->call.result = result;
	else if (result > 0)
		tracee->call.result += result;
	if (goes_on && plan_rest(tracee->tid, tracee->call.result, &rest.data))
		rewind_to(tracee, &rest);
	else
		resume_cancel(tracee);
}

void resume_at_stop(struct tracee *tracee, int stop)
{
	int64_t result;

	if (tracee_has_returned(tracee->tid, stop, &result))
		take_result(tracee, result);
	else if (stop == STOP_SYSCALL)
		tracee->phase = PHASE_RESUMED;
	else if (stop < NSIG && !(task_signals(tracee->tid).ignored & SIGNAL_BIT(stop)))
		resume_cancel(tracee);
}
