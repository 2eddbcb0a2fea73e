/* The refusal and the reminder. Braces around anything but a word in lower case are plain text. */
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

void hook_check_template(const char *flag, const char *template, bool for_refusal)
{
	json_t *valid = json_string(template);
	enum field field;

	if (!valid)
		cli_fail(SBX_EINVAL, "--%s: the text is not UTF-8", flag);
	json_decref(valid);
	for (const char *at = template; *at; at++) {
		size_t length = placeholder(at, &field);

		if (length && (for_refusal ? field == FIELDS : field != RULES))
			cli_fail(SBX_EINVAL, "--%s: %.*s: expected %s{rules}", flag, (int)length,
				 at, for_refusal ? "{tool}, {target}, {rule}, {grant} or " : "");
	}
}

static char *value_of(enum field field, const char *tool, const sbx_verdict *verdict)
{
	if (field == RULES)
		return text_of_rules();
	if (field == TOOL)
		return text_format("%s", tool);
	if (field == GRANT)
		return text_escaped(
			sbx_verdict_grant(verdict) ? sbx_verdict_grant(verdict) : "none", false);
	return text_escaped(
		field == TARGET ? sbx_verdict_target(verdict) : sbx_verdict_rule(verdict), false);
}

char *hook_fill(const char *template, const char *tool, const sbx_verdict *verdict)
{
	char *text = text_format("%s", "");
	enum field field;

	while (*template) {
		const size_t length = placeholder(template, &field),
			     plain = 1 + strcspn(template + 1, "{");
		AUTO_TEXT *part = length ? value_of(field, tool, verdict)
					 : text_format("%.*s", (int)plain, template);

		text_append(&text, part);
		template += length ? length : plain;
	}
	return text;
}
