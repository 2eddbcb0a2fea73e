/* A policy's YAML or JSON as a tree of libyaml's nodes, which keep lines and quotes. */
#pragma once

#include <yaml.h>

#include "policy/policy.h"

/* sbx-policy(5) states these limits, and so do the messages. */
enum {
	DOCUMENT_MOST_BYTES = 4 << 20,
	DOCUMENT_MOST_TOKENS = 500000,
	DOCUMENT_MOST_DEPTH = 64,
	DOCUMENT_MOST_ALIASES = 1000,
	DOCUMENT_MOST_ENTRIES = 20000,
};

struct document {
	sbx_policy *policy; /* the one being read, which also names the file in errors */
	sbx_error **err;
	yaml_document_t tree;
	int alias_line;	       /* of the last anchor or alias, or 0 */
	size_t entries, bytes; /* counted so far */
};

/* Set policy and err first. Clear the document even on failure. */
int document_load(struct document *doc, const char *text, size_t length);
/* Yields 1 if the text is a JSON object in UTF-8, and 0 if it is left to the YAML parser. */
int document_load_json(struct document *doc, const char *text, size_t length);
void document_clear(struct document *doc);
/* The cause for refusing a text with so many tokens at that depth, or NULL. */
const char *document_excess(int tokens, int depth);

/* NULL if the text holds only comments and white space. */
const yaml_node_t *document_root(struct document *doc);
/* A list's item, or the value of a map's entry. The index is below node_count(). */
const yaml_node_t *document_item(struct document *doc, const yaml_node_t *node, size_t index);
/* The key of a map's entry. */
const yaml_node_t *document_label(struct document *doc, const yaml_node_t *map, size_t index);
/* The value of the entry with that name. NULL if there is none, or no map. */
const yaml_node_t *document_find(struct document *doc, const yaml_node_t *map, const char *name);

/* An error that names the node's line, and the key unless that is NULL. */
#define document_fail(doc, node, key, ...)                                                         \
	policy_errorf((doc)->policy, node_line(node), key, (doc)->err, __VA_ARGS__)
/* Fails on a duplicate. section is the map's own name, or NULL. */
int document_check_keys(struct document *doc, const yaml_node_t *map, const char *section);
/* Counts an entry of a list against the limits, as often as aliases repeat it. */
int document_count_entry(struct document *doc, const yaml_node_t *node, size_t bytes);

/* These four take NULL too. node_text() is NULL unless a C string can hold the node. */
bool node_is_map(const yaml_node_t *node);
bool node_is_list(const yaml_node_t *node);
size_t node_count(const yaml_node_t *node);
const char *node_text(const yaml_node_t *node);
int node_line(const yaml_node_t *node);
/* Whether the node is text in double quotes. */
bool node_is_string(const yaml_node_t *node);
bool node_is_null(const yaml_node_t *node);
/* Such as !include, whose meaning only another program knows. */
bool node_has_foreign_tag(const yaml_node_t *node);
