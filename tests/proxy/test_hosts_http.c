/* SPDX-License-Identifier: MIT */
/* Requests and answers through the proxy: kept connections, bodies, and what credentials change. */
#include <stdlib.h>
#include <sys/socket.h>

#include "support/effects.h"
#include "support/network.h"

#define NAMED "hosts: [first.test, second.test]\n"
#define OK_WITH(more) "HTTP/1.1 200 OK\r\n" more
#define SERVED OK_WITH("Content-Length: 6\r\n\r\nserved")
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define CLOSE "Connection: close\r\n"

static int enter_with_server(const char *address)
{
	enter_private_network();
	return listen_at(address, 80);
}

static const char *answer_with(int fd, const char *answer)
{
	const char *head = read_through(fd, "\r\n\r\n");

	send_text(fd, answer);
	return head;
}

START_TEST(each_request_on_a_kept_connection_goes_its_own_way)
{
	int first = enter_with_server(FIRST_ADDRESS), second = listen_at(SECOND_ADDRESS, 80);
	const char *again = get_request("first.test");
	sbx_process *process =
		start_request(NAMED, format("%s%s%s%s", again, again, get_request("second.test"),
					    get_request("badfirst.test")));
	int fd = accept_caller(first);

	answer_with(fd, SERVED);
	assert_contains(answer_with(fd, SERVED), "GET /file ");
	ck_assert_str_eq(read_to_end(fd), "");
	assert_contains(answer_with(accept_caller(second), SERVED), "Host: second.test\r\n");

	const sbx_result *result = owned_wait(process);

	assert_contains(output_of(result), SERVED SERVED SERVED "HTTP/1.1 403 ");
	only_denial(result, SBX_OP_NETWORK, "badfirst.test:80");
	assert_silent(first);
}

/* The server stays connected, so the next request comes only if the proxy saw the answer end. */
static const struct {
	const char *method, *answer;
} framed[] = {
	{"HEAD", OK_WITH("Content-Length: 6\r\n\r\n")},
	{"HEAD", OK_WITH(CHUNKED)},
	{"GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 6\r\n\r\n"},
	{"GET", "HTTP/1.1 204 No Content\r\n\r\n"},
	{"GET", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" SERVED},
	{"GET", OK_WITH(CHUNKED "4\r\nbody\r\n0\r\nX-Sum: 1\r\n\r\n")},
};

START_TEST(an_answer_ends_where_its_framing_says)
{
	int listener = enter_with_server(FIRST_ADDRESS);
	sbx_process *process =
		start_request(NAMED, format("%s http://first.test/ HTTP/1.1\r\n\r\n%s",
					    framed[_i].method, get_request("first.test")));
	int fd = accept_caller(listener);

	answer_with(fd, framed[_i].answer);
	answer_with(fd, SERVED);
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), format("%s" SERVED, framed[_i].answer));
}

static const char *const unclear[] = {
	OK_WITH("Content-Length: 5\r\n" CHUNKED "0\r\n\r\n"),
	OK_WITH("Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
	"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n",
	"SSH-2.0-server\r\n",
	"",
};

START_TEST(an_unclear_answer_gets_502)
{
	int listener = enter_with_server(FIRST_ADDRESS);
	sbx_process *process = start_request(NAMED, get_request("first.test"));
	int fd = accept_caller(listener);

	answer_with(fd, unclear[_i]);
	close(fd);
	assert_status(output_of(owned_wait(process)), 502);
}

START_TEST(a_body_may_wait_for_100_continue)
{
	static const char head[] =
		"PUT http://first.test/ HTTP/1.1\r\nExpect: 100-continue\r\n" CHUNKED;
	static const char script[] = OPEN_PROXY(3) "printf %s \"$0\" >&3; read -r line <&3; "
						   "printf %s \"$1\" >&3; echo \"$line\"; cat <&3";
	int listener = enter_with_server(FIRST_ADDRESS);
	sbx_process *process =
		start_captured(NAMED, BASH(script, head, "1;a=b\r\nx\r\n0\r\nX-Sum: 1\r\n\r\n"));
	int fd = accept_caller(listener);

	assert_contains(answer_with(fd, "HTTP/1.1 100 Continue\r\n\r\n"), "Expect: 100-continue");
	ck_assert_str_eq(answer_with(fd, SERVED), "1\r\nx\r\n0\r\nX-Sum: 1\r\n\r\n");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), "HTTP/1.1 100 Continue\r\n\r\n" SERVED);
}

START_TEST(an_upgraded_connection_carries_any_bytes)
{
	static const char switched[] =
		"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\npo";
	int listener = enter_with_server(FIRST_ADDRESS);
	sbx_process *process =
		start_request(NAMED, "GET http://first.test/ HTTP/1.1\r\nConnection: Upgrade\r\n"
				     "Upgrade: websocket\r\n\r\nping");
	int fd = accept_caller(listener);

	assert_contains(answer_with(fd, switched), "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	ck_assert_str_eq(read_through(fd, "ping"), "ping");
	send_text(fd, "ng");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), format("%sng", switched));
}

START_TEST(a_url_may_have_a_user_and_a_query_in_utf8)
{
	int listener = enter_with_server(FIRST_ADDRESS);

	start_request(NAMED, "GET http://me:hush%401@first.test/?q=\303\251 HTTP/1.1\r\n\r\n");
	ck_assert_str_eq(serve_one(listener), "GET /?q=\303\251 HTTP/1.1\r\nHost: first.test\r\n"
					      "Authorization: Basic bWU6aHVzaEAx\r\n\r\n");
}

/* Each round sends a large body up, ends its half, and gets the same body back. */
START_TEST(large_bodies_arrive_whole)
{
	static const char script[] =
		"import http.client, os, socket, sys\n"
		"body, size = os.urandom(3 << 20), int(sys.argv[1])\n"
		"parts = [body[at:at + size] for at in range(0, len(body), size)] if size else "
		"body\n"
		"c = http.client.HTTPConnection('127.0.0.1', " PROXY_PORT ")\n"
		"c.request('PUT', 'http://first.test/', iter(parts) if size else body)\n"
		"c.sock.shutdown(socket.SHUT_WR)\n"
		"sys.exit(c.getresponse().read() != body)\n";
	static const char *const sizes[] = {"0", "1000", "700000"};
	const size_t most = 4 << 20;

	if (run_command(UNCONFINED, "", SHELL("command -v python3")).status != 0)
		skip("this host has no python3");

	int listener = enter_with_server(FIRST_ADDRESS);
	sbx_process *process =
		start_captured(NAMED, ARGV("python3", "-BS", "-c", script, sizes[_i]));
	int fd = accept_caller(listener);
	const char *head = read_through(fd, "\r\n\r\n");
	char *body = defer(free, malloc(most));
	const ssize_t length = recv(fd, body, most, MSG_WAITALL);

	send_text(fd, format(OK_WITH("%s"), strchr(strstr(head, "Host:"), '\n') + 1));
	MUST(send(fd, body, (size_t)length, MSG_NOSIGNAL) == length);
	assert_exited(owned_wait(process), 0);
}

#define VALUE "tok_Real1/Va+12345"
#define LOCAL "GET http://localhost/ HTTP/1.1\r\n"

/* In the request, the stand-in takes the place of STAND_IN. It is printed first, on a line. */
static sbx_process *start_with_credential(const char *request)
{
	static const char script[] = "echo \"$TOKEN\"; basic=$(printf %s \"me:$TOKEN\" | base64); "
				     "text=${0//STAND_IN/$TOKEN}; "
				     "text=${text//IN_URL/${TOKEN//\\//%2F}}; "
				     "printf %s \"${text//IN_BASIC/$basic}\" >request; " OPEN_PROXY(
					     3) "cat request >&3; exec cat <&3";

	MUST(setenv("TOKEN", VALUE, 1) == 0);
	return start_captured("hosts: [loop.test]\n"
			      "credentials: [{env: TOKEN, hosts: ['localhost:80', first.test]}]",
			      BASH(script, request));
}

#define BASIC_VALUE "Authorization: Basic bWU6dG9rX1JlYWwxL1ZhKzEyMzQ1\r\n"
#define TUNNEL "CONNECT localhost:80 HTTP/1.1\r\n\r\n"

static const struct {
	const char *address, *request;
	const char *sent; /* NULL if the value must not be */
} requests[] = {
	{"127.0.0.1", LOCAL "X-Key: a STAND_IN b\r\n\r\n", "X-Key: a " VALUE " b\r\n"},
	{"127.0.0.1", LOCAL "Authorization: basic IN_BASIC\r\n\r\n", BASIC_VALUE},
	{"127.0.0.1", "GET http://me:IN_URL@localhost/ HTTP/1.1\r\n\r\n", BASIC_VALUE},
	{"127.0.0.1", TUNNEL "GET / HTTP/1.1\r\nHost: localhost\r\nA: STAND_IN\r\n\r\n", VALUE},
	{"127.0.0.1", TUNNEL "GET / HTTP/1.1\r\nHost: second.test\r\nA: STAND_IN\r\n\r\n", NULL},
	{"127.0.0.1", TUNNEL "GET / HTTP/1.1\r\nHost: localhost:81\r\nA: STAND_IN\r\n\r\n", NULL},
	{"127.0.0.1",
	 TUNNEL "GET http://second.test/ HTTP/1.1\r\nHost: localhost\r\nA: STAND_IN\r\n\r\n", NULL},
	{"127.0.0.1", "GET http://loop.test/ HTTP/1.1\r\nA: STAND_IN\r\n\r\n", NULL},
	{"127.0.0.1",
	 "PUT http://localhost/STAND_IN HTTP/1.1\r\nContent-Length: 18\r\n\r\nSTAND_IN", NULL},
	{FIRST_ADDRESS, "GET http://first.test/ HTTP/1.1\r\nA: STAND_IN\r\n\r\n", NULL},
};

START_TEST(the_value_goes_only_in_headers_and_only_to_its_host)
{
	int listener = enter_with_server(requests[_i].address);
	sbx_process *process = start_with_credential(requests[_i].request);
	int fd = accept_caller(listener);
	const char *seen = answer_with(fd, OK_WITH(CLOSE "Content-Length: 0\r\n\r\n"));

	seen = format("%s%s", seen, read_to_end(fd));
	if (requests[_i].sent)
		assert_contains(seen, requests[_i].sent);
	else
		assert_lacks(seen, VALUE);
	assert_contains(output_of(owned_wait(process)), "200 OK");
}

START_TEST(another_name_for_the_loopback_gets_no_value_in_plain_text)
{
	static const char script[] = OPEN_PROXY(3) "printf \"$0\" \"$TOKEN\" >&3; cat <&3";
	int listener = enter_with_server("127.0.0.1");

	MUST(setenv("TOKEN", VALUE, 1) == 0);
	start_captured("hosts: [127.0.0.1]\ncredentials: [TOKEN@loop.test]",
		       BASH(script, "GET http://loop.test/ HTTP/1.1\r\nA: %s\r\n\r\n"));
	const char *seen = serve_one(listener);

	assert_contains(seen, "\r\nA: ");
	assert_lacks(seen, VALUE);
}

START_TEST(the_command_cannot_listen_where_a_value_goes)
{
	static const char script[] = "import socket\n"
				     "for port in 8081, 8080:\n"
				     "    socket.create_server(('127.0.0.1', port))\n"
				     "    print(port)\n";

	if (run_command(UNCONFINED, "", SHELL("command -v python3")).status != 0)
		skip("this host has no python3");
	enter_private_network();
	MUST(setenv("TOKEN", VALUE, 1) == 0);
	const struct ran ran =
		run_command(VIA_RUN, on_host(_i, "credentials: ['TOKEN@localhost:8080']\n"),
			    ARGV("python3", "-BS", "-c", script));

	ck_assert_str_eq(ran.out, "8081\n");
	assert_contains(ran.err, "already in use");
}

/* A stand-in keeps the dots, so here the end of the first value would complete the second. */
START_TEST(a_value_is_never_part_of_another_stand_in)
{
	static const char script[] = OPEN_PROXY(3) "printf \"$0\" \"$ONE${TWO#.}\" >&3; cat <&3";
	int listener = enter_with_server("127.0.0.1");

	MUST(setenv("ONE", "Zq8mW3xK7vT1.", 1) == 0 && setenv("TWO", ".nB5cY9dF2hJ6", 1) == 0);
	start_captured("credentials: ['ONE@localhost:80', 'TWO@localhost:80']",
		       BASH(script, "GET http://localhost/ HTTP/1.1\r\nA: %s\r\n\r\n"));
	const char *seen = serve_one(listener);

	assert_contains(seen, "A: Zq8mW3xK7vT1.");
	assert_lacks(seen, "nB5cY9dF2hJ6");
}

static const char *in_chunks_of_a_byte(const char *text)
{
	return *text ? format("1\r\n%c\r\n%s", *text, in_chunks_of_a_byte(text + 1)) : "";
}

START_TEST(an_echo_is_replaced)
{
	static const char *const echoes[] = {
		VALUE,
		"TOK_REAL1/VA+12345",
		"tok_Real1%2fVa%2B12345",
		"tok_Real1\\/Va\\u002B12345",
		"dG9rX1JlYWwxL1ZhKzEyMzQ1",	/* in Base64 */
		"YXRva19SZWFsMS9WYSsxMjM0NQ==", /* after "a" */
		"YWF0b2tfUmVhbDEvVmErMTIzNDU=", /* after "aa" */
	};
	int listener = enter_with_server("127.0.0.1");
	sbx_process *process =
		start_with_credential("GET http://localhost/ HTTP/1.1\r\nAccept-Encoding: gzip\r\n"
				      "Range: bytes=1-2\r\n\r\n" LOCAL "\r\n"
				      "GET http://localhost/ HTTP/1.0\r\n\r\n");
	int fd = accept_caller(listener);
	const char *all = "";

	for (size_t i = 0; i < COUNT(echoes); i++)
		all = format("%s %s", all, echoes[i]);
	ck_assert_str_eq(answer_with(fd, format("HTTP/1.1 401 " VALUE "\r\nA:%s\r\n"
						"Content-Length: %zu\r\n\r\n%s",
						all, strlen(all), all)),
			 "GET / HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: identity\r\n\r\n");
	answer_with(fd, OK_WITH(CHUNKED "0\r\nB: " VALUE "\r\n\r\n"));
	/* A client of HTTP/1.0 gets the chunks joined. */
	answer_with(fd, format(OK_WITH(CHUNKED "%s0\r\n\r\n"), in_chunks_of_a_byte(all)));

	const char *seen = output_of(owned_wait(process));
	const char *stand_in = format("%.*s", (int)strlen(VALUE), seen);

	for (size_t i = 0; i < COUNT(echoes); i++)
		assert_lacks(seen, echoes[i]);
	assert_contains(seen, format("401 %1$s\r\nA: %1$s %1$s ", stand_in));
	ck_assert_int_eq(strchr(seen, '\\')[1], 'u');
	assert_contains(seen, format("B: %s\r\n", stand_in));
	assert_contains(seen, format(CLOSE "\r\n %1$s %1$s ", stand_in));
	ck_assert_uint_eq(strlen(strrchr(seen, '\n') + 1), strlen(all));
}

static const struct {
	const char *request, *answer, *refusal;
} uninspectable[] = {
	{LOCAL "\r\n", OK_WITH("Content-Encoding: gzip\r\nContent-Length: 6\r\n\r\nunseen"),
	 "HTTP/1.1 502 "},
	{LOCAL "\r\n", "HTTP/1.1 206 Partial\r\n\r\nunseen", "HTTP/1.1 502 "},
	{"TRACE http://localhost/ HTTP/1.1\r\nA: STAND_IN\r\n\r\n", NULL, "HTTP/1.1 405 "},
	{LOCAL "Connection: upgrade\r\nUpgrade: websocket\r\nA: STAND_IN\r\n\r\n", NULL,
	 "HTTP/1.1 501 "},
};

START_TEST(what_cannot_be_inspected_is_refused)
{
	int listener = enter_with_server("127.0.0.1");
	sbx_process *process = start_with_credential(uninspectable[_i].request);
	int fd = accept_caller(listener);

	if (uninspectable[_i].answer)
		answer_with(fd, uninspectable[_i].answer);
	ck_assert_str_eq(read_to_end(fd), "");

	const char *seen = output_of(owned_wait(process));

	assert_contains(seen, uninspectable[_i].refusal);
	assert_lacks(seen, "unseen");
}

TEST_MAIN(ONCE(each_request_on_a_kept_connection_goes_its_own_way),
	  EACH(an_answer_ends_where_its_framing_says, framed),
	  EACH(an_unclear_answer_gets_502, unclear), ONCE(a_body_may_wait_for_100_continue),
	  ONCE(an_upgraded_connection_carries_any_bytes),
	  ONCE(a_url_may_have_a_user_and_a_query_in_utf8), TIMES(large_bodies_arrive_whole, 3),
	  EACH(the_value_goes_only_in_headers_and_only_to_its_host, requests),
	  ONCE(another_name_for_the_loopback_gets_no_value_in_plain_text),
	  TIMES(the_command_cannot_listen_where_a_value_goes, BOTH_WAYS),
	  ONCE(a_value_is_never_part_of_another_stand_in), ONCE(an_echo_is_replaced),
	  EACH(what_cannot_be_inspected_is_refused, uninspectable))
