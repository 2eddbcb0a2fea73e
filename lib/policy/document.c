#include "policy/document.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "policy/respell.h"
#include "util/array.h"

int node_line(const yaml_node_t *node)
{
	return (int)node->start_mark.line + 1;
}

const char *node_text(const yaml_node_t *node)
{
	const char *text =
		node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;

	return text && strlen(text) == node->data.scalar.length ? text : NULL;
}

/* A bare ~ is YAML's null too, but whoever writes it in a policy means the home folder. */
bool node_is_null(const yaml_node_t *node)
{
	static const char *const spellings[] = {"", "null", "Null", "NULL", NULL};

	return node_text(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	       strings_find(spellings, node_text(node)) >= 0;
}

bool node_has_foreign_tag(const yaml_node_t *node)
{
	static const char *const known[] = {YAML_STR_TAG,   YAML_BOOL_TAG, YAML_INT_TAG,
					    YAML_FLOAT_TAG, YAML_NULL_TAG, YAML_SEQ_TAG,
					    YAML_MAP_TAG,   NULL};

	return strings_find(known, (const char *)node->tag) < 0;
}

const yaml_node_t *document_root(struct document *doc)
{
	return yaml_document_get_root_node(&doc->tree);
}

const yaml_node_t *document_node(struct document *doc, int index)
{
	return yaml_document_get_node(&doc->tree, index);
}

const yaml_node_t *document_find(struct document *doc, const yaml_node_t *map, const char *name)
{
	if (!map || map->type != YAML_MAPPING_NODE)
		return NULL;
	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     pair < map->data.mapping.pairs.top; pair++)
		if (strings_equal(node_text(document_node(doc, pair->key)), name))
			return document_node(doc, pair->value);
	return NULL;
}

int document_fail(struct document *doc, const yaml_node_t *node, const char *key, const char *cause)
{
	return policy_error(doc->policy, node_line(node), key, cause, doc->err);
}

int document_check_keys(struct document *doc, const yaml_node_t *map, const char *section)
{
	json_t *seen;
	int rc = 0;

	if (!map || map->type != YAML_MAPPING_NODE)
		return 0;
	if (!(seen = json_object()))
		return error_nomem(doc->err);
	for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
	     rc == 0 && pair < map->data.mapping.pairs.top; pair++) {
		const yaml_node_t *label = document_node(doc, pair->key);
		const char *name = node_text(label);
		char whole[128];

		if (name && json_object_get(seen, name)) {
			snprintf(whole, sizeof(whole), "%s%s%s", section ? section : "",
				 section ? "." : "", name);
			rc = document_fail(doc, label, whole, "duplicate key");
		} else if (name && json_object_set_new_nocheck(seen, name, json_null()) < 0) {
			rc = error_nomem(doc->err);
		}
	}
	json_decref(seen);
	return rc;
}

int document_take_entry(struct document *doc, const yaml_node_t *node, size_t bytes)
{
	if (++doc->entries > DOCUMENT_MOST_ENTRIES)
		return document_fail(doc, node, NULL, "more than 20000 entries in all lists");
	if ((doc->bytes += bytes) > DOCUMENT_MOST_BYTES)
		return document_fail(doc, node, NULL, "larger than 4 MiB once it is written out");
	return 0;
}

struct survey {
	int depth, tokens, aliases;
	bool after_key;
	bool has_bare_key; /* so it is not JSON */
};

/* YAML would take it for the start of the next value, and so lose that value. */
static bool is_json_comment(struct survey *s, const yaml_token_t *token)
{
	const char *text = (const char *)token->data.scalar.value;

	if (s->has_bare_key || token->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return false;
	s->has_bare_key = s->after_key;
	return text[0] == '/' && (text[1] == '/' || text[1] == '*');
}

/* The cause for refusing the text at this token, or NULL. */
static const char *survey_token(struct survey *s, const yaml_token_t *token)
{
	if (++s->tokens > DOCUMENT_MOST_TOKENS)
		return "more than 500000 tokens";
	switch (token->type) {
	case YAML_BLOCK_SEQUENCE_START_TOKEN:
	case YAML_BLOCK_MAPPING_START_TOKEN:
	case YAML_FLOW_SEQUENCE_START_TOKEN:
	case YAML_FLOW_MAPPING_START_TOKEN:
		return ++s->depth > DOCUMENT_MOST_DEPTH ? "nested more than 64 deep" : NULL;
	case YAML_BLOCK_END_TOKEN:
	case YAML_FLOW_SEQUENCE_END_TOKEN:
	case YAML_FLOW_MAPPING_END_TOKEN:
		s->depth -= s->depth > 0;
		return NULL;
	case YAML_ANCHOR_TOKEN:
	case YAML_ALIAS_TOKEN:
		return ++s->aliases > DOCUMENT_MOST_ALIASES ? "more than 1000 anchors and aliases"
							    : NULL;
	case YAML_TAG_DIRECTIVE_TOKEN:
		return "a policy has no use for %TAG";
	case YAML_SCALAR_TOKEN:
		return is_json_comment(s, token) ? "JSON has no // or /* comments; start one with "
						   "#, or put quotes round a path"
						 : NULL;
	default:
		return NULL;
	}
}

/*
 * libyaml's time grows with the square of the depth, of the anchors and of the %TAG lines, so they
 * are counted first. A syntax error is left to the parser, which cannot get past it either.
 */
static int survey(struct document *doc, const char *text, size_t length)
{
	yaml_token_type_t type = YAML_STREAM_START_TOKEN;
	const char *cause = NULL;
	struct survey s = {0};
	yaml_parser_t parser;
	yaml_token_t token;
	int line = 0, rc;

	if (!yaml_parser_initialize(&parser))
		return error_nomem(doc->err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	while (!cause && type != YAML_STREAM_END_TOKEN && type != YAML_NO_TOKEN &&
	       yaml_parser_scan(&parser, &token)) {
		s.after_key = type == YAML_KEY_TOKEN;
		type = token.type;
		line = (int)token.start_mark.line + 1;
		cause = survey_token(&s, &token);
		if (type == YAML_ANCHOR_TOKEN || type == YAML_ALIAS_TOKEN)
			doc->alias_line = line;
		yaml_token_delete(&token);
	}
	if (cause)
		rc = policy_error(doc->policy, line, NULL, cause, doc->err);
	else
		rc = type == YAML_STREAM_END_TOKEN || parser.problem ? 0 : error_nomem(doc->err);
	yaml_parser_delete(&parser);
	return rc;
}

/* What people most often did, by a part of libyaml's words for it. */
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
	char cause[320], start[64] = "";

	if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
		return error_nomem(doc->err);
	if (parser->error == YAML_READER_ERROR)
		line = line_at_offset(parser, text);
	else if (parser->context && parser->context_mark.line + 1 != line)
		snprintf(start, sizeof(start), ", in what starts on line %zu",
			 parser->context_mark.line + 1);
	snprintf(cause, sizeof(cause), "not valid YAML or JSON: %s%s%s", parser->problem, start,
		 advice_for(parser));
	return policy_error(doc->policy, (int)line, NULL, cause, doc->err);
}

static int refuse_more(struct document *doc, yaml_parser_t *parser, const char *text)
{
	int rc = 0;

	for (bool more = true; rc == 0 && more;) {
		const yaml_node_t *root;
		yaml_document_t next;

		if (!yaml_parser_load(parser, &next))
			return syntax_error(doc, parser, text);
		root = yaml_document_get_root_node(&next);
		more = root != NULL;
		if (root && !node_is_null(root))
			rc = document_fail(doc, root, NULL,
					   "a policy is one document, and here starts another");
		yaml_document_delete(&next);
	}
	return rc;
}

static int parse(struct document *doc, const char *text, size_t length)
{
	yaml_parser_t parser;
	int rc;

	if (!yaml_parser_initialize(&parser))
		return error_nomem(doc->err);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
	rc = yaml_parser_load(&parser, &doc->tree) ? refuse_more(doc, &parser, text)
						   : syntax_error(doc, &parser, text);
	yaml_parser_delete(&parser);
	return rc;
}

int document_load(struct document *doc, const char *text, size_t length)
{
	struct buf yaml = {0};
	int rc;

	if (length > DOCUMENT_MOST_BYTES)
		return error_set(doc->err, SBX_EPOLICY, "%s is larger than 4 MiB",
				 doc->policy->file ? doc->policy->file : "the policy");
	rc = survey(doc, text, length);
	if (rc == 0 && respell_json(text, length, &yaml)) {
		text = yaml.data;
		length = yaml.length;
		rc = yaml.failed ? error_nomem(doc->err) : survey(doc, text, length);
	}
	if (rc == 0)
		rc = parse(doc, text, length);
	buf_clear(&yaml);
	return rc;
}

void document_clear(struct document *doc)
{
	yaml_document_delete(&doc->tree);
}
