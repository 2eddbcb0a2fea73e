/* Building text in memory. These exit on failure, and the caller frees what they return. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include "cli/cli.h"

#define TEXT_BOM "\ufeff"

/* It must stay where it is from text_open() to text_close(). */
struct text {
	const struct cli *cli;
	FILE *out;
	char *bytes;
	size_t length;
};

void text_open(struct text *text, const struct cli *cli);
void text_add(struct text *text, const char *bytes, size_t length);
void text_put(struct text *text, const char *string);
/* Whether the word needs no quotes in a shell. */
bool text_is_plain(const char *word);
/* One word for any POSIX shell. Unlike cli_put_word(), it keeps every byte as it is. */
void text_put_quoted(struct text *text, const char *word);
char *text_close(struct text *text);

char *text_join_path(const struct cli *cli, const char *folder, const char *name);

/* What follows start in string, or NULL if string starts otherwise. Nothing is allocated. */
const char *text_after(const char *string, const char *start);
/* The length in bytes of the Unicode white space that string starts with, or ends with. */
size_t text_leading_space(const char *string);
size_t text_trailing_space(const char *string);

/* The policy's explanation as valid UTF-8, with no final newline. */
char *text_of_rules(const struct cli *cli);

#endif
