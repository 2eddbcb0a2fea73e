/* The bytes of files: reading, comparing and copying them in time that their holes do not add to.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/fd.h"
#include "workspace/changes/image.h"

#if defined(__linux__) && !defined(FICLONE)
#define FICLONE _IOW(0x94, 9, int)
#endif

enum {
	BLOCK_BYTES = 1 << 16
};

int content_open(int dir, const char *name)
{
	const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	AUTO_FD fd = openat(dir, name, flags);
	struct stat st;

	if (fd < 0 && errno == EACCES && fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(st.st_mode) && st.st_uid == geteuid() &&
	    fchmodat(dir, name, (st.st_mode & 07777) | S_IRUSR, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (fd = openat(dir, name, flags)) >= 0)
		fchmod(fd, st.st_mode & 07777);
	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	errno = ESTALE;
	return S_ISREG(st.st_mode) ? fd_take(&fd) : -1;
}

static ssize_t read_block(int fd, char *block, off_t at)
{
	ssize_t length = 0;

	while (length < BLOCK_BYTES) {
		const ssize_t more =
			pread(fd, block + length, (size_t)(BLOCK_BYTES - length), at + length);

		if (more == 0)
			break;
		if (more < 0 && errno != EINTR)
			return -1;
		length += more < 0 ? 0 : more;
	}
	return length;
}

bool progress_goes_on(const struct progress *progress)
{
	if (!progress || !progress->goes_on || progress->goes_on(progress->context))
		return true;
	errno = ECANCELED;
	return false;
}

typedef bool block_visitor(void *context, char *block, size_t length, off_t at);

/* Visits each block that is not all zeroes, up to the size that the file has at first. */
static bool each_block(int fd, off_t *size, block_visitor *visit, void *context,
		       const struct progress *progress)
{
	AUTO_FREE char *block = malloc(BLOCK_BYTES);
	struct stat st;

	if (!block || fstat(fd, &st) < 0)
		return false;
	*size = st.st_size;
	for (off_t at = 0; at < *size; at += BLOCK_BYTES) {
		const ssize_t length = progress_goes_on(progress) ? read_block(fd, block, at) : -1;

		if (length <= 0)
			return length == 0;
		if (block[0] || memcmp(block, block + 1, (size_t)length - 1) != 0) {
			if (!visit(context, block, (size_t)length, at))
				return false;
			continue;
		}
		const off_t data = lseek(fd, at + length, SEEK_DATA);
		if (data < 0 && errno == ENXIO)
			break;
		if (data >= at + BLOCK_BYTES)
			at = data / BLOCK_BYTES * BLOCK_BYTES - BLOCK_BYTES;
	}
	return true;
}

static uint64_t mix(uint64_t state, uint64_t word)
{
	state = (state ^ word) * 0x9e3779b97f4a7c15;
	state = (state ^ state >> 32) * 0x9e3779b97f4a7c15;
	return state ^ state >> 32;
}

/* Part of the format. It only has to notice an edit: nothing is discarded on its word. */
static bool digest_block(void *context, char *block, size_t length, off_t at)
{
	uint64_t state = mix(*(uint64_t *)context, (uint64_t)at);

	memset(block + length, 0, -length % 8);
	for (size_t i = 0; i < length; i += 8) {
		uint64_t word;

		memcpy(&word, block + i, sizeof(word));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
		word = __builtin_bswap64(word);
#endif
		state = mix(state, word);
	}
	*(uint64_t *)context = state;
	return true;
}

bool image_digest(int dir, const char *name, struct image *image, const struct progress *progress)
{
	uint64_t state = 1;
	off_t size = 0;

	if (image->type != IMAGE_FILE || image->digest)
		return true;
	AUTO_FD fd = image->size ? content_open(dir, name) : -1;
	if (image->size && (fd < 0 || !each_block(fd, &size, digest_block, &state, progress)))
		return false;
	image->digest = mix(state, (uint64_t)size) | 1;
	return true;
}

static bool write_block(void *fd, char *block, size_t length, off_t at)
{
	for (size_t done = 0; done < length;) {
		const ssize_t more =
			pwrite(*(int *)fd, block + done, length - done, at + (off_t)done);

		if (more < 0 && errno != EINTR)
			return false;
		done += more < 0 ? 0 : (size_t)more;
	}
	return true;
}

bool content_copy(int from, int to, const struct progress *progress)
{
	off_t size;

#ifdef FICLONE
	if (ioctl(to, FICLONE, from) == 0)
		return true;
#endif
	return each_block(from, &size, write_block, &to, progress) &&
	       (lseek(to, 0, SEEK_END) == size || ftruncate(to, size) == 0);
}

struct comparison {
	int fd;
	char *block;
};

static bool compare_block(void *context, char *block, size_t length, off_t at)
{
	const struct comparison *other = context;

	return read_block(other->fd, other->block, at) == (ssize_t)length &&
	       memcmp(block, other->block, length) == 0;
}

bool content_equal(int a, int b, const struct progress *progress)
{
	AUTO_FREE char *block = malloc(BLOCK_BYTES);
	off_t size_a, size_b;

	return block &&
	       each_block(a, &size_a, compare_block, &(struct comparison){b, block}, progress) &&
	       each_block(b, &size_b, compare_block, &(struct comparison){a, block}, progress) &&
	       size_a == size_b;
}

/* A write lease is only given on such a file. Should it be broken, SIGURG harms no process. */
bool content_is_idle(int fd)
{
#ifdef __linux__
	return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0 &&
	       fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
#else
	(void)fd;
	return false;
#endif
}
