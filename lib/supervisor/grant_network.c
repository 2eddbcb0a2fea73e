/*
 * Grants of `hosts` and `ports`. Each first makes its sockets, which is the step that can fail,
 * then is audited, and only then reaches the proxy and the plan.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "protocol/proxy.h"
#include "supervisor/grant.h"
#include "supervisor/ports.h"
#include "supervisor/proxy.h"
#include "supervisor/supervisor.h"
#include "util/clock.h"
#include "util/fd.h"

/* An unconnected socket of the sandbox's network namespace, which init makes. */
static int socket_inside(const struct run *run, int family)
{
	struct message message = {.type = MESSAGE_DIAL, .family = family};
	int ends[2], fd = -1, ready = 0;

	if (!fd_socketpair(CHANNEL_TYPE, ends))
		return -1;
	const bool sent = channel_send_fd(run->command.channel, &message, ends[1]);
	const int64_t deadline = clock_after(INIT_GRACE_MS);

	fd_close(&ends[1]);
	while (sent && ready <= 0 && clock_now() < deadline)
		ready = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, clock_poll_timeout(deadline));
	channel_receive(ends[0], &message, &fd);
	fd_close(&ends[0]);
	errno = ready > 0 ? EAFNOSUPPORT : ETIMEDOUT;
	return fd;
}

/* Makes a port of the sandbox's loopback lead to the host's. Without namespaces the broker does. */
static bool forward_port(const struct run *run, struct destination *entry, struct listeners *made)
{
	struct in6_addr addresses[2];

	if (!run->plan.access.namespaces) {
		const bool is_free = !run->ops->find_server(run, entry->port);

		errno = EADDRINUSE;
		return is_free;
	}
	for (int i = destination_addresses(entry, addresses); i-- > 0;) {
		const bool ipv4 = IN6_IS_ADDR_V4MAPPED(&addresses[i]);

		if (hosts_forwards(strv_items(&run->plan.hosts), &addresses[i], entry->port))
			continue;
		const int unbound = socket_inside(run, ipv4 ? AF_INET : AF_INET6);

		if (unbound >= 0)
			made->fd[i] = listener_open(unbound, &addresses[i], &entry->port);
		/* A kernel may lack IPv6. */
		if (made->fd[i] < 0 && (ipv4 || (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT)))
			return false;
	}
	return true;
}

static void drop_last(struct strv *entries)
{
	strv_remove(entries, entries->count - 1);
}

static int record(struct run *run, const struct widening *widening, struct strv *entries,
		  const char *text, sbx_error **err)
{
	if (!strv_add(entries, text))
		return error_nomem(err);
	const int rc = grant_audit(run, widening, err);

	if (rc < 0)
		drop_last(entries);
	return rc;
}

static int lose_proxy(const char *grant, struct strv *entries, sbx_error **err)
{
	drop_last(entries);
	return error_errno(err, SBX_EHELPER, "%s: cannot reach " PROXY_PROGRAM, grant);
}

static int grant_host(struct run *run, const struct widening *widening, const char *text,
		      sbx_error **err)
{
	const char *grant = widening->grant;
	struct message message = {.type = MESSAGE_ALLOW};
	struct strv *entries = &run->plan.hosts;
	struct destination entry;
	AUTO_LISTENERS(listeners);

	if (strings_find(strv_items(entries), text) >= 0)
		return grant_audit(run, widening, err);
	if (!destination_parse(text, &entry))
		return error_set(err, SBX_EINVAL, "%s: expected a name or an address", grant);
	if (!run->plan.proxy_port)
		return error_set(
			err, SBX_EUNSUPPORTED,
			"%s: when the sandbox started, a proxy variable of the host's was not "
			"of the form http://[USER:PASSWORD@]HOST[:PORT], and no other can be used",
			grant);
	if (entry.port && destination_is_loopback(&entry)) {
		if (entry.port == PROXY_PORT || ports_is_published(run, entry.port))
			return error_set(err, SBX_EPOLICY, "%s: that port of the loopback is %s",
					 grant,
					 entry.port == PROXY_PORT ? "the proxy's"
								  : "among the sandbox's ports");
		if (!forward_port(run, &entry, &listeners))
			return error_errno(err, SBX_ESETUP,
					   "%s: cannot open port %u of the sandbox", grant,
					   entry.port);
	}
	TRY(record(run, widening, entries, text, err));
	snprintf(message.text, sizeof(message.text), "%s", text);
	bool sent = channel_send(run->proxy.socket, &message);

	message.type = MESSAGE_PROXY_SOCKET;
	for (int i = 0; sent && i < 2; i++)
		sent = listeners.fd[i] < 0 ||
		       channel_send_fd(run->proxy.socket, &message, listeners.fd[i]);
	return sent ? 0 : lose_proxy(grant, entries, err);
}

static int grant_port(struct run *run, const struct widening *widening, const char *text,
		      sbx_error **err)
{
	const char *grant = widening->grant;
	struct published_port port;
	AUTO_LISTENERS(listeners);

	if (!published_port_parse(text, &port))
		return error_set(err, SBX_EINVAL, "%s: expected PORT or HOST_PORT:PORT", grant);
	if (published_port_is_listed(&run->plan, &port))
		return grant_audit(run, widening, err);
	const char *conflict = published_port_conflict(&run->plan, &port);

	if (conflict)
		return error_set(err, SBX_EPOLICY, "%s: %s", grant, conflict);
	TRY(ports_listen(run, &port, &listeners, err));
	TRY(record(run, widening, &run->plan.ports, text, err));
	if (!ports_hand_over(run, &port, &listeners))
		return lose_proxy(grant, &run->plan.ports, err);
	run->ports[run->port_count++] = port;
	return 0;
}

int grant_network(struct run *run, const struct widening *widening, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const char *grant = widening->grant;
	const bool into_container = run->ops->monitor && !widening->hosts.count;

	/* The server has the host's port already. */
	if (plan->network && !run->ops->monitor && !widening->hosts.count)
		return grant_audit(run, widening, err);
	if (!into_container && (!plan->access.grantable || plan->loopback != LOOPBACK_PRIVATE))
		return error_set(err, SBX_EUNSUPPORTED,
				 "%s: %s cannot change its network here once it has started", grant,
				 run->backend_name);
	if (run->proxy.socket < 0)
		return error_set(err, SBX_EHELPER, "%s: " PROXY_PROGRAM " %s", grant,
				 plan->proxy
					 ? "has died"
					 : "was not beside sbx-helper when the sandbox started");
	return widening->hosts.count ? grant_host(run, widening, widening->hosts.items[0], err)
				     : grant_port(run, widening, widening->ports.items[0], err);
}
