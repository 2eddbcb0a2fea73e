/* Writing the learned policy as YAML. A command chooses the names in it, so each stays text. */
#include <stdlib.h>
#include <string.h>

#include "cli/learn/learn.h"
#include "cli/run/terminal.h"

#define EMPTY_POLICY "version: 1\n"
/* Follows a value until its comment is placed. No YAML text can hold it. */
#define MARK "\1"

/* The text of --policy before the command ran, or NULL. */
static char *base;
/* Each is [key, value as YAML, comment]. The options come first. */
static json_t *entries;

/* Whether a policy takes this value for that key. */
static bool is_accepted(const char *key, const char *value)
{
	sbx_policy *policy = NULL;

	CALL(sbx_policy_new, &policy);
	const int rc = sbx_policy_set(policy, key, value, NULL);

	sbx_policy_free(policy);
	cli_need(rc == SBX_ENOMEM ? NULL : &learned);
	return rc == 0;
}

/* Starts at the workspace or the home folder, whichever is nearer, so that others can use it. */
static char *portable(const char *key, const char *path)
{
	const char *in_home = rules_below("~", path), *in_workspace = rules_below(".", path);
	const bool is_home = in_home && (!in_workspace || in_home >= in_workspace);
	const char *rest = is_home ? in_home : in_workspace;

	if (!rest)
		return text_format("%s", path);
	/* Without "./" such a name is a slip, wherever the file is missing. */
	const bool is_odd = strpbrk(rest, ",;|$%[{") || (!is_home && strchr(":~", *rest));

	for (int marks = is_odd; marks <= 2; marks++) {
		char *value = text_format("%s%.*s%s", is_home ? "~/" : "", 2 * marks, "././", rest);

		if (is_accepted(key, value))
			return value;
		free(value);
	}
	return text_format("%s", path);
}

/* The length of a character that YAML ends a line at, drops or refuses, or 0. Sets *code. */
static size_t special_length(const unsigned char *at, unsigned int *code)
{
	const size_t length = *at < 0x80 ? 1 : *at == 0xc2 ? 2 : *at == 0xe2 || *at == 0xef ? 3 : 0;

	*code = length == 1 ? *at : *at & (length == 2 ? 0x1f : 0x0f);
	for (size_t i = 1; i < length; i++)
		*code = *code << 6 | (at[i] & 0x3f);
	const bool is_special = *code < ' ' || (*code >= 0x7f && *code < 0xa0) || *code == 0x2028 ||
				*code == 0x2029 || *code == 0xfeff || *code >= 0xfffe;

	return is_special ? length : 0;
}

/* Appends valid UTF-8, with a backslash before each character in also. */
static void append_escaped(char **out, const char *text, const char *also)
{
	while (*text) {
		unsigned int code;
		const size_t length = special_length((const unsigned char *)text, &code);
		AUTO_TEXT *piece =
			length ? text_format("\\u%04x", code)
			       : text_format("%s%c", strchr(also, *text) ? "\\" : "", *text);

		text_append(out, piece);
		text += length ? length : 1;
	}
}

static void append_comment(char **out, const char *before, const char *text)
{
	AUTO_TEXT *printable = text_escaped(text, false);

	text_append(out, before);
	append_escaped(out, printable, "");
}

/* rule is NULL for an option. */
static void add_entry(const char *key, const char *value, const struct learned_rule *rule)
{
	AUTO_TEXT *yaml = text_format("\""), *comment = text_format("%s", "");
	const char *program;
	json_t *unused;

	append_escaped(&yaml, value, "\"\\");
	text_append(&yaml, "\"");
	json_object_foreach (rule ? rule->programs : NULL, program, unused)
		append_comment(&comment, *comment ? ", " : "", program);
	if (rule && rule->advice)
		append_comment(&comment, *comment ? ". " : "", rule->advice);
	if (json_array_append_new(entries, json_pack("[s,s,s]", key, yaml, comment)) < 0)
		cli_need(NULL);
}

static bool is_utf8(const char *text)
{
	json_auto_t *string = json_string(text);

	return string;
}

void print_prepare(void)
{
	entries = cli_need(json_array());
	base = save_open() ? text_format("%s", save_text()) : NULL;
	for (const struct cli_option *option = cli.options; option->name; option++) {
		const char *value;

		if (!option->describes_policy || cli_is(option, "policy"))
			continue;
		AUTO_TEXT *key = cli_setting_of(option, &value);
		if (!is_utf8(value))
			cli_fail(SBX_EINVAL, "--%s %s: a policy file can hold only UTF-8",
				 option->name, option->argument);
		add_entry(key, value, NULL);
	}
}

static int by_grant(const void *a, const void *b)
{
	return strcmp(((const struct learned_rule *)a)->grant,
		      ((const struct learned_rule *)b)->grant);
}

static void add_rule(const struct learned_rule *rule)
{
	AUTO_TEXT *key = text_format("%.*s", (int)strcspn(rule->grant, "="), rule->grant);
	const char *path = rules_path_of(rule->grant);
	AUTO_TEXT *value =
		path ? portable(key, path) : text_format("%s", rule->grant + strlen(key) + 1);

	if (is_utf8(value))
		add_entry(key, value, rule);
	else
		rules_omit(&(struct need){.grant = rule->grant}, "its name is not UTF-8");
}

/* On a line that holds more, the comment names its value. A quote there may be left open. */
static char *place_comment(const char *marked, const char *yaml, const char *comment)
{
	const char *mark = strstr(marked, MARK), *rest = mark + strlen(MARK);
	const int before = (int)(mark - marked), length = (int)strcspn(rest, "\r\n");

	if (!*comment)
		return text_format("%.*s%s", before, marked, rest);
	if (strcspn(rest, "\"'") < strcspn(rest, "#\r\n"))
		return text_format("# %s: %s\n%.*s%s", yaml, comment, before, marked, rest);
	return text_format("%.*s%.*s  # %s%s%s%s", before, marked, length, rest, length ? yaml : "",
			   length ? ": " : "", comment, rest + length);
}

static const char *part(const json_t *entry, size_t index)
{
	return json_string_value(json_array_get(entry, index));
}

/* The text with every entry added, or NULL with the reason in *why. */
static char *extend(const char *start, const char **why)
{
	char *text = text_format("%s",
				 text_after(start, TEXT_BOM) ? text_after(start, TEXT_BOM) : start);
	const json_t *entry;
	size_t i;

	json_array_foreach (entries, i, entry) {
		const char *key = part(entry, 0);
		AUTO_TEXT *value = text_format("%s" MARK, part(entry, 1));

		/* The whole network replaces these, and a file may not have both. */
		if (rules_find("network=on") &&
		    (strcmp(key, "hosts") == 0 || strcmp(key, "loopback") == 0))
			continue;
		AUTO_TEXT *marked = policy_text_put(text, key, value, why);
		free(text);
		if (!marked)
			return NULL;
		text = place_comment(marked, part(entry, 1), part(entry, 2));
	}
	return text;
}

/* Notes it if the text would not load. */
static void verify(const char *text)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_error *error = NULL;

	if (sbx_policy_parse(text, &policy, &error) < 0 ||
	    sbx_manager_new(policy, &manager, &error) < 0)
		rules_note(text_format("this needs an edit before it loads, with lines counted "
				       "below these comments: %s",
				       sbx_error_message(error)));
	sbx_error_free(error);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
}

/* If the file of --policy cannot take the rules, they are printed without it. */
static char *compose(void)
{
	const struct cli_option *file = cli_find("policy");
	const char *why = "it is no regular file of UTF-8 text";
	char *text = base ? extend(base, &why) : NULL;

	if (text)
		return text;
	if (file)
		rules_note(text_format("the rules of %s are not included, since %s", file->argument,
				       why));
	return cli_need(extend(EMPTY_POLICY, &why));
}

void print_policy(void)
{
	const char *sentence;
	json_t *unused;

	if (learned.count)
		qsort(learned.rules, learned.count, sizeof(*learned.rules), by_grant);
	for (size_t i = 0; i < learned.count; i++)
		add_rule(&learned.rules[i]);
	AUTO_TEXT *text = compose();

	verify(text);
	json_object_foreach (learned.omissions, sentence, unused) {
		AUTO_TEXT *line = NULL;

		append_comment(&line, "# Incomplete: ", sentence);
		puts(line);
	}
	fputs(text, stdout);
	cli_flush();
	json_decref(entries);
	free(base);
}
