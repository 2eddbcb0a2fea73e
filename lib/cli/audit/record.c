/* One record of the audit log: its fields, and how it is shown. */
#include <string.h>

#include "cli/audit/audit.h"

bool audit_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

bool audit_is_answer(const json_t *record)
{
	return strcmp(text_member(record, "outcome", ""), "answered") == 0;
}

bool audit_was_blocked(const json_t *record)
{
	const json_t *denial;
	size_t i;

	/* After a no, the command's own record has the denial. */
	if (audit_is_answer(record))
		return false;
	json_array_foreach (json_object_get(record, "denials"), i, denial)
		if (!audit_flag(denial, "routine"))
			return true;
	return audit_flag(record, "denied");
}

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* Prints nothing unless the member is a string. */
static void put_member(const char *before, const json_t *object, const char *key, const char *after)
{
	const char *text = text_member(object, key, NULL);

	if (!text)
		return;
	fputs(before, stdout);
	cli_put_escaped(stdout, text);
	fputs(after, stdout);
}

/* The column is as wide as the text `widest`. */
static void put_column(const char *text, const char *widest)
{
	cli_put_escaped(stdout, text);
	printf("%*s ", (int)(strlen(widest) - strnlen(text, strlen(widest))), "");
}

static void put_words(const json_t *words)
{
	const json_t *word;
	size_t i;

	json_array_foreach (words, i, word) {
		putchar(' ');
		cli_put_word(stdout, json_is_string(word) ? json_string_value(word) : "?");
	}
}

/* A live sandbox also records its grants, and the denials of processes whose command has ended. */
static void put_subject(const json_t *record)
{
	const json_t *command = json_object_get(record, "command");
	const bool is_live = json_object_get(record, "sandbox");

	if (is_live) {
		fputs(" [", stdout);
		cli_put_escaped(stdout, text_member(record, "sandbox", "no name"));
		putchar(']');
	}
	if (is_live && !json_array_size(command))
		fputs(json_is_object(json_object_get(record, "escalation"))
			      ? " (a grant)"
			      : " (processes in the background)",
		      stdout);
	put_words(command);
}

static void put_ending(const json_t *record)
{
	const char *outcome = text_member(record, "outcome", "-");
	const json_t *code =
		json_object_get(record, strcmp(outcome, "signaled") == 0 ? "signal" : "exit_code");
	char text[128];

	if (json_is_number(code))
		snprintf(text, sizeof(text), "%s %.0f", outcome, json_number_value(code));
	put_column(json_is_number(code) ? text : outcome, "signaled 15");
}

static void print_denial(const json_t *record, const json_t *denial)
{
	const char *grant = text_member(denial, "grant", NULL);
	const char *sandbox = text_member(record, "sandbox", NULL);
	bool routine = audit_flag(denial, "routine");

	fputs(routine ? "    routine:" : "    blocked:", stdout);
	put_member(" ", denial, "op", "");
	put_member(" ", denial, "target", "");
	put_member(" (", denial, "program", ")");
	if (number(denial, "count") > 1)
		printf(", %.0f times", number(denial, "count"));
	if (grant && !routine) {
		fputs("; to allow it: ", stdout);
		if (sandbox) {
			fputs("sbx grant ", stdout);
			cli_put_word(stdout, sandbox);
		}
		fputs(sandbox ? " " : "--set ", stdout);
		cli_put_word(stdout, grant);
	}
	putchar('\n');
}

static void print_answer(const json_t *record)
{
	const json_t *denial = json_array_get(json_object_get(record, "denials"), 0);

	put_member("    asked: ", denial, "op", "");
	put_member(" ", denial, "target", "");
	put_member(" (", denial, "program", ")");
	put_member("; answer: ", record, "answer", "");
	if (strcmp(text_member(record, "answer", ""), "always") == 0)
		put_words(json_object_get(json_object_get(record, "escalation"), "grants"));
	putchar('\n');
}

static void print_changes(const json_t *record)
{
	const double count = (double)json_array_size(json_object_get(record, "changes")) +
			     number(record, "changes_dropped");

	if (text_member(record, "changes_id", NULL))
		cli_say(stdout, "    changes: %.0f path%s, in set %s", count, count == 1 ? "" : "s",
			text_member(record, "changes_id", NULL));
}

void audit_print(const json_t *record)
{
	const json_t *escalation = json_object_get(record, "escalation"), *denial;
	size_t i;

	put_member("", record, "time", " ");
	put_column(text_member(record, "sandbox_level", "-"), "seatbelt");
	put_column(text_member(record, "risk", "-"), "critical");
	put_ending(record);
	if (audit_is_answer(record))
		printf("%8s ", "-");
	else
		printf("%7.3fs ", number(record, "duration_ms") / 1000);
	put_subject(record);
	putchar('\n');
	if (audit_is_answer(record)) {
		print_answer(record);
		return;
	}
	print_changes(record);
	put_member("    reached: ", record, "limit", "\n");
	put_member("    error: ", json_object_get(record, "error"), "message", "\n");
	if (audit_was_blocked(record))
		put_member("    rule: ", record, "rule", "\n");
	if (json_is_object(escalation)) {
		printf("    %s:", audit_flag(escalation, "approved") ? "approved" : "not approved");
		put_words(json_object_get(escalation, "grants"));
		put_member(" (", escalation, "justification", ")");
		putchar('\n');
	}
	json_array_foreach (json_object_get(record, "denials"), i, denial)
		print_denial(record, denial);
}
