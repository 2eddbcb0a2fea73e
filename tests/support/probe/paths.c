/* SPDX-License-Identifier: MIT */
/* File calls whose details a broker has to imitate, and indirect ways to a file. */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

static const char *fd_path(int fd)
{
	static char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

/* The result is printed whole, so that descriptor numbers are compared too. */
#define SAY(call) say(#call, (call))
static int say(const char *call, long result)
{
	if (result < 0)
		printf("%s: %s\n", call, strerror(errno));
	else
		printf("%s = %ld\n", call, result);
	return (int)result;
}

static void describe(const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		printf("%s: %s\n", path, strerror(errno));
	else if (S_ISDIR(status.st_mode))
		printf("%s: mode %o\n", path, status.st_mode);
	else
		printf("%s: mode %o, %d links, %ld bytes, %s\n", path, status.st_mode,
		       (int)status.st_nlink, (long)status.st_size,
		       status.st_mtime < 100 ? "old" : "new");
}

static void show_file(const char *path)
{
	char text[64];
	int fd = open(path, O_RDONLY);

	say(path, fd < 0 ? -1 : show(text, read(fd, text, sizeof(text))));
	if (fd >= 0)
		close(fd);
}

static void creating(void)
{
	umask(027);
	SAY(open("file", O_WRONLY | O_CREAT | O_EXCL, 0666));
	SAY(open("file", O_WRONLY | O_CREAT | O_EXCL, 0666));
	SAY(mkdir("folder", 0777));
	SAY(mkfifo("fifo", 0666));
	umask(0);
	SAY(creat("open", 0666));
	SAY(mknod("node", S_IFREG | 0646, 0));
	SAY(mkdir("sticky", 01777));
	umask(022);
	/* The mode binds later opens, and not the one that creates. */
	SAY(write(open("sealed", O_RDWR | O_CREAT, 0), "x", 1));
	SAY(open("sealed", O_RDWR));
	SAY(open("file", O_RDONLY | O_CREAT, 0777));
	for (const char *const *name = (const char *const[]){"file", "folder", "fifo", "open",
							     "node", "sticky", "sealed", NULL};
	     *name; name++)
		describe(*name);
}

static void flags(void)
{
	int fd = SAY(open("file", O_WRONLY));

	SAY(write(fd, "first", 5));
	SAY(fcntl(fd, F_GETFD));
	SAY(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK));
	SAY(read(fd, &(char){0}, 1));
	close(fd);
	fd = SAY(open("file", O_RDWR | O_APPEND | O_CLOEXEC | O_NONBLOCK));
	SAY(write(fd, "second", 6));
	SAY(fcntl(fd, F_GETFD));
	SAY(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK));
	show_file("file");
	SAY(truncate("file", 3));
	SAY(ftruncate(fd, 2));
	show_file("file");
	SAY(write(open("file", O_RDONLY), "x", 1));
	SAY(open("file", O_WRONLY | O_TRUNC));
	describe("file");
	SAY(open("fifo", O_WRONLY | O_NONBLOCK));
	SAY(open("fifo", O_RDWR));
	SAY(open("file", O_PATH | O_WRONLY | O_TRUNC));
}

static void links(void)
{
	SAY(symlink("made", "dangling"));
	SAY(open("dangling", O_WRONLY));
	SAY(open("dangling", O_WRONLY | O_CREAT | O_EXCL, 0644));
	SAY(open("dangling", O_WRONLY | O_CREAT | O_NOFOLLOW, 0644));
	SAY(mkdir("dangling", 0755));
	SAY(open("dangling", O_WRONLY | O_CREAT, 0644));
	SAY(open("dangling", O_RDONLY | O_NOFOLLOW));
	SAY(open("dangling", O_PATH | O_NOFOLLOW));
	SAY(link("dangling", "same-link"));
	SAY(linkat(AT_FDCWD, "dangling", AT_FDCWD, "same-file", AT_SYMLINK_FOLLOW));
	describe("same-link");
	describe("same-file");
	SAY(symlink("loop", "loop"));
	SAY(open("loop", O_WRONLY | O_CREAT, 0644));
	SAY(symlink("", "empty"));
	SAY(mkdir("folder/deep", 0755));
	SAY(symlink("folder/deep", "shortcut"));
	SAY(creat("shortcut/../beside", 0644));
	describe("folder/beside");
	SAY(unlink("dangling"));
	describe("made");
}

static void nameless(void)
{
	int fd = SAY(open(".", O_TMPFILE | O_RDWR, 0666));

	SAY(write(fd, "nameless", 8));
	SAY(linkat(AT_FDCWD, fd_path(fd), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
	describe("named");
	SAY(unlink("named"));
	SAY(fchmod(fd, 0600));
	SAY(write(open(fd_path(fd), O_WRONLY | O_APPEND), "!", 1));
	show_file(fd_path(fd));
	fd = SAY(open(".", O_TMPFILE | O_WRONLY | O_EXCL, 0600));
	SAY(linkat(AT_FDCWD, fd_path(fd), AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
	SAY(open(".", O_TMPFILE | O_RDONLY, 0600));
}

static void slashes(void)
{
	SAY(mkdir("slash/", 0755));
	SAY(rename("slash/", "slashes//"));
	SAY(rmdir("slashes/."));
	SAY(rmdir("slashes/"));
	SAY(open("absent/", O_WRONLY | O_CREAT, 0644));
	SAY(open("file/", O_WRONLY));
	SAY(open("file/.", O_RDONLY));
	SAY(open(".//folder/.././file", O_WRONLY));
	SAY(unlink("file/"));
	SAY(rename("file", "absent/"));
	SAY(rename("file/", "absent"));
	SAY(link("file", "absent/"));
	SAY(symlink("file", "absent/"));
	SAY(mkfifo("absent/", 0644));
	SAY(chmod("file/", 0600));
	SAY(truncate("file/", 0));
	SAY(rmdir("shortcut/"));
	SAY(unlink("shortcut/"));
	SAY(open("shortcut/", O_RDONLY | O_NOFOLLOW));
}

static void errors(void)
{
	static char name[PATH_MAX + 1];
	const char *volatile nowhere = (const char *)1;

	SAY(open("", O_WRONLY | O_CREAT, 0644));
	SAY(open("absent", O_RDONLY));
	SAY(creat("absent/file", 0644));
	SAY(creat("absent/../other", 0644));
	SAY(creat("file/file", 0644));
	SAY(open("folder", O_WRONLY));
	SAY(open("file", O_RDONLY | O_DIRECTORY));
	SAY(open(nowhere, O_WRONLY));
	SAY(openat(999, "file", O_WRONLY));
	SAY(mkdirat(open("file", O_RDONLY), "new", 0755));
	SAY(mkdir("folder", 0755));
	SAY(mkdir(".", 0755));
	SAY(rmdir("folder"));
	SAY(rmdir("file"));
	SAY(unlink("folder"));
	SAY(unlink("absent"));
	SAY(unlinkat(AT_FDCWD, "file", 1));
	SAY(link("folder", "other"));
	SAY(link("file", "made"));
	SAY(truncate("folder", 0));
	SAY(truncate("file", -1));
	SAY(fchmod(999, 0600));
	SAY(fchmod(open("file", O_PATH), 0600));
	memset(name, 'n', NAME_MAX + 1);
	SAY(creat(name, 0644));
	memset(name, 'n', PATH_MAX);
	SAY(creat(name, 0644));
}

static void renaming(void)
{
	int folder = SAY(open("folder", O_PATH | O_DIRECTORY));

	SAY(rename("file", "folder"));
	SAY(rename("folder", "file"));
	SAY(rename("folder", "folder/deep/self"));
	SAY(rename("sticky", "folder"));
	SAY(rename("absent", "other"));
	SAY(rename("file", "file"));
	SAY(renameat2(AT_FDCWD, "file", AT_FDCWD, "made", RENAME_NOREPLACE));
	SAY(renameat2(AT_FDCWD, "node", folder, "deep", RENAME_EXCHANGE));
	describe("node");
	SAY(renameat(AT_FDCWD, "open", folder, "moved"));
	SAY(linkat(folder, "moved", AT_FDCWD, "back", 0));
	SAY(rename("sticky", "folder/sticky"));
	SAY(rename("folder", "renamed"));
	/* A descriptor, and the working folder, follow the folder and not its name. */
	SAY(openat(folder, "after", O_WRONLY | O_CREAT, 0644));
	SAY(chdir("renamed/sticky"));
	SAY(creat("../../from-below", 0644));
	SAY(rmdir("../sticky"));
	SAY(creat("in-removed", 0644));
	SAY(fchdir(folder));
	SAY(chdir(".."));
	describe("renamed/after");
	describe("from-below");
	describe("back");
}

static void metadata(void)
{
	static const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
	char value[8];
	int fd = SAY(open("file", O_RDONLY));

	SAY(chmod("file", 0604));
	SAY(utimensat(AT_FDCWD, "file", long_ago, 0));
	SAY(futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}}));
	describe("file");
	SAY(chmod(fd_path(fd), 0660));
	SAY(utimes("file", NULL));
	SAY(futimens(fd, (struct timespec[]){{.tv_nsec = -5}, {0}}));
	describe("file");
	SAY(utimensat(AT_FDCWD, "same-link", long_ago, AT_SYMLINK_NOFOLLOW));
	describe("same-link");
	describe("made");
	SAY(chown("file", getuid(), getgid()));
	SAY(lchown("loop", (uid_t)-1, getgid()));
	SAY(fchownat(fd, "", (uid_t)-1, (gid_t)-1, AT_EMPTY_PATH));
	SAY(setxattr("file", "user.probe", "one", 3, XATTR_CREATE));
	SAY(fsetxattr(fd, "user.probe", "two", 3, XATTR_CREATE));
	SAY(show(value, getxattr("file", "user.probe", value, sizeof(value))));
	SAY(removexattr("file", "user.probe"));
	SAY(fremovexattr(fd, "user.probe"));
}

/* "self" must mean the caller, and so must its limit on descriptors. */
static void identity(void)
{
	int ends[2] = {-1, -1};

	show_file("/proc/self/comm");
	show_file("/proc/thread-self/comm");
	SAY(symlink("/proc/self", "self"));
	show_file("self/comm");
	SAY(creat("/proc/self/cwd/by-proc", 0644));
	describe("by-proc");
	SAY(pipe(ends));
	SAY(carries(open(fd_path(ends[1]), O_WRONLY), ends[0]));
	SAY(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}));
	SAY(open("file", O_WRONLY));
}

/* Prints what each of many calls does in the working folder. */
static long do_file_calls(char **a)
{
	(void)a;
	for (int fd = 3; fd < 256; fd++)
		close(fd);
	creating();
	flags();
	links();
	nameless();
	slashes();
	errors();
	renaming();
	metadata();
	identity();
	return 0;
}

/* execve() gives ETXTBSY for as long as anyone still holds the file open for writing. */
static long write_and_run(const char *path)
{
	static char bytes[1 << 16];
	int from = open("/proc/self/exe", O_RDONLY);
	int to = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
	ssize_t got;

	NEED(from >= 0 && to >= 0);
	while ((got = read(from, bytes, sizeof(bytes))) > 0)
		NEED(write(to, bytes, (size_t)got) == got);
	NEED(close(to) == 0);
	execl(path, path, "read", "/dev/null", NULL);
	perror(path);
	return -1;
}

static long do_write_and_run(char **a)
{
	for (int round = 0; round < 20; round++) {
		pid_t child = fork_bounded();

		if (child == 0)
			_exit(write_and_run(a[0]) < 0);
		NEED(exits_well(child));
	}
	return 0;
}

static long do_resize(char **a)
{
	return signal(SIGXFSZ, SIG_IGN) == SIG_ERR ? -1 : truncate(a[0], number(a[1]));
}

static long read_from(int fd)
{
	char text[4096];

	return fd < 0 ? -1 : show(text, read(fd, text, sizeof(text)));
}

static long do_read_reopened(char **a)
{
	int fd = open(a[0], O_PATH);

	return fd < 0 ? -1 : read_from(open(fd_path(fd), O_RDONLY));
}

static long do_read_at(char **a)
{
	int folder = open(a[0], O_PATH | O_DIRECTORY);

	return folder < 0 ? -1 : read_from(openat(folder, a[1], O_RDONLY));
}

static long do_read_writable(char **a)
{
	return read_from(open(a[0], O_RDWR | O_CREAT, 0644));
}

static long do_link_reopened(char **a)
{
	int fd = open(a[0], O_PATH);

	return fd < 0 ? -1 : linkat(AT_FDCWD, fd_path(fd), AT_FDCWD, a[1], AT_SYMLINK_FOLLOW);
}

/* The program is a copy of the probe, which reports success in this one's place. */
static char *const harmless[] = {"probe", "read", "/dev/null", NULL};

static long do_run(char **a)
{
	return execv(a[0], harmless);
}

static long do_run_descriptor(char **a)
{
	int fd = open(a[0], O_PATH);

	return fd < 0 ? -1 : fexecve(fd, harmless, environ);
}

static long do_run_reopened(char **a)
{
	int fd = open(a[0], O_PATH);

	return fd < 0 ? -1 : execv(fd_path(fd), harmless);
}

#endif

const struct call path_calls[] = {
#ifdef __linux__
	{"file-calls", 0, do_file_calls},
	{"resize", 2, do_resize},		/* PATH SIZE */
	{"read-at", 2, do_read_at},		/* FOLDER NAME */
	{"link-reopened", 2, do_link_reopened}, /* OLD NEW */
	/* PATH */
	{"write-and-run", 1, do_write_and_run},
	{"read-reopened", 1, do_read_reopened},
	{"read-writable", 1, do_read_writable},
	{"run", 1, do_run},
	{"run-descriptor", 1, do_run_descriptor},
	{"run-reopened", 1, do_run_reopened},
#endif
	{0},
};
