/* The sandbox's own /dev and /proc, and its own root in a hermetic rule tree. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "backend/linux/mounts/internal.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"

enum {
	INERT = MS_NOSUID | MS_NODEV,
	MOST_STANDARD_DEVICES = 16
};

struct device {
	const char *name; /* within /dev */
	int detached;
};

/* A device is copied before the host's mounts refuse devices, and read-only to protect its mode. */
static bool borrow(struct device **next, const char *name, const char *from)
{
	char path[PATH_MAX];
	const int detached = path_join_into(path, "/dev", from)
				     ? mount_clone(path, ATTR_READ_ONLY | ATTR_NO_SETUID)
				     : -1;

	if (detached >= 0)
		*(*next)++ = (struct device){name, detached};
	return detached >= 0;
}

static bool borrow_devices(const struct run *run, struct device *next)
{
	char terminal[64];

	for (const char *const *name = rule_devices; *name; name++)
		if (!borrow(&next, *name, *name))
			return false;
	for (const char *const *path = strv_items(&run->tree.devices); *path; path++) {
		run_debug(run, "bring in the device %s", *path);
		if (!borrow(&next, *path + strlen("/dev/"), *path))
			return false;
	}
	/* The host's terminal has no name among our own, and ttyname() must find one. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (ttyname_r(fd, terminal, sizeof(terminal)) == 0 &&
		    path_within(terminal, "/dev") && borrow(&next, "console", terminal))
			break;
	return true;
}

bool private_make(const char *path, size_t from, bool is_dir, gid_t group)
{
	char part[PATH_MAX];

	/* The folder is usually there from the file before. */
	if (!is_dir && mknod(path, S_IFREG, 0) == 0)
		return true;
	while (path[from]) {
		from += 1 + strcspn(path + from + 1, "/");
		snprintf(part, sizeof(part), "%.*s", (int)from, path);
		if (!path[from] && !is_dir)
			return mknod(part, S_IFREG, 0) == 0;
		/* The mode is set apart, whatever the umask is. */
		if (mkdir(part, 0) < 0) {
			if (errno != EEXIST)
				return false;
		} else if (chmod(part, group == NO_MASK ? 0755 : 0111) < 0 ||
			   (group != NO_MASK && chown(part, (uid_t)-1, group) < 0)) {
			return false;
		}
	}
	return true;
}

static bool mount_dev(const struct device *device)
{
	static const char *const links[][2] = {
		{"/proc/self/fd", "/dev/fd"},	    {"/proc/self/fd/0", "/dev/stdin"},
		{"/proc/self/fd/1", "/dev/stdout"}, {"/proc/self/fd/2", "/dev/stderr"},
		{"pts/ptmx", "/dev/ptmx"},
	};
	bool ok = mount("sbx", "/dev", "tmpfs", INERT, "mode=755") == 0;
	char path[PATH_MAX];

	for (struct stat st; ok && device->name; device++)
		ok = path_join_into(path, "/dev", device->name) &&
		     fstat(device->detached, &st) == 0 &&
		     private_make(path, strlen("/dev"), S_ISDIR(st.st_mode), NO_MASK) &&
		     mount_attach(device->detached, path);
	for (size_t i = 0; ok && i < ARRAY_SIZE(links); i++)
		ok = symlink(links[i][0], links[i][1]) == 0;
	return ok && mkdir("/dev/shm", 0) == 0 && chmod("/dev/shm", 01777) == 0 &&
	       mount("/dev/shm", "/dev/shm", NULL, MS_BIND, NULL) == 0 &&
	       mkdir("/dev/pts", 0755) == 0 &&
	       mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
		     "ptmxmode=666,mode=620") == 0 &&
	       mkdir("/dev/mqueue", 0755) == 0 &&
	       (mount("mqueue", "/dev/mqueue", "mqueue", INERT, NULL) == 0 || errno == ENODEV);
}

/*
 * Root owns the files in /proc that are not a process's. Writing them or changing their modes
 * takes no capability and reaches the host, so each gets a read-only mount over it.
 */
static bool cover_host_files(void)
{
	AUTO_DIR *dir = opendir("/proc");
	const struct dirent *entry;

	if (!dir || chdir("/proc") < 0)
		return false;
	while ((entry = folder_next(dir)))
		if (entry->d_type != DT_LNK && !strchr(".123456789", entry->d_name[0]) &&
		    mount(entry->d_name, entry->d_name, NULL, MS_BIND, NULL) < 0)
			return false;
	return errno == 0 && chdir("/") == 0;
}

/*
 * Programs name their files in /tmp by process id, and in each new namespace the ids start at 1.
 * So each run starts at a place of its own, far from those of the runs that began just before.
 */
static void spread_ids(pid_t supervisor)
{
	/* The range is a prime, within the lowest pid_max in use. */
	const int first = 300, range = 30011, stride = 1021;
	AUTO_FD fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		dprintf(fd, "%d", first + supervisor % range * stride % range);
}

static bool mount_proc(const struct run *run)
{
	const unsigned long flags = INERT | MS_NOEXEC;
	struct stat st;

	if (mount("proc", "/proc", "proc", flags, NULL) < 0 || stat("/proc", &st) < 0)
		return false;
	if (run->plan.access.tmp_name)
		spread_ids(run->supervisor);
	if (st.st_uid != geteuid())
		return true;
	/*
	 * The covers are copies of this mount, so they start out read-only while it is. With the
	 * host's network it stays so: each process's folder has network files that take no cover.
	 */
	if (!mount_restrict("/proc", ATTR_READ_ONLY, false))
		return false;
	return run->plan.network ||
	       (cover_host_files() &&
		mount(NULL, "/proc", NULL, MS_REMOUNT | MS_BIND | flags, NULL) == 0);
}

/* The host's mounts stay underneath, out of reach, since their pins must go on holding. */
static bool enter_empty_root(const struct run *run)
{
	run_debug(run, "mount an empty root over them");
	return mount("sbx", "/proc", "tmpfs", INERT, "mode=755") == 0 && chdir("/proc") == 0 &&
	       mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0 &&
	       mkdir("/dev", 0755) == 0 && mkdir("/proc", 0755) == 0;
}

static int mount_own(const struct run *run, const int *hidden, struct device *devices,
		     sbx_error **err)
{
	const struct node *root = run->tree.nodes;

	if (!borrow_devices(run, devices))
		return error_errno(err, SBX_ESETUP, "cannot mount the devices");
	run_debug(run, "mount the host's files %s",
		  mounts_root_is_writable(run) ? "as they are" : "read-only");
	if (!mount_restrict("/", ATTR_INERT | (mounts_root_is_writable(run) ? 0 : ATTR_READ_ONLY),
			    true))
		return error_errno(err, SBX_ESETUP, "cannot make the host's mounts read-only");
	for (; *hidden >= 0; hidden++)
		if (!mount_attach(fd_dup(*hidden), "/dev"))
			return error_errno(err, SBX_ESETUP,
					   "cannot attach a copy of the host's mounts");
	if (root->is_scratch && !enter_empty_root(run))
		return error_errno(err, SBX_ESETUP, "hermetic: cannot mount an empty root");
	run_debug(run, "mount /dev and /proc");
	if (!mount_dev(devices))
		return error_errno(err, SBX_ESETUP, "cannot mount /dev");
	if (!mount_proc(run))
		return error_errno(err, SBX_ESETUP, "cannot mount /proc");
	return 0;
}

int private_mount(const struct run *run, const int *hidden, sbx_error **err)
{
	struct device *devices =
		calloc(MOST_STANDARD_DEVICES + run->tree.devices.count, sizeof(*devices));
	int rc = devices ? mount_own(run, hidden, devices, err) : error_nomem(err);

	free(devices);
	return rc;
}
