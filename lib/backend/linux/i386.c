#include "backend/linux/i386.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/tracer/tracer.h"
#include "util/array.h"

bool i386_is(const struct seccomp_data *data)
{
	return data->arch == AUDIT_ARCH_I386;
}

/* The filter finds the same place, except that it notifies every ipc(). */
static unsigned int place_of(const struct seccomp_data *data)
{
	const uint32_t number = (uint32_t)data->nr, first = (uint32_t)data->args[0];
	/* The upper half of ipc()'s chooses a layout. */
	const uint32_t which = number == I386_IPC ? first & UINT16_MAX : first;

	if (number != I386_SOCKETCALL && number != I386_IPC)
		return number < I386_SOCKET_CALLS ? number : I386_CALLS;
	if (which >= I386_MOST_SUBCALLS)
		return I386_CALLS;
	return (number == I386_IPC ? I386_IPC_CALLS : I386_SOCKET_CALLS) + which;
}

bool i386_is_notified(const struct seccomp_data *data, unsigned int conditions)
{
	if ((conditions & FILTER_COMPLAINTS) &&
	    (data->nr == I386_WRITE || data->nr == I386_WRITEV) &&
	    (uint32_t)data->args[0] == STDERR_FILENO)
		return true;
	return data->nr == I386_IPC || call_i386_is_notified(place_of(data), conditions);
}

int i386_number(const struct seccomp_data *data, int native)
{
	for (unsigned int i = 0; i386_is(data) && i < I386_SOCKET_CALLS; i++)
		if (call_i386(i).native == native && call_i386(i).form == I386_SAME)
			return (int)i;
	return native;
}

/* A 64-bit program may leave anything in the upper halves, which the kernel ignores. */
static struct call_i386 renumber(struct seccomp_data *data)
{
	const struct call_i386 call = call_i386(place_of(data));

	data->nr = call.native;
	for (size_t i = 0; i < ARRAY_SIZE(data->args); i++)
		data->args[i] = (uint32_t)data->args[i];
	return call;
}

static bool read_packed(struct notification *notif, size_t count)
{
	struct seccomp_data *data = &notif->request.data;
	uint32_t words[ARRAY_SIZE(data->args)] = {0};

	if (!notif_read(notif, data->args[1], words, count * sizeof(*words)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		data->args[i] = words[i];
	return true;
}

bool i386_unpack(struct notification *notif)
{
	const struct call_i386 call = renumber(&notif->request.data);

	return call.packed ? read_packed(notif, call.packed) : call.form == I386_SAME;
}

static void widen_ids(struct seccomp_data *data, size_t first)
{
	for (size_t i = first; i < 3; i++)
		data->args[i] = (uint16_t)data->args[i] == UINT16_MAX ? UINT32_MAX
								      : (uint16_t)data->args[i];
}

int i386_translate(struct notification *notif)
{
	struct seccomp_data *data = &notif->request.data;
	const struct call_i386 call = renumber(data);

	switch (call.form) {
	case I386_SAME:
		if (data->nr == SYS_ioctl && data->args[1] == FS_IOC32_SETFLAGS)
			data->args[1] = FS_IOC_SETFLAGS;
		return 0;
	case I386_TIME64:
		notif->has_time64 = true;
		return 0;
	case I386_IDS16:
	case I386_OWNER16:
		widen_ids(data, call.form == I386_OWNER16);
		return 0;
	case I386_LENGTH32:
		data->args[1] = (uint64_t)(int32_t)data->args[1];
		return 0;
	case I386_LENGTH64:
		data->args[1] |= data->args[2] << 32;
		return 0;
	case I386_SHIFTED:
		memmove(data->args, data->args + 1, sizeof(data->args) - sizeof(*data->args));
		return 0;
	case I386_PACKED:
		/* The caller could change these in memory, so it makes the direct call instead. */
		if (!read_packed(notif, call.packed))
			return EFAULT;
		return substitute_ask(notif, &(struct substitute){.data = *data});
	default:
		return ENOSYS;
	}
}

/* In these structures, longs and pointers have 32 bits. */
struct message32 {
	uint32_t name, name_length, parts, part_count, control, control_length, flags;
};

/* Every form of a file's two times is an array of two or four longs. */
bool notif_read_times(const struct notification *notif, uint64_t address, void *times, size_t size)
{
	const size_t count = size / sizeof(int64_t), stride = notif->has_time64 ? 2 : 1;
	int32_t narrow[8];
	int64_t wide[4];

	if (!i386_is(&notif->request.data))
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
	if (i386_is(&notif->request.data)) {
		memmove(bytes + head + sizeof(int), bytes + head, body);
		memset(bytes + head + sizeof(int) + body, 0,
		       sizeof(*info) - head - sizeof(int) - body);
	}
	return true;
}

bool notif_read_message(const struct notification *notif, uint64_t address, struct msghdr *message)
{
	struct message32 narrow;

	if (!i386_is(&notif->request.data))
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
	const size_t size = i386_is(&notif->request.data) ? sizeof(narrow) : sizeof(*parts);

	if (count && !notif_read(notif, address + first * size, parts, count * size))
		return false;
	for (size_t i = count; i386_is(&notif->request.data) && i-- > 0;) {
		memcpy(narrow, (char *)parts + i * size, size);
		parts[i] = (struct iovec){(void *)(uintptr_t)narrow[0], narrow[1]};
	}
	return true;
}

static int widen_control(const struct notification *notif, uint64_t address, size_t length,
			 char *control, size_t room, size_t *used)
{
	struct {
		uint32_t length;
		int level, type;
	} narrow;

	*used = 0;
	for (size_t at = 0; at + sizeof(narrow) <= length; at += (narrow.length + 3) & ~3U) {
		if (!notif_read(notif, address + at, &narrow, sizeof(narrow)))
			return EFAULT;
		if (narrow.length < sizeof(narrow) || narrow.length > length - at)
			return EINVAL;
		const size_t size = narrow.length - sizeof(narrow);
		const struct cmsghdr header = {.cmsg_len = CMSG_LEN(size),
					       .cmsg_level = narrow.level,
					       .cmsg_type = narrow.type};
		if (CMSG_SPACE(size) > room - *used)
			return ENOBUFS;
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
	if (i386_is(&notif->request.data))
		return widen_control(notif, address, *length, control, room, length);
	return !*length || notif_read(notif, address, control, *length) ? 0 : EFAULT;
}

size_t notif_sent_offset(const struct notification *notif)
{
	return i386_is(&notif->request.data) ? sizeof(struct message32)
					     : offsetof(struct mmsghdr, msg_len);
}
