/* sbx cache */
#include <string.h>
#include <time.h>

#include "cli/text.h"

static const char usage[] = "usage: sbx cache list [OPTION]...\n"
			    "       sbx cache clean [OPTION]... [WORKSPACE]...\n\n"
			    "Shows the size of each workspace's caches, or removes them: those\n"
			    "of the workspaces that are named, or else all.\n\n"
			    "  --json             print the list as {\"caches\": [...]}\n";

static void print_entry(const json_t *entry)
{
	const time_t used = (time_t)json_integer_value(json_object_get(entry, "used"));
	double size = json_number_value(json_object_get(entry, "bytes")) / 1024;
	const char *unit = "KMGT";
	char day[32] = "";
	struct tm local;

	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	if (localtime_r(&used, &local))
		strftime(day, sizeof(day), "%Y-%m-%d", &local);
	cli_say(stdout, "%7.1f%c  %-10s  %s", size, *unit, day,
		text_member(entry, "workspace", ""));
}

static void list(void)
{
	char *json;

	CALL(sbx_cache_list_json, cli.manager, &json);
	if (cli.json) {
		cli_print_json(json);
		return;
	}
	json_auto_t *object = cli_need(json_loads(json, 0, NULL));
	const json_t *caches = json_object_get(object, "caches");
	printf("%8s  %-10s  %s\n", "SIZE", "LAST USED", "WORKSPACE");
	for (size_t i = 0; i < json_array_size(caches); i++)
		print_entry(json_array_get(caches, i));
	cli_flush();
	sbx_string_free(json);
}

int cache_main(int argc, char **argv)
{
	const bool verb_is_first = argc > 1 && argv[1][0] != '-';
	const char *verb = verb_is_first ? argv[1] : "";

	cli_start(argc - verb_is_first, argv + verb_is_first, usage, NULL);
	if (!verb_is_first && cli.operands[0])
		verb = *cli.operands++;
	if (strcmp(verb, "list") == 0 && !cli.operands[0])
		list();
	else if (strcmp(verb, "clean") != 0)
		cli_fail(SBX_EINVAL, "expected list or clean; see sbx cache --help");
	else
		do
			CALL(sbx_cache_clean, cli.manager, *cli.operands);
		while (*cli.operands && *++cli.operands);
	return 0;
}
