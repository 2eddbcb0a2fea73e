#include "supervisor/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "supervisor/child.h"
#include "util/array.h"
#include "util/fd.h"

static int receive(int control)
{
	int fds[WIRE_MOST_FDS];
	struct frame frame;

	return wire_receive_fds(control, &frame, fds, NULL) && frame.type == FRAME_DESCRIPTOR
		       ? fds[0]
		       : -1;
}

int descriptors_accept(struct command *command, int fd, sbx_error **err)
{
	const int i = command->passed_count++;
	struct passed *passed = &command->passed[i];
	struct stat *st = &command->given[STANDARD_STREAMS + i];

	passed->fd = fd;
	if (fd < 0 || fstat(fd, st) < 0 ||
	    (command->given_flags[STANDARD_STREAMS + i] = fcntl(fd, F_GETFL)) < 0 ||
	    fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
		return error_errno(err, SBX_ESETUP, "cannot take descriptor %d", passed->number);
	/* A host that starts us itself may have left another under that number. */
	if (!passed_is_file(&command->plan.passed, i, st))
		return error_set(err, SBX_ESETUP,
				 "descriptor %d is not the one that the spec was given",
				 passed->number);
	return 0;
}

int descriptors_take(struct command *command, int socket, sbx_error **err)
{
	const int count = passed_decode(&command->plan.passed, command->passed);

	if (count < 0)
		return error_set(err, SBX_EHELPER, "the plan is incomplete");
	command->passed_count = 0;
	for (int i = 0; i < count; i++)
		TRY(descriptors_accept(command,
				       socket >= 0 ? receive(socket) : command->passed[i].fd, err));
	return 0;
}

bool descriptors_keep_with(struct command *command, int *own, size_t count)
{
	const size_t total = count + (size_t)command->passed_count;
	int fds[2 * MOST_PASSED];

	errno = EMFILE;
	if (total > ARRAY_SIZE(fds))
		return false;
	for (size_t i = 0; i < total; i++)
		fds[i] = i < count ? own[i] : command->passed[i - count].fd;
	if (!child_keep_only(fds, total))
		return false;
	for (size_t i = 0; i < total; i++)
		*(i < count ? &own[i] : &command->passed[i - count].fd) = fds[i];
	return true;
}

static bool is_wanted(const struct command *command, int fd)
{
	for (int i = 0; i < command->passed_count; i++)
		if (command->passed[i].number == fd)
			return true;
	return false;
}

/* Moves a descriptor to a number that the command is not to get. dup2() replaces the copies. */
static bool step_aside(const struct command *command, int *fd)
{
	for (int from = STANDARD_STREAMS; is_wanted(command, *fd); from = *fd + 1) {
		const int copy = fcntl(*fd, F_DUPFD_CLOEXEC, from);

		if (copy < 0)
			return false;
		*fd = copy;
	}
	return true;
}

int descriptors_place(const struct command *command, int *channel, sbx_error **err)
{
	const int count = command->passed_count;
	bool ok = step_aside(command, channel);
	int fds[MOST_PASSED];

	for (int i = 0; i < count; i++) {
		fds[i] = command->passed[i].fd;
		ok = ok && step_aside(command, &fds[i]);
	}
	for (int i = 0; i < count; i++)
		if (!ok || dup2(fds[i], command->passed[i].number) < 0)
			return error_errno(err, SBX_ESETUP, "cannot give the command descriptor %d",
					   command->passed[i].number);
	return 0;
}

void descriptors_release(struct command *command)
{
	for (int i = 0; i < command->passed_count; i++)
		fd_close(&command->passed[i].fd);
}
