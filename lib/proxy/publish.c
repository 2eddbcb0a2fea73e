/* A connection to a published port: reaching the command's server. See supervisor/ports.h. */
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "protocol/channel.h"
#include "proxy/proxy.h"
#include "util/fd.h"

/* Stores the port to connect to. A refusal closes the other end of the pair. */
static int ask_for_socket(struct proxy *proxy, int family, unsigned int *port)
{
	struct message message = {.type = MESSAGE_DIAL, .value = (int)*port, .family = family};
	int ends[2], fd = -1;

	if (!fd_socketpair(CHANNEL_TYPE, ends))
		return -1;
	/* One request at a time leaves room in init's channel for the order to end the command. */
	pthread_mutex_lock(&proxy->dial_lock);
	pthread_mutex_lock(&proxy->channel_lock);
	channel_send_fd(CHANNEL_FD, &message, ends[1]);
	pthread_mutex_unlock(&proxy->channel_lock);
	fd_close(&ends[1]);
	if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) > 0)
		channel_receive(ends[0], &message, &fd);
	pthread_mutex_unlock(&proxy->dial_lock);
	fd_close(&ends[0]);
	*port = (unsigned int)message.value;
	return fd;
}

static int dial(struct proxy *proxy, bool ipv6, unsigned int port)
{
	AUTO_FD fd = ask_for_socket(proxy, ipv6 ? AF_INET6 : AF_INET, &port);
	struct sockaddr_storage to;
	struct in6_addr address;

	address_parse(ipv6 ? "::1" : "127.0.0.1", &address);
	const socklen_t length = address_to_socket(&address, port, &to);

	if (fd < 0 || connect(fd, (struct sockaddr *)&to, length) < 0 || !fd_set_nonblocking(fd))
		return -1;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	return fd_take(&fd);
}

bool publish_connect(struct connection *connection)
{
	struct sockaddr_storage own = {0};

	/* A server may have either family, or both. The one that the host's client chose is first.
	 */
	getsockname(connection->server, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
	const bool ipv6 = own.ss_family == AF_INET6;

	if ((connection->client = dial(connection->proxy, ipv6, connection->published)) < 0)
		connection->client = dial(connection->proxy, !ipv6, connection->published);
	return connection->client >= 0;
}
