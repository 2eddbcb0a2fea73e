/* Sending for the caller. Whether a message has an address is in its memory, so all come here. */
#include <netinet/udp.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/i386.h"
#include "util/array.h"
#include "util/clock.h"

enum {
	MOST_CONTROL = 8192,
	MOST_UDP_IPV4 = 65507,
	MOST_UDP_IPV6 = 65527,
	MOST_STREAM = 1 << 30,
	CHUNK = 128 << 10,
	TURN_MS = 10,
	ANY_TYPE = -1,
};

struct sending {
	struct sock sock;
	int flags;
	struct address to;
	struct iovec parts[IOV_MAX]; /* in the caller's memory */
	size_t part_count, total, sent;
	_Alignas(struct cmsghdr) char control[MOST_CONTROL];
	size_t control_length;
	bool has_credentials;
};

/* Other kinds may hold a route, or pointers and descriptors that would be taken for ours. */
static const int plain_controls[][2] = {
	{SOL_SOCKET, SO_TIMESTAMPING},
	{SOL_SOCKET, SCM_TXTIME},
	{SOL_IP, IP_TOS},
	{SOL_IP, IP_TTL},
	{SOL_IP, IP_PKTINFO},
	{SOL_IPV6, IPV6_TCLASS},
	{SOL_IPV6, IPV6_HOPLIMIT},
	{SOL_IPV6, IPV6_DONTFRAG},
	{SOL_IPV6, IPV6_PKTINFO},
	{SOL_UDP, ANY_TYPE},
	{IPPROTO_SCTP, ANY_TYPE},
	{SOL_TLS, ANY_TYPE},
	{SOL_ALG, ANY_TYPE},
};

static int take_descriptors(struct notification *notif, unsigned char *data, size_t length)
{
	for (int fd; length >= sizeof(fd); data += sizeof(fd), length -= sizeof(fd)) {
		memcpy(&fd, data, sizeof(fd));
		fd = caller_take(notif, fd);
		if (fd < 0)
			return errno;
		memcpy(data, &fd, sizeof(fd));
	}
	return 0;
}

static int adapt_control(struct notification *notif, struct sending *s, struct cmsghdr *header)
{
	const int level = header->cmsg_level, type = header->cmsg_type;
	const size_t length = header->cmsg_len - CMSG_LEN(0);
	unsigned char *data = CMSG_DATA(header);

	if (level == SOL_SOCKET && type == SCM_RIGHTS)
		return take_descriptors(notif, data, length);
	if (level == SOL_SOCKET && type == SCM_CREDENTIALS && length == sizeof(struct ucred)) {
		memcpy(data, &(struct ucred){getpid(), getuid(), getgid()}, length);
		s->has_credentials = true;
		return 0;
	}
	/* These two name an interface, which would outrank the one that the socket is tied to. */
	if (loopback_governs(notif, &s->sock) && level == SOL_IP && type == IP_PKTINFO &&
	    length >= sizeof(struct in_pktinfo))
		memset(data + offsetof(struct in_pktinfo, ipi_ifindex), 0, sizeof(int));
	if (loopback_governs(notif, &s->sock) && level == SOL_IPV6 && type == IPV6_PKTINFO &&
	    length >= sizeof(struct in6_pktinfo))
		memset(data + offsetof(struct in6_pktinfo, ipi6_ifindex), 0, sizeof(int));
	for (size_t i = 0; i < ARRAY_SIZE(plain_controls); i++)
		if (level == plain_controls[i][0] &&
		    (plain_controls[i][1] == ANY_TYPE || type == plain_controls[i][1]))
			return 0;
	return EINVAL;
}

/* Steps through the headers exactly as the kernel will. */
static int read_control(struct notification *notif, const struct msghdr *message, struct sending *s)
{
	struct cmsghdr *header;

	s->control_length = sizeof(s->control);
	TRY_ERRNO(notif_read_control(notif, message, s->control, &s->control_length));
	for (size_t at = 0; at + sizeof(*header) <= s->control_length;
	     at += CMSG_ALIGN(header->cmsg_len)) {
		header = (void *)(s->control + at);
		if (header->cmsg_len < sizeof(*header) || header->cmsg_len > s->control_length - at)
			return EINVAL;
		TRY_ERRNO(adapt_control(notif, s, header));
	}
	return 0;
}

static int read_message(struct notification *notif, struct sending *s)
{
	struct msghdr message;

	if (notif_has_arg(notif, 'b')) {
		s->parts[0] = (struct iovec){(void *)(uintptr_t)notif_arg(notif, 'b'),
					     notif_arg(notif, 'n')};
		s->part_count = 1;
		s->control_length = 0;
		return address_read(notif, notif_arg(notif, 'a'), notif_arg(notif, 'l'), &s->to);
	}
	if (!notif_read_message(notif, notif_arg(notif, 'a'), &message))
		return EFAULT;
	s->part_count = message.msg_iovlen;
	if (s->part_count > IOV_MAX)
		return EMSGSIZE;
	if (!notif_read_parts(notif, (uintptr_t)message.msg_iov, 0, s->parts, s->part_count))
		return EFAULT;
	TRY_ERRNO(address_read(notif, (uintptr_t)message.msg_name,
			       message.msg_name ? message.msg_namelen : 0, &s->to));
	return read_control(notif, &message, s);
}

/* Copies the bytes that follow those that were sent. */
static bool gather(const struct notification *notif, const struct sending *s, char *bytes,
		   size_t length)
{
	size_t skip = s->sent;

	for (const struct iovec *part = s->parts; length; part++) {
		size_t skipped = skip < part->iov_len ? skip : part->iov_len;
		size_t step = part->iov_len - skipped < length ? part->iov_len - skipped : length;

		if (step && !notif_read(notif, (uintptr_t)part->iov_base + skipped, bytes, step))
			return false;
		skip -= skipped;
		bytes += step;
		length -= step;
	}
	return notif_is_live(notif);
}

/* Does to a UDP socket what sending would: the first datagram gives it a port. */
static int drop_datagram(struct sending *s)
{
	const struct address any = {.any.sa_family = (sa_family_t)s->sock.domain};

	if (s->total > (s->to.any.sa_family == AF_INET ? MOST_UDP_IPV4 : MOST_UDP_IPV6))
		return EMSGSIZE;
	/* This fails if it is bound already. */
	(void)!bind(s->sock.fd, &any.any, sizeof(any.ipv6));
	s->sent = s->total;
	return 0;
}

static int send_some(struct notification *notif, struct sending *s)
{
	struct iovec data = {net_state(notif->run)->payload, s->total - s->sent};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};

	if (s->sock.type == SOCK_STREAM && data.iov_len > CHUNK)
		data.iov_len = CHUNK;
	if (data.iov_len > NET_MOST_DATAGRAM)
		return EMSGSIZE;
	if (!gather(notif, s, data.iov_base, data.iov_len))
		return EFAULT;
	if (s->to.is_closed)
		return drop_datagram(s);
	if (!s->sent) {
		message.msg_name = s->to.length ? &s->to.any : NULL;
		message.msg_namelen = s->to.length;
		message.msg_control = s->control_length ? s->control : NULL;
		message.msg_controllen = s->control_length;
	}
	const ssize_t sent = sendmsg(s->sock.fd, &message, s->flags | MSG_NOSIGNAL);
	if (sent < 0)
		return errno;
	s->flags &= ~MSG_FASTOPEN;
	s->sent += (size_t)sent;
	return (size_t)sent < data.iov_len ? EINTR : 0;
}

static int try_sending(struct notification *notif, void *job)
{
	struct sending *s = job;
	const bool waits = !(s->flags & MSG_DONTWAIT) && !(fcntl(s->sock.fd, F_GETFL) & O_NONBLOCK);
	const int64_t turn_ends = clock_after(TURN_MS);
	int error;

	do
		error = send_some(notif, s);
	while (!error && s->sent < s->total && clock_now() < turn_ends);
	if (error == EPIPE && !s->sent && s->sock.type == SOCK_STREAM && !(s->flags & MSG_NOSIGNAL))
		caller_signal(notif, SIGPIPE);
	if (error && !s->sent)
		return error;
	notif->value = (int64_t)s->sent;
	/* Of several messages we send the first, and the caller has to ask again for the rest. */
	if (notif_has_arg(notif, 'c')) {
		notif->value = 1;
		caller_write(notif, notif_arg(notif, 'a') + notif_sent_offset(notif),
			     &(unsigned int){(unsigned int)s->sent}, sizeof(unsigned int));
	}
	return waits && s->sent < s->total && (!error || error == EINTR) ? EINTR : ANSWER_DONE;
}

int send_message(struct notification *notif)
{
	struct sending s;

	s.flags = (int)notif_arg(notif, 'f');
	s.total = s.sent = 0;
	s.has_credentials = false;
	if (notif_has_arg(notif, 'c') && !(unsigned int)notif_arg(notif, 'c'))
		return ANSWER_DONE;
	/* The kernel would go on reading our buffer. On this error programs send a copy. */
	if (s.flags & MSG_ZEROCOPY)
		return ENOBUFS;
	TRY_ERRNO(sock_take(notif, &s.sock));
	TRY_ERRNO(read_message(notif, &s));
	/* The kernel ignores or rejects the address of a message on a connection. */
	if (s.to.length && (!sock_is_connection(&s.sock) || (s.flags & MSG_FASTOPEN)))
		TRY_ERRNO(destination_permit(notif, &s.sock, &s.to));
	notif->cleared |= !s.to.length;
	TRY_ERRNO(sender_let_caller(notif, &s.sock, s.has_credentials));
	for (size_t i = 0; i < s.part_count; i++)
		s.total += s.parts[i].iov_len < MOST_STREAM - s.total ? s.parts[i].iov_len
								      : MOST_STREAM - s.total;
	const bool unnamed = s.sock.type == SOCK_DGRAM && abstract_is_unnamed(&s.sock);
	const int error = wait_for(notif, try_sending, &s, s.sock.fd);
	if (unnamed)
		abstract_track(notif->run, &s.sock);
	return error;
}
