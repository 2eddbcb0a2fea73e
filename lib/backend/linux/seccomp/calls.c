#include "backend/linux/seccomp/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fscrypt.h>
#include <linux/netlink.h>
#include <linux/ptrace.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* In musl this is a macro for prlimit, which names no system call. */
#undef prlimit64

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51
#endif

/* clang-format off */

#define NOT_NESTED {NOT_EQUAL, 3, 0, CALL_NESTED_LANDLOCK}

#define UNLESS(unless, name, when, action, error, args, ...) \
	{#name, SYS_##name, when, unless, action, error, {__VA_ARGS__}, args}
#define ROW(...) UNLESS(0, __VA_ARGS__)
#define FAMILY(when, ...) ROW(socket, when, OFFLINE, EACCES, "", __VA_ARGS__)
#define EMULATE(name, when, action, args, ...) \
	ROW(name, FILTER_LISTENER | (when), action, 0, args, __VA_ARGS__)
#define SET_IDS(name, args) EMULATE(name, FILTER_ONE_USER, EMULATE_IDS, args, ANY)
#define SEE_IF(name, action, args, ...) DO(OBSERVE, name, SEE | (action), args, __VA_ARGS__)
#define SEE_READ(name, action, args) DO(OBSERVE_READS, name, SEE | (action), args, ANY)

#define WRITING(row, name, action, args, flags) \
	row(name, action, args, HAS(flags, O_WRONLY)), row(name, action, args, HAS(flags, O_RDWR)), \
	row(name, action, args, HAS(flags, O_CREAT)), row(name, action, args, HAS(flags, O_TRUNC))
/*
 * Without namespaces Landlock cannot grant the command's own files in /dev, nor a redacted copy.
 * Programs open such files by path, so a walk by descriptors makes no round trips.
 */
#define OPEN(name, args, flags, by_path) \
	WRITING(WRITE_IF, name, DO_OPEN, args "m", flags), \
	DO(READS, name, DO_OPEN, args "m", LACKS(flags, O_PATH)), \
	UNLESS(FILTER_READS, name, FILTER_BROKER_NO_NS, DO_OPEN, 0, args "m", LACKS(flags, O_PATH), by_path), \
	WRITING(SEE_IF, name, DO_OPEN, args, flags), SEE_READ(name, DO_OPEN, args)

/* The broker's rows, by the FILTER_* condition that brings them in. */
#define FILTER_BROKER_NO_NS (FILTER_BROKER | FILTER_NO_NS)
#define FILTER_SIGNALS (FILTER_BROKER_NO_NS | FILTER_UNSCOPED)
#define DO(on, name, action, args, ...) ROW(name, FILTER_##on, action, 0, args, __VA_ARGS__)
#define BAR(on, name, ...) ROW(name, FILTER_##on, REFUSE, EPERM, "", __VA_ARGS__)
#define WRITE_IF(...) DO(WRITES, __VA_ARGS__)
/* The observer passes over calls on a descriptor: they are frequent, and it has seen the open. */
#define BY_PATH(on, name, action, args) DO(on, name, action, args, ANY), SEE_IF(name, action, args, ANY)
#define WRITE(...) BY_PATH(WRITES, __VA_ARGS__)
#define MOVE(...) BY_PATH(BROKER, __VA_ARGS__)
#define META(...) BY_PATH(METADATA, __VA_ARGS__)
#define NO_NS(name, action, args) DO(BROKER_NO_NS, name, action, args, ANY)
#define META_FD(name, action, args) DO(METADATA, name, action, args, ANY)
#define ACCESS(name, args, mode) \
	DO(WRITES, name, DO_ACCESS, args, HAS(mode, W_OK)), \
	DO(CLOSED, name, DO_ACCESS, args, HAS(mode, R_OK)), \
	DO(CLOSED, name, DO_ACCESS, args, HAS(mode, X_OK))
#define ON_COPY(name, action, args, ...) \
	UNLESS(FILTER_NO_GETFD, name, FILTER_ADDRESSES, action, 0, args, __VA_ARGS__)
#define SEND(name, args, ...) ON_COPY(name, DO_SEND, args, __VA_ARGS__)
#define OFF(name, action) \
	UNLESS(FILTER_PROXY, name, FILTER_OFFLINE | FILTER_OBSERVE, action, 0, "Fal", ANY)
#define NO_FASTOPEN(name, flags) \
	ROW(name, FILTER_NO_GETFD | FILTER_LOOPBACK, DECLINE, EOPNOTSUPP, "", HAS(flags, MSG_FASTOPEN))
#define NO_OPTION(level, option) BAR(LOOPBACK, setsockopt, IS(1, level), IS(2, option))
#define FILE_IOCTLS(type) DO(METADATA, ioctl, DO_FILE_IOCTL, "Fra", \
	{MASKED_EQUAL, 1, _IOC(_IOC_WRITE, 0xffU, 0, 0), _IOC(_IOC_WRITE, type, 0, 0)})
#define OTHERS(name) DO(BROKER_NO_NS, name, DO_ADJUST, "i", {NOT_EQUAL, 0, 0, 0})

const struct call call_table[] = {
	REFUSED_CALLS,
	UNLESS(FILTER_LISTENER, openat2, 0, ABSENT, ENOSYS, "", ANY),
	/* A listener of the command's own would take precedence over ours. */
	ROW(seccomp, 0, REFUSE_ROUTINE, EBUSY, "", HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)),

	/* A limit on init would keep it from listing the process tree. */
	NEVER_IF(prlimit64, IS(0, 1), {NOT_EQUAL, 2, 0, 0}),

	/* "My process group" holds processes of the host while the terminal is shared. */
	UNLESS(FILTER_NO_NS, kill, FILTER_TERMINAL | FILTER_UNSCOPED, REFUSE, EPERM, "", IS(0, 0)),
	ROW(fcntl, FILTER_TERMINAL | FILTER_UNSCOPED, REFUSE, EPERM, "", IS(1, F_SETFL), HAS(2, O_ASYNC)),
	ROW(ioctl, FILTER_TERMINAL | FILTER_UNSCOPED, REFUSE, EPERM, "", IS(1, FIOASYNC)),
	ROW(setpriority, FILTER_TERMINAL, REFUSE, EPERM, "", IS(0, PRIO_PGRP), IS(1, 0)),
	ROW(ioprio_set, FILTER_TERMINAL, REFUSE, EPERM, "", IS(0, 2 /* the group */), IS(1, 0)),
	EMULATE(ioctl, FILTER_TERMINAL, EMULATE_FOREGROUND, "--a", IS(1, TIOCSPGRP)),

	/* Signal 0 is how programs ask whether the owner of a lock file lives. */
	EMULATE(kill, 0, EMULATE_LIVENESS, "i", IS(1, 0), LACKS(0, 1U << 31)),

	/* A task has one tracer, so the supervisor has to make way. */
	EMULATE(ptrace, 0, EMULATE_PTRACE, "", IS(0, PTRACE_TRACEME)),
	EMULATE(ptrace, 0, EMULATE_PTRACE, "-i", IS(0, PTRACE_ATTACH)),
	EMULATE(ptrace, 0, EMULATE_PTRACE, "-i", IS(0, PTRACE_SEIZE)),
	/* A pidfd tells of a child's end at once, but its parent only gets it after the tracer. */
	EMULATE(wait4, 0, EMULATE_WAIT, "", HAS(2, WNOHANG), LACKS(0, 1U << 31)),
	EMULATE(waitid, 0, EMULATE_WAIT, "", HAS(3, WNOHANG), {NOT_EQUAL, 0, 0, P_ALL}),

	/* Of the families, a network namespace is only known to hold unix, IP and netlink. */
	FAMILY(FILTER_OFFLINE, {ABOVE, 0, 0, AF_NETLINK}),
	FAMILY(FILTER_OFFLINE, IS(0, 3)), FAMILY(FILTER_OFFLINE, {MASKED_EQUAL, 0, 0xfffffffc, 4}),
	FAMILY(FILTER_OFFLINE, {MASKED_EQUAL, 0, 0xfffffffe, 8}), FAMILY(FILTER_OFFLINE, IS(0, 11)),
	FAMILY(FILTER_OFFLINE, {MASKED_EQUAL, 0, 0xfffffffc, 12}),
	UNLESS(FILTER_LOOPBACK, socket, FILTER_OFFLINE | FILTER_NO_NS, OFFLINE, EACCES, "", IS(0, AF_INET)),
	UNLESS(FILTER_LOOPBACK, socket, FILTER_OFFLINE | FILTER_NO_NS, OFFLINE, EACCES, "", IS(0, AF_INET6)),
	FAMILY(FILTER_OFFLINE | FILTER_NO_NS, IS(0, AF_NETLINK), IS(2, NETLINK_USERSOCK)),
	ROW(socketpair, FILTER_OFFLINE, OFFLINE, EACCES, "", {NOT_EQUAL, 0, 0, AF_UNIX}),

	OPEN(openat, "dpf", 2, IS(0, (uint32_t)AT_FDCWD)),
	/* Every openat2() is notified. These rows see its arguments after openat2_unpack(). */
	ROW(openat2, FILTER_LISTENER, REFUSE, EPERM, "", HAS(3, S_ISUID)),
	ROW(openat2, FILTER_LISTENER, REFUSE, EPERM, "", HAS(3, S_ISGID)),
	ROW(openat2, FILTER_LISTENER, DO_OPEN, 0, "dpfmR", ANY), SEE_IF(openat2, DO_OPEN, "dpf", ANY),
	UNLESS(FILTER_BROKER, landlock_restrict_self, FILTER_LISTENER, EMULATE_LANDLOCK, 0, "", NOT_NESTED),
	EMULATE(fchown, FILTER_ONE_USER, EMULATE_IDS, "Fug", ANY),
	EMULATE(fchownat, FILTER_ONE_USER, EMULATE_IDS, "dpugf", ANY),
	SET_IDS(setuid, "u"), SET_IDS(setreuid, "uu"), SET_IDS(setresuid, "uuu"),
	SET_IDS(setgid, "g"), SET_IDS(setregid, "gg"), SET_IDS(setresgid, "ggg"),

	/* A command's own Landlock rules would not bind what the broker does for it. */
	ROW(landlock_create_ruleset, FILTER_BROKER, ABSENT, ENOSYS, "", NOT_NESTED),
	/* The broker has to read the caller's memory, so this succeeds and does nothing. */
	ROW(prctl, FILTER_BROKER, ABSENT, 0, "", IS(0, PR_SET_DUMPABLE), IS(1, 0)),

	MOVE(renameat2, DO_RENAME, "dpDPf"), MOVE(linkat, DO_LINK, "dpDPf"),
	WRITE(mkdirat, DO_MKDIR, "dpm"), WRITE(mknodat, DO_MKNOD, "dpm"),
	WRITE(symlinkat, DO_SYMLINK, "tdp"), WRITE(unlinkat, DO_UNLINK, "dpf"),
	WRITE(truncate, DO_TRUNCATE, "pl"), WRITE_IF(umask, DO_UMASK, "", ANY),

	ACCESS(faccessat, "dpm", 2), ACCESS(faccessat2, "dpmf", 2),
	DO(CLOSED, execve, DO_ENTER, "p", ANY), DO(CLOSED, execveat, DO_ENTER, "dp--f", ANY),
	DO(CLOSED, chdir, DO_ENTER, "p", ANY),

	/* No Landlock right covers metadata. */
	META_FD(fchmod, DO_CHMOD, "Fm"), META(fchmodat, DO_CHMOD, "dpm"),
	META(fchmodat2, DO_CHMOD, "dpmf"), META_FD(fchown, DO_CHOWN, "Fug"),
	META(fchownat, DO_CHOWN, "dpugf"),
	DO(METADATA, utimensat, DO_TIMES, "dpnf", {NOT_EQUAL, 1, 0, 0}),
	/* With no path this is futimens(), which follows each file that is unpacked or copied. */
	DO(TIMES, utimensat, DO_TIMES, "dpnf", ANY),
	META(setxattr, DO_XATTR, "pkvlx"), META(lsetxattr, DO_XATTR, "pkvlxN"),
	META_FD(fsetxattr, DO_XATTR, "Fkvlx"), META(removexattr, DO_XATTR, "pk"),
	META(lremovexattr, DO_XATTR, "pkN"), META_FD(fremovexattr, DO_XATTR, "Fk"),
	/* The requests of all file systems, and then of XFS, FAT, btrfs, F2FS, bcachefs and ext2. */
	FILE_IOCTLS('f'), FILE_IOCTLS('X'), FILE_IOCTLS('r'), FILE_IOCTLS(0x94U),
	FILE_IOCTLS(0xf5U), FILE_IOCTLS(0xbcU), FILE_IOCTLS('v'),
	/* These two claim to change nothing. The second is EXT4_IOC_MIGRATE. */
	DO(METADATA, ioctl, DO_FILE_IOCTL, "Fra", IS(1, FS_IOC_SET_ENCRYPTION_POLICY)),
	DO(METADATA, ioctl, DO_FILE_IOCTL, "Fra", IS(1, _IO('f', 9))),

	/* With the network simply off, a look-up is only caught to report its name. */
	EMULATE(connect, FILTER_PROXY, EMULATE_DNS_CONNECT, "Fal", ANY),
	EMULATE(getsockname, FILTER_PROXY, EMULATE_OWN_NAME, "Fal", ANY),
	OFF(connect, EMULATE_DNS_CONNECT), OFF(getsockname, EMULATE_OWN_NAME),
	EMULATE(getpeername, FILTER_PROXY, EMULATE_PEER_NAME, "Fal", ANY),
	EMULATE(sendto, FILTER_PROXY, EMULATE_DNS_SEND, "F---al", {NOT_EQUAL, 4, 0, 0}),
	EMULATE(sendmsg, FILTER_PROXY, EMULATE_DNS_SEND, "Fa", LACKS(2, MSG_DONTROUTE)),
	EMULATE(sendmmsg, FILTER_PROXY, EMULATE_DNS_SEND, "Fa", ANY),
	EMULATE(recvfrom, FILTER_PROXY, EMULATE_SENDER, "Fbnfal", {NOT_EQUAL, 4, 0, 0}),
	/* Resolvers pass no flags, and most other callers do. */
	EMULATE(recvmsg, FILTER_PROXY, EMULATE_SENDER, "Fa", IS(2, 0)),

	DO(BROKER, bind, DO_BIND, "Fal", ANY), DO(ADDRESSES, connect, DO_CONNECT, "Fal", ANY),
	SEND(sendto, "Fbnfal", {NOT_EQUAL, 4, 0, 0}), SEND(sendmmsg, "Facf", ANY),
	/* The listener itself is sent with that flag. A second filter then refuses it. */
	SEND(sendmsg, "Faf", LACKS(2, MSG_DONTROUTE)),
	/* A unix socket's peer is to see the caller, and not the broker. */
	ON_COPY(setsockopt, DO_ASK_CREDENTIALS, "F", IS(1, SOL_SOCKET), IS(2, SO_PASSCRED)),
	ON_COPY(setsockopt, DO_ASK_CREDENTIALS, "F", IS(1, SOL_SOCKET), IS(2, SO_PASSPIDFD)),
	ON_COPY(getsockopt, DO_PEER_CREDENTIALS, "F-ovl", IS(1, SOL_SOCKET), IS(2, SO_PEERCRED)),
	ON_COPY(getsockopt, DO_PEER_CREDENTIALS, "F-ovl", IS(1, SOL_SOCKET), IS(2, SO_PEERPIDFD)),
	ON_COPY(clone, DO_SHARE_TABLE, "", {MASKED_EQUAL, 0, CLONE_FILES | CLONE_THREAD, CLONE_FILES}),
	NO_FASTOPEN(sendto, 3), NO_FASTOPEN(sendmsg, 2), NO_FASTOPEN(sendmmsg, 3),
	DO(LOOPBACK, socket, DO_SOCKET, "ktr", IS(0, AF_INET)),
	DO(LOOPBACK, socket, DO_SOCKET, "ktr", IS(0, AF_INET6)),
	DO(NO_GETFD, socket, DO_SOCKET, "ktr", ANY), DO(NO_GETFD, socketpair, DO_SOCKETPAIR, "kt-a", ANY),
	DO(LISTENER, listen, DO_LISTEN, "Fc", ANY),
	DO(LOOPBACK, getsockname, DO_OWN_NAME, "Fal", ANY), DO(LOOPBACK, getpeername, DO_PEER_NAME, "Fal", ANY),
	/* These would put a connection off until after its check, and pick a port with none. */
	ROW(setsockopt, FILTER_LOOPBACK, DECLINE, EOPNOTSUPP, "", IS(1, SOL_TCP), IS(2, TCP_FASTOPEN_CONNECT)),
	ROW(setsockopt, FILTER_LOOPBACK, DECLINE, ENOPROTOOPT, "", IS(1, SOL_IP), IS(2, IP_LOCAL_PORT_RANGE)),
	/* A route of the sender's choice, and joining a group, which is announced on the wire. */
	NO_OPTION(SOL_IP, IP_OPTIONS), NO_OPTION(SOL_IPV6, IPV6_RTHDR),
	NO_OPTION(SOL_IPV6, IPV6_2292PKTOPTIONS), NO_OPTION(SOL_IP, IP_ADD_MEMBERSHIP),
	NO_OPTION(SOL_IP, IP_ADD_SOURCE_MEMBERSHIP), NO_OPTION(SOL_IPV6, IPV6_JOIN_GROUP),
	NO_OPTION(SOL_IP, MCAST_JOIN_GROUP), NO_OPTION(SOL_IP, MCAST_JOIN_SOURCE_GROUP),
	NO_OPTION(SOL_IPV6, MCAST_JOIN_GROUP), NO_OPTION(SOL_IPV6, MCAST_JOIN_SOURCE_GROUP),

	NO_NS(shmget, DO_IPC_GET, "klf"), NO_NS(semget, DO_IPC_GET, "klf"),
	NO_NS(msgget, DO_IPC_GET, "kf"), NO_NS(shmat, DO_IPC_USE, "i"), NO_NS(shmctl, DO_IPC_USE, "ic"),
	NO_NS(semop, DO_IPC_USE, "i"), NO_NS(semtimedop, DO_IPC_USE, "i"),
	NO_NS(semctl, DO_IPC_USE, "i-c"), NO_NS(msgsnd, DO_IPC_USE, "i"),
	NO_NS(msgrcv, DO_IPC_USE, "i"), NO_NS(msgctl, DO_IPC_USE, "ic"),
	ROW(mq_open, FILTER_BROKER_NO_NS, ABSENT, ENOSYS, "", ANY), ROW(mq_unlink, FILTER_BROKER_NO_NS, ABSENT, ENOSYS, "", ANY),
	DO(BROKER_NO_NS, ioctl, DO_OPEN_PEER, "F-f", IS(1, TIOCGPTPEER)),

	DO(BROKER_NO_NS, prlimit64, DO_ADJUST, "i", {NOT_EQUAL, 0, 0, 0}, {NOT_EQUAL, 2, 0, 0}),
	OTHERS(sched_setaffinity), OTHERS(sched_setscheduler), OTHERS(sched_setparam),
	OTHERS(sched_setattr),
	BAR(BROKER_NO_NS, setpriority, {NOT_EQUAL, 0, 0, PRIO_PROCESS}), NO_NS(setpriority, DO_ADJUST, "-i"),
	BAR(BROKER_NO_NS, ioprio_set, {NOT_EQUAL, 0, 0, 1 /* one process */}), NO_NS(ioprio_set, DO_ADJUST, "-i"),
	ROW(setpgid, FILTER_BROKER_NO_NS | FILTER_TERMINAL, DO_JOIN, 0, "ig", ANY),
	DO(SIGNALS, kill, DO_SIGNAL, "is", ANY), DO(SIGNALS, tkill, DO_SIGNAL, "ts", ANY),
	DO(SIGNALS, tgkill, DO_SIGNAL, "its", ANY), DO(SIGNALS, rt_sigqueueinfo, DO_SIGNAL, "isa", ANY),
	DO(SIGNALS, rt_tgsigqueueinfo, DO_SIGNAL, "itsa", ANY),
	DO(SIGNALS, pidfd_send_signal, DO_SIGNAL, "Fsaf", ANY),
	/* Of the ways to choose who gets SIGIO, only the first has the id in a register. */
	DO(SIGNALS, fcntl, DO_ADJUST, "--i", IS(1, F_SETOWN)), BAR(SIGNALS, fcntl, IS(1, F_SETOWN_EX)),
	BAR(SIGNALS, ioctl, IS(1, FIOSETOWN)), BAR(SIGNALS, ioctl, IS(1, SIOCSPGRP)),

	SEE_IF(utimensat, DO_TIMES, "dp-f", {NOT_EQUAL, 1, 0, 0}), SEE_READ(chdir, DO_ENTER, "p"),
	ROW(execve, FILTER_OBSERVE | FILTER_CLOSED, SEE | DO_ENTER, 0, "p", ANY),
	ROW(execveat, FILTER_OBSERVE | FILTER_CLOSED, SEE | DO_ENTER, 0, "dp--f", ANY),
	SEE_IF(connect, DO_CONNECT, "Fal", ANY), SEE_IF(bind, DO_BIND, "Fal", ANY),
	SEE_IF(sendto, DO_CONNECT, "Fbn-al", {NOT_EQUAL, 4, 0, 0}),
	SEE_IF(sendmsg, DO_SEND, "Fa", LACKS(2, MSG_DONTROUTE)), SEE_IF(sendmmsg, DO_SEND, "Fa", ANY),
	ROW(write, FILTER_COMPLAINTS, SEE_COMPLAINT, 0, "-al", IS(0, STDERR_FILENO)),
	ROW(writev, FILTER_COMPLAINTS, SEE_COMPLAINT, 0, "-al", IS(0, STDERR_FILENO)),

#ifdef SYS_renameat
	MOVE(renameat, DO_RENAME, "dpDP"),
#endif
#ifdef SYS_open
	/* The older forms, which newer architectures lack. */
	ACCESS(access, "pm", 1),
	REFUSED_OLD_CALLS, OPEN(open, "pf", 1, ANY),
	EMULATE(chown, FILTER_ONE_USER, EMULATE_IDS, "pug", ANY),
	EMULATE(lchown, FILTER_ONE_USER, EMULATE_IDS, "pug", ANY),
	MOVE(rename, DO_RENAME, "pP"), MOVE(link, DO_LINK, "pP"), WRITE(creat, DO_OPEN, "pm"),
	WRITE(mkdir, DO_MKDIR, "pm"), WRITE(mknod, DO_MKNOD, "pm"), WRITE(symlink, DO_SYMLINK, "tp"),
	WRITE(unlink, DO_UNLINK, "p"), WRITE(rmdir, DO_RMDIR, "p"), META(chmod, DO_CHMOD, "pm"),
	META(chown, DO_CHOWN, "pug"), META(lchown, DO_CHOWN, "pugN"), META(utime, DO_TIMES, "ps"),
	META(utimes, DO_TIMES, "pu"), META(futimesat, DO_TIMES, "dpu"),
#endif
};

/* clang-format on */

#define MATCHES(name) (LINUX_##name == (name))
_Static_assert(MATCHES(EPERM) && MATCHES(ENOSYS) && MATCHES(O_CREAT) && MATCHES(S_ISGID) &&
		       MATCHES(S_ISUID) && LINUX_O_TMPFILE == (O_TMPFILE & ~O_DIRECTORY) &&
		       MATCHES(CLONE_NEWUSER) && MATCHES(TIOCSTI) && MATCHES(TIOCLINUX) &&
		       MATCHES(TIOCSETD) && MATCHES(BTRFS_IOC_SNAP_CREATE) &&
		       MATCHES(BTRFS_IOC_SNAP_CREATE_V2),
	       "refused_calls.h has other constants than this architecture");

const size_t call_count = ARRAY_SIZE(call_table);
const uint32_t call_architecture = CALL_ARCHITECTURE;

#ifdef __x86_64__
#include "backend/linux/seccomp/calls_i386.h"
#else
static const struct call_i386 i386_table[I386_CALLS];
#endif

_Static_assert((int)CALL_FIRST_UNKNOWN <= (int)I386_SOCKET_CALLS, "their places would overlap");

struct call_i386 call_i386(unsigned int place)
{
	if (place >= I386_FIRST_COMMON && place < CALL_FIRST_UNKNOWN)
		return (struct call_i386){(int)place, I386_SAME, 0};
	return place < I386_CALLS ? i386_table[place] : (struct call_i386){0};
}

bool call_i386_is_notified(unsigned int place, unsigned int conditions)
{
	const struct call_i386 call = call_i386(place);

	for (size_t i = 0; call.form != I386_FREE && i < call_count; i++)
		if (call_table[i].number == call.native && call_table[i].action != SEE_COMPLAINT &&
		    call_applies(&call_table[i], conditions))
			return true;
	return call.form == I386_UNKNOWN;
}

bool call_conditions_occur(unsigned int conditions)
{
	/* Each needs all of the second and none of the third. */
	static const unsigned int rules[][3] = {
		{FILTER_ONE_USER, FILTER_LISTENER, FILTER_NO_NS},
		{FILTER_OBSERVE, FILTER_LISTENER, 0},
		{FILTER_OBSERVE_READS, FILTER_OBSERVE | FILTER_CLOSED, 0},
		{FILTER_BROKER, FILTER_LISTENER, 0},
		{FILTER_WRITES, FILTER_BROKER, 0},
		{FILTER_READS, FILTER_WRITES | FILTER_CLOSED, 0},
		{FILTER_READS | FILTER_OBSERVE, FILTER_OBSERVE_READS, 0},
		{FILTER_COMPLAINTS, FILTER_OBSERVE | FILTER_CLOSED, FILTER_OBSERVE_READS},
		{FILTER_METADATA, FILTER_WRITES, 0},
		{FILTER_TIMES, FILTER_METADATA, 0},
		{FILTER_CLOSED, FILTER_LISTENER, 0},
		{FILTER_ADDRESSES, FILTER_BROKER, 0},
		{FILTER_LOOPBACK, FILTER_ADDRESSES | FILTER_NO_NS | FILTER_OFFLINE, 0},
		{FILTER_PROXY, FILTER_ADDRESSES | FILTER_OFFLINE, 0},
		{FILTER_PROXY | FILTER_NO_NS, FILTER_LOOPBACK, 0},
		{FILTER_NO_GETFD, FILTER_ADDRESSES | FILTER_NO_NS, 0},
		{FILTER_BROKER | FILTER_NO_NS, FILTER_TIMES, 0},
		{FILTER_BROKER | FILTER_UNSCOPED, FILTER_ADDRESSES, 0},
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if ((conditions & rules[i][0]) == rules[i][0] &&
		    (conditions & (rules[i][1] | rules[i][2])) != rules[i][1])
			return false;
	return true;
}

bool call_applies(const struct call *call, unsigned int conditions)
{
	return (conditions & (call->when | call->unless)) == call->when;
}
