/* What stands in for denied paths. With no capability, not even root gets past a mode of 0. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/docker/monitor.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/env.h"
#include "util/path.h"

static struct {
	char folder[PATH_MAX];
	struct strv made; /* parents first */
} masks;

static void remember(struct run *run, const void *path)
{
	(void)run;
	strv_add(&masks.made, path);
}

const char *docker_masks_folder(void)
{
	return masks.folder;
}

/* Not where a command can write, since it could put a link there for the engine to follow. */
static bool make_folder(const struct run *run, char *folder)
{
	const char *places[] = {env_get(strv_items(&run->plan.engine_env), "XDG_RUNTIME_DIR"),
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

static bool make(const struct run *run, const char *path, bool is_dir)
{
	int fd;

	if (strings_find(strv_items(&masks.made), path) >= 0)
		return true;
	if (!strv_add(&masks.made, path))
		return false;
	watchdog_call(run, remember, path, strlen(path) + 1);
	if (is_dir)
		return mkdir(path, 0700) == 0;
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	return fd >= 0 && close(fd) == 0;
}

/* With a mount point for each place that is open again inside it. */
static bool make_mask(const struct run *run, const struct docker_layout *layout, size_t at)
{
	const struct docker_mount *mask = &layout->mounts[at],
				  *end = layout->mounts + layout->count;
	size_t first = masks.made.count;
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s/%zu", masks.folder, at);
	bool ok = length < PATH_MAX && make(run, path, mask->is_dir);
	const char *last = NULL;

	for (const struct docker_mount *inner = mask + 1;
	     ok && inner < end && path_within(inner->target, mask->target); inner++) {
		const char *rest = inner->target + strlen(mask->target);

		if (last && path_within(inner->target, last))
			continue;
		last = inner->target;
		for (size_t used = 0; ok && rest[used];) {
			used += 1 + strcspn(rest + used + 1, "/");
			ok = snprintf(path + length, sizeof(path) - (size_t)length, "%.*s",
				      (int)used, rest) < PATH_MAX - length &&
			     make(run, path, rest[used] || inner->is_dir);
		}
	}
	for (size_t i = masks.made.count; ok && i-- > first;)
		ok = chmod(masks.made.items[i], last ? 0111 : 0) == 0;
	return ok;
}

int docker_masks_make(const struct run *run, const struct docker_layout *layout, sbx_error **err)
{
	bool needed = run->plan.podman;

	for (size_t i = 0; i < layout->count; i++)
		needed |= layout->mounts[i].access == DOCKER_MASKED;
	if (needed && !make_folder(run, masks.folder))
		return error_errno(err, SBX_ESETUP,
				   "docker needs a temporary folder that the command cannot write, "
				   "such as /var/tmp");
	watchdog_copy(run, masks.folder, strlen(masks.folder) + 1);
	if (chdir(needed ? masks.folder : "/") < 0)
		return error_errno(err, SBX_ESETUP, "cannot leave the working directory");
	for (size_t i = 0; i < layout->count; i++)
		if (layout->mounts[i].access == DOCKER_MASKED && !make_mask(run, layout, i))
			return error_errno(err, SBX_ESETUP, "deny: cannot hide %s",
					   layout->mounts[i].source);
	return 0;
}

void docker_masks_remove(const struct run *run)
{
	char mark[PATH_MAX];

	if (!masks.folder[0])
		return;
	for (size_t i = 0; i < masks.made.count; i++)
		chmod(masks.made.items[i], 0700);
	for (size_t i = masks.made.count; i-- > 0;)
		remove(masks.made.items[i]);
	if (path_join_into(mark, masks.folder, DOCKER_OOM_MARK)) {
		unlink(mark);
		rmdir(masks.folder);
	}
	strv_clear(&masks.made);
	masks.folder[0] = '\0';
	watchdog_copy(run, masks.folder, 1);
}
