#include "util/glob.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "util/path.h"

int glob_fixed_length(const char *pattern)
{
	size_t length = strcspn(pattern, "*?[");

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

static bool first_parts_match(const char *pattern, const char *path)
{
	char part[PATH_MAX], name[NAME_MAX + 1];

	snprintf(part, sizeof(part), "%.*s", (int)strcspn(pattern, "/"), pattern);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(path, "/"), path);
	return fnmatch(part, name, 0) == 0;
}

bool glob_covers(const char *pattern, const char *path)
{
	const char *retry_pattern = NULL, *retry_path = NULL;

	while (*pattern) {
		if (spans_folders(pattern)) {
			retry_pattern = pattern = next_part(pattern);
			retry_path = path;
		} else if (*path && first_parts_match(pattern, path)) {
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
	DIR *dir = opendir(path);
	const struct dirent *entry;
	bool ok = true;
	int cause;

	if (!dir)
		return false;
	for (errno = 0; ok && (entry = readdir(dir)); errno = ok ? 0 : ENOMEM) {
		const char *name = entry->d_name;

		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		if (first_parts_match(part, name))
			ok = strv_take(matched, path_join(path, name));
		if (ok && folders && is_folder(dir, entry))
			ok = strv_take(folders, path_join(path, name));
	}
	cause = errno;
	closedir(dir);
	errno = cause;
	return cause == 0;
}

/* The depth is bounded by PATH_MAX, and no folder stays open across a level. */
static bool expand(const char *dir, const char *pattern, struct strv *matches, int *links_left)
{
	struct stat st;
	struct strv matched = {0}, folders = {0};
	const char *part = pattern;
	bool ok;

	while (spans_folders(part))
		part = next_part(part);
	if (!*part || strlen(dir) + NAME_MAX + 2 > PATH_MAX)
		return strv_add(matches, dir);
	/* Links that lead in circles would multiply the work at each level. */
	if (lstat(dir, &st) == 0 && S_ISLNK(st.st_mode) && --*links_left < 0) {
		errno = ELOOP;
		return false;
	}
	ok = list(dir, part, &matched, part == pattern ? NULL : &folders);
	if (!ok && errno == EACCES)
		ok = strv_add(matches, dir);
	else if (!ok)
		ok = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
	for (size_t i = 0; ok && i < matched.count; i++)
		ok = expand(matched.items[i], next_part(part), matches, links_left);
	for (size_t i = 0; ok && i < folders.count; i++)
		ok = expand(folders.items[i], pattern, matches, links_left);
	strv_clear(&matched);
	strv_clear(&folders);
	return ok;
}

bool glob_expand(const char *dir, const char *pattern, struct strv *matches)
{
	int links_left = 10000;

	return expand(dir, pattern, matches, &links_left);
}
