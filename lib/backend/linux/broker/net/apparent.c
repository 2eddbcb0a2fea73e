/*
 * Sockets that really lead to the proxy or the name server show the peer that the command asked
 * for. Resolvers drop an answer from any other address, and ssh records where it has been.
 */
#include <sys/uio.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/i386.h"
#include "protocol/dns.h"

void apparent_track(const struct run *run, int fd, const struct address *peer, bool is_replaced)
{
	struct net_state *net = net_state(run);
	struct stat st;

	if (fstat(fd, &st) == 0)
		net->apparent[net->apparent_count++ % NET_MOST_APPARENT] =
			(struct apparent_peer){st.st_ino, peer->ipv6, is_replaced};
}

static const struct apparent_peer *find(struct notification *notif)
{
	const struct net_state *net = net_state(notif->run);
	struct stat st;

	if (!net->apparent_count ||
	    fstat(caller_file(notif, (int)notif_arg(notif, 'F')), &st) < 0 || !S_ISSOCK(st.st_mode))
		return NULL;
	for (size_t age = 1; age <= net->apparent_count && age <= NET_MOST_APPARENT; age++) {
		const struct apparent_peer *peer =
			&net->apparent[(net->apparent_count - age) % NET_MOST_APPARENT];

		if (peer->inode == st.st_ino)
			return peer;
	}
	return NULL;
}

static int give_address(struct notification *notif, const struct sockaddr_in6 *address,
			uint64_t where, uint64_t length_at, bool with_length)
{
	const int length = address->sin6_family == AF_INET ? sizeof(struct sockaddr_in)
							   : sizeof(struct sockaddr_in6);
	int room;

	if (!notif_read(notif, length_at, &room, sizeof(room)))
		return EFAULT;
	if (room < 0)
		return EINVAL;
	TRY_ERRNO(caller_write(notif, where, address, (size_t)(room < length ? room : length)));
	return with_length ? caller_write(notif, length_at, &length, sizeof(length)) : 0;
}

int apparent_name(struct notification *notif)
{
	const struct apparent_peer *peer = find(notif);
	const bool is_own = notif->call->action == EMULATE_OWN_NAME;

	if (!peer || (is_own && !peer->is_replaced))
		return ANSWER_CONTINUE;
	struct address name = {.ipv6 = peer->address};

	if (is_own && name.any.sa_family == AF_INET)
		name.ipv4 = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	else if (is_own)
		name.ipv6 = (struct sockaddr_in6){AF_INET6, .sin6_addr = in6addr_loopback};
	return give_address(notif, &name.ipv6, notif_arg(notif, 'a'), notif_arg(notif, 'l'), true);
}

/* Makes a recvfrom() whose answer is waiting. */
static int receive(struct notification *notif, const struct apparent_peer *peer)
{
	const int fd = caller_take(notif, (int)notif_arg(notif, 'F'));
	const int flags = (int)notif_arg(notif, 'f') & MSG_PEEK;
	char bytes[DNS_MOST_MESSAGE];
	const size_t room =
		notif_arg(notif, 'n') < sizeof(bytes) ? notif_arg(notif, 'n') : sizeof(bytes);

	name_server_serve(notif->run);
	if (sock_option(fd, SO_TYPE) != SOCK_SEQPACKET)
		return ANSWER_CONTINUE;
	const ssize_t got = recv(fd, bytes, room, flags | MSG_DONTWAIT);

	if (got < 0)
		return errno == EAGAIN ? ANSWER_CONTINUE : errno;
	TRY_ERRNO(caller_write(notif, notif_arg(notif, 'b'), bytes, (size_t)got));
	notif->value = got;
	return give_address(notif, &peer->address, notif_arg(notif, 'a'), notif_arg(notif, 'l'),
			    true);
}

/*
 * For a pair the kernel stores no address but only its length of 0. So what we put there first
 * stays, and that is enough for the C libraries, which ignore the length.
 */
int apparent_sender(struct notification *notif)
{
	const struct apparent_peer *peer = find(notif);
	const uint64_t where = notif_arg(notif, 'a');
	struct msghdr message;

	if (!peer || !peer->is_replaced)
		return ANSWER_CONTINUE;
	if (notif_has_arg(notif, 'l')) {
		give_address(notif, &peer->address, where, notif_arg(notif, 'l'), false);
		return notif->conditions & FILTER_NO_GETFD ? ANSWER_CONTINUE : receive(notif, peer);
	}
	/* The length follows the pointer. */
	const size_t pointer = i386_is(&notif->request.data) ? sizeof(uint32_t) : sizeof(void *);

	if (notif_read_message(notif, where, &message) && message.msg_name)
		give_address(notif, &peer->address, (uintptr_t)message.msg_name, where + pointer,
			     false);
	return ANSWER_CONTINUE;
}
