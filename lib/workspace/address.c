#include "workspace/address.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resolve.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
/* A file, since a command can open a closed folder, and could hold a lock on that. */
#define LOCK_NAME ".lock"

enum {
	LONGEST_NAME = 64,
	DYING_MS = 1000
};

int address_check_name(const char *name, sbx_error **err)
{
	if (!*name || strchr(".-", *name) || name[strspn(name, NAME_LETTERS)] ||
	    strlen(name) > LONGEST_NAME)
		return error_set(
			err, SBX_EINVAL,
			"a sandbox's name has 1 to %d letters, digits, \"_\", \".\" or \"-\", "
			"and starts with neither of the last two",
			LONGEST_NAME);
	return 0;
}

/* Whoever else could write the folder could stand in for a sandbox. */
static int open_folder(const char *folder, sbx_error **err)
{
	AUTO_FD fd = fd_lift(open(folder, FOLDER_FLAGS));
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_errno(err, errno == ENOENT ? SBX_EINVAL : SBX_ESYSTEM,
				   "cannot open %s", folder);
	if (st.st_uid != geteuid() || st.st_mode & (S_IWGRP | S_IWOTH))
		return error_set(err, SBX_EREFUSED, "%s is not this user's alone", folder);
	return fd_take(&fd);
}

/* Gives a socket on which that call has succeeded for a name in the folder, or -1. */
static int reach(int (*call)(int, const struct sockaddr *, socklen_t), int dir, const char *folder,
		 const char *name)
{
	struct sockaddr_un at = {.sun_family = AF_UNIX};
	const int room = sizeof(at.sun_path);
	int length = snprintf(at.sun_path, room, "%s/%s", folder, name), rc;

#ifdef __linux__
	if (length >= room)
		length = snprintf(at.sun_path, room, "/proc/self/fd/%d/%s", dir, name);
#endif
	(void)dir;
	errno = ENAMETOOLONG;
	AUTO_FD fd = length < room ? fd_socket(AF_UNIX, SOCK_STREAM) : -1;

	while ((rc = fd < 0 ? -1 : call(fd, (struct sockaddr *)&at, sizeof(at))) < 0 &&
	       errno == EINTR)
		;
	return rc < 0 ? -1 : fd_take(&fd);
}

/* The C library may declare these two with a union for the address. */
static int call_bind(int fd, const struct sockaddr *at, socklen_t length)
{
	return bind(fd, at, length) < 0 ? -1 : listen(fd, SOMAXCONN);
}

static int call_connect(int fd, const struct sockaddr *at, socklen_t length)
{
	return connect(fd, at, length);
}

/* Between bind() and listen(), a new address looks like a stale one. */
static int lock(int dir)
{
	AUTO_FD fd = openat(dir, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	while (fd >= 0 && flock(fd, LOCK_EX) < 0)
		if (errno != EINTR)
			return -1;
	return fd_take(&fd);
}

/* A fork of the host may share the descriptor, so closing it would not do. */
static void unlock(int *fd)
{
	const int cause = errno;

	if (*fd >= 0)
		flock(*fd, LOCK_UN);
	fd_close(fd);
	errno = cause;
}

static bool remove_if_stale(int dir, const char *folder, const char *name)
{
	AUTO_FD fd = reach(call_connect, dir, folder, name);

	return fd < 0 &&
	       (errno == ENOENT || (errno == ECONNREFUSED && unlinkat(dir, name, 0) == 0));
}

int address_claim(const char *path, sbx_error **err)
{
	const char *name = path_last(path);
	char folder[PATH_MAX];
	struct resolved real;

	if (!path_parent(path, folder) || (errno = resolve("/", folder, NULL, &real)) ||
	    !folder_make(real.path, S_IRWXU))
		return error_errno(err, SBX_ESYSTEM, "cannot make the folder of %s", path);
	AUTO_FD dir = open_folder(folder, err);

	TRY(dir);
	CLEANUP(unlock) int held = lock(dir);

	if (held >= 0)
		remove_if_stale(dir, folder, name);
	const int fd = held < 0 ? -1 : reach(call_bind, dir, folder, name);

	if (fd < 0 && errno == EADDRINUSE)
		return error_set(err, SBX_EREFUSED, "a sandbox named %s is running already", name);
	if (fd >= 0)
		return fd;
	const int rc = error_errno(err, SBX_ESYSTEM, "cannot listen at %s", path);

	/* bind() may have succeeded. */
	if (held >= 0)
		remove_if_stale(dir, folder, name);
	return rc;
}

int address_connect(const char *path, sbx_error **err)
{
	const char *name = path_last(path);
	sbx_error *error = NULL;
	char folder[PATH_MAX] = "";

	path_parent(path, folder);
	AUTO_FD dir = open_folder(folder, &error);

	if (dir < 0 && dir != SBX_EINVAL)
		return error_pass(error, err);
	error_free(error);
	const int fd = dir < 0 ? -1 : reach(call_connect, dir, folder, name);

	if (dir < 0 || (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED)))
		return error_set(err, SBX_EINVAL, "no sandbox named %s is running", name);
	return fd < 0 ? error_errno(err, SBX_ESYSTEM, "cannot reach the sandbox %s", name) : fd;
}

void address_tidy(const char *path)
{
	char folder[PATH_MAX];
	AUTO_FD dir = path_parent(path, folder) ? open_folder(folder, NULL) : -1;
	AUTO_FD peer = dir < 0 ? -1 : reach(call_connect, dir, folder, path_last(path));

	/* A process that is dying may listen still. Either that or a living one hangs up on us. */
	if (peer >= 0 && shutdown(peer, SHUT_WR) == 0)
		poll(&(struct pollfd){peer, POLLIN, 0}, 1, DYING_MS);
	CLEANUP(unlock) int held = dir < 0 ? -1 : lock(dir);

	if (held >= 0)
		remove_if_stale(dir, folder, path_last(path));
}

int address_list(const char *folder, struct strv *names, sbx_error **err)
{
	AUTO_STRV all = {0};

	if (access(folder, F_OK) < 0 && errno == ENOENT)
		return 0;
	AUTO_FD dir = open_folder(folder, err);

	TRY(dir);
	CLEANUP(unlock) int held = lock(dir);

	if (held < 0 || !folder_list(dir, ".", &all))
		return error_errno(err, SBX_ESYSTEM, "cannot read %s", folder);
	strv_sort_unique(&all);
	for (const char *const *name = strv_items(&all); *name; name++)
		if (strcmp(*name, LOCK_NAME) != 0 && !remove_if_stale(dir, folder, *name) &&
		    address_check_name(*name, NULL) == 0 && !strv_add(names, *name))
			return error_nomem(err);
	return 0;
}
