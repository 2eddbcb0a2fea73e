/* Recognizing Claude Code's settings, which have a `sandbox` section but most rules elsewhere. */
#include "policy/import/import.h"
#include "util/array.h"
#include "util/ascii.h"
#include "util/path.h"

/* Other programs are unlikely to have these members. "env" and "model" could be anyone's. */
static const struct {
	const char *section; /* NULL for the top level */
	const char *const *members;
} signs[] = {
	{"permissions", WORDS("allow", "ask", "deny", "additionalDirectories",
			      "disableBypassPermissionsMode", "defaultMode")},
	{"hooks",
	 WORDS("Notification", "PermissionRequest", "PostToolUse", "PreCompact", "PreToolUse",
	       "SessionEnd", "SessionStart", "Stop", "SubagentStop", "UserPromptSubmit")},
	{"sandbox",
	 WORDS("allowUnsandboxedCommands", "autoAllowBashIfSandboxed", "enableWeakerNestedSandbox",
	       "excludedCommands", "failIfUnavailable", "filesystem", "ignoreViolations")},
	{NULL,
	 WORDS("allowManagedHooksOnly", "allowManagedPermissionRulesOnly", "alwaysThinkingEnabled",
	       "apiKeyHelper", "cleanupPeriodDays", "disableAllHooks", "disabledMcpjsonServers",
	       "enableAllProjectMcpServers", "enabledMcpjsonServers", "enabledPlugins",
	       "extraKnownMarketplaces", "forceLoginMethod", "includeCoAuthoredBy", "outputStyle",
	       "statusLine", "strictKnownMarketplaces")},
};

/* A value that shows whose file it is, or NULL. */
static const yaml_node_t *find_sign(struct document *doc, const yaml_node_t *root)
{
	const yaml_node_t *network =
		document_find(doc, document_find(doc, root, "sandbox"), "network");
	const yaml_node_t *schema = document_find(doc, root, "$schema");

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		const yaml_node_t *map =
			signs[i].section ? document_find(doc, root, signs[i].section) : root;

		for (const char *const *name = signs[i].members; *name; name++)
			if (document_find(doc, map, *name))
				return document_find(doc, map, *name);
	}
	if (node_is_map(network))
		return network;
	return node_text(schema) && strstr(node_text(schema), "claude-code") ? schema : NULL;
}

static bool has_claude_name(const char *file)
{
	static const char *const names[] = {"settings.local.json", "managed-settings.json", NULL};
	static const char usual[] = "/.claude/settings.json";

	return file && (strings_find(names, path_last(file)) >= 0 ||
			strings_equal(strstr(file, usual), usual));
}

/* Claude Code writes a member's name in camel case, or as one of these words. */
static const char *const *const plain_members =
	WORDS("$schema", "agent", "attribution", "env", "hooks", "language", "model", "permissions",
	      "sandbox", "theme", "verbose", "worktree");

/* Whether the file switches the sandbox off, and nothing shows that it is another program's. */
static bool may_be_claude_switch(struct document *doc, const yaml_node_t *root)
{
	const yaml_node_t *sandbox = document_find(doc, root, "sandbox");
	const yaml_node_t *enabled = document_find(doc, sandbox, "enabled");

	for (size_t i = 0; i < node_count(root); i++) {
		const char *name = node_text(document_label(doc, root, i));

		if (name && strings_find(plain_members, name) < 0 && !strpbrk(name, UPPER_CASE))
			return false;
	}
	return strings_equal(node_text(enabled), "false") && node_count(sandbox) == 1;
}

int import_refuse_claude(struct document *doc, const yaml_node_t *root)
{
	const yaml_node_t *sign = find_sign(doc, root);

	if (sign || has_claude_name(doc->policy->file))
		return document_fail(
			doc, sign ? sign : root, NULL,
			"these are Claude Code's settings (settings.json), which libsbx "
			"does not import; write a policy as in sbx-policy(5), and see "
			"sbx-hook(1)");
	/* Hosts hand their own section over as text, and the Python binding writes that as JSON. */
	if (doc->policy->file && may_be_claude_switch(doc, root))
		return document_fail(
			doc, root, NULL,
			"these may be Claude Code's settings (settings.json), which libsbx "
			"does not import; to run unconfined, add \"backend\": \"none\" "
			"to the sandbox section");
	return 0;
}
