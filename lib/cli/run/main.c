/* sbx run */
#include "cli/conversation/conversation.h"
#include "cli/run/run.h"

static const char usage[] = "usage: sbx run [OPTION]... [--] COMMAND [ARGUMENT]...\n\n"
			    "  --cwd DIR          start there, and not in the workspace\n"
			    "  --conversation ID  keep one sandbox for that id; see sbx-hook(1)\n"
			    "  --same-dir         start where sbx was started, whatever "
			    "--directory says\n" COMMAND_USAGE;

static const char *const options[] = {COMMAND_OPTIONS, "conversation=", "resume-dir", "save-dir",
				      NULL};

int run_main(int argc, char **argv)
{
	sbx_spec *spec = command_read(argc, argv, usage, options, CLI_POLICY);

	if (cli_find("conversation"))
		conversation_join(spec);
	else if (cli_find("resume-dir") || cli_find("save-dir"))
		cli_fail(SBX_EINVAL, "--resume-dir and --save-dir need --conversation");
	return command_run(spec);
}
