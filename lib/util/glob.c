#include "util/glob.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "util/folder.h"
#include "util/path.h"

enum {
	WHOLE_PATH = 1 << 0, /* a folder above the path will not do */
	ANY_CASE = 1 << 1,
	MOST_LINKS = 10000,
};

int glob_fixed_length(const char *pattern)
{
	const char *quoted_brace = strstr(pattern, "\\{");
	size_t length = strcspn(pattern, "*?[");

	if (quoted_brace && quoted_brace < pattern + length)
		length = (size_t)(quoted_brace - pattern);
	if (!pattern[length])
		return -1;
	while (length && pattern[length - 1] != '/')
		length--;
	return (int)length;
}

static const char *next_part(const char *text)
{
	text += strcspn(text, "/");
	return text + strspn(text, "/");
}

static bool spans_folders(const char *pattern)
{
	return pattern[0] == '*' && pattern[1] == '*' && (!pattern[2] || pattern[2] == '/');
}

char *glob_join(const char *folder, const char *pattern)
{
	char *joined = malloc(2 * strlen(folder) + strlen(pattern) + sizeof("/")), *at = joined;

	if (!joined)
		return NULL;
	for (folder += !folder[1]; *folder; folder++) {
		if (strchr("*?[\\", *folder))
			*at++ = '\\';
		*at++ = *folder;
	}
	*at++ = '/';
	stpcpy(at, pattern);
	return joined;
}

static bool first_parts_match(const char *pattern, const char *path, int flags)
{
	char part[PATH_MAX], name[NAME_MAX + 1];
	const size_t part_length = strcspn(pattern, "/"), name_length = strcspn(path, "/");

	if (part_length >= sizeof(part) || name_length >= sizeof(name))
		return false;
	memcpy(part, pattern, part_length);
	memcpy(name, path, name_length);
	part[part_length] = name[name_length] = '\0';
	return fnmatch(part, name, flags & ANY_CASE ? FNM_CASEFOLD : 0) == 0;
}

/* Matches the parts of pattern that come before end. */
static bool matches(const char *pattern, const char *end, const char *path, int flags)
{
	const char *retry_pattern = NULL, *retry_path = NULL;

	while (pattern < end || ((flags & WHOLE_PATH) && *path)) {
		if (pattern < end && spans_folders(pattern)) {
			retry_pattern = pattern = next_part(pattern);
			retry_path = path;
		} else if (pattern < end && *path && first_parts_match(pattern, path, flags)) {
			pattern = next_part(pattern);
			path = next_part(path);
		} else if (retry_path && *retry_path) {
			pattern = retry_pattern;
			path = retry_path = next_part(retry_path);
		} else {
			return false;
		}
	}
	return true;
}

bool glob_covers(const char *pattern, const char *path)
{
	return matches(pattern, pattern + strlen(pattern), path, 0);
}

bool glob_covers_any_case(const char *pattern, const char *path)
{
	return matches(pattern, pattern + strlen(pattern), path, ANY_CASE);
}

/* The "]" that ends the set which starts at pattern, or NULL if the "[" stands for itself. */
static const char *end_of_set(const char *pattern)
{
	const char *at = pattern + 1 + (pattern[1] == '!' || pattern[1] == '^');

	for (at += *at == ']'; *at && *at != ']' && *at != '/'; at++)
		if (at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
			at = strstr(at, ":]") + 1;
	return *at == ']' ? at : NULL;
}

static void part_to_regex(const char *at, struct buf *regex)
{
	for (; *at && *at != '/'; at++) {
		const char *end = *at == '[' ? end_of_set(at) : NULL;

		if (end) {
			const bool negated = at[1] == '!' || at[1] == '^';
			/* A first "]" and a last "-" are members, so the slash goes between. */
			const int head = negated && at[2] == ']';

			at += 1 + negated + head;
			buf_addf(regex, "[%s%s%s%.*s]", negated ? "^" : "", head ? "]" : "",
				 negated ? "/" : "", (int)(end - at), at);
			at = end;
		} else if (*at == '*' || *at == '?') {
			buf_addf(regex, "[^/]%s", *at == '*' ? "*" : "");
		} else {
			at += *at == '\\' && at[1];
			buf_addf(regex, "%s%c", strchr("\\.[]{}()*+?|^$", *at) ? "\\" : "", *at);
		}
	}
}

void glob_to_regex(const char *pattern, struct buf *regex)
{
	buf_addf(regex, "^");
	for (const char *part = next_part(pattern); *part; part = next_part(part)) {
		buf_addf(regex, spans_folders(part) ? "(/.*)?" : "/");
		if (!spans_folders(part))
			part_to_regex(part, regex);
	}
	buf_addf(regex, "(/.*)?$");
}

static bool is_folder(DIR *dir, const struct dirent *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	/* In doubt, try it as a folder: that ends in a match if it cannot be listed. */
	return fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	       S_ISDIR(st.st_mode);
}

/* Sorts a folder's entries into those that match a part, and those that `**` goes on into. */
static bool list(const char *path, const char *part, struct strv *matched, struct strv *folders)
{
	AUTO_DIR *dir = folder_read(AT_FDCWD, path, 0);

	for (const struct dirent *entry; (entry = folder_next(dir));)
		if ((first_parts_match(part, entry->d_name, 0) &&
		     !strv_take(matched, path_join(path, entry->d_name))) ||
		    (folders && is_folder(dir, entry) &&
		     !strv_take(folders, path_join(path, entry->d_name)))) {
			errno = ENOMEM;
			return false;
		}
	return !errno;
}

/* The depth is bounded by PATH_MAX, and no folder stays open across a level. */
static bool expand(const char *dir, const char *pattern, struct strv *found, int *links_left)
{
	struct stat st;
	AUTO_STRV matched = {0};
	AUTO_STRV folders = {0};
	const char *part = pattern;

	while (spans_folders(part))
		part = next_part(part);
	if (!*part || strlen(dir) + NAME_MAX + 2 > PATH_MAX)
		return strv_add(found, dir);
	/* Links that lead in circles would multiply the work at each level. */
	if (lstat(dir, &st) == 0 && S_ISLNK(st.st_mode) && --*links_left < 0) {
		errno = ELOOP;
		return false;
	}
	bool ok = list(dir, part, &matched, part == pattern ? NULL : &folders);
	if (!ok && errno == EACCES)
		ok = strv_add(found, dir);
	else if (!ok)
		ok = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
	for (size_t i = 0; ok && i < matched.count; i++)
		ok = expand(matched.items[i], next_part(part), found, links_left);
	for (size_t i = 0; ok && i < folders.count; i++)
		ok = expand(folders.items[i], pattern, found, links_left);
	return ok;
}

bool glob_expand(const char *dir, const char *pattern, struct strv *found)
{
	return expand(dir, pattern, found, &(int){MOST_LINKS});
}

bool glob_enters(const char *pattern, const char *path)
{
	for (const char *part = pattern, *tail; *(tail = next_part(part)); part = tail)
		if (!spans_folders(part) && matches(pattern, tail, path, WHOLE_PATH))
			return true;
	return false;
}

/* Whether a name in the folder at path has to match tail, for the whole pattern to match. */
static bool leads_to(const char *pattern, const char *tail, const char *path)
{
	return matches(pattern, spans_folders(tail) ? next_part(tail) : tail, path, WHOLE_PATH);
}

bool glob_tells_apart(const char *pattern, const char *folder, const char *from, const char *to)
{
	AUTO_STRV found = {0};

	for (const char *tail = pattern; *tail; tail = next_part(tail))
		if (leads_to(pattern, tail, from) != leads_to(pattern, tail, to) &&
		    (!expand(folder, tail, &found, &(int){0}) || found.count))
			return true;
	return false;
}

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
