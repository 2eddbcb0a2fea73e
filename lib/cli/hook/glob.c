/* How far a search pattern can reach, in any of the dialects that a tool may use. */
#include <string.h>

#include "cli/hook/hook.h"

static const int deepest_braces = 16;

/* What the text so far may be, as a set, since braces offer alternatives. */
enum {
	AT_START = 1 << 0, /* of the whole pattern */
	AT_NAME = 1 << 1,  /* just after a slash */
	ONE_DOT = 1 << 2,
	TWO_DOTS = 1 << 3,
	IN_NAME = 1 << 4,
	ESCAPED = 1 << 5, /* from the folder, by ".." or by starting anew */
};

static unsigned int step(unsigned int states, char next)
{
	unsigned int kept = states & ESCAPED;

	/* "[.]" and "@(..)" spell dots too. */
	if (strchr("[]()@+\\", next))
		return states;
	if (states & AT_START && (next == '/' || next == '~'))
		return ESCAPED;
	if (next == '/' || next == '|')
		return kept | AT_NAME | (states & TWO_DOTS ? ESCAPED : 0);
	if (next != '.')
		return kept | IN_NAME;
	return kept | IN_NAME | (states & (AT_START | AT_NAME) ? ONE_DOT : 0) |
	       (states & ONE_DOT ? TWO_DOTS : 0);
}

/* Inside braces, stops at the comma or the brace that ends an alternative. */
static unsigned int follow(const char **at, unsigned int states, int depth)
{
	if (depth > deepest_braces)
		return ESCAPED;
	while (**at && !(depth && strchr(",}", **at))) {
		unsigned int before = states;

		if (**at != '{') {
			*at += **at == '\\' && (*at)[1];
			states = step(states, *(*at)++);
			continue;
		}
		states = 0;
		do {
			++*at;
			states |= follow(at, before, depth + 1);
		} while (**at == ',');
		*at += **at == '}';
	}
	return states;
}

char *hook_glob_top(const char *folder, const char *pattern)
{
	size_t fixed = strcspn(pattern, "*?[{(!\\");

	/* A last name may match at any depth, with or without a slash after it. */
	while (!pattern[fixed + strspn(pattern + fixed, "/")] && fixed > 1 &&
	       pattern[fixed - 1] == '/')
		fixed--;
	while (fixed && pattern[fixed - 1] != '/')
		fixed--;
	const char *rest = pattern + fixed;
	if (follow(&rest, fixed ? AT_NAME : AT_START, 0) & (ESCAPED | TWO_DOTS))
		cli_fail(SBX_EINVAL,
			 "pattern: cannot tell where %.200s leads; give the folder as the path",
			 pattern);
	if (fixed && (*pattern == '/' || text_after(pattern, "~/")))
		return text_format("%.*s", (int)fixed, pattern);
	return text_format("%s%s%.*s", folder, fixed ? "/" : "", (int)fixed, pattern);
}
