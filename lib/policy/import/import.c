#include "policy/import/import.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/ascii.h"

const yaml_node_t *import_find(struct document *doc, const char *field)
{
	const yaml_node_t *root = document_root(doc), *node = document_find(doc, root, field);
	const char *dot = strchr(field, '.');
	char section[32];

	if (node || !dot)
		return node;
	snprintf(section, sizeof(section), "%.*s", (int)(dot - field), field);
	return document_find(doc, document_find(doc, root, section), dot + 1);
}

/* Whether the node is that word, without quotes. */
static bool is_word(const yaml_node_t *node, const char *word)
{
	return strings_equal(node_text(node), word) &&
	       node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* Whether the node is a number that is written with only those characters. */
static bool is_number(const yaml_node_t *node, const char *characters)
{
	const char *text = node_text(node);

	if (!text || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return false;
	text += *text == '-';
	return char_is_in(*text, DIGITS) && !text[strspn(text, characters)];
}

bool import_is_true(struct document *doc, const char *field)
{
	return is_word(import_find(doc, field), "true");
}

const char *import_entry(struct document *doc, const char *field, size_t index)
{
	const yaml_node_t *list = import_find(doc, field);

	return index < node_count(list) ? node_text(document_item(doc, list, index)) : NULL;
}

int import_fail(struct document *doc, const char *field, const char *format, ...)
{
	const bool is_codex = doc->policy->origin.format == FORMAT_CODEX;
	const yaml_node_t *node = import_find(doc, field);
	va_list arguments;
	char cause[640];

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return document_fail(doc, node ? node : document_root(doc),
			     is_codex ? "Codex policy" : "sandbox-runtime settings", "%.100s: %s",
			     field, cause);
}

/* NULL if the value has that shape, and otherwise what was expected. */
static const char *check_shape(struct document *doc, const yaml_node_t *value, enum shape shape)
{
	size_t strings = 0;

	switch (shape) {
	case SHAPE_SWITCH:
		return is_word(value, "true") || is_word(value, "false") ? NULL : "true or false";
	case SHAPE_NUMBER:
		return is_number(value, DIGITS) ? NULL : "a whole number";
	case SHAPE_TEXT:
		return node_is_string(value) ? NULL : "a string";
	case SHAPE_TEXTS:
		for (size_t i = 0; i < node_count(value); i++)
			strings += node_is_string(document_item(doc, value, i));
		return node_is_list(value) && strings == node_count(value) ? NULL
									   : "a list of strings";
	case SHAPE_OBJECT:
		return node_is_map(value) ? NULL : "an object";
	default:
		return NULL;
	}
}

int import_check_members(struct document *doc, const char *section, const struct member *members)
{
	const yaml_node_t *object = section ? import_find(doc, section) : document_root(doc);

	for (size_t i = 0; i < node_count(object); i++) {
		const char *name = node_text(document_label(doc, object, i)), *expected;
		const struct member *member = members;
		char field[128];

		while (member->name && strcmp(member->name, name) != 0)
			member++;
		snprintf(field, sizeof(field), "%s%s%s", section ? section : "", section ? "." : "",
			 name);
		if (!member->name)
			return import_fail(doc, field,
					   "libsbx has no counterpart for this setting, and cannot "
					   "tell that it restricts nothing");
		if ((expected = check_shape(doc, document_item(doc, object, i), member->shape)))
			return import_fail(doc, field, "expected %s", expected);
	}
	return 0;
}

int import_put(struct document *doc, const char *field, enum key key, const char *text)
{
	AUTO_BUF why = {0};

	if (!key_parse(key, text, &(int64_t){0}, &why))
		return import_fail(doc, field, "%s", buf_text(&why));
	return policy_put(doc->policy, key, text, 0, doc->err);
}

static bool climbs_back(const char *path)
{
	bool named = false;

	for (size_t length; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		if (length == 2 && string_starts(path, "..") && named)
			return true;
		named |= length > 2 || strspn(path, ".") < length;
	}
	return false;
}

int import_put_path(struct document *doc, const char *field, enum key key, const char *path)
{
	size_t length = strlen(path);
	AUTO_BUF text = {0};

	if (path[0] == ':')
		return import_fail(doc, field,
				   "\"%.100s\": this format has no named sets. For a file that "
				   "really has this name, write \"./%.100s\"",
				   path, path);
	/* The other sandboxes cancel the name before "..", where libsbx may follow a link. */
	if (climbs_back(path))
		return import_fail(doc, field, "\"%.100s\": write the path without \"..\" inside",
				   path);
	/* A final slash would make libsbx create the folder. */
	while (length > 1 && path[length - 1] == '/')
		length--;
	buf_add(&text, path, length);
	return text.failed ? error_nomem(doc->err) : import_put(doc, field, key, buf_text(&text));
}

/*
 * JSON with comments, or in UTF-16, is read by the YAML parser, so values are held to JSON's types
 * here. There are no aliases, so the document's limit on depth bounds the recursion.
 */
static int check_json(struct document *doc, const yaml_node_t *node, const char *name)
{
	if (node_has_foreign_tag(node))
		return document_fail(doc, node, name, "not valid JSON: it has no tags");
	if (node->type == YAML_SCALAR_NODE && !node_text(node))
		return document_fail(doc, node, name, "the value holds a NUL");
	if (node_text(node) && !node_is_string(node) && !is_number(node, DIGITS ".eE+-") &&
	    !is_word(node, "true") && !is_word(node, "false") && !is_word(node, "null"))
		return document_fail(doc, node, name,
				     "not valid JSON: %.60s: expected true, false, a number or "
				     "text in double quotes",
				     node_text(node));
	TRY(document_check_keys(doc, node, name));
	for (size_t i = 0; i < node_count(node); i++) {
		const yaml_node_t *label = node_is_map(node) ? document_label(doc, node, i) : NULL;
		const yaml_node_t *item = document_item(doc, node, i);

		if (!label)
			TRY(document_count_entry(doc, item, 0));
		else if (!node_text(label))
			return document_fail(doc, label, name, "expected the name of a member");
		TRY(check_json(doc, item, label ? node_text(label) : name));
	}
	return 0;
}

enum format import_format(struct document *doc)
{
	if (import_find(doc, "type"))
		return FORMAT_CODEX;
	if (import_find(doc, "filesystem") || node_is_map(import_find(doc, "network")))
		return FORMAT_RUNTIME;
	return FORMAT_OURS;
}

int import_read(struct document *doc)
{
	if (doc->alias_line)
		return policy_error(doc->policy, doc->alias_line, NULL,
				    "not valid JSON: it has no anchors or aliases", doc->err);
	TRY(check_json(doc, document_root(doc), NULL));
	doc->policy->origin.format = import_format(doc);
	return import_format(doc) == FORMAT_CODEX ? import_codex(doc) : import_runtime(doc);
}
