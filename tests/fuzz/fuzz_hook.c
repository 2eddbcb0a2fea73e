/* What an agent sends sbx hook. Input that is no JSON object is tried as a shell command. */
#include <limits.h>
#include <sys/stat.h>

#include "api/script.h"
#include "cli/hook/hook.h"
#include "fuzz.h"
#include "util/path.h"

static struct hook hook = {
	.refusal = "{tool} {target} {rule} {grant}",
	.shell = "bash",
	.run_options = "",
};

/*
 * Splits a line's first command as a shell would, and allows nothing else that a shell would act
 * on. Returns the rest.
 */
static const char *unquote(const char *line, struct strv *words)
{
	for (; *line != ';'; line += *line == ' ') {
		struct buf word = {0};

		for (bool quoted = false; quoted || (*line != ';' && *line != ' '); line++) {
			if (!quoted && text_after(line, "\"'\"")) {
				buf_add(&word, "'", 1);
				line += 2;
				continue;
			}
			EXPECT(*line && (quoted || !strchr("\t\n!\"#$&()*<=>?[\\]`{|}~", *line)));
			if (*line == '\'')
				quoted = !quoted;
			else
				buf_add(&word, line, 1);
		}
		EXPECT(strv_add(words, buf_text(&word)));
		buf_clear(&word);
	}
	return line;
}

/* cwd is NULL for Codex. */
static void check_rewritten(const char *line, const char *cwd, const char *command)
{
	struct strv words = {0};
	const char *copy = text_after(unquote(line, &words), "; exit; set -n;\n");
	/* After exec sbx run --directory DIR. */
	const char *const *word = strv_items(&words) + 5;

	EXPECT(copy && strcmp(copy, command) == 0);
	EXPECT(words.count > 7);
	word += strings_equal(*word, "--conversation") ? 2 : 0;
	word += strings_equal(*word, "--resume-dir");
	const bool saves = strings_equal(*word, "--save-dir");

	word += saves;
	EXPECT(strings_equal(*word++, cwd ? "--cwd" : "--same-dir"));
	EXPECT(!cwd || strings_equal(*word++, cwd));
	EXPECT(strings_equal(*word++, "--") && strings_equal(*word++, "bash") &&
	       (!saves || strings_equal(*word++, "--norc")) && strings_equal(*word++, "-c"));
	/* Without "--", bash would take some commands for options. */
	EXPECT((*command != '-' && *command != '+') || strings_equal(*word++, "--"));
	EXPECT(strings_equal(*word++, command) && !*word);
	strv_clear(&words);
}

static bool is_same_file(const char *path, const char *other)
{
	struct stat a, b;

	return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

/* The kernel's word on where a path leads, against the hook's. */
static void check_unopposed(const char *tool, const char *cwd, const char *name)
{
	char path[PATH_MAX];

	EXPECT(strcmp(tool, "Bash") != 0 && strcmp(tool, "PowerShell") != 0);
	if (!cwd || !name || *name == '~' || !path_join_into(path, cwd, name))
		return;
	if (strcmp(tool, "Read") == 0 || strcmp(tool, "Write") == 0)
		EXPECT(!is_same_file(path, ".env") && !is_same_file(path, "src/key"));
	if (strcmp(tool, "Write") == 0)
		EXPECT(!is_same_file(path, ".git/config") && !is_same_file(path, "up/notes"));
}

static const char *member(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* A header at the start of a line counts in every state of Codex's parser. */
static void check_unopposed_patch(const char *cwd, const char *patch)
{
	static const char header[] = "\n*** Delete File: ";

	for (const char *at = patch; (at = strstr(at, header)); at++) {
		const char *start = at + strlen(header);
		char *name = strndup(start, strcspn(start, "\n"));

		EXPECT(name);
		name[strlen(name) - text_trailing_space(name)] = '\0';
		check_unopposed("Write", cwd, name);
		free(name);
	}
}

static void judge(void *context)
{
	json_t *payload = hook_read();
	json_t *asked = json_deep_copy(json_object_get(payload, "tool_input"));
	json_t *answer = hook_judge(&hook, payload);
	const json_t *updated = json_object_get(answer, "updatedInput");
	bool codex = json_object_get(payload, "turn_id");

	(void)context;
	if (updated) {
		EXPECT(json_object_size(answer) == (codex ? 2 : 1));
		EXPECT(!codex || strings_equal(member(answer, "permissionDecision"), "allow"));
		EXPECT(json_object_size(updated) == json_object_size(asked));
		check_rewritten(member(updated, "command"), codex ? NULL : member(payload, "cwd"),
				member(asked, "command"));
	} else if (answer) {
		EXPECT(strings_equal(member(answer, "permissionDecision"), "deny"));
		fuzz_expect_printable(member(answer, "permissionDecisionReason"));
	} else if (strings_equal(member(payload, "tool_name"), "apply_patch")) {
		check_unopposed_patch(member(payload, "cwd"), member(asked, "command"));
	} else {
		EXPECT(!strings_equal(member(payload, "tool_name"), "Monitor") ||
		       !member(asked, "command"));
		check_unopposed(member(payload, "tool_name"), member(payload, "cwd"),
				member(asked, "file_path"));
	}
	json_decref(answer);
	json_decref(asked);
	json_decref(payload);
}

static void list_programs(const char *before, const char *script, struct strv *programs)
{
	AUTO_TEXT *quoted = text_quoted(script), *text = text_format("%s%s", before, quoted);

	EXPECT(script_list_programs(text, programs));
}

static void split(const char *script)
{
	char *line = hook_wrap(&(struct call){&hook, .agent = AGENT_CLAUDE, .cwd = "/"}, script);
	struct strv programs = {0}, as_argument = {0};

	check_rewritten(line, "/", script);
	EXPECT(script_list_programs(script, &programs));
	for (size_t i = 0; i < programs.count; i++)
		EXPECT(programs.items[i][0] &&
		       strings_find(strv_items(&programs), programs.items[i]) == (int)i);
	/* A false refusal is final, so quoted text must name no program. */
	list_programs("echo ", script, &as_argument);
	EXPECT(as_argument.count == 1);
	strv_clear(&as_argument);
	strv_clear(&programs);
	free(line);
}

void fuzz_one(char *input, size_t size)
{
	static struct cli_option none[1];
	int status;

	cli.failure = HOOK_BLOCK;
	cli.options = none;
	if (!cli.manager)
		cli.manager = fuzz_manager("{deny: [~/.ssh, '**/.env'], commands: {deny: [curl]},"
					   " hosts: ['*.example.test', '192.0.2.1:80']}");
	if (!text_after(input, "{\"") && !text_after(input, TEXT_BOM)) {
		split(input);
		return;
	}
	fuzz_feed(input, size);
	status = run_to_exit(judge, NULL);
	/* Any other status would let the call go ahead. */
	EXPECT(status == 0 || status == HOOK_BLOCK);
}
