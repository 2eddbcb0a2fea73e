/* The text of a policy as a tree of YAML nodes. libyaml does the decoding. */
#ifndef POLICY_DOCUMENT_H
#define POLICY_DOCUMENT_H

#include <yaml.h>

#include "policy/policy.h"

/* sbx-policy(5) states these, and so do the messages. */
enum {
	DOCUMENT_MOST_BYTES = 4 << 20,
	DOCUMENT_MOST_TOKENS = 500000,
	DOCUMENT_MOST_DEPTH = 64,
	DOCUMENT_MOST_ALIASES = 1000,
	DOCUMENT_MOST_ENTRIES = 20000,
};

struct document {
	const sbx_policy *policy; /* names the file in errors */
	sbx_error **err;
	yaml_document_t tree;
	int alias_line;	       /* of the last anchor or alias, or 0 */
	size_t entries, bytes; /* taken so far */
};

/* Set policy and err first. Clear the document even on failure. */
int document_load(struct document *doc, const char *text, size_t length);
void document_clear(struct document *doc);

/* NULL if the text holds only comments and white space. */
const yaml_node_t *document_root(struct document *doc);
const yaml_node_t *document_node(struct document *doc, int index);
/* The value of a map's entry. NULL if there is none, or no map. */
const yaml_node_t *document_find(struct document *doc, const yaml_node_t *map, const char *name);

int document_fail(struct document *doc, const yaml_node_t *node, const char *key,
		  const char *cause);
/* Fails on a duplicate. section is the map's own name, or NULL. */
int document_check_keys(struct document *doc, const yaml_node_t *map, const char *section);
/* Counts an entry of a list against the limits, as often as aliases repeat it. */
int document_take_entry(struct document *doc, const yaml_node_t *node, size_t bytes);

int node_line(const yaml_node_t *node);
/* NULL unless the node is text that a C string can hold. */
const char *node_text(const yaml_node_t *node);
bool node_is_null(const yaml_node_t *node);
/* Such as !include, whose meaning only another program knows. */
bool node_has_foreign_tag(const yaml_node_t *node);

#endif
