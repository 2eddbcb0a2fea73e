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

/* The explanation speaks of one-shot runs. These parts of it differ in a conversation. */
static const struct {
	const char *one_shot, *kept;
} rewordings[] = {
	{"- Whatever a command leaves running in the background ends with it.",
	 "- Your commands share one sandbox. What one leaves running in the background goes on, "
	 "unless a warning says that it was ended."},
	{"- Each command gets an empty /tmp of its own, which is gone after it.",
	 "- Your commands share a /tmp of their own, which is gone after the conversation."},
	{"- Empty and writable for each command, and gone after it:",
	 "- Writable, empty at first, and gone after the conversation:"},
	{"- Servers that run outside the command", "- Servers that run outside the sandbox"},
	{0},
};

static char *rules_for(const json_t *payload)
{
	char *rules = text_of_rules();

	for (size_t i = 0; hook_conversation(payload) && rewordings[i].kept; i++) {
		AUTO_TEXT *start = text_format("\n%s", rewordings[i].one_shot), *old = rules;
		const char *at = strstr(old, start);

		rules = at ? text_format("%.*s\n%s%s", (int)(at - old), old, rewordings[i].kept,
					 at + strlen(start))
			   : text_format("%s", old);
	}
	return rules;
}

static char *value_of(const char *name, const json_t *payload, const char *tool,
		      const sbx_verdict *verdict)
{
	if (text_after(name, "{rules}"))
		return rules_for(payload);
	if (text_after(name, "{tool}"))
		return text_format("%s", tool);
	if (text_after(name, "{target}"))
		return text_escaped(sbx_verdict_target(verdict), false);
	if (text_after(name, "{rule}"))
		return text_escaped(sbx_verdict_rule(verdict), false);
	return text_escaped(sbx_verdict_grant(verdict) ? sbx_verdict_grant(verdict) : "none",
			    false);
}

char *hook_fill(const char *template, const json_t *payload, const char *tool,
		const sbx_verdict *verdict)
{
	char *text = text_format("%s", "");

	while (*template) {
		const size_t length = placeholder(template), plain = 1 + strcspn(template + 1, "{");
		AUTO_TEXT *part = length ? value_of(template, payload, tool, verdict)
					 : text_format("%.*s", (int)plain, template);

		text_append(&text, part);
		template += length ? length : plain;
	}
	return text;
}
