/* The proxy's listeners. Its arguments are the release and the entries of `hosts`. */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "proxy/confine.h"
#include "proxy/proxy.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "version.h"

enum {
	MOST_CONNECTIONS = 1024,
	STACK = 576 * 1024, /* some resolvers need much */
	RETRY_MS = 10,
	EXPECTED_MS = 5000, /* a full queue makes a client try again after one second, and three */
};

struct listener {
	struct destination forwards_to; /* with port 0 for the proxy proper */
	unsigned int published;		/* the sandbox's port, if the clients are the host's */
	bool is_guarded; /* it is on the host's loopback, so the supervisor announces each client */
};

struct announcement {
	int64_t until;
	char *destination; /* NULL if the client is to name one */
};

struct server {
	struct proxy proxy;
	pthread_attr_t attributes;
	struct pollfd *polled; /* the channel to the supervisor, and then each listener */
	struct listener *listeners;
	size_t count;
	struct announcement *announced; /* by the client's port */
};

static void *run_connection(void *argument)
{
	struct connection *connection = argument;

	serve(connection);
	fd_close(&connection->server);
	connection->proxy->senders -= connection->is_sending;
	connection->proxy->connections--;
	fd_close(&connection->client);
	strv_clear(&connection->granted);
	free(connection);
	return NULL;
}

static bool start_thread(struct server *server, int client, unsigned int client_port,
			 const struct listener *listener)
{
	struct connection *connection = malloc(sizeof(*connection));
	struct proxy *proxy = &server->proxy;
	const bool inward = listener->published;
	pthread_t thread;

	if (!connection)
		return false;
	/* The command as a client sends from the start, since it need not wait for an answer. */
	*connection = (struct connection){.proxy = proxy,
					  .forwards_to = listener->forwards_to,
					  .published = listener->published,
					  .client = inward ? -1 : client,
					  .server = inward ? client : -1,
					  .client_port = client_port,
					  .is_sending = !inward};
	proxy->senders += !inward;
	if (proxy->connections++ < MOST_CONNECTIONS &&
	    pthread_create(&thread, &server->attributes, run_connection, connection) == 0)
		return true;
	proxy->senders -= !inward;
	proxy->connections--;
	free(connection);
	return false;
}

static void add_listener(struct server *server, int fd, const struct listener *listener)
{
	const size_t at = server->count++;

	if (!(server->polled = array_grow(server->polled, at, sizeof(*server->polled))) ||
	    !(server->listeners = array_grow(server->listeners, at, sizeof(*listener))))
		_exit(1);
	server->polled[at] = (struct pollfd){fd, POLLIN, 0};
	server->listeners[at] = *listener;
}

static void take_listener(struct server *server, const struct message *message, int fd)
{
	struct listener listener = {0};

	if (fd < 0 || !fd_set_nonblocking(fd) ||
	    (message->text[0] && !destination_parse(message->text, &listener.forwards_to)))
		_exit(1);
	if (message->type == MESSAGE_PUBLISHED)
		listener.published = (unsigned int)message->value;
	else
		listener.is_guarded = message->value;
	add_listener(server, fd, &listener);
}

static void allow(struct proxy *proxy, const char *entry)
{
	pthread_mutex_lock(&proxy->allowed_lock);
	if (!strv_add(&proxy->allowed, entry))
		_exit(1);
	pthread_mutex_unlock(&proxy->allowed_lock);
}

static void expect(struct server *server, const struct message *message)
{
	struct announcement *announced = &server->announced[(uint16_t)message->value];

	free(announced->destination);
	*announced = (struct announcement){clock_after(EXPECTED_MS), NULL};
	if (message->text[0] && !(announced->destination = strdup(message->text)))
		_exit(1);
}

static void hear_supervisor(struct server *server)
{
	struct message message;
	int got, fd;

	while ((got = channel_receive(CHANNEL_FD, &message, &fd)) > 0)
		if (message.type == MESSAGE_CLIENT)
			expect(server, &message);
		else if (message.type == MESSAGE_SECRETS)
			credentials_load(&server->proxy.credentials, fd);
		else if (message.type == MESSAGE_ALLOW)
			allow(&server->proxy, message.text);
		else
			take_listener(server, &message, fd);
	if (got < 0)
		server->proxy.run_is_over = true;
}

/* Sets where the client was headed, if the supervisor has said. False if it is not to be served. */
static bool take_announcement(struct server *server, const struct sockaddr_in *peer,
			      struct listener *listener)
{
	struct announcement *announced = &server->announced[ntohs(peer->sin_port)];

	if (listener->published || listener->forwards_to.port)
		return true;
	/* The supervisor announces a client before the connection is made. */
	hear_supervisor(server);
	if (listener->is_guarded &&
	    (clock_now() >= announced->until || peer->sin_addr.s_addr != htonl(INADDR_LOOPBACK)))
		return false;
	const bool ok = !announced->destination ||
			destination_parse(announced->destination, &listener->forwards_to);

	free(announced->destination);
	*announced = (struct announcement){0};
	return ok;
}

static void admit(struct server *server, size_t at)
{
	/* A copy, since hearing the supervisor may move the list. */
	struct listener listener = server->listeners[at];
	struct sockaddr_in peer = {0};
	AUTO_FD client =
		accept(server->polled[at].fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});

	/* The connection stays in the queue until there is a descriptor for it. */
	if (client < 0 && errno != EAGAIN && errno != ECONNABORTED)
		poll(NULL, 0, RETRY_MS);
	if (client < 0 || !fd_set_nonblocking(client) ||
	    !take_announcement(server, &peer, &listener))
		return;
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	if (start_thread(server, client, ntohs(peer.sin_port), &listener))
		fd_take(&client);
	else if (!listener.forwards_to.port && !listener.published)
		serve_refusal(client, 503, "");
}

/* As a socket would, passes on what the command wrote before it ended. */
static _Noreturn void finish(struct server *server)
{
	const int64_t deadline = clock_after(PROXY_DRAIN_MS);

	for (size_t at = 1; at < server->count; at++) {
		if (server->listeners[at].published)
			fd_close(&server->polled[at].fd);
		while (clock_now() < deadline && poll(&server->polled[at], 1, 0) > 0)
			admit(server, at);
	}
	while (server->proxy.senders && clock_now() < deadline)
		poll(NULL, 0, 1);
	_exit(0);
}

static bool read_upstream(const char *variable, struct upstream *upstream)
{
	const char *url = getenv(variable);

	return !url || upstream_parse(url, upstream);
}

int main(int argc, char **argv)
{
	struct server server = {.proxy.channel_lock = PTHREAD_MUTEX_INITIALIZER,
				.proxy.dial_lock = PTHREAD_MUTEX_INITIALIZER,
				.proxy.allowed_lock = PTHREAD_MUTEX_INITIALIZER};

	if (argc < 2 || strcmp(argv[1], VERSION) != 0) {
		fputs(PROXY_PROGRAM ": this program is started by sbx-helper of its own release\n",
		      stderr);
		return 1;
	}
	server.proxy.bypassed = getenv("no_proxy");
	if (!strv_add_all(&server.proxy.allowed, (const char *const *)argv + 2) ||
	    !(server.announced = calloc(UINT16_MAX + 1, sizeof(*server.announced))) ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR || !proxy_confine() ||
	    !read_upstream("http_proxy", &server.proxy.upstreams[0]) ||
	    !read_upstream("https_proxy", &server.proxy.upstreams[1]) ||
	    pthread_attr_init(&server.attributes) != 0 ||
	    pthread_attr_setstacksize(&server.attributes, STACK) != 0 ||
	    pthread_attr_setdetachstate(&server.attributes, PTHREAD_CREATE_DETACHED) != 0 ||
	    !channel_send(CHANNEL_FD, &(struct message){.type = MESSAGE_READY}))
		_exit(1);
	add_listener(&server, CHANNEL_FD, &(struct listener){0});
	while (poll(server.polled, (nfds_t)server.count, -1) >= 0 || errno == EINTR) {
		if (server.polled[0].revents)
			hear_supervisor(&server);
		if (server.proxy.run_is_over)
			finish(&server);
		for (size_t at = 1; at < server.count; at++)
			if (server.polled[at].revents)
				admit(&server, at);
	}
	_exit(1);
}
