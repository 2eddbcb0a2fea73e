/*
 * document_load_json(): Jansson checks the text and decodes its strings. Jansson's values keep
 * neither their lines, nor the spelling of a number, nor a repeated key, so the tree is built by
 * stepping through the checked text.
 */
#include <errno.h>
#include <string.h>

#include "policy/document.h"
#include "util/ascii.h"
#include "util/json.h"

struct cursor {
	const char *start, *at, *end; /* the current token lies between start and at */
	int line, depth, tokens;
};

static bool next_token(struct cursor *cursor)
{
	const char *at = cursor->at, *const end = cursor->end;

	for (; at < end && char_is_in(*at, BLANKS); at++)
		cursor->line += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
	if (at == end)
		return false;
	cursor->start = at++;
	if (*cursor->start == '"') {
		while (at < end && *at++ != '"')
			at += at[-1] == '\\' && at < end;
	} else if (!char_is_in(*cursor->start, "{}[],:")) {
		while (at < end && !char_is_in(*at, "{}[],:\"" BLANKS))
			at++;
	}
	cursor->at = at;
	cursor->depth += char_is_in(*cursor->start, "{[") - char_is_in(*cursor->start, "}]");
	cursor->tokens++;
	return true;
}

static int add_node(yaml_document_t *tree, const struct cursor *cursor)
{
	const size_t length = (size_t)(cursor->at - cursor->start);

	if (*cursor->start == '{')
		return yaml_document_add_mapping(tree, NULL, YAML_FLOW_MAPPING_STYLE);
	if (*cursor->start == '[')
		return yaml_document_add_sequence(tree, NULL, YAML_FLOW_SEQUENCE_STYLE);
	if (*cursor->start != '"')
		return yaml_document_add_scalar(tree, NULL, (yaml_char_t *)cursor->start,
						(int)length, YAML_PLAIN_SCALAR_STYLE);
	AUTO_JSON string = json_parse(cursor->start, length, JSON_ALLOW_NUL, &(json_error_t){0});
	if (!string)
		return 0;
	return yaml_document_add_scalar(tree, NULL, (yaml_char_t *)json_string_value(string),
					(int)json_string_length(string),
					YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

/* Adds the value that starts at the current token. Gives its index, or 0 without memory. */
static int add_value(yaml_document_t *tree, struct cursor *cursor)
{
	const char kind = *cursor->start;
	const int node = add_node(tree, cursor);
	int label = 0, item;

	if (!node)
		return 0;
	yaml_document_get_node(tree, node)->start_mark.line = (size_t)cursor->line - 1;
	yaml_document_get_node(tree, node)->end_mark.line = (size_t)cursor->line - 1;
	while (char_is_in(kind, "{[") && next_token(cursor) && !char_is_in(*cursor->start, "}]")) {
		if (char_is_in(*cursor->start, ",:"))
			continue;
		if (!(item = add_value(tree, cursor)) ||
		    (kind == '[' && !yaml_document_append_sequence_item(tree, node, item)) ||
		    (label && !yaml_document_append_mapping_pair(tree, node, label, item)))
			return 0;
		label = kind == '{' && !label ? item : 0;
	}
	return node;
}

int document_load_json(struct document *doc, const char *text, size_t length)
{
	const size_t mark = length >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
	const char *const start = text + mark, *excess = NULL;
	struct cursor cursor = {.at = start, .end = text + length, .line = 1}, ahead = cursor;
	json_error_t error;

	if (!next_token(&ahead) || *ahead.start != '{')
		return 0;
	/* Jansson is shown only the part that is within the limits. */
	while (!excess && next_token(&ahead))
		excess = document_excess(ahead.tokens, ahead.depth);
	AUTO_JSON root = json_parse(start, (size_t)(ahead.at - start),
				    JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
	if (!root && errno == ENOMEM)
		return error_nomem(doc->err);
	if (excess && (root || error.position >= ahead.at - start))
		return policy_error(doc->policy, ahead.line, NULL, excess, doc->err);
	if (!root)
		return 0;
	if (!yaml_document_initialize(&doc->tree, NULL, NULL, NULL, 1, 1) || !next_token(&cursor) ||
	    !add_value(&doc->tree, &cursor))
		return error_nomem(doc->err);
	return 1;
}
