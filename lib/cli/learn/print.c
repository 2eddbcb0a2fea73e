/* Writing the learned policy as YAML. A command chooses the names in it, so each stays text. */
#include <stdlib.h>
#include <string.h>

#include "cli/learn/learn.h"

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

static bool is_list(const char *key)
{
	AUTO_TEXT *text = text_format("%s: []", key);
	sbx_policy *policy = NULL;
	const int rc = sbx_policy_parse(text, &policy, NULL);

	sbx_policy_free(policy);
	cli_need(rc == SBX_ENOMEM ? NULL : &learned);
	return rc == 0;
}

/* keys has the lines of each key. rule is NULL for an option. */
static void add_entry(json_t *keys, const char *key, const char *value,
		      const struct learned_rule *rule)
{
	const bool appends = is_list(key);
	const char *had = appends ? text_member(keys, key, NULL) : NULL, *program;
	const char *before = "  # ";
	AUTO_TEXT *lines = text_format("%s%s", had ? had : "", appends ? "\n  - \"" : " \"");
	json_t *unused;

	append_escaped(&lines, value, "\"\\");
	text_append(&lines, "\"");
	json_object_foreach (rule ? rule->programs : NULL, program, unused) {
		append_comment(&lines, before, program);
		before = ", ";
	}
	if (rule && rule->advice)
		append_comment(&lines, json_object_size(rule->programs) ? ". " : before,
			       rule->advice);
	cli_need(json_object_set_new(keys, key, json_string(lines)) == 0 ? keys : NULL);
}

static bool is_utf8(const char *text)
{
	json_auto_t *string = json_string(text);

	return string;
}

/* The lines of each key, in the order in which the keys came. */
static json_t *keys;

void print_prepare(void)
{
	keys = cli_need(json_object());
	for (const struct cli_option *option = cli.options; option->name; option++) {
		const char *value;

		if (!option->describes_policy || cli_is(option, "policy"))
			continue;
		AUTO_TEXT *key = cli_setting_of(option, &value);
		if (!is_utf8(value))
			cli_fail(SBX_EINVAL, "--%s %s: a policy file can hold only UTF-8",
				 option->name, option->argument);
		add_entry(keys, key, value, NULL);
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
		add_entry(keys, key, value, rule);
	else
		rules_omit(&(struct need){.grant = rule->grant}, "its name is not UTF-8");
}

void print_policy(void)
{
	AUTO_TEXT *text = text_format("%s", "");
	const char *key;
	json_t *lines;

	if (learned.count)
		qsort(learned.rules, learned.count, sizeof(*learned.rules), by_grant);
	for (size_t i = 0; i < learned.count; i++)
		add_rule(&learned.rules[i]);
	/* The whole network replaces these, and a file may not have both. */
	if (strncmp(text_member(keys, "network", ""), " \"on\"", strlen(" \"on\"")) == 0) {
		json_object_del(keys, "hosts");
		json_object_del(keys, "loopback");
	}
	json_object_foreach (learned.omissions, key, lines) {
		append_comment(&text, "# Incomplete: ", key);
		text_append(&text, "\n");
	}
	if (!json_object_get(keys, "version"))
		text_append(&text, "version: 1\n");
	fputs(text, stdout);
	json_object_foreach (keys, key, lines)
		printf("%s:%s\n", key, json_string_value(lines));
	json_decref(keys);
	cli_flush();
}
