#include "util/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/path.h"

static const int most_links = 40;

int resolve_look_at_nothing(void *context, const char *path, struct stat *st, char *target)
{
	(void)context, (void)path, (void)st, (void)target;
	return ENOENT;
}

int resolve_look_at(int dir, const char *path, struct stat *st, char *target)
{
	if (fstatat(dir, path, st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno;
	if (!S_ISLNK(st->st_mode))
		return 0;
	const ssize_t length = readlinkat(dir, path, target, PATH_MAX - 1);
	if (length < 0)
		return errno;
	target[length] = '\0';
	return 0;
}

static int look(const struct resolve_options *options, const char *path, struct stat *st,
		char *target)
{
	return options->look ? options->look(options->context, path, st, target)
			     : resolve_look_at(AT_FDCWD, path, st, target);
}

static bool descend(char *path, const char *name, size_t length)
{
	size_t end = path[1] ? strlen(path) : 0;

	if (end + 1 + length >= PATH_MAX)
		return false;
	path[end] = '/';
	memcpy(path + end + 1, name, length);
	path[end + 1 + length] = '\0';
	return true;
}

/* Puts a link's target in front of what is left to follow. */
static bool splice_link(char *pending, const char *rest, const char *target)
{
	size_t head = strlen(target), tail = strlen(rest) + 1;

	if (head + tail > PATH_MAX)
		return false;
	memmove(pending + head, rest, tail);
	memcpy(pending, target, head);
	return true;
}

int resolve(const char *base, const char *path, const struct resolve_options *options,
	    struct resolved *out)
{
	static const struct resolve_options defaults = {0};
	char pending[PATH_MAX], target[PATH_MAX];
	const char *rest = pending;
	bool looked = false;
	int links = 0;

	if (!options)
		options = &defaults;
	if (!splice_link(pending, "", path) ||
	    !path_join_into(out->path, "/", path[0] == '/' ? "/" : base))
		return ENAMETOOLONG;
	out->missing = out->error = 0;
	out->detour = false;
	target[0] = '\0';
	while (*(rest += strspn(rest, "/"))) {
		const char *name = rest;
		size_t length = strcspn(rest, "/");
		struct stat st;

		rest += length;
		if (length == 1 && name[0] == '.')
			continue;
		if (length == 2 && name[0] == '.' && name[1] == '.') {
			if (options->list_left && !out->missing &&
			    !strv_add(options->links, out->path))
				return ENOMEM;
			path_up(out->path);
			out->detour |= out->missing > 0;
			if (out->missing && --out->missing == 0)
				out->error = 0;
			looked = false;
			continue;
		}
		if (!out->missing)
			out->known = strlen(out->path);
		if (!descend(out->path, name, length))
			return ENAMETOOLONG;
		if (out->missing || (out->error = look(options, out->path, &st, target)) != 0) {
			if (out->error == ENOMEM)
				return ENOMEM;
			out->missing++;
			continue;
		}
		looked = !S_ISLNK(st.st_mode) || (options->keep_last_link && !*rest);
		if (looked) {
			out->st = st;
			continue;
		}
		if (++links > most_links)
			return ELOOP;
		if (options->links && !strv_add(options->links, out->path))
			return ENOMEM;
		if (!splice_link(pending, rest, target))
			return ENAMETOOLONG;
		rest = pending;
		path_up(out->path);
		if (target[0] == '/')
			out->path[1] = '\0';
	}
	if (!out->missing)
		out->known = strlen(out->path);
	if (looked)
		return 0;
	memcpy(pending, out->path, out->known);
	pending[out->known] = '\0';
	const int cause = look(options, pending, &out->st, target);
	if (cause)
		out->st = (struct stat){0};
	return cause == ENOMEM ? ENOMEM : 0;
}
