#include "util/braces.h"

#include <errno.h>
#include <string.h>

/* The "," or "}" that ends the alternative which starts at text, or NULL. */
static const char *end_of_alternative(const char *text)
{
	for (int depth = 0; *text; text++) {
		if (*text == '\\' && text[1])
			text++;
		else if (!depth && (*text == ',' || *text == '}'))
			return text;
		else
			depth += (*text == '{') - (*text == '}');
	}
	return NULL;
}

/* The "}" that matches a "{", or NULL if there is none or no comma stands between the two. */
static const char *end_of_list(const char *open)
{
	const char *end = end_of_alternative(open + 1);

	if (!end || *end != ',')
		return NULL;
	while (end && *end == ',')
		end = end_of_alternative(end + 1);
	return end;
}

const char *braces_find(const char *text)
{
	for (; *text; text++) {
		if (*text == '\\' && text[1])
			text++;
		else if (*text == '{' && end_of_list(text))
			return text;
	}
	return NULL;
}

bool braces_expand(const char *text, size_t most, struct strv *words)
{
	size_t next = words->count;
	bool ok = strv_add(words, text);

	while (ok && next < words->count && words->count <= most) {
		const char *word = words->items[next], *open = braces_find(word), *close;

		if (!open) {
			next++;
			continue;
		}
		close = end_of_list(open);
		for (const char *start = open + 1, *end; ok && start <= close; start = end + 1) {
			end = end_of_alternative(start);
			ok = strv_addf(words, "%.*s%.*s%s", (int)(open - word), word,
				       (int)(end - start), start, close + 1);
		}
		strv_remove(words, next);
	}
	errno = ok ? E2BIG : ENOMEM;
	return ok && words->count <= most;
}
