/*
 * The state of a run, which has three processes. The supervisor stays outside and answers to the
 * host. Its child, init, builds the sandbox and reaps the process tree. Init's child confines
 * itself and becomes the command. Each starts with a copy of struct run.
 */
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>

#include "events/log.h"
#include "protocol/passed.h"
#include "protocol/ports.h"
#include "supervisor/cgroup_path.h"
#include "supervisor/platform.h"
#include "workspace/cache.h"

enum {
	STANDARD_STREAMS = 3,
	/* Beyond this, a denial waits in the log, which keeps the first and the latest. */
	MOST_EVENT_BYTES = 1 << 20
};

/* A process that works for the supervisor. */
struct assistant {
	pid_t pid;  /* or 0 */
	int socket; /* or -1 */
};

struct run {
	/* The helper's processes. */
	char **argv;
	struct rlimit open_files; /* as the helper found it */
	pid_t supervisor;	  /* as the host numbers it */
	pid_t init;		  /* in the supervisor and the watchdog; 0 once it is reaped */
	int control;		  /* -1 if the host started the helper from an exported ExecEnv */
	int host;		  /* readable once the host is gone, or -1 */
	int zygote;		  /* likewise for the zygote that forked the supervisor */
	int channel;		  /* this process's end of the one between supervisor and init */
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
	int tmpdir_lock;
	int event_requests; /* the socket on which the host asks for events, or -1 */
	struct published_port ports[MOST_PUBLISHED];
	size_t port_count;
	bool ahead;  /* the sandbox is built before the command is known */
	int request; /* if so, the socket that brings the command plan to the command's process */

	/* One command. */
	struct command_plan command;
	struct buf input;
	struct report report;
	struct denial_log denials;
	int log;      /* the audit log, or -1; see audit_append_once() */
	int terminal; /* the host's, if the command is part of the host's job on it; or -1 */
	struct passed passed[MOST_PASSED];
	int passed_count;
	/* The command's standard streams, and then the passed descriptors. */
	struct stat given[STANDARD_STREAMS + MOST_PASSED];
	int given_flags[STANDARD_STREAMS + MOST_PASSED];
};

/* The limits that are set on the process tree as a whole. */
int64_t run_tree_limits(const struct run *run);
/* limits.cpu_time, as setrlimit() takes it. */
int64_t run_cpu_seconds(const struct run *run);
/* Adds a warning to the report, and prints it for a host that gets no report. */
void run_warn(struct run *run, const char *text);
/* Tells the host that a TCP server has started. host_port is 0 unless the port is published. */
void run_event_listen(struct run *run, unsigned int port, unsigned int host_port);
/* Tells the host of a set-up step, under `debug: true`. */
void run_debug(const struct run *run, const char *format, ...) PRINTF(2);
