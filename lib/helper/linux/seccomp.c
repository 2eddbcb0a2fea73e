/* Loading the filter that fits the run. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/channel.h"
#include "helper/debug.h"
#include "helper/linux/calls.h"
#include "helper/linux/linux.h"
#include "util/array.h"
#include "util/fd.h"

struct filter {
	unsigned int conditions, size;
	const void *program;
};

#include "filters.h"

_Static_assert(FILTERS_ARCHITECTURE == CALL_ARCHITECTURE,
	       "the filters were generated for another architecture: use a fresh BUILD folder");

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

/* What neither mounts nor this Landlock can hold. */
static unsigned int what_to_broker(const struct plan *plan, const struct view *view)
{
	unsigned int conditions = plan->landlock_abi < ABI_SOCKETS ? FILTER_ADDRESSES : 0;

	if (view->guarded || !plan->landlock_abi)
		conditions |= FILTER_WRITES;
	if (!plan->namespaces || (!plan->landlock_abi && !view->nodes[0].readable))
		conditions |= FILTER_WRITES | FILTER_READS;
	if (!plan->namespaces && !plan->network && plan->loopback == LOOPBACK_PRIVATE)
		conditions |= FILTER_ADDRESSES | FILTER_LOOPBACK;
	if (!(plan->broker & BROKER_DESCRIPTORS))
		conditions |= FILTER_ADDRESSES | FILTER_BLIND;
	return conditions ? conditions | FILTER_BROKER : 0;
}

static unsigned int without_listener(const struct run *run)
{
	const struct plan *plan = &run->plan;

	return (plan->network ? 0 : FILTER_OFFLINE) | (plan->namespaces ? 0 : FILTER_BARE) |
	       (run->terminal >= 0 ? FILTER_TERMINAL : 0) |
	       (landlock_scopes_signals(plan) ? 0 : FILTER_UNSCOPED);
}

unsigned int seccomp_conditions(const struct run *run)
{
	const struct plan *plan = &run->plan;

	return without_listener(run) | FILTER_LISTENER |
	       (plan->namespaces && !userns_is_privileged() ? FILTER_ONE_USER : 0) |
	       (plan->observe ? what_to_observe(&run->view) : 0) |
	       (plan->broker && !plan->rehearsal ? what_to_broker(plan, &run->view) : 0);
}

static int load_program(const void *bytes, size_t size, unsigned long flags)
{
	const struct sock_fprog program = {(unsigned short)(size / sizeof(struct sock_filter)),
					   (struct sock_filter *)bytes};

	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static int load(const struct run *run, unsigned int conditions, unsigned long flags)
{
	if (run->plan.rehearsal && flags)
		return load_program(filter_rehearsal, sizeof(filter_rehearsal), flags);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		if (filters[i].conditions == conditions)
			return load_program(filters[i].program, filters[i].size, flags);
	errno = ENOENT;
	return -1;
}

int seccomp_enforce(const struct run *run, int channel, sbx_error **err)
{
	const unsigned long listen = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	unsigned int conditions = seccomp_conditions(run);
	int listener;
	bool ok;

	debug_step("load the seccomp filter%s%s",
		   conditions & FILTER_OBSERVE ? ", with the observer" : "",
		   conditions & FILTER_BROKER ? ", with the broker" : "");
	listener = load(run, conditions, listen | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);

	if (listener < 0 && errno == EINVAL)
		listener = load(run, conditions, listen);
	if (listener < 0 && (conditions & FILTER_BROKER))
		return error_errno(err, SBX_ESETUP, "the broker cannot get a seccomp listener");
	/* A chain of filters has room for one listener. The same calls are refused without ours. */
	if (listener < 0)
		ok = load(run, without_listener(run), 0) == 0;
	else
		ok = channel_send_fd(channel, &(struct note){.type = NOTE_LISTENER}, listener);
	/* With our copy open, a trap would wait for good if the supervisor had lost its own. */
	fd_close(&listener);
	/* A call that is always refused, for broker_rehearse() to try its means on. */
	if (ok && run->plan.rehearsal)
		ioctl(channel, TIOCSTI, &ok);
	if (ok && (conditions & (FILTER_ADDRESSES | FILTER_BLIND)) == FILTER_ADDRESSES)
		ok = load_program(filter_seal, sizeof(filter_seal), 0) == 0;
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot load the seccomp filter");
}
