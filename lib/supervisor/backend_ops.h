/*
 * The table through which the supervisor drives a back end. A table needs `confine` or `monitor`,
 * and one with neither is refused as another system's. Any other member may be left out.
 */
#pragma once

#include "protocol/widening.h"
#include "supervisor/run.h"

struct backend_ops {
	bool isolates;		 /* so it needs run->tree, the temporary folder and the caches */
	bool redirects_to_proxy; /* from PROXY_PORT; if not, the command's variables are changed */
	bool serves_live;	 /* its first command can be the spawner of a live sandbox */
	bool memory_is_rlimit;	 /* so only the command's output shows that it ran out */
	size_t state_size;	 /* of run->backend, which is zeroed and made before any fork */

	/* In main(). */

	/* Takes over if run->argv shows that the back end started this helper inside a sandbox. */
	void (*reenter)(struct run *run);
	bool (*is_complete)(const struct sandbox_plan *plan);
	/* Gives run->backend its first values. */
	void (*init_state)(struct run *run);
	/*
	 * For linux.resident. The first resolves run->tree and notes what the sandbox depends on,
	 * or gives false if none can be built ahead. The second tells whether that has not changed.
	 */
	bool (*take_snapshot)(struct run *run);
	bool (*is_fresh)(const struct run *run);

	/* Building the sandbox, in this order. */

	/* In the supervisor: mounts run->staging, with the upper layers in a change set's folder.
	 */
	int (*overlay)(struct run *run, const char *folder, sbx_error **err);
	/* In the supervisor, in place of fork(). */
	pid_t (*fork_init)(struct run *run, sbx_error **err);
	/* Where the back end keeps a descriptor that init must not close, or NULL. */
	int *(*inherited_fd)(const struct run *run);
	/* In init. */
	int (*build)(struct run *run, sbx_error **err);
	/* In init, in place of a fork() whose child calls start_confined(). */
	pid_t (*fork_command)(struct run *run, sbx_error **err);
	/* In the process that then becomes the command. */
	int (*confine)(struct run *run, sbx_error **err);
	/* In init, now and then, for as long as it returns true. */
	bool (*maintain)(const struct run *run);
	/*
	 * Replaces init and the five above, for a command that is no descendant of the helper. A
	 * monitor speaks to the supervisor as init does, and never returns. It keeps the watchdog's
	 * socket, and is given time to clean up before it is killed.
	 */
	void (*monitor)(struct run *run);

	/* In the supervisor, while the command runs. */

	/*
	 * If the command could block the supervisor: a descriptor for init to poll, which is
	 * readable while the host waits to be heard. Otherwise -1, with errno 0.
	 */
	int (*watch_host)(const struct run *run);
	/* For a MESSAGE_LISTENER. `answer` is then called whenever the listener is readable. */
	int (*listen)(struct run *run, int listener, sbx_error **err);
	void (*answer)(struct run *run, int listener);
	/* One more descriptor to wake for, or -1. `serve` comes first after every wake-up. */
	int (*event_fd)(const struct run *run);
	void (*serve)(struct run *run);
	/* The sandbox's name server: readable while a query waits, or -1. */
	int (*query_fd)(const struct run *run);
	void (*answer_queries)(struct run *run);
	void (*on_sigchld)(struct run *run);
	/*
	 * For a plan that asks. The first repeats the call that raised a question, under the
	 * answer's grant. The second repeats all that still wait for it, under the sandbox's own
	 * rules.
	 */
	int (*resume_asker)(struct run *run, const struct question *question,
			    const struct widening *answer, sbx_error **err);
	void (*resume)(struct run *run, int64_t question);
	/* When `serve` has to be called next, if nothing wakes the supervisor before. */
	int64_t (*serve_due)(const struct run *run);
	/* In a live sandbox: the last process of the command with that serial number is gone. */
	void (*end_command)(struct run *run, int64_t serial);
	/* Without namespaces: the host's number for a port that the command listens on, or 0. */
	unsigned int (*find_server)(const struct run *run, unsigned int port);
	/* Has a listening socket that leads to such a server count as the command's own. */
	bool (*count_as_server)(const struct run *run, int fd);
	/* Fills in the plan that a reaper is to get, if paths differ inside a live sandbox. */
	int (*fit_command)(struct run *run, const struct command *command,
			   struct command_plan *inside, sbx_error **err);
	/* In place of platform_read_cgroups(), for the commands of a live sandbox. */
	void (*read_usage)(const struct run *run, struct tree_usage *usage);

	/* In the supervisor, at the end, in this order. */

	/* Collects whatever would keep init from being reaped. */
	void (*reap)(struct run *run);
	/* The command's processes are gone. This may be called twice. */
	void (*stop)(struct run *run);
	/*
	 * Removes what the sandbox has left on the host, and gives false if some may remain. The
	 * watchdog calls this if the supervisor or a monitor is killed.
	 */
	bool (*clear_away)(struct run *run);
	/* Corrects the outcome from what the command's output shows. */
	void (*amend_report)(struct report *report);
	/* For struct denial_log, if the command knows the host's files by other paths. */
	void (*path_to_host)(const struct sandbox_plan *plan, const struct rule_tree *tree,
			     char *path);
};
