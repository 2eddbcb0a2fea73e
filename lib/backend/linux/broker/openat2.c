/* Answering openat2(). */
#include "backend/linux/broker/openat2.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/i386.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"
#include "util/path.h"

enum {
	MOST_HOW = 4096,
	I386_LARGEFILE = 0100000,
	KNOWN_RESOLVE = 0x3f /* up to RESOLVE_CACHED */
};

static bool has_own_landlock;

int openat2_note_landlock(const struct run *run)
{
	static bool has_seen_one;

	/* A sandbox that is built ahead applies our own ruleset after its filter. */
	has_own_landlock |= has_seen_one || !run->ahead || run->plan.access.landlock_abi <= 0;
	has_seen_one = true;
	return ANSWER_CONTINUE;
}

/* Where no rule needs the broker, the supervisor still has its capabilities. */
static bool broker_is_ready(struct notification *notif)
{
	static bool confined;

	if (notif->conditions & FILTER_BROKER)
		return true;
	if (!confined && notif->run->plan.access.broker && notif->run->plan.access.namespaces)
		confined = broker_confine(notif->run, NULL) == 0;
	return confined;
}

int openat2_unpack(struct notification *notif)
{
	static const char zeros[MOST_HOW];
	struct seccomp_data *data = &notif->request.data;
	const uint64_t size = data->args[3];
	char bytes[MOST_HOW];
	struct open_how how;

	if (!broker_is_ready(notif))
		return ENOSYS;
	if (size < sizeof(how) || size > sizeof(bytes))
		return size < sizeof(how) ? EINVAL : E2BIG;
	if (!notif_read(notif, data->args[2], bytes, size))
		return EFAULT;
	memcpy(&how, bytes, sizeof(how));
	if (memcmp(bytes + sizeof(how), zeros, size - sizeof(how)) != 0)
		return E2BIG;
	if (how.flags > INT_MAX || (how.resolve & ~(uint64_t)KNOWN_RESOLVE))
		return EINVAL;
	/* The kernel checks the flags and the mode before it looks at the descriptor. */
	if (syscall(SYS_openat2, -1, ".", &how, sizeof(how)) < 0 && errno != EBADF)
		return errno;
	data->args[2] = how.flags;
	data->args[3] = how.mode;
	data->args[4] = how.resolve;
	data->args[5] = 0;
	return 0;
}

/* openat() knows of no other root, so it needs the file's path from that folder. */
static int spell_from_root(struct notification *notif, const struct place *file,
			   struct substitute *call)
{
	struct place root;
	const char *rest;
	int error = walk(notif, notif_folder(notif, false), "", END_FOLLOW, &root);

	if (error || !path_within(file->path, root.path))
		return error ? error : EAGAIN;
	rest = file->path + strlen(root.path);
	rest += *rest == '/';
	if (strlen(rest) >= sizeof(call->path))
		return ENOSYS;
	snprintf(call->path, sizeof(call->path), "%s", *rest ? rest : ".");
	return 0;
}

/* The filter and the kernel judge that call as any other, and we hold it to the RESOLVE flags. */
static int leave_to_caller(struct notification *notif, int flags)
{
	struct substitute call = {.data = notif->request.data,
				  .is_judged = notif->request.flags & NESTED_CONTINUED};
	struct place file;
	int error;

	call.data.nr = SYS_openat;
	/* openat2() implies this flag, and a 32-bit openat() does not. */
	if (i386_is(&call.data))
		call.data.args[2] |= I386_LARGEFILE;
	if (!notif_arg(notif, 'R'))
		return substitute_ask(notif, &call);
	if ((error = walk_arg(notif, false, flags & O_NOFOLLOW ? END_LINK : END_FOLLOW, &file)))
		return error;
	if (file.fd < 0)
		return ENOENT;
	if (!kernel_locate(file.fd, "", AT_EMPTY_PATH, &call.file))
		return errno;
	if (file.rerooted && (error = spell_from_root(notif, &file, &call)))
		return error;
	return substitute_ask(notif, &call);
}

int openat2_open(struct notification *notif)
{
	const int flags = (int)notif_arg(notif, 'f');
	int answer = ANSWER_CONTINUE;

	/*
	 * A descriptor can be checked afterwards, but a file that was made or emptied in the wrong
	 * place cannot be taken back. So we do all writing, which its own rules would not bind.
	 */
	if (!open_only_reads(flags) || (notif->conditions & (FILTER_READS | FILTER_NO_NS)))
		answer = has_own_landlock ? ENOSYS : open_by_flags(notif);
	/* Only the outermost supervisor traces. */
	return answer == ANSWER_CONTINUE && !nested_is_inner(notif->run)
		       ? leave_to_caller(notif, flags)
		       : answer;
}
