/* SPDX-License-Identifier: MIT */
#include "listing.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum {
	YEAR_2000 = 946684800,
	YEAR_2020 = 1577836800,
	MOST_LINKED_FILES = 1000,
};

/* The files with several names, in the order in which they were first seen. */
struct linked {
	ino_t inodes[MOST_LINKED_FILES];
	size_t count;
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *open_walk(const char *top)
{
	FTS *walk =
		fts_open((char *[]){format("%s", top), NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);

	MUST(walk != NULL);
	return walk;
}

static void print_escaped(FILE *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		fprintf(out, *at > ' ' && *at <= '~' && *at != '%' ? "%c" : "%%%02x", *at);
}

/* FNV-1a. */
static unsigned long long hash_file(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t hash = 0xcbf29ce484222325;
	unsigned char bytes[BUFSIZ];
	ssize_t got;

	while ((got = read(fd, bytes, sizeof(bytes))) > 0)
		for (ssize_t i = 0; i < got; i++)
			hash = (hash ^ bytes[i]) * 0x100000001b3;
	if (got < 0)
		ck_abort_msg("cannot read %s", path);
	close(fd);
	return hash;
}

static size_t number_of(struct linked *linked, ino_t inode)
{
	for (size_t i = 0; i < linked->count; i++)
		if (linked->inodes[i] == inode)
			return i;
	ck_assert_uint_lt(linked->count, MOST_LINKED_FILES);
	linked->inodes[linked->count] = inode;
	return linked->count++;
}

static void print_entry(FILE *out, const FTSENT *entry, enum detail detail, struct linked *linked)
{
	const struct stat *st = entry->fts_statp;
	char target[PATH_MAX] = "";

	fprintf(out, " mode %o", st->st_mode & (detail == AS_GIT_SEES ? S_IFMT | S_IXUSR : ~0U));
	if (S_ISREG(st->st_mode))
		fprintf(out, " size %lld hash %llx", (long long)st->st_size,
			hash_file(entry->fts_path));
	if (S_ISLNK(st->st_mode) && readlink(entry->fts_path, target, sizeof(target) - 1) > 0) {
		fputs(" target ", out);
		print_escaped(out, target);
	}
	if (detail == AS_GIT_SEES)
		return;
	if (detail == EXACTLY || st->st_mtim.tv_sec < YEAR_2020)
		fprintf(out, " time %lld.%09ld", (long long)st->st_mtim.tv_sec,
			st->st_mtim.tv_nsec);
	if (S_ISREG(st->st_mode) && st->st_nlink > 1)
		fprintf(out, " file %zu with %d names", number_of(linked, st->st_ino),
			(int)st->st_nlink);
}

const char *list_tree(const char *top, enum detail detail)
{
	struct linked linked = {0};
	FTS *walk = open_walk(top);
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	for (const FTSENT *entry; (entry = fts_read(walk));) {
		const int kind = entry->fts_info;

		if (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR)
			ck_abort_msg("%s: %s", entry->fts_path, strerror(entry->fts_errno));
		if (kind == FTS_DP || (detail == AS_GIT_SEES && kind != FTS_F && kind != FTS_SL))
			continue;
		fputc('.', out);
		print_escaped(out, entry->fts_path + strlen(top));
		print_entry(out, entry, detail, &linked);
		fputc('\n', out);
	}
	fts_close(walk);
	MUST(fclose(out) == 0);
	return defer(free, text);
}

void age_tree(const char *top)
{
	FTS *walk = open_walk(top);
	long place = 0;

	for (const FTSENT *entry; (entry = fts_read(walk)); place++) {
		const struct timespec time = {YEAR_2000 + place, 123456789};

		if (utimensat(AT_FDCWD, entry->fts_path, (struct timespec[]){time, time},
			      AT_SYMLINK_NOFOLLOW) < 0)
			ck_abort_msg("cannot set the times of %s", entry->fts_path);
	}
	fts_close(walk);
}

void assert_same_lines(const char *got, const char *expected, const char *context)
{
	size_t line = 0, at = 0;

	for (; got[at] && got[at] == expected[at]; at++)
		if (got[at] == '\n')
			line = at + 1;
	ck_assert_msg(got[at] == expected[at], "\n     got %.*s\nexpected %.*s\n%s",
		      (int)strcspn(got + line, "\n"), got + line,
		      (int)strcspn(expected + line, "\n"), expected + line, context);
}
