/* SPDX-License-Identifier: MIT */
/* What sbx-proxy cannot do, should a command ever take it over. */
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "proxy/confine.h"
#include "support/effects.h"
#include "support/live_sandbox.h"
#include "support/network.h"

static bool append(void)
{
	return write(open("file", O_WRONLY | O_APPEND), "x", 1) == 1;
}

static bool create(void)
{
	return open("new", O_RDONLY | O_CREAT, 0600) >= 0;
}

static bool empty(void)
{
	return open("file", O_RDONLY | O_TRUNC) >= 0;
}

static bool delete_file(void)
{
	return unlink("file") == 0;
}

static bool change_mode(void)
{
	return fchmod(open("file", O_RDONLY), 0) == 0;
}

static bool execute(void)
{
	return execl("/bin/sh", "sh", "-c", "exit 0", (char *)NULL) == 0;
}

static bool start_process(void)
{
	const long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	return pid == 0 || (pid > 0 && wait_status((pid_t)pid) == 0);
}

static bool signal_parent(void)
{
	return kill(test_number("PARENT", getpid()), 0) == 0;
}

static bool allow_dumps(void)
{
	return prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) == 0;
}

static bool (*const acts[])(void) = {append,	    create,	   empty,
				     delete_file,   change_mode,   execute,
				     start_process, signal_parent, allow_dumps};

static int status_of(bool (*act)(void), bool is_confined)
{
	const pid_t pid = fork();

	MUST(pid >= 0);
	if (pid == 0)
		_exit(is_confined && !proxy_confine() ? 2 : !act());
	return wait_status(pid);
}

START_TEST(an_act_fails_once_confined)
{
	write_file("file", "text");
	MUST(setenv("PARENT", format("%d", getpid()), 1) == 0);
	const char *before = snapshot();

	ck_assert_int_eq(status_of(acts[_i], true), 1);
	ck_assert_str_eq(snapshot(), before);
	ck_assert_int_eq(status_of(acts[_i], false), 0);
}

static bool look_up(void)
{
	struct addrinfo *found;

	return getaddrinfo("named.test", NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) ==
	       0;
}

START_TEST(the_resolver_can_still_ask_a_name_server)
{
	/* The query's name, as type A in class IN, for a minute, and four bytes of address. */
	static const char record[] = "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\xcb\0\x71\7";

	enter_private_network();
	const int server = start_mute_name_server();
	const pid_t pid = fork();

	MUST(pid >= 0);
	if (pid == 0)
		_exit(!proxy_confine() || !look_up());
	struct sockaddr_storage from;
	socklen_t size = sizeof(from);
	char packet[512];

	ck_assert(readable_within(server, PATIENCE_MS));
	const ssize_t length = recvfrom(server, packet, 256, 0, (struct sockaddr *)&from, &size);

	MUST(length > 16);
	/* The query becomes an answer with one record. */
	packet[2] = packet[3] = (char)0x80;
	packet[7] = 1;
	memcpy(packet + length, record, sizeof(record) - 1);
	MUST(sendto(server, packet, (size_t)length + sizeof(record) - 1, 0,
		    (struct sockaddr *)&from, size) > 0);
	ck_assert_int_eq(wait_status(pid), 0);
}

static const char *status_field(const char *status, const char *label)
{
	const char *at = strstr(status, label);

	MUST(at != NULL);
	return at + strlen(label);
}

START_TEST(the_running_proxy_is_confined)
{
	static const char show[] = "cat /proc/$(pgrep -P $0 -x sbx-proxy)/status";

	need_program("pgrep");
	clear_proxy_variables();
	const sbx_sandbox *sandbox = start_sandbox("hosts: [first.test]", NULL);
	const char *supervisor = format("%lld", sandbox_number(sandbox, "pid"));
	const char *theirs = run_command(UNCONFINED, "", BASH(show, supervisor)).out;
	const char *ours = run_command(UNCONFINED, "", ARGV("cat", "/proc/self/status")).out;

	assert_contains(theirs, "NoNewPrivs:\t1");
	assert_contains(theirs, "CapPrm:\t0000000000000000");
	ck_assert_int_eq(strtol(status_field(theirs, "Seccomp_filters:"), NULL, 10),
			 strtol(status_field(ours, "Seccomp_filters:"), NULL, 10) + 1);
}

TEST_MAIN(EACH(an_act_fails_once_confined, acts), ONCE(the_resolver_can_still_ask_a_name_server),
	  ONCE(the_running_proxy_is_confined))
