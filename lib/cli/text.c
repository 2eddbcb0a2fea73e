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

void text_put_quoted(struct text *text, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";

	if (*word && !word[strspn(word, plain)]) {
		text_put(text, word);
		return;
	}
	text_put(text, "'");
	while (*word) {
		size_t length = strcspn(word, "'");

		text_add(text, word, length);
		text_put(text, word[length] ? "'\\''" : "");
		word += length + (word[length] != '\0');
	}
	text_put(text, "'");
}

char *text_close(struct text *text)
{
	bool failed = ferror(text->out);

	return cli_need(text->cli, fclose(text->out) != 0 || failed ? NULL : text->bytes);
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
