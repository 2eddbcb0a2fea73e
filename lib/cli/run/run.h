/* The parts of sbx run and sbx exec. */
#pragma once

#include <poll.h>

#include "cli/text.h"

/* command.c */

#define COMMAND_OPTIONS                                                                            \
	"cwd=", "same-dir", "keep-fd=", "risk=", "ask", "approver=", "events=", "dry-run"
#define COMMAND_USAGE                                                                              \
	"  --keep-fd N        pass that descriptor on; may be repeated\n"                          \
	"  --risk LEVEL       low, medium, high or critical\n"                                     \
	"  --ask              ask on the terminal about each blocked call, while it waits\n"       \
	"  --approver PROGRAM ask that program, which prints once, always or no\n"                 \
	"  --events FILE      write each denial and new server there at once, as a line of JSON\n" \
	"  --json             capture the output, and print the result as JSON\n"                  \
	"  --dry-run          print the ExecEnv as JSON, and run nothing\n"

/* Calls cli_read(), opens the sandbox if one is named, and applies COMMAND_OPTIONS. */
sbx_spec *command_read(int argc, char **argv, const char *usage, const char *const *options,
		       unsigned int takes);
/* Frees the spec, and gives the exit status. */
int command_run(sbx_spec *spec);
/* The same two for a subcommand that reads its options, and acts on the result, by itself. */
sbx_spec *command_make_spec(void);
sbx_result *command_run_to_result(sbx_spec *spec);

/* inherited.c: passing on the descriptors that sbx was started with. */

/* The descriptor that the text names, or -1 with errno. */
int inherited_number(const char *text);
/* Passes the descriptor that --keep-fd names. */
void inherited_keep(sbx_spec *spec, const char *number);
/* Passes the descriptors that the command's arguments name, as /dev/fd/63 does. */
void inherited_pass_named(sbx_spec *spec);
/* Passes make's jobserver, if the ExecEnv lets MAKEFLAGS through. True if the spec has changed. */
bool inherited_pass_jobserver(sbx_spec *spec, const sbx_exec_env *env);

/* events.c: taking the events, for --events and for the questions. */

/* Opens the file, and replaces the manager with one that protects it. */
void events_open(void);
/* Fails if a descriptor that the command is to get leads to the events. */
void events_keep_from(int fd);
/* Passes on the next event, if there is one and room for it. Gives what to poll for next. */
struct pollfd events_take_one(sbx_process *process, bool has_questions);
void events_write_rest(sbx_process *process);

/* relay.c */

/* Whether the command must leave the job to escape a hangup, as under nohup. */
bool relay_detach(void);
/* Starts the command and waits for it, passing on the signals that sbx gets meanwhile. */
sbx_result *relay_run(const sbx_exec_env *env, bool close_streams);
/* Both ends close on exec, and lie above the standard streams. */
void relay_make_pipe(int pair[2]);
/* Acts as if Ctrl-C had been typed at the command. */
void relay_interrupt(void);
/* Whether Ctrl-C was typed. */
bool relay_interrupted(void);

/* changes.c */

/* Says in one line what the run changed, if anything, and what to type next. */
void changes_print_hint(const sbx_exec_env *env, const sbx_result *result);

/* denials.c */

/* Prints each denial that is not routine, and what would allow them. */
void denials_print(FILE *out, const sbx_result *result);
