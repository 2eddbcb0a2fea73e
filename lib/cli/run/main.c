/* sbx run */
#include "cli/run/run.h"

static const char usage[] = "usage: sbx run [OPTION]... [--] COMMAND [ARGUMENT]...\n\n"
			    "  --cwd DIR          start there, and not in the workspace\n"
			    "  --same-dir         start where sbx was started, whatever "
			    "--directory says\n" COMMAND_USAGE;

static const char *const options[] = {COMMAND_OPTIONS, NULL};

int run_main(int argc, char **argv)
{
	return command_run(command_read(argc, argv, usage, options, CLI_POLICY));
}
