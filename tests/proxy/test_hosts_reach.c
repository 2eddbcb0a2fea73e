/* SPDX-License-Identifier: MIT */
/* What a command under `hosts` reaches and what it does not, on each kind of host. */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "support/effects.h"
#include "support/network.h"

#define NAMED "hosts: [first.test]\n"
#define EVERYWHERE(body) TIMES(body, HOST_KINDS *ROUTES)
#define HERE(policy) on_host(_i / ROUTES, (policy))

/* It leaves without waiting for an answer. */
#define SEND_DIRECTLY(address, port) BASH("echo direct >/dev/tcp/$0/$1", (address), (port))

START_TEST(the_command_gets_the_proxy_variables)
{
	static const char *const names[] = {"http_proxy", "https_proxy", "all_proxy",
					    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"};

	enter_private_network();
	MUST(setenv("HTTPS_PROXY", "http://upstream.test:3128", 1) == 0);
	MUST(setenv("no_proxy", "*", 1) == 0);

	const char *env = format("\n%s", run_command(ROUTE, HERE(NAMED), ARGV("env")).out);

	for (size_t i = 0; i < COUNT(names); i++)
		assert_contains(env, format("\n%s=http://127.0.0.1:" PROXY_PORT "\n", names[i]));
	assert_contains(env, "\nno_proxy=localhost,127.0.0.1,::1\n");
	assert_contains(env, "\nNO_PROXY=localhost,127.0.0.1,::1\n");
	assert_lacks(env, "upstream.test");
}

START_TEST(the_proxy_reaches_the_listed_name_and_no_other)
{
	static const char script[] = OPEN_PROXY(3) "printf %s \"$0\" >&3; head -n 1 <&3";

	enter_private_network();

	int first = listen_at(FIRST_ADDRESS, 443), second = listen_at(SECOND_ADDRESS, 443);
	const char *const *to_first = BASH(script, connect_request("first.test:443"));
	const char *const *to_second = BASH(script, connect_request("second.test:443"));

	assert_status(run_command(ROUTE, HERE(NAMED), to_first).out, 200);
	accept_caller(first);
	assert_status(run_command(ROUTE, HERE(NAMED), to_second).out, 403);
	assert_silent(second);
	assert_status(run_command(ROUTE, HERE("hosts: [second.test]"), to_second).out, 200);
	accept_caller(second);
}

START_TEST(a_program_that_ignores_the_proxy_reaches_nothing_unlisted)
{
	static const char script[] = "echo >/dev/udp/127.0.0.1/53; "
				     "echo >/dev/tcp/$0/80; echo >/dev/tcp/$0/5432; "
				     "echo >/dev/tcp/$0/" PROXY_PORT;

	enter_private_network();

	/* The last two have the numbers of ports that are open on the loopback. */
	const int servers[] = {start_mute_name_server(), listen_at(FIRST_ADDRESS, 80),
			       listen_at(FIRST_ADDRESS, 5432), listen_at(FIRST_ADDRESS, 61128)};
	const char *policy =
		HERE("hosts: [second.test, '" FIRST_ADDRESS ":443', 'localhost:5432']");

	ck_assert_int_eq(run_command(ROUTE, policy, BASH(script, FIRST_ADDRESS)).status, 1);
	for (size_t i = 0; i < COUNT(servers); i++)
		ck_assert_msg(!readable_within(servers[i], 5), "server %zu was reached", i);
	assert_succeeded(run_command(UNCONFINED, "", BASH(script, FIRST_ADDRESS)));
	for (size_t i = 0; i < COUNT(servers); i++)
		ck_assert_msg(readable_within(servers[i], PATIENCE_MS), "control: server %zu", i);
}

START_TEST(the_commands_own_servers_work)
{
	enter_private_network();
	ck_assert_int_eq(attempt(ROUTE, HERE(NAMED), ARGV("serve", "4:0")), 0);
}

START_TEST(a_loopback_entry_reaches_that_one_service)
{
	enter_private_network();

	const char *policy = HERE("hosts: ['localhost:5432']");
	int listed_port = listen_at("127.0.0.1", 5432), other_port = listen_at("127.0.0.1", 5433);

	assert_succeeded(run_command(ROUTE, policy, SEND_DIRECTLY("127.0.0.1", "5432")));
	ck_assert_str_eq(read_to_end(accept_caller(listed_port)), "direct\n");

	struct ran ran = run_command(ROUTE, policy, SEND_DIRECTLY("127.0.0.1", "5433"));

	ck_assert_int_eq(ran.status, 1);
	assert_silent(other_port);
	if (ran.result)
		ck_assert_pstr_eq(
			sbx_denial_grant(only_denial(ran.result, SBX_OP_NETWORK, "127.0.0.1:5433")),
			"hosts=127.0.0.1:5433");
	assert_succeeded(run_command(ROUTE, HERE("hosts: ['127.0.0.1:5433']"),
				     SEND_DIRECTLY("127.0.0.1", "5433")));
	ck_assert_str_eq(read_to_end(accept_caller(other_port)), "direct\n");
}

/* A socket delivers what was written to it after its writer has gone, and so must the proxy. */
START_TEST(the_last_words_of_a_command_arrive)
{
	static char heard[64 * 1024];
	ssize_t total = 0;

	enter_private_network();

	int listener = listen_at("127.0.0.1", 5432);
	pid_t run = start_exported(
		owned_env(on_host(_i, "hosts: ['localhost:5432']"),
			  owned_spec(BASH("head -c 8000000 /dev/zero >/dev/tcp/127.0.0.1/5432"))));
	int fd = accept_caller(listener);

	/* Slower than the command, which therefore ends with some still on its way. */
	for (ssize_t got; (got = recv(fd, heard, sizeof(heard), MSG_WAITALL)) > 0; total += got)
		usleep(500);
	ck_assert_int_eq(raw_status(run), 0);
	ck_assert_int_eq(total, 8000000);
}

/* Without namespaces the command reaches a loopback port directly, and the kernel delivers. */
START_TEST(last_words_that_do_not_arrive_draw_a_warning)
{
	enter_private_network();
	listen_at("127.0.0.1", 5432);

	struct ran ran =
		run_command(VIA_RUN, on_host(_i, "hosts: ['localhost:5432']"),
			    BASH("timeout 2 head -c 200M /dev/zero >/dev/tcp/127.0.0.1/5432"));

	assert_contains(as_lines(sbx_result_warnings(ran.result)), "too slow");
}

START_TEST(localhost_covers_ipv6_and_the_service_may_speak_first)
{
	enter_private_network();

	int listener = listen_at("::1", 5432);
	sbx_process *process = start_captured(on_host(_i, "hosts: ['localhost:5432']"),
					      BASH("cat </dev/tcp/::1/5432"));
	int fd = accept_caller(listener);

	send_text(fd, "greeting");
	close(fd);
	ck_assert_str_eq(output_of(owned_wait(process)), "greeting");
}

START_TEST(a_loopback_entry_without_a_port_counts_through_the_proxy_too)
{
	enter_private_network();
	assert_proxied(on_host(_i, "hosts: [localhost]"), "localhost:5432",
		       listen_at("127.0.0.1", 5432));
}

static const struct {
	const char *entry, *allowed, *refused;
	const char *address; /* the refused one's */
	int port;
} entries[] = {
	{"first.test", "FIRST.Test.:80", "badfirst.test:80", FIRST_ADDRESS, 80},
	{"First.TEST.", "first.test:80", "a.first.test:80", FIRST_ADDRESS, 80},
	{"first.test", "first.test:80", "first.test.second.test:80", SECOND_ADDRESS, 80},
	{"first.test", "first.test:80", FIRST_ADDRESS ":80", FIRST_ADDRESS, 80},
	{"first.test:80", "first.test:80", "first.test:81", FIRST_ADDRESS, 81},
	{"*.first.test", "a.b.first.test:80", "first.test:80", FIRST_ADDRESS, 80},
	{FIRST_ADDRESS, FIRST_ADDRESS ":80", "first.test:80", FIRST_ADDRESS, 80},
};

START_TEST(the_proxy_follows_the_entries)
{
	enter_private_network();

	const char *policy = on_host(_i % BOTH_WAYS, format("hosts: ['%s']", entries[_i].entry));
	int allowed = listen_at(FIRST_ADDRESS, 80), refused = allowed;

	if (entries[_i].port != 80 || strcmp(entries[_i].address, FIRST_ADDRESS) != 0)
		refused = listen_at(entries[_i].address, entries[_i].port);
	assert_forbidden(policy, entries[_i].refused, format("hosts=%s", entries[_i].refused),
			 refused);
	assert_proxied(policy, entries[_i].allowed, allowed);
}

/* Each is an address of the test's own interface, with its own server there. */
static const struct {
	const char *name, *address;
	bool suggested;
} inward[] = {
	{"loop.test", "127.0.0.1", true},
	{"private.test", PRIVATE_ADDRESS, true},
	{"link.test", LINK_LOCAL_ADDRESS, false},
};

START_TEST(a_name_that_leads_inward_needs_its_address_listed)
{
	enter_private_network();

	const char *name = inward[_i].name, *address = inward[_i].address;
	const char *target = format("%s:80", name);
	int listener = listen_at(address, 80);

	assert_forbidden(format("hosts: [%s, '%s:81']", name, address), target,
			 inward[_i].suggested ? format("hosts=%s:80", address) : NULL, listener);
	assert_proxied(format("hosts: [%s, '%s:80']", name, address), target, listener);
}

START_TEST(only_the_address_that_passed_is_used)
{
	if (!exists("/etc/host.conf"))
		skip("without /etc/host.conf a name has one address in /etc/hosts");
	enter_private_network();

	int inner = listen_at("127.0.0.1", 80), outer = bind_at(FIRST_ADDRESS, 80);
	const char *policy = "hosts: [mixed.test]";

	/* Not even once the other has failed. */
	assert_status(output_of(send_request(policy, connect_request("mixed.test:80"))), 502);
	MUST(listen(outer, 1) == 0);
	assert_proxied(policy, "mixed.test:80", outer);
	assert_silent(inner);
}

START_TEST(an_unlisted_name_is_never_looked_up)
{
	enter_private_network();

	int name_server = start_mute_name_server();

	assert_forbidden(on_host(_i, NAMED), "unknown.test:443", "hosts=unknown.test:443",
			 name_server);
	start_request(on_host(_i, "hosts: [unknown.test]"), connect_request("unknown.test:443"));
	ck_assert_msg(readable_within(name_server, PATIENCE_MS), "control: no look-up came");
}

static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *denied)
{
	const char **asked = (const char **)context;

	(void)spec;
	(void)denied;
	*asked = format("%s%s", *asked, as_lines(grants));
	return true;
}

START_TEST(an_approved_grant_gets_a_retry_past_the_denial)
{
	static const char script[] = OPEN_PROXY(3) "printf %s \"$0\" >&3; head -n 1 <&3 | grep 200";

	enter_private_network();

	int second = listen_at(SECOND_ADDRESS, 443);
	sbx_manager *manager = owned_manager(owned_policy(on_host(_i, NAMED)));
	const sbx_spec *spec = owned_spec(BASH(script, connect_request("second.test:443")));
	sbx_result *result = NULL;
	const char *asked = "";

	OK(sbx_manager_set_approver(manager, approve, (void *)&asked, &err));
	OK(sbx_run_escalating(manager, spec, &result, &err));
	assert_exited(result, 0);
	sbx_result_free(result);
	ck_assert_str_eq(asked, "hosts=second.test:443\n");
	accept_caller(second);
	assert_silent(second);
}

/* 0 if the process has gone. */
static pid_t parent_of(pid_t pid)
{
	const char *status = read_file(format("/proc/%d/stat", pid));
	const char *name_end = status ? strrchr(status, ')') : NULL;

	return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

/* Among the test's descendants only: other tests run beside it. */
static pid_t find_proxy(void)
{
	DIR *processes = opendir("/proc");
	pid_t found = 0;

	if (!processes)
		skip("cannot list processes");
	for (const struct dirent *entry; !found && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		const char *name = read_file(format("/proc/%d/comm", pid));

		if (!name || strcmp(name, "sbx-proxy\n") != 0)
			continue;
		for (pid_t above = pid; above > 1; above = parent_of(above))
			if (above == getpid())
				found = pid;
	}
	closedir(processes);
	ck_assert_msg(found, "no sbx-proxy is running");
	return found;
}

/* Its proxy is left in a look-up that outlasts the test's patience. */
static pid_t start_busy_run(int kind)
{
	static const char script[] = OPEN_PROXY(3) "printf %s \"$0\" >&3; " AWAIT_GO;

	enter_private_network();
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);

	int name_server = start_mute_name_server();
	pid_t pid = start_exported(
		owned_env(on_host(kind, "hosts: [slow.test, first.test]"),
			  owned_spec(BASH(script, connect_request("slow.test:443")))));

	ck_assert(readable_within(name_server, PATIENCE_MS));
	return pid;
}

START_TEST(the_proxy_ends_with_the_run)
{
	pid_t run = start_busy_run(_i % BOTH_WAYS);
	int proxy = (int)syscall(SYS_pidfd_open, find_proxy(), 0);
	bool killed = _i >= BOTH_WAYS;

	MUST(proxy >= 0);
	if (killed)
		MUST(kill(run, SIGKILL) == 0);
	else
		write_file("go", "");
	ck_assert_int_eq(raw_status(run), killed ? SIGKILL : 0);
	ck_assert_msg(readable_within(proxy, killed ? PATIENCE_MS : 0), "the proxy still runs");
}

/* The port of the one TCP listener in the test's network, or 0. */
static int listening_port(void)
{
	char *table = format("%s", read_file("/proc/self/net/tcp"));
	const char *listener = strstr(table, " 00000000:0000 0A ");

	return listener ? (int)strtol(listener - strlen("FFFF"), NULL, 16) : 0;
}

START_TEST(without_namespaces_the_proxy_serves_only_the_command)
{
	static const char script[] =
		"trap '' PIPE; exec 3<>/dev/tcp/127.0.0.1/$1 && echo connected; "
		"printf %s \"$0\" >&3; head -n 1 <&3";
	pid_t run = start_busy_run(1);
	int port = listening_port(), first = listen_at(FIRST_ADDRESS, 443);
	const char *const *argv =
		BASH(script, connect_request("first.test:443"), format("%d", port));

	ck_assert_int_ne(port, 0);
	ck_assert_str_eq(run_command(UNCONFINED, "", argv).out, "connected\n");
	assert_silent(first);
	write_file("go", "");
	ck_assert_int_eq(raw_status(run), 0);
}

START_TEST(runs_side_by_side_keep_their_own_entries)
{
	pid_t run = start_busy_run(_i);
	int first = listen_at(FIRST_ADDRESS, 80), second = listen_at(SECOND_ADDRESS, 80);
	const char *policy = on_host(_i, "hosts: [second.test]");

	assert_forbidden(policy, "first.test:80", "hosts=first.test:80", first);
	assert_proxied(policy, "second.test:80", second);
	write_file("go", "");
	ck_assert_int_eq(raw_status(run), 0);
}

START_TEST(no_command_runs_if_the_proxy_does_not_start)
{
	sbx_result *result = NULL;

	enter_private_network();
	make_dir("../tools");
	copy_program(built("libexec/sbx-helper"), "../tools/sbx-helper");
	copy_program("/bin/false", "../tools/sbx-proxy");
	const char *policy = format(NAMED "linux: {%shelper: '%s'}", _i ? "namespaces: off, " : "",
				    scratch("tools/sbx-helper"));
	const sbx_exec_env *env = owned_env(policy, owned_spec(ARGV("touch", "ran")));

	FAILS(sbx_run(env, &result, &err), SBX_EHELPER, "hosts", "did not start");
	ck_assert(!exists("ran"));
	MUST(unlink("../tools/sbx-proxy") == 0);
	copy_program(built("libexec/sbx-proxy"), "../tools/sbx-proxy");
	assert_succeeded(run_env(VIA_RUN, env));
	ck_assert(exists("ran"));
}

TEST_MAIN(TIMES(no_command_runs_if_the_proxy_does_not_start, BOTH_WAYS),
	  EACH_ROUTE(the_command_gets_the_proxy_variables),
	  EVERYWHERE(the_proxy_reaches_the_listed_name_and_no_other),
	  EVERYWHERE(a_program_that_ignores_the_proxy_reaches_nothing_unlisted),
	  EVERYWHERE(the_commands_own_servers_work),
	  EVERYWHERE(a_loopback_entry_reaches_that_one_service),
	  TIMES(the_last_words_of_a_command_arrive, BOTH_WAYS),
	  ONCE(last_words_that_do_not_arrive_draw_a_warning),
	  TIMES(localhost_covers_ipv6_and_the_service_may_speak_first, BOTH_WAYS),
	  TIMES(a_loopback_entry_without_a_port_counts_through_the_proxy_too, BOTH_WAYS),
	  EACH(the_proxy_follows_the_entries, entries),
	  EACH(a_name_that_leads_inward_needs_its_address_listed, inward),
	  ONCE(only_the_address_that_passed_is_used),
	  TIMES(an_unlisted_name_is_never_looked_up, BOTH_WAYS),
	  TIMES(an_approved_grant_gets_a_retry_past_the_denial, BOTH_WAYS),
	  TIMES(the_proxy_ends_with_the_run, 2 * BOTH_WAYS),
	  ONCE(without_namespaces_the_proxy_serves_only_the_command),
	  TIMES(runs_side_by_side_keep_their_own_entries, BOTH_WAYS))
