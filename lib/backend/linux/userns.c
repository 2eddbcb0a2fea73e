/* User namespaces in which every id means what it does outside, unless the policy gives others. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "util/fd.h"

static int64_t shown_user = -1, shown_group = -1;

void userns_show_as(int64_t user, int64_t group)
{
	shown_user = user;
	shown_group = group;
}

uid_t userns_user(void)
{
	return shown_user < 0 ? geteuid() : (uid_t)shown_user;
}

gid_t userns_group(void)
{
	return shown_group < 0 ? getegid() : (gid_t)shown_group;
}

/* Appends a map of all ids that exist here to themselves, and gives the last of them. */
static unsigned long copy_map(const char *name, bool without_last, struct buf *map)
{
	unsigned long first = 0, count = 0;
	struct buf ours = {0};
	char path[32], *at;

	snprintf(path, sizeof(path), "/proc/self/%s", name);
	map->failed |= !buf_add_file(&ours, path, 1 << 16);
	for (at = ours.data; !map->failed && at[strspn(at, " \n")];) {
		size_t kept;

		first = strtoul(at, &at, 10);
		(void)strtoul(at, &at, 10);
		count = strtoul(at, &at, 10);
		map->failed |= !count;
		kept = count - (without_last && !at[strspn(at, " \n")]);
		if (kept)
			buf_addf(map, "%lu %lu %zu\n", first, first, kept);
	}
	buf_clear(&ours);
	return first + count - 1;
}

gid_t userns_unmapped_group(void)
{
	static gid_t spare;
	struct buf map = {0};

	if (!spare) {
		spare = (gid_t)copy_map("gid_map", false, &map);
		if (map.failed || spare == getegid())
			spare = 0;
	}
	buf_clear(&map);
	return spare;
}

static bool holds(cap_t caps, cap_value_t cap)
{
	cap_flag_value_t value;

	return cap_get_flag(caps, cap, CAP_EFFECTIVE, &value) == 0 && value == CAP_SET;
}

bool userns_is_privileged(void)
{
	static int privileged = -1;

	if (privileged < 0) {
		cap_t caps = geteuid() == 0 ? cap_get_proc() : NULL;

		privileged = caps && holds(caps, CAP_SETUID) && holds(caps, CAP_SETGID) &&
			     holds(caps, CAP_CHOWN) && holds(caps, CAP_DAC_OVERRIDE) &&
			     holds(caps, CAP_FOWNER) && userns_unmapped_group();
		cap_free(caps);
	}
	return privileged && shown_user < 0 && shown_group < 0;
}

static int write_map(const char *process, const char *name, struct buf *map, sbx_error **err)
{
	char path[64];
	int fd, rc = 0;

	snprintf(path, sizeof(path), "/proc/%s/%s", process, name);
	fd = map->failed ? -1 : open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, map->data, map->length) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot write the namespace's %s", name);
	fd_close(&fd);
	buf_clear(map);
	return rc;
}

static int map_ids(pid_t child, bool without_unmapped_group, sbx_error **err)
{
	struct buf map = {0};
	char process[16];
	int rc;

	snprintf(process, sizeof(process), "%d", (int)child);
	if (userns_is_privileged()) {
		copy_map("uid_map", false, &map);
		rc = write_map(process, "uid_map", &map, err);
		copy_map("gid_map", without_unmapped_group, &map);
	} else {
		buf_addf(&map, "deny");
		rc = write_map(process, "setgroups", &map, err);
		buf_addf(&map, "%u %u 1\n", userns_user(), geteuid());
		if (rc == 0)
			rc = write_map(process, "uid_map", &map, err);
		buf_addf(&map, "%u %u 1\n", userns_group(), getegid());
	}
	if (rc == 0)
		rc = write_map(process, "gid_map", &map, err);
	buf_clear(&map);
	return rc;
}

/*
 * The sandbox's /proc may be read-only. Nothing else runs there yet, so it can be opened
 * briefly.
 */
static int map_ids_inside(pid_t child, sbx_error **err)
{
	const unsigned long flags = MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | MS_NOEXEC;
	struct statvfs proc;
	int rc;

	if (statvfs("/proc", &proc) < 0 || !(proc.f_flag & ST_RDONLY))
		return map_ids(child, true, err);
	if (mount(NULL, "/proc", NULL, flags, NULL) < 0)
		return error_errno(err, SBX_ESETUP, "cannot make /proc writable");
	rc = map_ids(child, true, err);
	if (rc == 0 && mount(NULL, "/proc", NULL, flags | MS_RDONLY, NULL) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot make /proc read-only");
	return rc;
}

pid_t userns_fork(unsigned long flags, bool inside, sbx_error **err)
{
	int gate[2], rc = 0;
	char byte = 0;
	pid_t pid;

	/* Asked here, where the answer is about the host. */
	userns_is_privileged();
	if (!fd_pipe(gate))
		return error_errno(err, SBX_ESETUP, "cannot make a pipe");
	/* The maps of a process that is not dumpable belong to root. */
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	pid = (pid_t)syscall(SYS_clone, flags | CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
	if (pid == 0) {
		fd_close(&gate[1]);
		if (fd_read(gate[0], &byte, 1) != 1)
			_exit(1);
	} else if (pid < 0) {
		rc = error_errno(err, SBX_ESETUP, "cannot create namespaces");
	} else if ((rc = inside ? map_ids_inside(pid, err) : map_ids(pid, false, err)) == 0 &&
		   write(gate[1], &byte, 1) < 0) {
		rc = error_errno(err, SBX_ESETUP, "cannot start the sandbox");
	}
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	fd_close(&gate[0]);
	fd_close(&gate[1]);
	if (rc < 0 && pid > 0) {
		int cause = errno;

		waitpid(pid, NULL, 0);
		errno = cause;
	}
	return rc < 0 ? rc : pid;
}
