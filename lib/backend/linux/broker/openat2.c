/*
 * Answering openat2(). Its flags lie in memory that the caller can change, so the kernel never gets
 * the call. The broker opens the file, or else the caller makes an openat() in its place.
 */
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/i386.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"

enum {
	MOST_HOW = 4096,
	I386_LARGEFILE = 0100000,
	KNOWN_RESOLVE = 0x3f /* up to RESOLVE_CACHED */
};

int openat2_track_landlock(const struct run *run)
{
	struct broker_state *state = broker_state(run);

	/* A sandbox that is built ahead applies our own ruleset after its filter. */
	state->has_own_landlock |=
		state->has_seen_ruleset || !run->ahead || run->plan.access.landlock_abi <= 0;
	state->has_seen_ruleset = true;
	return ANSWER_CONTINUE;
}

/* Where no rule needs the broker, the supervisor still has its capabilities. */
static bool broker_is_ready(struct notification *notif)
{
	bool *confined = &broker_state(notif->run)->is_confined;

	if (notif->conditions & FILTER_BROKER)
		return true;
	if (!*confined && notif->run->plan.access.broker && notif->run->plan.access.namespaces)
		*confined = broker_confine(notif->run, NULL) == 0;
	return *confined;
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

	TRY_ERRNO(walk(notif, notif_folder(notif, false), "", END_FOLLOW, &root));
	if (!path_within(file->path, root.path))
		return EAGAIN;
	rest = file->path + strlen(root.path);
	rest += *rest == '/';
	if (strlen(rest) >= sizeof(call->path))
		return ENOSYS;
	snprintf(call->path, sizeof(call->path), "%s", *rest ? rest : ".");
	return 0;
}

/* The filter and the kernel judge the openat() as any other, and we apply the RESOLVE flags. */
static int leave_to_caller(struct notification *notif, int flags)
{
	struct substitute call = {.data = notif->request.data,
				  .is_judged = notif->request.flags & NESTED_CONTINUED};
	struct place file;

	call.data.nr = SYS_openat;
	/* openat2() implies this flag, and a 32-bit openat() does not. */
	if (i386_is(&call.data))
		call.data.args[2] |= I386_LARGEFILE;
	if (!notif_arg(notif, 'R'))
		return substitute_ask(notif, &call);
	TRY_ERRNO(walk_existing(notif, flags & O_NOFOLLOW ? END_LINK : END_FOLLOW, &file));
	if (!kernel_locate(file.fd, "", AT_EMPTY_PATH, &call.file))
		return errno;
	if (file.rerooted)
		TRY_ERRNO(spell_from_root(notif, &file, &call));
	return substitute_ask(notif, &call);
}

int openat2_open(struct notification *notif)
{
	const int flags = (int)notif_arg(notif, 'f');
	int answer = ANSWER_CONTINUE;

	/*
	 * A descriptor can be checked afterwards, but a file that was made or emptied in the wrong
	 * place cannot be taken back. So the broker does all writing, unless the caller has
	 * Landlock rules of its own, which would not apply to the broker.
	 */
	if (!open_only_reads(flags) || (notif->conditions & (FILTER_READS | FILTER_NO_NS)))
		answer = broker_state(notif->run)->has_own_landlock ? ENOSYS : open_by_flags(notif);
	/* Only the outermost supervisor traces. */
	return answer == ANSWER_CONTINUE && !nested_is_inner(notif->run)
		       ? leave_to_caller(notif, flags)
		       : answer;
}
