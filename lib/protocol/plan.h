/*
 * What the library tells the helper. A sandbox plan says how to build a sandbox, and a command plan
 * what to run in it. All zeroes is an empty plan.
 */
#ifndef PROTOCOL_PLAN_H
#define PROTOCOL_PLAN_H

#include "access/plan.h"
#include "protocol/fields.h"

/* As `waive` spells them, then "limits" for all of those, then NULL. */
extern const char *const guarantee_names[];

#ifdef __APPLE__
#define NATIVE_BACKEND SBX_BACKEND_SEATBELT
#else
#define NATIVE_BACKEND SBX_BACKEND_SECCOMP
#endif

enum loopback {
	LOOPBACK_PRIVATE,
	LOOPBACK_HOST,
	LOOPBACK_NONE,
};

/* The words of each cache that mirrors one of the host's. */
enum {
	MIRROR_NAME,  /* a slash, and its name among the workspace's caches */
	MIRROR_HOST,  /* canonical */
	MIRROR_RULES, /* a mark, and then its patterns from lists/caches */
	MIRROR_WORDS
};

/* That mark, if the folder is made even where the host has none. */
#define MIRROR_ALWAYS '+'

struct sandbox_plan {
	char *version;
	int64_t backend;
	int64_t is_probe; /* build the sandbox, and start nothing in it */
	int64_t resident; /* stay, and serve runs that each bring a command plan */
	int64_t debug;
	char *audit;

	struct access_plan access;
	char *tmpdir; /* the workspace's temporary folder, for the helper to make */
	struct strv mirror;

	int64_t network; /* the host's is within reach */
	int64_t loopback;
	struct strv hosts;
	char *proxy;	      /* the program, if there are hosts */
	int64_t proxy_port;   /* where it listens */
	struct strv upstream; /* its variables, which may hold a password */
	char *hostname;
	int64_t uid, gid; /* one more than those that the command is to see, or 0 */

	char *helper; /* for Seatbelt or a container, which starts it again inside */

	char *engine; /* the program, for a container */
	struct strv engine_env;
	int64_t podman;
	int64_t rootless;
	char *image;
	int64_t pull;
	char *inside; /* where the container has the workspace */

	int64_t max_timeout_ms; /* for each command */
	int64_t kill_delay_ms;
	int64_t linger_ms;
	int64_t output;
	int64_t memory;
	int64_t millicpus;
	int64_t cpu_time_ms;
	int64_t file_size;
	int64_t processes;
	int64_t open_files;
	int64_t tree_limits; /* those that bind all processes together, and not each by itself */
	int64_t implied; /* limits that the policy did not spell out, so a lower one may stand */
};

struct command_plan {
	struct strv arg;
	char *arg0;
	struct strv env;
	char *cwd;
	struct strv passed; /* see passed.h */
	int64_t timeout_ms;

	/* For the audit log. */
	char *risk;
	char *justification;
	struct strv grant; /* the approved ones */

	/* These only matter with a control socket. */
	int64_t capture; /* a set of streams that the helper feeds or collects */
	int64_t merge;
	int64_t pty;
	int64_t inherit; /* a stream is the host's own, so the command is part of the host's job */
};

extern const struct field sandbox_plan_fields[];
extern const struct field command_plan_fields[];

/* Stores a NAME=VALUE word in the plan that has such a field. */
int plan_decode_word(const char *word, struct sandbox_plan *plan, struct command_plan *command,
		     sbx_error **err);

/* For a host that starts the helper itself. The command's variables travel under this prefix. */
#define PLAN_ENV_PREFIX "SBX_ENV_"
#define PLAN_ENGINE_PREFIX "SBX_ENGINE_"
#define PLAN_UPSTREAM_PREFIX "SBX_UPSTREAM_"

/* Appends the helper's arguments and variables. False without memory. */
bool plan_export(const struct sandbox_plan *plan, const struct command_plan *command,
		 struct strv *args, struct strv *env);
int plan_import(const char *const *args, const char *const *env, struct sandbox_plan *plan,
		struct command_plan *command, sbx_error **err);
void plan_clear(struct sandbox_plan *plan);
void command_plan_clear(struct command_plan *command);

#endif
