/* What the helper needs from the operating system, beyond POSIX. */
#pragma once

#include <sys/types.h>

#include "protocol/plan.h"

struct run;

/* What a process must remember in order to find its descendants. It starts as all zeroes. */
struct process_tree {
	/* On macOS, the members. On Linux, the children that are not members. */
	struct known_process {
		pid_t pid;
		uint64_t born; /* tells it from a later owner of its id */
	} * known;
	size_t count;
	size_t depth;  /* of our PID namespace as /proc shows it, or 0 until that is needed */
	bool descends; /* on Linux, look at no other process, since the broker opens each file */
};

struct activity {
	pid_t pid;
	char name[32];
	int64_t cpu_us;
	bool is_running;   /* or waits only for a processor, a disk or its tracer */
	bool reads_pipe;   /* as its standard input */
	bool handles_term; /* it catches or blocks SIGTERM */
};

struct tree_usage {
	enum guarantee hit; /* a limit, or 0 */
	int64_t peak_kb;
	int64_t forks_refused, killed_for_memory; /* as a cgroup last counted them */
};

bool platform_close_from(int first);
/* Has the kernel kill this process when its parent dies. */
void platform_die_with_parent(void);
/* Keeps commands from reaching this process or its file through /proc. name may be NULL. */
void platform_shield(const char *name);

/* Who has connected to a unix socket. */
bool platform_peer(int socket, uid_t *user, pid_t *pid);
/* A number that each sandbox around a process raises, or -1. */
int64_t platform_confinement(pid_t pid);
/* Gives a descriptor, or -1. While it is open, a name that leaves the folder raises that signal. */
int platform_watch_removals(const char *folder, int signal_number);
/* Replaces a pipe's descriptor by one of our own that does not block, if that can be done. */
void platform_reopen_nonblocking(int *fd);

/* Has orphaned descendants handed to this process, and leaves its present children out. */
bool platform_adopt_orphans(struct process_tree *processes);
/* Leaves one more child out, or with false forgets one that has ended. */
bool platform_disown(struct process_tree *processes, pid_t child, bool disowned);
/* Where adopting is impossible, looks for new descendants, and gives true to be called again. */
bool platform_follow(struct process_tree *processes, pid_t command);
/* Whether descendants live on that were not handed to us, and so cannot be waited for. */
bool platform_has_strays(struct process_tree *processes);
/* Signals every living descendant, and gives their number. Signal 0 only counts. */
int64_t platform_signal_all(struct process_tree *processes, int number);
/* Lists the living descendants that this process may signal. The caller frees the list. */
size_t platform_list_activity(struct process_tree *processes, struct activity **list);
/* Gives a descriptor that watches the output now on descriptors 1 and 2, or -1. */
int platform_watch_output(void);
/* Adds a socket to what backend_ops.watch_host gave, or removes it. Either may be -1. */
bool platform_watch_input(int watch, int socket, bool watched);
/* Whether that output is backed up, or a child other than init is busy with a brokered call. */
bool platform_waits_outside(struct process_tree *processes, int output_watch, pid_t init);

/* In the supervisor: puts init in cgroups. Gives the set of limits that the kernel now holds. */
int platform_enter_cgroups(struct run *run, sbx_error **err);
/* A limit counts as hit if it has been since the last call with that usage. */
void platform_read_cgroups(const struct run *run, struct tree_usage *usage);
void platform_remove_cgroups(const struct run *run);
/* In init: measures its descendants against those limits. If it cannot, a limit counts as hit. */
void platform_sample(const struct run *run, int64_t limits, struct tree_usage *usage);
