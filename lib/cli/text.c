#include "cli/text.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void text_free(char **text)
{
	free(*text);
}

char *text_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	const int length = vasprintf(&text, format, args);
	va_end(args);
	return cli_need(length < 0 ? NULL : text);
}

void text_append(char **text, const char *more)
{
	const size_t length = *text ? strlen(*text) : 0, size = strlen(more) + 1;

	*text = cli_need(realloc(*text, length + size));
	memcpy(*text + length, more, size);
}

/* No backslash is used, since Codex may not split a script that has one outside quotes. */
char *text_quoted(const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
	static const char quote[] = "'\"'\"'";

	if (*word && !word[strspn(word, plain)])
		return text_format("%s", word);
	char *quoted = cli_need(malloc(strlen(word) * strlen(quote) + sizeof("''")));
	char *end = stpcpy(quoted, "'");
	for (; *word; word++)
		end = stpcpy(end, *word == '\'' ? quote : (const char[]){*word, '\0'});
	stpcpy(end, "'");
	return quoted;
}

/* The buffer has room for the worst case, since a stream that cannot grow may drop bytes silently.
 */
char *text_escaped(const char *text, bool lines)
{
	const size_t size = strlen(text) * strlen("\\xff") + 1;
	char *bytes = cli_need(calloc(1, size));
	FILE *out = cli_need(fmemopen(bytes, size, "w"));

	cli_escape(out, text, "", lines);
	return cli_need(fclose(out) == 0 ? bytes : NULL);
}

char *text_join_path(const char *folder, const char *name)
{
	size_t length = strlen(folder);

	while (length && folder[length - 1] == '/')
		length--;
	return text_format("%.*s/%s", (int)length, folder, name);
}

bool text_is_within(const char *path, const char *folder)
{
	const char *rest = text_after(path, folder);

	return rest && (!*rest || *rest == '/' || !folder[1]);
}

char *text_of_cwd(void)
{
	char directory[PATH_MAX];

	if (!getcwd(directory, sizeof(directory)))
		cli_fail(SBX_ESYSTEM, "cannot tell where sbx runs: %s", strerror(errno));
	return text_format("%s", directory);
}

char *text_of_rules(void)
{
	char *rules = NULL;

	CALL(sbx_explain, cli.manager, &rules);
	rules[strlen(rules) - 1] = '\0';
	char *text = text_escaped(rules, true);
	sbx_string_free(rules);
	return text;
}

const char *text_member(const json_t *object, const char *key, const char *otherwise)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : otherwise;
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
