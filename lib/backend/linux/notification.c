#include "backend/linux/notification.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/linux/nested.h"
#include "supervisor/linux/proc.h"
#include "util/fd.h"
#include "util/resource_error.h"

int notif_hold(struct notification *notif, int fd)
{
	if (fd < 0)
		return -1;
	if (notif->held_count < NOTIF_MOST_HELD)
		return notif->held[notif->held_count++] = fd;
	close(fd);
	errno = EMFILE;
	return -1;
}

int notif_ioctl(const struct notification *notif, unsigned long request, void *argument)
{
	if (nested_is_inner(notif->run))
		return nested_ioctl(notif->listener, request, argument);
	return (int)syscall(SYS_ioctl, notif->listener, request, argument);
}

bool notif_answer(struct notification *notif, int answer)
{
	struct seccomp_notif_resp response = {.id = notif->request.id};

	/* First, so that the caller's own close() is the last. */
	for (size_t i = 0; i < notif->held_count; i++) {
		if (notif->close_held)
			notif->close_held(notif->run, notif->held[i]);
		else
			close(notif->held[i]);
	}
	if (answer == ANSWER_CONTINUE)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else if (answer == ANSWER_DONE)
		response.val = notif->value;
	else
		response.error = -answer;
	/* The caller would wait for good, and SA_RESTART does not cover the kernel's lock here. */
	while (answer != ANSWER_GIVEN &&
	       notif_ioctl(notif, SECCOMP_IOCTL_NOTIF_SEND, &response) < 0)
		if (errno != EINTR && !is_resource_error(errno))
			return false;
	return true;
}

bool notif_has_arg(const struct notification *notif, char letter)
{
	return strchr(notif->call->args, letter);
}

uint64_t notif_arg(const struct notification *notif, char letter)
{
	const char *at = strchr(notif->call->args, letter);

	return at ? notif->request.data.args[at - notif->call->args] : 0;
}

int notif_folder(const struct notification *notif, bool second)
{
	const char letter = second ? 'D' : 'd';

	return notif_has_arg(notif, letter) ? (int)notif_arg(notif, letter) : AT_FDCWD;
}

bool notif_read(const struct notification *notif, uint64_t address, void *bytes, size_t length)
{
	const struct iovec ours = {bytes, length}, theirs = {(void *)(uintptr_t)address, length};

	if (notif->memory >= 0)
		return pread(notif->memory, bytes, length, (off_t)address) == (ssize_t)length;
	const ssize_t got = process_vm_readv((pid_t)notif->request.pid, &ours, 1, &theirs, 1, 0);
	if (got >= 0 || (errno != EPERM && errno != ENOSYS))
		return got == (ssize_t)length;
	/* Docker before release 23 forbids process_vm_readv(), and leaves this slower way open. */
	AUTO_FD fd = open(task_path((pid_t)notif->request.pid, "mem").text, O_RDONLY | O_CLOEXEC);

	/* A process that we may not look into could be denied unseen. */
	if (fd < 0 && notif->run && (errno == EACCES || errno == EPERM))
		notif->run->command.report.observed = false;
	return fd >= 0 && pread(fd, bytes, length, (off_t)address) == (ssize_t)length;
}

/* Never across a page, since the next one may not be mapped. */
int notif_read_text(const struct notification *notif, uint64_t address, char *text)
{
	const size_t block = 1024;

	for (size_t done = 0, step; done < PATH_MAX; done += step) {
		step = MIN(block - (address + done) % block, PATH_MAX - done);
		if (!notif_read(notif, address + done, text + done, step))
			return EFAULT;
		if (memchr(text + done, '\0', step))
			return 0;
	}
	return ENAMETOOLONG;
}

bool notif_is_live(const struct notification *notif)
{
	uint64_t id = notif->request.id;

	return notif_ioctl(notif, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}
