/* What the subcommands share. All of them use libsbx through sbx.h alone. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <getopt.h>
#include <stdio.h>

#include "sbx.h"

enum {
	STATUS_FAILED = 125
};

/* A subcommand's own options have values from here up. */
enum {
	OPTION_OWN = 0x200
};

struct cli {
	const char *usage;
	bool json;	       /* errors go to standard output as JSON */
	int failure;	       /* if set, errors exit with this, and always go to standard error */
	const char *directory; /* to work in unless --directory is given, or NULL */
	sbx_manager *manager;  /* under the policy that the options describe */
	char **operands;
	/* If set, also told of the options that describe the policy, so as to repeat them. */
	void (*echo)(void *context, const char *flag, const char *argument);
};

/* argument is NULL for an option that takes none. */
typedef void option_handler(void *context, int option, const char *argument);

/* Reads the policy's options and the subcommand's own, and makes the manager. Exits on failure. */
void cli_start(struct cli *cli, int argc, char **argv, const struct option *own,
	       option_handler *handle, void *context);
_Noreturn void cli_fail(const struct cli *cli, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Exits with *err if rc is a failure. */
void cli_check(const struct cli *cli, int rc, sbx_error *const *err);
/* Prints the line and frees it. */
void cli_print_json(const struct cli *cli, char *json);
/* Writes text that a command may have chosen, so that it cannot steer the terminal. */
void cli_put_escaped(FILE *out, const char *text);
/* The same, quoted for a shell if it has to be. */
void cli_put_word(FILE *out, const char *word);

/* Text of several lines, each escaped. */
void cli_put_lines(FILE *out, const char *text);
/* Returns pointer, and exits if it is NULL. */
static inline void *cli_need(const struct cli *cli, void *pointer)
{
	if (!pointer)
		cli_fail(cli, SBX_ENOMEM, "out of memory");
	return pointer;
}

/* Whether the command must leave the job to be spared a hangup, as under nohup. */
bool relay_detach(void);
/* Waits for the process, and passes on to it the signals that sbx gets meanwhile. */
void relay_begin(const struct cli *cli);
sbx_result *relay_wait(const struct cli *cli, sbx_process *process);
/* Whether Ctrl-C was typed. */
bool relay_interrupted(void);

/* Says on out each denial that is not routine, and with flags what would allow it. */
void denials_print(FILE *out, const sbx_result *result, bool with_flags);
/* An approver that asks on the terminal, which is its context. */
sbx_approver denials_ask;

int run_main(int argc, char **argv);
int check_main(int argc, char **argv);
int explain_main(int argc, char **argv);
int hook_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int audit_main(int argc, char **argv);
int cache_main(int argc, char **argv);
int linux_sandbox_main(int argc, char **argv);

#endif
