/* The refusal and the reminder. Braces around anything but a word in lower case are plain text. */
#include <stdlib.h>
#include <string.h>

#include "cli/hook/hook.h"

enum field {
	RULES,
	TOOL,
	TARGET,
	RULE,
	GRANT,
	FIELDS
};

static const char *const names[FIELDS] = {"{rules}", "{tool}", "{target}", "{rule}", "{grant}"};

/* The length of the placeholder that text starts with, or 0. An unknown one is FIELDS. */
static size_t placeholder(const char *text, enum field *field)
{
	size_t letters = *text == '{' ? strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_") : 0;

	if (!letters || text[letters + 1] != '}')
		return 0;
	for (*field = RULES; *field < FIELDS && strncmp(text, names[*field], letters + 2) != 0;)
		++*field;
	return letters + 2;
}

void hook_check_template(const struct cli *cli, const char *flag, const char *template,
			 bool for_refusal)
{
	json_t *valid = json_string(template);
	enum field field;

	if (!valid)
		cli_fail(cli, SBX_EINVAL, "--%s: the text is not UTF-8", flag);
	json_decref(valid);
	for (const char *at = template; *at; at++) {
		size_t length = placeholder(at, &field);

		if (length && (for_refusal ? field == FIELDS : field != RULES))
			cli_fail(cli, SBX_EINVAL, "--%s: %.*s: expected %s{rules}", flag,
				 (int)length, at,
				 for_refusal ? "{tool}, {target}, {rule}, {grant} or " : "");
	}
}

static void put_field(struct text *text, enum field field, const char *tool,
		      const sbx_verdict *verdict)
{
	char *rules;

	if (field == RULES) {
		rules = text_of_rules(text->cli);
		text_put(text, rules);
		free(rules);
	} else if (field == TOOL) {
		text_put(text, tool);
	} else if (field == TARGET) {
		cli_put_escaped(text->out, sbx_verdict_target(verdict));
	} else if (field == RULE) {
		cli_put_escaped(text->out, sbx_verdict_rule(verdict));
	} else {
		cli_put_escaped(text->out,
				sbx_verdict_grant(verdict) ? sbx_verdict_grant(verdict) : "none");
	}
}

char *hook_fill(const struct cli *cli, const char *template, const char *tool,
		const sbx_verdict *verdict)
{
	struct text text;
	enum field field;

	text_open(&text, cli);
	while (*template) {
		size_t length = placeholder(template, &field);

		if (length)
			put_field(&text, field, tool, verdict);
		else
			text_add(&text, template, 1);
		template += length ? length : 1;
	}
	return text_close(&text);
}
