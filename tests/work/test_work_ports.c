/* SPDX-License-Identifier: MIT */
/* Reaching a command's servers through `ports`. Each test has a network of its own. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/servers.h"

static int output_fd(const sbx_process *process)
{
	return sbx_process_stream_fd(process, SBX_STDOUT);
}

static sbx_process *start(const char *policy, const char *const *argv)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &err));
	sbx_process *process = owned_spawn(policy, spec);

	ck_assert_str_eq(read_through(output_fd(process), "\n"), "ready\n");
	return process;
}

static sbx_process *start_server(const char *policy, const char *address, const char *name)
{
	return start(policy, PYTHON(server_script, address, "3000", name));
}

static void stop(sbx_process *process)
{
	OK(sbx_process_cancel(process, &err));
	owned_wait(process);
}

static const char *const bound[] = {"127.0.0.1", "::1", "0.0.0.0", "::"};

START_TEST(a_server_is_reached_on_the_hosts_loopback_alone)
{
	const char *policy = set_up_network(_i, "ports: [3000, '8080:3000']");
	sbx_process *server = start_server(policy, bound[_i / WAYS], "own");

	for (unsigned int port = 3000; port <= 8080; port += 5080) {
		assert_served("127.0.0.1", port, "own");
		assert_served("::1", port, "own");
		ck_assert_int_eq(dial(FIRST_ADDRESS, port), -1);
	}
	stop(server);
	ck_assert_int_eq(dial("127.0.0.1", 3000), -1);
	ck_assert_int_eq(dial("::1", 8080), -1);
	start_server(policy, bound[_i / WAYS], "again");
	assert_served("127.0.0.1", 3000, "again");
}
END_TEST

START_TEST(a_server_can_end_its_half_first)
{
	sbx_process *server = start_server(set_up_network(_i, "ports: 3000"), "127.0.0.1", "");
	const int fd = dial("127.0.0.1", 3000);

	send_text(fd, "<");
	ck_assert_str_eq(read_to_end(fd), "");
	send_text(fd, "late");
	close(fd);
	ck_assert_str_eq(read_through(output_fd(server), "\n"), "<late\n");
}
END_TEST

START_TEST(a_client_that_does_not_read_stalls_no_other)
{
	static const char filling[1 << 16];
	int fds[200];

	start_server(set_up_network(_i, "ports: 3000"), "127.0.0.1", "own");
	const int slow = dial("127.0.0.1", 3000);
	size_t sent = 0, heard = 0;

	for (ssize_t n; sent < 1 << 30 && poll(&(struct pollfd){slow, POLLOUT, 0}, 1, 200) > 0;
	     sent += (size_t)n)
		MUST((n = send(slow, filling, sizeof(filling), MSG_DONTWAIT)) > 0);
	for (size_t i = 0; i < COUNT(fds); i++)
		send_text(fds[i] = dial("127.0.0.1", 3000), format("%zu\n", i));
	for (size_t i = 0; i < COUNT(fds); i++)
		ck_assert_str_eq(read_through(fds[i], "\n"), format("%zu\n", i));
	MUST(shutdown(slow, SHUT_WR) == 0);
	for (ssize_t n; (n = recv(slow, (char[1 << 16]){0}, 1 << 16, 0)) > 0;)
		heard += (size_t)n;
	ck_assert_uint_eq(heard, sent + strlen("own"));
}
END_TEST

START_TEST(a_client_that_reads_after_the_end_gets_all_that_was_sent)
{
	const char *script = "import socket\n"
			     "server = socket.create_server(('127.0.0.1', 3000))\n"
			     "print('ready')\n"
			     "server.accept()[0].sendall(bytes(1500000))\n";
	sbx_process *server = start(set_up_network(0, "ports: 3000"), PYTHON(script));
	const int fd = dial("127.0.0.1", 3000);
	size_t heard = 0;

	assert_exited(owned_wait(server), 0);
	for (ssize_t n; (n = recv(fd, (char[1 << 16]){0}, 1 << 16, 0)) > 0;)
		heard += (size_t)n;
	ck_assert_uint_eq(heard, 1500000);
}
END_TEST

START_TEST(a_port_that_is_taken_is_an_error_that_names_it)
{
	const char *policy = set_up_network(0, "ports: [3001, '8080:3000']");
	sbx_result *result = NULL;

	listen_at(bound[_i], 8080);
	FAILS(sbx_run(owned_env(policy, owned_spec(ARGV("touch", "ran"))), &result, &err),
	      SBX_ESETUP, "ports", "8080", "in use");
	ck_assert(!exists("ran"));
	ck_assert_int_eq(dial("127.0.0.1", 3001), -1);
}
END_TEST

START_TEST(a_client_is_reset_while_the_command_has_no_server)
{
	const char *policy = set_up_network(_i, "ports: '8080:3000'");
	const int hosts_own = listen_at("127.0.0.1", 3000);

	start(policy, SHELL("echo ready; " LINGER));
	const int fd = dial("127.0.0.1", 8080);

	ck_assert(readable_within(fd, PATIENCE_MS));
	ck_assert(read(fd, &(char){0}, 1) < 0 && errno == ECONNRESET);
	assert_silent(hosts_own);
}
END_TEST

START_TEST(publishing_opens_no_way_out)
{
	const char *policy = set_up_network(_i, "ports: ['8080:3000', 3001]");
	const int hosts_own = listen_at("127.0.0.1", 3000);
	const char *const *const knock = BASH("echo >/dev/tcp/127.0.0.1/3000");

	ck_assert_int_eq(run_command(VIA_RUN, policy, knock).status, 1);
	assert_silent(hosts_own);
	ck_assert_int_eq(run_command(VIA_RUN, policy, BASH("echo >/dev/tcp/127.0.0.1/8080")).status,
			 1);
	assert_lacks(run_command(VIA_RUN, policy, ARGV("env")).out, "_proxy");
	assert_lacks(run_command(VIA_RUN, policy, SHELL("ls -l /proc/$$/fd/")).out, "socket:");
	assert_succeeded(run_command(UNCONFINED, "", knock));
	accept_caller(hosts_own);

	/* Waiting for its own server is no attempt on the host's port. */
	const struct ran ran = run_observed(policy, BASH("echo >/dev/tcp/127.0.0.1/3001"));

	ck_assert_int_eq(ran.status, 1);
	ck_assert_str_eq(serious_denials(ran.result), "");
}
END_TEST

START_TEST(two_sandboxes_and_the_host_each_have_port_3000)
{
	const char *first = set_up_network(_i, "ports: '8081:3000'");

	start_server(first, "0.0.0.0", "first");
	start_server(on_host(_i, "ports: '8082:3000'"), "0.0.0.0", "second");
	ck_assert_int_eq(dial("127.0.0.1", 3000), -1);

	const int hosts_own = listen_at("0.0.0.0", 3000);

	start_server(on_host(_i, ""), "0.0.0.0", "unpublished");
	start_server(on_host(_i, "ports: '8083:3000'"), "0.0.0.0", "third");
	assert_served("127.0.0.1", 8081, "first");
	assert_served("127.0.0.1", 8082, "second");
	assert_served("127.0.0.1", 8083, "third");
	assert_silent(hosts_own);
}
END_TEST

START_TEST(two_sandboxes_each_have_port_3000_unpublished)
{
	start_server(set_up_network(_i, ""), "127.0.0.1", "first");
	start_server(on_host(_i, ""), "127.0.0.1", "second");
	/* Without namespaces the first has the host's port itself. */
	if (_i % WAYS == 0 && namespaces_in_use())
		ck_assert_int_eq(dial("127.0.0.1", 3000), -1);
	else
		assert_served("127.0.0.1", 3000, "first");
}
END_TEST

START_TEST(a_server_sees_the_port_that_its_client_bound)
{
	static const char script[] =
		"import socket\n"
		"server = socket.create_server(('127.0.0.1', 3000))\n"
		"client = socket.create_connection(('127.0.0.1', 3000), None, ('', 5000))\n"
		"print(server.accept()[1][1])\n";

	ck_assert_str_eq(run_command(VIA_RUN, set_up_network(_i, ""), PYTHON(script)).out,
			 "5000\n");
}
END_TEST

START_TEST(the_command_sees_its_own_port_numbers)
{
	static const char script[] =
		"import errno, socket, sys\n"
		"at = (sys.argv[1], 3000)\n"
		"family = socket.AF_INET6 if ':' in at[0] else socket.AF_INET\n"
		"for restart in range(2):\n"
		"    server = socket.socket(family)\n"
		"    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)\n"
		"    server.bind(at)\n"
		"    assert server.getsockname()[:2] == at\n"
		"    server.listen()\n"
		"    client = socket.create_connection(at)\n"
		"    peer, source = server.accept()\n"
		"    for name in server.getsockname, peer.getsockname, client.getpeername:\n"
		"        assert name()[:2] == at, name\n"
		"    assert source == peer.getpeername() == client.getsockname()\n"
		"    for error, call in ((errno.ENOTCONN, server.getpeername),\n"
		"                        (errno.EADDRINUSE, lambda: "
		"socket.socket(family).bind(at))):\n"
		"        try:\n"
		"            sys.exit(f'{call} gave {call()}')\n"
		"        except OSError as e:\n"
		"            assert e.errno == error, e\n"
		"    for each in peer, client, server:\n"
		"        each.close()\n";
	const char *policy = set_up_network(_i, "");
	const char *const *argv = PYTHON(script, bound[_i / WAYS]);
	const int hosts_own = listen_at(bound[_i / WAYS], 3000);

	assert_succeeded(run_command(VIA_RUN, policy, argv));
	assert_silent(hosts_own);
}
END_TEST

START_TEST(a_nested_run_has_its_ports_too)
{
	static const char script[] =
		"import socket\n"
		"server = socket.create_server(('127.0.0.1', 3000))\n"
		"print(socket.create_connection(('127.0.0.1', 3000)).getpeername())";
	const struct ran ran = run_command(VIA_RUN, set_up_network(0, ""),
					   ARGV(built("bin/sbx"), "run", "--set", "ports=3000",
						"--", "python3", "-I", "-S", "-c", script));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "('127.0.0.1', 3000)\n");
}
END_TEST

START_TEST(it_works_beside_hosts)
{
	const char *policy = set_up_network(_i, "ports: 3000\nhosts: [first.test]");

	assert_proxied(policy, "first.test:443", listen_at(FIRST_ADDRESS, 443));
	start_server(policy, "127.0.0.1", "own");
	assert_served("127.0.0.1", 3000, "own");
}
END_TEST

START_TEST(a_resident_helper_holds_no_port_between_runs)
{
	sbx_manager *manager =
		make_manager(set_up_network(0, "ports: 3000\nlinux: {resident: true}"));
	sbx_exec_env *env = owned_transform(manager, owned_spec(ARGV("true")));

	for (int i = 0; i < 3; i++) {
		assert_succeeded(run_env(VIA_RUN, env));
		ck_assert_int_eq(dial("127.0.0.1", 3000), -1);
	}
	sbx_manager_free(manager);
}
END_TEST

START_TEST(the_event_names_the_port_that_was_picked)
{
	sbx_process *server = owned_spawn(set_up_network(_i, "ports: '0:3000'"),
					  owned_spec(PYTHON(server_script, "::1", "3000", "own")));
	const sbx_event *event = next_server(server);

	ck_assert_ptr_nonnull(event);
	ck_assert_uint_eq(sbx_event_port(event), 3000);
	ck_assert_pstr_eq(sbx_event_grant(event), NULL);
	assert_served("127.0.0.1", sbx_event_host_port(event), "own");
	assert_served("::1", sbx_event_host_port(event), "own");
}
END_TEST

/* The second needs neither the broker nor the observer, where the kernel is new enough. */
static const char *const unpublishing[] = {
	"", "expose: ':secrets'\nwrite: ':autorun'\ntmp: shared\nhard_links: shared\n"
	    "caches: none\ndenials: infer"};

START_TEST(each_tcp_server_raises_one_event)
{
	static const char script[] = "import socket\n"
				     "local = socket.socket(socket.AF_UNIX)\n"
				     "local.bind('socket')\n"
				     "local.listen()\n"
				     "bound = socket.create_server(('127.0.0.1', 3000))\n"
				     "bound.listen(9)\n"
				     "unbound = socket.socket()\n"
				     "unbound.listen()\n"
				     "print(unbound.getsockname()[1])\n";
	sbx_process *process =
		start_captured(set_up_network(_i, unpublishing[_i / WAYS]), PYTHON(script));
	const sbx_event *first = next_server(process), *second = next_server(process);

	ck_assert(first && second && !next_server(process));
	ck_assert_uint_eq(sbx_event_port(first), 3000);
	ck_assert_uint_eq(sbx_event_host_port(first), 0);
	ck_assert_pstr_eq(sbx_event_grant(first), "ports=3000");

	const sbx_result *result = owned_wait(process);

	assert_exited(result, 0);
	assert_stdout(result, format("%u\n", sbx_event_port(second)));
}
END_TEST

static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *result)
{
	(void)context, (void)spec, (void)result;
	return listed(grants, "ports=3000");
}

START_TEST(a_command_can_be_granted_a_port)
{
	sbx_manager *manager = make_manager(set_up_network(0, ""));
	sbx_spec *spec = owned_spec(PYTHON(server_script, "127.0.0.1", "3000", "own"));
	sbx_process *server = NULL;

	OK(sbx_manager_set_approver(manager, approve, NULL, &err));
	OK(sbx_spec_request_grant(spec, "ports=3000", &err));
	OK(sbx_spawn(owned_transform(manager, spec), &server, &err));
	ck_assert_uint_eq(sbx_event_host_port(next_server(server)), 3000);
	assert_served("127.0.0.1", 3000, "own");
	sbx_process_free(server);
	sbx_manager_free(manager);
}
END_TEST

static const char *const refusals[][2] = {
	{"ports: '8080:3000'\nnetwork: on", "network: on"},
	{"ports: 3000\nloopback: none", "loopback"},
	{"ports: ['8080:1', '8080:2']", "8080:2"},
	{"ports: '1:61128'\nhosts: first.test", "proxy"},
	{"ports: '1:5432'\nhosts: 'localhost:5432'", "hosts"},
	{"ports: 3000\nbackend: none", "cannot enforce"},
	{"ports: 3000\nbackend: ulimit", "cannot enforce"},
	{"ports: 3000\nmode: danger-full-access", "cannot enforce"},
};

START_TEST(what_cannot_be_published_is_refused_by_name)
{
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;

	ck_assert_int_lt(
		try_transform(owned_policy(refusals[_i][0]), owned_spec(ARGV("true")), &env, &err),
		0);
	assert_contains(sbx_error_message(err), "ports");
	assert_contains(sbx_error_message(err), refusals[_i][1]);
	sbx_error_free(err);
}
END_TEST

START_TEST(with_the_network_on_a_server_has_the_hosts_port_itself)
{
	sbx_process *server =
		start_server(set_up_network(0, "ports: 3000\nnetwork: on"), "127.0.0.1", "own");

	ck_assert_uint_eq(sbx_event_host_port(next_server(server)), 3000);
	assert_served("127.0.0.1", 3000, "own");
}
END_TEST

START_TEST(explain_lists_the_ports)
{
	const struct ran ran = run_command(
		UNCONFINED, "", ARGV(built("bin/sbx"), "explain", "--set", "ports=8080:3000"));

	assert_succeeded(ran);
	assert_contains(ran.out, "8080:3000");
}
END_TEST

TEST_MAIN(TIMES(a_server_is_reached_on_the_hosts_loopback_alone, WAYS *COUNT(bound)),
	  TIMES(a_server_can_end_its_half_first, WAYS),
	  TIMES(a_client_that_does_not_read_stalls_no_other, WAYS),
	  ONCE(a_client_that_reads_after_the_end_gets_all_that_was_sent),
	  EACH(a_port_that_is_taken_is_an_error_that_names_it, bound),
	  TIMES(a_client_is_reset_while_the_command_has_no_server, WAYS),
	  TIMES(publishing_opens_no_way_out, WAYS),
	  TIMES(two_sandboxes_and_the_host_each_have_port_3000, WAYS),
	  TIMES(two_sandboxes_each_have_port_3000_unpublished, WAYS),
	  TIMES(a_server_sees_the_port_that_its_client_bound, WAYS),
	  TIMES(the_command_sees_its_own_port_numbers, 2 * WAYS),
	  ONCE(a_nested_run_has_its_ports_too), TIMES(it_works_beside_hosts, WAYS),
	  ONCE(a_resident_helper_holds_no_port_between_runs),
	  TIMES(the_event_names_the_port_that_was_picked, WAYS),
	  TIMES(each_tcp_server_raises_one_event, WAYS *COUNT(unpublishing)),
	  ONCE(a_command_can_be_granted_a_port),
	  EACH(what_cannot_be_published_is_refused_by_name, refusals),
	  ONCE(with_the_network_on_a_server_has_the_hosts_port_itself),
	  ONCE(explain_lists_the_ports))
