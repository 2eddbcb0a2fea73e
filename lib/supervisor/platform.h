/* What the helper needs from the operating system, beyond POSIX. */
#ifndef SUPERVISOR_PLATFORM_H
#define SUPERVISOR_PLATFORM_H

#include <sys/types.h>

#include "supervisor/run.h"

bool platform_close_from(int first);
/* Has orphaned descendants handed to this process. Its present children are none of the tree. */
void platform_adopt_orphans(void);
/* Has the kernel kill this process when its parent dies. */
void platform_die_with_parent(void);
/* Signals every living descendant, and gives their number. Signal 0 only counts. */
int64_t platform_signal_tree(int number);
/* Whether descendants live on that were not handed to us, and so cannot be waited for. */
bool platform_has_strays(void);

struct tree_usage {
	enum guarantee hit; /* a limit, or 0 */
	int64_t peak_kb;
};

/* In the supervisor. Gives the set of limits that the kernel now holds init's tree to. */
int platform_limit_tree(struct run *run, pid_t init, sbx_error **err);
/* Once the tree is gone. */
void platform_release_tree(struct tree_usage *usage);
/* In init: measures the tree against that set of limits. If it cannot, a limit counts as hit. */
void platform_sample_tree(const struct run *run, int64_t limits, struct tree_usage *usage);

/*
 * Where the command could keep the supervisor from its duties: a descriptor that is good only for
 * polling, and is readable while the host waits to be heard. Otherwise -1, with errno 0.
 */
int platform_watch_host(const struct run *run);

/* Stays as a resident helper. Returns in each supervisor that it forks, once that has a run. */
void platform_reside(struct run *run);
/* Lets the command start in a sandbox that was built ahead. */
bool platform_release(const struct run *run);

/* These are in the order in which a run uses them.  */
pid_t platform_fork_init(struct run *run, sbx_error **err);
int platform_build_sandbox(struct run *run, sbx_error **err);
pid_t platform_start_command(struct run *run, int channel, sbx_error **err);
/* For init to call now and then, for as long as it returns true. */
bool platform_maintain(const struct run *run);
int platform_confine(struct run *run, int channel, sbx_error **err);

/* The supervisor's side of the system calls that the sandbox hands to it. */
int platform_listen(struct run *run, int listener, sbx_error **err);
void platform_answer(struct run *run, int listener);
/* Readable, or -1, when the command has written to files that stand in for others. */
int platform_staged_fd(void);
/* Before anything else is served, so that the next step of the command finds them in place. */
void platform_serve_staged(void);
/* On SIGCHLD: lets the tasks that the supervisor traces go on, or pass to their parents. */
void platform_serve_stops(void);
/* On SIGCHLD: closes our copies of the sockets that a child has connected for the command. */
void platform_release_sockets(void);
/* Once init is ending: a PID namespace lasts until the tracer has reaped what was in it. */
void platform_reap_tracees(const struct run *run);
void platform_stop_answering(void);
/* Once the tree is gone: removes what it made among the host's shared memory. */
void platform_clear_away(void);

#endif
