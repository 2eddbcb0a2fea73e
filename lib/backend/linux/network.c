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

/* This function shares init's memory and descriptors, so it uses only system calls and the job. */
static int make(void *context)
{
	struct network_job *job = context;
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
	int fd = unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 && job->loopback && ioctl(fd, SIOCSIFFLAGS, &request) < 0)
		job->failed_step = "bring up the loopback interface";
	else if (fd >= 0)
		job->namespace = ioctl(fd, SIOCGSKNS);
	job->cause = errno;
	/* Not fd_close(), which writes errno back, and init is using that too. */
	if (fd >= 0)
		close(fd);
	return 0;
}

void network_begin(struct network_job *job, bool loopback)
{
	job->loopback = loopback;
	job->namespace = -1;
	job->failed_step = "create a network namespace";
	job->maker =
		clone(make, job->stack + sizeof(job->stack), CLONE_VM | CLONE_FILES | SIGCHLD, job);
	if (job->maker < 0)
		job->cause = errno;
}

int network_join(struct network_job *job, sbx_error **err)
{
	while (job->maker > 0 && waitpid(job->maker, NULL, 0) < 0 && errno == EINTR)
		;
	errno = job->cause;
	if (job->namespace < 0 || setns(job->namespace, CLONE_NEWNET) < 0)
		return error_errno(err, SBX_ESETUP, "cannot %s", job->failed_step);
	fd_close(&job->namespace);
	return 0;
}
