/*
 * libsbx inside libsbx. A chain of filters has one listener, so the outermost supervisor stands in
 * for the kernel as the listener of each inner one, which is otherwise an ordinary broker without
 * namespaces.
 *
 * A call goes to the innermost supervisor first. If that one performs it, it does so by calls of
 * its own, which the next one judges. If it lets the call continue, the next one judges that.
 *
 * An inner filter stops a call for the tracer where it would notify. If the outer filter notifies
 * that call anyway, the listener comes first. If not, the tracer sets CALL_RELAYED in its number,
 * which the outer filter always notifies. Without the tracer such a call fails.
 *
 * An inner sandbox's processes are marked by their hard RLIMIT_LOCKS, which Linux inherits and does
 * not use. The outermost supervisor sets it, and a filter keeps them from changing it.
 */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "supervisor/run.h"

struct notification;

/*
 * The operations of a seccomp(2) that asks for a listener, which every libsbx has notified and any
 * kernel rejects. Their arguments start with the third.
 */
enum nested_request {
	NESTED_HELLO = 0x73627800, /* the release; gives depth * NESTED_LEVEL + Landlock ABI */
	NESTED_OPEN,		   /* the Landlock ABI; gives a pipe on which the calls arrive */
	NESTED_JOIN,		   /* moves the caller into the sandbox that it has opened */
	NESTED_IS_LIVE,		   /* a call's id */
	NESTED_WAKE,		   /* a call's id; see missed_prevent() */
	NESTED_GIVE,		   /* a call's id, a descriptor, and whether it closes on exec */
	NESTED_REPLACE, /* the same, with twice the number that it is to have added to the last */
	NESTED_ANSWER	/* a call's id, its answer, and its value */
};

enum {
	NESTED_LEVEL = 1 << 16,
	/* In the flags of a struct seccomp_notif. */
	NESTED_DEFERRING = 1 << 16,
	NESTED_CONTINUED = 1 << 17 /* by an inner supervisor, which relies on its own Landlock */
};

/* The sandboxes inside this one. */
struct nesting {
	uint64_t marks_used;
	size_t sandbox_count, waiting_count;
	struct sandbox *sandboxes;
	struct waiting *waiting;
};

/* nested_inner.c */

/* Finds out in a probe whether to set BROKER_NESTED, and in a run follows it. */
int nested_begin(struct run *run, sbx_error **err);
/* Whether this helper has an outer supervisor for its listener. */
bool nested_is_inner(const struct run *run);
uint64_t nested_release(void);
/* Asks the outer supervisor for what that ioctl() does on the kernel's listener. */
int nested_ioctl(int listener, unsigned long request, void *argument);
/* In the command: sends the supervisor its listener, and takes the mark. Sets errno. */
bool nested_join(const struct run *run);
/* Then loads a filter that was made for a listener. Gives 0, or -1 with errno. */
int nested_load(const struct sock_fprog *filter);
/* Whether a process bears another mark than ours, as no helper of this run does. */
bool nested_is_deeper(pid_t pid);

/* nested_outer.c */

bool nested_is_relayed(const struct seccomp_data *data);
/* Serves a request, or relays an inner sandbox's call. ANSWER_CONTINUE for any other call. */
int nested_decide(struct notification *notif);
/* Whether acting on a call would take it past the Landlock or the tracer of an inner sandbox. */
bool nested_forbids(const struct notification *notif);
/* For a task that an inner filter has stopped. */
void nested_at_stop(const struct run *run, pid_t tid);
