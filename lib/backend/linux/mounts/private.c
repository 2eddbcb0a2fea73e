/* The sandbox's own /dev and /proc, and its own root in a hermetic rule tree. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/mounts/internal.h"
#include "backend/linux/mounts/mount_api.h"
#include "supervisor/run.h"
#include "util/array.h"
#include "util/fd.h"

enum {
	INERT = MS_NOSUID | MS_NODEV
};

/* Copied before the host's tree is shut to devices. Read-only, so that their modes are safe. */
struct device {
	const char *name;
	int detached;
	bool is_dir;
};

static bool find_terminal(char *name, size_t size)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (ttyname_r(fd, name, size) == 0 && strncmp(name, "/dev/", strlen("/dev/")) == 0)
			return true;
	return false;
}

/* Fills a list that ends with a NULL name. */
static bool borrow_devices(const struct run *run, struct device *device)
{
	const struct rule_tree *tree = &run->tree;
	const uint64_t attributes = ATTR_READ_ONLY | ATTR_NO_SETUID;
	char path[64];

	for (const char *const *name = rule_devices; *name; name++, device++) {
		snprintf(path, sizeof(path), "/dev/%s", *name);
		*device = (struct device){*name, mount_clone(path, attributes), false};
		if (device->detached < 0)
			return false;
	}
	for (const char *const *listed = strv_items(&tree->devices); *listed; listed++, device++) {
		struct stat st;

		run_debug(run, "bring in the device %s", *listed);
		*device = (struct device){*listed + strlen("/dev/"),
					  mount_clone(*listed, attributes), false};
		if (device->detached < 0 || fstat(device->detached, &st) < 0)
			return false;
		device->is_dir = S_ISDIR(st.st_mode);
	}
	/* The host's terminal has no name among our own, and ttyname() must find one. */
	if (find_terminal(path, sizeof(path))) {
		*device = (struct device){"console", mount_clone(path, attributes), false};
		device += device->detached >= 0;
	}
	device->name = NULL;
	return true;
}

bool private_make(const char *path, size_t from, bool is_dir)
{
	char part[PATH_MAX];

	/* Its folder is usually there from the one before. */
	if (!is_dir && mknod(path, S_IFREG, 0) == 0)
		return true;
	while (path[from]) {
		from += 1 + strcspn(path + from + 1, "/");
		snprintf(part, sizeof(part), "%.*s", (int)from, path);
		if (!path[from] && !is_dir)
			return mknod(part, S_IFREG, 0) == 0;
		/* Whatever the umask is. */
		if (mkdir(part, 0) == 0 ? chmod(part, 0755) < 0 : errno != EEXIST)
			return false;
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

	for (; ok && device->name; device++) {
		snprintf(path, sizeof(path), "/dev/%s", device->name);
		ok = private_make(path, strlen("/dev"), device->is_dir) &&
		     mount_attach(device->detached, path);
	}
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
	DIR *dir = opendir("/proc");
	const struct dirent *entry;
	bool ok = dir && chdir("/proc") == 0;

	while (ok && (errno = 0, entry = readdir(dir)))
		if (entry->d_type != DT_LNK && !strchr(".123456789", entry->d_name[0]))
			ok = mount(entry->d_name, entry->d_name, NULL, MS_BIND, NULL) == 0;
	ok = ok && errno == 0;
	if (dir)
		closedir(dir);
	return ok && chdir("/") == 0;
}

/*
 * Programs name their files in /tmp by process id, and in each new namespace the ids start at 1.
 * So each run starts at a place of its own, far from those of the runs that began just before.
 */
static void spread_ids(pid_t supervisor)
{
	enum {
		FIRST = 300,
		RANGE = 30011, /* a prime, within the lowest pid_max in use */
		STRIDE = 1021
	};
	int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		dprintf(fd, "%d", FIRST + supervisor % RANGE * STRIDE % RANGE);
	fd_close(&fd);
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
	/* Each process's folder then holds the host's own network files, and those cannot be
	 * covered. */
	if (run->plan.network)
		return mount_restrict("/proc", ATTR_READ_ONLY, false);
	/* The covers are copies of this mount, so they start out read-only while it is. */
	return mount_restrict("/proc", ATTR_READ_ONLY, false) && cover_host_files() &&
	       mount(NULL, "/proc", NULL, MS_REMOUNT | MS_BIND | flags, NULL) == 0;
}

/* The host's tree stays underneath, out of reach, since the pins on it must go on holding. */
static bool enter_empty_root(void)
{
	int root = mount_new_tmpfs();

	return root >= 0 && mount_attach(fd_dup(root), "/") && fchdir(root) == 0 &&
	       chroot(".") == 0 && close(root) == 0 && mkdir("/dev", 0755) == 0 &&
	       mkdir("/proc", 0755) == 0;
}

static int mount_own(const struct run *run, const int *hidden, struct device *devices,
		     sbx_error **err)
{
	const struct node *root = run->tree.nodes;

	if (!borrow_devices(run, devices))
		return error_errno(err, SBX_ESETUP, "cannot mount the devices");
	run_debug(run, "mount the host's files %s", root->writable ? "as they are" : "read-only");
	if (!mount_restrict("/", ATTR_INERT | (root->writable ? 0 : ATTR_READ_ONLY), true))
		return error_errno(err, SBX_ESETUP, "cannot make the host's mounts read-only");
	for (; *hidden >= 0; hidden++)
		if (!mount_attach(fd_dup(*hidden), "/dev"))
			return error_errno(err, SBX_ESETUP,
					   "cannot attach a copy of the host's mounts");
	if (root->is_scratch)
		run_debug(run, "mount an empty root over them");
	if (root->is_scratch && !enter_empty_root())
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
	enum {
		MOST_STANDARD = 16
	};
	struct device *devices = calloc(MOST_STANDARD + run->tree.devices.count, sizeof(*devices));
	int rc = devices ? mount_own(run, hidden, devices, err) : error_nomem(err);

	free(devices);
	return rc;
}
