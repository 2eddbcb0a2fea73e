/* Resolving the key `devices` to the files that /dev has now. */
#include <errno.h>

#include "access/resolver.h"
#include "util/glob.h"
#include "util/path.h"

/* The sandbox has its own copies of these devices, and the host's would lead out of it. */
static bool is_taken(const char *path)
{
	const char *const *name =
		WORDS("/dev/pts", "/dev/ptmx", "/dev/console", "/dev/shm", "/dev/mqueue");

	while (*name && !path_within(path, *name) && !path_within(*name, path))
		name++;
	return *name;
}

static int add_device(struct resolver *r, const char *path)
{
	const char *found = r->found.path;
	const int cause = resolver_follow(r, "/", path, NULL);

	if (cause || r->found.missing)
		return resolver_allocated(
			r, !r->warnings || strv_addf(r->warnings, "devices: %s: skipped: %s", path,
						     strerror(cause ? cause : r->found.error)));
	if (!path_within(found, "/dev") || is_taken(found))
		return error_set(r->err, SBX_EPOLICY,
				 "devices: %s is not in /dev, or the sandbox has its own", found);
	if (tree_has_device(r->tree, found) ||
	    strings_find(rule_devices, found + strlen("/dev/")) >= 0)
		return 0;
	return strv_add(&r->tree->devices, found) ? 0 : error_nomem(r->err);
}

int resolve_devices(struct resolver *r)
{
	for (const char *const *word = strv_items(&r->plan->device); *word; word++) {
		AUTO_STRV matches = {0};

		if (**word == '/')
			TRY(add_device(r, *word));
		else if (!glob_expand("/dev", *word, &matches))
			return error_errno(r->err, SBX_EPOLICY, "devices: cannot search /dev");
		for (size_t i = 0; i < matches.count; i++)
			TRY(add_device(r, matches.items[i]));
	}
	return 0;
}
