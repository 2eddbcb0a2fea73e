/* SPDX-License-Identifier: MIT */
/*
 * libsbx: run a command under a sandbox policy, and learn what was blocked.
 *
 * These rules hold for every function; libsbx(3) has the rest.
 * - A fallible call returns 0 or a negative SBX_E* code, and writes its outputs only on success.
 *   On failure it stores an error in *err, unless err is NULL; free that with sbx_error_free().
 * - Inputs are copied. What an accessor returns belongs to the object and lives as long.
 * - Lists of strings end with NULL.
 * - Every *_free() accepts NULL, and objects may be freed in any order.
 * - Threads may share a manager, a sandbox, an ExecEnv and a result. Any other object may move
 *   between threads, if one uses it at a time.
 * - Enumerations may gain values in later releases.
 */
#ifndef SBX_H
#define SBX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sbx_error sbx_error;
typedef struct sbx_policy sbx_policy;
typedef struct sbx_manager sbx_manager;
typedef struct sbx_spec sbx_spec;
typedef struct sbx_exec_env sbx_exec_env;
typedef struct sbx_sandbox sbx_sandbox;
typedef struct sbx_process sbx_process;
typedef struct sbx_result sbx_result;
typedef struct sbx_denial sbx_denial;
typedef struct sbx_event sbx_event;
typedef struct sbx_verdict sbx_verdict;
typedef struct sbx_changes sbx_changes;

/* The release of the library that is loaded, as "MAJOR.MINOR.PATCH". */
const char *sbx_version(void);

/* Frees text that a function handed over through a char ** argument. */
void sbx_string_free(char *string);

/* Errors: sbx_error(3) */

enum {
	SBX_EINVAL = -1,       /* a bad argument */
	SBX_ENOMEM = -2,       /* out of memory */
	SBX_ESYSTEM = -3,      /* a system call failed in the host */
	SBX_EPOLICY = -4,      /* a bad key, value, file or path in the policy */
	SBX_EUNSUPPORTED = -5, /* the policy cannot be enforced here */
	SBX_EHELPER = -6,      /* sbx-helper is missing, is of another release, or died */
	SBX_ESETUP = -7,       /* building the sandbox failed, and the command did not start */
	SBX_EREFUSED = -8,     /* the policy or the approver does not let this spec run */
	SBX_ETOOBIG = -9,      /* the ExecEnv does not fit an argument list */
	SBX_EAGAIN = -10,      /* the wait ended before the run did */
};

int sbx_error_code(const sbx_error *error);
const char *sbx_error_message(const sbx_error *error);
/* The constant's name, such as "SBX_EPOLICY". */
const char *sbx_error_name(int code);
void sbx_error_free(sbx_error *error);

/* Policies: sbx_policy(3), and sbx-policy(5) for the keys */

int sbx_policy_new(sbx_policy **policy, sbx_error **err);
/* Reads YAML or JSON. */
int sbx_policy_parse(const char *text, sbx_policy **policy, sbx_error **err);
int sbx_policy_load(const char *path, sbx_policy **policy, sbx_error **err);
/* Sets any key, spelled with dots. A list key appends. */
int sbx_policy_set(sbx_policy *policy, const char *key, const char *value, sbx_error **err);
void sbx_policy_free(sbx_policy *policy);

/* CommandSpecs: sbx_spec(3) */

typedef enum sbx_stream {
	SBX_STDIN = 0,
	SBX_STDOUT = 1,
	SBX_STDERR = 2,
} sbx_stream;

typedef enum sbx_stream_mode {
	/* Input is empty. Output is captured by sbx_run() and piped by sbx_spawn(). */
	SBX_STREAM_DEFAULT = 0,
	SBX_STREAM_CAPTURE = 1, /* output only: kept for the result */
	SBX_STREAM_PIPE = 2,	/* see sbx_process_stream_fd(); sbx_run() takes it as the default */
	SBX_STREAM_INHERIT = 3, /* the host's own */
	SBX_STREAM_NULL = 4,	/* /dev/null */
	SBX_STREAM_MERGE = 5,	/* standard error only: goes where standard output goes */
} sbx_stream_mode;

typedef enum sbx_preference {
	SBX_PREFERENCE_AUTO = 0,
	SBX_PREFERENCE_REQUIRE = 1, /* refuse the back ends that isolate nothing */
	SBX_PREFERENCE_FORBID = 2,  /* run unconfined; needs approval */
} sbx_preference;

typedef enum sbx_risk {
	SBX_RISK_UNSTATED = 0,
	SBX_RISK_LOW = 1,
	SBX_RISK_MEDIUM = 2,
	SBX_RISK_HIGH = 3,
	SBX_RISK_CRITICAL = 4,
} sbx_risk;

/* argv[0] is the program, looked up inside the sandbox on the command's own PATH. */
int sbx_spec_new(const char *const *argv, sbx_spec **spec, sbx_error **err);
/* The name that the program sees as its argv[0]. */
int sbx_spec_set_arg0(sbx_spec *spec, const char *arg0, sbx_error **err);
/* The default is the workspace, and a relative path resolves against it. */
int sbx_spec_set_cwd(sbx_spec *spec, const char *cwd, sbx_error **err);
/* A NULL value removes the variable. */
int sbx_spec_set_env(sbx_spec *spec, const char *name, const char *value, sbx_error **err);
/* Removes the variables of the host that made the manager, or that started the live sandbox. */
int sbx_spec_clear_env(sbx_spec *spec, sbx_error **err);
/*
 * Shows a file or folder of the host at a target inside the workspace. Relative paths start there.
 * A missing target is made for the run, and removed after it.
 */
int sbx_spec_add_mount(sbx_spec *spec, const char *source, const char *target, bool writable,
		       sbx_error **err);
/* 0 is no timeout. The shorter of this and limits.timeout applies. */
int sbx_spec_set_timeout(sbx_spec *spec, int64_t milliseconds, sbx_error **err);
/* Bytes for standard input. */
int sbx_spec_set_input(sbx_spec *spec, const void *bytes, size_t length, sbx_error **err);
int sbx_spec_set_stream(sbx_spec *spec, sbx_stream stream, sbx_stream_mode mode, sbx_error **err);
/* Keeps a duplicate of fd until the spec and the ExecEnvs made from it are freed. */
int sbx_spec_set_stream_fd(sbx_spec *spec, sbx_stream stream, int fd, sbx_error **err);
/* Gives the command a duplicate of host_fd, kept likewise, as its descriptor child_fd. */
int sbx_spec_add_fd(sbx_spec *spec, int host_fd, int child_fd, sbx_error **err);
/* Puts all three streams on a new terminal, whose output counts as standard output. */
int sbx_spec_set_pty(sbx_spec *spec, unsigned int rows, unsigned int columns, sbx_error **err);
int sbx_spec_set_preference(sbx_spec *spec, sbx_preference preference, sbx_error **err);
int sbx_spec_set_risk(sbx_spec *spec, sbx_risk risk, sbx_error **err);
/* Why the command may need more than the policy gives, for the approver. */
int sbx_spec_set_justification(sbx_spec *spec, const char *justification, sbx_error **err);
/* Asks to run with one more grant, such as "write=/srv/cache/". Needs approval. */
int sbx_spec_request_grant(sbx_spec *spec, const char *grant, sbx_error **err);
/* For an approver to read. The directory and the justification are NULL unless set. */
const char *const *sbx_spec_argv(const sbx_spec *spec);
const char *sbx_spec_cwd(const sbx_spec *spec);
const char *sbx_spec_justification(const sbx_spec *spec);
sbx_risk sbx_spec_risk(const sbx_spec *spec);
void sbx_spec_free(sbx_spec *spec);

/* "low", "medium", "high" or "critical"; NULL for any other value. */
const char *sbx_risk_name(sbx_risk risk);
/* Accepts any letter case. */
int sbx_risk_parse(const char *name, sbx_risk *risk, sbx_error **err);
/* Reads a time as a policy spells it, such as "500ms" or "5m". */
int sbx_duration_parse(const char *text, int64_t *milliseconds, sbx_error **err);

/* Managers and back ends: sbx_manager(3) */

typedef enum sbx_backend {
	SBX_BACKEND_NONE = 0,
	SBX_BACKEND_ULIMIT = 1,
	SBX_BACKEND_SECCOMP = 2,
	SBX_BACKEND_SEATBELT = 3,
	SBX_BACKEND_DOCKER = 4,
} sbx_backend;

/* NULL for an unknown value. */
const char *sbx_backend_name(sbx_backend backend);
/* Accepts any letter case. "auto" and "strongest" are ways to choose, and not back ends. */
int sbx_backend_parse(const char *name, sbx_backend *backend, sbx_error **err);
/* For comparing strength: none < ulimit < seccomp = seatbelt < docker. -1 if unknown. */
int sbx_backend_level(sbx_backend backend);

/* Captures the policy, the current directory and the host's environment. */
int sbx_manager_new(const sbx_policy *policy, sbx_manager **manager, sbx_error **err);
void sbx_manager_free(sbx_manager *manager);
/* The back end that would run spec, or a spec with default settings if it is NULL. */
int sbx_select(sbx_manager *manager, const sbx_spec *spec, sbx_backend *backend, sbx_error **err);
/* The strongest back end that this host has, whatever the policy needs. */
int sbx_detect(sbx_manager *manager, sbx_backend *backend, sbx_error **err);
/* What each back end guarantees on this host, and the remedy for each gap. */
int sbx_doctor_json(sbx_manager *manager, char **json, sbx_error **err);
/* Is lent each set-up step under `debug: true`, on the thread that starts the run. */
typedef void sbx_logger(void *context, const char *line);
/* Set it before the manager is shared. */
int sbx_manager_set_logger(sbx_manager *manager, sbx_logger *logger, void *context,
			   sbx_error **err);
/* An absolute path. */
const char *sbx_manager_workspace(const sbx_manager *manager);
/* The policy's audit log as an absolute path, or NULL. */
const char *sbx_manager_audit_path(const sbx_manager *manager);
/* The policy in plain words, for an agent's instructions. The wording may change. */
int sbx_explain(sbx_manager *manager, char **text, sbx_error **err);
/* The workspaces that have caches under the policy's `state`, with their sizes. */
int sbx_cache_list_json(sbx_manager *manager, char **json, sbx_error **err);
/* Removes the caches of one workspace, or with NULL of all. */
int sbx_cache_clean(sbx_manager *manager, const char *workspace, sbx_error **err);

/* ExecEnvs: sbx_exec_env(3) */

int sbx_transform(sbx_manager *manager, const sbx_spec *spec, sbx_exec_env **env, sbx_error **err);
/*
 * What a host passes to its own posix_spawn(), with sbx_exec_env_cwd() as the directory.
 * argv[0] is the program to start. Fails with SBX_ETOOBIG if the system would refuse their size.
 */
int sbx_exec_env_export(const sbx_exec_env *env, const char *const **argv, const char *const **envp,
			sbx_error **err);
const char *sbx_exec_env_cwd(const sbx_exec_env *env);
/* The name to start argv[0] under, or NULL. Confinement does not depend on it. */
const char *sbx_exec_env_arg0(const sbx_exec_env *env);
/* The environment as the command will see it. */
const char *const *sbx_exec_env_command_env(const sbx_exec_env *env);
sbx_backend sbx_exec_env_backend(const sbx_exec_env *env);
/* In milliseconds; 0 is none. */
int64_t sbx_exec_env_timeout(const sbx_exec_env *env);
/* The approved grants that widen the policy for this command. */
const char *const *sbx_exec_env_grants(const sbx_exec_env *env);
/* The spec's, or NULL. */
const char *sbx_exec_env_justification(const sbx_exec_env *env);
const char *const *sbx_exec_env_waived(const sbx_exec_env *env);
const char *const *sbx_exec_env_warnings(const sbx_exec_env *env);
/* Whether a refused call will wait for an answer. Not if the back end cannot honour `ask`. */
bool sbx_exec_env_asks(const sbx_exec_env *env);
int sbx_exec_env_json(const sbx_exec_env *env, char **json, sbx_error **err);
/* For a host that ran the command itself: whether its output shows a refused access. */
bool sbx_likely_denied(const sbx_exec_env *env, int exit_code, const char *output, size_t length);
void sbx_exec_env_free(sbx_exec_env *env);

/* Live sandboxes, each of which serves many commands: sbx_sandbox(3) */

/* With a NULL name the sandbox is private, and ends with the host. */
int sbx_sandbox_start(sbx_manager *manager, const char *name, sbx_sandbox **sandbox,
		      sbx_error **err);
/* One that any process of this user has started. Fails with SBX_EINVAL if there is none. */
int sbx_sandbox_open(const char *name, sbx_sandbox **sandbox, sbx_error **err);
/* Gives an ordinary ExecEnv, whose command runs in this sandbox. */
int sbx_sandbox_transform(sbx_sandbox *sandbox, const sbx_spec *spec, sbx_exec_env **env,
			  sbx_error **err);
/* Adds a grant such as "write=/srv/out/", for the processes that are running too. */
int sbx_sandbox_grant(sbx_sandbox *sandbox, const char *grant, sbx_error **err);
/* NULL if the sandbox is private. */
const char *sbx_sandbox_name(const sbx_sandbox *sandbox);
const char *sbx_sandbox_workspace(const sbx_sandbox *sandbox);
/* The port of the host's loopback at which one of the sandbox's is published. */
int sbx_sandbox_host_port(const sbx_sandbox *sandbox, unsigned int port, unsigned int *host_port,
			  sbx_error **err);
int sbx_sandbox_json(const sbx_sandbox *sandbox, char **json, sbx_error **err);
/* This user's named sandboxes. */
int sbx_sandbox_list_json(char **json, sbx_error **err);
/* Sends SIGTERM to every process, and SIGKILL after limits.kill_delay. Waits until all are gone. */
int sbx_sandbox_stop(sbx_sandbox *sandbox, sbx_error **err);
/* Kills a private sandbox, and waits until it is gone. A named one goes on. */
void sbx_sandbox_free(sbx_sandbox *sandbox);

/* Running: sbx_process(3) */

int sbx_run(const sbx_exec_env *env, sbx_result **result, sbx_error **err);
/* Returns once the sandbox stands. */
int sbx_spawn(const sbx_exec_env *env, sbx_process **process, sbx_error **err);
/* Becomes readable when there is news for sbx_process_wait(). Only poll it. */
int sbx_process_fd(const sbx_process *process);
/* The host's end of a piped stream or of the terminal, or -1. The process owns it. */
int sbx_process_stream_fd(const sbx_process *process, sbx_stream stream);
/* Closes that end: on standard input, the command sees the end of the file. */
void sbx_process_close_stream(sbx_process *process, sbx_stream stream);
/* A negative time waits for good. Fails with SBX_EAGAIN while the run goes on. */
int sbx_process_wait(sbx_process *process, int64_t milliseconds, sbx_result **result,
		     sbx_error **err);
/*
 * If a wait has seen the terminal stop a command that is part of the host's job, gives that signal
 * once, and otherwise 0. A host that stands in for the command should then stop too.
 */
int sbx_process_take_stop(sbx_process *process);
/* These three may be called while another thread waits. Once the run has ended they do nothing. */
int sbx_process_signal(sbx_process *process, int signal_number, sbx_error **err);
/* Sends SIGTERM to the whole tree, and SIGKILL after limits.kill_delay. Does not wait. */
int sbx_process_cancel(sbx_process *process, sbx_error **err);
int sbx_process_resize(sbx_process *process, unsigned int rows, unsigned int columns,
		       sbx_error **err);
/* Kills whatever still runs, and waits until it is gone. */
void sbx_process_free(sbx_process *process);

/* Results: sbx_result(3) */

typedef enum sbx_outcome {
	SBX_OUTCOME_EXITED = 0,
	SBX_OUTCOME_SIGNALED = 1,
	SBX_OUTCOME_TIMEOUT = 2,
	SBX_OUTCOME_LIMIT = 3,
	SBX_OUTCOME_CANCELLED = 4,
	SBX_OUTCOME_NOT_FOUND = 5,
	SBX_OUTCOME_NOT_EXECUTABLE = 6,
} sbx_outcome;

typedef enum sbx_op {
	SBX_OP_READ = 0,
	SBX_OP_WRITE = 1,
	SBX_OP_EXEC = 2,
	SBX_OP_NETWORK = 3,
	SBX_OP_SOCKET = 4,
	SBX_OP_SYSCALL = 5,
} sbx_op;

/* As spelled in JSON; NULL for an unknown value. */
const char *sbx_outcome_name(sbx_outcome outcome);
const char *sbx_op_name(sbx_op op);

sbx_backend sbx_result_backend(const sbx_result *result);
sbx_outcome sbx_result_outcome(const sbx_result *result);
/* -1 unless the command exited by itself. */
int sbx_result_exit_code(const sbx_result *result);
/* 0 unless a signal ended the command. */
int sbx_result_signal(const sbx_result *result);
/* As a shell would say it: the exit code, 128 + signal, 124 on timeout, 126 or 127. */
int sbx_result_status(const sbx_result *result);
/* The key that was hit, such as "limits.cpu_time", or NULL. */
const char *sbx_result_limit(const sbx_result *result);
/* Never NULL, and followed by a NUL that *length leaves out. length may be NULL. */
const char *sbx_result_stdout(const sbx_result *result, size_t *length);
const char *sbx_result_stderr(const sbx_result *result, size_t *length);
/* Whether the middle of a stream was dropped to fit limits.output. */
bool sbx_result_truncated(const sbx_result *result);
/* How many bytes that was. A line in the captured text marks the place. */
int64_t sbx_result_stdout_dropped(const sbx_result *result);
int64_t sbx_result_stderr_dropped(const sbx_result *result);
double sbx_result_wall_ms(const sbx_result *result);
double sbx_result_cpu_ms(const sbx_result *result);
int64_t sbx_result_max_rss_kb(const sbx_result *result);
/* How many processes outlived the command and were ended. A warning names them. */
int64_t sbx_result_leftovers_killed(const sbx_result *result);
const char *const *sbx_result_waived(const sbx_result *result);
const char *const *sbx_result_warnings(const sbx_result *result);
/* The names of the host's variables that were withheld as secrets, whole or in part. */
const char *const *sbx_result_env_dropped(const sbx_result *result);
/* Whether the command failed, and met a denial that is not routine. */
bool sbx_result_denied(const sbx_result *result);
/* False if the denials were inferred from captured output. */
bool sbx_result_denials_observed(const sbx_result *result);
/* NULL past the last one. */
const sbx_denial *sbx_result_denial(const sbx_result *result, size_t index);
int sbx_result_json(const sbx_result *result, char **json, sbx_error **err);
void sbx_result_free(sbx_result *result);

sbx_op sbx_denial_op(const sbx_denial *denial);
const char *sbx_denial_target(const sbx_denial *denial);
/* NULL if it is not known. */
const char *sbx_denial_program(const sbx_denial *denial);
int64_t sbx_denial_count(const sbx_denial *denial);
bool sbx_denial_routine(const sbx_denial *denial);
/* "KEY=VALUE" that would allow the access, or NULL if none is fit to suggest. */
const char *sbx_denial_grant(const sbx_denial *denial);
/* One sentence if the grant gives more than it seems to, or else NULL. */
const char *sbx_denial_advice(const sbx_denial *denial);
/* What refused the access, in words for a person. */
const char *sbx_denial_rule(const sbx_denial *denial);

/* Change sets, which the key `changes` makes: sbx_changes(3) */

typedef enum sbx_change_kind {
	SBX_CHANGE_ADDED = 0,
	SBX_CHANGE_MODIFIED = 1,
	SBX_CHANGE_DELETED = 2,
} sbx_change_kind;

enum {
	SBX_CHANGES_FORCE = 1, /* undo and apply: replace what the host has changed, and keep it */
	SBX_CHANGES_STAT = 2,  /* diff: a summary in place of the patch */
};

/* As spelled in JSON; NULL for an unknown value. */
const char *sbx_change_kind_name(sbx_change_kind kind);
/* NULL if the run changed nothing, or its policy keeps no changes. */
const char *sbx_result_changes_id(const sbx_result *result);
/* Relative to the workspace, or absolute outside it. NULL past the last one. kind may be NULL. */
const char *sbx_result_change(const sbx_result *result, size_t index, sbx_change_kind *kind);

/* The sets of the manager's workspace, newest first. */
int sbx_changes_list_json(sbx_manager *manager, char **json, sbx_error **err);
/*
 * A NULL id is the newest set that is neither undone nor applied, and that no undo made. Fails with
 * SBX_EINVAL if there is no such set.
 */
int sbx_changes_open(sbx_manager *manager, const char *id, sbx_changes **changes, sbx_error **err);
const char *sbx_changes_id(const sbx_changes *changes);
/* As sbx_result_change(). */
const char *sbx_changes_path(const sbx_changes *changes, size_t index, sbx_change_kind *kind);
int sbx_changes_json(const sbx_changes *changes, char **json, sbx_error **err);
/* Here and below, a path stands for all below it too, and NULL paths for the whole set. */
int sbx_changes_diff(const sbx_changes *changes, const char *const *paths, unsigned int flags,
		     char **patch, sbx_error **err);
/*
 * *made is the set that takes this call back, or NULL if nothing had to change. made may be NULL.
 * If the host has changed a path since, these fail with SBX_EREFUSED, name it, and change nothing.
 */
int sbx_changes_undo(sbx_changes *changes, const char *const *paths, unsigned int flags,
		     sbx_changes **made, sbx_error **err);
int sbx_changes_apply(sbx_changes *changes, const char *const *paths, unsigned int flags,
		      sbx_changes **made, sbx_error **err);
/* The paths that made the last undo or apply fail so, until the next. NULL past the last one. */
const char *sbx_changes_conflict(const sbx_changes *changes, size_t index);
/* Removes the set from the disk. The object must still be freed. */
int sbx_changes_drop(sbx_changes *changes, sbx_error **err);
void sbx_changes_free(sbx_changes *changes);

/* Events: sbx_event(3) */

typedef enum sbx_event_kind {
	SBX_EVENT_DENIAL = 0, /* an access is refused for the first time */
	SBX_EVENT_LISTEN = 1, /* a TCP server starts */
	SBX_EVENT_ASK = 2, /* under the key `ask`, a refused call waits for sbx_process_answer() */
} sbx_event_kind;

typedef enum sbx_answer {
	SBX_ANSWER_NO = 0,
	SBX_ANSWER_ONCE = 1,   /* that call */
	SBX_ANSWER_ALWAYS = 2, /* the grant, for the rest of the sandbox's life */
} sbx_answer;

/*
 * Never blocks. Fails with SBX_EAGAIN if no event waits yet, and gives NULL after the last one.
 * From the first call on, sbx_process_fd() is also readable while an event waits.
 */
int sbx_process_next_event(sbx_process *process, sbx_event **event, sbx_error **err);
sbx_event_kind sbx_event_type(const sbx_event *event);
/* 0 unless the event is a question. */
int64_t sbx_event_id(const sbx_event *event);
/* With SBX_ANSWER_ALWAYS, grant may replace the event's. Otherwise it is NULL. A failure is a no.
 */
int sbx_process_answer(sbx_process *process, int64_t id, sbx_answer answer, const char *grant,
		       sbx_error **err);
/* NULL if the event is not about a refused access. */
const sbx_denial *sbx_event_denial(const sbx_event *event);
/* A server's port, and the host's port that leads to it. Each is 0 if there is none. */
unsigned int sbx_event_port(const sbx_event *event);
unsigned int sbx_event_host_port(const sbx_event *event);
/* The "KEY=VALUE" that would allow the access or publish the port, or NULL. */
const char *sbx_event_grant(const sbx_event *event);
int sbx_event_json(const sbx_event *event, char **json, sbx_error **err);
void sbx_event_free(sbx_event *event);

/* Escalation: sbx_escalate(3) */

/*
 * Says whether spec may run with these grants added; "backend=none" stands for no sandbox at all.
 * denied is the run that needed them, or NULL if the spec itself asks. The arguments are only
 * lent. It is called on the thread of the call that needs the answer.
 */
typedef bool sbx_approver(void *context, const sbx_spec *spec, const char *const *grants,
			  const sbx_result *denied);

/* Set it before the manager is shared. Without one, every escalation is refused. */
int sbx_manager_set_approver(sbx_manager *manager, sbx_approver *approver, void *context,
			     sbx_error **err);
/* Runs spec, and for as long as sbx_escalate() succeeds runs it again. Gives the last result. */
int sbx_run_escalating(sbx_manager *manager, const sbx_spec *spec, sbx_result **result,
		       sbx_error **err);
/*
 * Asks the approver for the grants that a denied run of env suggests, and makes the ExecEnv to
 * retry with. Fails with SBX_EREFUSED if there is none, the answer is no, or retries are used up.
 */
int sbx_escalate(const sbx_exec_env *env, const sbx_result *denied, sbx_exec_env **retry,
		 sbx_error **err);

/* Asking without running: sbx_check(3) */

typedef enum sbx_tool {
	SBX_TOOL_READ = 0,   /* reads a file */
	SBX_TOOL_WRITE = 1,  /* changes or creates a file */
	SBX_TOOL_SEARCH = 2, /* reads everything at and below a path */
	SBX_TOOL_FETCH = 3,  /* gets an http or https URL */
	SBX_TOOL_SHELL = 4,  /* runs shell text, which must still be confined if it is allowed */
} sbx_tool;

/* target is a path, relative to the workspace; a program; or for SBX_OP_NETWORK, HOST[:PORT]. */
int sbx_check(sbx_manager *manager, sbx_op op, const char *target, sbx_verdict **verdict,
	      sbx_error **err);
/* The same under a live sandbox's policy, with the grants that it has had. */
int sbx_sandbox_check(const sbx_sandbox *sandbox, sbx_op op, const char *target,
		      sbx_verdict **verdict, sbx_error **err);
/* The same for a tool of the host's own, outside the sandbox. A NULL cwd is the workspace. */
int sbx_check_tool(sbx_manager *manager, sbx_tool tool, const char *cwd, const char *target,
		   sbx_verdict **verdict, sbx_error **err);
/* Adds a verdict to the policy's audit log, if it has one. name is the tool that asked. */
int sbx_audit_verdict(sbx_manager *manager, const sbx_verdict *verdict, const char *name,
		      sbx_error **err);
/* Before the host's tool writes as allowed: under tmp: own, what it makes is the workspace's. */
int sbx_claim_verdict(sbx_manager *manager, const sbx_verdict *verdict, sbx_error **err);
bool sbx_verdict_allowed(const sbx_verdict *verdict);
/* The target with links and dots resolved. */
const char *sbx_verdict_target(const sbx_verdict *verdict);
/* The rule that decided, in words for a person. */
const char *sbx_verdict_rule(const sbx_verdict *verdict);
/* As for a denial. NULL if the access is allowed. */
const char *sbx_verdict_grant(const sbx_verdict *verdict);
const char *sbx_verdict_advice(const sbx_verdict *verdict);
int sbx_verdict_json(const sbx_verdict *verdict, char **json, sbx_error **err);
void sbx_verdict_free(sbx_verdict *verdict);

#ifdef __cplusplus
}
#endif

#endif
