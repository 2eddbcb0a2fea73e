/* SPDX-License-Identifier: MIT */
#include "network.h"

#ifdef __linux__

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

const char *on_host(int kind, const char *policy)
{
	static const char *const kinds[HOST_KINDS] = {
		"",
		"linux: {namespaces: off}\n",
		"linux: {landlock_abi: 4}\n",
		"linux: {namespaces: off, landlock_abi: 4}\n",
	};

	return format("%s%s", kinds[kind], policy);
}

void clear_proxy_variables(void)
{
	static const char *const names[] = {"http_proxy", "https_proxy", "all_proxy", "no_proxy",
					    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"};

	for (size_t i = 0; i < COUNT(names); i++)
		MUST(unsetenv(names[i]) == 0);
}

static bool write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);

	if (fd >= 0)
		close(fd);
	return written;
}

/* Root needs no user namespace, and in one it would no longer be confined as root is. */
static bool leave_the_hosts_namespaces(void)
{
	const char *users = format("%1$u %1$u 1", geteuid());
	const char *groups = format("%1$u %1$u 1", getegid());

	if (unshare(CLONE_NEWNS | CLONE_NEWNET) == 0)
		return true;
	return unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) == 0 &&
	       write_setting("/proc/self/setgroups", "deny") &&
	       write_setting("/proc/self/uid_map", users) &&
	       write_setting("/proc/self/gid_map", groups);
}

static void bring_up_loopback(void)
{
	static const char *const addresses[] = {FIRST_ADDRESS, SECOND_ADDRESS, UPSTREAM_ADDRESS,
						PRIVATE_ADDRESS, LINK_LOCAL_ADDRESS};
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	MUST(fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0);
	for (size_t i = 0; i < COUNT(addresses); i++) {
		struct sockaddr_in address = {.sin_family = AF_INET};

		MUST(inet_pton(AF_INET, addresses[i], &address.sin_addr) == 1);
		snprintf(request.ifr_name, sizeof(request.ifr_name), "lo:%zu", i);
		memcpy(&request.ifr_addr, &address, sizeof(address));
		MUST(ioctl(fd, SIOCSIFADDR, &request) == 0);
	}
	close(fd);
}

static void cover(const char *name, const char *text)
{
	const char *ours = scratch(format("etc/%s", name)), *theirs = format("/etc/%s", name);

	write_file(ours, text);
	if (mount(ours, theirs, NULL, MS_BIND, NULL) < 0)
		skip("cannot mount over %s: %s", theirs, strerror(errno));
}

void enter_private_network(void)
{
	clear_proxy_variables();
	if (!leave_the_hosts_namespaces() || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		skip("cannot make namespaces for a private network: %s", strerror(errno));
	bring_up_loopback();
	cover("hosts", format("127.0.0.1 localhost loop.test mixed.test\n::1 localhost\n"
			      "%s first.test badfirst.test a.first.test a.b.first.test mixed.test\n"
			      "%s second.test first.test.second.test\n"
			      "%s upstream.test\n%s private.test\n%s link.test\n",
			      FIRST_ADDRESS, SECOND_ADDRESS, UPSTREAM_ADDRESS, PRIVATE_ADDRESS,
			      LINK_LOCAL_ADDRESS));
	cover("resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:1\n");
	cover("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n");
	/* Without it only a name's first line counts. */
	if (exists("/etc/host.conf"))
		cover("host.conf", "multi on\n");
	/* That daemon would look names up on the real network. */
	if (exists("/var/run/nscd"))
		MUST(mount("none", "/var/run/nscd", "tmpfs", 0, NULL) == 0);
}

static int bound_socket(const char *address, int port, int type)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
	bool is_v6 = inet_pton(AF_INET6, address, &v6.sin6_addr) == 1;
	int fd = socket(is_v6 ? AF_INET6 : AF_INET, type | SOCK_CLOEXEC, 0);

	if (is_v6 && (fd < 0 || bind(fd, (struct sockaddr *)&v6, sizeof(v6)) < 0))
		skip("this host has no IPv6 loopback: %s", strerror(errno));
	MUST(is_v6 || (inet_pton(AF_INET, address, &v4.sin_addr) == 1 &&
		       bind(fd, (struct sockaddr *)&v4, sizeof(v4)) == 0));
	return fd;
}

int start_mute_name_server(void)
{
	write_file(scratch("etc/nsswitch.conf"), "passwd: files\ngroup: files\nhosts: files dns\n");
	return bound_socket("127.0.0.1", 53, SOCK_DGRAM);
}

int bind_at(const char *address, int port)
{
	return bound_socket(address, port, SOCK_STREAM);
}

int listen_at(const char *address, int port)
{
	int fd = bind_at(address, port);

	MUST(listen(fd, 16) == 0);
	return fd;
}

int accept_caller(int listener)
{
	ck_assert_msg(readable_within(listener, PATIENCE_MS), "nothing reached the server");

	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	MUST(fd >= 0);
	return fd;
}

sbx_process *start_captured(const char *policy, const char *const *argv)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_CAPTURE, &err));
	return owned_spawn(policy, spec);
}

sbx_process *start_request(const char *policy, const char *request)
{
	/* Through a file, since bash would send each line by itself. */
	static const char script[] =
		"printf %b \"$0\" >request; " OPEN_PROXY(3) "cat request >&3; exec cat <&3";

	return start_captured(policy, BASH(script, request));
}

const sbx_result *send_request(const char *policy, const char *request)
{
	return owned_wait(start_request(policy, request));
}

const char *connect_request(const char *target)
{
	return format("CONNECT %1$s HTTP/1.1\r\nHost: %1$s\r\n\r\n", target);
}

const char *get_request(const char *target)
{
	return format("GET http://%1$s/file HTTP/1.1\r\nHost: %1$s\r\n\r\n", target);
}

const char *serve_one(int listener)
{
	int fd = accept_caller(listener);
	const char *head = read_through(fd, "\r\n\r\n");

	send_text(fd, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved");
	close(fd);
	return head;
}

const char *output_of(const sbx_result *result)
{
	return sbx_result_stdout(result, NULL);
}

void check_status(const char *answer, int status, const char *file, int line)
{
	const char *wanted = format("HTTP/1.1 %d ", status);

	ck_assert_msg(strncmp(answer, wanted, strlen(wanted)) == 0, "%s:%d: expected %d, got: %s",
		      file, line, status, answer);
}

void assert_proxied(const char *policy, const char *target, int listener)
{
	const char *requests[] = {get_request(target),
				  format("%sGET /file HTTP/1.1\r\n\r\n", connect_request(target))};

	for (size_t i = 0; i < COUNT(requests); i++) {
		sbx_process *process = start_request(policy, requests[i]);

		if (!readable_within(listener, PATIENCE_MS))
			ck_abort_msg("{%s} %s: %s", policy, target, output_of(owned_wait(process)));
		assert_contains(serve_one(listener), "GET /file HTTP/1.1\r\n");

		const sbx_result *result = owned_wait(process);

		assert_status(output_of(result), 200);
		assert_contains(output_of(result), "\r\n\r\nserved");
		ck_assert_str_eq(serious_denials(result), "");
	}
}

void assert_forbidden(const char *policy, const char *target, const char *grant, int listener)
{
	const char *requests[] = {get_request(target), connect_request(target)};

	for (size_t i = 0; i < COUNT(requests); i++) {
		const sbx_result *result = send_request(policy, requests[i]);

		assert_status(output_of(result), 403);
		assert_contains(strstr(output_of(result), "\r\n\r\n"),
				grant ? grant : "link-local");
		ck_assert_pstr_eq(sbx_denial_grant(only_denial(result, SBX_OP_NETWORK, target)),
				  grant);
	}
	assert_silent(listener);
}

#endif
