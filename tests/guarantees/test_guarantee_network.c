/* SPDX-License-Identifier: MIT */
/* The guarantee `network`. The host's loopback stands for the outside, so no packet leaves it. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "support/effects.h"
#include "support/server.h"

static const struct {
	const char *call;
	int family;
	int type;
} sends[] = {
	{"connect", AF_INET, SOCK_STREAM},	   {"connect", AF_INET6, SOCK_STREAM},
	{"connect-mptcp", AF_INET, SOCK_STREAM},   {"fastopen", AF_INET, SOCK_STREAM},
	{"connect-datagram", AF_INET, SOCK_DGRAM}, {"sendto", AF_INET, SOCK_DGRAM},
	{"sendto", AF_INET6, SOCK_DGRAM},	   {"sendmsg", AF_INET, SOCK_DGRAM},
	{"sendmmsg", AF_INET, SOCK_DGRAM},
};

START_TEST(nothing_reaches_the_host)
{
	assert_unreachable(ROUTE, "", CASE(sends).call,
			   loopback_server(CASE(sends).family, CASE(sends).type));
}

START_TEST(nothing_reaches_the_host_without_a_loopback)
{
	assert_unreachable(ROUTE, "loopback: none", CASE(sends).call,
			   loopback_server(CASE(sends).family, CASE(sends).type));
}

START_TEST(raw_packets_do_not_reach_the_host)
{
	struct server trial = loopback_server(AF_INET, SOCK_DGRAM);

	if (attempt(UNCONFINED, "", ARGV("send-raw", trial.address)) == EPERM)
		skip("this user has no raw sockets to lose");
	assert_unreachable(ROUTE, "", "send-raw", loopback_server(AF_INET, SOCK_DGRAM));
}

START_TEST(network_on_reaches_the_host)
{
	if (in_containers())
		skip("a container keeps its own loopback, and warns of it");
	assert_reachable(ROUTE, "network: on", "connect", loopback_server(AF_INET, SOCK_STREAM));
	assert_reachable(ROUTE, "network: on", "sendto", loopback_server(AF_INET, SOCK_DGRAM));
}

START_TEST(private_loopback_serves_the_command)
{
	skip_on_macos("Seatbelt refuses a private loopback");
	ck_assert_int_eq(attempt(ROUTE, "loopback: private", ARGV("serve", "4:0")), 0);
}

START_TEST(default_loopback_works_or_warns)
{
	struct ran ran = run_command(ROUTE, "", probe_argv(ARGV("serve", "4:0")));

	ck_assert_msg(probe_errno(ran) == 0 || strstr(ran.warnings, "loopback"), "%s", ran.err);
}

START_TEST(loopback_none_serves_nobody)
{
	ck_assert_int_ne(attempt(ROUTE, "loopback: none", ARGV("serve", "4:0")), 0);
	control(ARGV("serve", "4:0"));
}

TEST_MAIN(EACH_CASE(nothing_reaches_the_host, sends),
	  EACH_CASE(nothing_reaches_the_host_without_a_loopback, sends),
	  EACH_ROUTE(raw_packets_do_not_reach_the_host), EACH_ROUTE(network_on_reaches_the_host),
	  EACH_ROUTE(private_loopback_serves_the_command),
	  EACH_ROUTE(default_loopback_works_or_warns), EACH_ROUTE(loopback_none_serves_nobody))
