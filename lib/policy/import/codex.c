/* Importing Codex's SandboxPolicy. */
#include "policy/import/import.h"

/* Codex's types have the names of our modes. */
static const struct member members_by_mode[][6] = {
	[MODE_WORKSPACE_WRITE] = {{"type", SHAPE_TEXT},
				  {"network_access", SHAPE_SWITCH},
				  {"writable_roots", SHAPE_TEXTS},
				  {"exclude_tmpdir_env_var", SHAPE_SWITCH},
				  {"exclude_slash_tmp", SHAPE_SWITCH}},
	[MODE_READ_ONLY] = {{"type", SHAPE_TEXT}, {"network_access", SHAPE_SWITCH}},
	[MODE_FULL_ACCESS] = {{"type", SHAPE_TEXT}},
	[MODE_EXTERNAL] = {{"type", SHAPE_TEXT}, {"network_access", SHAPE_TEXT}},
};

static int read_network(struct document *doc, int mode)
{
	static const char field[] = "network_access";
	const yaml_node_t *access = import_find(doc, field);
	const char *word = node_is_string(access) ? node_text(access) : "restricted";
	const bool on = mode == MODE_FULL_ACCESS || import_is_true(doc, field) ||
			strcmp(word, "enabled") == 0;

	if (!on && strcmp(word, "restricted") != 0)
		return import_fail(doc, field, "expected \"restricted\" or \"enabled\"");
	TRY(import_put(doc, field, KEY_NETWORK, on ? "on" : "off"));
	/* Without the network, Codex gives a command no IP socket at all. */
	return on || mode == MODE_EXTERNAL ? 0 : import_put(doc, field, KEY_LOOPBACK, "none");
}

int import_codex(struct document *doc)
{
	const yaml_node_t *node = import_find(doc, "type");
	const char *type = node_is_string(node) ? node_text(node) : "", *path;
	const int mode = strings_find(key_table[KEY_MODE].choices, type);
	struct origin *origin = &doc->policy->origin;

	if (mode < 0)
		return import_fail(doc, "type",
				   "bad value \"%.100s\": expected read-only, workspace-write, "
				   "danger-full-access or external-sandbox",
				   type);
	TRY(import_check_members(doc, NULL, members_by_mode[mode]));
	TRY(import_put(doc, "type", KEY_MODE, type));
	TRY(import_put(doc, "type", KEY_MARKER_PREFIX, "CODEX_"));
	TRY(read_network(doc, mode));
	for (size_t i = 0; (path = import_entry(doc, "writable_roots", i)); i++) {
		if (path[0] != '/')
			return import_fail(doc, "writable_roots",
					   "\"%.100s\": expected an absolute path", path);
		TRY(import_put_path(doc, "writable_roots", KEY_WRITE, path));
	}
	origin->no_slash_tmp = import_is_true(doc, "exclude_slash_tmp");
	origin->no_tmpdir = import_is_true(doc, "exclude_tmpdir_env_var");
	if (origin->no_slash_tmp && origin->no_tmpdir)
		return import_put(doc, "exclude_slash_tmp", KEY_TMP, "none");
	return 0;
}
