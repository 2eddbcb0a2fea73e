/* policy_read(): from a YAML or JSON document to keys and values. */
#include <stdio.h>
#include <string.h>

#include "policy/alias.h"
#include "policy/import/import.h"
#include "util/ascii.h"

static int put(struct document *doc, enum key key, const char *text, const yaml_node_t *node)
{
	if (key_table[key].list)
		TRY(document_count_entry(doc, node, strlen(text)));
	return policy_put(doc->policy, key, text, node_line(node), doc->err);
}

static int refuse_tag(struct document *doc, const char *name, const yaml_node_t *node)
{
	if (!node || !node_has_foreign_tag(node))
		return 0;
	return document_fail(doc, node, name,
			     "tags are not supported; put quotes round a value that starts with !");
}

static void add_mount_path(struct buf *text, const char *path, const char *after)
{
	for (; *path; path++)
		buf_addf(text, "%s%c", strchr(":\\", *path) ? "\\" : "", *path);
	buf_addf(text, "%s", after);
}

/* Stores a mount that is written as a map in the form that --set takes. */
static int read_mount(struct document *doc, const yaml_node_t *map)
{
	const yaml_node_t *source = document_find(doc, map, "source");
	const yaml_node_t *target = document_find(doc, map, "target");
	const yaml_node_t *writable = document_find(doc, map, "writable");
	const int on = node_text(writable) ? key_parse_switch(node_text(writable)) : -1;
	AUTO_BUF text = {0};

	TRY(document_check_keys(doc, map, "mounts"));
	TRY(refuse_tag(doc, "mounts", source));
	TRY(refuse_tag(doc, "mounts", target));
	if (!node_text(source) || !node_text(target) || node_count(map) != (on < 0 ? 2U : 3U))
		return document_fail(
			doc, map, "mounts",
			"expected source, target, and perhaps writable: true or false");
	add_mount_path(&text, node_text(source), ":");
	add_mount_path(&text, node_text(target), on == 1 ? ":rw" : "");
	return text.failed ? error_nomem(doc->err) : put(doc, KEY_MOUNTS, text.data, map);
}

static int need_scalar(struct document *doc, const char *name, const yaml_node_t *node)
{
	TRY(refuse_tag(doc, name, node));
	if (node->type != YAML_SCALAR_NODE || node_is_null(node))
		return document_fail(doc, node, name, "expected a single value");
	return node_text(node) ? 0 : document_fail(doc, node, name, "the value holds a NUL");
}

/* Stores {env, hosts} as one NAME@HOST for each host. */
static int read_credential(struct document *doc, const yaml_node_t *map)
{
	const char *const key = key_table[KEY_CREDENTIALS].name;
	const yaml_node_t *name = document_find(doc, map, "env");
	const yaml_node_t *hosts = document_find(doc, map, "hosts");
	const size_t count = node_is_list(hosts) ? node_count(hosts) : hosts != NULL;

	TRY(document_check_keys(doc, map, key));
	TRY(refuse_tag(doc, key, hosts));
	if (!name || !count || node_count(map) != 2)
		return document_fail(doc, map, key,
				     "expected env, with a variable's name, and a list of hosts");
	TRY(need_scalar(doc, key, name));
	for (size_t i = 0; i < count; i++) {
		const yaml_node_t *host =
			node_is_list(hosts) ? document_item(doc, hosts, i) : hosts;
		AUTO_BUF text = {0};

		TRY(need_scalar(doc, key, host));
		buf_addf(&text, "%s@%s", node_text(name), node_text(host));
		TRY(text.failed ? error_nomem(doc->err)
				: put(doc, KEY_CREDENTIALS, text.data, host));
	}
	return 0;
}

/* Finds the slips that only YAML's own syntax shows. key_parse() finds the others. */
static const char *find_slip(const yaml_node_t *node, bool is_whole_list)
{
	const char *text = node_text(node);

	if (node_is_string(node) || node->data.scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE)
		return NULL;
	if (node->start_mark.line != node->end_mark.line && strpbrk(text, " \n"))
		return "the value runs over several lines; write a list as [a, b] or with \"- \" "
		       "before each entry";
	if (is_whole_list && (strstr(text, ", ") || (strchr(text, ',') && !strchr(text, '{'))))
		return "write a list as [a, b] or with \"- \" before each entry, or put quotes "
		       "round one value";
	if (strstr(text, "// ") || strstr(text, " //") || string_starts(text, "/* "))
		return "a comment starts with #; put quotes round a value that holds // or /*";
	return NULL;
}

static int read_item(struct document *doc, enum key key, const yaml_node_t *node,
		     bool is_whole_list)
{
	if (key == KEY_MOUNTS && node_is_map(node))
		return read_mount(doc, node);
	if (key == KEY_CREDENTIALS && node_is_map(node))
		return read_credential(doc, node);
	TRY(need_scalar(doc, key_table[key].name, node));
	const char *slip = find_slip(node, is_whole_list);
	if (slip && key_table[key].type != TYPE_ASSIGNMENT)
		return document_fail(doc, node, key_table[key].name, "%s", slip);
	return put(doc, key, node_text(node), node);
}

static int read_assignments(struct document *doc, enum key key, const yaml_node_t *map)
{
	TRY(document_check_keys(doc, map, key_table[key].name));
	for (size_t i = 0; i < node_count(map); i++) {
		const yaml_node_t *name = document_label(doc, map, i);
		const yaml_node_t *value = document_item(doc, map, i);
		AUTO_BUF text = {0};

		if (!node_text(name) || strchr(node_text(name), '=') || !node_text(value))
			return document_fail(doc, name, key_table[key].name,
					     "expected NAME: VALUE");
		TRY(refuse_tag(doc, key_table[key].name, value));
		buf_addf(&text, "%s=%s", node_text(name), node_text(value));
		TRY(text.failed ? error_nomem(doc->err) : put(doc, key, text.data, name));
	}
	return 0;
}

static int read_value(struct document *doc, enum key key, const yaml_node_t *node)
{
	const struct key_info *info = &key_table[key];

	TRY(refuse_tag(doc, info->name, node));
	doc->policy->settings[key].stated = true;
	if (info->type == TYPE_ASSIGNMENT && node_is_map(node))
		return read_assignments(doc, key, node);
	if (!info->list || !(node_is_list(node) || node_is_null(node)))
		return read_item(doc, key, node, info->list);
	for (size_t i = 0; i < node_count(node); i++)
		TRY(read_item(doc, key, document_item(doc, node, i), false));
	return 0;
}

/* aliases is NULL, here and below, except in the `sandbox` section of a host's file. */
static int read_entry(struct document *doc, struct aliases *aliases, const char *name,
		      const yaml_node_t *label, const yaml_node_t *value)
{
	const struct alias *alias = aliases ? alias_find(name, node_text(value)) : NULL;
	const int key = alias ? alias_mark_seen(aliases, alias)
			      : policy_find_key(doc->policy, node_line(label), name, doc->err);

	if (key >= 0 && policy_states(doc->policy, (enum key)key))
		return document_fail(doc, label, name, "duplicate key");
	if (!alias || (key >= 0 && key_table[key].list))
		return key < 0 ? key : read_value(doc, (enum key)key, value);
	TRY(need_scalar(doc, name, value));
	return alias_put(doc->policy, aliases, alias, node_text(value), node_line(value), doc->err);
}

/* Recurses once at most, since no section holds another. */
static int read_map(struct document *doc, struct aliases *aliases, const char *section,
		    const yaml_node_t *map)
{
	TRY(document_check_keys(doc, map, section));
	TRY(refuse_tag(doc, section, map));
	if (!node_is_map(map) && !node_is_null(map))
		return document_fail(doc, map, section,
				     "expected keys with values, as in \"key: value\"");
	for (size_t i = 0; i < node_count(map); i++) {
		const yaml_node_t *label = document_label(doc, map, i);
		char name[128];

		if (!node_text(label))
			return document_fail(doc, label, section, "expected the name of a key");
		if (strcmp(node_text(label), "<<") == 0)
			return document_fail(doc, label, section,
					     "<< is not supported; write the keys out");
		snprintf(name, sizeof(name), "%s%s%s", section ? section : "", section ? "." : "",
			 node_text(label));
		if (!section && (key_is_section(name) || (aliases && alias_is_section(name))))
			TRY(read_map(doc, aliases, name, document_item(doc, map, i)));
		else
			TRY(read_entry(doc, aliases, name, label, document_item(doc, map, i)));
	}
	return 0;
}

/* The version is checked first, since a later format's new keys would be taken for mistakes. */
static int read_policy(struct document *doc, struct aliases *aliases, const yaml_node_t *map)
{
	const yaml_node_t *version = document_find(doc, map, "version");
	const char *text = node_text(version);

	if (!text || node_is_null(version) ||
	    key_find_choice(key_table[KEY_VERSION].choices, text) >= 0)
		return read_map(doc, aliases, NULL, map);
	return document_fail(doc, version, "version",
			     "this release of libsbx reads format 1, and not \"%.40s\"", text);
}

/* Hosts use these words, which are a letter or two from a key. */
static const char *const *const ordinary_words =
	WORDS("project", "projects", "product", "ready", "head", "lead", "real", "dead");

/* Whether the key would take the value, and restrict a command by it. */
static bool reads_as_restriction(enum key key, const char *value)
{
	AUTO_BUF why = {0};
	int64_t number = 0;

	return (key_table[key].list || (value && key_parse(key, value, &number, &why))) &&
	       key_restricts(key, number);
}

static int check_neighbour(struct document *doc, const char *name, const yaml_node_t *map,
			   size_t index)
{
	const int key = strings_find_any_case(ordinary_words, name) < 0 ? key_find_near(name) : -1;

	if (key < 0 || !reads_as_restriction(key, node_text(document_item(doc, map, index))))
		return 0;
	/* A second value for a key that the section has set is the host's own. */
	if (!key_table[key].list && policy_states(doc->policy, key))
		return 0;
	return document_fail(doc, document_label(doc, map, index), name,
			     "stands beside \"sandbox\", where it has no effect; indent it as "
			     "\"%s\" to apply it. If it is the host's own, %s",
			     key_table[key].name,
			     key_table[key].list ? "rename it" : "set that key in the section too");
}

/* The entries beside `sandbox:` are the host's own, unless a rule has lost its indent. */
static int check_neighbours(struct document *doc, const yaml_node_t *map)
{
	for (size_t i = 0; i < node_count(map); i++) {
		const yaml_node_t *label = document_label(doc, map, i);
		const yaml_node_t *value = document_item(doc, map, i);
		const char *name = node_text(label);
		char whole[128];

		if (!name)
			continue;
		if (string_starts(name, "sandbox."))
			return document_fail(doc, label, name,
					     "indent it under \"sandbox\" to apply it");
		TRY(check_neighbour(doc, name, map, i));
		for (size_t j = 0; node_is_map(value) && j < node_count(value); j++) {
			const char *member = node_text(document_label(doc, value, j));

			if (member && snprintf(whole, sizeof(whole), "%s.%s", name, member) > 0)
				TRY(check_neighbour(doc, whole, value, j));
		}
		const int key = key_find(name);
		if (key == KEY_VERSION || key == KEY_DEBUG || (key < 0 && !key_is_section(name)))
			continue;
		TRY(policy_warn(
			doc->policy, doc->err,
			"line %d: %s: stands beside \"sandbox\", so it is not part of the policy",
			node_line(label), name));
	}
	return 0;
}

/* Other programs' formats are JSON, and so quote their names. */
static bool is_json_object(struct document *doc, const yaml_node_t *root)
{
	if (!node_is_map(root) || root->data.mapping.style != YAML_FLOW_MAPPING_STYLE)
		return false;
	for (size_t i = 0; i < node_count(root); i++)
		if (node_is_string(document_label(doc, root, i)))
			return true;
	return false;
}

static int read_root(struct document *doc, const yaml_node_t *root)
{
	const yaml_node_t *section = document_find(doc, root, "sandbox");
	const yaml_node_t *execution = document_find(doc, root, "execution");
	const yaml_node_t *nested = document_find(doc, execution, "sandbox");
	struct aliases aliases = {.under_execution = nested};

	TRY(document_check_keys(doc, root, NULL));
	TRY(document_check_keys(doc, execution, "execution"));
	if (is_json_object(doc, root))
		TRY(import_refuse_claude(doc, root));
	if (section && nested)
		return document_fail(doc, nested, "sandbox",
				     "stands both at the top and under execution");
	if (!section && !nested)
		return is_json_object(doc, root) && import_format(doc) != FORMAT_OURS
			       ? import_read(doc)
			       : read_policy(doc, NULL, root);
	TRY(read_policy(doc, &aliases, nested ? nested : section));
	TRY(check_neighbours(doc, root));
	if (nested)
		TRY(check_neighbours(doc, execution));
	return alias_finish(doc->policy, &aliases, doc->err);
}

int policy_read(sbx_policy *policy, const char *text, size_t length, sbx_error **err)
{
	CLEANUP(document_clear) struct document doc = {.policy = policy, .err = err};

	TRY(document_load(&doc, text, length));
	return document_root(&doc) ? read_root(&doc, document_root(&doc)) : 0;
}
