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

static bool restricts_reading(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->nodes[i].exists && !view->nodes[i].readable)
			return true;
	return false;
}

unsigned int seccomp_conditions(const struct run *run)
{
	const struct plan *plan = &run->plan;

	return FILTER_LISTENER | (plan->network ? 0 : FILTER_OFFLINE) |
	       (plan->namespaces ? 0 : FILTER_HOST_NETWORK) |
	       (run->terminal >= 0 ? FILTER_TERMINAL : 0) |
	       (landlock_scopes_signals(plan) ? 0 : FILTER_UNSCOPED) |
	       (plan->namespaces && !userns_is_privileged() ? FILTER_ONE_USER : 0) |
	       (plan->observe ? FILTER_OBSERVE : 0) |
	       (plan->observe && restricts_reading(&run->view) ? FILTER_OBSERVE_READS : 0);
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
