#include "backend/linux/notification.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "util/fd.h"
#include "util/resource_error.h"

int trap_hold(struct trap *trap, int fd)
{
	if (fd < 0)
		return -1;
	if (trap->held_count < TRAP_MOST_HELD)
		return trap->held[trap->held_count++] = fd;
	close(fd);
	errno = EMFILE;
	return -1;
}

bool trap_answer(struct trap *trap, int answer)
{
	struct seccomp_notif_resp response = {.id = trap->request.id};

	/* First, so that the caller's own close() is the last. */
	for (size_t i = 0; i < trap->held_count; i++) {
		if (trap->holds_sockets)
			wait_close(trap->held[i]);
		else
			close(trap->held[i]);
	}
	if (answer == ANSWER_CONTINUE)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else if (answer == ANSWER_DONE)
		response.val = trap->value;
	else
		response.error = -answer;
	/* The caller would wait for good, and SA_RESTART does not cover the kernel's lock here. */
	while (answer != ANSWER_GIVEN &&
	       ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) < 0)
		if (errno != EINTR && !is_shortage(errno))
			return false;
	return true;
}

bool trap_has_arg(const struct trap *trap, char letter)
{
	return strchr(trap->call->args, letter);
}

uint64_t trap_arg(const struct trap *trap, char letter)
{
	const char *at = strchr(trap->call->args, letter);

	return at ? trap->request.data.args[at - trap->call->args] : 0;
}

int trap_folder(const struct trap *trap, bool second)
{
	const char letter = second ? 'D' : 'd';

	return trap_has_arg(trap, letter) ? (int)trap_arg(trap, letter) : AT_FDCWD;
}

/* Docker before release 23 forbids process_vm_readv(), and leaves this slower way open. */
static ssize_t read_through_proc(const struct trap *trap, uint64_t address, void *bytes,
				 size_t length)
{
	char path[32];
	ssize_t got;
	int fd;

	snprintf(path, sizeof(path), "/proc/%u/mem", trap->request.pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	/* A process that we may not look into could be denied unseen. */
	if (fd < 0 && trap->run && (errno == EACCES || errno == EPERM))
		trap->run->report.observed = false;
	got = fd < 0 ? -1 : pread(fd, bytes, length, (off_t)address);
	fd_close(&fd);
	return got;
}

bool trap_read(const struct trap *trap, uint64_t address, void *bytes, size_t length)
{
	const struct iovec ours = {bytes, length}, theirs = {(void *)(uintptr_t)address, length};
	ssize_t got;

	if (trap->memory >= 0)
		return pread(trap->memory, bytes, length, (off_t)address) == (ssize_t)length;
	got = process_vm_readv((pid_t)trap->request.pid, &ours, 1, &theirs, 1, 0);
	if (got < 0 && (errno == EPERM || errno == ENOSYS))
		got = read_through_proc(trap, address, bytes, length);
	return got == (ssize_t)length;
}

/* Never across a page, since the next one may not be mapped. */
int trap_read_text(const struct trap *trap, uint64_t address, char *text)
{
	enum {
		STEP = 1024
	};

	for (size_t done = 0, step; done < PATH_MAX; done += step) {
		step = STEP - (address + done) % STEP;
		if (step > PATH_MAX - done)
			step = PATH_MAX - done;
		if (!trap_read(trap, address + done, text + done, step))
			return EFAULT;
		if (memchr(text + done, '\0', step))
			return 0;
	}
	return ENAMETOOLONG;
}

bool trap_is_live(const struct trap *trap)
{
	return ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &trap->request.id) == 0;
}
