/* sbx changes */
#include <stdlib.h>
#include <string.h>

#include "cli/changes/changes.h"

static const char usage[] =
	"usage: sbx changes list|diff|undo|apply|drop [OPTION]... [ID] [--] [PATH]...\n\n"
	"Works on what commands changed under --changes record or --changes stage, in this\n"
	"workspace. Without an ID it takes the newest set that is left to undo or apply.\n\n"
	"  list               show the sets, or with an ID or a PATH the paths of one\n"
	"  diff               print a patch that git apply takes\n"
	"  undo               take recorded changes back\n"
	"  apply              write staged changes to the workspace\n"
	"  drop               forget the set, and leave the workspace as it is\n\n"
	"  --stat             for diff: print a summary\n"
	"  --force            for undo and apply: replace files that have been changed since,\n"
	"                     and keep them in a new set\n"
	"  --json             print the answer as JSON\n";

/* The options that led to this set lead to the new one too. */
static void print_way_back(const sbx_changes *made)
{
	printf("; to take that back: sbx changes undo %s", sbx_changes_id(made));
	for (const struct cli_option *option = cli.options; option->name; option++)
		if (option->describes_policy || cli_is(option, "directory")) {
			printf(" --%s ", option->name);
			cli_put_word(stdout, option->argument);
		}
}

/* Frees made. */
static void report(const char *done, const sbx_changes *set, sbx_changes *made)
{
	size_t count = 0;

	while (made && sbx_changes_path(made, count, NULL))
		count++;
	if (cli.json) {
		json_auto_t *object =
			cli_need(json_pack("{s:s,s:o}", "id", sbx_changes_id(set), "made",
					   made ? changes_describe(made) : json_null()));

		changes_print_json(object);
	} else if (made) {
		printf("%s %zu path%s of %s in ", done, count, count == 1 ? "" : "s",
		       sbx_changes_id(set));
		cli_put_word(stdout, sbx_manager_workspace(cli.manager));
		print_way_back(made);
		putchar('\n');
	} else {
		printf("%s %s; no file had to change\n", done, sbx_changes_id(set));
	}
	sbx_changes_free(made);
}

/* The library's message names only the first few. */
static void check_conflicts(const sbx_changes *set, int rc)
{
	const char *path;

	if (rc != SBX_EREFUSED || !sbx_changes_conflict(set, 0)) {
		cli_check(rc);
		return;
	}
	for (size_t i = 0; (path = sbx_changes_conflict(set, i)); i++)
		cli_say(stderr, "sbx: conflict: %s", path);
	if (cli.json)
		cli_check(rc);
	cli_fail(rc,
		 "nothing was changed, since these paths have been changed after the run; "
		 "name the others, or use --force, which keeps the present versions in a new set");
}

static unsigned int force(void)
{
	return cli_find("force") ? SBX_CHANGES_FORCE : 0;
}

static void undo(sbx_changes *set, const char *const *paths)
{
	sbx_changes *made = NULL;

	check_conflicts(set, sbx_changes_undo(set, paths, force(), &made, &cli.error));
	report("undid", set, made);
}

static void apply(sbx_changes *set, const char *const *paths)
{
	sbx_changes *made = NULL;

	check_conflicts(set, sbx_changes_apply(set, paths, force(), &made, &cli.error));
	report("applied", set, made);
}

static void drop(sbx_changes *set, const char *const *paths)
{
	if (paths)
		cli_fail(SBX_EINVAL, "drop takes a whole set, and no path");
	CALL(sbx_changes_drop, set);
	if (cli.json)
		report("dropped", set, NULL);
	else
		printf("dropped %s\n", sbx_changes_id(set));
}

static void list(sbx_changes *set, const char *const *paths)
{
	changes_print_paths(set, paths);
}

static void diff(sbx_changes *set, const char *const *paths)
{
	changes_print_diff(set, paths);
}

static const struct verb {
	const char *name, *option;
	void (*act)(sbx_changes *set, const char *const *paths);
} verbs[] = {{"list", "", list},	{"diff", "stat", diff}, {"undo", "force", undo},
	     {"apply", "force", apply}, {"drop", "", drop},	{0}};

static const char *const options[] = {"stat", "force", NULL};

static const struct verb *read_verb(const char *name)
{
	const struct verb *verb = verbs;

	while (verb->name && strcmp(verb->name, name) != 0)
		verb++;
	if (!verb->name)
		cli_fail(SBX_EINVAL,
			 "expected list, diff, undo, apply or drop; see sbx changes --help");
	for (const char *const *option = options; *option; option++)
		if (cli_find(*option) && strcmp(*option, verb->option) != 0)
			cli_fail(SBX_EINVAL, "--%s does not go with %s", *option, name);
	return verb;
}

static void act_on_set(const struct verb *verb, const char *id, char **typed)
{
	sbx_changes *set = NULL;
	size_t count = 0;

	CALL(sbx_changes_open, cli.manager, id, &set);
	while (typed[count])
		count++;
	char **paths = cli_need(calloc(count + 1, sizeof(*paths)));

	for (size_t i = 0; i < count; i++)
		paths[i] = changes_find_path(set, typed[i]);
	verb->act(set, count ? (const char *const *)paths : NULL);
	for (size_t i = 0; i < count; i++)
		free(paths[i]);
	free(paths);
	sbx_changes_free(set);
}

int changes_main(int argc, char **argv)
{
	cli_read(argc, argv, usage, options, CLI_POLICY | CLI_MIXED);
	const struct verb *verb = read_verb(cli.operands[0] ? cli.operands[0] : "");
	char **words = cli.operands + 1;
	/* By its form alone, so that a command cannot turn an id into a path by making a file. */
	const char *id = cli.before_dashes > 1 && changes_is_id(*words) ? *words++ : NULL;
	json_auto_t *sets = changes_find_workspace(id);

	if (verb->act == list && !id && !*words)
		changes_print_sets(sets);
	else
		act_on_set(verb, id, words);
	cli_flush();
	return 0;
}
