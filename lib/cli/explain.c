/* sbx explain */
#include "cli/text.h"

static const char usage[] = "usage: sbx explain [OPTION]...\n\n"
			    "Describes the policy in plain words, for an agent's instructions.\n\n"
			    "  --json             print it as {\"text\": ...}\n";

int explain_main(int argc, char **argv)
{
	cli_start(argc, argv, usage, NULL);
	if (cli.operands[0])
		cli_fail(SBX_EINVAL, "%s: expected only options; see sbx explain --help",
			 cli.operands[0]);

	AUTO_TEXT *text = text_of_rules();
	json_auto_t *object = cli.json ? cli_need(json_pack("{s:s}", "text", text)) : NULL;
	AUTO_TEXT *json = object ? cli_need(json_dumps(object, 0)) : NULL;
	puts(json ? json : text);
	cli_flush();
	return 0;
}
