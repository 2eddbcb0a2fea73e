/* SPDX-License-Identifier: MIT */
/* The forms of calls that only 32-bit x86 has, and that its C library seldom makes. */
#include "probe.h"

#ifdef __i386__
#include <errno.h>
#include <fcntl.h>
#include <linux/net.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_times(long accessed, long modified, long nanoseconds)
{
	struct stat64 st;

	return stat64("file", &st) == 0 && st.st_atime == accessed && st.st_mtime == modified &&
	       st.st_mtim.tv_nsec == nanoseconds;
}

static bool has_size(off64_t size)
{
	struct stat64 st;

	return stat64("file", &st) == 0 && st.st_size == size;
}

static long change_file(char **arguments)
{
	const int32_t padded[] = {7, 0, 0, -1, 8, 0, 9, -1};

	(void)arguments;
	NEED(close(creat("file", 0600)) == 0);
	NEED(syscall(SYS_truncate64, "file", 5, 1) == 0 && has_size((1LL << 32) + 5));
	NEED(syscall(SYS_truncate, "file", 3) == 0 && has_size(3));
	NEED(syscall(SYS_truncate, "file", -1) < 0 && errno == EINVAL);
	NEED(syscall(SYS_utime, "file", (int32_t[]){1, -2}) == 0 && has_times(1, -2, 0));
	NEED(syscall(SYS_utimes, "file", (int32_t[]){3, 0, 4, 5}) == 0 && has_times(3, 4, 5000));
	NEED(syscall(SYS_utimensat, AT_FDCWD, "file", (int32_t[]){5, 0, 6, 7}, 0) == 0);
	NEED(has_times(5, 6, 7));
	NEED(syscall(SYS_utimensat_time64, AT_FDCWD, "file", padded, 0) == 0 && has_times(7, 8, 9));
	NEED(syscall(SYS_chown, "file", UINT16_MAX, UINT16_MAX) == 0);
	NEED(syscall(SYS_setresuid, UINT16_MAX, UINT16_MAX, UINT16_MAX) == 0);
	return 0;
}

static long queue_value(char **arguments)
{
	const pid_t parent = getpid();
	siginfo_t info;
	sigset_t one;
	pid_t child;

	(void)arguments;
	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	NEED(sigprocmask(SIG_BLOCK, &one, NULL) == 0);
	child = fork_bounded();
	if (child == 0)
		_exit(sigqueue(parent, SIGUSR1, (union sigval){.sival_int = 42}) < 0);
	NEED(exits_well(child) && sigwaitinfo(&one, &info) == SIGUSR1);
	NEED(info.si_pid == child && info.si_uid == getuid() && info.si_value.sival_int == 42);
	return 0;
}

/* PATH: sends a datagram there with the flag that the sandbox sends its listener with. */
static long send_unrouted(char **arguments)
{
	struct address to = parse_address(arguments[0]);
	const struct msghdr message = {.msg_name = &to.any,
				       .msg_namelen = to.length,
				       .msg_iov = &(struct iovec){"!", 1},
				       .msg_iovlen = 1};
	const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

	return syscall(SYS_sendmsg, fd, &message, MSG_DONTROUTE) == 1
		       ? 0
		       : sendmsg(fd, &message, MSG_DONTROUTE);
}

static volatile int packed[] = {AF_UNIX, SOCK_RAW, 0};
static atomic_bool changing;

static void *change_family(void *unused)
{
	for (changing = true;;) {
		packed[0] = AF_NETLINK;
		packed[2] = 2; /* NETLINK_USERSOCK */
		packed[0] = AF_UNIX;
		packed[2] = 0;
	}
	return unused;
}

/* Fails if it gets a socket that only a sandbox without namespaces refuses. */
static long race_family(char **arguments)
{
	pthread_t thread;

	(void)arguments;
	NEED(pthread_create(&thread, NULL, change_family, NULL) == 0);
	while (!changing)
		usleep(100);
	for (int i = 0; i < 1000; i++) {
		const int fd = (int)syscall(SYS_socketcall, SYS_SOCKET, packed);
		int protocol = 0;

		if (fd < 0)
			continue;
		NEED(getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol,
				&(socklen_t){sizeof(int)}) == 0);
		NEED(protocol == 0 && close(fd) == 0);
	}
	return 0;
}

const struct call i386_calls[] = {{"i386-file", 0, change_file},
				  {"i386-queue", 0, queue_value},
				  {"i386-unrouted", 1, send_unrouted},
				  {"i386-race", 0, race_family},
				  {0}};
#else
const struct call i386_calls[] = {{0}};
#endif
