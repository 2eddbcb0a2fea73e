/* System V objects, without namespaces: the command uses those that it made, until the run ends. */
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"
#include "supervisor/watchdog.h"

/* The memory of sets and queues is charged to us, and so escapes the command's limit. */
enum {
	MOST_OBJECTS = 1024,
	MOST_IN_A_SET = 250
};

static enum own_kind kind_of(const struct notification *notif)
{
	/* The calls' names begin with shm, sem and msg. */
	const char second = notif->call->name[1];

	return second == 'h' ? OWN_SEGMENT : second == 'e' ? OWN_SEMAPHORES : OWN_QUEUE;
}

/*
 * A segment outlives its removal for as long as it is attached, so we never see it go. An outer
 * broker may be the creator of ours and of others, so inside libsbx a removed one is forgotten.
 */
static bool is_told_by_creator(const struct run *run, enum own_kind kind)
{
	return kind == OWN_SEGMENT && linux_state(run)->ipc.creator;
}

static bool is_own(const struct run *run, enum own_kind kind, int id)
{
	struct shmid_ds segment;

	return own_has(run, kind, (uint64_t)id) &&
	       (!is_told_by_creator(run, kind) ||
		(shmctl(id, SHM_STAT_ANY, &segment) == id &&
		 segment.shm_cpid == linux_state(run)->ipc.creator));
}

static int remove_object(enum own_kind kind, int id)
{
	if (kind == OWN_SEGMENT)
		return shmctl(id, IPC_RMID, NULL);
	return kind == OWN_QUEUE ? msgctl(id, IPC_RMID, NULL) : semctl(id, 0, IPC_RMID);
}

static int get(const struct notification *notif, int flags)
{
	const key_t key = (key_t)notif_arg(notif, 'k');

	if (kind_of(notif) == OWN_SEGMENT)
		return shmget(key, notif_arg(notif, 'l'), flags);
	return kind_of(notif) == OWN_QUEUE ? msgget(key, flags)
					   : semget(key, (int)notif_arg(notif, 'l'), flags);
}

int ipc_get(struct notification *notif)
{
	const int flags = (int)notif_arg(notif, 'f');
	const enum own_kind kind = kind_of(notif);
	struct ipc_state *ipc = &linux_state(notif->run)->ipc;
	int id;

	if ((flags & IPC_CREAT) || (key_t)notif_arg(notif, 'k') == IPC_PRIVATE) {
		if (kind != OWN_SEGMENT &&
		    (ipc->objects == MOST_OBJECTS || (int)notif_arg(notif, 'l') > MOST_IN_A_SET))
			return ENOSPC;
		ipc->creator = nested_is_inner(notif->run) ? 0 : getpid();
		watchdog_copy(notif->run, ipc, sizeof(*ipc));
		if (!watchdog_start(notif->run))
			return ENOSPC;
		notif->value = id = get(notif, flags | IPC_EXCL);
		if (id >= 0 && !own_add(notif->run, kind, (uint64_t)id)) {
			remove_object(kind, id);
			return ENOSPC;
		}
		ipc->objects += id >= 0 && kind != OWN_SEGMENT;
		if (id >= 0 || errno != EEXIST || (flags & IPC_EXCL))
			return outcome(id);
	}
	notif->value = id = get(notif, flags & ~IPC_CREAT);
	if (id >= 0 && !is_own(notif->run, kind, id))
		return flags & IPC_CREAT ? EACCES : ENOENT;
	return outcome(id);
}

int ipc_use(struct notification *notif)
{
	const int id = (int)notif_arg(notif, 'i');
	const enum own_kind kind = kind_of(notif);

	if (!is_own(notif->run, kind, id))
		return EINVAL;
	/* The upper bits choose a layout. */
	if (is_told_by_creator(notif->run, kind) || !notif_has_arg(notif, 'c') ||
	    (notif_arg(notif, 'c') & 0xff) != IPC_RMID)
		return ANSWER_CONTINUE;
	TRY_ERRNO(outcome(remove_object(kind, id)));
	own_forget(notif->run, kind, (uint64_t)id);
	linux_state(notif->run)->ipc.objects -= kind != OWN_SEGMENT;
	return 0;
}

void ipc_clear(const struct run *run)
{
	const struct id_set *ids = broker_state(run)->owned.ids;

	for (enum own_kind kind = OWN_SEGMENT; kind < OWN_KINDS; kind++)
		for (size_t i = 0; i < ids[kind].count; i++)
			if (is_own(run, kind, (int)ids[kind].sorted[i]))
				remove_object(kind, (int)ids[kind].sorted[i]);
}
