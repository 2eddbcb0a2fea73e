#include "util/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool path_within(const char *path, const char *dir)
{
	/* Most calls ask about /dev or /proc, and end here. */
	if (path[0] && dir[0] && dir[1] && path[1] != dir[1])
		return false;
	const size_t length = strlen(dir);
	return strncmp(path, dir, length) == 0 &&
	       (length == 1 || path[length] == '\0' || path[length] == '/');
}

static const char *separator(const char *base)
{
	return *base && base[strlen(base) - 1] == '/' ? "" : "/";
}

char *path_join(const char *base, const char *path)
{
	if (path[0] == '/')
		return strdup(path);
	char *joined = malloc(strlen(base) + strlen(path) + sizeof("/"));
	if (joined)
		stpcpy(stpcpy(stpcpy(joined, base), separator(base)), path);
	return joined;
}

bool path_join_into(char *out, const char *base, const char *path)
{
	const char *between = path[0] == '/' ? "" : separator(base);

	if (path[0] == '/')
		base = "";
	if (strlen(base) + strlen(between) + strlen(path) >= PATH_MAX) {
		*out = '\0';
		errno = ENAMETOOLONG;
		return false;
	}
	stpcpy(stpcpy(stpcpy(out, base), between), path);
	return true;
}

bool path_rebase(const char *path, const char *from, const char *to, char *out)
{
	const char *rest = path + strlen(from);

	rest += *rest == '/';
	return *rest ? path_join_into(out, to, rest) : path_join_into(out, "/", to);
}

bool path_is_tidy(const char *path)
{
	for (; (path = strchr(path, '/')); path++) {
		size_t dots = strspn(path + 1, ".");

		if (dots <= 2 && (path[1 + dots] == '/' || !path[1 + dots]))
			return false;
	}
	return true;
}

const char *path_last(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || path[1] == '\0')
		return false;
	slash[slash == path] = '\0';
	return true;
}

size_t path_hash(const char *path)
{
	size_t hash = 0;

	while (*path)
		hash = hash * 31 + (unsigned char)*path++;
	return hash;
}

bool path_parent(const char *path, char *out)
{
	return path_join_into(out, "/", path) && path_up(out);
}

static int rank(char c)
{
	if (c == '/')
		return 1;
	return c ? (unsigned char)c + 1 : 0;
}

int path_compare(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	return rank(*a) - rank(*b);
}

/* The first length bytes of a path, and then one more. */
struct start {
	const char *path;
	size_t length;
	char next;
};

static int by_start(const void *key, const void *item)
{
	const struct start *start = key;
	const char *path = *(char *const *)item;
	const int order = strncmp(start->path, path, start->length);

	return order ? order : (unsigned char)start->next - (unsigned char)path[start->length];
}

static bool has_start(const struct strv *sorted, const char *path, size_t length, char next)
{
	return bsearch(&(struct start){path, length, next}, strv_items(sorted), sorted->count,
		       sizeof(*sorted->items), by_start);
}

size_t paths_closest(const struct strv *sorted, const char *path)
{
	for (size_t length = strlen(path); length; length--)
		if ((!path[length] || path[length] == '/' || (length == 1 && path[0] == '/')) &&
		    has_start(sorted, path, length, '\0'))
			return length;
	return 0;
}

bool paths_any_within(const struct strv *sorted, const char *dir)
{
	const size_t length = strcmp(dir, "/") == 0 ? 0 : strlen(dir);

	return has_start(sorted, dir, length, '\0') || has_start(sorted, dir, length, '/');
}
