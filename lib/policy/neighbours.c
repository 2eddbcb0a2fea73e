#include "policy/neighbours.h"

#include <stdio.h>

#include "util/ascii.h"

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

static int check_entry(struct document *doc, const char *name, const yaml_node_t *map, size_t index)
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

static int check_members(struct document *doc, const char *section, const yaml_node_t *map)
{
	for (size_t i = 0; node_is_map(map) && i < node_count(map); i++) {
		const char *member = node_text(document_label(doc, map, i));
		char name[128];

		if (member && snprintf(name, sizeof(name), "%s.%s", section, member) > 0)
			TRY(check_entry(doc, name, map, i));
	}
	return 0;
}

int neighbours_check(struct document *doc, const yaml_node_t *map)
{
	for (size_t i = 0; i < node_count(map); i++) {
		const yaml_node_t *label = document_label(doc, map, i);
		const char *name = node_text(label);

		if (!name)
			continue;
		if (string_starts(name, "sandbox."))
			return document_fail(doc, label, name,
					     "indent it under \"sandbox\" to apply it");
		TRY(check_entry(doc, name, map, i));
		TRY(check_members(doc, name, document_item(doc, map, i)));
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
