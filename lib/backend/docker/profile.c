/*
 * The container's seccomp profile. An engine's own profile lets a command leave a setuid file, and
 * a profile that is given replaces it. So this one also lists the calls that are allowed, less what
 * backend/refused_calls.h refuses. An engine skips the names that its architecture lacks.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "backend/docker/container.h"
#include "backend/refused_calls.h"
#include "util/array.h"

#define ARGUMENTS 6

/* clang-format off */
#define ROW(name, when, action, error, args, ...) {#name, error, {__VA_ARGS__}}
/* clang-format on */

static const struct refusal {
	const char *name;
	int error;
	struct test tests[2]; /* ALWAYS or MASKED_EQUAL */
} refusals[] = {
	/* Every btrfs request with a large argument, and not only the snapshots that we know. */
	NEVER_IF(ioctl, {MASKED_EQUAL, 1, 0x1000ff00, 0x10009400}),
	/* No broker can read its arguments here. */
	MISSING(openat2),
	REFUSED_CALLS,
	REFUSED_OLD_CALLS,
};

/* The calls whose arguments have these values in the bits of these masks. */
struct match {
	uint64_t mask[ARGUMENTS];
	uint64_t value[ARGUMENTS];
};

static const char *const ordinary[] = {
	/* Descriptors. */
	"read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek _llseek "
	"close close_range dup dup2 dup3 fcntl fcntl64 flock pipe pipe2 splice tee vmsplice "
	"sendfile sendfile64 copy_file_range memfd_create eventfd eventfd2 poll ppoll ppoll_time64 "
	"select _newselect pselect6 pselect6_time64 epoll_create epoll_create1 epoll_ctl "
	"epoll_wait epoll_pwait epoll_pwait2 io_setup io_destroy io_submit io_cancel io_getevents "
	"io_pgetevents ioctl",
	/* Files. */
	"stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx statfs statfs64 "
	"fstatfs fstatfs64 access faccessat faccessat2 readlink readlinkat getdents getdents64 "
	"getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat link linkat symlink "
	"symlinkat rename renameat renameat2 truncate truncate64 ftruncate ftruncate64 fallocate "
	"fadvise64 fadvise64_64 arm_fadvise64_64 readahead sync syncfs fsync fdatasync "
	"sync_file_range sync_file_range2 chown chown32 lchown lchown32 fchown fchown32 fchownat "
	"utime utimes futimesat utimensat utimensat_time64 getxattr lgetxattr fgetxattr listxattr "
	"llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
	"inotify_init inotify_init1 inotify_add_watch inotify_rm_watch open openat creat mknod "
	"mknodat chmod fchmod fchmodat fchmodat2",
	/* Memory. */
	"brk mmap mmap2 munmap mremap mprotect madvise mincore msync mlock mlock2 mlockall munlock "
	"munlockall membarrier mseal pkey_alloc pkey_free pkey_mprotect map_shadow_stack "
	"cacheflush riscv_flush_icache",
	/* Processes and threads. */
	"fork vfork execve execveat exit exit_group wait4 waitid waitpid getpid getppid gettid "
	"getpgid getpgrp setpgid getsid setsid prctl arch_prctl set_tls set_thread_area "
	"get_thread_area set_tid_address set_robust_list get_robust_list rseq futex futex_time64 "
	"futex_waitv futex_wait futex_wake futex_requeue restart_syscall pidfd_open ptrace "
	"process_vm_readv process_vm_writev seccomp landlock_create_ruleset landlock_add_rule "
	"landlock_restrict_self getrlimit ugetrlimit setrlimit prlimit64 getrusage getpriority "
	"setpriority ioprio_get ioprio_set getcpu sched_yield sched_getaffinity sched_setaffinity "
	"sched_getattr sched_setattr sched_getparam sched_setparam sched_getscheduler "
	"sched_setscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval",
	/* Identity, which cannot change without a capability. */
	"getuid getuid32 geteuid geteuid32 getresuid getresuid32 getgid getgid32 getegid getegid32 "
	"getresgid getresgid32 getgroups getgroups32 setuid setuid32 setreuid setreuid32 setresuid "
	"setresuid32 setfsuid setfsuid32 setgid setgid32 setregid setregid32 setresgid setresgid32 "
	"setfsgid setfsgid32 setgroups setgroups32 capget capset uname sysinfo getrandom "
	"riscv_hwprobe",
	/* Signals and time. */
	"kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn sigreturn "
	"rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 rt_sigqueueinfo "
	"rt_tgsigqueueinfo sigaltstack signalfd signalfd4 pause alarm time times gettimeofday "
	"nanosleep clock_gettime clock_gettime64 clock_getres clock_getres_time64 clock_nanosleep "
	"clock_nanosleep_time64 getitimer setitimer timer_create timer_delete timer_getoverrun "
	"timer_gettime timer_gettime64 timer_settime timer_settime64 timerfd_create "
	"timerfd_gettime timerfd_gettime64 timerfd_settime timerfd_settime64",
	/* Sockets that exist already, and the container's own IPC. */
	"bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
	"send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg shmget shmat shmdt shmctl "
	"semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink mq_notify "
	"mq_timedsend mq_timedreceive mq_getsetattr",
};

/* These calls are allowed only if their first argument, masked, has the value. */
static const struct restricted {
	const char *names;
	uint32_t mask;
	uint32_t value;
	bool needs_loopback;
} restricted[] = {
	{"clone unshare", 0x7e020000, 0, false},	/* no namespace of any kind */
	{"personality", UINT32_MAX, UINT32_MAX, false}, /* only asks */
	{"personality", ~UINT32_C(0x40008), 0, false},	/* a debugger turns randomisation off */
	{"socket socketpair", UINT32_MAX, 1, false},	/* AF_UNIX */
	{"socket", UINT32_MAX, 16, false},		/* AF_NETLINK */
	{"socket", UINT32_MAX, 2, true},		/* AF_INET */
	{"socket", UINT32_MAX, 10, true},		/* AF_INET6 */
};

static bool overlaps(const struct match *match, const struct test *test)
{
	return !((match->value[test->arg] ^ test->value) & match->mask[test->arg] & test->mask);
}

/*
 * Allows the matching calls, less those that a refusal from `row` on covers. Rules can only allow,
 * so "not this value" becomes a rule for each bit that could be the first to differ.
 */
static void allow(const char *name, struct match match, const struct refusal *row, struct buf *text)
{
	for (; row < refusals + ARRAY_SIZE(refusals); row++) {
		if (strcmp(row->name, name) != 0 || !overlaps(&match, &row->tests[0]) ||
		    !overlaps(&match, &row->tests[1]))
			continue;
		for (const struct test *test = row->tests; test < row->tests + 2; test++)
			for (uint64_t bit = 1; bit; bit <<= 1) {
				if (!(bit & test->mask & ~match.mask[test->arg]))
					continue;
				match.mask[test->arg] |= bit;
				match.value[test->arg] |= bit & ~test->value;
				allow(name, match, row + 1, text);
				match.value[test->arg] ^= bit;
			}
		return;
	}

	const char *comma = "";
	buf_addf(text, "{\"names\":[\"%s\"],\"action\":\"SCMP_ACT_ALLOW\",\"args\":[", name);
	for (int arg = 0; arg < ARGUMENTS; arg++)
		if (match.mask[arg]) {
			buf_addf(text,
				 "%s{\"index\":%d,\"value\":%" PRIu64 ",\"valueTwo\":%" PRIu64
				 ",\"op\":\"SCMP_CMP_MASKED_EQ\"}",
				 comma, arg, match.mask[arg], match.value[arg]);
			comma = ",";
		}
	buf_addf(text, "]},");
}

static void allow_each(const char *names, uint32_t mask, uint32_t value, struct buf *text)
{
	char name[32];

	for (int length; sscanf(names, "%31s%n", name, &length) == 1; names += length)
		allow(name, (struct match){{mask}, {value}}, refusals, text);
}

bool docker_profile(const struct sandbox_plan *plan, struct buf *text)
{
	const char *comma = "";

	buf_addf(text, "{\"defaultAction\":\"SCMP_ACT_ERRNO\",\"syscalls\":[");
	for (size_t i = 0; i < ARRAY_SIZE(ordinary); i++)
		allow_each(ordinary[i], 0, 0, text);
	for (size_t i = 0; i < ARRAY_SIZE(restricted); i++)
		if (!restricted[i].needs_loopback || plan->loopback != LOOPBACK_NONE)
			allow_each(restricted[i].names, restricted[i].mask, restricted[i].value,
				   text);
	/* On this error, unlike the default EPERM, programs fall back by themselves. */
	buf_addf(text, "{\"action\":\"SCMP_ACT_ERRNO\",\"errnoRet\":%d,\"names\":[", LINUX_ENOSYS);
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (refusals[i].error == LINUX_ENOSYS) {
			buf_addf(text, "%s\"%s\"", comma, refusals[i].name);
			comma = ",";
		}
	buf_addf(text, "]}]}");
	return !text->failed;
}
