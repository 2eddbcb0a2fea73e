/* SPDX-License-Identifier: MIT */
/* openat2(), on the tree that test_work_openat2.c makes. */
#include "probe.h"

#ifdef __linux__
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
	ROUNDS = 1000
};

/* The kernel adds O_LARGEFILE to every openat2(), and to a 64-bit openat(). */
static const int shown_flags = O_PATH | O_ACCMODE | O_APPEND | O_NONBLOCK;

static int open_with(int dir, const char *path, uint64_t flags, uint64_t mode, uint64_t resolve)
{
	const struct open_how how = {flags, mode, resolve};
	int fd, tries = 0;

	/* A rename anywhere on the machine makes the kernel distrust "..". */
	do
		fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && ++tries < 100);
	return fd;
}

static void print_outcome(int dir, const char *path, int flags, int resolve)
{
	const int fd = open_with(dir, path, (uint64_t)flags, flags & O_CREAT ? 0640 : 0,
				 (uint64_t)resolve);
	char link[32], target[PATH_MAX] = "";
	struct stat st;

	printf("'%s' flags %#o resolve %#x: ", path, flags, resolve);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd < 0 || fstat(fd, &st) < 0 || readlink(link, target, sizeof(target) - 1) < 0) {
		puts(strerror(errno));
		return;
	}
	printf("%d %s %#o %#o %d\n", fd - dir,
	       strncmp(target, "/proc/", 6) == 0 ? "/proc/" : target, st.st_mode,
	       fcntl(fd, F_GETFL) & shown_flags, fcntl(fd, F_GETFD));
	close(fd);
	if (strstr(target, "/new"))
		unlink(target);
}

static void print_paths(int dir, int flags, int resolve)
{
	static const char *const paths[] = {
		"",	      ".",	"..",	     "file",	    "file/",	  "new",
		"sub/",	      "sub/..", "sub/new",   "sub/../file", "sub/../..",  "../top/file",
		"../beside",  "../new", "link",	     "link/",	    "folder/new", "folder/../file",
		"sub/upward", "escape", "dangling",  "loop",	    "missing/x",  "file/x",
		"/file",      "/",	"/../sub/.", "rooted",	    "sub/rooted"};

	for (size_t i = 0; i < COUNT(paths); i++) {
		const bool is_absolute = paths[i][0] == '/' || strstr(paths[i], "rooted");

		/* No file may be made in the real root. */
		if (!is_absolute || (resolve & (RESOLVE_BENEATH | RESOLVE_IN_ROOT)))
			print_outcome(dir, paths[i], flags, resolve);
	}
}

static void print_bad_arguments(int dir)
{
	struct {
		struct open_how how;
		uint64_t more;
	} large = {{0}, 1};
	const size_t sizes[] = {0, sizeof(large.how) - 1, sizeof(large), 1 << 20};
	const struct open_how wrong[] = {{O_RDONLY, 0600, 0},
					 {O_CREAT, 010000, 0},
					 {O_PATH | O_RDWR, 0, 0},
					 {1ULL << 62, 0, 0},
					 {0, 0, 1ULL << 62},
					 {0, 0, RESOLVE_BENEATH | RESOLVE_IN_ROOT},
					 {O_WRONLY | O_TRUNC, 0, RESOLVE_CACHED}};

	for (size_t i = 0; i < COUNT(sizes); i++)
		printf("size %zu: %d\n", sizes[i],
		       syscall(SYS_openat2, dir, "file", &large, sizes[i]) < 0 ? errno : 0);
	for (size_t i = 0; i < COUNT(wrong); i++)
		printf("wrong %zu: %d\n", i,
		       syscall(SYS_openat2, dir, "file", &wrong[i], sizeof(*wrong)) < 0 ? errno
											: 0);
	large.more = 0;
	printf("padded: %d\n", syscall(SYS_openat2, dir, "file", &large, sizeof(large)) < 0);
	printf("null: %d\n",
	       syscall(SYS_openat2, dir, "file", NULL, sizeof(large)) < 0 ? errno : 0);
	print_outcome(-1, "file", O_RDONLY, RESOLVE_BENEATH);
}

/* read|write: prints what each combination gives. */
static long resolve_all(char **arguments)
{
	static const int resolves[] = {0,
				       RESOLVE_BENEATH,
				       RESOLVE_IN_ROOT,
				       RESOLVE_NO_SYMLINKS,
				       RESOLVE_NO_MAGICLINKS,
				       RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS,
				       RESOLVE_BENEATH | RESOLVE_NO_XDEV};
	static const int reading[] = {O_RDONLY, O_PATH | O_CLOEXEC, O_PATH | O_NOFOLLOW,
				      O_DIRECTORY | O_NONBLOCK};
	static const int writing[] = {O_WRONLY | O_CREAT | O_CLOEXEC, O_RDWR | O_CREAT | O_EXCL,
				      O_WRONLY | O_APPEND, O_RDWR | O_TRUNC | O_NOFOLLOW};
	const int *flags = is(arguments[0], "write") ? writing : reading;
	const int root = open("/", O_PATH), proc = open("/proc", O_PATH);
	const int dir = open("tree/top", O_PATH);

	NEED(root >= 0 && proc >= 0 && dir >= 0);
	for (size_t r = 0; r < COUNT(resolves); r++) {
		for (size_t f = 0; f < COUNT(reading); f++)
			print_paths(dir, flags[f], resolves[r]);
		print_outcome(proc, "self/cwd", O_PATH, resolves[r]);
		print_outcome(proc, "self/status", O_RDONLY, resolves[r]);
		print_outcome(root, "proc", O_PATH, resolves[r]);
		print_outcome(root, "dev/null", O_WRONLY, resolves[r]);
	}
	print_outcome(proc, "..", O_PATH, RESOLVE_NO_XDEV);
	print_outcome(proc, "self/cwd", O_PATH, RESOLVE_NO_XDEV);
	print_outcome(dir, "sub/upward", flags[0], RESOLVE_NO_XDEV);
	print_outcome(dir, ".", O_PATH, RESOLVE_CACHED);
	print_bad_arguments(dir);
	return 0;
}

/* PATH FLAGS MODE: prints what it can read, or writes a byte. */
static long open_one(char **arguments)
{
	const int flags = (int)number(arguments[1]);
	const int fd = open_with(AT_FDCWD, arguments[0], (uint64_t)flags,
				 (uint64_t)number(arguments[2]), RESOLVE_NO_MAGICLINKS);
	char bytes[64];

	if (fd < 0)
		return -1;
	return flags & O_WRONLY ? write(fd, "!", 1) : show(bytes, read(fd, bytes, sizeof(bytes)));
}

static volatile struct open_how changing;
static atomic_long turns;

static void *change_flags(void *unused)
{
	for (;; turns++) {
		changing.flags = O_PATH;
		changing.mode = 0;
		changing.flags = O_RDONLY;
		changing.flags = O_RDONLY | O_TRUNC;
		changing.flags = O_WRONLY | O_CREAT;
		changing.mode = 04755;
	}
	return unused;
}

static void *swap_folder(void *unused)
{
	for (;; turns++)
		syscall(SYS_renameat2, AT_FDCWD, "tree/top/sub", AT_FDCWD, "tree/top/escape",
			RENAME_EXCHANGE);
	return unused;
}

static bool start_rival(void *(*rival)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, rival, NULL) != 0)
		return false;
	while (!turns)
		usleep(100);
	return true;
}

/* PATH: opens it while another thread changes the flags. */
static long race_flags(char **arguments)
{
	NEED(start_rival(change_flags));
	for (int i = 0; i < ROUNDS; i++)
		close((int)syscall(SYS_openat2, AT_FDCWD, arguments[0], &changing,
				   sizeof(changing)));
	return 0;
}

/* Only a link leads to "beside", and another thread keeps putting that in a folder's place. */
static long race_links(char **arguments)
{
	const int dir = open("tree/top", O_PATH);
	struct stat outside, st;

	(void)arguments;
	NEED(stat("tree/beside", &outside) == 0 && start_rival(swap_folder));
	for (int i = 0; i < ROUNDS; i++) {
		const int fd = open_with(dir, "sub/beside", O_PATH, 0, RESOLVE_BENEATH);

		NEED(fd < 0 ? errno == EXDEV || errno == EAGAIN
			    : fd == dir + 1 && fstat(fd, &st) == 0 && st.st_ino != outside.st_ino);
		close(fd);
	}
	return 0;
}

static void ignore(int number)
{
	(void)number;
}

/* A signal fails only a call that blocks. */
static long open_signalled(char **arguments)
{
	(void)arguments;
	NEED(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
	NEED(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
	for (int i = 0; i < ROUNDS; i++)
		NEED(close(open_with(AT_FDCWD, "tree/top/file", O_RDONLY, 0, RESOLVE_BENEATH)) ==
		     0);
	NEED(open_with(AT_FDCWD, "fifo", O_RDONLY, 0, RESOLVE_BENEATH) < 0 && errno == EINTR);
	return setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* PATH: makes it, if the caller's own Landlock rules let it or cannot be had. */
static long create_restricted(char **arguments)
{
	const uint64_t make_regular = 1 << 8;
	const long rules = syscall(SYS_landlock_create_ruleset, &make_regular, sizeof(uint64_t), 0);

	if (rules >= 0) {
		NEED(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
		NEED(syscall(SYS_landlock_restrict_self, rules, 0) == 0);
		puts("restricted");
	}
	return open_with(AT_FDCWD, arguments[0], O_WRONLY | O_CREAT, 0600, 0);
}

const struct call resolve_calls[] = {{"openat2", 3, open_one},
				     {"openat2-all", 1, resolve_all},
				     {"openat2-race-flags", 1, race_flags},
				     {"openat2-race-links", 0, race_links},
				     {"openat2-signalled", 0, open_signalled},
				     {"openat2-restricted", 1, create_restricted},
				     {0}};
#else
const struct call resolve_calls[] = {{0}};
#endif
