/* Copies of the files that mix settings and credentials, for the command to read in their place. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/mounts/internal.h"
#include "backend/linux/mounts/mount_api.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/redact.h"

#define COPY "/dev/.redacted"

bool redacted_write(const struct node *node, int original, int copy)
{
	struct buf text = {0}, kept = {0};
	struct stat st;
	char link[32];
	bool ok;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", original);
	if (fstat(original, &st) < 0)
		return false;
	errno = EACCES;
	ok = S_ISREG(st.st_mode) &&
	     (st.st_size > REDACT_MOST_BYTES || buf_add_file(&text, link, REDACT_MOST_BYTES)) &&
	     redact(path_last(node->read_by->path), buf_text(&text), text.length, &kept) &&
	     pwrite(copy, buf_text(&kept), kept.length, 0) == (ssize_t)kept.length &&
	     fchmod(copy, (st.st_mode & 0666) | S_IRUSR) == 0 &&
	     futimens(copy, (const struct timespec[]){st.st_atim, st.st_mtim}) == 0;
	buf_clear(&text);
	buf_clear(&kept);
	return ok;
}

int redacted_mount(const struct node *node)
{
	int original = open_exact(node->path);
	int copy = original < 0 ? -1 : open(COPY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	const bool ok = copy >= 0 && redacted_write(node, original, copy);

	fd_close(&original);
	fd_close(&copy);
	return ok ? mount_clone(COPY, ATTR_READ_ONLY | ATTR_INERT) : -1;
}

void redacted_drop(void)
{
	const int cause = errno;

	unlink(COPY);
	errno = cause;
}

int redacted_open(const struct node *node)
{
	int fd = open_exact(node->path);
	struct stat st, own;

	/* The mount has fallen away if the host has just replaced the file. */
	if (fd >= 0 && (fstat(fd, &st) < 0 || stat("/dev", &own) < 0 || st.st_dev != own.st_dev))
		fd_close(&fd);
	return fd;
}
