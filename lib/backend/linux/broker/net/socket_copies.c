/*
 * Default containers forbid pidfd_getfd(). There we make each socket ourselves and keep a copy,
 * until it is connected or listens: from then on, closing it has to take effect at once.
 */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/linux/broker/net/net.h"
#include "supervisor/linux/proc.h"
#include "supervisor/platform.h"
#include "util/fd.h"

enum {
	MOST_SPARES = 1 << 14,
	FIRST_SWEEP = 64
};

static struct spare {
	int fd;
	bool wanted;
	bool connecting; /* a waiter has been at it */
	ino_t inode;
} spares[MOST_SPARES];
static size_t count, sweep_at = FIRST_SWEEP;

static struct spare *find(const struct stat *st)
{
	for (size_t i = count; S_ISSOCK(st->st_mode) && i-- > 0;)
		if (spares[i].inode == st->st_ino)
			return &spares[i];
	return NULL;
}

static void drop(struct spare *spare)
{
	wait_close(spare->fd);
	*spare = spares[--count];
}

static void mark_wanted(pid_t pid)
{
	const struct dirent *entry;
	struct spare *spare;
	struct stat st;
	char path[32];
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/fd", (int)pid);
	dir = opendir(path);
	while (dir && (entry = readdir(dir)))
		if (fstatat(dirfd(dir), entry->d_name, &st, 0) == 0 && (spare = find(&st)))
			spare->wanted = true;
	if (dir)
		closedir(dir);
}

void socket_copy_sweep(const struct run *run)
{
	struct process *members = NULL;
	size_t processes = count ? proc_list_tree(&run->processes, &members) : 0;

	for (size_t i = 0; i < processes; i++)
		mark_wanted(members[i].pid);
	free(members);
	for (size_t i = count; i-- > 0;) {
		if (spares[i].wanted)
			spares[i].wanted = false;
		else
			drop(&spares[i]);
	}
	sweep_at = FIRST_SWEEP + 2 * count;
}

bool socket_copy_keep(const struct run *run, int fd)
{
	struct stat st;

	if (count >= sweep_at || count == MOST_SPARES)
		socket_copy_sweep(run);
	if (count == MOST_SPARES || fstat(fd, &st) < 0 || (fd = fd_dup(fd)) < 0)
		return false;
	spares[count++] = (struct spare){.fd = fd, .inode = st.st_ino};
	return true;
}

int socket_copy_take(struct notification *notif, int number)
{
	int file = caller_file(notif, number);
	const struct spare *spare;
	struct stat st;

	if (file < 0 || fstat(file, &st) < 0)
		return -1;
	spare = find(&st);
	errno = S_ISSOCK(st.st_mode) ? EISCONN : ENOTSOCK;
	return spare ? notif_hold(notif, fd_dup(spare->fd)) : -1;
}

void socket_copy_release(int fd)
{
	struct spare *spare;
	struct stat st;

	if (count && fstat(fd, &st) == 0 && (spare = find(&st)))
		drop(spare);
}

void socket_copy_release_later(int fd)
{
	struct spare *spare;
	struct stat st;

	if (count && fstat(fd, &st) == 0 && (spare = find(&st)))
		spare->connecting = true;
}

void socket_copy_drop_connected(const struct run *run)
{
	(void)run;
	for (size_t i = count; i-- > 0;)
		if (spares[i].connecting &&
		    getpeername(spares[i].fd, &(struct sockaddr){0}, &(socklen_t){0}) == 0)
			drop(&spares[i]);
}
