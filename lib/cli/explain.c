/* sbx explain */
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text.h"

static const char usage[] = "usage: sbx explain [OPTION]...\n\n"
			    "Describes the policy in plain words, for an agent's instructions.\n\n"
			    "  --json             print it as {\"text\": ...}\n";

static char *as_json(const struct cli *cli, char *text)
{
	json_t *object = cli_need(cli, json_pack("{s:s}", "text", text));
	char *json = cli_need(cli, json_dumps(object, 0));

	json_decref(object);
	free(text);
	return json;
}

int explain_main(int argc, char **argv)
{
	struct cli cli = {.usage = usage};
	char *text;

	cli_start(&cli, argc, argv, NULL, NULL, NULL);
	if (cli.operands[0])
		cli_fail(&cli, SBX_EINVAL, "%s: expected only options; see sbx explain --help",
			 cli.operands[0]);
	text = text_of_rules(&cli);
	if (cli.json)
		text = as_json(&cli, text);
	if (puts(text) < 0 || fflush(stdout) != 0)
		cli_fail(&cli, SBX_ESYSTEM, "cannot write the output: %s", strerror(errno));
	free(text);
	sbx_manager_free(cli.manager);
	return 0;
}
