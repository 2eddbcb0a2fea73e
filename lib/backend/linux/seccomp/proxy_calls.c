/*
 * The system calls that sbx-proxy may make: what it, OpenSSL, the resolver's modules and a
 * sanitizer need. None starts a program, changes a file or reaches into another process.
 */
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "backend/linux/seccomp/calls.h"

/* clang-format off */

#define ALLOW(call) {.name = #call, .number = SYS_##call}
#define ALLOW_IF(call, arg, mask, value) \
	{.name = #call, .number = SYS_##call, .tests = {{MASKED_EQUAL, arg, (uint32_t)(mask), value}}}
#define CHANGING (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

const struct call proxy_calls[] = {
	/* Files, for reading. */
	ALLOW_IF(openat, 2, CHANGING, 0), ALLOW(fstat), ALLOW(newfstatat), ALLOW(statx),
	ALLOW(fstatfs), ALLOW(faccessat), ALLOW(readlinkat), ALLOW(getdents64), ALLOW(lseek),
	ALLOW(pread64),

	/* Descriptors. */
	ALLOW(read), ALLOW(readv), ALLOW(write), ALLOW(writev), ALLOW(splice), ALLOW(pipe2),
	ALLOW(fcntl), ALLOW(close), ALLOW(ppoll), ALLOW(pselect6),
	ALLOW_IF(ioctl, 1, -1, FIONREAD), ALLOW_IF(ioctl, 1, -1, FIONBIO),
	ALLOW_IF(ioctl, 1, -1, SIOCGIFINDEX),

	/* Sockets. The resolver asks daemons, and the kernel for this machine's addresses. */
	ALLOW_IF(socket, 0, -1, AF_INET), ALLOW_IF(socket, 0, -1, AF_INET6),
	ALLOW_IF(socket, 0, -1, AF_UNIX), ALLOW_IF(socketpair, 0, -1, AF_UNIX),
	{.name = "socket", .number = SYS_socket,
	 .tests = {{MASKED_EQUAL, 0, UINT32_MAX, AF_NETLINK}, {MASKED_EQUAL, 2, UINT32_MAX, NETLINK_ROUTE}}},
	ALLOW(bind), ALLOW(connect), ALLOW(accept), ALLOW(accept4), ALLOW(shutdown),
	ALLOW(getsockname), ALLOW(getpeername), ALLOW(getsockopt), ALLOW(setsockopt),
	ALLOW(sendto), ALLOW(sendmsg), ALLOW(sendmmsg), ALLOW(recvfrom), ALLOW(recvmsg),

	/* Memory and threads. clone3 hides its flags, and the C library does without it. */
	ALLOW(brk), ALLOW(mmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise), ALLOW(munmap),
	ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD), ALLOW(set_robust_list), ALLOW(rseq),
	ALLOW(futex), ALLOW(sched_yield), ALLOW(sched_getaffinity), ALLOW(exit), ALLOW(exit_group),
	ALLOW(rt_sigprocmask), ALLOW(rt_sigaction), ALLOW(rt_sigreturn), ALLOW(sigaltstack),
	ALLOW(restart_syscall),

	/* Facts. */
	ALLOW(clock_gettime), ALLOW(gettimeofday), ALLOW(clock_nanosleep), ALLOW(getrandom),
	ALLOW(getpid), ALLOW(gettid), ALLOW(getuid), ALLOW(geteuid), ALLOW(getgid), ALLOW(getegid),
	ALLOW(uname), ALLOW(sysinfo),
	{.name = "prlimit64", .number = SYS_prlimit64, .tests = {{MASKED_EQUAL, 2, UINT64_MAX, 0}}},

#ifdef __x86_64__
	ALLOW_IF(open, 1, CHANGING, 0), ALLOW(stat), ALLOW(lstat), ALLOW(access), ALLOW(readlink),
	ALLOW(poll), ALLOW(select), ALLOW(time),
#endif
	{0}
};
