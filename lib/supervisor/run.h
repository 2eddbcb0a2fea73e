/*
 * The state of a run, which has three processes. The supervisor stays outside and answers to the
 * host. Its child, init, builds the sandbox and reaps the process tree. Init's child confines
 * itself and becomes the first command. Each starts with a copy of struct run.
 *
 * The first command of a live sandbox is the spawner, which starts the others; see live.h.
 */
#pragma once

#include <sys/resource.h>

#include "protocol/ports.h"
#include "supervisor/cgroup_path.h"
#include "supervisor/command.h"
#include "workspace/cache.h"

enum {
	/* Beyond this, a denial waits in the log, which keeps the first and the latest. */
	MOST_EVENT_BYTES = 1 << 20
};

/* A process that works for the supervisor. */
struct assistant {
	pid_t pid;  /* or 0 */
	int socket; /* or -1 */
};

/* Sorted canonical paths of the host's; see staging.h. */
struct staging {
	struct strv overlaid; /* none lies in another */
	struct strv direct;   /* within those: caches, temporary folders and libsbx's own files */
};

/* See trust.h. The descriptors are closed before init starts. */
struct trust {
	int secrets, file;
	char path[PATH_MAX]; /* or empty */
};

struct run {
	/* The helper's processes. */
	char **argv;
	struct rlimit open_files; /* as the helper found it */
	pid_t supervisor;	  /* as the host numbers it */
	pid_t init;		  /* in the supervisor and the watchdog; 0 once it is reaped */
	int host;		  /* readable once the host is gone, or -1 */
	bool inside;		  /* this process is init, a monitor or the command */
	struct assistant watchdog, proxy;

	/* The sandbox. */
	struct sandbox_plan plan;
	const char *backend_name;
	const struct backend_ops *ops;
	void *backend; /* the back end's own state; see state_size in backend_ops.h */
	struct rule_tree tree;
	struct process_tree processes;
	struct cgroup_place cgroups[CGROUP_LIMITS]; /* each folder may be empty */
	struct target *targets;			    /* see targets.h */
	size_t target_count;
	void (*remove_targets)(struct run *run); /* for the watchdog, once there are any */
	struct cache_hold caches;
	struct assistant sweeper; /* of old caches */
	char *changes_state;	  /* the canonical folder for state, if changes are kept */
	struct assistant changes_sweeper;
	int64_t busy_due; /* see changes_say_busy() */
	struct staging staging;
	int tmpdir_lock;
	struct trust trust;
	char address[PATH_MAX]; /* of a live sandbox's socket, or empty */
	struct published_port ports[MOST_PUBLISHED];
	size_t port_count;
	struct proxy_clients *proxy_clients; /* see proxy_track() */
	char container_id[65];		     /* from a monitor's MESSAGE_READY */
	const char *const *image_env; /* in a container's spawner: what each command starts from */
	bool ahead;		      /* the sandbox is built before its one command is known */

	struct question_history asked;
	struct proxy_waiter *proxy_waiters;
	size_t proxy_waiter_count;

	struct command command; /* the first, and the head of the list of all */
};

static inline bool run_is_staged(const struct run *run)
{
	return run->plan.setting[KEY_CHANGES] == CHANGES_STAGE;
}

/* Gives an empty command of this run its first values. */
void run_init_command(struct run *run, struct command *command);
/* The command with that serial number, or the first if that one has had its result. */
struct command *run_find_command(struct run *run, int64_t serial);
/* Where the denials of an attempt belong. */
struct denial_log *run_denials(struct run *run, const struct attempt *attempt);
/* Whether the host gave some command a descriptor of that file, not opened in that mode. */
bool run_was_given(const struct run *run, const struct stat *st, int unless_mode, bool or_ended);
/* The limits that are set on the process tree as a whole. */
int64_t run_tree_limits(const struct run *run);
/* limits.processes, and in a live sandbox places for the spawner and one reaper. */
int64_t run_most_processes(const struct run *run);
/* limits.cpu_time, as setrlimit() takes it. */
int64_t run_cpu_seconds(const struct run *run);
/* Adds a warning to the report, and prints it for a host that gets no report. */
void command_warn(struct command *command, const char *text);
/* The same for the sandbox. A live one adds it to the next result. */
void run_warn(struct run *run, const char *text);
/* Tells the host that a TCP server has started. host_port is 0 unless the port is published. */
void run_event_listen(struct command *command, unsigned int port, unsigned int host_port);
/* Tells the host of a set-up step, under `debug: true`. */
void run_debug(const struct run *run, const char *format, ...) PRINTF(2);
