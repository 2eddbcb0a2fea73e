/* Working out where a call on a socket is headed. The kernel decides; this only reports. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/net/net.h"
#include "backend/linux/i386.h"
#include "backend/linux/state.h"
#include "supervisor/ports.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/identity.h"

enum {
	MOST_NAMES = 1024,
	FRESH_MS = 1000
};

static bool is_own_socket(const struct notification *notif, const struct resolved *place)
{
	const uint64_t first_bound = in_nanoseconds(linux_state(notif->run)->observer.first_bound);

	if (notif->conditions & FILTER_BROKER)
		return own_holds(notif->run, &place->st);
	return first_bound && in_nanoseconds(place->st.st_mtim) >= first_bound &&
	       access_decide(&notif->run->tree, ACT_WRITE, place->path).allowed;
}

static void see_named(struct notification *notif, const char *path, bool binds)
{
	struct timespec *first_bound = &linux_state(notif->run)->observer.first_bound;
	struct resolved place;

	if (binds && !first_bound->tv_sec)
		clock_gettime(CLOCK_REALTIME_COARSE, first_bound);
	if (notif_resolve(notif, AT_FDCWD, path, !binds, &place) &&
	    (binds || !is_own_socket(notif, &place)))
		observe_place(notif, binds ? ACT_CREATE : ACT_CONNECT, &place);
}

static bool host_has_abstract(const char *name)
{
	FILE *table = fopen("/proc/net/unix", "re");
	bool found = false;
	char line[256];

	while (table && !found && fgets(line, sizeof(line), table)) {
		const char *listed = strstr(line, " @");

		line[strcspn(line, "\n")] = '\0';
		found = listed && strcmp(listed + 1, name) == 0;
	}
	if (table)
		fclose(table);
	return found;
}

static void see_abstract(struct notification *notif, char *name, size_t length, bool binds)
{
	const struct sandbox_plan *plan = &notif->run->plan;
	struct strv *own_names = &linux_state(notif->run)->observer.own_names;
	struct attempt attempt;

	/* As the kernel's table spells it. */
	for (size_t i = 0; i < length; i++)
		if (!name[i])
			name[i] = '@';
	if (strings_find(strv_items(own_names), name) >= 0)
		return;
	if (binds && own_names->count < MOST_NAMES)
		strv_add(own_names, name);
	if (!binds &&
	    (plan->access.landlock_abi >= ABI_SCOPES || plan->access.broker ||
	     (plan->access.namespaces && !plan->network)) &&
	    host_has_abstract(name) && notif_attempt(notif, &attempt))
		denial_log_other(run_denials(notif->run, &attempt), &attempt, SBX_OP_SOCKET, name,
				 "the host's abstract sockets are out of reach", NULL);
}

/* The tables are slow to read, and a client of the command's own server asks again and again. */
static bool host_serves(struct observer *observer, const struct endpoint *endpoint)
{
	struct unserved *known = &observer->unserved[endpoint->port % OBSERVER_PORTS];

	if (known->endpoint.port == endpoint->port &&
	    known->endpoint.datagram == endpoint->datagram &&
	    IN6_ARE_ADDR_EQUAL(&known->endpoint.address, &endpoint->address) &&
	    clock_now() < known->until)
		return false;
	if (endpoint_is_served(endpoint, "/proc/net"))
		return true;
	*known = (struct unserved){*endpoint, clock_after(FRESH_MS)};
	return false;
}

static bool local_is_cut_off(const struct notification *notif, const struct endpoint *endpoint)
{
	if (notif->run->plan.loopback == LOOPBACK_NONE)
		return true;
	/* What the host has at a published port may be our own listener. */
	if (!endpoint->datagram && ports_is_published(notif->run, endpoint->port))
		return false;
	/* A container's resolver is reached by address translation, and is in no table. */
	if (endpoint->port != DNS_PORT &&
	    !host_serves(&linux_state(notif->run)->observer, endpoint))
		return false;
	if (notif->conditions & FILTER_LOOPBACK)
		return !loopback_is_own(notif->run, endpoint);
	return !endpoint_is_served(endpoint, task_path((pid_t)notif->request.pid, "net").text);
}

static bool host_owns(struct address *address, socklen_t length)
{
	AUTO_FD fd = fd_socket(address->any.sa_family, SOCK_DGRAM);

	address->ipv4.sin_port = 0;
	return fd >= 0 && bind(fd, &address->any, length) == 0;
}

static void see_internet(struct notification *notif, struct address *address, socklen_t length,
			 bool binds)
{
	struct endpoint endpoint = {.port = ntohs(address->ipv4.sin_port)};
	struct attempt attempt;

	address_from_socket(&address->any, &endpoint.address);
	endpoint.datagram =
		task_has_socket((pid_t)notif->request.pid, (int)notif_arg(notif, 'F'), "UDP");
	const bool is_local = address_is_local(&endpoint.address);
	/* Connecting to port 0 only asks for a route, as getaddrinfo() does to sort its answers. */
	const bool refused =
		binds ? !is_local && host_owns(address, length)
		      : endpoint.port && (!is_local || local_is_cut_off(notif, &endpoint));

	/* A socket that leads to our name server ignores the address. */
	if (!refused ||
	    task_has_socket((pid_t)notif->request.pid, (int)notif_arg(notif, 'F'), "UNIX") ||
	    !notif_attempt(notif, &attempt))
		return;
	struct denial_log *log = run_denials(notif->run, &attempt);
	const struct destination to =
		stand_in_destination(notif->run, &endpoint.address, endpoint.port);

	if (!binds && endpoint.datagram && endpoint.port == DNS_PORT)
		name_server_observe(notif, &attempt, &endpoint);
	else if (binds || is_local || endpoint.port == DNS_PORT ||
		 (endpoint.datagram && to.is_literal))
		denial_log_endpoint(log, &attempt, &endpoint);
	else if (endpoint.datagram)
		denial_log_network(log, &attempt, destination_spell(&to).text);
	else
		denial_log_destination(log, &attempt, &to);
}

void observe_socket(struct notification *notif)
{
	const size_t name_at = offsetof(struct sockaddr_un, sun_path);
	bool binds = notif->call->action == (SEE | DO_BIND);
	uint64_t where = notif_arg(notif, 'a');
	socklen_t length = (socklen_t)notif_arg(notif, 'l');
	struct address address;
	struct msghdr message;

	if (notif->call->action == (SEE | DO_SEND)) {
		if (!notif_read_message(notif, where, &message))
			return;
		where = (uintptr_t)message.msg_name;
		length = message.msg_namelen;
	}
	if (!where || length <= name_at || address_read(notif, where, length, &address) != 0)
		return;
	if (address.any.sa_family == AF_UNIX && address.bytes[name_at])
		see_named(notif, address.bytes + name_at, binds);
	else if (address.any.sa_family == AF_UNIX)
		see_abstract(notif, address.bytes + name_at, length - name_at, binds);
	else if (!notif->run->plan.network &&
		 (address.any.sa_family == AF_INET || address.any.sa_family == AF_INET6))
		see_internet(notif, &address, length, binds);
}
