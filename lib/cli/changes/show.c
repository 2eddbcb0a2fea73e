/* Showing change sets. The command chose their names and contents. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/changes/changes.h"

json_t *changes_describe(const sbx_changes *set)
{
	char *text = NULL;

	CALL(sbx_changes_json, set, &text);
	json_t *object = cli_need(json_loads(text, 0, NULL));

	sbx_string_free(text);
	return object;
}

void changes_print_json(const json_t *object)
{
	AUTO_TEXT *text = cli_need(json_dumps(object, 0));

	cli_put_json(text);
}

static void print_set(const json_t *set)
{
	const time_t made = (time_t)json_integer_value(json_object_get(set, "created"));
	const char *source = text_member(set, "source", NULL);
	AUTO_TEXT *by = source ? text_format("(%s of %s)", text_member(set, "origin", ""), source)
			       : text_format("%s", text_member(set, "command", "-"));
	char when[32] = "-";
	struct tm local;

	if (made && localtime_r(&made, &local))
		strftime(when, sizeof(when), "%Y-%m-%d %H:%M:%S", &local);
	cli_say(stdout, "%-12s  %-19s  %-14s  %6lld  %s", text_member(set, "id", ""), when,
		text_member(set, "state", ""),
		(long long)json_integer_value(json_object_get(set, "count")), by);
}

void changes_print_sets(const json_t *list)
{
	const json_t *set;
	size_t i;

	if (cli.json) {
		changes_print_json(list);
		return;
	}
	printf("%-12s  %-19s  %-14s  %6s  %s\n", "ID", "MADE", "STATE", "PATHS", "BY");
	json_array_foreach (json_object_get(list, "sets"), i, set)
		print_set(set);
}

static bool is_chosen(const char *const *paths, const char *path)
{
	for (const char *const *chosen = paths; chosen && *chosen; chosen++)
		if (changes_path_covers(*chosen, path))
			return true;
	return !paths;
}

void changes_print_paths(const sbx_changes *set, const char *const *paths)
{
	json_auto_t *object = cli.json ? changes_describe(set) : NULL;
	json_auto_t *chosen = cli_need(json_array());
	const json_t *all = json_object_get(object, "changes");
	sbx_change_kind kind;
	const char *path;

	for (size_t i = 0; (path = sbx_changes_path(set, i, &kind)); i++) {
		if (!is_chosen(paths, path))
			continue;
		if (!cli.json)
			cli_say(stdout, "%-8s  %s", sbx_change_kind_name(kind), path);
		else if (i < json_array_size(all) &&
			 json_array_append(chosen, json_array_get(all, i)) < 0)
			cli_need(NULL);
	}
	if (cli.json && paths && json_object_set(object, "changes", chosen) < 0)
		cli_need(NULL);
	if (cli.json)
		changes_print_json(object);
}

/* Keeps the tabs and newlines. The text is cut up on the way. */
static void put_for_terminal(char *text)
{
	for (char *part; (part = strsep(&text, "\t"));) {
		cli_escape(stdout, part, "", true);
		if (text)
			putchar('\t');
	}
}

static char *to_base64(const char *text)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
	const size_t length = strlen(text);
	char *encoded = cli_need(calloc(length / 3 + 2, 4)), *end = encoded;

	for (size_t at = 0; at < length; at += 3) {
		unsigned int group = 0;

		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (at + i < length ? (unsigned char)text[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			*end++ = digits[at + i <= length ? group >> (18 - 6 * i) & 63 : 64];
	}
	return encoded;
}

static void print_text_as_json(const char *id, const char *key, const char *text)
{
	json_auto_t *object = json_pack("{s:s,s:s}", "id", id, key, text);

	if (!object) {
		AUTO_TEXT *shown = text_escaped(text, true);
		AUTO_TEXT *exact = to_base64(text);

		object = json_pack("{s:s,s:s,s+:s}", "id", id, key, shown, key, "_base64", exact);
	}
	changes_print_json(cli_need(object));
}

void changes_print_diff(const sbx_changes *set, const char *const *paths)
{
	const bool is_stat = cli_find("stat");
	char *text = NULL;

	CALL(sbx_changes_diff, set, paths, is_stat ? SBX_CHANGES_STAT : 0, &text);
	if (cli.json)
		print_text_as_json(sbx_changes_id(set), is_stat ? "stat" : "patch", text);
	else if (is_stat || isatty(STDOUT_FILENO))
		put_for_terminal(text);
	else
		fputs(text, stdout);
	sbx_string_free(text);
}
