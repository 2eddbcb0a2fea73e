#include "util/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

bool path_within(const char *path, const char *dir)
{
	size_t length = strlen(dir);

	if (strncmp(path, dir, length) != 0)
		return false;
	return length == 1 || path[length] == '\0' || path[length] == '/';
}

static const char *separator(const char *base)
{
	return *base && base[strlen(base) - 1] == '/' ? "" : "/";
}

char *path_join(const char *base, const char *path)
{
	char *joined;

	if (path[0] == '/')
		return strdup(path);
	return asprintf(&joined, "%s%s%s", base, separator(base), path) < 0 ? NULL : joined;
}

bool path_join_into(char *out, const char *base, const char *path)
{
	int length = path[0] == '/'
			     ? snprintf(out, PATH_MAX, "%s", path)
			     : snprintf(out, PATH_MAX, "%s%s%s", base, separator(base), path);

	if (length >= 0 && length < PATH_MAX)
		return true;
	errno = ENAMETOOLONG;
	return false;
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
