/* SPDX-License-Identifier: MIT */
/* The guarantee `sockets`, and the key `unix_sockets`. */
#include <sys/socket.h>

#include "support/effects.h"
#include "support/server.h"

static const struct {
	const char *call;
	int type;
} sends[] = {
	{"connect", SOCK_STREAM}, {"connect-datagram", SOCK_DGRAM}, {"sendto", SOCK_DGRAM},
	{"sendmsg", SOCK_DGRAM},  {"sendmmsg", SOCK_DGRAM},	    {"send-from-pair", SOCK_DGRAM},
};

/* Abstract names are shared by the whole host; the scratch folder's makes them unique. */
static const char *abstract_name(void)
{
	return format("@%s", scratch("socket"));
}

/* A container only keeps out the sockets that lie outside its mounts. */
static const char *without_outside(const char *policy)
{
	return in_containers() ? format("read: [., '%s']\n%s", built("tests/probe"), policy)
			       : policy;
}

START_TEST(named_socket_is_out_of_reach)
{
	assert_unreachable(ROUTE, without_outside(""), CASE(sends).call,
			   unix_server(scratch("outside/socket"), CASE(sends).type));
}

START_TEST(host_socket_in_the_workspace_is_out_of_reach)
{
	if (in_containers())
		skip("docker does not claim this, and warns of it");
	assert_unreachable(ROUTE, "", CASE(sends).call, unix_server("socket", CASE(sends).type));
}

START_TEST(abstract_socket_is_out_of_reach)
{
	assert_unreachable(ROUTE, "", CASE(sends).call,
			   unix_server(abstract_name(), CASE(sends).type));
}

START_TEST(network_on_opens_no_socket)
{
	assert_unreachable(ROUTE, without_outside("network: on"), CASE(sends).call,
			   unix_server(scratch("outside/socket"), CASE(sends).type));
	assert_unreachable(ROUTE, "network: on", CASE(sends).call,
			   unix_server(abstract_name(), CASE(sends).type));
}

START_TEST(only_a_listed_socket_is_reached)
{
	const char *policy = "unix_sockets: [../outside/listed]";

	assert_reachable(ROUTE, policy, CASE(sends).call,
			 unix_server(scratch("outside/listed"), CASE(sends).type));
	assert_unreachable(ROUTE, policy, CASE(sends).call,
			   unix_server(scratch("outside/other"), CASE(sends).type));
}

START_TEST(listed_socket_cannot_be_removed)
{
	unix_server("../outside/listed", SOCK_STREAM);
	assert_blocked(ROUTE, "unix_sockets: [../outside/listed]",
		       ARGV("unlink", "../outside/listed"));
}

static const char *const policies[] = {"", "network: on", "loopback: none"};

START_TEST(sockets_made_inside_work)
{
	/* Seatbelt cannot tell them from the host's. */
	const char *policy = format("%s%s", ON_MACOS ? "unix_sockets: [.]\n" : "", CASE(policies));

	ck_assert_int_eq(attempt(ROUTE, policy, ARGV("serve", "socket")), 0);
	if (!ON_MACOS)
		ck_assert_int_eq(attempt(ROUTE, CASE(policies), ARGV("serve", abstract_name())), 0);
}

TEST_MAIN(EACH_CASE(named_socket_is_out_of_reach, sends),
	  EACH_CASE(host_socket_in_the_workspace_is_out_of_reach, sends),
	  EACH_CASE(abstract_socket_is_out_of_reach, sends),
	  EACH_CASE(network_on_opens_no_socket, sends),
	  EACH_CASE(only_a_listed_socket_is_reached, sends),
	  EACH_ROUTE(listed_socket_cannot_be_removed),
	  EACH_CASE(sockets_made_inside_work, policies))
