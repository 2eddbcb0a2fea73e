#include "policy/document.h"

#include <stdio.h>

#include "util/array.h"
#include "util/json.h"

int node_line(const yaml_node_t *node)
{
	return (int)node->start_mark.line + 1;
}

bool node_is_map(const yaml_node_t *node)
{
	return node && node->type == YAML_MAPPING_NODE;
}

bool node_is_list(const yaml_node_t *node)
{
	return node && node->type == YAML_SEQUENCE_NODE;
}

size_t node_count(const yaml_node_t *node)
{
	if (node_is_list(node))
		return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
	if (node_is_map(node))
		return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
	return 0;
}

const char *node_text(const yaml_node_t *node)
{
	if (!node || node->type != YAML_SCALAR_NODE)
		return NULL;
	const char *text = (const char *)node->data.scalar.value;
	return strlen(text) == node->data.scalar.length ? text : NULL;
}

bool node_is_string(const yaml_node_t *node)
{
	return node_text(node) && node->data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

/* A lone ~ is YAML's null too, but whoever writes it in a policy means the home folder. */
bool node_is_null(const yaml_node_t *node)
{
	return node_text(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       strings_find(WORDS("", "null", "Null", "NULL"), node_text(node)) >= 0;
}

bool node_has_foreign_tag(const yaml_node_t *node)
{
	return strings_find(WORDS(YAML_STR_TAG, YAML_BOOL_TAG, YAML_INT_TAG, YAML_FLOAT_TAG,
				  YAML_NULL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG),
			    (const char *)node->tag) < 0;
}

const yaml_node_t *document_root(struct document *doc)
{
	return yaml_document_get_root_node(&doc->tree);
}

const yaml_node_t *document_item(struct document *doc, const yaml_node_t *node, size_t index)
{
	return yaml_document_get_node(
		&doc->tree, node_is_list(node) ? node->data.sequence.items.start[index]
					       : node->data.mapping.pairs.start[index].value);
}

const yaml_node_t *document_label(struct document *doc, const yaml_node_t *map, size_t index)
{
	return yaml_document_get_node(&doc->tree, map->data.mapping.pairs.start[index].key);
}

const yaml_node_t *document_find(struct document *doc, const yaml_node_t *map, const char *name)
{
	for (size_t i = 0; node_is_map(map) && i < node_count(map); i++)
		if (strings_equal(node_text(document_label(doc, map, i)), name))
			return document_item(doc, map, i);
	return NULL;
}

int document_check_keys(struct document *doc, const yaml_node_t *map, const char *section)
{
	AUTO_JSON seen = node_is_map(map) ? json_object() : NULL;

	for (size_t i = 0; node_is_map(map) && i < node_count(map); i++) {
		const yaml_node_t *label = document_label(doc, map, i);
		const char *name = node_text(label);

		if (name && json_object_get(seen, name))
			return document_fail(doc, label, NULL, "%s%s%.100s: duplicate key",
					     section ? section : "", section ? "." : "", name);
		if (name && json_object_set_new_nocheck(seen, name, json_null()) < 0)
			return error_nomem(doc->err);
	}
	return 0;
}

int document_count_entry(struct document *doc, const yaml_node_t *node, size_t bytes)
{
	if (++doc->entries > DOCUMENT_MOST_ENTRIES)
		return document_fail(doc, node, NULL, "more than 20000 entries in all lists");
	if ((doc->bytes += bytes) > DOCUMENT_MOST_BYTES)
		return document_fail(doc, node, NULL, "larger than 4 MiB once it is written out");
	return 0;
}

const char *document_excess(int tokens, int depth)
{
	if (tokens > DOCUMENT_MOST_TOKENS)
		return "more than 500000 tokens";
	return depth > DOCUMENT_MOST_DEPTH ? "nested more than 64 deep" : NULL;
}

struct scan {
	int depth, aliases;
	bool after_key;
	bool has_unquoted_key; /* so the text is not JSON */
};

/* YAML would take a JSON comment for the start of the next value, and so lose that value. */
static const char *check_scalar(struct scan *scan, const yaml_token_t *token)
{
	const char *text = (const char *)token->data.scalar.value;

	if (scan->has_unquoted_key || token->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return NULL;
	scan->has_unquoted_key = scan->after_key;
	if (text[0] != '/' || (text[1] != '/' && text[1] != '*'))
		return NULL;
	return "JSON has no // or /* comments; start one with #, or put quotes round a path";
}

/* The cause for refusing the text at this token, or NULL. */
static const char *check_token(struct scan *scan, const yaml_token_t *token)
{
	switch (token->type) {
	case YAML_BLOCK_SEQUENCE_START_TOKEN:
	case YAML_BLOCK_MAPPING_START_TOKEN:
	case YAML_FLOW_SEQUENCE_START_TOKEN:
	case YAML_FLOW_MAPPING_START_TOKEN:
		scan->depth++;
		return NULL;
	case YAML_BLOCK_END_TOKEN:
	case YAML_FLOW_SEQUENCE_END_TOKEN:
	case YAML_FLOW_MAPPING_END_TOKEN:
		scan->depth -= scan->depth > 0;
		return NULL;
	case YAML_ANCHOR_TOKEN:
	case YAML_ALIAS_TOKEN:
		return ++scan->aliases > DOCUMENT_MOST_ALIASES
			       ? "more than 1000 anchors and aliases"
			       : NULL;
	case YAML_TAG_DIRECTIVE_TOKEN:
		return "a policy has no use for %TAG";
	case YAML_SCALAR_TOKEN:
		return check_scalar(scan, token);
	default:
		return NULL;
	}
}

/*
 * libyaml's time grows with the square of the depth, of the anchors and of the %TAG lines, so they
 * are counted first. A syntax error is left to the parser, which cannot get past it either.
 */
static int check_tokens(struct document *doc, const char *text, size_t length)
{
	CLEANUP(yaml_parser_delete) yaml_parser_t parser = {0};
	yaml_token_type_t type = YAML_STREAM_START_TOKEN;
	struct scan scan = {0};
	yaml_token_t token;

	if (!yaml_parser_initialize(&parser))
		return error_nomem(doc->err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	for (int tokens = 1; type != YAML_STREAM_END_TOKEN; tokens++) {
		if (!yaml_parser_scan(&parser, &token) || token.type == YAML_NO_TOKEN)
			return parser.problem ? 0 : error_nomem(doc->err);
		scan.after_key = type == YAML_KEY_TOKEN;
		type = token.type;
		const int line = (int)token.start_mark.line + 1;
		const char *cause = check_token(&scan, &token);
		yaml_token_delete(&token);
		if (type == YAML_ANCHOR_TOKEN || type == YAML_ALIAS_TOKEN)
			doc->alias_line = line;
		if (cause || (cause = document_excess(tokens, scan.depth)))
			return policy_error(doc->policy, line, NULL, cause, doc->err);
	}
	return 0;
}

/* Names the usual cause of a syntax error, going by a part of libyaml's message. */
static const char *advice_for(const yaml_parser_t *parser)
{
	static const char quotes[] = " (put quotes round a value that starts with : or *)";
	static const char *const advice[][2] = {
		{"node content", quotes},
		{"alias", quotes},
		{"alphabetic", quotes},
		{"cannot start any token", " (such as a tab in the indent, or a ``` fence)"},
		{"mapping values",
		 " (check the indent, and that a plain space follows each colon)"},
	};

	if (parser->error == YAML_READER_ERROR)
		return " (save it as UTF-8, or as UTF-16 with a byte-order mark)";
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (strstr(parser->problem, advice[i][0]))
			return advice[i][1];
	return "";
}

/* For bytes that cannot be decoded, libyaml gives only an offset. */
static size_t line_at_offset(const yaml_parser_t *parser, const char *text)
{
	const size_t width = parser->encoding == YAML_UTF8_ENCODING ? 1 : 2;
	const bool is_big = parser->encoding == YAML_UTF16BE_ENCODING;
	bool after_return = false;
	size_t line = 1;

	for (size_t i = 0; i + width <= parser->problem_offset; i += width) {
		const bool is_return = memcmp(text + i, is_big ? "\0\r" : "\r", width) == 0;

		line += is_return ||
			(!after_return && memcmp(text + i, is_big ? "\0\n" : "\n", width) == 0);
		after_return = is_return;
	}
	return line;
}

static int syntax_error(struct document *doc, const yaml_parser_t *parser, const char *text)
{
	size_t line = parser->problem_mark.line + 1;
	char start[64] = "";

	if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
		return error_nomem(doc->err);
	if (parser->error == YAML_READER_ERROR)
		line = line_at_offset(parser, text);
	else if (parser->context && parser->context_mark.line + 1 != line)
		snprintf(start, sizeof(start), ", in what starts on line %zu",
			 parser->context_mark.line + 1);
	return policy_errorf(doc->policy, (int)line, NULL, doc->err,
			     "not valid YAML or JSON: %s%s%s", parser->problem, start,
			     advice_for(parser));
}

static int load_yaml(struct document *doc, const char *text, size_t length)
{
	CLEANUP(yaml_parser_delete) yaml_parser_t parser = {0};

	TRY(check_tokens(doc, text, length));
	if (!yaml_parser_initialize(&parser))
		return error_nomem(doc->err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	if (!yaml_parser_load(&parser, &doc->tree))
		return syntax_error(doc, &parser, text);
	for (;;) {
		CLEANUP(yaml_document_delete) yaml_document_t next = {0};

		if (!yaml_parser_load(&parser, &next))
			return syntax_error(doc, &parser, text);
		const yaml_node_t *root = yaml_document_get_root_node(&next);
		if (!root)
			return 0;
		if (!node_is_null(root))
			return document_fail(doc, root, NULL,
					     "a policy is one document, and here starts another");
	}
}

int document_load(struct document *doc, const char *text, size_t length)
{
	if (length > DOCUMENT_MOST_BYTES)
		return error_set(doc->err, SBX_EPOLICY, "%s is larger than 4 MiB",
				 doc->policy->file ? doc->policy->file : "the policy");
	const int is_json = document_load_json(doc, text, length);
	TRY(is_json);
	return is_json ? 0 : load_yaml(doc, text, length);
}

void document_clear(struct document *doc)
{
	yaml_document_delete(&doc->tree);
}
