/* SPDX-License-Identifier: MIT */
/*
 * The proxy's side of HTTP: what it forwards, what it refuses, and the host's own upstream
 * proxy.
 */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

#include "support/effects.h"
#include "support/network.h"

#define NAMED "hosts: [first.test]\n"
#define UPSTREAM "http://upstream.test:3128"
#define POST(more) "POST http://first.test/file HTTP/1.1\r\nHost: first.test\r\n" more

static void assert_answer(const char *policy, const char *request, int status)
{
	const sbx_result *result = send_request(policy, request);

	assert_status(output_of(result), status);
	ck_assert_str_eq(serious_denials(result), "");
}

START_TEST(a_plain_request_is_forwarded_in_origin_form)
{
	enter_private_network();

	int listener = listen_at(FIRST_ADDRESS, 8080);
	sbx_process *process =
		start_request(NAMED, "POST http://first.test:8080/a?b=c HTTP/1.1\r\n"
				     "hOST: second.test\r\nConnection: keep-alive\r\n"
				     "Proxy-Connection: keep-alive\r\n"
				     "proxy-authorization: Basic eDp5\r\nX-Kept: yes\r\n"
				     "Content-Length: 4\r\n\r\nbody");
	int fd = accept_caller(listener);
	const char *head = read_through(fd, "\r\n\r\n");

	ck_assert_ptr_eq(strstr(head, "POST /a?b=c HTTP/1.1\r\n"), head);
	assert_contains(head, "\r\nHost: first.test:8080\r\n");
	assert_lacks(head, "Connection");
	assert_contains(head, "\r\nX-Kept: yes\r\n");
	assert_lacks(head, "second.test");
	assert_lacks(head, "keep-alive");
	ck_assert_ptr_null(strcasestr(head, "proxy-"));
	ck_assert_str_eq(read_through(fd, "body"), "body");
	send_text(fd, "HTTP/1.1 404 Not Found\r\n\r\nits own words");
	close(fd);

	const char *answer = output_of(owned_wait(process));

	assert_status(answer, 404);
	assert_contains(answer, "\r\n\r\nits own words");
}

START_TEST(a_url_without_a_path_asks_for_the_root)
{
	enter_private_network();

	int listener = listen_at(FIRST_ADDRESS, 80);

	start_request(NAMED, "GET http://first.test?a HTTP/1.1\r\n\r\n");
	assert_contains(serve_one(listener), "GET /?a HTTP/1.1\r\n");
}

START_TEST(a_tunnel_carries_every_byte_and_each_end_of_file)
{
	enum {
		BYTES = 4 << 20
	};
	/* It reads the end of our half before it sends its own. */
	static const char script[] =
		"import socket, sys\n"
		"s = socket.create_connection(('127.0.0.1', " PROXY_PORT "))\n"
		"s.sendall(sys.argv[1].encode())\n"
		"s.sendall(s.makefile('rb').read().split(b'\\r\\n\\r\\n', 1)[1])\n";

	if (run_command(UNCONFINED, "", SHELL("command -v python3")).status != 0)
		skip("this host has no python3");
	enter_private_network();

	unsigned char *sent = defer(free, malloc(BYTES)), *back = defer(free, malloc(BYTES + 1));
	int listener = listen_at(FIRST_ADDRESS, 443);
	sbx_process *process =
		start_captured(on_host(_i, NAMED), ARGV("python3", "-BS", "-c", script,
							connect_request("first.test:443")));
	int fd = accept_caller(listener);

	for (size_t i = 0; i < BYTES; i++)
		sent[i] = (unsigned char)(i + i / 251);
	MUST(send(fd, sent, BYTES, MSG_NOSIGNAL) == BYTES && shutdown(fd, SHUT_WR) == 0);
	ck_assert_int_eq(recv(fd, back, BYTES + 1, MSG_WAITALL), BYTES);
	ck_assert(memcmp(sent, back, BYTES) == 0);
	assert_exited(owned_wait(process), 0);
}

START_TEST(a_failure_to_resolve_or_connect_is_no_denial)
{
	enter_private_network();
	bind_at(FIRST_ADDRESS, 80);
	assert_answer(NAMED, connect_request("first.test:80"), 502);
	assert_answer(NAMED, get_request("first.test"), 502);
	assert_answer("hosts: [unknown.test]", connect_request("unknown.test:80"), 502);
}

static const char *const malformed[] = {
	"nonsense\r\n\r\n",
	"\\x16\\x03\\x01\\x00\r\n\r\n",
	"GET /file HTTP/1.1\r\nHost: first.test\r\n\r\n",
	"GET ftp://first.test/ HTTP/1.1\r\n\r\n",
	"GET http:///file HTTP/1.1\r\n\r\n",
	"GET http://first.test/\r\n\r\n",
	"GET http://first.test/ HTTP/1.1\r\nno colon\r\n\r\n",
	"GET http://first.test/ HTTP/1.1\r\nA: b\rHost: second.test\r\n\r\n",
	"GET http://first.test/ HTTP/2.0\r\n\r\n",
	POST("Host: second.test\r\n\r\n"),
	POST("Content-Length : 4\r\n\r\nbody"),
	POST("Content-Length: 4\r\nContent-Length: 4\r\n\r\nbody"),
	POST("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
	POST("Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"),
	POST("Transfer-Encoding:\r\nContent-Length: 4\r\n\r\nbody"),
	POST("Transfer-Encoding: chunked\r\n\r\n2\r\nbody0\r\n\r\n"),
	"POST http://first.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	"CONNECT first.test HTTP/1.1\r\n\r\n",
	"CONNECT first.test:0 HTTP/1.1\r\n\r\n",
	"CONNECT first.test:65616 HTTP/1.1\r\n\r\n",
	"CONNECT first.test:80\\x00.second.test:80 HTTP/1.1\r\n\r\n",
	"CONNECT *.first.test:80 HTTP/1.1\r\n\r\n",
	"CONNECT 3405803783:80 HTTP/1.1\r\n\r\n", /* FIRST_ADDRESS as one number */
};

START_TEST(a_malformed_request_gets_400)
{
	enter_private_network();

	int listener = listen_at(FIRST_ADDRESS, 80);

	assert_answer("hosts: [first.test, '*.first.test']", malformed[_i], 400);
	assert_silent(listener);
}

static const char *head_of_size(size_t size)
{
	static const char start[] = "CONNECT first.test:80 HTTP/1.1\r\nX: ", end[] = "\r\n\r\n";

	return format("%s%0*d%s", start, (int)(size - strlen(start) - strlen(end)), 0, end);
}

START_TEST(a_head_over_32_kib_gets_431)
{
	enter_private_network();

	int listener = listen_at(FIRST_ADDRESS, 80);

	assert_answer(NAMED, head_of_size(32 * 1024 + 1), 431);
	assert_answer(NAMED, head_of_size(100 * 1024), 431);
	assert_silent(listener);

	sbx_process *process = start_request(NAMED, head_of_size(32 * 1024));

	close(accept_caller(listener));
	assert_status(output_of(owned_wait(process)), 200);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* One test, since each part takes the ten seconds. */
START_TEST(a_stalled_head_gets_408_and_an_idle_tunnel_stays)
{
	static const char script[] = OPEN_PROXY(3) "printf %s \"$0\" >&3; " OPEN_PROXY(4)
		OPEN_PROXY(5) "printf 'GET http://first.test/' >&5; "
			      "for i in {1..8}; do sleep 1; printf a >&5; done; "
			      "head -n 1 <&4 >mute; head -n 1 <&5 >dripping; echo still >&3";

	enter_private_network();

	int listener = listen_at(FIRST_ADDRESS, 443);
	double started = seconds();
	sbx_process *process =
		start_captured(NAMED, BASH(script, connect_request("first.test:443")));
	int tunnel = accept_caller(listener);

	ck_assert_str_eq(read_through(tunnel, "\n"), "still\n");
	/* A clock that each byte restarted would run for 18 seconds. */
	ck_assert_double_gt(seconds() - started, 9.9);
	ck_assert_double_lt(seconds() - started, 17);
	assert_exited(owned_wait(process), 0);
	assert_status(read_file("mute"), 408);
	assert_status(read_file("dripping"), 408);
}

START_TEST(connections_past_1024_get_503)
{
	/* The 1,024th is served, and so is another once some have closed. */
	static const char script[] =
		"trap '' PIPE; ulimit -Sn 2048; proxy=/dev/tcp/127.0.0.1/" PROXY_PORT "; "
		"for i in {1..1023}; do exec {idle}<>$proxy; done; "
		"exec 3<>$proxy; printf %s \"$0\" >&3; head -n 1 <&3 >last; "
		"head -n 1 <$proxy >extra; exec {idle}>&-; "
		"for i in {1..100}; do exec 4<>$proxy; printf %s \"$0\" >&4; head -n 1 <&4 >later; "
		"grep -q 503 later || break; sleep 0.05; done";
	struct rlimit files;

	MUST(getrlimit(RLIMIT_NOFILE, &files) == 0);
	if (files.rlim_max < 4096)
		skip("this host allows a process fewer than 4,096 files");
	/* The usual limit, which the proxy must raise for itself. */
	files.rlim_cur = 1024;
	MUST(setrlimit(RLIMIT_NOFILE, &files) == 0);
	enter_private_network();
	listen_at(FIRST_ADDRESS, 443);
	assert_succeeded(run_command(VIA_RUN, on_host(_i, NAMED),
				     BASH(script, connect_request("first.test:443"))));
	assert_status(read_file("last"), 200);
	assert_status(read_file("extra"), 503);
	assert_status(read_file("later"), 200);
}

START_TEST(a_slow_look_up_blocks_nothing_else)
{
	static const char script[] =
		OPEN_PROXY(3) "printf %s \"$0\" >&3; " AWAIT_GO
			      "; " OPEN_PROXY(4) "printf %s \"$1\" >&4; cat <&4; ! read -t 0 <&3";

	enter_private_network();

	int name_server = start_mute_name_server(), listener = listen_at(FIRST_ADDRESS, 80);
	sbx_process *process = start_captured(
		on_host(_i, "hosts: [slow.test, first.test]"),
		BASH(script, connect_request("slow.test:443"), get_request("first.test")));

	ck_assert(readable_within(name_server, PATIENCE_MS));
	write_file("go", "");
	serve_one(listener);

	const sbx_result *result = owned_wait(process);

	assert_contains(output_of(result), "served");
	assert_exited(result, 0);
}

static int enter_with_upstream(const char *variable, const char *value)
{
	enter_private_network();
	MUST(setenv(variable, value, 1) == 0);
	return listen_at(UPSTREAM_ADDRESS, 3128);
}

/* Plays the upstream's part of a tunnel to the target, and returns the head that it got. */
static const char *tunnel_upstream(const char *policy, const char *target, int upstream)
{
	sbx_process *process = start_request(policy, format("%sping", connect_request(target)));
	int fd = accept_caller(upstream);
	const char *head = read_through(fd, "\r\n\r\n");

	ck_assert_ptr_eq(strstr(head, format("CONNECT %s HTTP/1.1\r\n", target)), head);
	send_text(fd, "HTTP/1.1 200 OK\r\n\r\npo");
	ck_assert_str_eq(read_through(fd, "ping"), "ping");
	send_text(fd, "ng");
	close(fd);

	const char *answer = output_of(owned_wait(process));

	assert_status(answer, 200);
	ck_assert_str_eq(strstr(answer, "\r\n\r\n"), "\r\n\r\npong");
	return head;
}

static const char *const tunnel_variables[] = {"https_proxy", "HTTPS_PROXY", "all_proxy",
					       "ALL_PROXY"};

START_TEST(a_tunnel_goes_through_the_upstream)
{
	int upstream = enter_with_upstream(tunnel_variables[_i], UPSTREAM);
	int origin = listen_at(FIRST_ADDRESS, 443);

	assert_lacks(tunnel_upstream(on_host(_i, NAMED), "first.test:443", upstream),
		     "Authorization");
	assert_silent(origin);
}

static const char *const plain_variables[] = {"http_proxy", "HTTP_PROXY", "all_proxy"};

START_TEST(a_plain_request_goes_through_the_upstream)
{
	int upstream =
		enter_with_upstream(plain_variables[_i], "http://me:hush@upstream.test:3128/");
	int origin = listen_at(FIRST_ADDRESS, 80);
	sbx_process *process = start_request(on_host(_i, NAMED), get_request("first.test"));
	const char *head = serve_one(upstream);

	ck_assert_ptr_eq(strstr(head, "GET http://first.test/file HTTP/1.1\r\n"), head);
	assert_contains(head, "\r\nProxy-Authorization: Basic bWU6aHVzaA==\r\n");
	assert_contains(output_of(owned_wait(process)), "served");
	assert_silent(origin);
}

START_TEST(the_upstream_is_asked_only_for_what_is_allowed)
{
	int upstream = enter_with_upstream("all_proxy", UPSTREAM);
	const char *policy = "hosts: [first.test, private.test, unknown.test]";

	assert_forbidden(policy, "second.test:80", "hosts=second.test:80", upstream);
	assert_forbidden(policy, "private.test:80", "hosts=" PRIVATE_ADDRESS ":80", upstream);
	assert_forbidden(policy, "upstream.test:3128", "hosts=upstream.test:3128", upstream);
	/* Behind a proxy the host often cannot resolve outside names. */
	tunnel_upstream(policy, "unknown.test:443", upstream);
}

/* The resolver would take 30 s, which is longer than the test waits. */
START_TEST(the_upstream_is_asked_though_the_resolver_is_silent)
{
	int upstream = enter_with_upstream("https_proxy", UPSTREAM);

	start_mute_name_server();
	tunnel_upstream("hosts: [slow.test]", "slow.test:443", upstream);
}

START_TEST(a_second_request_does_not_follow_the_first_upstream)
{
	int upstream = enter_with_upstream("http_proxy", UPSTREAM);
	sbx_process *process = start_request(
		NAMED, format(POST("Content-Length: 4\r\n\r\nbody%s"), get_request("second.test")));
	int fd = accept_caller(upstream);

	read_through(fd, "\r\n\r\n");
	ck_assert_str_eq(read_through(fd, "body"), "body");
	send_text(fd, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
	MUST(shutdown(fd, SHUT_WR) == 0);
	ck_assert_str_eq(read_to_end(fd), "");
	assert_status(output_of(owned_wait(process)), 200);
}

START_TEST(a_body_of_unclear_length_does_not_go_upstream)
{
	int upstream = enter_with_upstream("http_proxy", UPSTREAM);

	assert_answer(NAMED, POST("Content-Length: 0\r\nContent-Length: 4\r\n\r\nbody"), 400);
	assert_answer(NAMED, POST("Content-Length: -1\r\n\r\nbody"), 400);
	assert_silent(upstream);
}

START_TEST(loopback_and_no_proxy_destinations_skip_the_upstream)
{
	int upstream = enter_with_upstream("all_proxy", UPSTREAM);
	int first = listen_at(FIRST_ADDRESS, 80), loopback = listen_at("127.0.0.1", 80);
	const char *policy = "hosts: ['*.test', 'localhost:80']";

	MUST(setenv(_i ? "NO_PROXY" : "no_proxy", "other.test, first.test", 1) == 0);
	assert_proxied(policy, "first.test:80", first);
	assert_proxied(policy, "a.first.test:80", first);
	assert_proxied(policy, "localhost:80", loopback);
	assert_proxied(policy, "loop.test:80", loopback);
	assert_silent(upstream);
	tunnel_upstream(policy, "badfirst.test:80", upstream);
}

START_TEST(an_upstream_that_is_down_is_not_bypassed)
{
	enter_private_network();
	MUST(setenv("all_proxy", UPSTREAM, 1) == 0);
	bind_at(UPSTREAM_ADDRESS, 3128);

	int origin = listen_at(FIRST_ADDRESS, 443);

	assert_answer(NAMED, connect_request("first.test:443"), 502);
	assert_silent(origin);
}

START_TEST(the_upstream_is_the_one_that_the_manager_captured)
{
	static const char script[] = OPEN_PROXY(3) "printf %s \"$0\" >&3; cat <&3";
	int upstream = enter_with_upstream("http_proxy", UPSTREAM);
	sbx_manager *manager = owned_manager(owned_policy(NAMED));

	clear_proxy_variables();

	pid_t pid = start_exported(owned_transform(
		manager,
		owned_spec(BASH(format("%s >answer", script), get_request("first.test")))));

	assert_contains(serve_one(upstream), "GET http://first.test/file ");
	ck_assert_int_eq(raw_status(pid), 0);
	assert_contains(read_file("answer"), "served");
}

static void assert_no_credentials(const char *text)
{
	assert_lacks(text, "hush");
	assert_lacks(text, "bWU6aHVzaEAx");
}

START_TEST(the_upstreams_credentials_stay_outside)
{
	static const char script[] =
		"env; cat /proc/$PPID/environ /proc/$PPID/cmdline | tr '\\0' ' '";
	int upstream = enter_with_upstream("https_proxy", "http://me:hush%401@upstream.test:3128");
	const char *policy = on_host(_i / ROUTES, NAMED);
	const sbx_exec_env *env = owned_env(policy, owned_spec(SHELL(script)));
	const char *const *argv = NULL, *const *envp = NULL;
	const char *seen = run_env(ROUTE, env).out;
	char *json = NULL;

	assert_contains(seen, "https_proxy=");
	assert_no_credentials(seen);
	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	assert_no_credentials(as_lines(argv));
	OK(sbx_exec_env_json(env, &json, &err));

	json_t *described = parse_object(defer(free, json));

	/* That is the helper's environment, by which they travel. */
	ck_assert_int_eq(json_object_del(described, "env"), 0);
	assert_no_credentials(defer(free, json_dumps(described, 0)));
	assert_contains(tunnel_upstream(policy, "first.test:443", upstream),
			"\r\nProxy-Authorization: Basic bWU6aHVzaEAx\r\n");
}

/* Only that end tells where this body ends. */
START_TEST(the_client_is_told_that_the_connection_ends)
{
	enter_private_network();

	int listener = listen_at(FIRST_ADDRESS, 80);
	sbx_process *process = start_request(NAMED, get_request("first.test"));
	int fd = accept_caller(listener);

	read_through(fd, "\r\n\r\n");
	send_text(fd, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nconnection: keep-alive\r");
	send_text(fd, "\nX-Kept: yes\r\n\r\nConnection: in the body");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)),
			 "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nX-Kept: yes\r\n"
			 "Connection: close\r\n\r\nConnection: in the body");
}

/* Round 0 ends in order, after an urgent byte. In round 1 the server resets the connection. */
START_TEST(a_stream_ends_as_the_server_ended_it)
{
	static char bulk[1 << 20];

	enter_private_network();

	int listener = listen_at("127.0.0.1", 5432);
	sbx_process *process =
		start_captured("hosts: ['localhost:5432']",
			       BASH("set -o pipefail; cat </dev/tcp/127.0.0.1/5432 | tail -c 4"));
	int fd = accept_caller(listener);

	MUST(send(fd, bulk, sizeof(bulk), MSG_NOSIGNAL) == sizeof(bulk));
	MUST(_i ? setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			     sizeof(struct linger)) == 0
		: send(fd, "!", 1, MSG_OOB) == 1);
	send_text(fd, "last");
	close(fd);

	const sbx_result *result = owned_wait(process);

	assert_exited(result, _i);
	if (!_i)
		assert_stdout(result, "last");
}

START_TEST(the_upstream_gets_nothing_that_it_could_turn_against_us)
{
	int upstream = enter_with_upstream("all_proxy", "http://me:hush@upstream.test:3128/");

	assert_answer("hosts: ['*.localhost']", connect_request("a.localhost:80"), 502);
	assert_silent(upstream);
	assert_answer(NAMED, "TRACE http://first.test/ HTTP/1.1\r\n\r\n", 405);
	if (readable_within(upstream, 0))
		ck_assert_str_eq(read_to_end(accept_caller(upstream)), "");
}

TEST_MAIN(ONCE(a_plain_request_is_forwarded_in_origin_form),
	  ONCE(a_url_without_a_path_asks_for_the_root),
	  TIMES(a_tunnel_carries_every_byte_and_each_end_of_file, BOTH_WAYS),
	  ONCE(a_failure_to_resolve_or_connect_is_no_denial),
	  EACH(a_malformed_request_gets_400, malformed), ONCE(a_head_over_32_kib_gets_431),
	  ONCE(a_stalled_head_gets_408_and_an_idle_tunnel_stays),
	  TIMES(connections_past_1024_get_503, BOTH_WAYS),
	  TIMES(a_slow_look_up_blocks_nothing_else, BOTH_WAYS),
	  EACH(a_tunnel_goes_through_the_upstream, tunnel_variables),
	  EACH(a_plain_request_goes_through_the_upstream, plain_variables),
	  ONCE(the_upstream_is_asked_only_for_what_is_allowed),
	  ONCE(the_upstream_is_asked_though_the_resolver_is_silent),
	  ONCE(a_second_request_does_not_follow_the_first_upstream),
	  ONCE(a_body_of_unclear_length_does_not_go_upstream),
	  TIMES(loopback_and_no_proxy_destinations_skip_the_upstream, 2),
	  ONCE(an_upstream_that_is_down_is_not_bypassed),
	  ONCE(the_client_is_told_that_the_connection_ends),
	  TIMES(a_stream_ends_as_the_server_ended_it, 2),
	  ONCE(the_upstream_gets_nothing_that_it_could_turn_against_us),
	  ONCE(the_upstream_is_the_one_that_the_manager_captured),
	  TIMES(the_upstreams_credentials_stay_outside, (int)BOTH_WAYS *ROUTES))
