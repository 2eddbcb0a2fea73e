#include "policy/neighbours.h"

#include <stdio.h>
#include <string.h>

/* Hosts use these words, which are a letter or two from a key. */
static const char *const ordinary_words[] = {"project", "projects", "product", "ready", "head",
					     "lead",	"real",	    "dead",    NULL};

/* Whether the key would take the value, and restrict a command by it. */
static bool reads_as_restriction(enum key key, const yaml_node_t *value)
{
	struct buf why = {0};
	int64_t number;
	bool parses;

	if (key_table[key].list)
		return key_restricts(key, 0);
	parses = node_text(value) && key_parse(key, node_text(value), &number, &why);
	buf_clear(&why);
	return parses && key_restricts(key, number);
}

static int check_entry(const sbx_policy *policy, struct document *doc, const char *name,
		       const yaml_node_t *label, const yaml_node_t *value)
{
	const int key = strings_find_any_case(ordinary_words, name) < 0 ? key_find_near(name) : -1;
	char cause[256];

	if (key < 0 || !reads_as_restriction((enum key)key, value))
		return 0;
	/* A second value for a key that the section has set is the host's own. */
	if (!key_table[key].list && policy_states(policy, (enum key)key))
		return 0;
	snprintf(cause, sizeof(cause),
		 "stands beside \"sandbox\", where it has no effect; indent it as \"%s\" to apply "
		 "it. If it is the host's own, %s",
		 key_table[key].name,
		 key_table[key].list ? "rename it" : "set that key in the section too");
	return document_fail(doc, label, name, cause);
}

static int check_members(const sbx_policy *policy, struct document *doc, const char *section,
			 const yaml_node_t *map)
{
	int rc = 0;

	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = document_node(doc, pair->key);
		char name[128];

		if (!node_text(label))
			continue;
		snprintf(name, sizeof(name), "%s.%s", section, node_text(label));
		rc = check_entry(policy, doc, name, label, document_node(doc, pair->value));
	}
	return rc;
}

static int check_neighbour(sbx_policy *policy, struct document *doc, const yaml_node_t *label,
			   const yaml_node_t *value)
{
	const char *name = node_text(label);
	int key, rc;

	if (!name)
		return 0;
	if (strncmp(name, "sandbox.", strlen("sandbox.")) == 0)
		return document_fail(doc, label, name, "indent it under \"sandbox\" to apply it");
	rc = check_entry(policy, doc, name, label, value);
	if (rc == 0 && value->type == YAML_MAPPING_NODE)
		rc = check_members(policy, doc, name, value);
	key = key_find(name);
	if (rc < 0 || key == KEY_VERSION || key == KEY_DEBUG || (key < 0 && !key_is_section(name)))
		return rc;
	if (!strv_addf(&policy->warnings,
		       "line %d: %s: stands beside \"sandbox\", so it is not part of the policy",
		       node_line(label), name))
		return error_nomem(doc->err);
	return 0;
}

int neighbours_check(sbx_policy *policy, struct document *doc, const yaml_node_t *map)
{
	int rc = 0;

	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++)
		rc = check_neighbour(policy, doc, document_node(doc, pair->key),
				     document_node(doc, pair->value));
	return rc;
}
