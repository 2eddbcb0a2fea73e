/* SPDX-License-Identifier: MIT */
/* Assertions about errors, text, lists and JSON. What is returned lasts until the test ends. */
#ifndef TESTS_EXPECT_H
#define TESTS_EXPECT_H

#include <jansson.h>
#include <sbx.h>
#include <string.h>

#include "support.h"

/* These two supply the variable: OK(sbx_spec_set_cwd(spec, "src", &err)). */
#define OK(call)                                                                                   \
	do {                                                                                       \
		sbx_error *err = NULL;                                                             \
		require_ok((call), &err);                                                          \
	} while (0)

/* The call must fail with code, and a message that holds each of the words that follow. */
#define FAILS(call, code, ...)                                                                     \
	do {                                                                                       \
		sbx_error *err = NULL;                                                             \
		check_failure((call), &err, (code), ARGV(__VA_ARGS__), #call);                     \
	} while (0)
void check_failure(int returned, sbx_error **err, int code, const char *const *words,
		   const char *call);

#define assert_contains(text, part) check_part((text), (part), true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_part((text), (part), false, __FILE__, __LINE__)
void check_part(const char *text, const char *part, bool wanted, const char *file, int line);

/* Skips the test if the program is not in PATH, and in CI fails it. */
void need_program(const char *name);

bool listed(const char *const *list, const char *text);
/* The list's members, each followed by a newline. */
const char *as_lines(const char *const *list);
/* The variable's value, or NULL. It must not be there twice. */
const char *value_in(const char *const *envp, const char *name);

/* The text must be one JSON object and nothing else. */
json_t *parse_object(const char *text);
/* A member that must be there, and the same written as compact JSON. */
json_t *member(const json_t *object, const char *key);
const char *member_json(const json_t *object, const char *key);
/* A member that must be a string. */
const char *member_text(const json_t *object, const char *key);

#endif
