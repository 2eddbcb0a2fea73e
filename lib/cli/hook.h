/* The parts of sbx hook. All of them exit on failure, with the one code that blocks the call. */
#ifndef CLI_HOOK_H
#define CLI_HOOK_H

#include <jansson.h>

#include "cli/text.h"

enum {
	HOOK_BLOCK = 2,
	/* The agent goes ahead if a hook takes too long, so ours gives up well before. */
	HOOK_PATIENCE_S = 25,
	HOOK_AGENTS_PATIENCE_S = 60
};

struct hook {
	struct cli cli;
	const char *refusal, *reminder; /* templates */
	const char **keywords;
	size_t keyword_count;
	const char *shell;
	bool print_settings;
	/* As shell text: the options that sbx run needs too, and those that are only the hook's. */
	struct text run_options, own_options;
};

/* hook_io.c */

/* From here on no signal that can be caught, and no delay, ends the hook with another code. */
void hook_guard(const struct cli *cli);
json_t *hook_read(const struct cli *cli);
/* A member that must be a string with no NUL in it. */
const char *hook_string(const struct cli *cli, const json_t *object, const char *key);
/* Takes the value over. NULL, as from a json_pack() that failed, is an error. */
void hook_write(const struct cli *cli, json_t *value, size_t flags);

/* hook_command.c */

/* Adds " --FLAG VALUE". */
void hook_put_option(struct text *text, const char *flag, const char *value);
/* Shell text that runs the command under the hook's policy. The caller frees it. */
char *hook_wrap(const struct hook *hook, const char *cwd, const char *command);
void hook_print_settings(const struct hook *hook);

/* hook_template.c. verdict and tool are NULL for the reminder. The caller frees the text. */

void hook_check_template(const struct cli *cli, const char *flag, const char *template,
			 bool for_refusal);
char *hook_fill(const struct cli *cli, const char *template, const char *tool,
		const sbx_verdict *verdict);

/* hook_tools.c */

/* The names of the tools that it knows, as a pattern. The caller frees it. */
char *hook_matcher(const struct cli *cli);
/* The members of the answer, or NULL if there is nothing to say. */
json_t *hook_judge(const struct hook *hook, const json_t *payload);

/* hook_glob.c */

/* The folder below which all that a pattern can match lies. The caller frees it. */
char *hook_glob_top(const struct cli *cli, const char *folder, const char *pattern);

#endif
