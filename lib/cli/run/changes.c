/* Telling a person what a run changed. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/run/questions.h"
#include "cli/run/run.h"

static void print_counts(const sbx_result *result)
{
	size_t counts[SBX_CHANGE_DELETED + 1] = {0}, total = 0;
	sbx_change_kind kind;
	const char *comma = "";

	for (; sbx_result_change(result, total, &kind); total++)
		counts[kind <= SBX_CHANGE_DELETED ? kind : SBX_CHANGE_MODIFIED]++;
	if (total == 1) {
		const char *path = sbx_result_change(result, 0, &kind);

		fprintf(stderr, "%s ", sbx_change_kind_name(kind));
		cli_put_word(stderr, path);
		return;
	}
	for (int i = 0; i <= SBX_CHANGE_DELETED; i++)
		if (counts[i]) {
			fprintf(stderr, "%s%zu %s", comma, counts[i],
				sbx_change_kind_name((sbx_change_kind)i));
			comma = ", ";
		}
}

static void print_setting(const char *setting)
{
	fputs(" --set ", stderr);
	cli_put_word(stderr, setting);
}

/* An undo may write only what its policy lets a command write. */
static void print_write_settings(const json_t *settings, json_t *printed)
{
	const json_t *item;
	size_t i;

	json_array_foreach (settings, i, item) {
		const char *setting = json_string_value(item);
		const bool lets_write = text_after(setting, "write=") ||
					text_after(setting, "git=") ||
					text_after(setting, "mounts=");

		if (lets_write && !json_object_get(printed, setting))
			print_setting(setting);
		json_object_set_nocheck(printed, setting, json_null());
	}
}

/* The sandbox may have ended by now. */
static void print_live_grants(json_t *printed)
{
	char *text = NULL;

	if (sbx_sandbox_json(cli.sandbox, &text, NULL) < 0)
		return;
	json_auto_t *status = cli_need(json_loads(text, 0, NULL));

	print_write_settings(json_object_get(status, "grants"), printed);
	sbx_string_free(text);
}

/* With the options that sbx changes needs in order to find the set from the user's folder. */
static void print_command(const char *verb, const char *id, const json_t *changes)
{
	const char *workspace = text_member(changes, "workspace", "");
	const char *state = text_member(changes, "state", NULL);
	AUTO_TEXT *cwd = cli.directory ? NULL : getcwd(NULL, 0);
	AUTO_TEXT *real = realpath(workspace, NULL);
	AUTO_TEXT *setting = state ? text_format("state=%s", state) : NULL;

	fprintf(stderr, "sbx changes %s %s", verb, id);
	if (!cwd || !real || !text_is_within(cwd, real)) {
		fputs(" --workspace ", stderr);
		cli_put_word(stderr, workspace);
	}
	if (setting)
		print_setting(setting);
}

void changes_print_hint(const sbx_exec_env *env, const sbx_result *result)
{
	const char *id = sbx_result_changes_id(result);
	char *text = NULL;

	if (!id)
		return;
	CALL(sbx_exec_env_json, env, &text);
	json_auto_t *json = cli_need(json_loads(text, 0, NULL));
	json_auto_t *printed = cli_need(json_object());
	const json_t *changes = json_object_get(json, "changes");
	const bool is_staged = strcmp(text_member(changes, "mode", ""), "stage") == 0;
	const char *verb = is_staged ? "apply" : "undo";

	sbx_string_free(text);
	fprintf(stderr, "sbx: %s: ", is_staged ? "staged" : "recorded");
	print_counts(result);
	fputs("; to see it: ", stderr);
	print_command("diff", id, changes);
	fprintf(stderr, "; to %s it: ", verb);
	/* A live sandbox has one staged set, which is open for as long as it lives. */
	if (is_staged && cli.sandbox)
		fprintf(stderr, "sbx stop %s && ", sbx_sandbox_name(cli.sandbox));
	print_command(verb, id, changes);
	print_write_settings(json_object_get(changes, "settings"), printed);
	print_write_settings(json_object_get(json, "grants"), printed);
	print_write_settings(questions_agreed(), printed);
	if (cli.sandbox)
		print_live_grants(printed);
	fputc('\n', stderr);
}
