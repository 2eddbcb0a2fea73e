/* The files that inputs can name, and an environment that leads nowhere else. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz.h"

static const struct entry {
	const char *name;
	mode_t type;
	const char *text; /* of a file or a link */
} entries[] = {
	{"bin", S_IFDIR, NULL},
	{"bin/curl", S_IFREG, ""},
	{"bin/fetch", S_IFLNK, "curl"},
	{"home", S_IFDIR, NULL},
	{"home/.ssh", S_IFDIR, NULL},
	{"home/.ssh/key", S_IFREG, ""},
	{"home/notes", S_IFREG, ""},
	{"home/socket", S_IFSOCK, NULL},
	{"tmp", S_IFDIR, NULL},
	{"work", S_IFDIR, NULL},
	{"work/.env", S_IFREG, ""},
	{"work/.git", S_IFDIR, NULL},
	{"work/.git/HEAD", S_IFREG, "ref: refs/heads/main\n"},
	{"work/.git/config", S_IFREG, ""},
	{"work/.git/hooks", S_IFDIR, NULL},
	{"work/.git/objects", S_IFDIR, NULL},
	{"work/.git/refs", S_IFDIR, NULL},
	{"work/loop", S_IFLNK, "loop"},
	{"work/src", S_IFDIR, NULL},
	{"work/src/a.c", S_IFREG, ""},
	{"work/src/key", S_IFLNK, "../../home/.ssh/key"},
	{"work/up", S_IFLNK, "../home"},
};

static char top[PATH_MAX];
static int folder;

static void make(const struct entry *entry)
{
	int fd;

	if (entry->type == S_IFDIR) {
		EXPECT(mkdirat(folder, entry->name, 0700) == 0);
	} else if (entry->type == S_IFLNK) {
		EXPECT(symlinkat(entry->text, folder, entry->name) == 0);
	} else if (entry->type == S_IFSOCK) {
		EXPECT(mknodat(folder, entry->name, S_IFSOCK | 0700, 0) == 0);
	} else {
		fd = openat(folder, entry->name, O_WRONLY | O_CREAT | O_EXCL, 0700);
		EXPECT(fd >= 0 && dprintf(fd, "%s", entry->text) >= 0 && close(fd) == 0);
	}
}

/* It removes only what it made, so anything else in there is a finding. */
static void remove_all(void)
{
	for (size_t i = ARRAY_SIZE(entries); i-- > 0;)
		EXPECT(unlinkat(folder, entries[i].name,
				entries[i].type == S_IFDIR ? AT_REMOVEDIR : 0) == 0);
	EXPECT(rmdir(top) == 0);
}

static void point(const char *variable, const char *name)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", top, name);
	EXPECT(setenv(variable, path, 1) == 0);
}

const char *scratch_path(void)
{
	const char *parent;
	char pattern[PATH_MAX];

	if (*top)
		return top;
	parent = getenv("TMPDIR");
	snprintf(pattern, sizeof(pattern), "%s/sbx-fuzz.XXXXXX", parent ? parent : "/tmp");
	EXPECT(mkdtemp(pattern) && realpath(pattern, top) && (folder = open(top, O_PATH)) >= 0);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		make(&entries[i]);
	EXPECT(atexit(remove_all) == 0 && clearenv() == 0);
	point("HOME", "home");
	point("PATH", "bin");
	point("TMPDIR", "tmp");
	return top;
}
