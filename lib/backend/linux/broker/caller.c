/* The thread that made the call: its descriptors, its settings and its memory. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"
#include "util/clock.h"

#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif

enum {
	READS_IN_SERIES = 32,
	AFFINITY_MS = 10 /* short, so that the scheduler can still spread the machine's load */
};

/* The caller's id may have passed to some other process, unless the call still waits afterwards. */
static int hold_if_live(struct notification *notif, int fd)
{
	if (fd < 0 || notif_is_live(notif))
		return notif_hold(notif, fd);
	/* This may be the last copy of a socket that lingers. */
	wait_close(notif->run, fd);
	errno = ENOENT;
	return -1;
}

int caller_open(struct notification *notif, const char *name, int flags)
{
	return hold_if_live(
		notif, open(task_path((pid_t)notif->request.pid, name).text, flags | O_CLOEXEC));
}

int caller_file(struct notification *notif, int number)
{
	char name[32] = "cwd";

	if (number != AT_FDCWD)
		snprintf(name, sizeof(name), "fd/%d", number);
	const int fd = caller_open(notif, name, O_PATH);
	crossed_follow(notif, fd);
	if (fd < 0 && errno == ENOENT)
		errno = EBADF;
	return fd;
}

/* Making a pidfd takes longer than using it, so the last is kept. A dead task's gives ESRCH. */
int caller_take(struct notification *notif, int number)
{
	struct caller_cache *cache = &broker_state(notif->run)->caller;
	const pid_t caller = (pid_t)notif->request.pid;
	int fd = -1;

	if (cache->has_pidfd && cache->pidfd_task == caller &&
	    (fd = (int)syscall(SYS_pidfd_getfd, cache->pidfd, number, 0)) >= 0)
		return hold_if_live(notif, fd);
	if (cache->has_pidfd)
		close(cache->pidfd);
	cache->pidfd = (int)syscall(SYS_pidfd_open, caller, PIDFD_THREAD);
	/* Before Linux 6.9 only a whole process can be named. */
	if (cache->pidfd < 0)
		cache->pidfd = (int)syscall(SYS_pidfd_open, caller, 0);
	cache->pidfd_task = cache->pidfd < 0 ? 0 : caller;
	if (cache->pidfd < 0)
		cache->pidfd = (int)syscall(SYS_pidfd_open, caller_process(notif), 0);
	if ((cache->has_pidfd = cache->pidfd >= 0))
		fd = (int)syscall(SYS_pidfd_getfd, cache->pidfd, number, 0);
	return hold_if_live(notif, fd);
}

int64_t caller_number(const struct notification *notif, const char *file, const char *label,
		      int base)
{
	return task_number((pid_t)notif->request.pid, file, label, base);
}

pid_t caller_process(const struct notification *notif)
{
	return (pid_t)caller_number(notif, "status", "\nTgid:", 10);
}

/*
 * Reading a status takes longer than making a file. So the umask of a traced task with no other
 * threads is kept, until any umask is changed or any task is started.
 */
int caller_lend_umask(struct notification *notif)
{
	struct caller_cache *cache = &broker_state(notif->run)->caller;
	const pid_t caller = (pid_t)notif->request.pid;

	if (caller_is_known(notif)) {
		notif->is_alone = true;
	} else {
		int64_t threads;
		const int64_t mask = task_umask(caller, &threads);

		if (mask < 0)
			return ENOMEM;
		cache->umask = (mode_t)mask;
		cache->umask_task = 0;
		/* Without the calls that write, umask() does not come to the broker either. */
		if (threads == 1 && (notif->conditions & FILTER_WRITES) && tracee_is_ours(caller))
			cache->umask_task = caller;
	}
	umask(cache->umask);
	return 0;
}

/* Sharing a processor costs a status and some calls, which only a series of files repays. */
void caller_count_read(struct notification *notif)
{
	struct caller_cache *cache = &broker_state(notif->run)->caller;
	const pid_t caller = (pid_t)notif->request.pid;

	cache->reads = cache->reading_task == caller ? cache->reads + 1 : 1;
	cache->reading_task = caller;
	if (caller_is_known(notif))
		notif->is_alone = cache->reads > READS_IN_SERIES;
	else if (cache->reads % READS_IN_SERIES == 0)
		caller_lend_umask(notif);
}

bool caller_is_known(const struct notification *notif)
{
	return broker_state(notif->run)->caller.umask_task == (pid_t)notif->request.pid;
}

void caller_forget(const struct run *run)
{
	broker_state(run)->caller.umask_task = 0;
}

int caller_change_umask(struct notification *notif)
{
	caller_forget(notif->run);
	return ANSWER_CONTINUE;
}

int caller_write(struct notification *notif, uint64_t address, const void *bytes, size_t length)
{
	const struct iovec ours = {(void *)bytes, length},
			   theirs = {(void *)(uintptr_t)address, length};
	ssize_t written;

	if (notif->memory < 0)
		notif->memory = caller_open(notif, "mem", O_RDWR);
	/* An outer sandbox may have a read-only /proc. Landlock confines this to the command. */
	if (notif->memory < 0 && nested_is_inner(notif->run) && notif_is_live(notif))
		written = process_vm_writev((pid_t)notif->request.pid, &ours, 1, &theirs, 1, 0);
	else
		written = pwrite(notif->memory, bytes, length, (off_t)address);
	return written == (ssize_t)length ? 0 : EFAULT;
}

/*
 * The caller has to wake to take a descriptor, and then wakes the broker. The kernel would send
 * each to an idle processor for that, which takes longer than all the rest of the call. So both are
 * kept on one processor, where the broker stays for the next file. If this succeeds, the caller has
 * to be given theirs back before the answer.
 */
static bool share_processor(struct caller_cache *cache, pid_t caller, cpu_set_t *theirs)
{
	const int here = cache->affinity_task ? cache->processor : sched_getcpu();
	cpu_set_t one;

	if (here < 0 || sched_getaffinity(caller, sizeof(one), theirs) < 0 ||
	    !CPU_ISSET(here, theirs))
		return false;
	CPU_ZERO(&one);
	CPU_SET(here, &one);
	if (!cache->affinity_task) {
		if (sched_getaffinity(0, sizeof(one), &cache->usual_affinity) < 0 ||
		    sched_setaffinity(0, sizeof(one), &one) < 0)
			return false;
		cache->affinity_task = caller;
		cache->processor = here;
		cache->affinity_until = clock_after(AFFINITY_MS);
	}
	return sched_setaffinity(caller, sizeof(one), &one) == 0;
}

void caller_review_affinity(const struct notification *notif)
{
	struct caller_cache *cache = &broker_state(notif->run)->caller;

	if (cache->affinity_task &&
	    ((pid_t)notif->request.pid != cache->affinity_task ||
	     clock_now() >= cache->affinity_until) &&
	    sched_setaffinity(0, sizeof(cpu_set_t), &cache->usual_affinity) == 0)
		cache->affinity_task = 0;
}

/* The answer is sent apart, since a new program cannot be run until our copy is closed too. */
static int add_descriptor(struct notification *notif, struct seccomp_notif_addfd addfd)
{
	const pid_t caller = (pid_t)notif->request.pid;
	cpu_set_t theirs;
	/* Another thread of the caller's could notice the affinity. */
	const bool shares = notif->is_alone &&
			    share_processor(&broker_state(notif->run)->caller, caller, &theirs);
	sigset_t all, before;

	/* An interruption would leave us unsure whether the descriptor has arrived. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	notif->value = notif_ioctl(notif, SECCOMP_IOCTL_NOTIF_ADDFD, &addfd);
	const int error = outcome(notif->value);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (shares)
		sched_setaffinity(caller, sizeof(theirs), &theirs);
	return error;
}

int caller_give(struct notification *notif, int fd, bool close_on_exec)
{
	return add_descriptor(notif,
			      (struct seccomp_notif_addfd){notif->request.id, 0, (uint32_t)fd, 0,
							   close_on_exec ? O_CLOEXEC : 0});
}

int caller_replace(struct notification *notif, int fd, int number, bool close_on_exec)
{
	const int error = add_descriptor(
		notif, (struct seccomp_notif_addfd){notif->request.id, SECCOMP_ADDFD_FLAG_SETFD,
						    (uint32_t)fd, (uint32_t)number,
						    close_on_exec ? O_CLOEXEC : 0});

	notif->value = 0;
	return error;
}

void caller_signal(const struct notification *notif, int number)
{
	pid_t process = caller_process(notif);

	if (notif_is_live(notif))
		syscall(SYS_tgkill, process, notif->request.pid, number);
}
