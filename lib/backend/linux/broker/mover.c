/*
 * Renames and links. Under Landlock's first ABI no confined process can make them across folders,
 * so there they go to one that was forked before the broker confined itself, and does nothing else.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/platform.h"
#include "util/fd.h"
#include "util/kernel.h"

static pid_t mover;
static int ends[2], ended;

static int perform(const struct move *move)
{
	if (move->links)
		return outcome(linkat(AT_FDCWD, link_to(move->from).text, move->to, move->to_name,
				      AT_SYMLINK_FOLLOW));
	return outcome(
		kernel_rename(move->from, move->from_name, move->to, move->to_name, move->flags));
}

static _Noreturn void serve(pid_t supervisor)
{
	struct move move;

	platform_die_with_parent();
	/* Out of the reach of whatever signals the host's group. */
	setpgid(0, 0);
	while (getppid() == supervisor && fd_read_all(ends[1], &move, sizeof(move)))
		fd_send_all(ends[1], &(int){perform(&move)}, sizeof(int));
	_exit(0);
}

bool mover_start(void)
{
	pid_t supervisor = getpid();

	if (!fd_socketpair(SOCK_SEQPACKET, ends))
		return false;
	/* It shares our descriptors, so their numbers are all that it needs. */
	mover = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (mover == 0)
		serve(supervisor);
	ended = mover > 0 ? fd_for_process(mover) : -1;
	return ended >= 0;
}

int mover_move(const struct move *move)
{
	struct pollfd polled[] = {{ends[0], POLLIN, 0}, {ended, POLLIN, 0}};
	int error = perform(move);

	if (error != EXDEV || mover <= 0 || !fd_send_all(ends[0], move, sizeof(*move)))
		return error;
	while (poll(polled, 2, -1) < 0 && errno == EINTR)
		;
	if (!polled[0].revents || !fd_read_all(ends[0], &error, sizeof(error)))
		mover_stop();
	return error;
}

void mover_stop(void)
{
	if (mover > 0 && kill(mover, SIGKILL) == 0)
		while (waitpid(mover, NULL, 0) < 0 && errno == EINTR)
			;
	mover = 0;
}
