/* SPDX-License-Identifier: MIT */
/* What is observed on sockets. Every address is that of a server of the test's own. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/live.h"
#include "support/server.h"

static const char *port_of(struct server server)
{
	return server.address + strlen("4:");
}

static const char *abstract_name(void)
{
	return format("@%s", scratch("socket"));
}

static const struct {
	const char *call;
	int family;
	int type;
} sends[] = {
	{"connect", AF_INET, SOCK_STREAM},  {"connect", AF_INET6, SOCK_STREAM},
	{"fastopen", AF_INET, SOCK_STREAM}, {"connect-datagram", AF_INET, SOCK_DGRAM},
	{"sendto", AF_INET, SOCK_DGRAM},    {"sendto", AF_INET6, SOCK_DGRAM},
	{"sendmsg", AF_INET, SOCK_DGRAM},   {"sendmmsg", AF_INET, SOCK_DGRAM},
};

START_TEST(a_port_that_only_the_host_serves_is_a_denial)
{
	struct server server = loopback_server(sends[_i].family, sends[_i].type);
	struct ran ran =
		run_observed("loopback: private", probe_argv(ARGV(sends[_i].call, server.address)));
	const char *host = sends[_i].family == AF_INET ? "127.0.0.1" : "[::1]";
	const sbx_denial *denial =
		only_denial(ran.result, SBX_OP_NETWORK, format("%s:%s", host, port_of(server)));

	ck_assert_str_eq(sbx_denial_program(denial), "probe");
	ck_assert_int_eq(sbx_denial_count(denial), 1);
}

START_TEST(a_failed_name_lookup_is_a_denial)
{
	static const char lookup[] =
		"struct __res_state state = {0}; unsigned char query[512], reply[512];"
		"if (res_ninit(&state) < 0) return 2;"
		"state.nscount = state.retry = state.retrans = 1;"
		"state.nsaddr_list[0] = (struct sockaddr_in){"
		"  AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};"
		"int length = res_nmkquery(&state, QUERY, \"name.invalid\", C_IN, T_A, NULL, 0,"
		"  NULL, query, sizeof(query));"
		"return length < 0 ? 2 : res_nsend(&state, query, length, reply, sizeof(reply)) < "
		"0;";
	struct server server = loopback_server(AF_INET, SOCK_DGRAM);
	const char *const *argv = ARGV(compile_main("lookup", "-lresolv", lookup), port_of(server));
	const sbx_result *result = run_observed("loopback: private", argv).result;

	assert_exited(result, 1);
	only_denial(result, SBX_OP_NETWORK, format("127.0.0.1:%s", port_of(server)));
	ck_assert(sbx_result_denied(result));
	ck_assert(!readable_within(server.fd, 0));
	assert_no_denial(run_observed("network: on", argv).result);
	ck_assert(readable_within(server.fd, PATIENCE_MS));
}

START_TEST(without_a_loopback_the_attempt_is_a_denial)
{
	struct server server = loopback_server(AF_INET, SOCK_STREAM);
	struct ran ran =
		run_observed("loopback: none", probe_argv(ARGV("connect", server.address)));

	ck_assert(sbx_result_denied(ran.result));
	assert_contains(serious_denials(ran.result), "network ");
}

static const struct {
	const char *call;
	int type;
} unix_sends[] = {{"connect", SOCK_STREAM}, {"sendto", SOCK_DGRAM}, {"sendmsg", SOCK_DGRAM}};

START_TEST(a_named_socket_of_the_host_is_a_denial)
{
	struct server server = unix_server("../outside/socket", unix_sends[_i].type);

	make_link(server.address, "link");

	struct ran ran = run_observed("", probe_argv(ARGV(unix_sends[_i].call, "link")));

	only_denial(ran.result, SBX_OP_SOCKET, scratch("outside/socket"));
	ck_assert(sbx_result_denied(ran.result));
	ck_assert_msg(!readable_within(server.fd, 0), "observing disturbed the server");
}

START_TEST(a_socket_of_the_host_in_the_workspace_is_a_denial)
{
	unix_server("socket", SOCK_STREAM);
	only_denial(run_observed("", probe_argv(ARGV("connect", "socket"))).result, SBX_OP_SOCKET,
		    scratch("ws/socket"));
}

START_TEST(an_abstract_socket_of_the_host_is_a_denial)
{
	struct server server = unix_server(abstract_name(), unix_sends[_i].type);
	struct ran ran = run_observed("", probe_argv(ARGV(unix_sends[_i].call, server.address)));

	ck_assert_pstr_eq(sbx_denial_grant(only_denial(ran.result, SBX_OP_SOCKET, server.address)),
			  NULL);
	ck_assert(sbx_result_denied(ran.result));
}

START_TEST(a_closed_port_is_no_denial)
{
	/* Bound without listening, so that no one else can take the port meanwhile. */
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t length = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	MUST(fd >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 &&
	     getsockname(fd, (struct sockaddr *)&address, &length) == 0);

	struct ran ran =
		run_observed("loopback: private",
			     probe_argv(ARGV("connect", format("4:%d", ntohs(address.sin_port)))));

	ck_assert_int_ne(probe_errno(ran), 0);
	assert_no_denial(ran.result);
}

START_TEST(a_socket_that_no_one_serves_is_no_denial)
{
	const char *const names[] = {"../outside/stale", "../outside/missing", abstract_name()};

	close(unix_server(names[0], SOCK_STREAM).fd);
	for (size_t i = 0; i < COUNT(names); i++) {
		struct ran ran = run_observed("", probe_argv(ARGV("connect", names[i])));

		ck_assert_int_ne(probe_errno(ran), 0);
		assert_no_denial(ran.result);
	}
}

START_TEST(own_servers_are_no_denial)
{
	/* The host's use of the same port and name does not make them any less the command's. */
	const char *const addresses[] = {"4:0", "socket", "@own",
					 loopback_server(AF_INET, SOCK_STREAM).address,
					 unix_server(abstract_name(), SOCK_STREAM).address};

	for (size_t i = 0; i < COUNT(addresses); i++) {
		struct ran ran =
			run_observed("loopback: private", probe_argv(ARGV("serve", addresses[i])));

		assert_succeeded(ran);
		assert_no_denial(ran.result);
	}
}

TEST_MAIN(EACH(a_port_that_only_the_host_serves_is_a_denial, sends),
	  ONCE(a_failed_name_lookup_is_a_denial), ONCE(without_a_loopback_the_attempt_is_a_denial),
	  EACH(a_named_socket_of_the_host_is_a_denial, unix_sends),
	  ONCE(a_socket_of_the_host_in_the_workspace_is_a_denial),
	  EACH(an_abstract_socket_of_the_host_is_a_denial, unix_sends),
	  ONCE(a_closed_port_is_no_denial), ONCE(a_socket_that_no_one_serves_is_no_denial),
	  ONCE(own_servers_are_no_denial))
