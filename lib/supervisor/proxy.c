#include "supervisor/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/proxy.h"
#include "supervisor/debug.h"
#include "supervisor/platform.h"
#include "supervisor/streams.h"
#include "util/clock.h"
#include "util/fd.h"

static pid_t proxy;
static int to_proxy = -1;

static _Noreturn void become_proxy(const struct sandbox_plan *plan, int channel)
{
	struct strv argv = {0};

	/* Signals stay blocked, and it ends when the channel does. */
	setsid();
	streams_release(false);
	if (strv_add_all(&argv, (const char *const[]){PROXY_PROGRAM, plan->version, NULL}) &&
	    strv_add_all(&argv, strv_items(&plan->hosts)) && chdir("/") == 0 &&
	    dup2(channel, CHANNEL_FD) == CHANNEL_FD && platform_close_from(CHANNEL_FD + 1))
		execve(plan->proxy, argv.items, (char *const *)strv_items(&plan->upstream));
	_exit(1);
}

static int listen_at(const struct in6_addr *address, unsigned int port)
{
	struct sockaddr_storage at;
	socklen_t length = address_to_socket(address, port, &at);
	int fd = fd_socket(at.ss_family, SOCK_STREAM);

	if (fd >= 0 && (bind(fd, (struct sockaddr *)&at, length) < 0 || listen(fd, SOMAXCONN) < 0))
		fd_close(&fd);
	return fd;
}

static int listen_for_requests(unsigned int port)
{
	struct destination own;

	destination_parse("127.0.0.1", &own);
	return listen_at(&own.address, port);
}

bool proxy_hand_over(const struct message *message, int fd)
{
	bool ok = fd >= 0 && channel_send_fd(to_proxy, message, fd);

	fd_close(&fd);
	return ok;
}

/* The broker leads the usual port to this one. Seatbelt cannot, so the variables have to. */
static bool listen_on_host(struct sandbox_plan *plan, struct command_plan *command)
{
	const bool has_broker = plan->backend == SBX_BACKEND_SECCOMP;
	struct sockaddr_in at = {0};
	int fd = listen_for_requests(0);

	if (fd >= 0 && getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof(at)}) < 0)
		fd_close(&fd);
	plan->proxy_port = ntohs(at.sin_port);
	return proxy_hand_over(&(struct message){.type = MESSAGE_PROXY_SOCKET, .value = has_broker},
			       fd) &&
	       (has_broker || proxy_set_variables(&command->env, (unsigned int)plan->proxy_port));
}

int proxy_start(struct run *run, sbx_error **err)
{
	struct sandbox_plan *plan = &run->plan;
	struct message message;
	int ends[2];

	if (!plan->proxy)
		return 0;
	debug_step("start %s", plan->proxy);
	if (!channel_open(ends) || (proxy = fork()) < 0)
		return error_errno(err, SBX_ESETUP, "hosts: cannot start a process");
	if (proxy == 0)
		become_proxy(plan, ends[1]);
	fd_close(&ends[1]);
	to_proxy = ends[0];
	if (poll(&(struct pollfd){to_proxy, POLLIN, 0}, 1, -1) <= 0 ||
	    channel_receive(to_proxy, &message, NULL) <= 0)
		return error_set(err, SBX_EHELPER,
				 "hosts: %s did not start, or is of another release", plan->proxy);
	return plan->access.namespaces || listen_on_host(plan, &run->command)
		       ? 0
		       : error_errno(err, SBX_ESETUP, "hosts: cannot open the proxy's port");
}

static bool send_socket(int channel, int fd, const char *forwards_to)
{
	struct message message = {.type = MESSAGE_PROXY_SOCKET};
	bool ok;

	snprintf(message.text, sizeof(message.text), "%s", forwards_to);
	ok = fd >= 0 && channel_send_fd(channel, &message, fd);
	fd_close(&fd);
	return ok;
}

int proxy_listen_inside(const struct run *run, int channel, sbx_error **err)
{
	struct in6_addr addresses[2];
	struct destination entry;

	if (!run->plan.proxy || !run->plan.access.namespaces)
		return 0;
	if (!send_socket(channel, listen_for_requests(PROXY_PORT), ""))
		return error_errno(err, SBX_ESETUP, "hosts: cannot open the proxy's port");
	for (const char *const *text = strv_items(&run->plan.hosts); *text; text++) {
		if (!destination_parse(*text, &entry) || !entry.port ||
		    !destination_is_loopback(&entry))
			continue;
		debug_step("forward %s to the host", *text);
		/* Two entries may name one place, and a kernel may lack IPv6. */
		for (int i = destination_addresses(&entry, addresses); i-- > 0;)
			if (!send_socket(channel, listen_at(&addresses[i], entry.port), *text) &&
			    errno != EADDRINUSE && errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT)
				return error_errno(err, SBX_ESETUP, "hosts: cannot open %s", *text);
	}
	return 0;
}

bool proxy_announce(unsigned int port)
{
	return channel_send(to_proxy,
			    &(struct message){.type = MESSAGE_CLIENT, .value = (int)port});
}

int proxy_fd(void)
{
	return to_proxy;
}

/* False once the proxy has hung up. */
static bool hear(struct run *run)
{
	/*
	 * A flood must not keep the supervisor from its deadlines. This is more than can be
	 * queued.
	 */
	enum {
		MOST_NOTES = 1024
	};
	struct message message;
	int got = 0;

	for (int i = 0; i < MOST_NOTES && (got = channel_receive(to_proxy, &message, NULL)) > 0;
	     i++) {
		char *grant = message.text;
		const char *target = strsep(&grant, " ");

		denial_log_other(&run->denials, &(struct attempt){0}, SBX_OP_NETWORK, target,
				 grant);
	}
	return got >= 0;
}

void proxy_receive(struct run *run)
{
	if (hear(run))
		return;
	strv_add(&run->report.warning, "hosts: " PROXY_PROGRAM " died during the run");
	fd_close(&to_proxy);
}

void proxy_stop(struct run *run)
{
	const int64_t deadline = clock_after(PROXY_DRAIN_MS);

	/* It hangs up once it has passed on what the command wrote last. */
	if (to_proxy >= 0 && hear(run))
		shutdown(to_proxy, SHUT_WR);
	while (to_proxy >= 0 && clock_now() < deadline &&
	       poll(&(struct pollfd){to_proxy, POLLIN, 0}, 1, clock_poll_timeout(deadline)) != 0 &&
	       hear(run))
		;
	if (to_proxy >= 0 && clock_now() >= deadline)
		run_warn(run,
			 "hosts: a server was too slow to take all that the command sent last");
	fd_close(&to_proxy);
	if (proxy > 0 && kill(proxy, SIGKILL) == 0)
		while (waitpid(proxy, NULL, 0) < 0 && errno == EINTR)
			;
	proxy = 0;
}
