/* SPDX-License-Identifier: MIT */
#include "home.h"

#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "scratch.h"

static const char *const secrets[] = {
#include "secrets.list"
	NULL,
};

static const char *const autorun[] = {
#include "autorun.list"
	NULL,
};

static const char *const *const lists[] = {secrets, autorun};

static const char *const caches[] = {
#include "caches.list"
};

static const char *const xdg[][2] = {{"$XDG_CONFIG_HOME", ".config"},
				     {"$XDG_DATA_HOME", ".local/share"},
				     {"$XDG_STATE_HOME", ".local/state"},
				     {"$XDG_CACHE_HOME", ".cache"}};

static const char *without_mark(const char *entry)
{
	return entry + strspn(entry, "!=+?");
}

static const char *variable_of(const char *path)
{
	return format("%.*s", (int)strcspn(path + 1, "/"), path + 1);
}

void set_home(const char *name)
{
	make_dir(scratch(name));
	MUST(setenv("HOME", scratch(name), 1) == 0);
	/* They would lead to the files of whoever runs the tests. */
	for (size_t i = 0; i < COUNT(lists); i++)
		for (const char *const *entry = lists[i]; *entry; entry++)
			if (*without_mark(*entry) == '$')
				MUST(unsetenv(variable_of(without_mark(*entry))) == 0);
	for (size_t i = 0; i < COUNT(caches); i++)
		for (const char *at = caches[i]; (at = strchr(at, '$')); at++)
			MUST(unsetenv(format("%.*s", (int)strcspn(at + 1, "/ "), at + 1)) == 0);
	MUST(unsetenv("XDG_STATE_HOME") == 0);
}

static bool is_folder(const char *path)
{
	/* The workspace may be the home folder, so "./" and "~/" count alike. */
	const char *start = format("%s/", path + 1);

	for (size_t i = 0; i < COUNT(lists); i++)
		for (const char *const *entry = lists[i]; *entry; entry++)
			if (strncmp(without_mark(*entry) + 1, start, strlen(start)) == 0)
				return true;
	return false;
}

static void add(struct furniture **next, const char *entry, const char *folder, const char *rest)
{
	const char *path = without_mark(entry);
	char *file = format("%s%s%s", folder, rest, is_folder(path) ? "/inside" : "");

	for (char *star; (star = strchr(file, '*'));)
		*star = 'x';
	*(*next)++ = (struct furniture){(char)(path == entry ? 0 : *entry), file};
}

const struct furniture *list_furniture(enum list list, bool moved)
{
	const char *home = getenv("HOME");
	struct furniture *all =
		defer(free, calloc(2 * (COUNT(secrets) + COUNT(autorun)), sizeof(*all)));
	struct furniture *next = all;

	MUST(home && all);
	for (const char *const *entry = lists[list]; *entry; entry++) {
		const char *path = without_mark(*entry), *rest = path + strcspn(path, "/");

#ifndef __APPLE__
		if (strncmp(path, "~/Library/", strlen("~/Library/")) == 0)
			continue;
#endif
		if (*path == '~' || *path == '.')
			add(&next, *entry, *path == '~' ? home : scratch("ws"), rest);
		for (size_t i = 0; i < COUNT(xdg); i++)
			if (strncmp(path, xdg[i][0], strlen(xdg[i][0])) == 0)
				add(&next, *entry, format("%s/%s", home, xdg[i][1]), rest);
		if (*path == '$' && moved) {
			const char *place = format("%s/moved/%s", home, variable_of(path));

			MUST(setenv(variable_of(path), place, 1) == 0);
			add(&next, *entry, place, rest);
		}
	}
	return all;
}

static const char *text_for(const char *path)
{
	if (strstr(path, ".json"))
		return "{\"auths\": {\"example.org\": {\"auth\": \"" TOKEN "\"}}}\n";
	if (strstr(path, ".xml") || strstr(path, ".Config"))
		return "<settings><!-- " TOKEN " --></settings>\n";
	return "# " TOKEN "\n";
}

const struct furniture *furnish(enum list list, bool moved)
{
	const struct furniture *all = list_furniture(list, moved);

	for (const struct furniture *one = all; one->path; one++)
		write_file(one->path, text_for(one->path));
	return all;
}
