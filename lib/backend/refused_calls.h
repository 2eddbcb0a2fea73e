/*
 * The Linux system calls that no sandbox may make. These rows open the table of the native filter
 * (linux/seccomp/calls.c), and the container's profile (docker/profile.c) is derived from them.
 * Each of the two defines ROW(name, when, action, error, args, tests...). macOS builds the profile
 * too, so the constants are spelled out. They are the same on x86-64 and aarch64.
 */
#pragma once

#include <stdint.h>

enum comparison {
	ALWAYS,
	MASKED_EQUAL,
	NOT_EQUAL,
	ABOVE
};

/* A test of one argument of a call. */
struct test {
	enum comparison comparison;
	unsigned int arg;
	uint64_t mask;
	uint64_t value;
};

enum {
	LINUX_EPERM = 1,
	LINUX_ENOSYS = 38,
	LINUX_O_CREAT = 0100,
	LINUX_O_TMPFILE = 020000000, /* without O_DIRECTORY */
	LINUX_S_ISGID = 02000,
	LINUX_S_ISUID = 04000,
	LINUX_CLONE_NEWUSER = 0x10000000,
	LINUX_TIOCSTI = 0x5412,
	LINUX_TIOCLINUX = 0x541c,
	LINUX_TIOCSETD = 0x5423,
	LINUX_BTRFS_IOC_SNAP_CREATE = 0x50009401,
	LINUX_BTRFS_IOC_SNAP_CREATE_V2 = 0x50009417,
};

/* clang-format off */

/* Masked, because the kernel reads an int and ignores whatever the upper half holds. */
#define IS(arg, value) {MASKED_EQUAL, arg, UINT32_MAX, value}
#define HAS(arg, bits) {MASKED_EQUAL, arg, bits, bits}
#define LACKS(arg, bits) {MASKED_EQUAL, arg, bits, 0}
#define ANY {ALWAYS, 0, 0, 0}

#define NEVER_IF(name, ...) ROW(name, 0, REFUSE, LINUX_EPERM, "", __VA_ARGS__)
#define NEVER(name) NEVER_IF(name, ANY)
#define MISSING(name) ROW(name, 0, ABSENT, LINUX_ENOSYS, "", ANY)

/* The setgid bit is ordinary on a folder, and only the broker can tell a folder from a file. */
#define CHMOD(name, args, mode) \
	NEVER_IF(name, HAS(mode, LINUX_S_ISUID)), \
	ROW(name, 0, DO_CHMOD, LINUX_EPERM, args, HAS(mode, LINUX_S_ISGID))
#define MKNOD(name, mode) \
	NEVER_IF(name, HAS(mode, LINUX_S_ISUID)), NEVER_IF(name, HAS(mode, LINUX_S_ISGID))
/* Without one of these flags the mode is not read, and may hold anything. */
#define CREATING_BY(name, flags, flag) \
	NEVER_IF(name, HAS(flags, flag), HAS((flags) + 1, LINUX_S_ISUID)), \
	NEVER_IF(name, HAS(flags, flag), HAS((flags) + 1, LINUX_S_ISGID))
#define CREATING(name, flags) \
	CREATING_BY(name, flags, LINUX_O_CREAT), CREATING_BY(name, flags, LINUX_O_TMPFILE)

#define REFUSED_CALLS \
	/* A filter cannot read the arguments of these, or they would act behind its back. */ \
	MISSING(clone3), MISSING(setxattrat), MISSING(removexattrat), MISSING(file_setattr), \
	ROW(io_uring_setup, 0, REFUSE_ROUTINE, LINUX_ENOSYS, "", ANY), \
	MISSING(io_uring_enter), MISSING(io_uring_register), \
	/* A new user namespace hands every capability back. */ \
	NEVER_IF(clone, HAS(0, LINUX_CLONE_NEWUSER)), NEVER_IF(unshare, HAS(0, LINUX_CLONE_NEWUSER)), \
	NEVER(setns), NEVER(mount), NEVER(umount2), NEVER(pivot_root), NEVER(chroot), \
	NEVER(open_tree), NEVER(open_tree_attr), NEVER(move_mount), NEVER(mount_setattr), \
	NEVER(fsopen), NEVER(fspick), NEVER(open_by_handle_at), \
	/* No namespace covers these, and ordinary work does without them. */ \
	NEVER(add_key), NEVER(request_key), ROW(keyctl, 0, REFUSE_ROUTINE, LINUX_EPERM, "", ANY), \
	NEVER(bpf), NEVER(perf_event_open), NEVER(userfaultfd), NEVER(syslog), \
	NEVER(init_module), NEVER(finit_module), NEVER(delete_module), NEVER(kexec_load), \
	NEVER(reboot), NEVER(swapon), NEVER(swapoff), NEVER(acct), NEVER(quotactl), \
	/* These requests type into the terminal, or change how it reads. */ \
	NEVER_IF(ioctl, IS(1, LINUX_TIOCSTI)), NEVER_IF(ioctl, IS(1, LINUX_TIOCLINUX)), \
	NEVER_IF(ioctl, IS(1, LINUX_TIOCSETD)), \
	/* A btrfs snapshot would copy a subvolume out from under its masks. */ \
	NEVER_IF(ioctl, IS(1, LINUX_BTRFS_IOC_SNAP_CREATE)), \
	NEVER_IF(ioctl, IS(1, LINUX_BTRFS_IOC_SNAP_CREATE_V2)), \
	/* A setuid or setgid file would outlast the sandbox. */ \
	CHMOD(fchmod, "Fm", 1), CHMOD(fchmodat, "dpm", 2), CHMOD(fchmodat2, "dpmf", 2), \
	MKNOD(mknodat, 2), CREATING(openat, 2)

/* The older forms of those calls, which aarch64 lacks. */
#define REFUSED_OLD_CALLS CHMOD(chmod, "pm", 1), MKNOD(mknod, 1), MKNOD(creat, 1), CREATING(open, 1)

/* clang-format on */
