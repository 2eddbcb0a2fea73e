/* Loading the filter that fits the run. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/channel.h"
#include "helper/linux/calls.h"
#include "helper/linux/linux.h"
#include "util/fd.h"

#include "filters.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

/* Reads are most of a program's calls, so they are only watched if one could be refused. */
static unsigned int what_to_observe(const struct view *view)
{
	unsigned int conditions = FILTER_OBSERVE;

	for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
		if (!node->exists || node->readable)
			continue;
		conditions |= FILTER_OBSERVE_EXEC;
		if (!node->read_by || node->read_by->source != FROM_COMMANDS)
			conditions |= FILTER_OBSERVE_READS;
	}
	return conditions;
}

unsigned int seccomp_conditions(const struct run *run)
{
	const struct plan *plan = &run->plan;

	return FILTER_LISTENER | (plan->network ? 0 : FILTER_OFFLINE) |
	       (plan->namespaces ? 0 : FILTER_HOST_NETWORK) |
	       (run->terminal >= 0 ? FILTER_TERMINAL : 0) |
	       (landlock_scopes_signals(plan) ? 0 : FILTER_UNSCOPED) |
	       (plan->namespaces && !userns_is_privileged() ? FILTER_ONE_USER : 0) |
	       (plan->observe ? what_to_observe(&run->view) : 0);
}

static int load(unsigned int conditions, unsigned long flags)
{
	const struct sock_fprog program = {
		(unsigned short)(filters[conditions].size / sizeof(struct sock_filter)),
		(struct sock_filter *)filters[conditions].program};

	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

int seccomp_enforce(const struct run *run, int channel, sbx_error **err)
{
	const unsigned long listen = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	unsigned int conditions = seccomp_conditions(run);
	int listener = load(conditions, listen | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
	bool ok;

	if (listener < 0 && errno == EINVAL)
		listener = load(conditions, listen);
	/* A chain of filters has room for one listener. The same calls are refused without ours. */
	if (listener < 0)
		ok = load(conditions & ~(unsigned int)FILTER_LISTENER, 0) == 0;
	else
		ok = channel_send_fd(channel, &(struct note){.type = NOTE_LISTENER}, listener);
	fd_close(&listener);
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot load the seccomp filter");
}
