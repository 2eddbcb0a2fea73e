#include "cli/text.h"

#include <string.h>

void text_open(struct text *text, const struct cli *cli)
{
	*text = (struct text){.cli = cli};
	text->out = cli_need(cli, open_memstream(&text->bytes, &text->length));
}

/* Each write is checked, since a memory stream that cannot grow need not set its error flag. */
void text_add(struct text *text, const char *bytes, size_t length)
{
	if (fwrite(bytes, 1, length, text->out) != length)
		cli_need(text->cli, NULL);
}

void text_put(struct text *text, const char *string)
{
	text_add(text, string, strlen(string));
}

bool text_is_plain(const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";

	return *word && !word[strspn(word, plain)];
}

/* No backslash is used, since Codex may not split a script that has one outside quotes. */
void text_put_quoted(struct text *text, const char *word)
{
	if (text_is_plain(word)) {
		text_put(text, word);
		return;
	}
	text_put(text, "'");
	while (*word) {
		size_t length = strcspn(word, "'");

		text_add(text, word, length);
		text_put(text, word[length] ? "'\"'\"'" : "");
		word += length + (word[length] != '\0');
	}
	text_put(text, "'");
}

char *text_close(struct text *text)
{
	bool failed = ferror(text->out);

	return cli_need(text->cli, fclose(text->out) != 0 || failed ? NULL : text->bytes);
}

char *text_join_path(const struct cli *cli, const char *folder, const char *name)
{
	size_t length = strlen(folder);
	struct text path;

	while (length && folder[length - 1] == '/')
		length--;
	text_open(&path, cli);
	text_add(&path, folder, length);
	text_put(&path, "/");
	text_put(&path, name);
	return text_close(&path);
}

const char *text_after(const char *string, const char *start)
{
	return strncmp(string, start, strlen(start)) == 0 ? string + strlen(start) : NULL;
}

/* The length of the character at the start, if it has Unicode's property White_Space, or 0. */
static size_t space_length(const char *at)
{
	static const char *const wide[] = {"\xc2\x85", "\u00a0", "\u1680", "\u2000", "\u2001",
					   "\u2002",   "\u2003", "\u2004", "\u2005", "\u2006",
					   "\u2007",   "\u2008", "\u2009", "\u200a", "\u2028",
					   "\u2029",   "\u202f", "\u205f", "\u3000", NULL};

	if (!(*at & 0x80))
		return *at && strchr(" \t\n\v\f\r", *at);
	for (size_t i = 0; wide[i]; i++)
		if (text_after(at, wide[i]))
			return strlen(wide[i]);
	return 0;
}

size_t text_leading_space(const char *string)
{
	size_t length = 0;

	while (space_length(string + length))
		length += space_length(string + length);
	return length;
}

size_t text_trailing_space(const char *string)
{
	size_t length = 0;

	while (*string) {
		size_t space = space_length(string);

		length = space ? length + space : 0;
		string += space ? space : 1;
	}
	return length;
}

char *text_of_rules(const struct cli *cli)
{
	sbx_error *err = NULL;
	char *rules = NULL;
	struct text text;

	cli_check(cli, sbx_explain(cli->manager, &rules, &err), &err);
	rules[strlen(rules) - 1] = '\0';
	text_open(&text, cli);
	cli_put_lines(text.out, rules);
	sbx_string_free(rules);
	return text_close(&text);
}
