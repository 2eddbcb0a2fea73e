/* Showing the user's own copies of the files in policy/lists/owner-checked. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/mounts/internal.h"
#include "backend/linux/mounts/mount_api.h"
#include "supervisor/run.h"
#include "util/fd.h"
#include "util/resource_error.h"

#define COPY "/dev/.reowned"

enum {
	MOST_BYTES = 1 << 20
};

static bool fill(int copy, int place)
{
	struct stat st;
	char link[32];
	int original;
	bool ok;

	if (fstat(place, &st) < 0)
		return false;
	errno = EINVAL;
	if (!S_ISREG(st.st_mode) || st.st_size > MOST_BYTES)
		return false;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	original = open(link, O_RDONLY | O_CLOEXEC);
	ok = original >= 0 && sendfile(copy, original, NULL, MOST_BYTES) == st.st_size &&
	     fchmod(copy, (st.st_mode & 0777) | S_IRUSR) == 0 &&
	     futimens(copy, (const struct timespec[]){st.st_atim, st.st_mtim}) == 0;
	fd_close(&original);
	return ok;
}

static bool mount_copy(const char *path)
{
	int place = open_exact(path);
	int copy = place < 0 ? -1 : open(COPY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	const bool ok = copy >= 0 && fill(copy, place) &&
			mount_attach(mount_clone(COPY, ATTR_READ_ONLY | ATTR_INERT), path);
	const int cause = errno;

	fd_close(&place);
	fd_close(&copy);
	unlink(COPY);
	errno = cause;
	return ok;
}

int reowned_mount(const struct run *run, sbx_error **err)
{
	for (const char *const *path = strv_items(&run->tree.reowned); *path; path++) {
		run_debug(run, "mount %s: a copy that the user owns", *path);
		/* A file that has gone, or that the user cannot read, is left as it is. */
		if (!mount_copy(*path) && is_resource_error(errno))
			return error_errno(err, SBX_ESETUP, "cannot mount %s", *path);
	}
	return 0;
}
