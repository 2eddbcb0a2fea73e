/*
 * The sandbox's name server, which asks no other. A socket that is headed for port 53 of any
 * address is replaced by one end of a pair, and we keep the other. That needs no port, namespace or
 * copy of the socket. Nor does it matter if the caller changes the address after we have read it,
 * since such a pair leads only here.
 */
#include <stdio.h>
#include <sys/epoll.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/i386.h"
#include "protocol/dns.h"

enum {
	LENGTH_BYTES = 2, /* before each message on a stream */
	MOST_AT_ONCE = 64
};

bool name_server_answers(const struct run *run)
{
	return (linux_state(run)->listener.conditions & FILTER_PROXY) &&
	       (run->plan.hosts.count || plan_asks(&run->plan));
}

static bool is_own_name(const struct run *run, const char *name)
{
	char own[256] = "";

	gethostname(own, sizeof(own) - 1);
	return strcasecmp(name, run->plan.hostname ? run->plan.hostname : own) == 0;
}

/* Reports a query that gets no answer. One that is not about an address needs the real server. */
static void report(struct run *run, const struct attempt *attempt, const struct endpoint *server,
		   struct dns_query *query)
{
	if (!run->plan.access.observe)
		return;
	if (query &&
	    (query->type == DNS_A || query->type == DNS_AAAA || query->type == DNS_HTTPS) &&
	    resolver_find_meant(run, &query->host) &&
	    !hosts_find(strv_items(&run->plan.hosts), &query->host))
		denial_log_destination(run_denials(run, attempt), attempt, &query->host);
	else
		denial_log_endpoint(run_denials(run, attempt), attempt, server);
}

void name_server_observe(struct notification *notif, const struct attempt *attempt,
			 const struct endpoint *server)
{
	struct iovec part = {(void *)(uintptr_t)notif_arg(notif, 'b'), notif_arg(notif, 'n')};
	unsigned char bytes[DNS_MOST_MESSAGE];
	struct dns_query query;
	struct msghdr message;

	if (notif->call->action == (SEE | DO_SEND) &&
	    notif_read_message(notif, notif_arg(notif, 'a'), &message) && message.msg_iovlen)
		notif_read_parts(notif, (uintptr_t)message.msg_iov, 0, &part, 1);
	const size_t length = part.iov_len < sizeof(bytes) ? part.iov_len : sizeof(bytes);
	const bool is_query = length &&
			      notif_read(notif, (uintptr_t)part.iov_base, bytes, length) &&
			      dns_parse(bytes, length, &query);

	report(notif->run, attempt, server, is_query ? &query : NULL);
}

static size_t answer(const struct run *run, unsigned char *message, struct dns_query *query)
{
	struct destination *host = &query->host;
	struct in6_addr addresses[2];

	if (destination_addresses(host, addresses))
		return dns_answer(message, query, DNS_NO_ERROR, addresses);
	/* A program looks its own machine up to bind the address, which a stand-in would break. */
	if (query->type == DNS_PTR || !resolver_find_meant(run, host) ||
	    (is_own_name(run, host->name) && !hosts_find(strv_items(&run->plan.hosts), host)))
		return dns_answer(message, query, DNS_NO_SUCH_NAME, NULL);
	addresses[0] = stand_in_for(run, host);
	return dns_answer(message, query, DNS_NO_ERROR, addresses);
}

static void hang_up(struct net_state *net, struct resolver *resolver)
{
	/* A child of ours may hold a copy, which would keep it in the set. */
	epoll_ctl(net->resolver_epoll, EPOLL_CTL_DEL, resolver->fd, NULL);
	close(resolver->fd);
	resolver->fd = 0;
}

/* False if there is nothing more to do for now. */
static bool serve_query(struct run *run, struct resolver *resolver)
{
	const struct attempt attempt = {*resolver->program ? resolver->program : NULL,
					.command = resolver->command};
	const size_t start = resolver->server.datagram ? 0 : LENGTH_BYTES;
	unsigned char bytes[LENGTH_BYTES + DNS_MOST_MESSAGE] = {0};
	const ssize_t got =
		recv(resolver->fd, bytes, start + DNS_MOST_MESSAGE, MSG_PEEK | MSG_DONTWAIT);
	size_t length = start ? (size_t)bytes[0] << 8 | bytes[1] : (size_t)got;
	struct dns_query query;

	if (got < 0 ? errno == EAGAIN
		    : got && length <= DNS_MOST_MESSAGE && (size_t)got < start + length)
		return false;
	const bool is_query =
		got > 0 && length <= DNS_MOST_MESSAGE && dns_parse(bytes + start, length, &query);
	const bool is_answered = is_query && name_server_answers(run);

	if (got > 0 && (!is_answered || (query.type != DNS_A && query.type != DNS_AAAA &&
					 query.type != DNS_HTTPS && query.type != DNS_PTR)))
		report(run, &attempt, &resolver->server, is_query ? &query : NULL);
	if (is_answered && recv(resolver->fd, bytes, start + length, MSG_DONTWAIT) > 0) {
		length = answer(run, bytes + start, &query);
		memcpy(bytes, &(uint16_t){htons((uint16_t)length)}, start);
		if (send(resolver->fd, bytes, start + length, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
			return true;
	}
	/* With the query unread this is a reset, so the look-up fails at once. */
	hang_up(net_state(run), resolver);
	return false;
}

static bool watch(const struct net_state *net, struct resolver *resolver, int operation)
{
	/* By the edge, since part of a query stays in a stream until the rest has come. */
	struct epoll_event event = {EPOLLIN | EPOLLET, {.ptr = resolver}};

	return epoll_ctl(net->resolver_epoll, operation, resolver->fd, &event) == 0;
}

int name_server_fd(const struct run *run)
{
	return net_state(run)->resolver_epoll > 0 ? net_state(run)->resolver_epoll : -1;
}

void name_server_serve(struct run *run)
{
	struct epoll_event events[MOST_AT_ONCE];

	for (int i = epoll_wait(name_server_fd(run), events, MOST_AT_ONCE, 0); i-- > 0;)
		if (serve_query(run, events[i].data.ptr))
			watch(net_state(run), events[i].data.ptr, EPOLL_CTL_MOD);
}

/* A free place, or else each in turn is taken from a socket that has been left open. */
static struct resolver *find_place(struct net_state *net)
{
	for (size_t i = 0; i < NET_MOST_RESOLVERS; i++)
		if (!net->resolvers[i].fd)
			return &net->resolvers[i];
	struct resolver *taken = &net->resolvers[net->resolvers_taken++ % NET_MOST_RESOLVERS];

	hang_up(net, taken);
	return taken;
}

static bool replace_socket(struct notification *notif, const struct address *to, bool datagram)
{
	struct net_state *net = net_state(notif->run);
	const int number = (int)notif_arg(notif, 'F');
	struct attempt attempt;
	char file[32];
	int ends[2];

	snprintf(file, sizeof(file), "fdinfo/%d", number);
	const int64_t flags = caller_number(notif, file, "flags:", 8);
	/* SOCK_SEQPACKET keeps messages apart as datagrams do, but ignores their addresses. */
	const int type = (datagram ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_CLOEXEC |
			 (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0);

	if (net->resolver_epoll <= 0)
		net->resolver_epoll = fd_lift(epoll_create1(EPOLL_CLOEXEC));
	if (flags < 0 || !notif_attempt(notif, &attempt) || socketpair(AF_UNIX, type, 0, ends) < 0)
		return false;
	struct resolver *resolver = find_place(net);

	*resolver = (struct resolver){.fd = ends[0],
				      .server = {.port = DNS_PORT, .datagram = datagram},
				      .command = attempt.command};
	address_from_socket(&to->any, &resolver->server.address);
	snprintf(resolver->program, sizeof(resolver->program), "%s",
		 attempt.program ? attempt.program : "");
	notif_hold(notif, ends[1]);
	if (!watch(net, resolver, EPOLL_CTL_ADD) ||
	    caller_replace(notif, ends[1], number, flags & O_CLOEXEC) != 0) {
		hang_up(net, resolver);
		return false;
	}
	apparent_track(notif->run, ends[1], to, true);
	return true;
}

int name_server_intercept(struct notification *notif)
{
	const bool connects = notif->call->action == EMULATE_DNS_CONNECT;
	const bool answers = name_server_answers(notif->run);
	const pid_t caller = (pid_t)notif->request.pid;
	const int number = (int)notif_arg(notif, 'F');
	struct msghdr message = {(void *)(uintptr_t)notif_arg(notif, 'a'),
				 .msg_namelen = (socklen_t)notif_arg(notif, 'l')};
	struct address to;

	/* A query that comes with its address is there for the observer to read. */
	if ((!connects && !answers) ||
	    (!notif_has_arg(notif, 'l') &&
	     !notif_read_message(notif, notif_arg(notif, 'a'), &message)) ||
	    !message.msg_name ||
	    address_read(notif, (uintptr_t)message.msg_name, message.msg_namelen, &to) != 0 ||
	    (to.any.sa_family != AF_INET && to.any.sa_family != AF_INET6) ||
	    ntohs(to.ipv4.sin_port) != DNS_PORT)
		return ANSWER_CONTINUE;
	const bool datagram = task_has_socket(caller, number, "UDP");

	/* No answer is ever cut short. Other connections to that port mostly test the network. */
	if (!datagram &&
	    !(connects && answers && task_has_socket(caller, number, "TCP") && resolver_uses_tcp()))
		return ANSWER_CONTINUE;
	notif->cleared = replace_socket(notif, &to, datagram) && connects;
	return notif->cleared ? ANSWER_DONE : ANSWER_CONTINUE;
}
