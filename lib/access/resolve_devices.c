/* The key `devices`, bound to the files that /dev has now. */
#include <errno.h>

#include "access/resolver.h"
#include "util/glob.h"
#include "util/path.h"

/* The sandbox has these of its own, and the host's would lead out of it. */
static bool is_taken(const char *path)
{
	static const char *const names[] = {"/dev/pts", "/dev/ptmx",   "/dev/console",
					    "/dev/shm", "/dev/mqueue", NULL};

	for (const char *const *name = names; *name; name++)
		if (path_within(path, *name) || path_within(*name, path))
			return true;
	return false;
}

static int add_device(struct resolver *b, const char *path)
{
	const char *found = b->found.path;
	int cause = resolver_follow(b, "/", path, NULL);

	if (cause || b->found.missing)
		return !b->warnings || strv_addf(b->warnings, "devices: %s: skipped: %s", path,
						 strerror(cause ? cause : b->found.error))
			       ? 0
			       : error_nomem(b->err);
	if (!path_within(found, "/dev") || is_taken(found))
		return error_set(b->err, SBX_EPOLICY,
				 "devices: %s is not in /dev, or the sandbox has its own", found);
	if (tree_has_device(b->tree, found) ||
	    strings_find(rule_devices, found + strlen("/dev/")) >= 0)
		return 0;
	return strv_add(&b->tree->devices, found) ? 0 : error_nomem(b->err);
}

int resolve_devices(struct resolver *b)
{
	int rc = 0;

	for (const char *const *word = strv_items(&b->plan->device); rc == 0 && *word; word++) {
		struct strv matches = {0};

		if (**word == '/')
			rc = add_device(b, *word);
		else if (!glob_expand("/dev", *word, &matches))
			rc = error_errno(b->err, SBX_EPOLICY, "devices: cannot search /dev");
		for (size_t i = 0; rc == 0 && i < matches.count; i++)
			rc = add_device(b, matches.items[i]);
		strv_clear(&matches);
	}
	return rc;
}
