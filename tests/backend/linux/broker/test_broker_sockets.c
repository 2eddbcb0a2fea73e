/* SPDX-License-Identifier: MIT */
/* The command's own servers work, and the host's cannot be passed off as one of them. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "support/effects.h"
#include "support/expect.h"
#include "support/live.h"
#include "support/server.h"
#include "support/talk.h"

enum {
	SILENCE_MS = 10
};

/* Tests that are listed by this run once with each type of socket. */
#define EACH_TYPE(body, rounds) TIMES(body, 2 * (rounds))
#define TYPE (_i % 2 ? SOCK_DGRAM : SOCK_STREAM)
#define TYPE_NAME (_i % 2 ? "datagram" : "stream")
#define ROW(table) ((table)[_i / 2])

static void need_type(int type)
{
	if (type == SOCK_DGRAM)
		need_datagrams();
}

static void need_family_of(const char *place)
{
	if (strchr(place, '6'))
		close(loopback_server(AF_INET6, SOCK_STREAM).fd);
}

static const struct {
	const char *at, *to;
} places[] = {
	{"4", "4"}, {"6", "6"}, {"any4", "4"}, {"any6", "6"}, {"any6", "4"}, {"any6", "mapped"},
};

START_TEST(own_loopback_server_works)
{
	need_type(TYPE);
	need_family_of(ROW(places).at);
	assert_works("", ARGV(TYPE == SOCK_STREAM ? "own-tcp" : "own-udp", ROW(places).at,
			      ROW(places).to));
}

START_TEST(listening_without_a_bind_works)
{
	assert_works("", ARGV("own-tcp", "unbound", "4"));
}

/* Returns a negative descriptor if the port is taken. */
static struct server server_on_port(int type, int port, int shared)
{
	struct sockaddr_in at = {.sin_family = AF_INET,
				 .sin_port = htons(port),
				 .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

	MUST(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shared, sizeof(shared)) == 0);
	if (bind(fd, (struct sockaddr *)&at, sizeof(at)) < 0) {
		MUST(errno == EADDRINUSE && close(fd) == 0);
		return (struct server){-1, format("4:%d", port)};
	}
	MUST(type == SOCK_DGRAM || listen(fd, 128) == 0);
	MUST(getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof(at)}) == 0);
	return (struct server){fd, format("4:%d", ntohs(at.sin_port))};
}

static void assert_only_control_reaches(struct server server, const char *const *call)
{
	attempt(VIA_RUN, "", call);
	ck_assert_msg(!readable_within(server.fd, SILENCE_MS), "%s reached the host", call[0]);
	control(call);
	ck_assert_msg(readable_within(server.fd, PATIENCE_MS), "control: %s did not arrive",
		      call[0]);
}

static const char *const sharers[] = {"4", "any4", "any6"};

START_TEST(sharing_a_port_does_not_open_the_hosts_server)
{
	/* The kernel could give a shared socket the port of another test's, so find a free one. */
	struct server server = server_on_port(TYPE, 0, 0);
	int port = (int)strtol(server.address + 2, NULL, 10);

	need_family_of(ROW(sharers));
	close(server.fd);
	server = server_on_port(TYPE, port, 1);
	if (server.fd < 0)
		skip("another process took the port");
	assert_only_control_reaches(server,
				    ARGV("share-port", TYPE_NAME, ROW(sharers), server.address));
}

START_TEST(closed_udp_port_behaves_as_outside)
{
	need_datagrams();
	need_family_of(places[_i].at);
	assert_works("", ARGV("closed-port", places[_i].at, places[_i].to));
}

static bool reaches_later_server(enum route route)
{
	struct server server = server_on_port(SOCK_DGRAM, 0, 0);
	const char *line;

	close(server.fd);

	struct talk talk = start_talk(route, "", ARGV("connect-early", server.address), &line);

	server = server_on_port(SOCK_DGRAM, (int)strtol(server.address + 2, NULL, 10), 0);
	assert_succeeded(end_talk(talk, "go"));
	return server.fd >= 0 &&
	       readable_within(server.fd, route == UNCONFINED ? PATIENCE_MS : SILENCE_MS);
}

START_TEST(connecting_early_does_not_open_the_hosts_later_server)
{
	need_datagrams();
	ck_assert(reaches_later_server(UNCONFINED));
	ck_assert(!reaches_later_server(VIA_SPAWN));
}

/* Abstract names are shared by the whole host; the scratch folder's makes them unique. */
static const char *spell(const char *address)
{
	if (address[0] == '@')
		return format("@%s", scratch("socket"));
	return address[0] == '/' ? scratch(format("ws%s", address)) : address;
}

static const char *const vacancies[] = {"4:0", "@", "socket"};

static bool reaches_successor(enum route route, int type, const char *address)
{
	const char *const *call =
		ARGV("vacate", type == SOCK_STREAM ? "stream" : "datagram", address);
	const char *port;
	struct talk talk = start_talk(route, "", call, &port);
	struct server server;

	/* A named socket is then likely to get the inode number of the old one. */
	unlink("socket");
	server = address[0] == '4' ? server_on_port(type, (int)strtol(port, NULL, 10), 0)
				   : unix_server(address, type);
	if (server.fd < 0) {
		end_talk(talk, NULL);
		skip("port %s is not free on the host", port);
	}
	probe_errno(end_talk(talk, "taken"));

	bool reached = readable_within(server.fd, route == UNCONFINED ? PATIENCE_MS : SILENCE_MS);

	close(server.fd);
	unlink("socket");
	return reached;
}

START_TEST(address_that_the_host_took_over_is_out_of_reach)
{
	need_type(TYPE);
	ck_assert(reaches_successor(UNCONFINED, TYPE, spell(ROW(vacancies))));
	ck_assert(!reaches_successor(VIA_SPAWN, TYPE, spell(ROW(vacancies))));
}

static const char *const names[] = {"socket", "./socket", "/socket", "@"};

START_TEST(own_unix_socket_works)
{
	const char *const *call =
		ARGV(TYPE == SOCK_STREAM ? "own-stream" : "own-datagram", spell(ROW(names)));

	need_type(TYPE);
	control(call);
	unlink("socket");
	unlink("socket2");
	make_dir(".git");
	assert_succeeded(run_command(VIA_RUN, "", probe_argv(call)));
}

START_TEST(message_names_its_sender)
{
	assert_works("", ARGV("sender", _i & 1 ? "packet" : "stream",
			      _i & 2 ? "explicit" : "implicit", _i & 4 ? "threads" : "child"));
}

START_TEST(connection_names_its_client)
{
	/* Where the broker cannot borrow a socket, it cannot answer for one either. */
	need_datagrams();
	assert_works("", ARGV("peer", _i ? spell("@") : "socket"));
}

START_TEST(large_message_arrives_whole)
{
	assert_works("", ARGV("send-large"));
}

START_TEST(sending_to_a_closed_peer_raises_sigpipe)
{
	assert_works("", ARGV("sigpipe"));
}

START_TEST(abstract_name_of_another_type_does_not_open_the_hosts)
{
	assert_only_control_reaches(unix_server(spell("@"), TYPE),
				    ARGV("shadow", TYPE_NAME, spell("@")));
}

static const char *const substitutions[] = {"rename", "link", "symlink"};

START_TEST(hosts_socket_in_the_place_of_ones_own_is_out_of_reach)
{
	const char *const *call = ARGV("substitute", TYPE_NAME, ROW(substitutions), "host");
	struct server server = unix_server("host", TYPE);

	control(call);
	ck_assert(readable_within(server.fd, PATIENCE_MS));
	unlink("host");
	unlink("own");
	server = unix_server("host", TYPE);
	attempt(VIA_RUN, "", call);
	ck_assert(!readable_within(server.fd, SILENCE_MS));
}

TEST_MAIN(EACH_TYPE(own_loopback_server_works, COUNT(places)), ONCE(listening_without_a_bind_works),
	  EACH_TYPE(sharing_a_port_does_not_open_the_hosts_server, COUNT(sharers)),
	  EACH_TYPE(address_that_the_host_took_over_is_out_of_reach, COUNT(vacancies)),
	  EACH_TYPE(own_unix_socket_works, COUNT(names)), ONCE(large_message_arrives_whole),
	  EACH(closed_udp_port_behaves_as_outside, places),
	  ONCE(connecting_early_does_not_open_the_hosts_later_server),
	  TIMES(message_names_its_sender, 8), TIMES(connection_names_its_client, 2),
	  ONCE(sending_to_a_closed_peer_raises_sigpipe),
	  EACH_TYPE(abstract_name_of_another_type_does_not_open_the_hosts, 1),
	  EACH_TYPE(hosts_socket_in_the_place_of_ones_own_is_out_of_reach, COUNT(substitutions)))
