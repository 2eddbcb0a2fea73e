/* Writing text that has been judged to a file that the command cannot write. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/linux/broker/git/git.h"
#include "util/fd.h"

enum {
	MOST_TRIES = 100
};

static bool holds(int fd, const struct buf *text)
{
	struct buf present = {0};
	const bool same = git_read_file(fd, &present) == 0 && present.length == text->length &&
			  memcmp(buf_text(&present), buf_text(text), text->length) == 0;

	buf_clear(&present);
	return same;
}

static int replace_text(int fd, const struct buf *text)
{
	ssize_t written;
	int error;

	if (ftruncate(fd, 0) < 0)
		return errno;
	written = pwrite(fd, buf_text(text), text->length, 0);
	if (written == (ssize_t)text->length)
		return 0;
	/* The start of a harmless text need not be harmless. */
	error = written < 0 ? errno : ENOSPC;
	return ftruncate(fd, 0) < 0 ? errno : error;
}

int git_copy_into(int fd, const struct buf *text, const struct stat *st)
{
	/* Git outside must not find its configuration empty because a command has opened it. */
	const int error = holds(fd, text) ? 0 : replace_text(fd, text);

	if (error)
		return error;
	/* Not every file system has these, and only a file's owner can set them. */
	fchmod(fd, st->st_mode & 0777);
	futimens(fd, (const struct timespec[]){st->st_atim, st->st_mtim});
	return 0;
}

int git_copy_over(int dir, const char *name, const struct buf *text, const struct stat *st)
{
	char temporary[32];
	int fd, error, tries = 0;

	do {
		snprintf(temporary, sizeof(temporary), ".sbx-%d-%d", (int)getpid(), tries);
		fd = openat(dir, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	} while (fd < 0 && errno == EEXIST && ++tries < MOST_TRIES);
	if (fd < 0)
		return -1;
	error = git_copy_into(fd, text, st);
	if (error || (error = outcome(renameat(dir, temporary, dir, name)))) {
		unlinkat(dir, temporary, 0);
		fd_close(&fd);
		errno = error;
	}
	return fd;
}
