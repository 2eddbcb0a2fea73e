/* Building and reading text in memory. The caller frees a result that is not const. */
#pragma once

#include "cli/cli.h"

#define TEXT_BOM "\ufeff"

/* Declares a string that is freed at the end of its scope. */
#define AUTO_TEXT __attribute__((cleanup(text_free))) char
void text_free(char **text);

char *text_format(const char *format, ...) CLI_PRINTF(1);
/* Formats a line, and writes it escaped. */
#define cli_say(out, ...) cli_put_line(out, text_format(__VA_ARGS__))
/* Replaces *text, which may be NULL, with a longer one. */
void text_append(char **text, const char *more);
/* One word for any POSIX shell. Unlike cli_put_word(), it keeps every byte as it is. */
char *text_quoted(const char *word);
/* What cli_put_escaped() would write, but with any newlines kept if lines is set. */
char *text_escaped(const char *text, bool lines);
char *text_join_path(const char *folder, const char *name);
/* Whether a path without dots is the folder, or lies below it. */
bool text_is_within(const char *path, const char *folder);
char *text_of_cwd(void);
/* The policy's explanation as valid UTF-8, with no final newline. */
char *text_of_rules(void);

/* What follows start in string, or NULL if string starts otherwise. */
const char *text_after(const char *string, const char *start);
/* A member that is a string, or else otherwise. */
const char *text_member(const json_t *object, const char *key, const char *otherwise);
/* The length in bytes of the Unicode white space that string starts with, or ends with. */
size_t text_leading_space(const char *string);
size_t text_trailing_space(const char *string);
