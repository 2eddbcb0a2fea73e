/* Other sandboxes' policies, read into one that allows no more than they do. */
#ifndef POLICY_IMPORT_IMPORT_H
#define POLICY_IMPORT_IMPORT_H

#include <jansson.h>

#include "policy/document.h"

struct importer {
	sbx_policy *policy;
	struct document *doc;
	sbx_error **err;
};

enum shape {
	SHAPE_ANY,
	SHAPE_SWITCH,
	SHAPE_NUMBER,
	SHAPE_TEXT,
	SHAPE_TEXTS,
	SHAPE_OBJECT,
};

/* A member that an object may have. A list of them ends with an empty one. */
struct member {
	const char *name;
	enum shape shape;
};

/* Reads JSON into an empty policy. */
int import_read(sbx_policy *policy, enum format format, struct document *doc);
/* Fails if the JSON object is Claude Code's settings, which would be misread as a policy. */
int import_refuse_claude(struct document *doc, const yaml_node_t *root);
/* Release *root even on failure. */
int import_json(struct document *doc, json_t **root);
int import_codex(struct importer *im, json_t *root);
int import_runtime(struct importer *im, json_t *root);
int import_domains(struct importer *im, const json_t *allowed, const json_t *denied);
/* Fails if `network` or `hosts` has come to allow what deniedDomains rules out. */
int import_check_domains(const sbx_policy *policy, sbx_error **err);
/* What another format keeps read-only in a writable folder, beyond what the key `git` does. */
const char *const *import_read_only_names(enum format format);

/* field is the name in the other format, for errors. */
int import_fail(struct importer *im, const char *field, const char *format, ...) PRINTF(3);
int import_warn(struct importer *im, const char *field, const char *text);
/* Fails on any other member, and on a wrong type. section is "" or ends with a dot. */
int import_check_members(struct importer *im, const char *section, json_t *object,
			 const struct member *members);
int import_put(struct importer *im, const char *field, enum key key, const char *text);
/* The same for a path, less the meanings that only we give to some spellings. */
int import_put_path(struct importer *im, const char *field, enum key key, const char *path);

#endif
