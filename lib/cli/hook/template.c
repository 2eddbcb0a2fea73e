/* The refusal and the reminder. Braces around anything but a word in lower case are plain text. */
#include <string.h>

#include "cli/hook/hook.h"

/* The length of the placeholder that text starts with, or 0. */
static size_t placeholder(const char *text)
{
	size_t letters = *text == '{' ? strspn(text + 1, "abcdefghijklmnopqrstuvwxyz_") : 0;

	return letters && text[letters + 1] == '}' ? letters + 2 : 0;
}

void hook_check_template(const char *flag, const char *template, bool for_refusal)
{
	json_t *valid = json_string(template);

	if (!valid)
		cli_fail(SBX_EINVAL, "--%s: the text is not UTF-8", flag);
	json_decref(valid);
	for (const char *at = template; *at; at++) {
		const size_t length = placeholder(at);
		const bool of_verdict = text_after(at, "{tool}") || text_after(at, "{target}") ||
					text_after(at, "{rule}") || text_after(at, "{grant}");

		if (length && !text_after(at, "{rules}") && !(for_refusal && of_verdict))
			cli_fail(SBX_EINVAL, "--%s: %.*s: expected %s{rules}", flag, (int)length,
				 at, for_refusal ? "{tool}, {target}, {rule}, {grant} or " : "");
	}
}

static char *value_of(const char *name, const char *tool, const sbx_verdict *verdict)
{
	if (text_after(name, "{rules}"))
		return text_of_rules();
	if (text_after(name, "{tool}"))
		return text_format("%s", tool);
	if (text_after(name, "{target}"))
		return text_escaped(sbx_verdict_target(verdict), false);
	if (text_after(name, "{rule}"))
		return text_escaped(sbx_verdict_rule(verdict), false);
	return text_escaped(sbx_verdict_grant(verdict) ? sbx_verdict_grant(verdict) : "none",
			    false);
}

char *hook_fill(const char *template, const char *tool, const sbx_verdict *verdict)
{
	char *text = text_format("%s", "");

	while (*template) {
		const size_t length = placeholder(template), plain = 1 + strcspn(template + 1, "{");
		AUTO_TEXT *part = length ? value_of(template, tool, verdict)
					 : text_format("%.*s", (int)plain, template);

		text_append(&text, part);
		template += length ? length : plain;
	}
	return text;
}
