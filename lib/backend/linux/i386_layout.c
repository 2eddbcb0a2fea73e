/* Reading the structures whose longs and pointers have 32 bits in a call of 32-bit x86. */
#include <errno.h>
#include <string.h>

#include "backend/linux/i386.h"

struct message32 {
	uint32_t name, name_length, parts, part_count, control, control_length, flags;
};

struct header32 {
	uint32_t length;
	int level, type;
};

static bool is_narrow(const struct notification *notif)
{
	return i386_is(&notif->request.data);
}

/* Every form of a file's two times is an array of two or four longs. */
bool notif_read_times(const struct notification *notif, uint64_t address, void *times, size_t size)
{
	const size_t count = size / sizeof(int64_t), stride = notif->has_time64 ? 2 : 1;
	int32_t narrow[8];
	int64_t wide[4];

	if (!is_narrow(notif))
		return notif_read(notif, address, times, size);
	if (!notif_read(notif, address, narrow, count * stride * sizeof(*narrow)))
		return false;
	/* With 64-bit seconds, the nanoseconds are followed by padding. */
	for (size_t i = 0; i < count; i++)
		if (notif->has_time64 && i % 2 == 0)
			memcpy(&wide[i], &narrow[2 * i], sizeof(*wide));
		else
			wide[i] = narrow[i * stride];
	memcpy(times, wide, size);
	return true;
}

bool notif_read_signal(const struct notification *notif, uint64_t address, siginfo_t *info)
{
	/* The sender and the value follow three ints, and natively some padding too. */
	const size_t head = 3 * sizeof(int), body = 3 * sizeof(int);
	char *bytes = (char *)info;

	if (!notif_read(notif, address, info, sizeof(*info)))
		return false;
	if (is_narrow(notif)) {
		memmove(bytes + head + sizeof(int), bytes + head, body);
		memset(bytes + head + sizeof(int) + body, 0,
		       sizeof(*info) - head - sizeof(int) - body);
	}
	return true;
}

bool notif_read_message(const struct notification *notif, uint64_t address, struct msghdr *message)
{
	struct message32 narrow;

	if (!is_narrow(notif))
		return notif_read(notif, address, message, sizeof(*message));
	if (!notif_read(notif, address, &narrow, sizeof(narrow)))
		return false;
	*message = (struct msghdr){.msg_name = (void *)(uintptr_t)narrow.name,
				   .msg_namelen = narrow.name_length,
				   .msg_iov = (void *)(uintptr_t)narrow.parts,
				   .msg_iovlen = narrow.part_count,
				   .msg_control = (void *)(uintptr_t)narrow.control,
				   .msg_controllen = narrow.control_length};
	return true;
}

bool notif_read_parts(const struct notification *notif, uint64_t address, size_t first,
		      struct iovec *parts, size_t count)
{
	uint32_t narrow[2];
	const size_t size = is_narrow(notif) ? sizeof(narrow) : sizeof(*parts);

	if (count && !notif_read(notif, address + first * size, parts, count * size))
		return false;
	for (size_t i = count; is_narrow(notif) && i-- > 0;) {
		memcpy(narrow, (char *)parts + i * size, size);
		parts[i] = (struct iovec){(void *)(uintptr_t)narrow[0], narrow[1]};
	}
	return true;
}

static int widen_control(const struct notification *notif, uint64_t address, size_t length,
			 char *control, size_t room, size_t *used)
{
	struct header32 narrow;

	*used = 0;
	for (size_t at = 0; at + sizeof(narrow) <= length; at += (narrow.length + 3) & ~3U) {
		struct cmsghdr header = {0};
		size_t size;

		if (!notif_read(notif, address + at, &narrow, sizeof(narrow)))
			return EFAULT;
		if (narrow.length < sizeof(narrow) || narrow.length > length - at)
			return EINVAL;
		size = narrow.length - sizeof(narrow);
		if (CMSG_SPACE(size) > room - *used)
			return ENOBUFS;
		header.cmsg_len = CMSG_LEN(size);
		header.cmsg_level = narrow.level;
		header.cmsg_type = narrow.type;
		memset(control + *used, 0, CMSG_SPACE(size));
		memcpy(control + *used, &header, sizeof(header));
		if (size && !notif_read(notif, address + at + sizeof(narrow),
					control + *used + CMSG_LEN(0), size))
			return EFAULT;
		*used += CMSG_SPACE(size);
	}
	return 0;
}

int notif_read_control(const struct notification *notif, const struct msghdr *message,
		       char *control, size_t *length)
{
	const uint64_t address = (uintptr_t)message->msg_control;
	const size_t room = *length;

	*length = message->msg_controllen;
	if (*length > room)
		return ENOBUFS;
	if (is_narrow(notif))
		return widen_control(notif, address, *length, control, room, length);
	return !*length || notif_read(notif, address, control, *length) ? 0 : EFAULT;
}

size_t notif_sent_offset(const struct notification *notif)
{
	return is_narrow(notif) ? sizeof(struct message32) : offsetof(struct mmsghdr, msg_len);
}
