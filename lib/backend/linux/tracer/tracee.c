/* Requests to a traced task, and the records of those that are followed through a call. */
#include <linux/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "backend/linux/tracer/tracer.h"
#include "util/array.h"

static struct tracee *tracees;
static size_t count;

long tracee_request(int request, pid_t tid, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, (long)request, (long)tid, address, data);
}

/* __WCLONE selects every tracee, and none of the supervisor's own children. */
bool tracee_is_ours(pid_t tid)
{
	siginfo_t info;

	return waitid(P_PID, (id_t)tid, &info, (int)(WEXITED | WNOHANG | WNOWAIT | __WCLONE)) == 0;
}

struct tracee *tracee_find(pid_t tid)
{
	for (size_t i = 0; i < count; i++)
		if (tracees[i].tid == tid)
			return &tracees[i];
	return NULL;
}

struct tracee *tracee_add(pid_t tid, enum phase phase)
{
	struct tracee *grown = array_grow(tracees, count, sizeof(*tracees));

	if (!grown)
		return NULL;
	tracees = grown;
	tracees[count] = (struct tracee){.tid = tid, .phase = phase};
	return &tracees[count++];
}

void tracee_forget(struct tracee *tracee)
{
	if (tracee->masked)
		tracee_mask(tracee, 0);
	*tracee = tracees[--count];
}

bool tracee_any_alone(void)
{
	for (size_t i = 0; i < count; i++)
		if (tracees[i].alone)
			return true;
	return false;
}

void tracee_mask(struct tracee *tracee, uint64_t signals)
{
	if (!tracee->masked)
		tracee->masked = tracee_request(PTRACE_GETSIGMASK, tracee->tid, sizeof(signals),
						(uintptr_t)&tracee->mask) == 0;
	signals |= tracee->mask;
	if (tracee->masked)
		tracee_request(PTRACE_SETSIGMASK, tracee->tid, sizeof(signals),
			       (uintptr_t)&signals);
}

bool tracee_has_returned(pid_t tid, int64_t *result)
{
	struct ptrace_syscall_info info = {0};

	tracee_request(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), (uintptr_t)&info);
	*result = info.exit.rval;
	return info.op == PTRACE_SYSCALL_INFO_EXIT;
}

void tracee_yield(void)
{
	nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}
