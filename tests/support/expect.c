/* SPDX-License-Identifier: MIT */
#include "expect.h"

#include <stdlib.h>

void check_failure(int returned, sbx_error **err, int code, const char *const *words,
		   const char *call)
{
	const char *message = *err ? sbx_error_message(*err) : "no error";

	ck_assert_msg(returned == code, "%s: expected %s, got %d: %s", call, sbx_error_name(code),
		      returned, message);
	ck_assert_msg(*err && *message, "%s: no message", call);
	ck_assert_int_eq(sbx_error_code(*err), code);
	for (; *words; words++)
		ck_assert_msg(strstr(message, *words), "%s: no \"%s\" in: %s", call, *words,
			      message);
	sbx_error_free(*err);
}

void check_part(const char *text, const char *part, bool wanted, const char *file, int line)
{
	ck_assert_msg(text && (strstr(text, part) != NULL) == wanted, "%s:%d: %s \"%s\" in: %s",
		      file, line, wanted ? "no" : "unwanted", part, text ? text : "NULL");
}

bool listed(const char *const *list, const char *text)
{
	while (*list && strcmp(*list, text) != 0)
		list++;
	return *list != NULL;
}

const char *as_lines(const char *const *list)
{
	const char *lines = "";

	for (; *list; list++)
		lines = format("%s%s\n", lines, *list);
	return lines;
}

const char *value_in(const char *const *envp, const char *name)
{
	size_t length = strlen(name);
	const char *value = NULL;

	for (; *envp; envp++) {
		if (strncmp(*envp, name, length) != 0 || (*envp)[length] != '=')
			continue;
		ck_assert_msg(!value, "%s is there twice", name);
		value = *envp + length + 1;
	}
	return value;
}

static void release_json(void *json)
{
	json_decref(json);
}

json_t *parse_object(const char *text)
{
	json_error_t error = {0};
	json_t *object = json_loads(text, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);

	ck_assert_msg(json_is_object(object), "not a JSON object (%s): %s", error.text, text);
	return defer(release_json, object);
}

json_t *member(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	ck_assert_msg(value, "no member \"%s\"", key);
	return value;
}

const char *member_json(const json_t *object, const char *key)
{
	return defer(free, json_dumps(member(object, key), JSON_ENCODE_ANY | JSON_COMPACT));
}

const char *member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(member(object, key));

	ck_assert_msg(text, "\"%s\" is no string: %s", key, member_json(object, key));
	return text;
}

void need_program(const char *name)
{
	if (run_command(UNCONFINED, "", SHELL(format("command -v %s", name))).status == 0)
		return;
	ck_assert_msg(!in_ci(), "%s is missing", name);
	skip("%s is missing", name);
}
