/* The side of a helper that runs inside libsbx. */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/nested.h"
#include "backend/linux/notification.h"
#include "backend/linux/seccomp/coredump.h"
#include "protocol/channel.h"
#include "util/fd.h"
#include "util/sha256.h"
#include "version.h"

static long ask(enum nested_request request, uint64_t first, uint64_t second, uint64_t third)
{
	return syscall(SYS_seccomp, (long)request, (long)SECCOMP_FILTER_FLAG_NEW_LISTENER, first,
		       second, third);
}

uint64_t nested_release(void)
{
	return sha256_prefix(VERSION);
}

int nested_begin(struct run *run, sbx_error **err)
{
	struct sandbox_plan *plan = &run->plan;
	const bool asks =
		plan->is_probe ? plan->access.broker : plan->access.broker & BROKER_NESTED;
	const long reply = asks ? ask(NESTED_HELLO, nested_release(), 0, 0) : -1;
	const long abi = reply % NESTED_LEVEL;

	if (!plan->is_probe && asks && (abi <= 0 || abi < plan->access.landlock_abi))
		return error_set(err, SBX_ESETUP, "this run was prepared inside another sandbox");
	if (!plan->is_probe || abi <= 0)
		return 0;
	/* Trying to make namespaces would show as a denial of the outer run. */
	errno = EPERM;
	if (plan->access.namespaces)
		return error_set(err, SBX_ESETUP, "there are none inside libsbx");
	/* The outer broker performs what the outer Landlock lacks, out of our Landlock's reach. */
	if (plan->access.landlock_abi > abi)
		plan->access.landlock_abi = abi;
	plan->access.broker |= reply / NESTED_LEVEL * BROKER_DEPTH;
	return 0;
}

bool nested_is_inner(const struct run *run)
{
	return run->plan.access.broker & BROKER_NESTED;
}

int nested_ioctl(int listener, unsigned long request, void *argument)
{
	const struct seccomp_notif_resp *response = argument;
	const struct seccomp_notif_addfd *addfd = argument;
	const ssize_t size = sizeof(struct seccomp_notif);

	switch (request) {
	case SECCOMP_IOCTL_NOTIF_RECV:
		return read(listener, argument, (size_t)size) == size ? 0 : -1;
	case SECCOMP_IOCTL_NOTIF_SEND:
		return (int)ask(NESTED_ANSWER, response->id,
				(uint64_t)(response->flags ? ANSWER_CONTINUE : -response->error),
				(uint64_t)response->val);
	case SECCOMP_IOCTL_NOTIF_ADDFD:
		if (addfd->flags && addfd->newfd != INT_MAX)
			return (int)ask(NESTED_REPLACE, addfd->id, addfd->srcfd,
					2 * (uint64_t)addfd->newfd + (addfd->newfd_flags != 0));
		return (int)ask(addfd->flags ? NESTED_WAKE : NESTED_GIVE, addfd->id, addfd->srcfd,
				addfd->newfd_flags != 0);
	default:
		return (int)ask(NESTED_IS_LIVE, *(const uint64_t *)argument, 0, 0);
	}
}

int nested_load(const struct sock_fprog *filter)
{
	struct sock_filter *steps = calloc(filter->len, sizeof(*steps));

	if (!steps)
		return -1;
	for (size_t i = 0; i < filter->len; i++) {
		steps[i] = filter->filter[i];
		if (steps[i].code == (BPF_RET | BPF_K) && steps[i].k == SECCOMP_RET_USER_NOTIF)
			steps[i].k = SECCOMP_RET_TRACE;
	}
	const long rc = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
				&(struct sock_fprog){filter->len, steps});
	free(steps);
	return (int)rc;
}

bool nested_join(const struct run *run)
{
	int listener = (int)ask(NESTED_OPEN, (uint64_t)run->plan.access.landlock_abi, 0, 0);
	/* Before joining, since no one could answer a call until the listener has arrived. */
	const bool sent = listener >= 0 &&
			  channel_send_fd(run->command.channel,
					  &(struct message){.type = MESSAGE_LISTENER}, listener);

	fd_close(&listener);
	return sent && ask(NESTED_JOIN, 0, 0, 0) == 0 && coredump_lock_limit(RLIMIT_LOCKS);
}

bool nested_is_deeper(pid_t pid)
{
	struct rlimit ours, theirs;

	return getrlimit(RLIMIT_LOCKS, &ours) == 0 &&
	       prlimit(pid, RLIMIT_LOCKS, NULL, &theirs) == 0 && theirs.rlim_max < ours.rlim_max;
}
