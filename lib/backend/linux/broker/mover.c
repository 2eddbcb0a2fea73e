/*
 * Performing renames and links. Under Landlock's first ABI no confined process can make them across
 * folders, so there they go to the mover: a process that was forked before the broker confined
 * itself, and does nothing else.
 */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/child.h"
#include "util/clock.h"

struct request {
	struct move move;
	char from_name[NAME_MAX + 2], to_name[NAME_MAX + 2];
};

static int perform(struct move move)
{
	if (!move.from_name)
		return outcome(linkat(AT_FDCWD, link_to(move.from).text, move.to, move.to_name,
				      AT_SYMLINK_FOLLOW));
	return outcome(kernel_rename(move.from, move.from_name, move.to, move.to_name, move.flags));
}

static _Noreturn void serve(pid_t supervisor, int socket)
{
	struct request request;

	platform_die_with_parent();
	/* Out of the reach of whatever signals the host's group. */
	setpgid(0, 0);
	while (getppid() == supervisor && fd_read_all(socket, &request, sizeof(request))) {
		request.move.from_name = request.move.from_name ? request.from_name : NULL;
		request.move.to_name = request.to_name;
		fd_send_all(socket, &(int){perform(request.move)}, sizeof(int));
	}
	_exit(0);
}

bool mover_start(const struct run *run)
{
	struct mover *mover = &broker_state(run)->mover;
	const pid_t supervisor = getpid();

	if (!fd_socketpair(SOCK_SEQPACKET, mover->ends))
		return false;
	/* The mover shares our descriptors, so their numbers are all that it needs. */
	mover->pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (mover->pid == 0)
		serve(supervisor, mover->ends[1]);
	return mover->pid > 0 && (mover->pidfd = fd_for_process(mover->pid)) >= 0;
}

int mover_move(const struct run *run, struct move move)
{
	const struct mover *mover = &broker_state(run)->mover;
	struct pollfd polled[] = {{mover->ends[0], POLLIN, 0}, {mover->pidfd, POLLIN, 0}};
	struct request request = {.move = move};
	int error = perform(move);

	if (error != EXDEV || mover->pid <= 0)
		return error;
	snprintf(request.from_name, NAME_MAX + 2, "%s", move.from_name ? move.from_name : "");
	snprintf(request.to_name, NAME_MAX + 2, "%s", move.to_name);
	if (!fd_send_all(mover->ends[0], &request, sizeof(request)))
		return error;
	while (poll(polled, 2, -1) < 0 && errno == EINTR)
		;
	if (!polled[0].revents || !fd_read_all(mover->ends[0], &error, sizeof(error)))
		mover_stop(run);
	return error;
}

void mover_make_name(const struct run *run, char *name)
{
	snprintf(name, NAME_MAX, ".sbx-%x-%" PRIx64 "-%x", (unsigned int)getpid(),
		 (uint64_t)clock_now(), broker_state(run)->mover.names_made++);
}

/* No call links over a name that is taken, so the file has another name for a moment. */
int mover_put(const struct run *run, int file, int folder, struct move move, const struct stat *old)
{
	char name[NAME_MAX];
	struct stat now;
	int error = ESTALE;

	mover_make_name(run, name);
	TRY_ERRNO(mover_move(run, (struct move){.from = file, .to = folder, .to_name = name}));
	move.from_name = name;
	if (!old || (fstatat(move.to, move.to_name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
		     same_file(&now, old)))
		error = mover_move(run, move);
	if (error)
		unlinkat(folder, name, 0);
	return error;
}

void mover_stop(const struct run *run)
{
	struct mover *mover = &broker_state(run)->mover;

	if (mover->pid > 0 && kill(mover->pid, SIGKILL) == 0)
		child_wait(&mover->pid);
	mover->pid = 0;
}
