/* The network namespace, made on a second processor while init builds the mounts. */
#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "util/fd.h"

/* The maker shares init's memory and descriptors, so it keeps to system calls and to this. */
static struct {
	bool loopback;
	pid_t maker;
	int namespace;
	const char *step; /* the one that failed */
	int cause;
} job;

static int make(void *unused)
{
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
	int fd = unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	(void)unused;
	if (fd >= 0 && job.loopback && ioctl(fd, SIOCSIFFLAGS, &request) < 0)
		job.step = "bring up the loopback interface";
	else if (fd >= 0)
		job.namespace = ioctl(fd, SIOCGSKNS);
	job.cause = errno;
	/* Not fd_close(), which writes errno back, and init is using that too. */
	if (fd >= 0)
		close(fd);
	return 0;
}

void network_begin(bool loopback)
{
	static _Alignas(16) char stack[64 * 1024];

	job.loopback = loopback;
	job.namespace = -1;
	job.step = "create a network namespace";
	job.maker = clone(make, stack + sizeof(stack), CLONE_VM | CLONE_FILES | SIGCHLD, NULL);
	if (job.maker < 0)
		job.cause = errno;
}

int network_join(sbx_error **err)
{
	int rc = 0;

	while (job.maker > 0 && waitpid(job.maker, NULL, 0) < 0 && errno == EINTR)
		;
	errno = job.cause;
	if (job.namespace < 0 || setns(job.namespace, CLONE_NEWNET) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot %s", job.step);
	fd_close(&job.namespace);
	return rc;
}
