/* Loading the filter that fits the run. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/nested.h"
#include "backend/linux/seccomp/calls.h"
#include "protocol/channel.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"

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

/* Reads are most of a program's calls, so they are watched only if a rule could refuse one. */
static unsigned int what_to_watch(const struct run *run, unsigned int brokered)
{
	const struct rule_tree *tree = &run->tree;
	const unsigned int reads = FILTER_CLOSED | FILTER_OBSERVE_READS;
	unsigned int conditions = FILTER_OBSERVE | (brokered & FILTER_READS ? reads : 0);

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->exists && !node->readable)
			conditions |= node->read_by && (node->read_by->source == FROM_COMMANDS ||
							rule_hides(node->read_by))
					      ? FILTER_CLOSED
					      : reads;
	/* A sandbox that is built ahead does not know its streams yet. */
	if (tree->exclusions.count && (conditions & reads) == FILTER_CLOSED && !run->ahead &&
	    !(run->command.plan.capture & BIT(SBX_STDERR)))
		conditions |= FILTER_COMPLAINTS;
	return run->plan.access.observe ? conditions : conditions & FILTER_CLOSED;
}

/* Without mounts a denied file stays readable to Landlock, so that the programs beside it run. */
static bool kernel_holds_reads(const struct sandbox_plan *plan, const struct rule_tree *tree)
{
	if (tree->by_name & BY_NAME_READS)
		return false;
	if (plan->access.namespaces)
		return plan->access.landlock_abi > 0 || tree->nodes[0].readable;
	for (size_t i = 0; i < tree->count; i++)
		if (tree->nodes[i].stated.denied)
			return false;
	return !tree->nodes[0].writable;
}

/* Landlock grants a folder of sockets whole, with any that are denied or hidden in it. */
static bool grants_socket_folder(const struct rule_tree *tree)
{
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->socket_by && node->is_dir &&
		    ((tree->by_name & BY_NAME_READS) ||
		     paths_any_within(&tree->exclusions, node->path)))
			return true;
	return false;
}

/* What neither mounts nor this Landlock can hold. */
static unsigned int what_to_broker(const struct sandbox_plan *plan, const struct rule_tree *tree)
{
	unsigned int conditions = plan->access.landlock_abi < ABI_SOCKETS ? FILTER_ADDRESSES : 0;

	if (tree->by_name || !plan->access.landlock_abi)
		conditions |= FILTER_WRITES;
	if (tree->by_name & BY_NAME_METADATA)
		conditions |= FILTER_METADATA;
	if (!plan->access.namespaces || (tree->by_name & BY_NAME_TIMES))
		conditions |= FILTER_WRITES | FILTER_METADATA | FILTER_TIMES;
	if (!kernel_holds_reads(plan, tree))
		conditions |= FILTER_WRITES | FILTER_READS;
	if (grants_socket_folder(tree) || plan->access.grantable)
		conditions |= FILTER_ADDRESSES;
	if (!plan->access.namespaces && !plan->network && plan->loopback == LOOPBACK_PRIVATE)
		conditions |= FILTER_ADDRESSES | FILTER_LOOPBACK;
	if (plan->proxy_port)
		conditions |= FILTER_ADDRESSES | FILTER_PROXY;
	/* Left to Landlock, these might be performed by the outer broker, which escapes it. */
	if (plan->access.broker & BROKER_NESTED)
		conditions |= FILTER_READS | FILTER_ADDRESSES;
	if (!(plan->access.broker & BROKER_DESCRIPTORS))
		conditions |= FILTER_ADDRESSES | FILTER_NO_GETFD;
	return conditions || tree->spans_mounts ? conditions | FILTER_BROKER : 0;
}

static unsigned int without_listener(const struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;

	return (plan->network ? 0 : FILTER_OFFLINE) | (plan->access.namespaces ? 0 : FILTER_NO_NS) |
	       (run->command.terminal >= 0 ? FILTER_TERMINAL : 0) |
	       (plan->access.landlock_abi >= ABI_SCOPES ? 0 : FILTER_UNSCOPED);
}

unsigned int seccomp_conditions(const struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;
	const unsigned int brokered =
		plan->access.broker && !plan->is_probe ? what_to_broker(plan, &run->tree) : 0;

	return without_listener(run) | FILTER_LISTENER | brokered | what_to_watch(run, brokered) |
	       (plan->access.namespaces && !userns_is_privileged(run) ? FILTER_ONE_USER : 0);
}

static int load_program(const struct run *run, const void *bytes, size_t size, unsigned long flags)
{
	const struct sock_fprog program = {(unsigned short)(size / sizeof(struct sock_filter)),
					   (struct sock_filter *)bytes};

	if (flags && nested_is_inner(run))
		return nested_load(&program);
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static int load(const struct run *run, unsigned int conditions, unsigned long flags)
{
	if (run->plan.is_probe && flags)
		return load_program(run, filter_probe, sizeof(filter_probe), flags);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		if (filters[i].conditions == conditions)
			return load_program(run, filters[i].program, filters[i].size, flags);
	errno = ENOENT;
	return -1;
}

int seccomp_enforce(const struct run *run, sbx_error **err)
{
	const unsigned long listen = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	unsigned int conditions = seccomp_conditions(run);
	bool ok;

	run_debug(run, "load the seccomp filter%s%s",
		  conditions & FILTER_OBSERVE ? ", with the observer" : "",
		  conditions & FILTER_BROKER ? ", with the broker" : "");
	if (nested_is_inner(run) && !nested_join(run))
		return error_errno(err, SBX_ESETUP, "the outer sandbox cannot take an inner one");
	int listener = load(run, conditions, listen | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
	if (listener < 0 && errno == EINVAL)
		listener = load(run, conditions, listen);
	if (listener < 0 && (conditions & FILTER_BROKER))
		return error_errno(err, SBX_ESETUP, "the broker cannot get a seccomp listener");
	/* A chain of filters has room for one listener. The same calls are refused without ours. */
	if (nested_is_inner(run))
		ok = listener == 0;
	else if (listener < 0)
		ok = load(run, without_listener(run), 0) == 0;
	else
		ok = channel_send_fd(run->command.channel,
				     &(struct message){.type = MESSAGE_LISTENER}, listener);
	/* With our copy open, a call would wait for good if the supervisor had lost its own. */
	if (!nested_is_inner(run))
		fd_close(&listener);
	/* This call is always refused, and gives broker_probe() a notification to test with. */
	if (ok && run->plan.is_probe)
		ioctl(run->command.channel, TIOCSTI, &ok);
	if (ok && (conditions & (FILTER_ADDRESSES | FILTER_NO_GETFD)) == FILTER_ADDRESSES)
		ok = load_program(run, filter_seal, sizeof(filter_seal), 0) == 0;
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot load the seccomp filter");
}
