/* SPDX-License-Identifier: MIT */
/* The servers and hosts of a live sandbox, and grants of them. Each test has a network of its own.
 */
#include <unistd.h>

#include "support/live_sandbox.h"
#include "support/servers.h"

#define ASK_PROXY(target)                                                                          \
	OPEN_PROXY(3)                                                                              \
	"printf 'CONNECT " target " HTTP/1.1\\r\\n\\r\\n' >&3; read -r line <&3; echo \"$line\"; "

static sbx_sandbox *start(int round, const char *policy)
{
	return start_sandbox(set_up_network(round, policy), NULL);
}

static sbx_process *serve(sbx_sandbox *box, const char *address, const char *port, const char *name)
{
	sbx_process *process = spawn_in(box, make_spec(PYTHON(server_script, address, port, name)));

	ck_assert_str_eq(read_through(sbx_process_stream_fd(process, SBX_STDOUT), "\n"), "ready\n");
	return process;
}

static void cancel(sbx_process *process)
{
	OK(sbx_process_cancel(process, &err));
	await_result(process);
}

/* The name that the server at port 3000 gives to another command. */
static const char *name_inside(sbx_sandbox *box, const char *address)
{
	static const char script[] = "import socket, sys\n"
				     "peer = socket.create_connection((sys.argv[1], 3000))\n"
				     "peer.shutdown(socket.SHUT_WR)\n"
				     "print(peer.makefile().read(), end='')";

	return run_in(box, PYTHON(script, address)).out;
}

static unsigned int host_port(const sbx_sandbox *box, unsigned int port)
{
	OK(sbx_sandbox_host_port(box, port, &port, &err));
	return port;
}

static void assert_served_twice(unsigned int port, const char *name)
{
	assert_served("127.0.0.1", port, name);
	assert_served("::1", port, name);
}

static void assert_closed(unsigned int port)
{
	ck_assert_int_eq(dial("127.0.0.1", port), -1);
	ck_assert_int_eq(dial("::1", port), -1);
}

START_TEST(a_background_server_is_reached_by_commands_and_the_host_until_the_stop)
{
	static const char script[] = "python3 -I -S -u -c \"$0\" 127.0.0.1 3000 own >log & "
				     "until [ -s log ]; do sleep 0.01; done";
	sbx_sandbox *box = start(_i, "ports: 3000");
	sbx_process *starter = spawn_in(box, make_spec(ARGV("sh", "-c", script, server_script)));
	const sbx_event *event = next_server(starter);

	ck_assert_ptr_nonnull(event);
	ck_assert_uint_eq(sbx_event_port(event), 3000);
	ck_assert_uint_eq(sbx_event_host_port(event), 3000);
	assert_exited(await_result(starter), 0);
	ck_assert_str_eq(name_inside(box, "127.0.0.1"), "own");
	assert_served_twice(3000, "own");
	const int client = dial("127.0.0.1", 3000);

	send_text(client, "ping\n");
	read_through(client, "\n");
	OK(sbx_sandbox_stop(box, &err));
	ck_assert(readable_within(client, 0) && read(client, &(char){0}, 1) <= 0);
	assert_closed(3000);
}

START_TEST(two_sandboxes_each_have_port_3000)
{
	sbx_sandbox *first = start(_i, ""), *second = start_sandbox(on_host(_i, ""), NULL);

	serve(first, "127.0.0.1", "3000", "first");
	serve(second, "127.0.0.1", "3000", "second");
	ck_assert_str_eq(name_inside(first, "127.0.0.1"), "first");
	ck_assert_str_eq(name_inside(second, "127.0.0.1"), "second");
	OK(sbx_sandbox_grant(first, "ports=8081:3000", &err));
	OK(sbx_sandbox_grant(second, "ports=0:3000", &err));
	assert_served_twice(8081, "first");
	ck_assert_int_eq(dial(FIRST_ADDRESS, 8081), -1);
	assert_served_twice(host_port(second, 3000), "second");
	OK(sbx_sandbox_stop(first, &err));
	assert_closed(8081);
	ck_assert_str_eq(name_inside(second, "127.0.0.1"), "second");
}

/* A server's address, the one at which it is reached inside, and the address of its successor. */
static const char *const addresses[][3] = {{"127.0.0.1", "127.0.0.1", "::"},
					   {"::1", "::1", "0.0.0.0"},
					   {"0.0.0.0", "127.0.0.1", "0.0.0.0"}};

START_TEST(a_port_is_granted_after_its_server_has_started_and_outlasts_it)
{
	const char *const *address = addresses[_i / WAYS];
	sbx_sandbox *box = start(_i, "");
	sbx_process *server = serve(box, address[0], "3000", "own");
	const sbx_event *event = next_server(server);

	ck_assert_pstr_eq(sbx_event_grant(event), "ports=3000");
	for (int i = 0; i < 2; i++)
		OK(sbx_sandbox_grant(box, sbx_event_grant(event), &err));
	ck_assert_uint_eq(host_port(box, 3000), 3000);
	assert_served_twice(3000, "own");
	ck_assert_str_eq(name_inside(box, address[1]), "own");
	cancel(server);
	server = serve(box, address[2], "3000", "next");
	ck_assert_uint_eq(sbx_event_host_port(next_server(server)), 3000);
	assert_served_twice(3000, "next");
	OK(sbx_sandbox_stop(box, &err));
	assert_closed(3000);
}

START_TEST(a_port_is_granted_between_two_servers)
{
	sbx_sandbox *box = start(_i, "");

	cancel(serve(box, "127.0.0.1", "3000", "own"));
	OK(sbx_sandbox_grant(box, "ports=3000", &err));
	serve(box, "127.0.0.1", "3000", "next");
	assert_served_twice(3000, "next");
}

START_TEST(the_host_takes_a_number_between_two_servers)
{
	sbx_sandbox *box = start(_i, "");

	cancel(serve(box, "127.0.0.1", "3000", "own"));
	const int hosts_own = listen_at("127.0.0.1", 3000);

	serve(box, "127.0.0.1", "3000", "next");
	ck_assert_str_eq(name_inside(box, "127.0.0.1"), "next");
	assert_silent(hosts_own);
}

START_TEST(a_server_at_a_port_that_the_kernel_picked_is_granted)
{
	sbx_sandbox *box = start(_i, "");
	const sbx_event *event = next_server(serve(box, "127.0.0.1", "0", "own"));

	OK(sbx_sandbox_grant(box, sbx_event_grant(event), &err));
	assert_served_twice(sbx_event_port(event), "own");
}

START_TEST(a_taken_port_is_named_and_changes_nothing)
{
	sbx_sandbox *box = start(_i, "");
	const int hosts_own = listen_at("::1", 8080), service = listen_at("127.0.0.1", 3000);

	FAILS(sbx_sandbox_grant(box, "ports=8080:3000", &err), SBX_ESETUP, "8080", "in use");
	ck_assert_int_eq(dial("127.0.0.1", 8080), -1);
	ck_assert_uint_eq(sbx_event_host_port(next_server(serve(box, "127.0.0.1", "3000", "own"))),
			  0);
	FAILS(sbx_sandbox_grant(box, "hosts=localhost:3000", &err), SBX_ESETUP, "3000", "in use");
	ck_assert_str_eq(name_inside(box, "127.0.0.1"), "own");
	ck_assert_str_eq(name_inside(box, "::1"), "");
	assert_status(run_in(box, BASH(ASK_PROXY("localhost:3000"))).out, 403);
	assert_silent(service);
	close(hosts_own);
	OK(sbx_sandbox_grant(box, "ports=8080:3000", &err));
	assert_served_twice(8080, "own");
}

START_TEST(a_grant_that_cannot_be_audited_opens_nothing)
{
	sbx_sandbox *box = start(0, format("audit: %s", scratch("audit.log")));
	const int server = listen_at(FIRST_ADDRESS, 443);

	MUST(unlink(scratch("audit.log")) == 0);
	make_dir(scratch("audit.log"));
	ck_assert_int_lt(sbx_sandbox_grant(box, "ports=3000", NULL), 0);
	ck_assert_int_lt(sbx_sandbox_grant(box, "hosts=first.test", NULL), 0);
	MUST(rmdir(scratch("audit.log")) == 0);
	assert_closed(3000);
	assert_status(run_in(box, BASH(ASK_PROXY("first.test:443"))).out, 403);
	assert_silent(server);
}

static const char *const conflicts[][3] = {
	{"hosts=localhost:5432", "ports=8080:5432", "hosts"},
	{"ports=8080:5432", "hosts=127.0.0.1:5432", "ports"},
	{"ports=8080:1", "ports=8080:2", "another entry"},
	{"ports=8080:1", "ports=8081:" PROXY_PORT, "proxy"},
	{"ports=8080:1", "hosts=localhost:" PROXY_PORT, "proxy"},
};

START_TEST(a_grant_that_conflicts_with_an_earlier_one_is_refused)
{
	sbx_sandbox *box = start(0, "");

	OK(sbx_sandbox_grant(box, conflicts[_i][0], &err));
	FAILS(sbx_sandbox_grant(box, conflicts[_i][1], &err), SBX_EPOLICY, conflicts[_i][2]);
}

START_TEST(grants_add_up_to_the_most_ports_and_many_hosts)
{
	sbx_sandbox *box = start(0, "");
	const int service = listen_at("127.0.0.1", 5063);

	for (int i = 0; i < 64; i++) {
		OK(sbx_sandbox_grant(box, format("ports=%d", 3000 + i), &err));
		OK(sbx_sandbox_grant(box, format("hosts=localhost:%d", 5000 + i), &err));
	}
	FAILS(sbx_sandbox_grant(box, "ports=4000", &err), SBX_EPOLICY, "too many");
	serve(box, "127.0.0.1", "3063", "own");
	assert_served_twice(3063, "own");
	assert_succeeded(run_in(box, BASH("echo >/dev/tcp/127.0.0.1/5063")));
	accept_caller(service);
}

START_TEST(a_host_is_granted_to_a_process_that_is_running)
{
	sbx_sandbox *box = start(_i, "");
	const int server = listen_at(FIRST_ADDRESS, 443), other = listen_at(SECOND_ADDRESS, 443);
	const int names = start_mute_name_server();
	sbx_process *client = spawn_in(
		box, make_spec(BASH("echo $SANDBOX_NETWORK_DISABLED $https_proxy; " ASK_PROXY(
			     "first.test:443") AWAIT_GO "; " ASK_PROXY("first.test:443")
					    ASK_PROXY("second.test:443")
						    ASK_PROXY("unknown.test:443"))));
	const int out = sbx_process_stream_fd(client, SBX_STDOUT);

	ck_assert_str_eq(read_through(out, "\n"), "1 http://127.0.0.1:" PROXY_PORT "\n");
	assert_status(read_through(out, "\n"), 403);
	assert_silent(server);
	OK(sbx_sandbox_grant(box, "hosts=first.test:443", &err));
	write_file("go", "");
	assert_status(read_through(out, "\n"), 200);
	accept_caller(server);
	assert_status(read_through(out, "\n"), 403);
	assert_status(read_through(out, "\n"), 403);
	assert_silent(other);
	assert_silent(names);
}

START_TEST(a_service_of_the_hosts_is_granted)
{
	sbx_sandbox *box = start(_i, "");
	const int port = _i / WAYS ? 80 : 5432;
	const int ipv4 = listen_at("127.0.0.1", port), ipv6 = listen_at("::1", port);
	const char *const *knock = BASH("echo >/dev/tcp/$0/$1", "127.0.0.1", format("%d", port));
	const char *const *knock6 = BASH("echo >/dev/tcp/$0/$1", "::1", format("%d", port));
	const sbx_denial *denial = only_denial(run_in(box, knock).result, SBX_OP_NETWORK,
					       format("127.0.0.1:%d", port));

	assert_silent(ipv4);
	OK(sbx_sandbox_grant(box, sbx_denial_grant(denial), &err));
	const struct ran ran = run_in(box, knock);

	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
	accept_caller(ipv4);
	ck_assert_int_eq(run_in(box, knock6).status, 1);
	assert_silent(ipv6);
	OK(sbx_sandbox_grant(box, format("hosts=localhost:%d", port), &err));
	assert_succeeded(run_in(box, knock6));
}

START_TEST(a_denial_by_the_proxy_belongs_to_its_command)
{
	sbx_sandbox *box = start(_i, "");
	sbx_process *other =
		spawn_in(box, make_spec(BASH(AWAIT_GO "; " ASK_PROXY("second.test:80"))));
	const struct ran ran = run_in(box, BASH("(" ASK_PROXY("first.test:443") ")"));
	const sbx_denial *denial = only_denial(ran.result, SBX_OP_NETWORK, "first.test:443");

	ck_assert_pstr_eq(sbx_denial_grant(denial), "hosts=first.test:443");
	ck_assert_pstr_eq(sbx_denial_program(denial), "bash");
	write_file("go", "");
	only_denial(await_result(other), SBX_OP_NETWORK, "second.test:80");
}

START_TEST(a_client_that_heeds_the_variables_reaches_its_own_server)
{
	static const char script[] = "import socket, threading, urllib.request\n"
				     "server = socket.create_server(('', 3000))\n"
				     "def serve():\n"
				     "    while peer := server.accept()[0]:\n"
				     "        peer.recv(9999)\n"
				     "        peer.send(b'HTTP/1.0 200 OK\\r\\n\\r\\n')\n"
				     "        peer.close()\n"
				     "threading.Thread(target=serve, daemon=True).start()\n"
				     "for host in 'localhost', '127.0.0.1', '0.0.0.0':\n"
				     "    urllib.request.urlopen(f'http://{host}:3000')\n";
	const struct ran ran = run_in(start(_i, ""), PYTHON(script));

	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
}

START_TEST(a_proxy_of_the_hosts_that_cannot_be_used_fails_only_the_grant)
{
	const char *policy = set_up_network(0, "");

	MUST(setenv("all_proxy", "socks5://upstream.test", 1) == 0);
	sbx_sandbox *box = start_sandbox(policy, NULL);

	FAILS(sbx_sandbox_grant(box, "hosts=first.test", &err), SBX_EUNSUPPORTED, "proxy variable");
	OK(sbx_sandbox_grant(box, "ports=3000", &err));
	serve(box, "127.0.0.1", "3000", "own");
	assert_served_twice(3000, "own");
}

START_TEST(with_the_network_on_there_is_no_proxy)
{
	sbx_sandbox *box = start(0, "network: on");

	assert_lacks(run_in(box, ARGV("env")).out, "_proxy");
	OK(sbx_sandbox_grant(box, "hosts=first.test", &err));
	OK(sbx_sandbox_grant(box, "ports=3000", &err));
}

TEST_MAIN(TIMES(a_background_server_is_reached_by_commands_and_the_host_until_the_stop, WAYS),
	  TIMES(two_sandboxes_each_have_port_3000, WAYS),
	  TIMES(a_port_is_granted_after_its_server_has_started_and_outlasts_it,
		WAYS *COUNT(addresses)),
	  TIMES(a_port_is_granted_between_two_servers, WAYS),
	  TIMES(the_host_takes_a_number_between_two_servers, WAYS),
	  TIMES(a_server_at_a_port_that_the_kernel_picked_is_granted, WAYS),
	  TIMES(a_taken_port_is_named_and_changes_nothing, WAYS),
	  ONCE(a_grant_that_cannot_be_audited_opens_nothing),
	  EACH(a_grant_that_conflicts_with_an_earlier_one_is_refused, conflicts),
	  ONCE(grants_add_up_to_the_most_ports_and_many_hosts),
	  TIMES(a_host_is_granted_to_a_process_that_is_running, WAYS),
	  TIMES(a_service_of_the_hosts_is_granted, 2 * WAYS),
	  TIMES(a_denial_by_the_proxy_belongs_to_its_command, WAYS),
	  TIMES(a_client_that_heeds_the_variables_reaches_its_own_server, WAYS),
	  ONCE(a_proxy_of_the_hosts_that_cannot_be_used_fails_only_the_grant),
	  ONCE(with_the_network_on_there_is_no_proxy))
