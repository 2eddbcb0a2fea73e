/* Codex's SandboxPolicy. */
#include <string.h>

#include "policy/import/import.h"

/* Its types have the names of our modes. */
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

static int read_network(struct importer *im, int mode, const json_t *access)
{
	const char *word = json_is_string(access) ? json_string_value(access) : "restricted";
	bool on = mode == MODE_FULL_ACCESS || json_is_true(access) || strcmp(word, "enabled") == 0;
	int rc;

	if (!on && strcmp(word, "restricted") != 0)
		return import_fail(im, "network_access", "expected \"restricted\" or \"enabled\"");
	rc = import_put(im, "network_access", KEY_NETWORK, on ? "on" : "off");
	if (rc < 0 || on || mode == MODE_EXTERNAL)
		return rc;
	/* Without the network, Codex gives a command no IP socket at all. */
	return import_put(im, "network_access", KEY_LOOPBACK, "none");
}

static int read_roots(struct importer *im, const json_t *roots)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < json_array_size(roots); i++) {
		const char *path = json_string_value(json_array_get(roots, i));

		rc = path[0] == '/' ? import_put_path(im, "writable_roots", KEY_WRITE, path)
				    : import_fail(im, "writable_roots",
						  "\"%.100s\": expected an absolute path", path);
	}
	return rc;
}

static int read_tmp(struct importer *im, const json_t *root)
{
	struct origin *origin = &im->policy->origin;

	origin->no_slash_tmp = json_is_true(json_object_get(root, "exclude_slash_tmp"));
	origin->no_tmpdir = json_is_true(json_object_get(root, "exclude_tmpdir_env_var"));
	return origin->no_slash_tmp && origin->no_tmpdir
		       ? import_put(im, "exclude_slash_tmp", KEY_TMP, "none")
		       : 0;
}

int import_codex(struct importer *im, json_t *root)
{
	const char *type = json_string_value(json_object_get(root, "type"));
	int mode = type ? strings_find(key_table[KEY_MODE].choices, type) : -1, rc;

	if (mode < 0)
		return import_fail(im, "type",
				   "bad value \"%.100s\": expected read-only, workspace-write, "
				   "danger-full-access or external-sandbox",
				   type ? type : "");
	if ((rc = import_check_members(im, "", root, members_by_mode[mode])) < 0 ||
	    (rc = import_put(im, "type", KEY_MODE, type)) < 0 ||
	    (rc = import_put(im, "type", KEY_MARKER_PREFIX, "CODEX_")) < 0 ||
	    (rc = read_network(im, mode, json_object_get(root, "network_access"))) < 0 ||
	    (rc = read_roots(im, json_object_get(root, "writable_roots"))) < 0)
		return rc;
	return read_tmp(im, root);
}
