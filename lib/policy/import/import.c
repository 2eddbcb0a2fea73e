/* What the importers share: checking JSON members, and storing their values under our keys. */
#include "policy/import/import.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* field is MEMBER or SECTION.MEMBER. */
static int line_of_field(struct document *doc, const char *field)
{
	const yaml_node_t *root = document_root(doc), *node = document_find(doc, root, field);
	const char *dot = strchr(field, '.');
	char section[32];

	if (!node && dot) {
		snprintf(section, sizeof(section), "%.*s", (int)(dot - field), field);
		node = document_find(doc, document_find(doc, root, section), dot + 1);
	}
	return node_line(node ? node : root);
}

int import_fail(struct importer *im, const char *field, const char *format, ...)
{
	const bool is_codex = im->policy->origin.format == FORMAT_CODEX;
	char cause[640];
	const int length = snprintf(cause, sizeof(cause), "%.100s: ", field);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause + length, sizeof(cause) - (size_t)length, format, arguments);
	va_end(arguments);
	return policy_error(im->policy, line_of_field(im->doc, field),
			    is_codex ? "Codex policy" : "sandbox-runtime settings", cause, im->err);
}

int import_warn(struct importer *im, const char *field, const char *text)
{
	return strv_addf(&im->policy->warnings, "%s: %s", field, text) ? 0 : error_nomem(im->err);
}

static bool holds_only_texts(const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!json_is_string(json_array_get(list, i)))
			return false;
	return json_is_array(list);
}

/* NULL if the value has that shape, and otherwise what was expected. */
static const char *check_shape(const json_t *value, enum shape shape)
{
	switch (shape) {
	case SHAPE_SWITCH:
		return json_is_boolean(value) ? NULL : "true or false";
	case SHAPE_NUMBER:
		return json_is_integer(value) ? NULL : "a whole number";
	case SHAPE_TEXT:
		return json_is_string(value) ? NULL : "a string";
	case SHAPE_TEXTS:
		return holds_only_texts(value) ? NULL : "a list of strings";
	case SHAPE_OBJECT:
		return json_is_object(value) ? NULL : "an object";
	default:
		return NULL;
	}
}

int import_check_members(struct importer *im, const char *section, json_t *object,
			 const struct member *members)
{
	const char *name, *expected;
	json_t *value;

	json_object_foreach (object, name, value) {
		const struct member *member = members;
		char field[128];

		while (member->name && strcmp(member->name, name) != 0)
			member++;
		snprintf(field, sizeof(field), "%s%s", section, name);
		if (!member->name)
			return import_fail(im, field,
					   "libsbx has no counterpart for this setting, and cannot "
					   "tell that it restricts nothing");
		if ((expected = check_shape(value, member->shape)))
			return import_fail(im, field, "expected %s", expected);
	}
	return 0;
}

int import_put(struct importer *im, const char *field, enum key key, const char *text)
{
	struct buf why = {0};
	int64_t number;
	int rc = key_parse(key, text, &number, &why) ? policy_put(im->policy, key, text, 0, im->err)
						     : import_fail(im, field, "%s", buf_text(&why));

	buf_clear(&why);
	return rc;
}

static bool climbs_back(const char *path)
{
	bool named = false;

	for (size_t length; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		if (length == 2 && strncmp(path, "..", 2) == 0 && named)
			return true;
		named |= length > 2 || strspn(path, ".") < length;
	}
	return false;
}

int import_put_path(struct importer *im, const char *field, enum key key, const char *path)
{
	size_t length = strlen(path);
	struct buf text = {0};
	int rc;

	if (path[0] == ':')
		return import_fail(im, field,
				   "\"%.100s\": this format has no named sets. For a file that "
				   "really has this name, write \"./%.100s\"",
				   path, path);
	/* They cancel the name before it, where we would follow that name if it is a link. */
	if (climbs_back(path))
		return import_fail(im, field, "\"%.100s\": write the path without \"..\" inside",
				   path);
	/* A final slash would have us create the folder. */
	while (length > 1 && path[length - 1] == '/')
		length--;
	buf_addf(&text, "%.*s", (int)length, path);
	rc = text.failed ? error_nomem(im->err) : import_put(im, field, key, buf_text(&text));
	buf_clear(&text);
	return rc;
}

int import_read(sbx_policy *policy, enum format format, struct document *doc)
{
	struct importer im = {policy, doc, doc->err};
	json_t *root = NULL;
	int rc = import_json(doc, &root);

	policy->origin.format = format;
	if (rc == 0)
		rc = format == FORMAT_CODEX ? import_codex(&im, root) : import_runtime(&im, root);
	json_decref(root);
	return rc;
}
