#include "policy/slip.h"

#include <stdio.h>
#include <sys/stat.h>

#include "util/ascii.h"
#include "util/glob.h"
#include "util/path.h"

#define LETTERS UPPER_CASE LOWER_CASE "_"
#define LIST "it looks like several values; give each as an entry or an option of its own"
#define VARIABLE "variables are not expanded, and the home folder is written ~"
#define NAME "an entry is a bare name or a shell pattern"

static bool starts_with_any(const char *text, const char *const *starts)
{
	while (*starts && !string_starts(text, *starts))
		starts++;
	return *starts;
}

static bool is_bracketed(const char *text)
{
	return *text == '[' && strchr(text, ']') == text + strlen(text) - 1;
}

/* Whether a variable starts here, as a shell, a template or Windows writes it. */
static bool starts_variable(const char *at)
{
	const size_t name = strspn(at + 1, LETTERS);

	return (at[0] == '$' && (name || char_is_in(at[1], "{("))) || string_starts(at, "{{") ||
	       (at[0] == '%' && name > 2 && at[1 + name] == '%');
}

/* Finds what a shell, another file format or a paste has left in the text. */
static const char *find_residue(const char *text)
{
	static const char *const quotes[] = {"\"", "'", "`", "\u2018", "\u201c", "\u201e", NULL};
	static const char *const unseen[] = {"\u00a0", "\u200b", "\ufeff", "\x7f", NULL};
	const char *const last = text + strlen(text) - 1;

	if (starts_with_any(text, quotes) || char_is_in(*last, "\"'`"))
		return "a straight or curly quote is part of it";
	if (*text == ' ' || *last == ' ')
		return "it starts or ends with a space";
	if (*text == '-')
		return "it starts like an option or a list's dash; write a list as [a, b]";
	if (*text == '!')
		return "a list has no exceptions by \"!\"";
	for (const char *at = text; *at; at++) {
		if ((unsigned char)*at < ' ' || starts_with_any(at, unseen))
			return "it holds a line break, a tab, a no-break space or the like";
		if (at == text && starts_variable(at))
			return VARIABLE;
		if (char_is_in(*at, "{,") &&
		    (at[1] == ':' || (at[1] == '~' && char_is_in(at[2], LETTERS))))
			return "neither a named set nor ~user is expanded in a list";
		if (*at == '\\' && !char_is_in(*++at, strpbrk(text, "*?[{") ? "*?[]{},\\" : ""))
			return "a backslash separates no folders, and escapes only in a pattern";
	}
	return NULL;
}

/* The first separator outside a pattern's braces and sets, or NULL. */
static const char *find_separator(const char *text, const char *separators, bool is_pattern)
{
	int depth = 0;

	for (const char *at = text; *at; at++)
		if (is_pattern && *at == '\\' && at[1])
			at++;
		else if (is_pattern && char_is_in(*at, "{[") && strchr(at, *at == '{' ? '}' : ']'))
			depth++;
		else if (depth && char_is_in(*at, "}]"))
			depth--;
		else if (char_is_in(*at, separators) && (!depth || at[1] == ' '))
			return at;
	return NULL;
}

/* Whether something that starts like a path follows a space or another separator. */
static bool holds_second_path(const char *text, bool is_pattern)
{
	static const char *const starts[] = {"/",	 "~",	     ".",  "*.", "**",
					     ":secrets", ":autorun", "# ", NULL};

	for (const char *at = text; (at = find_separator(at, " ,;:|", is_pattern)); at++)
		if (starts_with_any(at + 1, starts))
			return true;
	return false;
}

/* The length of a first "/" or "~/", after which "./" marks a path as meant. */
static int root_length(const char *path)
{
	return path[0] == '/' ? 1 : 2 * string_starts(path, "~/");
}

static bool takes_patterns(enum key key)
{
	return key == KEY_DENY || key == KEY_PROTECT;
}

/* People write "./a ./b" without meaning the mark, so such a name needs it twice. */
static bool needs_two_marks(enum key key, const char *text)
{
	return !root_length(text) && key_table[key].list &&
	       holds_second_path(text, takes_patterns(key));
}

static bool is_restriction(enum key key)
{
	return takes_patterns(key) || key == KEY_COMMANDS_DENY;
}

/* Programs pass real paths as grants, and a grant that matches nothing opens nothing. */
static bool is_literal(enum key key, const char *text)
{
	return (text[0] == '/' && !is_restriction(key)) ||
	       string_starts(text + root_length(text), "./");
}

/* Finds the slips that could also be real names, such as "My Notes" or "routes/$id.tsx". */
static const char *find_ambiguity(enum key key, const char *text, bool is_relative)
{
	const char *separators = is_restriction(key) && is_relative ? " ,;:|" : ",;|";

	for (const char *at = text; *at; at++)
		if (starts_variable(at))
			return VARIABLE;
	if (key_table[key].list && (find_separator(text, separators, takes_patterns(key)) ||
				    (is_relative && is_bracketed(text))))
		return LIST;
	return NULL;
}

static const char *find_in_path(enum key key, const char *text)
{
	const int root = root_length(text);

	if (is_literal(key, text))
		return needs_two_marks(key, text) && !string_starts(text, "././") ? LIST : NULL;
	const char *residue = find_residue(text);
	if (residue)
		return residue;
	if (text[0] == '~' && text[1] && !root)
		return "only ~ and ~/ are expanded";
	if (key == KEY_COMMANDS_DENY && strchr(root ? strrchr(text, '/') : text, ' '))
		return "an entry is one program, without arguments";
	if (key_table[key].list && holds_second_path(text, takes_patterns(key)))
		return LIST;
	/* slip_find_on_disk() judges the keys that make rules. */
	if (takes_patterns(key) || key == KEY_READ || key == KEY_WRITE || key == KEY_UNIX_SOCKETS ||
	    key == KEY_EXPOSE)
		return NULL;
	return find_ambiguity(key, text, !root);
}

static const char *find_in_name(const char *text)
{
	if (char_is_in(*text, "%-!") || is_bracketed(text))
		return NAME;
	for (const char *at = text; *at; at++)
		if (*at == '\\' && at[1])
			at++;
		else if (char_is_in(*at, " ,;:|{}"))
			return LIST;
		else if (string_starts(at, ".*") || !char_is_in(*at, LETTERS DIGITS "*?[]!-.%()"))
			return NAME;
	return NULL;
}

static bool describe(enum key key, const char *text, const char *cause, struct buf *why)
{
	const int root = root_length(text);

	if (!cause)
		return false;
	buf_addf(why, "bad value \"%.100s\": %s. ", text, cause);
	if (key_table[key].type == TYPE_PATH)
		buf_addf(why, "For a file that really has this name, write \"%.*s%s%.200s\"", root,
			 text,
			 needs_two_marks(key, text) && !string_starts(text, "./") ? "././" : "./",
			 text + root);
	else
		buf_addf(why, "For a variable that really has this name, put a backslash before "
			      "each such character");
	return true;
}

bool slip_find(enum key key, const char *text, struct buf *why)
{
	if (key_table[key].type == TYPE_PATH && text[0] != ':')
		return describe(key, text, find_in_path(key, text), why);
	return key_table[key].type == TYPE_NAME && key_table[key].list &&
	       describe(key, text, find_in_name(text), why);
}

/* Whether the first so many bytes of a value name a file, or match one. */
static bool names_file(const char *base, const char *text, size_t length)
{
	AUTO_STRV matches = {0};
	char part[PATH_MAX], path[PATH_MAX];
	struct stat st;

	snprintf(part, sizeof(part), "%.*s", (int)length, text);
	const int fixed = glob_fixed_length(part);
	if (!path_join_into(path, base, part))
		return false;
	if (lstat(path, &st) == 0)
		return true;
	if (fixed < 0)
		return false;
	path[strlen(path) - strlen(part + fixed)] = '\0';
	return glob_expand(path, part + fixed, &matches) && matches.count;
}

bool slip_find_on_disk(enum key key, const char *text, const char *workspace, const char *home,
		       struct buf *why)
{
	const int root = root_length(text);
	const char *base = !root ? workspace : root == 1 ? "/" : home, *name = text + root;
	const char *cause, *space = strchr(name, ' ');

	if (is_literal(key, text) || !base)
		return false;
	cause = find_ambiguity(key, name, !root);
	/* A path with a space may be for another machine, unless its first word is a file. */
	if (!cause && is_restriction(key) && space && !strchr(space, '/') &&
	    !names_file(base, name, strlen(name)) && names_file(base, name, (size_t)(space - name)))
		return describe(key, text, LIST, why);
	for (const char *rest = name; cause && *rest;) {
		rest += strcspn(rest + 1, "/") + 1;
		if (!find_ambiguity(key, rest, !root))
			return !names_file(base, name, (size_t)(rest - name)) &&
			       describe(key, text, cause, why);
	}
	return false;
}
