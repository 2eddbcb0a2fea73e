/*
 * What the subcommands share. All of them use libsbx through sbx.h alone. A failure anywhere prints
 * its cause and exits, so no function in cli/ returns an error.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "sbx.h"

#define CLI_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum {
	STATUS_FAILED = 125
};

struct cli_option {
	const char *name; /* without its dashes */
	const char *argument;
	bool describes_policy;
};

/* The one invocation that this process serves. */
extern struct cli {
	const char *program;   /* leads each error */
	const char *usage;     /* follows each error, or NULL */
	bool json;	       /* errors go to standard output as JSON */
	int failure;	       /* if set, errors exit with this, and always go to standard error */
	const char *directory; /* to work in unless --directory is given, or NULL */
	struct cli_option *options; /* as they were given, up to one without a name */
	char **operands;
	size_t before_dashes; /* under CLI_MIXED, how many operands come before any -- */
	sbx_manager *manager; /* under the policy that the options describe */
	const char *name;     /* of a live sandbox, or NULL */
	sbx_sandbox *sandbox; /* that one, once it is open */
	sbx_error *error;
} cli;

/* options.c */

/* What a subcommand takes besides its own options. */
enum {
	CLI_POLICY = 1, /* the options that describe one, from which the manager is made */
	CLI_NAME = 2,	/* a sandbox's, before or among the options */
	CLI_MIXED = 4	/* operands among the options */
};

/* Reads the options. own ends with NULL, and "NAME=" takes an argument. */
void cli_read(int argc, char **argv, const char *usage, const char *const *own, unsigned int takes);
/* The same with CLI_POLICY alone. */
void cli_start(int argc, char **argv, const char *usage, const char *const *own);
bool cli_is(const struct cli_option *option, const char *name);
/* The last option of that name, or NULL. */
const struct cli_option *cli_find(const char *name);
/* The key that an option sets, which the caller frees, and the value that it sets it to. */
char *cli_setting_of(const struct cli_option *option, const char **setting);
/* The options' policy, read anew. The caller frees these three. */
sbx_policy *cli_new_policy(void);
sbx_manager *cli_manager_of(const sbx_policy *policy);
/* A new manager under the options' policy, with one more path to write unless that is NULL. */
sbx_manager *cli_new_manager(const char *writable);

/* output.c */

_Noreturn void cli_fail(int code, const char *format, ...) CLI_PRINTF(2);
/* Calls a function of the library, and fails with the error that is its last argument. */
#define CALL(function, ...) cli_check(function(__VA_ARGS__, &cli.error))
void cli_check(int rc);

/* Returns pointer, and fails if it is NULL. */
static inline void *cli_need(void *pointer)
{
	if (!pointer)
		cli_fail(SBX_ENOMEM, "out of memory");
	return pointer;
}

/* Writes text that a command may have chosen, so that it cannot steer the terminal. */
void cli_put_escaped(FILE *out, const char *text);
/* The same, with a backslash before each character in also. With lines, newlines are kept. */
void cli_escape(FILE *out, const char *text, const char *also, bool lines);
/* The same for a word, which is quoted for a shell if it has to be. */
void cli_put_word(FILE *out, const char *word);
/* The same for a line, which this ends and frees. */
void cli_put_line(FILE *out, char *line);
/* Fails if anything could not be written to standard output. */
void cli_flush(void);
/* Prints valid JSON on a line, with the control characters that JSON allows escaped too. */
void cli_put_json(const char *json);
/* Prints a line of the library's, and frees it. */
void cli_print_json(char *json);

int run_main(int argc, char **argv);
int start_main(int argc, char **argv);
int exec_main(int argc, char **argv);
int list_main(int argc, char **argv);
int grant_main(int argc, char **argv);
int stop_main(int argc, char **argv);
int learn_main(int argc, char **argv);
int check_main(int argc, char **argv);
int explain_main(int argc, char **argv);
int hook_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int audit_main(int argc, char **argv);
int changes_main(int argc, char **argv);
int cache_main(int argc, char **argv);
int linux_sandbox_main(int argc, char **argv);
