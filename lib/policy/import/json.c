/* The other formats are JSON, so their values are held to its types. */
#include <errno.h>
#include <stdio.h>

#include "policy/import/import.h"

static int convert(struct document *doc, const yaml_node_t *node, const char *name, json_t **json);

static int convert_scalar(struct document *doc, const yaml_node_t *node, const char *name,
			  json_t **json)
{
	const char *text = node_text(node);
	char cause[192];

	if (!text)
		return document_fail(doc, node, name, "the value holds a NUL");
	if (node->data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE)
		return (*json = json_string_nocheck(text)) ? 0 : error_nomem(doc->err);
	errno = 0;
	if (node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	    (*json = json_loads(text, JSON_DECODE_ANY, NULL)) && errno != ENOMEM)
		return 0;
	if (errno == ENOMEM)
		return error_nomem(doc->err);
	snprintf(cause, sizeof(cause),
		 "not valid JSON: %.60s: expected true, false, a number or text in double quotes",
		 text);
	return document_fail(doc, node, name, cause);
}

static int convert_items(struct document *doc, const yaml_node_t *list, const char *name,
			 json_t *array)
{
	int rc = 0;

	for (const yaml_node_item_t *item = list->data.sequence.items.start;
	     rc == 0 && item < list->data.sequence.items.top; item++) {
		const yaml_node_t *node = document_node(doc, *item);
		json_t *value = NULL;

		rc = document_take_entry(doc, node, 0);
		if (rc == 0)
			rc = convert(doc, node, name, &value);
		if (json_array_append_new(array, value) < 0 && rc == 0)
			rc = error_nomem(doc->err);
	}
	return rc;
}

static int convert_members(struct document *doc, const yaml_node_t *map, const char *section,
			   json_t *object)
{
	int rc = document_check_keys(doc, map, section);

	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = document_node(doc, pair->key);
		const char *name = node_text(label);
		json_t *value = NULL;

		if (!name)
			return document_fail(doc, label, section, "expected the name of a member");
		rc = convert(doc, document_node(doc, pair->value), name, &value);
		if (json_object_set_new_nocheck(object, name, value) < 0 && rc == 0)
			rc = error_nomem(doc->err);
	}
	return rc;
}

/* With no aliases, the document's limit on depth bounds the recursion. */
static int convert(struct document *doc, const yaml_node_t *node, const char *name, json_t **json)
{
	const bool is_map = node->type == YAML_MAPPING_NODE;

	if (node_has_foreign_tag(node))
		return document_fail(doc, node, name, "not valid JSON: it has no tags");
	if (node->type == YAML_SCALAR_NODE)
		return convert_scalar(doc, node, name, json);
	if (!(*json = is_map ? json_object() : json_array()))
		return error_nomem(doc->err);
	return is_map ? convert_members(doc, node, name, *json)
		      : convert_items(doc, node, name, *json);
}

int import_json(struct document *doc, json_t **root)
{
	if (doc->alias_line)
		return policy_error(doc->policy, doc->alias_line, NULL,
				    "not valid JSON: it has no anchors or aliases", doc->err);
	return convert(doc, document_root(doc), NULL, root);
}
