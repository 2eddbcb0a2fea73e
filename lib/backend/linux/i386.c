/* Turning a call of 32-bit x86 into the native one. */
#include "backend/linux/i386.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>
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

/* The caller could change what we have read, so it makes the direct call instead. */
static int replace_packed(struct notification *notif, size_t count)
{
	struct substitute direct = {0};

	if (!read_packed(notif, count))
		return EFAULT;
	direct.data = notif->request.data;
	return substitute_ask(notif, &direct);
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
		return replace_packed(notif, call.packed);
	default:
		return ENOSYS;
	}
}
