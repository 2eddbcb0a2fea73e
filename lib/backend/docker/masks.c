/* What stands in for denied paths. With no capability, not even root gets past a mode of 0. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/docker/link.h"
#include "backend/docker/monitor.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/path.h"

/* The folder must not be writable, or a command could put a link there for the engine to follow. */
static bool make_folder(const struct run *run, char *folder)
{
	const char *places[] = {env_get(strv_items(&run->plan.backend_env), "XDG_RUNTIME_DIR"),
				"/var/tmp", run->plan.access.home, "/tmp"};
	char place[PATH_MAX];

	errno = EACCES;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i] && realpath(places[i], place) &&
		    !tree_find(&run->tree, place)->writable &&
		    path_join_into(folder, place, "sbx-XXXXXX") && mkdtemp(folder))
			return true;
	folder[0] = '\0';
	return false;
}

static bool make(const char *path, bool is_dir, struct strv *made)
{
	if (strings_find(strv_items(made), path) >= 0)
		return true;
	if (!strv_add(made, path))
		return false;
	if (is_dir)
		return mkdir(path, 0700) == 0;
	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	return fd >= 0 && close(fd) == 0;
}

/* Makes a mask in the working directory, with a mount point for each place that is open inside. */
static bool make_mask(const struct docker_layout *layout, size_t at)
{
	const struct docker_mount *mask = &layout->mounts[at];
	const struct docker_mount *end = layout->mounts + layout->count;
	AUTO_STRV made = {0}; /* parents first */
	char path[PATH_MAX];
	bool ok = snprintf(path, sizeof(path), "%zu", at) > 0 && make(path, mask->is_dir, &made);
	const char *last = NULL;

	for (const struct docker_mount *inner = mask + 1;
	     ok && inner < end && path_within(inner->target, mask->target); inner++) {
		const char *rest = inner->target + strlen(mask->target);

		if (last && path_within(inner->target, last))
			continue;
		last = inner->target;
		for (size_t used = 0; ok && rest[used];) {
			used += 1 + strcspn(rest + used + 1, "/");
			ok = snprintf(path, sizeof(path), "%zu%.*s", at, (int)used, rest) <
				     PATH_MAX &&
			     make(path, rest[used] || inner->is_dir, &made);
		}
	}
	for (size_t i = made.count; ok && i-- > 0;)
		ok = chmod(made.items[i], last ? 0111 : 0) == 0;
	return ok;
}

int docker_make_masks(const struct run *run, const struct docker_layout *layout, sbx_error **err)
{
	char *folder = ((struct container *)run->backend)->masks;
	/* Podman writes a file in its working directory when memory runs out, following links. */
	bool needed = docker_settings(&run->plan).podman || link_is_needed(&run->plan);

	for (size_t i = 0; i < layout->count; i++)
		needed |= layout->mounts[i].access == DOCKER_MASKED;
	if (needed && !make_folder(run, folder))
		return error_errno(err, SBX_ESETUP,
				   "docker needs a temporary folder that the command cannot write, "
				   "such as /var/tmp");
	watchdog_copy(run, folder, strlen(folder) + 1);
	if (chdir(needed ? folder : "/") < 0)
		return error_errno(err, SBX_ESETUP, "cannot leave the working directory");
	for (size_t i = 0; i < layout->count; i++)
		if (layout->mounts[i].access == DOCKER_MASKED && !make_mask(layout, i))
			return error_errno(err, SBX_ESETUP, "deny: cannot hide %s",
					   layout->mounts[i].source);
	return 0;
}
