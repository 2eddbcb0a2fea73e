/*
 * One run has three processes of ours. The supervisor stays outside and answers to the host. Its
 * child, init, builds the sandbox and reaps the tree. Init's child confines itself and becomes the
 * command. Each starts with a copy of this.
 */
#ifndef SUPERVISOR_RUN_H
#define SUPERVISOR_RUN_H

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "events/log.h"
#include "protocol/passed.h"

enum {
	STANDARD_STREAMS = 3
};

struct run {
	char **argv; /* the helper's own */
	struct sandbox_plan plan;
	struct command_plan command;
	struct rule_tree tree;
	struct strv exclusions; /* see exclusions_find() */
	struct buf input;
	struct report report;
	struct denial_log denials;
	pid_t supervisor; /* as the host numbers it */
	int control;	  /* -1 if the host started the helper from an exported ExecEnv */
	int host;	  /* readable once the host is gone, or -1 */
	int zygote;	  /* likewise for the resident helper that started us */
	int log;	  /* the audit log, or -1; see audit_append_once() */
	bool ahead;	  /* the sandbox is built before the plan has its command_plan_fields */
	int request;  /* if so, the socket that brings them from the supervisor to the command */
	int terminal; /* the host's, if the command is part of the host's job on it; or -1 */
	int ruleset;  /* Landlock's, if supervisor and command both add to it; or -1 */
	struct passed passed[MOST_PASSED];
	int passed_count;
	/* The command's standard streams, and then the passed descriptors. */
	struct stat given[STANDARD_STREAMS + MOST_PASSED];
	int given_flags[STANDARD_STREAMS + MOST_PASSED];
	struct rlimit open_files; /* as the helper found it */
	struct nesting *nesting;  /* the sandboxes inside this one, once there is any */
};

/* The limits that are set on the whole tree. */
int64_t run_tree_limits(const struct run *run);
/* supervise(), and then the audit record, which a run thus has even if its host is killed. */
int run_and_record(struct run *run, sbx_error **err);
/* Adds to the report, and prints it for a host that gets none. */
void run_warn(struct run *run, const char *text);
/* Fills in the report. */
int supervise(struct run *run, sbx_error **err);
/* Its first part, for a rule tree that is bound. If either descriptor gets readable, it was in
 * vain. */
bool supervise_ahead(struct run *run, int *channel, int *signals);
/* After that, once the plan is whole. */
bool supervise_open_streams(void);
/* Whether init's PID namespace has given out that id: 1, 0, or -1 with errno. */
int supervise_ask_if_used(pid_t pid);
/* Takes down whatever these have left standing. */
void supervise_finish(void);
/* host_watch is from platform_watch_host(). */
_Noreturn void init_main(struct run *run, int channel, int host_watch);
_Noreturn void command_main(struct run *run, int channel);
/* The rest of that, in a helper that sandbox-exec has started with those arguments. */
_Noreturn void command_resume(struct run *run, const char *const *args);

#endif
