/* Starting and ending the broker, and handing each call to its action. */
#include "backend/linux/broker/net/net.h"

#include <sys/epoll.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/linux.h"

static broker_action *const actions[] = {
	[DO_OPEN] = open_file,
	[DO_OPEN_PEER] = open_pty_peer,
	[DO_MKDIR] = names_create,
	[DO_MKNOD] = names_create,
	[DO_SYMLINK] = names_create,
	[DO_UNLINK] = names_remove,
	[DO_RMDIR] = names_remove,
	[DO_RENAME] = names_rename,
	[DO_LINK] = names_link,
	[DO_TRUNCATE] = metadata_size,
	[DO_CHMOD] = metadata_mode,
	[DO_CHOWN] = metadata_owner,
	[DO_TIMES] = metadata_times,
	[DO_XATTR] = metadata_attribute,
	[DO_FILE_IOCTL] = metadata_flags,
	[DO_UMASK] = caller_change_umask,
	[DO_ACCESS] = query_access,
	[DO_ENTER] = query_entry,
	[DO_SOCKET] = socket_make,
	[DO_SOCKETPAIR] = socket_make_pair,
	[DO_LISTEN] = socket_listen,
	[DO_OWN_NAME] = renumber_name,
	[DO_PEER_NAME] = renumber_name,
	[DO_CONNECT] = socket_connect,
	[DO_BIND] = bind_socket,
	[DO_SEND] = send_message,
	[DO_ASK_CREDENTIALS] = sender_track_option,
	[DO_SHARE_TABLE] = sender_track_sharing,
	[DO_PEER_CREDENTIALS] = peer_credentials,
	[DO_IPC_GET] = ipc_get,
	[DO_IPC_USE] = ipc_use,
	[DO_ADJUST] = process_adjust,
	[DO_JOIN] = process_join,
	[DO_SIGNAL] = process_signal,
};

int broker_act(struct notification *notif)
{
	const enum action action = notif->call->action;

	vacant_sweep(notif->run);
	if (action < DO_CHMOD || action > DO_TIMES)
		broker_state(notif->run)->newest.st_mode = 0;
	/* On a file, only a refusal by permit() can be a denial. */
	notif->cleared = action < DO_SOCKET;
	notif->permitted = false;
	const int answer = actions[action](notif);
	if (answer == EOVERFLOW && action < DO_SOCKET)
		copy_up_explain(notif);
	if (action >= DO_UNLINK && action <= DO_RENAME)
		walk_forget(notif->run);
	tmp_finish(notif->run, answer == ANSWER_DONE || notif->created);
	notif->cleared &= answer != ANSWER_CONTINUE || notif->permitted;
	return answer;
}

int broker_confine(struct run *run, sbx_error **err)
{
	TRY(capabilities_drop(run, err));
	/* With namespaces the broker reaches files only through the sandbox's mounts. */
	if (run->plan.access.namespaces)
		return 0;
	if (!exclusions_find(run))
		return error_nomem(err);
	if (run->plan.access.landlock_abi < ABI_RENAME && !mover_start(run))
		return error_errno(err, SBX_ESETUP, "cannot start a process");
	return landlock_confine_broker(run, err);
}

/* Some of our calls wait for a lock that the command can hold, and no signal ends the wait. */
int broker_watch_host(const struct run *run)
{
	/* A live sandbox adds each of its connections. */
	const int watched[] = {plan_is_live(&run->plan) ? -1 : run->command.control,
			       run->plan.lifetime == LIFETIME_NAMED ? -1 : run->host};

	errno = 0;
	if (!(seccomp_conditions(run) & FILTER_BROKER))
		return -1;
	int fd = epoll_create1(EPOLL_CLOEXEC);
	for (int i = 0; fd >= 0 && i < 2; i++)
		if (watched[i] >= 0 && epoll_ctl(fd, EPOLL_CTL_ADD, watched[i],
						 &(struct epoll_event){.events = EPOLLIN}) < 0)
			fd_close(&fd);
	return fd;
}

void broker_end_command(struct run *run, int64_t serial)
{
	git_stage_end_command(run, serial);
	drafts_end(run, serial);
}

void broker_stop(struct run *run)
{
	git_stage_end(run, "/");
	drafts_end(run, 0);
	mover_stop(run);
	wait_stop(run);
	vacant_clear(run);
	renumber_clear(run);
}

bool broker_clear_away(struct run *run)
{
	shm_clear(run);
	ipc_clear(run);
	return true;
}

int64_t broker_probe(struct notification *notif)
{
	const struct seccomp_data *data = &notif->request.data;
	int null = notif_hold(notif, open("/dev/null", O_RDONLY | O_CLOEXEC));
	int64_t found = BROKER_CALLS;
	char byte;

	if (!task_ids_are_ours() || notif->root < 0 ||
	    !notif_read(notif, data->args[2], &byte, 1) ||
	    caller_write(notif, data->args[2], &byte, 1) != 0 ||
	    caller_file(notif, (int)data->args[0]) < 0 || caller_give(notif, null, true) != 0)
		return 0;
	if (caller_take(notif, (int)data->args[0]) >= 0)
		found |= BROKER_DESCRIPTORS;
	/* A socket that we made would be in the wrong network namespace. */
	if (notif->run->plan.access.namespaces)
		return found & BROKER_DESCRIPTORS ? found : 0;
	/* The outer broker would perform the sends that we could not. */
	if ((notif->run->plan.access.broker & BROKER_NESTED) && !(found & BROKER_DESCRIPTORS))
		return 0;
	found |= notif->run->plan.access.broker & BROKER_NESTED;
	return found | (loopback_can_tell(notif->run) ? BROKER_PORTS : 0);
}
