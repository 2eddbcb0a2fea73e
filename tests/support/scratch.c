/* SPDX-License-Identifier: MIT */
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#endif

#include "../../lib/util/sha256.h"
#include "harness.h"

static char root[PATH_MAX];
static const char *folder;

const char *scratch(const char *name)
{
	return format("%s/%s", folder, name);
}

const char *built(const char *name)
{
	char self[PATH_MAX];

#ifdef __APPLE__
	MUST(proc_pidpath(getpid(), self, sizeof(self)) > 0);
#else
	MUST(realpath("/proc/self/exe", self) != NULL);
#endif
	/* test_work_i386 runs other tests with this. */
	if (strcmp(name, "tests/probe") == 0 && getenv("SBX_TEST_32_BIT"))
		name = "tests/i386/probe";
	/* Test programs are BUILD/tests/KIND/NAME. */
	return format("%s/%s", dirname(dirname(dirname(self))), name);
}

static void make_parents(const char *path)
{
	char *copy = format("%s", path);

	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		MUST(mkdir(copy, 0755) == 0 || errno == EEXIST);
		*slash = '/';
	}
}

void make_dir(const char *path)
{
	make_parents(format("%s/", path));
}

void make_link(const char *target, const char *path)
{
	make_parents(path);
	MUST(symlink(target, path) == 0);
}

static int create(const char *path, mode_t mode)
{
	make_parents(path);

	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

	MUST(fd >= 0);
	return fd;
}

void write_file(const char *path, const char *text)
{
	int fd = create(path, 0644);

	MUST(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
	close(fd);
}

void copy_program(const char *from, const char *to)
{
	int source = open(from, O_RDONLY | O_CLOEXEC);
	int copy = create(to, 0755);
	char chunk[BUFSIZ];
	ssize_t got;

	while ((got = read(source, chunk, sizeof(chunk))) > 0)
		MUST(write(copy, chunk, (size_t)got) == got);
	MUST(got == 0);
	close(source);
	close(copy);
}

const char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t length = 0;
	char chunk[BUFSIZ];

	if (!file)
		return NULL;

	FILE *sink = open_memstream(&text, &length);

	while (!feof(file) && !ferror(file))
		fwrite(chunk, 1, fread(chunk, 1, sizeof(chunk), file), sink);
	fclose(file);
	MUST(fclose(sink) == 0);
	return defer(free, text);
}

bool exists(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0;
}

bool scratch_create_root(void)
{
	char name[] = "/var/tmp/sbx-test.XXXXXX";

	umask(022);
	return mkdtemp(name) && realpath(name, root);
}

void scratch_enter(void)
{
	const char *state = getenv("SBX_TEST_STATE");

	folder = mkdtemp(format("%s/XXXXXX", root));
	MUST(folder != NULL);
	make_dir(scratch("ws"));
	make_dir(scratch("outside"));
	MUST(chdir(scratch("ws")) == 0);
	/* It could name /var/tmp, and make the whole scratch folder writable. */
	MUST(unsetenv("TMPDIR") == 0);
	/* None can be kept in /dev/null, so no caches are in a real home folder. See set_home(). */
	MUST(setenv("XDG_STATE_HOME", state && *state ? state : "/dev/null", 1) == 0);
}

/* Calls for_folder, unless it is NULL, with each folder of the tree. */
static void remove_tree(char *top, void (*for_folder)(const char *))
{
	FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);

	if (!walk)
		return;
	for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk)) {
		if (entry->fts_info != FTS_D) {
			remove(entry->fts_accpath);
			continue;
		}
		chmod(entry->fts_accpath, 0700);
		if (for_folder)
			for_folder(entry->fts_path);
	}
	fts_close(walk);
}

/*
 * A workspace has two folders in /tmp, which wait for its next run if a helper was killed or a
 * command left files. A test's workspace has no next run. The name is that of tmp_name_for().
 */
static void remove_tmp_folders(const char *workspace)
{
	static const char *const suffixes[] = {"", ".made"};
	char text[PATH_MAX], path[PATH_MAX];
	struct stat status;

	snprintf(text, sizeof(text), "%u:%s", (unsigned int)geteuid(), workspace);
	for (size_t i = 0; i < COUNT(suffixes); i++) {
		snprintf(path, sizeof(path), "/tmp/sbx-%016" PRIx64 "%s", sha256_prefix(text),
			 suffixes[i]);
		if (lstat(path, &status) == 0 && status.st_uid == geteuid())
			remove_tree(path, NULL);
	}
}

bool scratch_remove_root(void)
{
	remove_tree(root, remove_tmp_folders);
	if (exists(root))
		printf("cannot remove %s\n", root);
	return !exists(root);
}
