/*
 * The command's abstract unix sockets. A name is its own only while that socket lives, and a copy
 * would keep it alive. An epoll set holds no copy, and the kernel drops what is closed from it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "helper/linux/broker/broker.h"
#include "util/array.h"

enum {
	MOST_NAMES = 1 << 16
};

static struct name {
	int type; /* each has names of its own */
	struct address address;
} * names;
static size_t count;
static int living = -1;

bool abstract_note(const struct sock *sock)
{
	struct name *name = count < MOST_NAMES ? array_grow(names, count, sizeof(*name)) : NULL;

	if (!name)
		return false;
	names = name;
	name += count;
	*name = (struct name){.type = sock->type, .address.length = sizeof(name->address.local)};
	if (living < 0)
		living = epoll_create1(EPOLL_CLOEXEC);
	return getsockname(sock->fd, &name->address.any, &name->address.length) == 0 &&
	       epoll_ctl(living, EPOLL_CTL_ADD, sock->fd,
			 &(struct epoll_event){.data.u64 = count++}) == 0;
}

bool abstract_is_own(const struct sock *sock, const struct address *address)
{
	char line[256];
	bool found = false;
	FILE *list;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", living);
	list = fopen(line, "re");
	while (list && !found && fgets(line, sizeof(line), list)) {
		const char *data = strstr(line, "data:");
		size_t i = data ? strtoul(data + strlen("data:"), NULL, 16) : count;

		found = i < count && names[i].type == sock->type &&
			names[i].address.length == address->length &&
			memcmp(names[i].address.bytes, address->bytes, address->length) == 0;
	}
	if (list)
		fclose(list);
	return found;
}
