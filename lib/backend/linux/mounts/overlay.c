/*
 * The overlays of `changes: stage`. The supervisor mounts them in a namespace of its own, of which
 * the sandbox's is then a copy. So whatever the broker and the git guard reach by one of the host's
 * paths is the staged file too.
 */
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/mounts/internal.h"
#include "backend/linux/mounts/mounts.h"
#include "supervisor/linux/proc.h"
#include "util/fd.h"
#include "util/path.h"
#include "workspace/changes/upper.h"

#define OTHER_STATE "; set state to a folder on another file system, or use changes: record"

/* Without `volatile`, each copy of a file and the end of the run would wait for the disk. */
#define OPTIONS "userxattr,volatile,index=off,uuid=off,xino=on"

/* An overlay would hide them, which the kernel only lets root do. */
static int refuse_submounts(const struct strv *folders, sbx_error **err)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent entry;
	int rc = table ? 0 : error_errno(err, SBX_ESETUP, "changes: cannot list the mounts");

	while (rc == 0 && getmntent_r(table, &entry, line, sizeof(line))) {
		const size_t length = paths_closest(folders, entry.mnt_dir);

		if (length && entry.mnt_dir[length])
			rc = error_set(
				err, SBX_EUNSUPPORTED,
				"changes: stage cannot cover %.*s, since another file system "
				"is mounted at %s; use changes: record",
				(int)length, entry.mnt_dir, entry.mnt_dir);
	}
	if (table)
		endmntent(table);
	return rc;
}

static int mount_overlay(const struct run *run, int set, size_t index, sbx_error **err)
{
	const char *path = run->staging.overlaid.items[index], *state = run->plan.access.state;
	AUTO_FD lower = open_without_links(path);
	AUTO_FD upper = -1;
	AUTO_FD work = -1;
	struct statvfs before, after;
	char options[512];

	run_debug(run, "mount an overlay on %s", path);
	if (lower < 0 || fstatvfs(lower, &before) < 0 ||
	    !upper_make(set, index, path, &upper, &work))
		return error_errno(err, SBX_ESETUP, "changes: cannot stage %s in %s", path, state);
	/* The kernel would mount it all the same, and fail when a folder is replaced. */
	if (fgetxattr(work, UPPER_OPAQUE, NULL, 0) < 0 && errno == EOPNOTSUPP)
		return error_set(err, SBX_EUNSUPPORTED,
				 "changes: stage needs user attributes, which %s lacks" OTHER_STATE,
				 state);
	snprintf(options, sizeof(options), OPTIONS ",lowerdir=%s,upperdir=%s,workdir=%s",
		 link_to(lower).text, link_to(upper).text, link_to(work).text);
	/* These flags of statvfs() have the values of mount()'s. */
	const unsigned long flags = before.f_flag & (ST_RDONLY | ST_NOEXEC);

	if (mount("sbx", link_to(lower).text, "overlay", flags | MS_NOSUID | MS_NODEV, options) < 0)
		return error_set(
			err, SBX_EUNSUPPORTED,
			"changes: stage cannot mount an overlay on %s with its upper layer "
			"in %s: %s" OTHER_STATE,
			path, state, strerror(errno));
	/* So the kernel says that it could not fill the work folder. */
	if (statvfs(path, &after) < 0 || (after.f_flag & ~before.f_flag & ST_RDONLY))
		return error_set(err, SBX_ESETUP, "changes: stage cannot write in %s" OTHER_STATE,
				 state);
	return 0;
}

/* A socket needs no writable mount, and through one a command could change the host's file. */
static int copy_direct(const char *path)
{
	struct stat st;

	return lstat(path, &st) < 0 ? -1
				    : mount_clone(path, S_ISSOCK(st.st_mode) ? ATTR_READ_ONLY : 0);
}

/* copies has room for a descriptor for each path that stays the host's. */
static int mount_all(const struct run *run, const char *folder, int *copies, sbx_error **err)
{
	const struct staging *staging = &run->staging;
	AUTO_FD set = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (set < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return error_errno(err, SBX_ESETUP, "changes: cannot prepare the overlays");
	TRY(refuse_submounts(&staging->overlaid, err));
	for (size_t i = 0; i < staging->direct.count; i++)
		copies[i] = copy_direct(staging->direct.items[i]);
	for (size_t i = 0; i < staging->overlaid.count; i++)
		TRY(mount_overlay(run, set, i, err));
	for (size_t i = 0; i < staging->direct.count; i++)
		if (!mount_attach(copies[i], staging->direct.items[i]))
			return error_errno(err, SBX_ESETUP, "changes: cannot mount %s",
					   staging->direct.items[i]);
	return 0;
}

int mounts_overlay(struct run *run, const char *folder, sbx_error **err)
{
	AUTO_FREE int *copies = calloc(run->staging.direct.count + 1, sizeof(*copies));
	const bool is_root = geteuid() == 0;

	if (!copies)
		return error_nomem(err);
	if (!is_root || unshare(CLONE_NEWNS) < 0)
		TRY(userns_enter(CLONE_NEWNS, err));
	TRY(mount_all(run, folder, copies, err));
	return is_root ? 0 : capabilities_clear(err);
}
