/* Requests to a traced task, and the list of the tasks that are followed through a call. */
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "backend/linux/state.h"
#include "backend/linux/tracer/tracer.h"
#include "util/array.h"

long tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, (long)request, (long)tid, address, data);
}

bool tracee_interrupt(pid_t tid)
{
	return tracee_request(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

struct ptrace_syscall_info tracee_info(pid_t tid)
{
	struct ptrace_syscall_info info = {0};

	tracee_request(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), (uintptr_t)&info);
	return info;
}

/* __WCLONE selects every tracee, and none of the supervisor's own children. */
bool tracee_is_ours(pid_t tid)
{
	siginfo_t info;

	return waitid(P_PID, (id_t)tid, &info, (int)(WEXITED | WNOHANG | WNOWAIT | __WCLONE)) == 0;
}

struct tracee *tracee_find(const struct run *run, pid_t tid)
{
	const struct tracer *tracer = &linux_state(run)->tracer;

	for (size_t i = 0; i < tracer->tracee_count; i++)
		if (tracer->tracees[i].tid == tid)
			return &tracer->tracees[i];
	return NULL;
}

struct tracee *tracee_add(const struct run *run, pid_t tid, enum phase phase)
{
	struct tracer *tracer = &linux_state(run)->tracer;
	struct tracee *grown = array_grow(tracer->tracees, tracer->tracee_count, sizeof(*grown));

	if (!grown)
		return NULL;
	tracer->tracees = grown;
	grown[tracer->tracee_count] = (struct tracee){.run = run, .tid = tid, .phase = phase};
	return &grown[tracer->tracee_count++];
}

void tracee_forget(struct tracee *tracee)
{
	struct tracer *tracer = &linux_state(tracee->run)->tracer;

	if (tracee->masked)
		tracee_mask(tracee, 0);
	*tracee = tracer->tracees[--tracer->tracee_count];
}

void tracee_mask(struct tracee *tracee, uint64_t signals)
{
	const size_t size = sizeof(signals);

	if (!tracee->masked &&
	    tracee_request(PTRACE_GETSIGMASK, tracee->tid, size, (uintptr_t)&tracee->mask) < 0)
		return;
	tracee->masked = true;
	signals |= tracee->mask;
	tracee_request(PTRACE_SETSIGMASK, tracee->tid, size, (uintptr_t)&signals);
}

bool tracee_has_returned(pid_t tid, int stop, int64_t *result)
{
	const struct ptrace_syscall_info info =
		stop == STOP_SYSCALL ? tracee_info(tid) : (struct ptrace_syscall_info){0};

	*result = info.exit.rval;
	return info.op == PTRACE_SYSCALL_INFO_EXIT;
}

void tracee_yield(void)
{
	nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}
