/* policy_read(): from a YAML or JSON document to keys and values. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "policy/alias.h"
#include "policy/import.h"
#include "util/json.h"

struct reader {
	sbx_policy *policy;
	const char *text;
	size_t length;
	yaml_document_t document;
	bool in_section; /* of a host's file, where aliases apply */
	struct aliases aliases;
	sbx_error **err;
};

static int line_of(const yaml_node_t *node)
{
	return (int)node->start_mark.line + 1;
}

static int fail(struct reader *r, const yaml_node_t *node, const char *key, const char *cause)
{
	return policy_error(r->policy, line_of(node), key, cause, r->err);
}

static yaml_node_t *node_at(struct reader *r, int index)
{
	return yaml_document_get_node(&r->document, index);
}

/* NULL unless the node is text that a C string can hold. */
static const char *text_of(const yaml_node_t *node)
{
	const char *text =
		node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;

	return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

/* A bare ~ is YAML's null too, but whoever writes it in a policy means the home folder. */
static bool is_null(const yaml_node_t *node)
{
	return text_of(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       (!*text_of(node) || strcmp(text_of(node), "null") == 0);
}

/* Finds a map's one entry of that name, if it has any. */
static int find_entry(struct reader *r, const yaml_node_t *map, const char *name,
		      const yaml_node_t **value)
{
	*value = NULL;
	if (!map || map->type != YAML_MAPPING_NODE)
		return 0;
	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = node_at(r, pair->key);

		if (!text_of(label) || strcmp(text_of(label), name) != 0)
			continue;
		if (*value)
			return fail(r, label, name, "duplicate key");
		*value = node_at(r, pair->value);
	}
	return 0;
}

static void add_mount_path(struct buf *text, const char *path, const char *after)
{
	for (; *path; path++)
		buf_addf(text, "%s%c", strchr(":\\", *path) ? "\\" : "", *path);
	buf_addf(text, "%s", after);
}

/* Into the form that --set takes. */
static int read_mount(struct reader *r, const yaml_node_t *map)
{
	const yaml_node_t *source, *target, *writable;
	struct buf text = {0};
	int64_t on = false;
	int rc;

	if ((rc = find_entry(r, map, "source", &source)) < 0 ||
	    (rc = find_entry(r, map, "target", &target)) < 0 ||
	    (rc = find_entry(r, map, "writable", &writable)) < 0)
		return rc;
	if (!source || !text_of(source) || !target || !text_of(target) ||
	    map->data.mapping.pairs.top - map->data.mapping.pairs.start != (writable ? 3 : 2) ||
	    (writable &&
	     !(text_of(writable) && key_parse(KEY_NETWORK, text_of(writable), &on, &text)))) {
		rc = fail(r, map, "mounts",
			  "expected source, target, and perhaps writable: true or false");
	} else {
		add_mount_path(&text, text_of(source), ":");
		add_mount_path(&text, text_of(target), on ? ":rw" : "");
		rc = text.failed
			     ? error_nomem(r->err)
			     : policy_put(r->policy, KEY_MOUNTS, text.data, line_of(map), r->err);
	}
	buf_clear(&text);
	return rc;
}

static int need_scalar(struct reader *r, const char *name, const yaml_node_t *node)
{
	if (text_of(node) && !is_null(node))
		return 0;
	return fail(r, node, name,
		    node->type == YAML_SCALAR_NODE && !is_null(node) ? "the value holds a NUL"
								     : "expected a single value");
}

static int read_scalar(struct reader *r, enum key key, const yaml_node_t *node)
{
	int rc;

	if (key_table[key].refused == -1 && !text_of(node))
		return fail(r, node, key_table[key].name, "not supported by this release");
	if (key == KEY_MOUNTS && node->type == YAML_MAPPING_NODE)
		return read_mount(r, node);
	rc = need_scalar(r, key_table[key].name, node);
	return rc < 0 ? rc : policy_put(r->policy, key, text_of(node), line_of(node), r->err);
}

static int read_assignments(struct reader *r, enum key key, const yaml_node_t *map)
{
	int rc = 0;

	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *name = node_at(r, pair->key), *value = node_at(r, pair->value);
		struct buf text = {0};

		if (!text_of(name) || strchr(text_of(name), '=') || !text_of(value))
			return fail(r, name, key_table[key].name, "expected NAME: VALUE");
		buf_addf(&text, "%s=%s", text_of(name), text_of(value));
		rc = text.failed ? error_nomem(r->err)
				 : policy_put(r->policy, key, text.data, line_of(name), r->err);
		buf_clear(&text);
	}
	return rc;
}

static int read_value(struct reader *r, enum key key, const yaml_node_t *node)
{
	int rc = 0;

	if (key_table[key].type == TYPE_ASSIGNMENT && node->type == YAML_MAPPING_NODE)
		rc = read_assignments(r, key, node);
	else if (key_table[key].list && node->type == YAML_SEQUENCE_NODE)
		for (const yaml_node_item_t *item = node->data.sequence.items.start;
		     rc == 0 && item < node->data.sequence.items.top; item++)
			rc = read_scalar(r, key, node_at(r, *item));
	else if (!key_table[key].list || !is_null(node))
		rc = read_scalar(r, key, node);
	r->policy->settings[key].stated = true;
	return rc;
}

static int read_entry(struct reader *r, const char *name, const yaml_node_t *label,
		      const yaml_node_t *value)
{
	const struct alias *alias = r->in_section ? alias_find(name, text_of(value)) : NULL;
	int key =
		alias ? alias_key(alias) : policy_find_key(r->policy, line_of(label), name, r->err);
	int rc;

	if (key >= 0 && policy_states(r->policy, (enum key)key))
		return fail(r, label, name, "duplicate key");
	if (!alias)
		return key < 0 ? key : read_value(r, (enum key)key, value);
	if (key >= 0 && key_table[key].list)
		return read_value(r, (enum key)key, value);
	rc = need_scalar(r, name, value);
	return rc < 0 ? rc
		      : alias_put(r->policy, &r->aliases, alias, text_of(value), line_of(value),
				  r->err);
}

/* Recurses once at most, since no section holds another. */
static int read_map(struct reader *r, const char *section, const yaml_node_t *map)
{
	int rc = 0;

	if (is_null(map))
		return 0;
	if (map->type != YAML_MAPPING_NODE)
		return fail(r, map, section, "expected keys with values, as in \"key: value\"");
	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = node_at(r, pair->key), *value = node_at(r, pair->value);
		char name[128];

		if (!text_of(label))
			return fail(r, label, section, "expected the name of a key");
		snprintf(name, sizeof(name), "%s%s%s", section ? section : "", section ? "." : "",
			 text_of(label));
		if (!section && (key_is_section(name) || (r->in_section && alias_is_section(name))))
			rc = read_map(r, name, value);
		else
			rc = read_entry(r, name, label, value);
	}
	return rc;
}

/* Beside `sandbox:` stand the host's own sections. One of our keys there may have lost its indent.
 */
static int check_neighbour(struct reader *r, const yaml_node_t *label)
{
	const char *name = text_of(label);
	int key = name ? key_find(name) : -1;

	if (key == KEY_READ || key == KEY_PROTECT || key == KEY_DENY || key == KEY_REQUIRE_FOR)
		return fail(r, label, name, "stands beside \"sandbox\"; indent it to apply it");
	if (!name || key == KEY_VERSION || key == KEY_DEBUG || (key < 0 && !key_is_section(name)))
		return 0;
	if (!strv_addf(&r->policy->warnings,
		       "line %d: %s: stands beside \"sandbox\", so it is not part of the policy",
		       line_of(label), name))
		return error_nomem(r->err);
	return 0;
}

static int check_neighbours(struct reader *r, const yaml_node_t *map)
{
	int rc = 0;

	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++)
		rc = check_neighbour(r, node_at(r, pair->key));
	return rc;
}

/* By members that no policy of ours has. Both formats are JSON, and so quote their names. */
static enum format format_of(struct reader *r, const yaml_node_t *root)
{
	if (root->type != YAML_MAPPING_NODE || root->data.mapping.style != YAML_FLOW_MAPPING_STYLE)
		return FORMAT_OURS;
	for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
	     pair < root->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = node_at(r, pair->key);
		const char *name = text_of(label);

		if (!name || label->data.scalar.style != YAML_DOUBLE_QUOTED_SCALAR_STYLE)
			continue;
		if (strcmp(name, "type") == 0)
			return FORMAT_CODEX;
		if (strcmp(name, "filesystem") == 0 ||
		    (strcmp(name, "network") == 0 &&
		     node_at(r, pair->value)->type == YAML_MAPPING_NODE))
			return FORMAT_RUNTIME;
	}
	return FORMAT_OURS;
}

static int read_root(struct reader *r, const yaml_node_t *root)
{
	const yaml_node_t *section, *execution, *nested, *holder = root, *unused;
	int rc;

	if ((rc = find_entry(r, root, "sandbox", &section)) < 0 ||
	    (rc = find_entry(r, root, "execution", &execution)) < 0 ||
	    (rc = find_entry(r, execution, "sandbox", &nested)) < 0)
		return rc;
	if (section && nested)
		return fail(r, nested, "sandbox", "stands both at the top and under execution");
	if (execution && nested) {
		section = nested;
		holder = execution;
	}
	if (!section && format_of(r, root) != FORMAT_OURS)
		return import_read(r->policy, format_of(r, root), r->text, r->length, r->err);
	if (!section)
		return read_map(r, NULL, root);
	r->in_section = true;
	r->aliases.under_execution = nested;
	/* It sets no key, so nothing else would notice a second one. */
	rc = find_entry(r, section, "enabled", &unused);
	if (rc == 0)
		rc = check_neighbours(r, root);
	if (rc == 0 && holder != root)
		rc = check_neighbours(r, holder);
	if (rc == 0)
		rc = read_map(r, NULL, section);
	return rc < 0 ? rc : alias_finish(r->policy, &r->aliases, r->err);
}

static int syntax_error(struct reader *r, const yaml_parser_t *parser, const char *text)
{
	size_t line = parser->problem_mark.line + 1;
	char cause[256];

	if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
		return error_nomem(r->err);
	if (parser->error == YAML_READER_ERROR)
		for (size_t i = 0; i < parser->problem_offset; i++)
			line += text[i] == '\n';
	snprintf(cause, sizeof(cause), "not valid YAML or JSON: %s%s", parser->problem,
		 strstr(parser->problem, "node content") || strstr(parser->problem, "alias") ||
				 strstr(parser->problem, "alphabetic")
			 ? " (put quotes round a value that starts with : or *)"
			 : "");
	return policy_error(r->policy, (int)line, NULL, cause, r->err);
}

/* libyaml takes time that grows with the square of the depth, so this is found out first. */
static int check_depth(const sbx_policy *policy, const char *text, size_t length, sbx_error **err)
{
	enum {
		DEEPEST = 64
	};
	yaml_event_type_t type = YAML_STREAM_START_EVENT;
	yaml_parser_t parser;
	yaml_event_t event;
	int depth = 0, line = 0;

	if (!yaml_parser_initialize(&parser))
		return error_nomem(err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	while (depth <= DEEPEST && type != YAML_STREAM_END_EVENT &&
	       yaml_parser_parse(&parser, &event)) {
		type = event.type;
		line = (int)event.start_mark.line + 1;
		depth += (type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT) -
			 (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
		yaml_event_delete(&event);
	}
	yaml_parser_delete(&parser);
	return depth > DEEPEST ? policy_error(policy, line, NULL, "nested more than 64 deep", err)
			       : 0;
}

/* Sets *parsed unless the text is not YAML at all. */
static int read_yaml(sbx_policy *policy, const char *text, size_t length, bool *parsed,
		     sbx_error **err)
{
	struct reader r = {.policy = policy, .text = text, .length = length, .err = err};
	yaml_parser_t parser;
	bool more = true;
	int rc = check_depth(policy, text, length, err);

	if (rc < 0)
		return rc;
	if (!yaml_parser_initialize(&parser))
		return error_nomem(err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	while (rc == 0 && more) {
		const yaml_node_t *root;

		if (!yaml_parser_load(&parser, &r.document)) {
			rc = syntax_error(&r, &parser, text);
			break;
		}
		root = yaml_document_get_root_node(&r.document);
		more = root != NULL;
		if (root && !*parsed)
			rc = read_root(&r, root);
		else if (root && !is_null(root))
			rc = fail(&r, root, NULL,
				  "a policy is one document, and here starts another");
		*parsed = true;
		yaml_document_delete(&r.document);
	}
	yaml_parser_delete(&parser);
	return rc;
}

int policy_read(sbx_policy *policy, const char *text, size_t length, sbx_error **err)
{
	sbx_error *first = NULL;
	bool parsed = false;
	int rc = read_yaml(policy, text, length, &parsed, err ? &first : NULL);
	json_t *json =
		rc < 0 && !parsed ? json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL) : NULL;
	char *plain;

	if (!json) {
		if (first)
			*err = first;
		return rc;
	}
	/* Some JSON is not YAML, such as an escaped surrogate pair; written out plainly, it is. */
	error_free(first);
	rc = json_finish(json, true, &plain, err);
	if (rc < 0)
		return rc;
	rc = read_yaml(policy, plain, strlen(plain), &parsed, err);
	free(plain);
	return rc;
}
