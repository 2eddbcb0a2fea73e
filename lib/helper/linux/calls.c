#include "helper/linux/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "util/array.h"

/* Newer than the headers of some distributions, and the same on every architecture. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_removexattrat 466
#endif
#ifndef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#endif
#ifndef SYS_file_setattr
#define SYS_file_setattr 469
#endif

/* clang-format off */

/* Masked, because the kernel reads an int and ignores whatever the upper half holds. */
#define IS(arg, value) {MASKED_EQUAL, arg, UINT32_MAX, value}
#define HAS(arg, bits) {MASKED_EQUAL, arg, bits, bits}
#define LACKS(arg, bits) {MASKED_EQUAL, arg, bits, 0}
#define ANY {ALWAYS, 0, 0, 0}

#define ROW(name, when, action, error, args, ...) \
	{#name, SYS_##name, when, action, error, {__VA_ARGS__}, args}
#define NEVER(name) ROW(name, 0, REFUSE, EPERM, "", ANY)
#define NEVER_IF(name, ...) ROW(name, 0, REFUSE, EPERM, "", __VA_ARGS__)
#define FAMILY(when, ...) ROW(socket, when, OFFLINE, EACCES, "", __VA_ARGS__)
#define MEND(name, when, action, args, ...) \
	ROW(name, FILTER_LISTENER | (when), action, 0, args, __VA_ARGS__)
#define SEE_IF(name, action, args, ...) ROW(name, FILTER_OBSERVE, action, 0, args, __VA_ARGS__)
#define SEE(name, action, args) SEE_IF(name, action, args, ANY)
#define SEE_READ(name, action, args) ROW(name, FILTER_OBSERVE_READS, action, 0, args, ANY)

/* The setgid bit is ordinary on a folder, and only the supervisor can tell which it is. */
#define CHMOD(name, args, mode) \
	NEVER_IF(name, HAS(mode, S_ISUID)), ROW(name, 0, MEND_SETGID, EPERM, args, HAS(mode, S_ISGID))
#define MKNOD(name, mode) NEVER_IF(name, HAS(mode, S_ISUID)), NEVER_IF(name, HAS(mode, S_ISGID))
/* Without one of these flags the mode is not read, and may hold anything. */
#define CREATING(name, flags, flag) \
	NEVER_IF(name, HAS(flags, flag), HAS((flags) + 1, S_ISUID)), \
	NEVER_IF(name, HAS(flags, flag), HAS((flags) + 1, S_ISGID))
#define OPEN(name, args, flags) \
	CREATING(name, flags, O_CREAT), CREATING(name, flags, O_TMPFILE & ~O_DIRECTORY), \
	SEE_IF(name, SEE_OPEN, args, HAS(flags, O_WRONLY)), \
	SEE_IF(name, SEE_OPEN, args, HAS(flags, O_RDWR)), \
	SEE_IF(name, SEE_OPEN, args, HAS(flags, O_CREAT)), \
	SEE_IF(name, SEE_OPEN, args, HAS(flags, O_TRUNC)), \
	SEE_READ(name, SEE_OPEN, args)

const struct call call_table[] = {
	/* A filter cannot read their arguments, or they would act behind its back. */
	ROW(clone3, 0, ABSENT, ENOSYS, "", ANY),
	ROW(openat2, 0, ABSENT, ENOSYS, "", ANY),
	ROW(setxattrat, 0, ABSENT, ENOSYS, "", ANY),
	ROW(removexattrat, 0, ABSENT, ENOSYS, "", ANY),
	ROW(file_setattr, 0, ABSENT, ENOSYS, "", ANY),
	ROW(io_uring_setup, 0, SHRUG, ENOSYS, "", ANY),
	ROW(io_uring_enter, 0, ABSENT, ENOSYS, "", ANY),
	ROW(io_uring_register, 0, ABSENT, ENOSYS, "", ANY),
	/* A listener of the command's own would take precedence over ours. */
	ROW(seccomp, 0, SHRUG, EBUSY, "", HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)),

	/* A new user namespace hands every capability back. */
	NEVER_IF(clone, HAS(0, CLONE_NEWUSER)), NEVER_IF(unshare, HAS(0, CLONE_NEWUSER)),
	NEVER(setns), NEVER(mount), NEVER(umount2), NEVER(pivot_root), NEVER(chroot),
	NEVER(open_tree), NEVER(open_tree_attr), NEVER(move_mount), NEVER(mount_setattr),
	NEVER(fsopen), NEVER(fspick), NEVER(open_by_handle_at),

	/* No namespace covers these, and ordinary work does without them. */
	NEVER(add_key), NEVER(request_key), ROW(keyctl, 0, SHRUG, EPERM, "", ANY),
	NEVER(bpf), NEVER(perf_event_open), NEVER(userfaultfd), NEVER(syslog),
	NEVER(init_module), NEVER(finit_module), NEVER(delete_module), NEVER(kexec_load),
	NEVER(reboot), NEVER(swapon), NEVER(swapoff), NEVER(acct), NEVER(quotactl),

	/* Typing into the terminal, and changing how it reads. */
	NEVER_IF(ioctl, IS(1, TIOCSTI)), NEVER_IF(ioctl, IS(1, TIOCLINUX)),
	NEVER_IF(ioctl, IS(1, TIOCSETD)),

	/* A btrfs snapshot would copy a subvolume out from under its masks. */
	NEVER_IF(ioctl, IS(1, BTRFS_IOC_SNAP_CREATE)), NEVER_IF(ioctl, IS(1, BTRFS_IOC_SNAP_CREATE_V2)),

	/* A limit on init would blind it to the tree. */
	NEVER_IF(prlimit64, IS(0, 1), {NOT_EQUAL, 2, 0, 0}),

	/* "My process group" holds processes of the host while the terminal is shared. */
	ROW(kill, FILTER_TERMINAL | FILTER_UNSCOPED, REFUSE, EPERM, "", IS(0, 0)),
	ROW(setpriority, FILTER_TERMINAL, REFUSE, EPERM, "", IS(0, PRIO_PGRP), IS(1, 0)),
	ROW(ioprio_set, FILTER_TERMINAL, REFUSE, EPERM, "", IS(0, 2 /* the group */), IS(1, 0)),
	MEND(ioctl, FILTER_TERMINAL, MEND_FOREGROUND, "--a", IS(1, TIOCSPGRP)),

	/* Of the families, a network namespace is only known to hold unix, IP and netlink. */
	FAMILY(FILTER_OFFLINE, {ABOVE, 0, 0, AF_NETLINK}),
	FAMILY(FILTER_OFFLINE, IS(0, 3)), FAMILY(FILTER_OFFLINE, {MASKED_EQUAL, 0, 0xfffffffc, 4}),
	FAMILY(FILTER_OFFLINE, {MASKED_EQUAL, 0, 0xfffffffe, 8}), FAMILY(FILTER_OFFLINE, IS(0, 11)),
	FAMILY(FILTER_OFFLINE, {MASKED_EQUAL, 0, 0xfffffffc, 12}),
	FAMILY(FILTER_OFFLINE | FILTER_HOST_NETWORK, IS(0, AF_INET)),
	FAMILY(FILTER_OFFLINE | FILTER_HOST_NETWORK, IS(0, AF_INET6)),
	ROW(socketpair, FILTER_OFFLINE, OFFLINE, EACCES, "", {NOT_EQUAL, 0, 0, AF_UNIX}),

	CHMOD(fchmod, "Fm", 1), CHMOD(fchmodat, "dpm", 2), CHMOD(fchmodat2, "dpmf", 2),
	MKNOD(mknodat, 2), OPEN(openat, "dpf", 2),
	MEND(fchown, FILTER_ONE_USER, MEND_CHOWN, "Fug", ANY),
	MEND(fchownat, FILTER_ONE_USER, MEND_CHOWN, "dpugf", ANY),

	/* Calls on a descriptor are left out: they are frequent, and the open was seen already. */
	SEE(mkdirat, SEE_MKDIR, "dp"), SEE(mknodat, SEE_CREATE, "dp"),
	SEE(symlinkat, SEE_CREATE, "-dp"), SEE(linkat, SEE_LINK, "dpDPf"),
	SEE(unlinkat, SEE_REMOVE, "dpf"), SEE(renameat2, SEE_RENAME, "dpDP"),
	SEE(truncate, SEE_TRUNCATE, "p"),
	SEE(fchmodat, SEE_METADATA, "dp"), SEE(fchmodat2, SEE_METADATA, "dp-f"),
	SEE(fchownat, SEE_METADATA, "dp--f"),
	SEE_IF(utimensat, SEE_METADATA, "dp-f", {NOT_EQUAL, 1, 0, 0}),
	SEE(setxattr, SEE_METADATA, "p"), SEE(lsetxattr, SEE_LINK_METADATA, "p"),
	SEE(removexattr, SEE_METADATA, "p"), SEE(lremovexattr, SEE_LINK_METADATA, "p"),
	SEE_READ(chdir, SEE_CHDIR, "p"),
	ROW(execve, FILTER_OBSERVE_EXEC, SEE_EXEC, 0, "p", ANY),
	ROW(execveat, FILTER_OBSERVE_EXEC, SEE_EXEC, 0, "dp--f", ANY),
	SEE(connect, SEE_CONNECT, "Fal"), SEE(bind, SEE_BIND, "Fal"),
	SEE_IF(sendto, SEE_CONNECT, "F---al", {NOT_EQUAL, 4, 0, 0}),
	SEE_IF(sendmsg, SEE_MESSAGE, "Fa", LACKS(2, MSG_DONTROUTE)), SEE(sendmmsg, SEE_MESSAGE, "Fa"),

#ifdef SYS_renameat
	SEE(renameat, SEE_RENAME, "dpDP"),
#endif
#ifdef SYS_open
	/* The older forms, which newer architectures lack. */
	CHMOD(chmod, "pm", 1), MKNOD(mknod, 1), MKNOD(creat, 1), OPEN(open, "pf", 1),
	MEND(chown, FILTER_ONE_USER, MEND_CHOWN, "pug", ANY),
	MEND(lchown, FILTER_ONE_USER, MEND_CHOWN, "pug", ANY),
	SEE(creat, SEE_CREAT, "p"), SEE(mkdir, SEE_MKDIR, "p"), SEE(mknod, SEE_CREATE, "p"),
	SEE(symlink, SEE_CREATE, "-p"), SEE(link, SEE_LINK, "pP"), SEE(rename, SEE_RENAME, "pP"),
	SEE(unlink, SEE_REMOVE, "p"), SEE(rmdir, SEE_RMDIR, "p"),
	SEE(chmod, SEE_METADATA, "p"), SEE(chown, SEE_METADATA, "p"),
	SEE(lchown, SEE_LINK_METADATA, "p"), SEE(utime, SEE_METADATA, "p"),
	SEE(utimes, SEE_METADATA, "p"), SEE(futimesat, SEE_METADATA, "dp"),
#endif
};

/* clang-format on */

const size_t call_count = ARRAY_SIZE(call_table);

bool call_applies(const struct call *call, unsigned int conditions)
{
	if (!(conditions & FILTER_LISTENER))
		conditions &= ~(unsigned int)(FILTER_OBSERVE | FILTER_OBSERVE_READS |
					      FILTER_OBSERVE_EXEC);
	return (call->when & conditions) == call->when;
}
