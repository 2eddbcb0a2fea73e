/*
 * Default containers forbid pidfd_getfd(). There we make each socket ourselves and keep a copy,
 * until it is connected or listens: from then on, closing it has to take effect at once.
 */
#include <stdio.h>

#include "backend/linux/broker/net/net.h"
#include "util/folder.h"

enum {
	FIRST_SWEEP = 64
};

static struct socket_copy *find(struct net_state *net, const struct stat *st)
{
	for (size_t i = net->copy_count; S_ISSOCK(st->st_mode) && i-- > 0;)
		if (net->copies[i].inode == st->st_ino)
			return &net->copies[i];
	return NULL;
}

static void drop(const struct run *run, struct socket_copy *copy)
{
	wait_close(run, copy->fd);
	*copy = net_state(run)->copies[--net_state(run)->copy_count];
}

static void mark_wanted(struct net_state *net, pid_t pid)
{
	struct socket_copy *copy;
	struct stat st;
	AUTO_DIR *dir = folder_read(AT_FDCWD, task_path(pid, "fd").text, 0);
	for (const struct dirent *entry; (entry = folder_next(dir));)
		if (fstatat(dirfd(dir), entry->d_name, &st, 0) == 0 && (copy = find(net, &st)))
			copy->wanted = true;
}

void socket_copy_sweep(const struct run *run)
{
	struct net_state *net = net_state(run);
	AUTO_FREE struct process *members = NULL;
	const size_t processes = net->copy_count ? proc_list_tree(&run->processes, &members) : 0;

	for (size_t i = 0; i < processes; i++)
		mark_wanted(net, members[i].pid);
	for (size_t i = net->copy_count; i-- > 0;) {
		if (net->copies[i].wanted)
			net->copies[i].wanted = false;
		else
			drop(run, &net->copies[i]);
	}
	net->copies_at_sweep = net->copy_count;
}

bool socket_copy_keep(const struct run *run, int fd)
{
	struct net_state *net = net_state(run);
	struct stat st;

	if (net->copy_count >= FIRST_SWEEP + 2 * net->copies_at_sweep ||
	    net->copy_count == NET_MOST_COPIES)
		socket_copy_sweep(run);
	if (net->copy_count == NET_MOST_COPIES || fstat(fd, &st) < 0 || (fd = fd_dup(fd)) < 0)
		return false;
	net->copies[net->copy_count++] = (struct socket_copy){.fd = fd, .inode = st.st_ino};
	return true;
}

int socket_copy_take(struct notification *notif, int number)
{
	const int file = caller_file(notif, number);
	struct stat st;

	if (file < 0 || fstat(file, &st) < 0)
		return -1;
	const struct socket_copy *copy = find(net_state(notif->run), &st);
	errno = S_ISSOCK(st.st_mode) ? EISCONN : ENOTSOCK;
	return copy ? notif_hold(notif, fd_dup(copy->fd)) : -1;
}

void socket_copy_release(const struct run *run, int fd, bool later)
{
	struct socket_copy *copy;
	struct stat st;

	if (!net_state(run)->copy_count || fstat(fd, &st) < 0 ||
	    !(copy = find(net_state(run), &st)))
		return;
	copy->connecting = true;
	if (!later)
		drop(run, copy);
}

void socket_copy_drop_connected(const struct run *run)
{
	struct net_state *net = net_state(run);

	for (size_t i = net->copy_count; i-- > 0;)
		if (net->copies[i].connecting &&
		    getpeername(net->copies[i].fd, &(struct sockaddr){0}, &(socklen_t){0}) == 0)
			drop(run, &net->copies[i]);
}
