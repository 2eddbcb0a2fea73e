/* SPDX-License-Identifier: MIT */
/* Clients that know of no proxy, under `hosts` and with the network simply off. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "support/asking.h"
#include "support/live_sandbox.h"
#include "support/servers.h"

#define LISTED "hosts: [listed.test]\n"
#define HTTP_ANSWER "HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nserved"
#define SEND_TO(host, port) BASH("echo direct >/dev/tcp/$0/$1", (host), (port))

/* The name server outside. It writes each name down, and gives FIRST_ADDRESS for it. */
static const char name_server[] =
	"import signal, socket, sys\n"
	"signal.alarm(60)\n"
	"s = socket.socket(fileno=int(sys.argv[1]))\n"
	"while True:\n"
	"    q, peer = s.recvfrom(512)\n"
	"    end = q.index(0, 12) + 5\n"
	"    with open('../asked', 'a') as asked: print(q[12:end], file=asked)\n"
	"    a = q[end - 3] == 1\n"
	"    s.sendto(q[:2] + bytes([129, 128, 0, 1, 0, a, 0, 0, 0, 0]) + q[12:end] + a * (\n"
	"        bytes([192, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]) +\n"
	"        socket.inet_aton('" FIRST_ADDRESS "')), peer)\n";

static void stop_server(void *pid)
{
	kill((pid_t)(intptr_t)pid, SIGKILL);
	wait_status((pid_t)(intptr_t)pid);
}

static const char *set_up(int round, const char *policy)
{
	policy = set_up_network(round, policy);
	const int fd = start_mute_name_server();

	write_file(scratch("asked"), "");
	MUST(fcntl(fd, F_SETFD, 0) == 0);
	defer(stop_server,
	      (void *)(intptr_t)start_unconfined(PYTHON(name_server, format("%d", fd))));
	close(fd);
	return policy;
}

static void assert_refused(const sbx_result *result, const char *target, const char *program)
{
	const sbx_denial *denial = only_denial(result, SBX_OP_NETWORK, target);

	ck_assert_pstr_eq(sbx_denial_grant(denial), format("hosts=%s", target));
	if (program)
		ck_assert_pstr_eq(sbx_denial_program(denial), program);
}

static void assert_reached(struct ran ran, int listener)
{
	assert_succeeded(ran);
	ck_assert_str_eq(read_to_end(accept_caller(listener)), "direct\n");
}

/* Each gets the host as $0, says `opening` to its port 8000, and prints "served" after `answer`. */
static const struct {
	const char *program, *prepare, *script, *opening, *answer;
} clients[] = {
	{"curl", "true", "curl -q -sS --noproxy '*' http://$0:8000/", "GET /", HTTP_ANSWER},
	{"node", "node -e fetch",
	 "node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' http://$0:8000/",
	 "GET /", HTTP_ANSWER},
	{"java",
	 "echo 'class Get { public static void main(String[] a) throws Exception {"
	 "System.out.println(new String(new java.net.URL(a[0]).openStream().readAllBytes()));"
	 "}}' >Get.java && javac -J-XX:TieredStopAtLevel=1 Get.java",
	 "java -XX:-UsePerfData Get http://$0:8000/", "GET /", HTTP_ANSWER},
	{"ssh", "command -v git",
	 "GIT_SSH_COMMAND='ssh -v -F /dev/null -o IdentityFile=none -o IdentityAgent=none "
	 "-o UserKnownHostsFile=/dev/null' git ls-remote ssh://git@$0:8000/project",
	 "SSH-2.0-", "SSH-2.0-served\r\n"},
	/* Debian's wrapper is in Perl, which reads /etc/shadow to find the user. */
	{"psql", "ln -s $( (ls /usr/lib/postgresql/*/bin/psql; command -v psql) | head -n 1) psql",
	 "./psql -X -w \"host=$0 port=8000 user=me sslmode=disable gssencmode=disable\"", "user",
	 "Eserved\n"},
	{"python3", "true",
	 "python3 -I -S -c 'import socket, sys; s = socket.create_connection((sys.argv[1], 8000));"
	 "s.send(b\"hello\"); print(s.recv(6))' $0",
	 "hello", "served"},
	{"musl-gcc",
	 "printf '#include <netdb.h>\\n#include <unistd.h>\\n%s' 'int main(int n, char **v) {"
	 "struct addrinfo *a; char b[6]; int s = socket(AF_INET, SOCK_STREAM, 0);"
	 "return getaddrinfo(v[1], \"8000\", 0, &a) || connect(s, a->ai_addr, a->ai_addrlen) ||"
	 "write(s, \"hello\", 5) < 0 || write(1, b, read(s, b, 6)) < 0; }' >get.c && "
	 "musl-gcc -static -o musl-gcc get.c",
	 "./musl-gcc $0", "hello", "served"},
	{"go",
	 "echo 'package main; import (\"io\"; \"net\"; \"os\"); func main() {"
	 "c, err := net.Dial(\"tcp\", os.Args[1]); if err != nil { panic(err) };"
	 "io.WriteString(c, \"hello\"); io.Copy(os.Stdout, c) }' >get.go && "
	 "GOCACHE=$PWD/cache GOPATH=$PWD/path GOFLAGS= go build -o go get.go",
	 "GODEBUG=netdns=go ./go $0:8000", "hello", "served"},
};

START_TEST(a_client_reaches_the_listed_host_and_no_other)
{
	const char *program = clients[_i].program;
	const char *script =
		format("exec 2>&1; unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY; %s",
		       clients[_i].script);
	char opening[1024];

	set_up(0, "");
	MUST(setenv("HOME", scratch("ws"), 1) == 0);
	if (run_command(UNCONFINED, "", SHELL(format("command -v %s", program))).status != 0)
		skip("%s is missing", program);
	assert_succeeded(run_command(UNCONFINED, "", SHELL(clients[_i].prepare)));
	const int listener = listen_at(FIRST_ADDRESS, 8000);
	sbx_process *process = start_captured(LISTED, BASH(script, "listed.test"));

	if (!readable_within(listener, 2 * PATIENCE_MS))
		ck_abort_msg("%s: %s", program, output_of(owned_wait(process)));
	const int fd = accept_caller(listener);
	const ssize_t got = recv(fd, opening, sizeof(opening), 0);
	const char *wanted = clients[_i].opening, *reply = clients[_i].answer;

	ck_assert(got > 0 && memmem(opening, (size_t)got, wanted, strlen(wanted)));
	/* PostgreSQL's error message ends with a NUL. */
	MUST(send(fd, reply, strlen(reply) + (reply[0] == 'E'), 0) > 0);
	MUST(shutdown(fd, SHUT_WR) == 0);
	const sbx_result *result = owned_wait(process);

	assert_contains(output_of(result), "served");
	ck_assert_str_eq(serious_denials(result), "");

	assert_refused(run_observed(LISTED, BASH(script, "other.test")).result, "other.test:8000",
		       program);
	/* musl ignores that it cannot send, and waits this long. */
	write_file(scratch("etc/resolv.conf"), "options timeout:1\n");
	assert_refused(run_observed("", BASH(script, "other.test")).result, "other.test", program);
	assert_silent(listener);
	assert_contains(read_file(scratch("asked")), "listed");
	assert_lacks(read_file(scratch("asked")), "other");
}

static const char *const resolver_settings[] = {
	"",
	"nameserver 127.0.0.53\noptions edns0\n",
	"nameserver 2001:db8::53\n",
	"nameserver 192.0.2.53\noptions use-vc\n",
	"search a.example example\nnameserver 127.0.0.1\n",
	"search a.example example\noptions ndots:5\n",
};

/* The proxy finds first.test in /etc/hosts, so only the sandbox depends on these settings. */
START_TEST(any_resolver_settings_work)
{
	const char *policy = set_up(_i, "hosts: [first.test]\n");
	const int listener = listen_at(FIRST_ADDRESS, 80);
	const char *settings = resolver_settings[_i / WAYS];

	write_file(scratch("etc/resolv.conf"), settings);
	assert_reached(run_command(VIA_RUN, policy, SEND_TO("first.test", "80")), listener);
	assert_refused(run_observed(policy, SEND_TO("other.test", "80")).result, "other.test:80",
		       "bash");
	if (!strstr(settings, "use-vc"))
		assert_refused(
			run_observed(on_host(_i % WAYS, ""), SEND_TO("other.test", "80")).result,
			"other.test", "bash");
	ck_assert_str_eq(read_file(scratch("asked")), "");
}

START_TEST(a_search_domain_does_not_hide_a_listed_name)
{
	const char *policy = set_up(_i, LISTED);
	const int listener = listen_at(FIRST_ADDRESS, 80);

	write_file(scratch("etc/resolv.conf"), "search a.example example\noptions ndots:5\n");
	assert_reached(run_command(VIA_RUN, policy, SEND_TO("listed.test", "80")), listener);
}

/* As musl does: no connect(), and an answer counts only from the server's own address. */
START_TEST(an_unconnected_resolver_and_its_client_see_the_peers_they_asked_for)
{
	static const char script[] =
		"import ctypes, select, socket\n"
		"s = socket.socket(type=socket.SOCK_DGRAM)\n"
		"s.sendto(b'id\\1\\0\\0\\1' + bytes(6) + b'\\6listed\\4test\\0\\0\\1\\0\\1',\n"
		"         ('" SECOND_ADDRESS "', 53))\n"
		"assert select.select([s], [], [], 20)[0]\n"
		"data, peer = ctypes.create_string_buffer(512), ctypes.create_string_buffer(16)\n"
		"got = ctypes.CDLL(None).recvfrom(s.fileno(), data, 512, 0, peer,\n"
		"                                 ctypes.byref(ctypes.c_int(16)))\n"
		"assert peer.raw[2:8] == b'\\0\\65' + socket.inet_aton('" SECOND_ADDRESS "')\n"
		"to = socket.inet_ntoa(data.raw[got - 4:got]), 80\n"
		"c = socket.create_connection(to)\n"
		"assert c.getpeername() == to and to[0].startswith('198.18.')\n"
		"c.send(b'direct\\n')\n";
	const char *policy = set_up(_i, LISTED);
	const int listener = listen_at(FIRST_ADDRESS, 80);
	const struct ran ran = run_observed(policy, PYTHON(script));

	assert_reached(ran, listener);
	ck_assert_str_eq(serious_denials(ran.result), "");
}

START_TEST(addresses_and_ports_are_checked)
{
	const char *policy =
		set_up(_i, "hosts: ['" FIRST_ADDRESS ":80', 'listed.test:80', private.test]\n");
	const int listed = listen_at(FIRST_ADDRESS, 80), other = listen_at(FIRST_ADDRESS, 81),
		  inner = listen_at(PRIVATE_ADDRESS, 80);

	assert_reached(run_command(VIA_RUN, policy, SEND_TO(FIRST_ADDRESS, "80")), listed);
	assert_refused(run_observed(policy, SEND_TO("listed.test", "81")).result, "listed.test:81",
		       "bash");
	const struct ran ran = run_observed(policy, BASH("cat </dev/tcp/private.test/80"));

	ck_assert_pstr_eq(
		sbx_denial_grant(only_denial(ran.result, SBX_OP_NETWORK, "private.test:80")),
		"hosts=" PRIVATE_ADDRESS ":80");
	assert_silent(other);
	assert_silent(inner);
}

START_TEST(an_address_whose_name_was_pushed_out_leads_nowhere)
{
	static const char script[] = "import socket\n"
				     "old = socket.gethostbyname('other.test')\n"
				     "for i in range(4095): socket.gethostbyname(f'n{i}.test')\n"
				     "new = socket.gethostbyname('listed.test')\n"
				     "assert socket.socket().connect_ex((old, 80))\n"
				     "socket.create_connection((new, 80)).send(b'direct\\n')\n";
	const char *policy = set_up(0, LISTED);
	const int listener = listen_at(FIRST_ADDRESS, 80);

	assert_reached(run_command(VIA_RUN, policy, PYTHON(script)), listener);
	assert_silent(listener);
}

START_TEST(localhost_lends_the_ports_that_the_command_is_not_using)
{
	static const char script[] =
		"import socket\n"
		"own = socket.create_server(('127.0.0.1', 5433))\n"
		"socket.create_connection(('127.0.0.1', 5433)).send(b'own')\n"
		"assert own.accept()[0].recv(3) == b'own'\n"
		"assert socket.socket().connect_ex(('127.0.0.1', 5434))\n"
		"socket.create_connection(('localhost', 5432)).send(b'direct\\n')\n";
	const char *policy = set_up(_i, "hosts: [localhost]\n");
	const int lent = listen_at("127.0.0.1", 5432), shadowed = listen_at("127.0.0.1", 5433);
	const struct ran ran = run_command(VIA_RUN, policy, PYTHON(script));

	assert_reached(ran, lent);
	assert_lacks(ran.warnings, "hosts");
	assert_silent(shadowed);
}

START_TEST(a_connection_waits_for_the_answer)
{
	const char *policy = set_up(0, "");
	const int listener = listen_at(FIRST_ADDRESS, 80);
	sbx_process *process = start_asking(policy, BASH("cat </dev/tcp/other.test/80"));
	const sbx_event *question = expect_question(process, "other.test:80");

	assert_silent(listener);
	ck_assert_str_eq(read_file(scratch("asked")), "");
	answer(process, question, SBX_ANSWER_ONCE);
	const int fd = accept_caller(listener);

	send_text(fd, "served");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), "served");
}

START_TEST(a_later_grant_serves_any_client)
{
	sbx_sandbox *sandbox = start_sandbox(set_up(_i, ""), NULL);
	const int listener = listen_at(FIRST_ADDRESS, 80);

	assert_refused(run_in(sandbox, SEND_TO("other.test", "80")).result, "other.test", "bash");
	OK(sbx_sandbox_grant(sandbox, "hosts=other.test", &err));
	assert_reached(run_in(sandbox, SEND_TO("other.test", "80")), listener);
}

START_TEST(an_inner_sandbox_reaches_what_both_list)
{
	const char *policy = set_up(0, "hosts: [listed.test, other.test]\n");
	const int listener = listen_at(FIRST_ADDRESS, 80);
	sbx_process *process = start_captured(
		policy, ARGV(built("bin/sbx"), "run", "--set", "hosts=listed.test", "--", "bash",
			     "-c", "cat </dev/tcp/other.test/80; cat </dev/tcp/listed.test/80"));

	if (!readable_within(listener, PATIENCE_MS))
		ck_abort_msg("%s", sbx_result_stderr(owned_wait(process), NULL));
	const int fd = accept_caller(listener);

	send_text(fd, "served");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), "served");
	assert_lacks(read_file(scratch("asked")), "other");
}

START_TEST(the_client_never_talks_to_the_hosts_proxy)
{
	const char *policy = set_up(_i, LISTED);
	const int upstream = listen_at(UPSTREAM_ADDRESS, 3128);

	MUST(setenv("https_proxy", "http://upstream.test:3128", 1) == 0);
	sbx_process *process = start_captured(
		policy, BASH("exec 3<>/dev/tcp/listed.test/22; echo direct >&3; cat <&3"));
	const int fd = accept_caller(upstream);

	assert_contains(read_through(fd, "\r\n\r\n"), "CONNECT listed.test:22 HTTP/1.1\r\n");
	assert_silent(fd);
	send_text(fd, "HTTP/1.1 200 OK\r\n\r\nserved");
	ck_assert_str_eq(read_through(fd, "\n"), "direct\n");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), "served");
}

TEST_MAIN(EACH(a_client_reaches_the_listed_host_and_no_other, clients),
	  TIMES(any_resolver_settings_work, WAYS *COUNT(resolver_settings)),
	  TIMES(a_search_domain_does_not_hide_a_listed_name, WAYS),
	  TIMES(an_unconnected_resolver_and_its_client_see_the_peers_they_asked_for, WAYS),
	  TIMES(addresses_and_ports_are_checked, WAYS),
	  ONCE(an_address_whose_name_was_pushed_out_leads_nowhere),
	  TIMES(localhost_lends_the_ports_that_the_command_is_not_using, WAYS),
	  TIMES(the_client_never_talks_to_the_hosts_proxy, WAYS),
	  ONCE(an_inner_sandbox_reaches_what_both_list), ONCE(a_connection_waits_for_the_answer),
	  TIMES(a_later_grant_serves_any_client, WAYS))
