/* Adding a grant to the text of a policy. The parser only says where, so all else stays as it is.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "cli/run/terminal.h"

struct edit {
	const char *text, *body; /* the second follows any byte order mark */
	const char *newline;
	yaml_document_t tree;
	bool is_json, is_list;
	bool is_spelled; /* the value is YAML already, and gets a line of its own if it can */
	const char *key;
	char *value; /* as it is to be written */
};

/* A mark counts characters. */
static const char *at(const struct edit *e, yaml_mark_t mark)
{
	const char *place = e->body;

	for (size_t i = 0; i < mark.index && *place; i++)
		for (place++; ((unsigned char)*place & 0xc0) == 0x80;)
			place++;
	return place;
}

/* Frees the addition. */
static char *splice(const struct edit *e, const char *from, const char *to, char *addition)
{
	char *text = text_format("%.*s%s%s", (int)(from - e->text), e->text, addition, to);

	free(addition);
	return text;
}

static bool is_a(const yaml_node_t *node, yaml_node_type_t type)
{
	return node && node->type == type;
}

static const char *scalar(const yaml_node_t *node)
{
	return is_a(node, YAML_SCALAR_NODE) ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
	const char *text = scalar(node);

	return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static bool is_flow(const yaml_node_t *node)
{
	return is_a(node, YAML_MAPPING_NODE)
		       ? node->data.mapping.style == YAML_FLOW_MAPPING_STYLE
		       : node->data.sequence.style == YAML_FLOW_SEQUENCE_STYLE;
}

/* Gives the value, and stores its key unless label is NULL. */
static yaml_node_t *find(struct edit *e, const yaml_node_t *map, const char *name,
			 yaml_node_t **label)
{
	if (!is_a(map, YAML_MAPPING_NODE))
		return NULL;
	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     pair < map->data.mapping.pairs.top; pair++) {
		yaml_node_t *key = yaml_document_get_node(&e->tree, pair->key);

		if (!scalar(key) || strcmp(scalar(key), name) != 0)
			continue;
		if (label)
			*label = key;
		return yaml_document_get_node(&e->tree, pair->value);
	}
	return NULL;
}

/* The last item or value, or NULL. *start is the node with which its entry starts. */
static yaml_node_t *last_of(struct edit *e, const yaml_node_t *node, yaml_node_t **start)
{
	if (is_a(node, YAML_SEQUENCE_NODE) &&
	    node->data.sequence.items.top > node->data.sequence.items.start)
		return *start = yaml_document_get_node(&e->tree, node->data.sequence.items.top[-1]);
	if (!is_a(node, YAML_MAPPING_NODE) ||
	    node->data.mapping.pairs.top == node->data.mapping.pairs.start)
		return NULL;
	*start = yaml_document_get_node(&e->tree, node->data.mapping.pairs.top[-1].key);
	return yaml_document_get_node(&e->tree, node->data.mapping.pairs.top[-1].value);
}

/* A block's own end lies beyond the comments that follow it. An alias leads back to its anchor. */
static const char *end_of_block(struct edit *e, const yaml_node_t *node)
{
	yaml_node_t *start, *last;

	while (!scalar(node) && !is_flow(node) && (last = last_of(e, node, &start))) {
		if (last <= node || last < start)
			return at(e, (start > node && start != last ? start : node)->end_mark);
		node = last;
	}
	return at(e, node->end_mark);
}

/* Puts a line after the one in which place lies, unless that has just ended. Frees the line. */
static char *add_line(const struct edit *e, const char *place, size_t indent, char *line)
{
	if (place > e->body && place[-1] != '\n') {
		place += strcspn(place, "\n");
		place += *place == '\n';
	}
	const bool is_open = place > e->body && place[-1] != '\n';
	char *addition = text_format("%s%*s%s%s", is_open ? e->newline : "", (int)indent, "", line,
				     is_open ? "" : e->newline);

	free(line);
	return splice(e, place, place, addition);
}

/* Follows the last entry, on a line of its own if that has one. */
static char *add_to_flow(struct edit *e, const yaml_node_t *node, const char *entry)
{
	yaml_node_t *start;
	const yaml_node_t *last = last_of(e, node, &start);
	const char *close = at(e, node->end_mark) - 1;

	if (!last)
		return splice(e, close, close, text_format("%s", entry));
	const char *end = last > node && last >= start ? at(e, last->end_mark) : close;
	const char *line = at(e, start->start_mark) - start->start_mark.column;
	const size_t indent = strspn(line, " \t"), gap = strcspn(end, "\r\n");

	if (indent != start->start_mark.column || end + gap > close)
		return splice(
			e, end, end,
			indent == start->start_mark.column && end != close
				? text_format(",%s%.*s%s", e->newline, (int)indent, line, entry)
				: text_format(", %s", entry));
	/* A comment stays with its entry. */
	const bool has_comma = end[strspn(end, " \t")] == ',';

	return splice(e, end, end + gap,
		      text_format("%s%.*s%s%.*s%s%s", has_comma ? "" : ",", (int)gap, end,
				  e->newline, (int)indent, line, entry, has_comma ? "," : ""));
}

/* NULL unless the text is UTF-8. */
static char *quote(const char *text)
{
	json_auto_t *string = json_string(text);

	return json_dumps(string, JSON_ENCODE_ANY);
}

static char *spell(const struct edit *e, const char *value)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";

	return e->is_json || value[strspn(value, plain)] ? quote(value) : text_format("%s", value);
}

static char *add_to_value(struct edit *e, const yaml_node_t *node)
{
	const char *start = at(e, node->start_mark), *end = at(e, node->end_mark);

	if (!e->is_list || is_null(node))
		return splice(e, start, end,
			      text_format(e->is_list ? "%s[%s]" : "%s%s", start == end ? " " : "",
					  e->value));
	if (scalar(node)) {
		AUTO_TEXT *old = spell(e, scalar(node));

		return splice(e, start, end,
			      text_format("[%s, %s]%s", old, e->value,
					  end[-1] == '\n' ? e->newline : ""));
	}
	if (is_flow(node))
		return add_to_flow(e, node, e->value);
	return add_line(e, end_of_block(e, node), node->start_mark.column,
			text_format("- %s", e->value));
}

/* label is the key of a section, or NULL at the top. */
static char *add_key(struct edit *e, const yaml_node_t *map, const yaml_node_t *label)
{
	const char *marks = e->is_json ? "\"" : "";
	const bool as_block =
		e->is_spelled && e->is_list && is_a(map, YAML_MAPPING_NODE) && !is_flow(map);
	AUTO_TEXT *entry =
		as_block ? text_format("%s:%s%*s  - %s", e->key, e->newline,
				       (int)map->start_mark.column, "", e->value)
			 : text_format("%s%s%s: %s%s%s", marks, e->key, marks,
				       e->is_list ? "[" : "", e->value, e->is_list ? "]" : "");

	if (is_a(map, YAML_MAPPING_NODE) && is_flow(map))
		return add_to_flow(e, map, entry);
	if (is_a(map, YAML_MAPPING_NODE))
		return add_line(e, end_of_block(e, map), map->start_mark.column,
				text_format("%s", entry));
	if (map && *scalar(map))
		return splice(e, at(e, map->start_mark), at(e, map->end_mark),
			      text_format("{%s}", entry));
	return add_line(e, label ? at(e, map->end_mark) : e->text + strlen(e->text),
			label ? label->start_mark.column + 2 : 0, text_format("%s", entry));
}

static bool is_shared(const struct edit *e, const yaml_node_t *node)
{
	return node && *at(e, node->start_mark) == '&';
}

static char *add(struct edit *e, const char *value, const char **why)
{
	yaml_node_t *root = yaml_document_get_root_node(&e->tree), *label = NULL;
	yaml_node_t *map = find(e, root, "sandbox", &label);

	if (!map)
		map = find(e, find(e, root, "execution", NULL), "sandbox", &label);
	if (!map)
		map = root;
	const bool is_foreign = find(e, map, "filesystem", NULL) ||
				(map == root && find(e, map, "type", NULL)) ||
				is_a(find(e, map, "network", NULL), YAML_MAPPING_NODE);
	AUTO_TEXT *first = text_format("%.*s", (int)strcspn(e->key, "."), e->key);
	yaml_node_t *section = find(e, map, e->key, NULL) ? NULL : find(e, map, first, NULL);

	if (is_a(section, YAML_MAPPING_NODE) && !is_shared(e, map)) {
		map = section;
		e->key += strlen(first) + 1;
	}
	const yaml_node_t *old = find(e, map, e->key, NULL);

	e->is_json = is_a(root, YAML_MAPPING_NODE) && is_flow(root);
	if (is_foreign)
		*why = "it is in another program's format";
	else if (is_shared(e, map) || is_shared(e, old))
		*why = "the place has an anchor, so other entries may share it";
	else if ((map && !is_a(map, YAML_MAPPING_NODE) && !is_null(map)) ||
		 is_a(old, YAML_MAPPING_NODE))
		*why = "it has no place for that key";
	else if (!(e->value = e->is_spelled ? text_format("%s", value) : spell(e, value)))
		*why = "the name is not UTF-8";
	else
		return old ? add_to_value(e, old) : add_key(e, map, label);
	return NULL;
}

static char *edit(struct edit e, const char *value, const char **why)
{
	yaml_parser_t parser;
	char *added = NULL;

	e.body = text_after(e.text, TEXT_BOM) ? text_after(e.text, TEXT_BOM) : e.text;
	e.newline = strstr(e.text, "\r\n") ? "\r\n" : "\n";
	if (!yaml_parser_initialize(&parser))
		cli_need(NULL);
	yaml_parser_set_input_string(&parser, (const unsigned char *)e.body, strlen(e.body));
	*why = "its layout cannot be kept";
	if (yaml_parser_load(&parser, &e.tree)) {
		added = add(&e, value, why);
		yaml_document_delete(&e.tree);
	}
	yaml_parser_delete(&parser);
	free(e.value);
	return added;
}

static bool takes_list(const char *key)
{
	AUTO_TEXT *text = text_format("%s: []", key);
	sbx_policy *policy = NULL;
	const int rc = sbx_policy_parse(text, &policy, NULL);

	sbx_policy_free(policy);
	if (rc == SBX_ENOMEM)
		cli_need(NULL);
	return rc == 0;
}

char *policy_text_add(const char *text, const char *grant, const char **why)
{
	AUTO_TEXT *key = text_format("%.*s", (int)strcspn(grant, "="), grant);

	return edit((struct edit){.text = text, .is_list = takes_list(key), .key = key},
		    grant + strlen(key) + 1, why);
}

char *policy_text_put(const char *text, const char *key, const char *yaml, const char **why)
{
	return edit(
		(struct edit){
			.text = text, .is_list = takes_list(key), .is_spelled = true, .key = key},
		yaml, why);
}
