/* policy_read(): from a YAML or JSON document to keys and values. */
#include <stdio.h>
#include <string.h>

#include "policy/alias.h"
#include "policy/document.h"
#include "policy/import/import.h"
#include "policy/neighbours.h"

struct reader {
	sbx_policy *policy;
	struct document doc;
	bool in_section; /* of a host's file, where aliases apply */
	struct aliases aliases;
	sbx_error **err;
};

static int fail(struct reader *r, const yaml_node_t *node, const char *key, const char *cause)
{
	return document_fail(&r->doc, node, key, cause);
}

static const yaml_node_t *node_at(struct reader *r, int index)
{
	return document_node(&r->doc, index);
}

static int put(struct reader *r, enum key key, const char *text, const yaml_node_t *node)
{
	int rc = key_table[key].list ? document_take_entry(&r->doc, node, strlen(text)) : 0;

	return rc < 0 ? rc : policy_put(r->policy, key, text, node_line(node), r->err);
}

static int refuse_tag(struct reader *r, const char *name, const yaml_node_t *node)
{
	return node_has_foreign_tag(node)
		       ? fail(r, node, name,
			      "tags are not supported; put quotes round a value that starts with !")
		       : 0;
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
	const yaml_node_t *source = document_find(&r->doc, map, "source");
	const yaml_node_t *target = document_find(&r->doc, map, "target");
	const yaml_node_t *writable = document_find(&r->doc, map, "writable");
	struct buf text = {0};
	int64_t on = false;
	int rc = document_check_keys(&r->doc, map, "mounts");

	if (rc < 0 || (source && (rc = refuse_tag(r, "mounts", source)) < 0) ||
	    (target && (rc = refuse_tag(r, "mounts", target)) < 0))
		return rc;
	if (!source || !node_text(source) || !target || !node_text(target) ||
	    map->data.mapping.pairs.top - map->data.mapping.pairs.start != (writable ? 3 : 2) ||
	    (writable &&
	     !(node_text(writable) && key_parse(KEY_NETWORK, node_text(writable), &on, &text)))) {
		rc = fail(r, map, "mounts",
			  "expected source, target, and perhaps writable: true or false");
	} else {
		add_mount_path(&text, node_text(source), ":");
		add_mount_path(&text, node_text(target), on ? ":rw" : "");
		rc = text.failed ? error_nomem(r->err) : put(r, KEY_MOUNTS, text.data, map);
	}
	buf_clear(&text);
	return rc;
}

static int need_scalar(struct reader *r, const char *name, const yaml_node_t *node)
{
	if (node_has_foreign_tag(node) || (node_text(node) && !node_is_null(node)))
		return refuse_tag(r, name, node);
	return fail(r, node, name,
		    node->type == YAML_SCALAR_NODE && !node_is_null(node)
			    ? "the value holds a NUL"
			    : "expected a single value");
}

/* The slips that only YAML's own syntax shows. key_parse() finds the others. */
static const char *find_slip(const yaml_node_t *node, bool is_whole_list)
{
	const yaml_scalar_style_t style = node->data.scalar.style;
	const char *text = node_text(node);

	if (style == YAML_SINGLE_QUOTED_SCALAR_STYLE || style == YAML_DOUBLE_QUOTED_SCALAR_STYLE)
		return NULL;
	if (node->start_mark.line != node->end_mark.line && strpbrk(text, " \n"))
		return "the value runs over several lines; write a list as [a, b] or with \"- \" "
		       "before each entry";
	if (is_whole_list && (strstr(text, ", ") || (strchr(text, ',') && !strchr(text, '{'))))
		return "write a list as [a, b] or with \"- \" before each entry, or put quotes "
		       "round one value";
	return strstr(text, "// ") || strstr(text, " //") || strstr(text, "/* ") == text
		       ? "a comment starts with #; put quotes round a value that holds // or /*"
		       : NULL;
}

static int read_scalar(struct reader *r, enum key key, const yaml_node_t *node, bool is_whole_list)
{
	const char *slip;
	int rc;

	if (key_table[key].refused == -1 && !node_text(node))
		return fail(r, node, key_table[key].name, "not supported by this release");
	if (key == KEY_MOUNTS && node->type == YAML_MAPPING_NODE)
		return read_mount(r, node);
	rc = need_scalar(r, key_table[key].name, node);
	if (rc == 0 && key_table[key].type != TYPE_ASSIGNMENT &&
	    (slip = find_slip(node, is_whole_list)))
		rc = fail(r, node, key_table[key].name, slip);
	return rc < 0 ? rc : put(r, key, node_text(node), node);
}

static int read_assignments(struct reader *r, enum key key, const yaml_node_t *map)
{
	int rc = document_check_keys(&r->doc, map, key_table[key].name);

	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *name = node_at(r, pair->key), *value = node_at(r, pair->value);
		struct buf text = {0};

		if (!node_text(name) || strchr(node_text(name), '=') || !node_text(value))
			return fail(r, name, key_table[key].name, "expected NAME: VALUE");
		if ((rc = refuse_tag(r, key_table[key].name, value)) < 0)
			return rc;
		buf_addf(&text, "%s=%s", node_text(name), node_text(value));
		rc = text.failed ? error_nomem(r->err) : put(r, key, text.data, name);
		buf_clear(&text);
	}
	return rc;
}

static int read_value(struct reader *r, enum key key, const yaml_node_t *node)
{
	int rc = refuse_tag(r, key_table[key].name, node);

	if (rc < 0)
		return rc;
	if (key_table[key].type == TYPE_ASSIGNMENT && node->type == YAML_MAPPING_NODE)
		rc = read_assignments(r, key, node);
	else if (key_table[key].list && node->type == YAML_SEQUENCE_NODE)
		for (const yaml_node_item_t *item = node->data.sequence.items.start;
		     rc == 0 && item < node->data.sequence.items.top; item++)
			rc = read_scalar(r, key, node_at(r, *item), false);
	else if (!key_table[key].list || !node_is_null(node))
		rc = read_scalar(r, key, node, key_table[key].list);
	r->policy->settings[key].stated = true;
	return rc;
}

static int read_entry(struct reader *r, const char *name, const yaml_node_t *label,
		      const yaml_node_t *value)
{
	const struct alias *alias = r->in_section ? alias_find(name, node_text(value)) : NULL;
	int key = alias ? alias_meet(&r->aliases, alias)
			: policy_find_key(r->policy, node_line(label), name, r->err);
	int rc;

	if (key >= 0 && policy_states(r->policy, (enum key)key))
		return fail(r, label, name, "duplicate key");
	if (!alias)
		return key < 0 ? key : read_value(r, (enum key)key, value);
	if (key >= 0 && key_table[key].list)
		return read_value(r, (enum key)key, value);
	rc = need_scalar(r, name, value);
	return rc < 0 ? rc
		      : alias_put(r->policy, &r->aliases, alias, node_text(value), node_line(value),
				  r->err);
}

/* Recurses once at most, since no section holds another. */
static int read_map(struct reader *r, const char *section, const yaml_node_t *map)
{
	int rc = document_check_keys(&r->doc, map, section);

	if (rc < 0 || (rc = refuse_tag(r, section, map)) < 0 || node_is_null(map))
		return rc;
	if (map->type != YAML_MAPPING_NODE)
		return fail(r, map, section, "expected keys with values, as in \"key: value\"");
	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = node_at(r, pair->key), *value = node_at(r, pair->value);
		char name[128];

		if (!node_text(label))
			return fail(r, label, section, "expected the name of a key");
		if (strcmp(node_text(label), "<<") == 0)
			return fail(r, label, section, "<< is not supported; write the keys out");
		snprintf(name, sizeof(name), "%s%s%s", section ? section : "", section ? "." : "",
			 node_text(label));
		if (!section && (key_is_section(name) || (r->in_section && alias_is_section(name))))
			rc = read_map(r, name, value);
		else
			rc = read_entry(r, name, label, value);
	}
	return rc;
}

/* Other programs' formats are JSON, and so quote their names. */
static bool is_json_object(struct reader *r, const yaml_node_t *root)
{
	if (root->type != YAML_MAPPING_NODE || root->data.mapping.style != YAML_FLOW_MAPPING_STYLE)
		return false;
	for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
	     pair < root->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = node_at(r, pair->key);

		if (node_text(label) && label->data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE)
			return true;
	}
	return false;
}

/* By members that no policy of ours has. */
static enum format format_of(struct reader *r, const yaml_node_t *root)
{
	const yaml_node_t *network = document_find(&r->doc, root, "network");

	if (!is_json_object(r, root))
		return FORMAT_OURS;
	if (document_find(&r->doc, root, "type"))
		return FORMAT_CODEX;
	if (document_find(&r->doc, root, "filesystem") ||
	    (network && network->type == YAML_MAPPING_NODE))
		return FORMAT_RUNTIME;
	return FORMAT_OURS;
}

/* Before any other key, since a later format's new ones would be taken for mistakes. */
static int read_policy(struct reader *r, const yaml_node_t *map)
{
	const yaml_node_t *version = document_find(&r->doc, map, "version");
	const char *text = version ? node_text(version) : NULL;
	char cause[128];

	if (!text || node_is_null(version) ||
	    key_find_choice(key_table[KEY_VERSION].choices, text) >= 0)
		return read_map(r, NULL, map);
	snprintf(cause, sizeof(cause), "this release of libsbx reads format 1, and not \"%.40s\"",
		 text);
	return fail(r, version, "version", cause);
}

static int read_root(struct reader *r, const yaml_node_t *root)
{
	const yaml_node_t *section = document_find(&r->doc, root, "sandbox"), *holder = root;
	const yaml_node_t *execution = document_find(&r->doc, root, "execution");
	const yaml_node_t *nested = document_find(&r->doc, execution, "sandbox");
	int rc;

	if ((rc = document_check_keys(&r->doc, root, NULL)) < 0 ||
	    (rc = document_check_keys(&r->doc, execution, "execution")) < 0)
		return rc;
	if (is_json_object(r, root) && (rc = import_refuse_claude(&r->doc, root)) < 0)
		return rc;
	if (section && nested)
		return fail(r, nested, "sandbox", "stands both at the top and under execution");
	if (execution && nested) {
		section = nested;
		holder = execution;
	}
	if (!section && format_of(r, root) != FORMAT_OURS)
		return import_read(r->policy, format_of(r, root), &r->doc);
	if (!section)
		return read_policy(r, root);
	r->in_section = true;
	r->aliases.under_execution = nested;
	rc = read_policy(r, section);
	if (rc == 0)
		rc = neighbours_check(r->policy, &r->doc, root);
	if (rc == 0 && holder != root)
		rc = neighbours_check(r->policy, &r->doc, holder);
	return rc < 0 ? rc : alias_finish(r->policy, &r->aliases, r->err);
}

int policy_read(sbx_policy *policy, const char *text, size_t length, sbx_error **err)
{
	struct reader r = {.policy = policy, .doc = {.policy = policy, .err = err}, .err = err};
	int rc = document_load(&r.doc, text, length);

	if (rc == 0 && document_root(&r.doc))
		rc = read_root(&r, document_root(&r.doc));
	document_clear(&r.doc);
	return rc;
}
