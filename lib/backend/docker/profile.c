/*
 * The container's seccomp profile. The engines' own lets a command leave a setuid file, and one
 * that is given replaces it, so this too lists what is allowed and refuses the rest. Numbers are
 * Linux's, whatever this system is. An engine skips the names that its architecture lacks.
 */
#include <stdlib.h>
#include <string.h>

#include "backend/docker/monitor.h"
#include "util/array.h"
#include "util/json.h"

enum {
	LINUX_ENOSYS = 38,
	SETID_BITS = 06000,
	CREATING_FLAGS = 020000100,
	NAMESPACE_FLAGS = 0x7e020000,
	/* The btrfs requests with a large argument: a snapshot would get under the masks. */
	SNAPSHOT_MASK = 0x1000ff00,
	SNAPSHOT_BITS = 0x10009400,
#ifdef __s390__
	CLONE_FLAGS_AT = 1,
#else
	CLONE_FLAGS_AT = 0,
#endif
};

static const char *const harmless[] = {
	/* Descriptors. */
	"read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek _llseek "
	"close close_range dup dup2 dup3 fcntl fcntl64 flock pipe pipe2 splice tee vmsplice "
	"sendfile sendfile64 copy_file_range memfd_create eventfd eventfd2 poll ppoll ppoll_time64 "
	"select _newselect pselect6 pselect6_time64 epoll_create epoll_create1 epoll_ctl "
	"epoll_wait epoll_pwait epoll_pwait2 io_setup io_destroy io_submit io_cancel io_getevents "
	"io_pgetevents",
	/* Files. */
	"stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx statfs statfs64 "
	"fstatfs fstatfs64 access faccessat faccessat2 readlink readlinkat getdents getdents64 "
	"getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat link linkat symlink "
	"symlinkat rename renameat renameat2 truncate truncate64 ftruncate ftruncate64 fallocate "
	"fadvise64 fadvise64_64 arm_fadvise64_64 readahead sync syncfs fsync fdatasync "
	"sync_file_range sync_file_range2 chown chown32 lchown lchown32 fchown fchown32 fchownat "
	"utime utimes futimesat utimensat utimensat_time64 getxattr lgetxattr fgetxattr listxattr "
	"llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
	"inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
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

/* Each is allowed if that argument, masked, has that value. */
static const struct condition {
	const char *names;
	int arg;
	uint32_t mask;
	uint32_t value;
} conditions[] = {
	{"chmod fchmod creat mknod", 1, SETID_BITS, 0},
	{"fchmodat fchmodat2 mknodat open", 2, SETID_BITS, 0},
	{"openat", 3, SETID_BITS, 0},
	/* Without one of these flags the mode is not read, and may hold anything. */
	{"open", 1, CREATING_FLAGS, 0},
	{"openat", 2, CREATING_FLAGS, 0},
	{"clone", CLONE_FLAGS_AT, NAMESPACE_FLAGS, 0},
	{"unshare", 0, NAMESPACE_FLAGS, 0},
	/* Asking, and what a debugger does to turn address randomisation off. */
	{"personality", 0, UINT32_MAX, UINT32_MAX},
	{"personality", 0, ~UINT32_C(0x40008), 0},
	/* Unix and netlink. */
	{"socket socketpair", 0, UINT32_MAX, 1},
	{"socket", 0, UINT32_MAX, 16},
};
static const struct condition internet[] = {{"socket", 0, UINT32_MAX, 2},
					    {"socket", 0, UINT32_MAX, 10}};

static json_t *split(const char *names)
{
	json_t *list = json_array();

	for (size_t length; *names; names += length + (names[length] == ' ')) {
		length = strcspn(names, " ");
		if (json_array_append_new(list, json_stringn(names, length)) < 0) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

static bool allow_if(json_t *rules, const struct condition *condition)
{
	return json_array_append_new(
		       rules,
		       json_pack("{so ss s[{si sI sI ss}]}", "names", split(condition->names),
				 "action", "SCMP_ACT_ALLOW", "args", "index", condition->arg,
				 "value", (json_int_t)condition->mask, "valueTwo",
				 (json_int_t)condition->value, "op", "SCMP_CMP_MASKED_EQ")) == 0;
}

static bool add_rules(const struct sandbox_plan *plan, json_t *rules)
{
	/* A filter cannot read their arguments; on this error programs fall back by themselves. */
	bool ok = json_array_append_new(rules,
					json_pack("{so ss si}", "names",
						  split("clone3 openat2 io_uring_setup setxattrat"),
						  "action", "SCMP_ACT_ERRNO", "errnoRet",
						  LINUX_ENOSYS)) == 0;

	for (size_t i = 0; ok && i < ARRAY_SIZE(harmless); i++)
		ok = json_array_append_new(rules, json_pack("{so ss}", "names", split(harmless[i]),
							    "action", "SCMP_ACT_ALLOW")) == 0;
	for (size_t i = 0; ok && i < ARRAY_SIZE(conditions); i++)
		ok = allow_if(rules, &conditions[i]);
	for (size_t i = 0; ok && plan->loopback != LOOPBACK_NONE && i < ARRAY_SIZE(internet); i++)
		ok = allow_if(rules, &internet[i]);
	/* Rules can only allow, so "any other request" is spelled as "one bit differs". */
	for (uint32_t bit = 1; ok && bit; bit <<= 1)
		if (bit & SNAPSHOT_MASK)
			ok = allow_if(rules, &(struct condition){"ioctl", 1, bit,
								 bit & ~(uint32_t)SNAPSHOT_BITS});
	return ok;
}

bool docker_profile(const struct sandbox_plan *plan, struct buf *text)
{
	json_t *profile = json_pack("{ss s[]}", "defaultAction", "SCMP_ACT_ERRNO", "syscalls");
	bool ok = profile && add_rules(plan, json_object_get(profile, "syscalls"));
	char *line = NULL;

	if (json_finish(profile, ok, &line, NULL) < 0)
		return false;
	buf_addf(text, "%s", line);
	free(line);
	return !text->failed;
}
