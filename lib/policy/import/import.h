/* Reading other sandboxes' policies, into a policy that allows no more than they do. */
#pragma once

#include "policy/document.h"

enum shape {
	SHAPE_ANY,
	SHAPE_SWITCH,
	SHAPE_NUMBER,
	SHAPE_TEXT,
	SHAPE_TEXTS,
	SHAPE_OBJECT,
};

/* A member that an object may have. A list of members ends with an empty one. */
struct member {
	const char *name;
	enum shape shape;
};

/* Tells the format of a JSON object by members that no policy of ours has. */
enum format import_format(struct document *doc);
/* Reads a document of another format into its policy, which is empty. */
int import_read(struct document *doc);
/* Fails if the JSON object is Claude Code's settings, which would be misread as a policy. */
int import_refuse_claude(struct document *doc, const yaml_node_t *root);
int import_codex(struct document *doc);
int import_runtime(struct document *doc);
int import_domains(struct document *doc);
/* Fails if `network` or `hosts` has come to allow what deniedDomains rules out. */
int import_check_domains(const sbx_policy *policy, sbx_error **err);
/* What another format keeps read-only in a writable folder, beyond what the key `git` does. */
const char *const *import_read_only_names(enum format format);

/* Below, a field is the name of a setting in the other format: MEMBER or SECTION.MEMBER. */
const yaml_node_t *import_find(struct document *doc, const char *field);
bool import_is_true(struct document *doc, const char *field);
/* An entry of a field that is SHAPE_TEXTS, or NULL past the last. */
const char *import_entry(struct document *doc, const char *field, size_t index);
int import_fail(struct document *doc, const char *field, const char *format, ...) PRINTF(3);
#define import_warn(doc, field, text) policy_warn((doc)->policy, (doc)->err, "%s: %s", field, text)
/* Fails on any other member, and on a wrong type. section is NULL for the top level. */
int import_check_members(struct document *doc, const char *section, const struct member *members);
int import_put(struct document *doc, const char *field, enum key key, const char *text);
/* Stores a path, but refuses the spellings to which only libsbx gives a meaning. */
int import_put_path(struct document *doc, const char *field, enum key key, const char *path);
