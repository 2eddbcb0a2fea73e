#include "access/rule.h"

#include <limits.h>
#include <stdlib.h>

const char *const rule_system_paths[] = {
#include "system.list"
#ifdef __APPLE__
#include "system-macos.list"
#endif
	NULL,
};

const char *const rule_devices[] = {"null", "zero", "full", "random", "urandom", "tty", NULL};

bool rule_add(struct access_plan *plan, const struct rule *rule)
{
	return strv_addf(&plan->rule, "%d,%d,%d,%d,%s", (int)rule->kind, (int)rule->source,
			 rule->line, rule->glob_at + 1, rule->path);
}

static int take_number(const char **word, long bound)
{
	char *end;
	long number = strtol(*word, &end, 10);

	if (end == *word || *end != ',' || number < 0 || number >= bound)
		return -1;
	*word = end + 1;
	return (int)number;
}

bool rule_parse(const char *word, struct rule *rule)
{
	int kind = take_number(&word, RULE_KINDS), source = take_number(&word, RULE_SOURCES);
	int line = take_number(&word, INT_MAX), glob_end = take_number(&word, PATH_MAX);

	if (kind < 0 || source < 0 || line < 0 || glob_end < 0 || !*word ||
	    strlen(word) < (size_t)glob_end)
		return false;
	*rule = (struct rule){(enum rule_kind)kind, (enum rule_source)source, line, glob_end - 1,
			      word};
	return true;
}

bool rule_is_plain(const struct rule *rule)
{
	/* Real names hold brackets too. */
	return rule && rule->source != FROM_BRACES &&
	       (rule->glob_at < 0 || !strchr(rule->path + rule->glob_at, '*'));
}

bool rule_hides(const struct rule *rule)
{
	return rule && rule->kind >= RULE_REDACT;
}

bool rule_is_cache(const struct rule *rule)
{
	return rule && (rule->source == FROM_CACHE || rule->source == FROM_SHARED_CACHE);
}

void rule_describe(const struct access_plan *plan, const struct rule *rule, struct buf *text)
{
	static const char *const keys[RULE_KINDS] = {
		"read: ", "write: ", "protect: ", "deny: ", "unix_sockets: ", "expose: "};
	const char *const path = rule->path;
	const char *const words[RULE_SOURCES][3] = {
		[FROM_DEFAULT] = {"read: everything, by default"},
		[FROM_WORKSPACE] = {"workspace: ", plan->workspace},
		[FROM_TMP] = {plan->tmp_name ? "tmp: own (" : "tmp: shared (", path, ")"},
		[FROM_SYSTEM] = {"read: :system (", path, ")"},
		[FROM_APPROVED_SYSTEM] = {"read: :system (", path, ")"},
		[FROM_SECRETS] = {"deny: :secrets (", path, ")"},
		[FROM_GIT] = {"git: ", plan->git == GIT_WRITE ? "write" : "read-only"},
		[FROM_AUTORUN_GIT] =
			{":autorun is read-only by default (git's hooks and settings)"},
		[FROM_SELF] = {"always protected: ", path},
		[FROM_COMMANDS] = {"commands.deny: ", path},
		[FROM_MOUNT] = {"mounts: ", path},
		[FROM_BUILTIN] = {rule->kind == RULE_GUARD ? ":autorun is read-only by default ("
							   : ":secrets is hidden by default (",
				  path, ")"},
		[FROM_STATE] = {"state: ", path, " is closed to commands"},
		[FROM_CACHE] = {"caches: private (", path, ")"},
		[FROM_SHARED_CACHE] = {"caches: shared (", path, ")"},
	};

	if (rule->line && plan->policy_file)
		buf_addf(text, "%s: ", plan->policy_file);
	if (rule->line)
		buf_addf(text, "line %d: ", rule->line);
	if (!words[rule->source][0])
		buf_addf(text, "%s%s", keys[rule->kind], path);
	for (int i = 0; i < 3 && words[rule->source][i]; i++)
		buf_addf(text, "%s", words[rule->source][i]);
}
