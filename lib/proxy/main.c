/* Started by the supervisor with the release and the entries of `hosts`, and a channel to it. */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "proxy/proxy.h"
#include "util/clock.h"
#include "util/fd.h"
#include "version.h"

enum {
	MOST_CONNECTIONS = 1024,
	STACK = 512 * 1024, /* some resolvers need much */
	RETRY_MS = 10,
	EXPECTED_MS = 5000, /* a full queue makes a client try again after one, and three */
};

struct door {
	struct destination forwards_to; /* with port 0 for the proxy proper */
	bool is_guarded;		/* it is on the host's loopback, so clients are announced */
};

struct connection {
	int client;
	const struct door *door;
};

/* The channel comes first, and has no door. */
static struct pollfd *polled;
static struct door *doors;
static size_t count = 1, room;
static int64_t expected_until[UINT16_MAX + 1]; /* by the client's port */
static atomic_int connections, senders;
static _Thread_local bool is_sender;
static bool run_is_over;

void set_sending(bool is_sending)
{
	senders += is_sending - is_sender;
	is_sender = is_sending;
}

void report_denial(const struct destination *to, const struct destination *grant)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct message message = {.type = MESSAGE_DENIED};

	snprintf(message.text, sizeof(message.text), "%s%s%s", destination_spell(to).text,
		 grant ? " hosts=" : "", grant ? destination_spell(grant).text : "");
	pthread_mutex_lock(&lock);
	channel_send(CHANNEL_FD, &message);
	pthread_mutex_unlock(&lock);
}

static void *serve(void *argument)
{
	struct connection *connection = argument;

	/* Counted already, since a client need not wait for an answer before it sends. */
	is_sender = true;
	if (connection->door->forwards_to.port)
		serve_forward(connection->client, &connection->door->forwards_to);
	else
		serve_request(connection->client);
	set_sending(false);
	connections--;
	close(connection->client);
	free(connection);
	return NULL;
}

static bool start_serving(int client, const struct door *door, const pthread_attr_t *attributes)
{
	struct connection *connection = malloc(sizeof(*connection));
	pthread_t thread;

	if (connection)
		*connection = (struct connection){client, door};
	senders++;
	if (connections++ < MOST_CONNECTIONS && connection &&
	    pthread_create(&thread, attributes, serve, connection) == 0)
		return true;
	senders--;
	connections--;
	free(connection);
	return false;
}

static void hear_supervisor(void)
{
	struct message message;
	int got, fd;

	while ((got = channel_receive(CHANNEL_FD, &message, &fd)) > 0) {
		if (message.type == MESSAGE_CLIENT) {
			expected_until[(uint16_t)message.value] = clock_after(EXPECTED_MS);
		} else if (fd < 0 || count == room || !fd_set_nonblocking(fd) ||
			   (message.text[0] &&
			    !destination_parse(message.text, &doors[count].forwards_to))) {
			_exit(1);
		} else {
			doors[count].is_guarded = message.value;
			polled[count++] = (struct pollfd){fd, POLLIN, 0};
		}
	}
	run_is_over |= got < 0;
}

static bool is_announced(const struct sockaddr_in *peer)
{
	const uint16_t port = ntohs(peer->sin_port);

	/* Word is sent before the connection is made. */
	hear_supervisor();
	if (clock_now() >= expected_until[port] || peer->sin_addr.s_addr != htonl(INADDR_LOOPBACK))
		return false;
	expected_until[port] = 0;
	return true;
}

static void admit(size_t at, const pthread_attr_t *attributes)
{
	struct sockaddr_in peer = {0};
	int client = accept(polled[at].fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});

	if (client < 0) {
		/* The connection stays in the queue until there is a descriptor for it. */
		if (errno != EAGAIN && errno != ECONNABORTED)
			poll(NULL, 0, RETRY_MS);
		return;
	}
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	if (fd_set_nonblocking(client) && (!doors[at].is_guarded || is_announced(&peer))) {
		if (start_serving(client, &doors[at], attributes))
			return;
		if (!doors[at].forwards_to.port)
			serve_refusal(client, 503, NULL);
	}
	close(client);
}

/* As a socket would, passes on what the command wrote before it ended. */
static _Noreturn void finish(const pthread_attr_t *attributes)
{
	const int64_t deadline = clock_after(PROXY_DRAIN_MS);

	for (size_t at = 1; at < count; at++)
		while (clock_now() < deadline && poll(&polled[at], 1, 0) > 0)
			admit(at, attributes);
	while (senders && clock_now() < deadline)
		poll(NULL, 0, 1);
	_exit(0);
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;

	if (argc < 2 || strcmp(argv[1], VERSION) != 0) {
		fputs(PROXY_PROGRAM ": this program is started by sbx-helper of its own release\n",
		      stderr);
		return 1;
	}
	room = 2 * (size_t)argc;
	polled = calloc(room, sizeof(*polled));
	doors = calloc(room, sizeof(*doors));
	if (!polled || !doors || signal(SIGPIPE, SIG_IGN) == SIG_ERR || !confine_self() ||
	    !route_start((const char *const *)argv + 2) || pthread_attr_init(&attributes) != 0 ||
	    pthread_attr_setstacksize(&attributes, STACK) != 0 ||
	    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) != 0 ||
	    !channel_send(CHANNEL_FD, &(struct message){.type = MESSAGE_READY}))
		_exit(1);
	polled[0] = (struct pollfd){CHANNEL_FD, POLLIN, 0};
	while (poll(polled, (nfds_t)count, -1) >= 0 || errno == EINTR) {
		if (polled[0].revents)
			hear_supervisor();
		if (run_is_over)
			finish(&attributes);
		for (size_t at = 1; at < count; at++)
			if (polled[at].revents)
				admit(at, &attributes);
	}
	_exit(1);
}
