#include "supervisor/proxy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/proxy.h"
#include "supervisor/backend_ops.h"
#include "supervisor/child.h"
#include "supervisor/ports.h"
#include "supervisor/streams.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"

#define TOO_SLOW " was too slow to take all that the command sent last"

enum {
	KNOWN_CLIENTS = 1024 /* as many as the proxy serves at once */
};

/* Who made the latest connections to the proxy, in a ring. */
struct proxy_clients {
	size_t count;
	struct proxy_client {
		unsigned int port;
		int64_t command;
		char program[32];
	} ring[KNOWN_CLIENTS];
};

static _Noreturn void become_proxy(const struct sandbox_plan *plan, int channel)
{
	struct strv argv = {0};

	/* Signals stay blocked, and the proxy ends when the channel does. */
	setsid();
	streams_release(false);
	if (strv_add_all(&argv, (const char *const[]){PROXY_PROGRAM, plan->version, NULL}) &&
	    strv_add_all(&argv, strv_items(&plan->hosts)) && chdir("/") == 0 &&
	    dup2(channel, CHANNEL_FD) == CHANNEL_FD && platform_close_from(CHANNEL_FD + 1))
		execve(plan->proxy, argv.items, (char *const *)strv_items(&plan->upstream));
	_exit(1);
}

/* 127.0.0.1, mapped to IPv6. */
static const struct in6_addr own_address = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

/* Closes the socket, which may be -1 after a failure to make it. */
static bool send_socket(int channel, const struct message *message, int fd)
{
	AUTO_FD sent = fd;

	return sent >= 0 && channel_send_fd(channel, message, sent);
}

bool proxy_hand_over(const struct run *run, const struct message *message, int fd)
{
	return send_socket(run->proxy.socket, message, fd);
}

static bool listen_on_host(struct run *run)
{
	const bool redirects = run->ops->redirects_to_proxy;
	const struct message message = {.type = MESSAGE_PROXY_SOCKET, .value = redirects};
	unsigned int port = 0;
	const int fd = listener_open(-1, &own_address, &port);

	run->plan.proxy_port = port;
	return proxy_hand_over(run, &message, fd) &&
	       (redirects || proxy_set_variables(&run->command.plan.env, port, true));
}

/* The key that messages about the proxy name. */
static const char *key_of(const struct run *run)
{
	return run->plan.proxy_port ? "hosts" : "ports";
}

/*
 * The proxy can load while init builds the mounts, if nothing is sent to it before. Under the
 * broker the command then waits at its first call, which the supervisor answers only later.
 */
static bool starts_beside_init(const struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;

	return plan->proxy && plan->access.namespaces && plan->access.broker &&
	       !plan->has_credentials && !plan->ports.count;
}

static int await_ready(const struct run *run, sbx_error **err)
{
	/* Once init has been forked, signals are caught. */
	do {
		if (channel_await(run->proxy.socket, &(struct message){0}))
			return 0;
	} while (errno == EINTR);
	return error_set(err, SBX_EHELPER, "%s: %s did not start, or is of another release",
			 key_of(run), run->plan.proxy);
}

int proxy_finish_start(const struct run *run, sbx_error **err)
{
	return starts_beside_init(run) ? await_ready(run, err) : 0;
}

int proxy_start(struct run *run, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;

	if (!plan->proxy)
		return 0;
	run_debug(run, "start %s", plan->proxy);
	if (child_start(&run->proxy, CHANNEL_TYPE) < 0)
		return error_errno(err, SBX_ESETUP, "%s: cannot start a process", key_of(run));
	if (run->proxy.pid == 0)
		become_proxy(plan, run->proxy.socket);
	TRY(starts_beside_init(run) ? 0 : await_ready(run, err));
	if (plan->proxy_port && !plan->access.namespaces && !listen_on_host(run))
		return error_errno(err, SBX_ESETUP, "hosts: cannot open the proxy's port");
	return 0;
}

int proxy_listen_inside(const struct run *run, sbx_error **err)
{
	struct message message = {.type = MESSAGE_PROXY_SOCKET};
	struct in6_addr addresses[2];
	struct destination entry;

	if (!run->plan.proxy_port || !run->plan.access.namespaces)
		return 0;
	if (!send_socket(run->command.channel, &message,
			 listener_open(-1, &own_address, &(unsigned int){PROXY_PORT})))
		return error_errno(err, SBX_ESETUP, "hosts: cannot open the proxy's port");
	for (const char *const *text = strv_items(&run->plan.hosts); *text; text++) {
		if (!destination_parse(*text, &entry) || !entry.port ||
		    !destination_is_loopback(&entry))
			continue;
		run_debug(run, "forward %s to the host", *text);
		snprintf(message.text, sizeof(message.text), "%s", *text);
		/* Two entries may name one place, and a kernel may lack IPv6. */
		for (int i = destination_addresses(&entry, addresses); i-- > 0;)
			if (!send_socket(run->command.channel, &message,
					 listener_open(-1, &addresses[i], &entry.port)) &&
			    errno != EADDRINUSE && errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT)
				return error_errno(err, SBX_ESETUP, "hosts: cannot open %s", *text);
	}
	return 0;
}

void proxy_track(struct run *run, unsigned int port, const struct attempt *attempt)
{
	if (!run->proxy_clients && !(run->proxy_clients = calloc(1, sizeof(*run->proxy_clients))))
		return;
	struct proxy_client *client =
		&run->proxy_clients->ring[run->proxy_clients->count++ % KNOWN_CLIENTS];

	*client = (struct proxy_client){.port = port, .command = attempt->command};
	snprintf(client->program, sizeof(client->program), "%s",
		 attempt->program ? attempt->program : "");
}

static struct attempt attempt_of(const struct run *run, unsigned int port)
{
	const struct proxy_clients *clients = run->proxy_clients;

	for (size_t age = 1; clients && age <= clients->count && age <= KNOWN_CLIENTS; age++) {
		const struct proxy_client *client =
			&clients->ring[(clients->count - age) % KNOWN_CLIENTS];

		if (client->port == port)
			return (struct attempt){.program =
							*client->program ? client->program : NULL,
						.command = client->command};
	}
	return (struct attempt){0};
}

bool proxy_announce(const struct run *run, unsigned int port, const char *destination)
{
	struct message message = {.type = MESSAGE_CLIENT, .value = (int)port};

	snprintf(message.text, sizeof(message.text), "%s", destination);
	return channel_send(run->proxy.socket, &message);
}

/* A connection that the proxy would refuse. */
struct proxy_waiter {
	int socket; /* closing it is a no */
	int64_t command, question;
	const char *settled;
	char program[32];
	char text[sizeof((struct message){0}.text)]; /* as in MESSAGE_DENIED */
};

static void refuse_or_ask(struct run *run, struct proxy_waiter waiter)
{
	struct proxy_waiter *waiters =
		array_grow(run->proxy_waiters, run->proxy_waiter_count, sizeof(waiter));
	struct question_wait wait = {.settled = waiter.settled};
	const struct attempt attempt = {*waiter.program ? waiter.program : NULL,
					.command = waiter.command,
					.wait = waiters && waiter.socket >= 0 ? &wait : NULL};
	char text[sizeof(waiter.text)], *grant = memcpy(text, waiter.text, sizeof(text));
	const char *target = strsep(&grant, " ");

	if (waiters)
		run->proxy_waiters = waiters;
	denial_log_other(run_denials(run, &attempt), &attempt, SBX_OP_NETWORK, target,
			 "hosts: no entry covers it", grant);
	waiter.question = wait.question;
	waiter.settled = NULL;
	if (waiters && wait.question)
		waiters[run->proxy_waiter_count++] = waiter;
	else
		fd_close(&waiter.socket);
}

/* Takes the oldest connection that waits for the question, and lets it through if it is listed. */
static bool resume_one(struct run *run, int64_t question, const struct strv *hosts, bool is_asker)
{
	struct proxy_waiter *waiters = run->proxy_waiters;
	struct destination needed;
	size_t at = 0;

	while (at < run->proxy_waiter_count && waiters[at].question != question)
		at++;
	if (at == run->proxy_waiter_count)
		return false;
	struct proxy_waiter waiter = waiters[at];
	const char *grant = strchr(waiter.text, ' ') + 1;

	memmove(waiters + at, waiters + at + 1, (--run->proxy_waiter_count - at) * sizeof(waiter));
	if (destination_parse(grant + strlen("hosts="), &needed) &&
	    hosts_find(strv_items(hosts), &needed)) {
		channel_send(waiter.socket, &(struct message){.type = MESSAGE_ALLOW});
		fd_close(&waiter.socket);
	} else {
		waiter.settled = is_asker ? grant : NULL;
		refuse_or_ask(run, waiter);
	}
	return true;
}

void proxy_resume_asker(struct run *run, int64_t question, const struct widening *answer)
{
	resume_one(run, question, answer->hosts.count ? &answer->hosts : &run->plan.hosts, true);
}

void proxy_resume(struct run *run, int64_t question)
{
	while (resume_one(run, question, &run->plan.hosts, false))
		;
}

/* False once the proxy has hung up. */
static bool hear_proxy(struct run *run)
{
	struct message message;
	/* More than can be queued, and few enough that a flood cannot hold up the deadlines. */
	int left = 1024, got = 0, fd;

	while (left-- && (got = channel_receive(run->proxy.socket, &message, &fd)) > 0) {
		AUTO_FD asker = fd;

		if (message.type == MESSAGE_WARNING) {
			run_warn(run, message.text);
			continue;
		}
		if (message.type == MESSAGE_DIAL) {
			if (asker >= 0)
				ports_serve_dial(run, &message, asker);
			continue;
		}
		const struct attempt attempt = attempt_of(run, (unsigned int)message.value);
		struct proxy_waiter waiter = {fd_take(&asker), .command = attempt.command};

		snprintf(waiter.program, sizeof(waiter.program), "%s",
			 attempt.program ? attempt.program : "");
		memcpy(waiter.text, message.text, sizeof(waiter.text));
		refuse_or_ask(run, waiter);
	}
	return got >= 0;
}

void proxy_receive(struct run *run)
{
	if (run->proxy.socket < 0 || hear_proxy(run))
		return;
	strv_addf(&run->command.report.warning, "%s: " PROXY_PROGRAM " died during the run",
		  key_of(run));
	fd_close(&run->proxy.socket);
}

void proxy_stop(struct run *run)
{
	const int64_t deadline = clock_after(PROXY_DRAIN_MS);
	struct pollfd proxy = {run->proxy.socket, POLLIN, 0};

	/* The proxy hangs up once it has passed on what the command wrote last. */
	if (proxy.fd >= 0 && hear_proxy(run))
		shutdown(proxy.fd, SHUT_WR);
	while (proxy.fd >= 0 && clock_now() < deadline &&
	       poll(&proxy, 1, clock_poll_timeout(deadline)) != 0 && hear_proxy(run))
		;
	if (proxy.fd >= 0 && clock_now() >= deadline)
		run_warn(run,
			 run->port_count ? "ports: a peer" TOO_SLOW : "hosts: a server" TOO_SLOW);
	child_dismiss(&run->proxy);
	free(run->proxy_clients);
	run->proxy_clients = NULL;
}
