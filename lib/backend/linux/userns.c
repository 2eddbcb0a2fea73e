/*
 * The command's ids and capabilities. In its user namespace every id means what it does outside,
 * unless the policy gives others.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/state.h"
#include "supervisor/linux/proc.h"
#include "util/array.h"
#include "util/fd.h"

/* Root keeps what it needs to work in another user's folder, or to restore owners. */
static const cap_value_t for_files[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER};

/* The plan holds an id plus one, or 0 for ours. */
uid_t userns_user(const struct run *run)
{
	return run->plan.access.namespaces && run->plan.uid ? (uid_t)(run->plan.uid - 1)
							    : geteuid();
}

gid_t userns_group(const struct run *run)
{
	return run->plan.access.namespaces && run->plan.gid ? (gid_t)(run->plan.gid - 1)
							    : getegid();
}

/* Appends a map of all ids that exist here to themselves, and gives the last of them. */
static unsigned long copy_map(const char *path, bool without_last, struct buf *map)
{
	unsigned long first = 0, count = 0;
	AUTO_BUF ours = {0};

	map->failed |= !buf_add_file(&ours, path, 1 << 16);
	for (char *at = ours.data; !map->failed && at[strspn(at, " \n")];) {
		first = strtoul(at, &at, 10);
		(void)strtoul(at, &at, 10);
		count = strtoul(at, &at, 10);
		map->failed |= !count;
		const size_t kept = count - (without_last && !at[strspn(at, " \n")]);
		if (kept)
			buf_addf(map, "%lu %lu %zu\n", first, first, kept);
	}
	return first + count - 1;
}

static bool holds(cap_t caps, cap_value_t cap)
{
	cap_flag_value_t value;

	return cap_get_flag(caps, cap, CAP_EFFECTIVE, &value) == 0 && value == CAP_SET;
}

bool userns_is_privileged(const struct run *run)
{
	struct userns *userns = &linux_state(run)->userns;

	if (!userns->is_examined) {
		cap_t caps = geteuid() == 0 ? cap_get_proc() : NULL;
		AUTO_BUF map = {0};

		if (caps && holds(caps, CAP_SETUID) && holds(caps, CAP_SETGID) &&
		    holds(caps, CAP_CHOWN) && holds(caps, CAP_DAC_OVERRIDE) &&
		    holds(caps, CAP_FOWNER))
			userns->unmapped_group = (gid_t)copy_map("/proc/self/gid_map", false, &map);
		userns->is_privileged = !map.failed && userns->unmapped_group &&
					userns->unmapped_group != getegid();
		userns->is_examined = true;
		cap_free(caps);
	}
	return userns->is_privileged &&
	       !(run->plan.access.namespaces && (run->plan.uid || run->plan.gid));
}

/* Empties the map. */
static int write_map(pid_t child, const char *name, struct buf *map, sbx_error **err)
{
	AUTO_FD fd = map->failed ? -1 : open(task_path(child, name).text, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, map->data, map->length) < 0)
		return error_errno(err, SBX_ESETUP, "cannot write the namespace's %s", name);
	buf_clear(map);
	return 0;
}

static int map_ids(const struct run *run, pid_t child, sbx_error **err)
{
	AUTO_BUF map = {0};

	if (userns_is_privileged(run)) {
		copy_map("/proc/self/uid_map", false, &map);
		TRY(write_map(child, "uid_map", &map, err));
		copy_map("/proc/self/gid_map", run->inside, &map);
	} else {
		buf_addf(&map, "deny");
		TRY(write_map(child, "setgroups", &map, err));
		buf_addf(&map, "%u %u 1\n", userns_user(run), geteuid());
		TRY(write_map(child, "uid_map", &map, err));
		buf_addf(&map, "%u %u 1\n", userns_group(run), getegid());
	}
	return write_map(child, "gid_map", &map, err);
}

/* The sandbox's /proc may be read-only. Nothing else runs there yet, so it is opened briefly. */
static int release_child(const struct run *run, pid_t child, int pipe_end, sbx_error **err)
{
	const unsigned long flags = MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV | MS_NOEXEC;
	struct statvfs proc;
	const bool remounts =
		run->inside && statvfs("/proc", &proc) == 0 && (proc.f_flag & ST_RDONLY);

	if (remounts && mount(NULL, "/proc", NULL, flags, NULL) < 0)
		return error_errno(err, SBX_ESETUP, "cannot make /proc writable");
	TRY(map_ids(run, child, err));
	if (remounts && mount(NULL, "/proc", NULL, flags | MS_RDONLY, NULL) < 0)
		return error_errno(err, SBX_ESETUP, "cannot make /proc read-only");
	if (write(pipe_end, "", 1) < 0)
		return error_errno(err, SBX_ESETUP, "cannot start the sandbox");
	return 0;
}

pid_t userns_fork(const struct run *run, unsigned long flags, sbx_error **err)
{
	int ends[2], rc = 0;

	/* Asked here, where the answer is about the host. */
	userns_is_privileged(run);
	if (!fd_pipe(ends))
		return error_errno(err, SBX_ESETUP, "cannot make a pipe");
	/* The maps of a process that is not dumpable belong to root. */
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	const pid_t pid = (pid_t)syscall(SYS_clone, flags | CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
	if (pid < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot create namespaces");
	else if (pid > 0)
		rc = release_child(run, pid, ends[1], err);
	fd_close(&ends[1]);
	if (pid == 0 && fd_read(ends[0], &(char){0}, 1) != 1)
		_exit(1);
	fd_close(&ends[0]);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	if (rc < 0 && pid > 0) {
		const int cause = errno;

		waitpid(pid, NULL, 0);
		errno = cause;
	}
	return rc < 0 ? rc : pid;
}

int userns_enter(unsigned long flags, sbx_error **err)
{
	const int was_dumpable = prctl(PR_GET_DUMPABLE, 0, 0, 0, 0);
	AUTO_BUF users = {0};
	AUTO_BUF groups = {0};
	AUTO_BUF deny = {0};

	buf_addf(&users, "%u %u 1\n", geteuid(), geteuid());
	buf_addf(&groups, "%u %u 1\n", getegid(), getegid());
	buf_addf(&deny, "deny");
	if (unshare((int)(flags | CLONE_NEWUSER)) < 0)
		return error_errno(err, SBX_ESETUP, "cannot create namespaces");
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	TRY(write_map(getpid(), "setgroups", &deny, err));
	TRY(write_map(getpid(), "uid_map", &users, err));
	TRY(write_map(getpid(), "gid_map", &groups, err));
	prctl(PR_SET_DUMPABLE, was_dumpable == 1, 0, 0, 0);
	return 0;
}

int capabilities_clear(sbx_error **err)
{
	cap_t none = cap_init();
	const bool ok = none && cap_set_proc(none) == 0;

	cap_free(none);
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot drop capabilities");
}

int capabilities_drop(const struct run *run, sbx_error **err)
{
	const int count = userns_is_privileged(run) ? (int)ARRAY_SIZE(for_files) : 0;
	cap_t kept = cap_init();
	bool ok = kept &&
		  (!count || (cap_set_flag(kept, CAP_PERMITTED, count, for_files, CAP_SET) == 0 &&
			      cap_set_flag(kept, CAP_EFFECTIVE, count, for_files, CAP_SET) == 0));

	/* Shrinking the bounding set needs a capability. Without that, no_new_privs is enough. */
	for (cap_value_t cap = 0; ok && !run->plan.is_probe && cap < (int)cap_max_bits(); cap++)
		if (!holds(kept, cap) && cap_drop_bound(cap) < 0)
			break;
	ok = ok && cap_set_proc(kept) == 0;
	cap_free(kept);
	if (!ok)
		return error_errno(err, SBX_ESETUP, "cannot drop capabilities");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, SBX_ESETUP, "cannot set no_new_privs");
	return 0;
}
