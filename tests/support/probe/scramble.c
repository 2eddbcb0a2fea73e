/* SPDX-License-Identifier: MIT */
/*
 * Seeded random file operations in the current folder. Each is printed with its errno, and may
 * fail. No link's target holds ".." or starts with "/", so none leads out wherever it is moved.
 */
#include "probe.h"

#ifdef __linux__
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(array) ((array)[below(COUNT(array))])
#define TIMES_5(text) text text text text text

enum {
	PROCESSES = 3,
	MOST_DEPTH = 4,
	MOST_BYTES = 9000,
	LONG_AGO = 1000000000,
};

enum operand {
	NONE,
	NEW, /* a name in any folder, which is usually free */
	ANY,
	PLAIN, /* a file or a symbolic link */
	FOLDER,
};

/* Each process has its own. They stay open while the others rename and remove what they name. */
static int kept_file = -1, kept_folder = -1;
/* Leaves out what sbx-seccomp(7) says that a staged run does otherwise. */
static bool suits_overlay;

static size_t below(size_t bound)
{
	return (size_t)lrand48() % bound;
}

static const char *any_name(void)
{
	static const char *const plain[] = {"a", "b", "c", "d", "e", "a.b", "a-b"};
	static const char *const odd[] = {"a b",
					  " a ",
					  "-rf",
					  "a\nb",
					  "a\tb",
					  "\"a\\b'",
					  "*",
					  "caf\xc3\xa9",
					  "\xff\xfe",
					  ".wh.a",
					  "...",
					  "a (deleted)",
					  TIMES_5(TIMES_5("long name "))};

	return below(4) ? PICK(plain) : PICK(odd);
}

static int is_entry(const struct dirent *entry)
{
	return !is(entry->d_name, ".") && !is(entry->d_name, "..");
}

/* Of the entries below folder that are of that kind, leaves each in chosen with equal chance. */
static void choose_below(const char *folder, int depth, enum operand kind, size_t *seen,
			 char *chosen)
{
	struct dirent **entries;
	const int count = scandir(folder, &entries, is_entry, alphasort);

	for (int i = 0; i < count; i++) {
		char path[PATH_MAX];
		struct stat st;

		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		free(entries[i]);
		if (lstat(path, &st) < 0)
			continue;
		if ((kind == ANY || (kind == FOLDER) == S_ISDIR(st.st_mode)) && !below(++*seen))
			snprintf(chosen, PATH_MAX, "%s", path);
		if (S_ISDIR(st.st_mode) && depth < MOST_DEPTH)
			choose_below(path, depth + 1, kind, seen, chosen);
	}
	if (count >= 0)
		free((void *)entries);
}

static void choose(enum operand kind, char *path)
{
	size_t seen = kind == NEW;

	snprintf(path, PATH_MAX, "%s", kind == NONE ? "" : kind == NEW ? "." : "./a");
	if (kind != NONE)
		choose_below(".", 1, kind == NEW ? FOLDER : kind, &seen, path);
	if (kind == NEW)
		snprintf(path + strlen(path), NAME_MAX + 2, "/%s", any_name());
}

/* Lines that often repeat, with or without the last newline, or any bytes at all. */
static long write_some(int fd)
{
	static const char *const lines[] = {"one\n",  "two\n",	"three\n", "\n",       "dos\r\n",
					    "-- a\n", "++ b\n", "@@ \n",   "space \n", "unended"};
	char bytes[MOST_BYTES];
	size_t length = 0;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	/* What passes through a FIFO sets its time, but is no change to the tree. */
	if (!S_ISREG(st.st_mode))
		return 0;
	if (below(4))
		for (size_t left = below(30); left > 0; left--)
			length += (size_t)sprintf(bytes + length, "%s", PICK(lines));
	else
		for (size_t left = below(sizeof(bytes)); left > 0; left--)
			bytes[length++] = (char)below(256);
	return write(fd, bytes, length);
}

/* A FIFO must not block the process. */
static int open_file(const char *path, int flags)
{
	return open(path, flags | O_NONBLOCK, 0666);
}

static long closing(int fd, long result)
{
	const int error = errno;

	close(fd);
	errno = error;
	return result;
}

static long write_with(const char *path, int flags)
{
	const int fd = open_file(path, O_WRONLY | flags);

	return closing(fd, write_some(fd));
}

/* The owner can always read, so that the test need not change a mode in order to look. */
static mode_t any_mode(const struct stat *st)
{
	static const mode_t files[] = {0644, 0600, 0755, 0444, 0666, 0500};
	static const mode_t folders[] = {0755, 0700, 0555, 0775, 01777};
	const mode_t kept = suits_overlay && st->st_nlink > 1 ? S_IWUSR : 0;

	return S_ISDIR(st->st_mode) ? PICK(folders) : (PICK(files) & ~kept) | (st->st_mode & kept);
}

static const struct timespec *any_times(void)
{
	static struct timespec times[2];

	times[1].tv_sec = LONG_AGO + (time_t)below(1000);
	times[1].tv_nsec = (long)below(1000000000);
	times[0] = times[1];
	return times;
}

/* read() stores the bytes, since it gets EFAULT and no SIGBUS if the file has just been cut. */
static long write_mapped(int fd)
{
	static const char text[] = "mapped";
	int ends[2];
	char *map;
	long result;

	if (fd < 0)
		return -1;
	map = mmap(NULL, sizeof(text), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (map == MAP_FAILED || pipe(ends) < 0)
		return -1;
	result = closing(ends[1], write(ends[1], text, strlen(text)));
	result = closing(ends[0], result < 0 ? result : read(ends[0], map, strlen(text)));
	munmap(map, sizeof(text));
	return result;
}

static long link_descriptor(int fd, const char *to)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, path, AT_FDCWD, to, AT_SYMLINK_FOLLOW);
}

/* An open FIFO would decide whether others can open it. */
static long keep(int *kept, int fd)
{
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISFIFO(st.st_mode))
		return close(fd);
	closing(*kept, 0);
	return *kept = fd;
}

static long remove_tree(const char *path)
{
	struct dirent **entries;
	int count;

	if (unlink(path) == 0)
		return 0;
	if (errno != EISDIR || (count = scandir(path, &entries, is_entry, alphasort)) < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		char inner[PATH_MAX];

		snprintf(inner, sizeof(inner), "%s/%s", path, entries[i]->d_name);
		free(entries[i]);
		remove_tree(inner);
	}
	free((void *)entries);
	return rmdir(path);
}

/* Name, weight while growing a tree, weight while changing it, and the two operands. */
#define OPERATIONS(X)                                                                              \
	X(CREATE, 10, 4, NEW, NONE)                                                                \
	X(MKDIR, 5, 3, NEW, NONE)                                                                  \
	X(SYMLINK, 2, 2, NEW, NONE)                                                                \
	X(MKFIFO, 1, 1, NEW, NONE)                                                                 \
	X(LINK, 1, 2, PLAIN, NEW)                                                                  \
	X(CHMOD, 2, 3, ANY, NONE)                                                                  \
	X(REWRITE, 0, 2, PLAIN, NONE)                                                              \
	X(OVERWRITE, 0, 2, PLAIN, NONE)                                                            \
	X(APPEND, 0, 2, PLAIN, NONE)                                                               \
	X(TRUNCATE, 0, 2, PLAIN, NONE)                                                             \
	X(TRUNCATE_READING, 0, 1, PLAIN, NONE)                                                     \
	X(MMAP, 0, 2, PLAIN, NONE)                                                                 \
	X(MMAP_KEEPING_TIME, 0, 1, PLAIN, NONE)                                                    \
	X(TMPFILE, 0, 1, NEW, NONE)                                                                \
	X(UNLINK, 0, 3, PLAIN, NONE)                                                               \
	X(REMOVE_TREE, 0, 1, FOLDER, NONE)                                                         \
	X(RENAME, 0, 2, PLAIN, NEW)                                                                \
	X(RENAME_OVER, 0, 2, PLAIN, PLAIN)                                                         \
	X(RENAME_FOLDER, 0, 3, FOLDER, NEW)                                                        \
	X(RENAME_FOLDER_OVER, 0, 1, FOLDER, FOLDER)                                                \
	X(EXCHANGE, 0, 2, ANY, ANY)                                                                \
	X(SET_TIMES, 0, 2, ANY, NONE)                                                              \
	X(KEEP, 0, 4, PLAIN, NONE)                                                                 \
	X(KEEP_READING, 0, 1, PLAIN, NONE)                                                         \
	X(KEPT_WRITE, 0, 3, NONE, NONE)                                                            \
	X(KEPT_MMAP, 0, 1, NONE, NONE)                                                             \
	X(KEPT_TRUNCATE, 0, 1, NONE, NONE)                                                         \
	X(KEPT_CHMOD, 0, 1, NONE, NONE)                                                            \
	X(KEPT_SET_TIMES, 0, 1, NONE, NONE)                                                        \
	X(KEEP_FOLDER, 0, 2, FOLDER, NONE)                                                         \
	X(KEPT_FOLDER_CREATE, 0, 2, NONE, NONE)                                                    \
	X(KEPT_FOLDER_UNLINK, 0, 1, NONE, NONE)

#define AS_ENUM(name, ...) name,
enum operation {
	OPERATIONS(AS_ENUM)
};

#define AS_ROW(name, growing, changing, from, to) {#name, {changing, growing}, from, to},
static const struct {
	const char *name;
	size_t weight[2];
	enum operand from, to;
} operations[] = {OPERATIONS(AS_ROW)};

static long perform(enum operation operation, const char *path, const char *to)
{
	struct stat st;
	int fd;

	switch (operation) {
	case CREATE:
	case REWRITE:
		return write_with(path, O_CREAT | O_TRUNC);
	case OVERWRITE:
		return write_with(path, 0);
	case APPEND:
		return write_with(path, O_APPEND);
	case MKDIR:
		return mkdir(path, 0777);
	case SYMLINK:
		return symlink(any_name(), path);
	case MKFIFO:
		return mkfifo(path, 0666);
	case LINK:
		return link(path, to);
	case CHMOD:
		return stat(path, &st) < 0 ? -1 : chmod(path, any_mode(&st));
	case TRUNCATE:
		return truncate(path, (off_t)below(200));
	case TRUNCATE_READING:
		fd = open_file(path, O_RDONLY | O_TRUNC);
		return closing(fd, fd);
	case MMAP:
		fd = open_file(path, O_RDWR);
		return closing(fd, write_mapped(fd));
	case MMAP_KEEPING_TIME:
		fd = open_file(path, O_RDWR);
		if (fd < 0 || fstat(fd, &st) < 0 || write_mapped(fd) < 0)
			return closing(fd, -1);
		return closing(fd, futimens(fd, (struct timespec[]){st.st_atim, st.st_mtim}));
	case TMPFILE:
		fd = open(".", O_TMPFILE | O_WRONLY, 0666);
		return closing(fd, write_some(fd) < 0 ? -1 : link_descriptor(fd, path));
	case UNLINK:
		return unlink(path);
	case REMOVE_TREE:
		return remove_tree(path);
	case RENAME:
	case RENAME_OVER:
	case RENAME_FOLDER:
	case RENAME_FOLDER_OVER:
		return rename(path, to);
	case EXCHANGE:
		return syscall(SYS_renameat2, AT_FDCWD, path, AT_FDCWD, to,
			       2 /* RENAME_EXCHANGE */);
	case SET_TIMES:
		return utimensat(AT_FDCWD, path, any_times(), AT_SYMLINK_NOFOLLOW);
	case KEEP:
		return keep(&kept_file, open_file(path, O_RDWR));
	case KEEP_READING:
		return keep(&kept_file, open_file(path, O_RDONLY));
	case KEPT_WRITE:
		return write_some(kept_file);
	case KEPT_MMAP:
		return write_mapped(kept_file);
	case KEPT_TRUNCATE:
		return ftruncate(kept_file, (off_t)below(200));
	case KEPT_CHMOD:
		return fstat(kept_file, &st) < 0 ? -1 : fchmod(kept_file, any_mode(&st));
	case KEPT_SET_TIMES:
		return futimens(kept_file, any_times());
	case KEEP_FOLDER:
		return keep(&kept_folder, open(path, O_RDONLY | O_DIRECTORY));
	case KEPT_FOLDER_CREATE:
		fd = openat(kept_folder, any_name(), O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
		return closing(fd, write_some(fd));
	case KEPT_FOLDER_UNLINK:
		return unlinkat(kept_folder, any_name(), 0);
	}
	return -1;
}

static void step(int process, bool growing)
{
	char path[PATH_MAX], to[PATH_MAX], line[128];
	size_t chosen = 0, total = 0;
	int error;

	for (size_t i = 0; i < COUNT(operations); i++) {
		const size_t weight = operations[i].weight[growing];

		if (weight && below(total += weight) < weight)
			chosen = i;
	}
	if (suits_overlay && chosen >= KEPT_FOLDER_CREATE)
		chosen = CREATE;
	if (kept_file < 0 && chosen >= KEPT_WRITE && chosen <= KEPT_SET_TIMES)
		chosen = KEEP;
	choose(operations[chosen].from, path);
	choose(operations[chosen].to, to);
	error = perform((enum operation)chosen, path, to) < 0 ? errno : 0;
	snprintf(line, sizeof(line), "%d %s %.40s %.40s", process, operations[chosen].name, path,
		 to);
	for (char *at = line; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	dprintf(STDOUT_FILENO, "%s = %d\n", line, error);
}

/* SEED STEPS: only adds to the tree. */
static long grow(char **arguments)
{
	srand48(-number(arguments[0]));
	for (long left = number(arguments[1]); left > 0; left--)
		step(0, true);
	return 0;
}

/*
 * SEED STEPS at-once|in-turn|for-overlay. In the last two the processes take turns, so that the
 * same seed and tree give the same result.
 */
static long scramble(char **arguments)
{
	const bool in_turn = !is(arguments[2], "at-once");
	pid_t children[PROCESSES];
	int turns[PROCESSES][2];
	char token = 0;

	suits_overlay = is(arguments[2], "for-overlay");
	for (int i = 0; i < PROCESSES; i++)
		NEED(pipe(turns[i]) == 0);
	for (int i = 0; i < PROCESSES; i++) {
		char path[PATH_MAX];

		srand48(number(arguments[0]) * PROCESSES + i);
		choose(FOLDER, path);
		keep(&kept_folder, open(path, O_RDONLY | O_DIRECTORY));
		children[i] = fork_bounded();
		if (children[i] != 0)
			continue;
		for (long left = number(arguments[1]) / PROCESSES; left > 0; left--) {
			if (in_turn && read(turns[i][0], &token, 1) != 1)
				_exit(1);
			step(i, false);
			if (in_turn && write(turns[(i + 1) % PROCESSES][1], &token, 1) != 1)
				_exit(1);
		}
		_exit(0);
	}
	NEED(write(turns[0][1], &token, 1) == 1);
	for (int i = 0; i < PROCESSES; i++)
		NEED(exits_well(children[i]));
	return 0;
}

const struct call scramble_calls[] = {{"grow", 2, grow}, {"scramble", 3, scramble}, {0}};
#else
const struct call scramble_calls[] = {{0}};
#endif
