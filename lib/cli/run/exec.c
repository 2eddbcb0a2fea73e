/* sbx exec */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/run/run.h"

static const char usage[] =
	"usage: sbx exec NAME [OPTION]... [--] COMMAND [ARGUMENT]...\n\n"
	"Runs a command in the sandbox that sbx start NAME has made. It starts in the\n"
	"current folder if that lies in the workspace, and otherwise in the workspace.\n\n"
	"  --cwd DIR          start there\n"
	"  --same-dir         start in the current folder, wherever that is\n"
	"  --env NAME[=VALUE] set a variable, or pass on this process's; may be repeated\n"
	"  --timeout TIME     end the command, and no other, after that time\n" COMMAND_USAGE;

static const char *const options[] = {COMMAND_OPTIONS, "env=", "timeout=", NULL};

/* The caller's folder as the sandbox names it, or NULL if that is outside the workspace. */
static char *find_folder(void)
{
	AUTO_TEXT *cwd = getcwd(NULL, 0);
	const char *workspace = sbx_sandbox_workspace(cli.sandbox);
	AUTO_TEXT *real = realpath(workspace, NULL);

	if (!cwd || !real || !text_is_within(cwd, real))
		return NULL;
	return text_format("%s%s", workspace, cwd + strlen(real));
}

static void set_folder(sbx_spec *spec)
{
	const char *stated = sbx_spec_cwd(spec);
	AUTO_TEXT *folder = stated && *stated == '/' ? NULL : find_folder();
	AUTO_TEXT *joined = folder && stated ? text_join_path(folder, stated) : NULL;

	if (folder)
		CALL(sbx_spec_set_cwd, spec, joined ? joined : folder);
}

static void set_variable(sbx_spec *spec, const char *word)
{
	const char *equals = strchr(word, '=');
	AUTO_TEXT *name = text_format("%.*s", (int)strcspn(word, "="), word);

	CALL(sbx_spec_set_env, spec, name, equals ? equals + 1 : getenv(name));
}

int exec_main(int argc, char **argv)
{
	sbx_spec *spec = command_read(argc, argv, usage, options, CLI_NAME);
	int64_t timeout_ms = 0;

	set_folder(spec);
	/* The sandbox may have been started on another kind of terminal, or on none. */
	if (getenv("TERM") && !cli.json && (isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)))
		set_variable(spec, "TERM");
	for (const struct cli_option *option = cli.options; option->name; option++) {
		if (cli_is(option, "env"))
			set_variable(spec, option->argument);
		if (cli_is(option, "timeout"))
			CALL(sbx_duration_parse, option->argument, &timeout_ms);
	}
	CALL(sbx_spec_set_timeout, spec, timeout_ms);
	return command_run(spec);
}
