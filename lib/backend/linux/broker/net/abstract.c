/*
 * The command's abstract unix sockets. A name is its own only while that socket lives, and a copy
 * would keep it alive. An epoll set holds no copy, and the kernel drops what is closed from it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "backend/linux/broker/net/net.h"

enum {
	MOST_NAMES = 4096
};

static struct name {
	bool taken;
	int type; /* each has names of its own */
	struct address address;
} names[MOST_NAMES];
static size_t used; /* no slot beyond these is taken */
static int living = -1;

/* False if it cannot tell, and then no name counts. */
static bool drop_the_closed(void)
{
	bool listed;
	char line[256];
	FILE *list;

	for (size_t i = 0; i < used; i++)
		names[i].taken = false;
	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", living);
	list = used ? fopen(line, "re") : NULL;
	while (list && fgets(line, sizeof(line), list)) {
		const char *data = strstr(line, "data:");
		size_t i = data ? strtoul(data + strlen("data:"), NULL, 16) : used;

		if (i < used)
			names[i].taken = true;
	}
	listed = !used || (list && !ferror(list));
	if (list)
		fclose(list);
	return listed;
}

bool abstract_is_unnamed(const struct sock *sock)
{
	socklen_t length = 0;

	return sock->domain == AF_UNIX &&
	       getsockname(sock->fd, &(struct sockaddr){0}, &length) == 0 &&
	       length == sizeof(sa_family_t);
}

bool abstract_track(const struct sock *sock)
{
	size_t slot = 0;

	if (abstract_is_unnamed(sock))
		return true;
	if (living < 0)
		living = epoll_create1(EPOLL_CLOEXEC);
	if (!drop_the_closed())
		return false;
	while (slot < used && names[slot].taken)
		slot++;
	if (slot == MOST_NAMES)
		return false;
	used += slot == used;
	names[slot] =
		(struct name){.type = sock->type, .address.length = sizeof(struct sockaddr_un)};
	return getsockname(sock->fd, &names[slot].address.any, &names[slot].address.length) == 0 &&
	       epoll_ctl(living, EPOLL_CTL_ADD, sock->fd,
			 &(struct epoll_event){.data.u64 = slot}) == 0;
}

bool abstract_is_own(const struct sock *sock, const struct address *address)
{
	drop_the_closed();
	for (const struct name *name = names; name < names + used; name++)
		if (name->taken && name->type == sock->type &&
		    name->address.length == address->length &&
		    memcmp(name->address.bytes, address->bytes, address->length) == 0)
			return true;
	return false;
}
