/* policy_read(): from a YAML or JSON document to keys and values. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "policy/import/import.h"
#include "util/ascii.h"

enum {
	NAMES_BACKEND = 1 << 0,
	OF_BUILD_WORKER = 1 << 1,
	IS_LEVEL = 1 << 2,
	IS_SHARE = 1 << 3, /* of a CPU, which is best effort */
	IN_MEGABYTES = 1 << 4,
	INVERTED = 1 << 5,
	IS_SWITCH = 1 << 6,
	UNUSED = 1 << 7,
};

struct alias {
	const char *name;
	int key;
	unsigned int traits;
	const char *only; /* the one value that this row is for, or NULL */
	const char *means;
};

/* The spellings that other programs' configuration files use in their `sandbox:` section. */
static const struct alias alias_table[] = {
	{"level", KEY_BACKEND, NAMES_BACKEND | IS_LEVEL, "auto", "strongest"},
	{"level", KEY_BACKEND, NAMES_BACKEND | IS_LEVEL, NULL, NULL},
	{"mode", KEY_BACKEND, NAMES_BACKEND, "docker", "docker"},
	{"mode", KEY_BACKEND, NAMES_BACKEND, "python", "auto"},
	{"enabled", -1, IS_SWITCH, NULL, NULL},
	{"binary_path", -1, OF_BUILD_WORKER | UNUSED, NULL, NULL},
	{"network_isolation", KEY_NETWORK, OF_BUILD_WORKER | INVERTED, NULL, NULL},
	{"writable_paths", KEY_WRITE, 0, NULL, NULL},
	{"docker_image", KEY_DOCKER_IMAGE, 0, NULL, NULL},
	{"memory_limit", KEY_MEMORY, 0, NULL, NULL},
	{"resources.memory", KEY_MEMORY, 0, NULL, NULL},
	{"cpu_limit", KEY_CPUS, IS_SHARE, NULL, NULL},
	{"resources.cpu", KEY_CPUS, IS_SHARE, NULL, NULL},
	{"max_file_size_mb", KEY_FILE_SIZE, IN_MEGABYTES, NULL, NULL},
	{"max_cpu_seconds", KEY_CPU_TIME, 0, NULL, NULL},
	{"kill_delay", KEY_KILL_DELAY, 0, NULL, NULL},
	{"preset", KEY_PRESET, 0, NULL, NULL},
	{"timeout", KEY_TIMEOUT, 0, NULL, NULL},
	{0},
};

/* What the aliases in one section add up to. */
struct aliases {
	bool under_execution;
	unsigned int seen;	 /* the traits of the aliases that were seen */
	bool spelled[KEY_COUNT]; /* the key was set through an alias */
	bool disabled;
};

/* Gives NULL if the name is no alias. value is NULL unless the entry is plain text. */
static const struct alias *alias_find(const char *name, const char *value)
{
	for (const struct alias *alias = alias_table; alias->name; alias++)
		if (strcmp(alias->name, name) == 0 &&
		    (!alias->only || (value && strcasecmp(alias->only, value) == 0)))
			return alias;
	return NULL;
}

static int alias_put(sbx_policy *policy, struct aliases *aliases, const struct alias *alias,
		     const char *value, int line, sbx_error **err)
{
	AUTO_BUF text = {0};
	int64_t on = 0;

	if (alias->traits & UNUSED)
		return policy_warn(policy, err, "line %d: %s: libsbx does not need it", line,
				   alias->name);
	if (alias->traits & (IS_SWITCH | INVERTED) && !key_parse(KEY_NETWORK, value, &on, &text))
		return policy_error(policy, line, alias->name, buf_text(&text), err);
	if (alias->traits & IS_SWITCH) {
		aliases->disabled = !on;
		return 0;
	}
	if (alias->traits & INVERTED)
		value = on ? "off" : "on";
	buf_addf(&text, "%s%s", alias->means ? alias->means : value,
		 alias->traits & IN_MEGABYTES ? "M" : "");
	if (text.failed)
		return error_nomem(err);
	TRY(policy_put(policy, (enum key)alias->key, buf_text(&text), line, err));
	if (alias->traits & IS_SHARE)
		policy->best_effort |= BIT(GUARANTEE_CPUS);
	return 0;
}

/*
 * The other program's own switch governs its own settings. A rule in our words stays, so that it
 * is enforced or refused like any other. Returns whether anything was set aside.
 */
static bool set_aside(sbx_policy *policy, const struct aliases *aliases, enum key first,
		      enum key last)
{
	bool any = false;

	for (enum key key = first; key <= last; key++)
		if (aliases->spelled[key]) {
			policy_unset(policy, key);
			any = true;
		}
	return any;
}

/* Applies what only holds once the whole section has been read. */
static int alias_finish(sbx_policy *policy, const struct aliases *aliases, sbx_error **err)
{
	int64_t backend = policy_number(policy, KEY_BACKEND) - CHOOSE_NAMED;
	bool is_worker = aliases->seen & OF_BUILD_WORKER ||
			 (aliases->under_execution && !(aliases->seen & NAMES_BACKEND));

	if (aliases->disabled) {
		/* Among such settings, `network` is the other program's word as much as ours. */
		if (set_aside(policy, aliases, 0, KEY_COUNT - 1))
			policy_unset(policy, KEY_NETWORK);
		TRY(policy_put(policy, KEY_BACKEND, "none", 0, err));
		policy->origin.switched_off = true;
		return 0;
	}
	if (aliases->seen & IS_LEVEL && backend == SBX_BACKEND_NONE)
		set_aside(policy, aliases, KEY_PRESET, KEY_OPEN_FILES);
	if (!is_worker || policy_states(policy, KEY_HOSTNAME) || backend == SBX_BACKEND_NONE ||
	    backend == SBX_BACKEND_ULIMIT || policy_number(policy, KEY_MODE) >= MODE_FULL_ACCESS)
		return 0;
	return policy_put(policy, KEY_HOSTNAME, "localhost", 0, err);
}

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
	const int key =
		alias ? alias->key : policy_find_key(doc->policy, node_line(label), name, doc->err);

	if (alias)
		aliases->seen |= alias->traits;
	if (alias && key >= 0)
		aliases->spelled[key] = true;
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
		if (!section &&
		    (key_is_section(name) || (aliases && strcmp(name, "resources") == 0)))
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
