/*
 * Having a task make another call in the place of one whose arguments lie in its memory. The
 * substitute has them in registers and passes through the filter, so nothing here confines it.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "backend/linux/i386.h"
#include "backend/linux/state.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/linux/proc.h"

enum {
	RED_ZONE = 128, /* below the stack pointer, yet in use */
	MOST_MISSES = 64
};

int substitute_ask(const struct notification *notif, const struct substitute *call)
{
	const pid_t tid = (pid_t)notif->request.pid;
	struct tracee *tracee;

	/* A call that is told to restart comes back once the task is free to be followed. */
	if (notif->deferring)
		return RESTART_ALWAYS;
	if (!tracee_interrupt(tid))
		return ENOSYS;
	if (tracee_find(notif->run, tid))
		return RESTART_ALWAYS;
	if (!(tracee = tracee_add(notif->run, tid, PHASE_CHOSEN)))
		return ENOMEM;
	tracee->substitute = *call;
	if (!call->is_same)
		tracee->substitute.data.nr = i386_number(&call->data, call->data.nr);
	return RESTART_ALWAYS;
}

static void make(struct tracee *tracee, enum phase phase, const struct seccomp_data *data)
{
	struct tracee_call call = tracee->call;

	call.data.nr = data->nr;
	memcpy(call.data.args, data->args, sizeof(data->args));
	tracee->phase = phase;
	tracee_set_call(tracee->tid, &call, true);
}

static void start_over(struct tracee *tracee)
{
	tracee_set_call(tracee->tid, &tracee->call, true);
	tracee_forget(tracee);
}

static void finish(struct tracee *tracee, int64_t result)
{
	tracee->call.result = result;
	tracee_set_call(tracee->tid, &tracee->call, false);
	if (result == -RESTART_UNLESS_HANDLED)
		tracee->phase = PHASE_CUT;
	else
		tracee_forget(tracee);
}

/* The path goes where a signal's frame would. */
static bool push_path(struct tracee *tracee)
{
	struct substitute *call = &tracee->substitute;
	const uint64_t address = tracee->call.stack - RED_ZONE - sizeof(call->path);
	uintptr_t word;

	call->data.args[1] = address;
	for (size_t at = 0; at <= strlen(call->path); at += sizeof(word)) {
		memcpy(&word, call->path + at, sizeof(word));
		if (tracee_request(PTRACE_POKEDATA, tracee->tid, address + at, word) < 0)
			return false;
	}
	return true;
}

static void begin(struct tracee *tracee)
{
	const struct tracee_call *call = &tracee->call;

	/* Older kernels let our interruption end the call before our answer does. */
	if (!tracee_get_call(tracee->run, tracee->tid, &tracee->call) ||
	    (call->result != -RESTART_ALWAYS && call->result != -RESTART_UNLESS_HANDLED) ||
	    call->data.instruction_pointer != tracee->substitute.data.instruction_pointer)
		tracee_forget(tracee);
	else if (tracee->substitute.path[0] && !push_path(tracee))
		finish(tracee, -ENOMEM);
	else
		make(tracee, PHASE_REPLACED, &tracee->substitute.data);
}

static bool has_opened_another(const struct tracee *tracee, int fd)
{
	const struct whereabouts *meant = &tracee->substitute.file;
	struct whereabouts got;

	return meant->device &&
	       (!kernel_locate(AT_FDCWD, task_fd_path(tracee->tid, fd).text, 0, &got) ||
		got.mount != meant->mount || got.device != meant->device ||
		got.inode != meant->inode);
}

static void take_result(struct tracee *tracee, int64_t result)
{
	if (result == -RESTART_UNLESS_HANDLED && !tracee->received &&
	    listener_is_notified(tracee->run, &tracee->substitute.data)) {
		start_over(tracee);
	} else if (result >= 0 && has_opened_another(tracee, (int)result)) {
		tracee_mask(tracee, ~SIGNAL_BIT(SIGSYS));
		make(tracee, PHASE_CLOSING,
		     &(struct seccomp_data){.nr = i386_number(&tracee->call.data, SYS_close),
					    .args = {(uint64_t)result}});
	} else {
		linux_state(tracee->run)->tracer.misses = 0;
		finish(tracee, result);
	}
}

void substitute_at_stop(struct tracee *tracee, int stop)
{
	int64_t result;
	const bool returned = tracee_has_returned(tracee->tid, stop, &result);

	if (tracee->phase == PHASE_CHOSEN && stop == STOP_TRAP) {
		begin(tracee);
	} else if (tracee->phase == PHASE_REPLACED) {
		/* Any other stop comes before the call has begun. */
		if (returned)
			take_result(tracee, result);
		else if (stop != STOP_SYSCALL)
			start_over(tracee);
	} else if (tracee->phase != PHASE_CLOSING) {
		/* After PHASE_CUT the signal has cut the call itself short, and is not deferred. */
		tracee_forget(tracee);
	} else if (returned && ++linux_state(tracee->run)->tracer.misses % MOST_MISSES) {
		start_over(tracee);
	} else if (returned) {
		finish(tracee, -EAGAIN);
	}
}
