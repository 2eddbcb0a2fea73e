#include "access/git/config.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#include "util/ascii.h"
#include "util/strv.h"

#define LETTERS LOWER_CASE UPPER_CASE
#define IN_NAMES LETTERS DIGITS "-"

enum {
	MOST_KEY = 1024
};

static const char *const harmless[] = {
#include "git-keys.list"
	NULL,
};

struct parser {
	const char *at, *end;
	bool ended;
	char key[MOST_KEY];
	size_t length;
	struct buf value;
};

static char lower(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Past the end of the text, this gives line ends. */
static char next(struct parser *p)
{
	p->ended = p->at == p->end;
	if (p->ended)
		return '\n';
	if (p->at[0] == '\r' && p->at + 1 < p->end && p->at[1] == '\n')
		p->at++;
	return *p->at++;
}

static bool add_to_key(struct parser *p, char c)
{
	if (p->length + 1 == sizeof(p->key))
		return false;
	p->key[p->length++] = c;
	p->key[p->length] = '\0';
	return true;
}

static bool parse_subsection(struct parser *p, char c)
{
	while (char_is_in(c, " \t\r"))
		c = next(p);
	if (c != '"' || !add_to_key(p, '.'))
		return false;
	while ((c = next(p)) != '"') {
		if (c == '\\')
			c = next(p);
		if (c == '\n' || !add_to_key(p, c))
			return false;
	}
	return next(p) == ']';
}

static bool parse_header(struct parser *p)
{
	char c;

	p->length = 0;
	while (char_is_in(c = next(p), IN_NAMES "."))
		if (!add_to_key(p, lower(c)))
			return false;
	return p->length && (c == ']' || parse_subsection(p, c)) && add_to_key(p, '.');
}

static bool parse_escape(struct parser *p)
{
	static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";
	const char c = next(p), *known = c ? strchr(written, c) : NULL;

	if (known)
		buf_add(&p->value, &meant[known - written], 1);
	return known || c == '\n';
}

static bool parse_value(struct parser *p)
{
	bool quoted = false, comment = false;
	size_t kept = 0; /* the length without the spaces at the end */
	char c;

	p->value.length = 0;
	while ((c = next(p)) != '\n') {
		comment |= !quoted && (c == '#' || c == ';');
		if (comment)
			continue;
		if (!quoted && char_is_in(c, BLANKS)) {
			if (p->value.length)
				buf_add(&p->value, &c, 1);
			continue;
		}
		if (c == '"')
			quoted = !quoted;
		else if (c != '\\')
			buf_add(&p->value, &c, 1);
		else if (!parse_escape(p))
			return false;
		kept = p->value.length;
	}
	if (p->value.data)
		p->value.data[kept] = '\0';
	return !quoted && !p->value.failed;
}

static bool parse_setting(struct parser *p, char c, git_visitor *visit, void *context)
{
	const size_t section = p->length;

	for (; char_is_in(c, IN_NAMES); c = next(p))
		if (!add_to_key(p, lower(c)))
			return false;
	p->length = section;
	while (c == ' ' || c == '\t')
		c = next(p);
	if (c == '\n')
		return visit(context, p->key, NULL);
	return c == '=' && parse_value(p) && visit(context, p->key, buf_text(&p->value));
}

bool git_config_parse(const struct buf *text, git_visitor *visit, void *context)
{
	const char *start = buf_text(text);
	struct parser p = {.at = start, .end = start + text->length};
	bool ok = true;

	if (string_starts(start, BYTE_ORDER_MARK))
		p.at += strlen(BYTE_ORDER_MARK);
	while (ok && !p.ended) {
		const char c = next(&p);

		if (c == '#' || c == ';')
			while (next(&p) != '\n')
				;
		else if (c == '[')
			ok = parse_header(&p);
		else if (!char_is_in(c, BLANKS))
			ok = char_is_in(c, LETTERS) && parse_setting(&p, c, visit, context);
	}
	errno = p.value.failed ? ENOMEM : EINVAL;
	buf_clear(&p.value);
	/* Git cuts a key short at a NUL, so that a subsection can spell a whole key. */
	return ok && strlen(start) == text->length;
}

static bool take_layout(void *context, const char *key, const char *value)
{
	struct git_layout *layout = context;

	layout->per_worktree |= strcmp(key, "extensions.worktreeconfig") == 0;
	if (value && strcmp(key, "core.worktree") == 0)
		snprintf(layout->tree, sizeof(layout->tree), "%s", value);
	return true;
}

int git_config_layout(const struct buf *text, struct git_layout *layout)
{
	return !git_config_parse(text, take_layout, layout) && errno == ENOMEM ? ENOMEM : 0;
}

bool git_config_shares_tree(const struct buf *text)
{
	struct git_layout layout = {0};

	return git_config_layout(text, &layout) != 0 ||
	       (layout.per_worktree && layout.tree[0] && layout.tree[0] != '/');
}

/* For NAME::ADDRESS, and for a scheme that it does not know, git runs git-remote-NAME. */
static bool is_plain_url(const char *url)
{
	static const char *const schemes[] = {"file",  "git", "git+ssh", "http",
					      "https", "ssh", "ssh+git", NULL};
	const size_t length = strcspn(url, ":/@[");
	char scheme[16];

	if (url[0] == '-' || strchr(url, '\n') || string_starts(url + length, "::"))
		return false;
	snprintf(scheme, sizeof(scheme), "%.*s", (int)length, url);
	return !string_starts(url + length, "://") || strings_find(schemes, scheme) >= 0;
}

static enum git_harm harm_of_value(const char *wanted, const char *value)
{
	static const char *const booleans[] = {"true", "false", "yes", "no", "on",
					       "off",  "1",	"0",   "",   NULL};
	bool fits;

	if (strcmp(wanted, "<writable>") == 0)
		return value ? GIT_HARMLESS_IF_WRITABLE : GIT_HARMFUL;
	if (strcmp(wanted, "<boolean>") == 0)
		fits = !value || strings_find_any_case(booleans, value) >= 0;
	else if (strcmp(wanted, "<url>") == 0)
		fits = value && is_plain_url(value);
	else
		fits = strings_equal(wanted, value);
	return fits ? GIT_HARMLESS : GIT_HARMFUL;
}

/* Git passes a remote's name as an argument, and takes it for the address if there is none. */
static bool names_odd_remote(const char *key)
{
	return string_starts(key, "remote.") && !is_plain_url(key + strlen("remote."));
}

/* Git LFS splits the output of `git config --list` at each line end, and then at the first "=". */
static bool spells_other_setting(const char *key, const char *value)
{
	while (value && (value = strchr(value, '\n'))) {
		const char *name = ++value;

		value += strspn(value, IN_NAMES);
		if (value > name && *value == '.' && value[strcspn(value, "=\n")] == '=')
			return true;
	}
	return string_starts(key, "lfs.") && strchr(key, '=');
}

enum git_harm git_config_harm(const char *key, const char *value)
{
	enum git_harm harm = GIT_HARMFUL;
	char pattern[MOST_KEY];

	if (names_odd_remote(key) || spells_other_setting(key, value))
		return GIT_HARMFUL;
	for (const char *const *line = harmless; *line && harm == GIT_HARMFUL; line++) {
		const size_t length = strcspn(*line, " ");

		if (**line != *key || strncmp(*line, key, strcspn(*line, "* ")) != 0)
			continue;
		snprintf(pattern, sizeof(pattern), "%.*s", (int)length, *line);
		if (fnmatch(pattern, key, 0) == 0)
			harm = (*line)[length] ? harm_of_value(*line + length + 1, value)
					       : GIT_HARMLESS;
	}
	return harm;
}
