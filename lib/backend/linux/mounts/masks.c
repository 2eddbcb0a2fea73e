/* What is mounted in the place of a file or folder that the command may not see as it is. */
#include <stdio.h>
#include <unistd.h>

#include "backend/linux/mounts/internal.h"
#include "backend/linux/mounts/mounts.h"
#include "backend/linux/state.h"
#include "supervisor/linux/proc.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/redact.h"

#define COPY "/dev/.copy"

enum {
	MOST_NAMES = 10000,
	MOST_PLAIN_BYTES = 1 << 20
};

/* Root's capabilities do not apply to a file whose group its namespace lacks. */
gid_t mask_group(const struct run *run)
{
	return userns_is_privileged(run) ? linux_state(run)->userns.unmapped_group : getegid();
}

bool mask_folder(const struct run *run, const struct node *node)
{
	char options[64];

	snprintf(options, sizeof(options), "mode=%s,gid=%u",
		 tree_opens_below(&run->tree, node->path) ? "111" : "0", mask_group(run));
	return mount_tmpfs(node->path, options);
}

/* A device on a mount that allows none refuses every open with EACCES, even root's. */
bool mask_file(const char *path)
{
	return mount_attach(mount_clone("/dev/null", ATTR_READ_ONLY | ATTR_INERT), path);
}

bool mask_node(const struct run *run, const struct node *node)
{
	static const char script[] = "#!/dev/null\nexit 126\n";

	if (node->is_dir)
		return mask_folder(run, node);
	if (node->read_by->source != FROM_COMMANDS)
		return mask_file(node->path);
	/* This mask looks runnable and fails with EACCES: only an attempt shows as a denial. */
	AUTO_FD fd = open(NO_PROGRAM, O_WRONLY | O_CREAT | O_CLOEXEC, 0);

	return fd >= 0 && write(fd, script, strlen(script)) > 0 && fchmod(fd, 0555) == 0 &&
	       mount_attach(mount_clone(NO_PROGRAM, ATTR_READ_ONLY), node->path);
}

/* A mask that must be crossed to reach a grant would otherwise answer ENOENT, and not EACCES. */
void mask_fill(const struct run *run, const char *path, int hidden)
{
	AUTO_DIR *dir = hidden < 0 ? NULL : fdopendir(hidden);
	const struct dirent *entry;
	char below[PATH_MAX];

	for (int names = 0; names < MOST_NAMES && (entry = folder_next(dir)); names++) {
		if (!path_join_into(below, path, entry->d_name))
			continue;
		if (tree_find(&run->tree, below)->masked && tree_opens_below(&run->tree, below))
			mask_fill(run, below, openat(hidden, entry->d_name, FOLDER_FLAGS));
		else if (entry->d_type != DT_DIR)
			mknod(below, S_IFCHR, 0); /* the one device that needs no privilege */
		else if (mkdir(below, 0) == 0 && chown(below, (uid_t)-1, mask_group(run)) < 0)
			rmdir(below);
	}
}

bool redacted_write(const struct node *node, int original, int copy)
{
	const size_t most = node ? REDACT_MOST_BYTES : MOST_PLAIN_BYTES;
	AUTO_BUF text = {0};
	AUTO_BUF kept = {0};
	const struct buf *content = node ? &kept : &text;
	struct stat st;

	if (fstat(original, &st) < 0)
		return false;
	errno = EACCES;
	/* A file that is too large to redact is shown empty. */
	return S_ISREG(st.st_mode) &&
	       ((node && st.st_size > REDACT_MOST_BYTES) ||
		buf_add_file(&text, link_to(original).text, most)) &&
	       (!node ||
		redact(path_last(node->read_by->path), buf_text(&text), text.length, &kept)) &&
	       pwrite(copy, buf_text(content), content->length, 0) == (ssize_t)content->length &&
	       fchmod(copy, (st.st_mode & (node ? 0666 : 0777)) | S_IRUSR) == 0 &&
	       futimens(copy, (const struct timespec[]){st.st_atim, st.st_mtim}) == 0;
}

bool mask_with_copy(const char *path, const struct node *redacted)
{
	AUTO_FD original = open_exact(path);
	AUTO_FD copy = original < 0 ? -1 : open(COPY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	const bool ok = copy >= 0 && redacted_write(redacted, original, copy) &&
			mount_attach(mount_clone(COPY, ATTR_READ_ONLY | ATTR_INERT), path);
	const int cause = errno;

	unlink(COPY);
	errno = cause;
	return ok;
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
