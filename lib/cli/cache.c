/* sbx cache */
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <time.h>

#include "cli/cli.h"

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
	printf("%7.1f%c  %-10s  ", size, *unit, day);
	cli_put_escaped(stdout, json_string_value(json_object_get(entry, "workspace")));
	putchar('\n');
}

static void list(const struct cli *cli)
{
	sbx_error *err = NULL;
	json_t *object, *caches;
	char *json;

	cli_check(cli, sbx_cache_list_json(cli->manager, &json, &err), &err);
	if (cli->json) {
		cli_print_json(cli, json);
		return;
	}
	object = cli_need(cli, json_loads(json, 0, NULL));
	caches = json_object_get(object, "caches");
	printf("%8s  %-10s  %s\n", "SIZE", "LAST USED", "WORKSPACE");
	for (size_t i = 0; i < json_array_size(caches); i++)
		print_entry(json_array_get(caches, i));
	if (fflush(stdout) != 0)
		cli_fail(cli, SBX_ESYSTEM, "cannot write the output: %s", strerror(errno));
	json_decref(object);
	sbx_string_free(json);
}

static void clean(const struct cli *cli)
{
	char **workspace = cli->operands;
	sbx_error *err = NULL;

	do
		cli_check(cli, sbx_cache_clean(cli->manager, *workspace, &err), &err);
	while (*workspace && *++workspace);
}

int cache_main(int argc, char **argv)
{
	const bool verb_is_first = argc > 1 && argv[1][0] != '-';
	const char *verb = verb_is_first ? argv[1] : "";
	struct cli cli = {.usage = usage};

	cli_start(&cli, argc - verb_is_first, argv + verb_is_first, NULL, NULL, NULL);
	if (!verb_is_first && cli.operands[0])
		verb = *cli.operands++;
	if (strcmp(verb, "list") == 0 && !cli.operands[0])
		list(&cli);
	else if (strcmp(verb, "clean") == 0)
		clean(&cli);
	else
		cli_fail(&cli, SBX_EINVAL, "expected list or clean; see sbx cache --help");
	sbx_manager_free(cli.manager);
	return 0;
}
