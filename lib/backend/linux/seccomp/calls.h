/* The one table of system calls that the filter acts on. The filters are generated from it. */
#pragma once

#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "backend/refused_calls.h"

/* From Linux 6.5. */
#ifndef SO_PASSPIDFD
#define SO_PASSPIDFD 76
#define SO_PEERPIDFD 77
#endif

/* Other machines have calls that the table lacks, such as socketcall, or reorder arguments. */
#if defined(__x86_64__) && defined(__LP64__)
#define CALL_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define CALL_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "the table of system calls covers only x86-64 and aarch64"
#endif

/* What holds for a run. There is a filter for each combination that can occur. */
enum {
	FILTER_LISTENER = 1 << 0, /* the supervisor answers calls */
	FILTER_OFFLINE = 1 << 1,  /* network: off */
	FILTER_NO_NS = 1 << 2,	  /* no namespaces */
	FILTER_TERMINAL = 1 << 3, /* the command is in the host's process group */
	FILTER_UNSCOPED = 1 << 4, /* Landlock does not confine signals: below ABI 6 */
	FILTER_ONE_USER = 1 << 5, /* the user namespace maps a single id */
	FILTER_OBSERVE = 1 << 6,
	FILTER_OBSERVE_READS = 1 << 7,
	FILTER_CLOSED = 1 << 8, /* some path cannot be read or run */

	/* The broker is at work, for at least one of the reasons below. */
	FILTER_BROKER = 1 << 9,
	/* The broker does all writing: no namespaces, no Landlock, or a rule by name. */
	FILTER_WRITES = 1 << 10,
	FILTER_READS = 1 << 11,	     /* Landlock alone would let the command read too much */
	FILTER_ADDRESSES = 1 << 12,  /* below ABI 9, or for one of the next two */
	FILTER_LOOPBACK = 1 << 13,   /* a private one, with no network namespace */
	FILTER_NO_GETFD = 1 << 14,   /* the broker cannot copy the caller's sockets */
	FILTER_METADATA = 1 << 15,   /* no namespaces, or a rule by name in a writable path */
	FILTER_COMPLAINTS = 1 << 16, /* only its standard error could tell of a hidden secret */
	FILTER_TIMES = 1 << 17,	     /* as FILTER_METADATA, but not for the built-in rules alone */
	FILTER_PROXY = 1 << 18, /* the broker leads connections and look-ups to the proxy's side */
	FILTER_VARIANTS = 1 << 19,
};

enum action {
	/* These fail with the row's error. */
	ABSENT, /* as on an older kernel, so programs fall back by themselves; never reported */
	REFUSE, /* reported as a denial */
	REFUSE_ROUTINE, /* reported as a routine one */
	OFFLINE,	/* reported as a network denial */
	DECLINE,	/* as ABSENT, for a call that has other rows too */
	/* The supervisor does for the command what the sandbox would break. */
	EMULATE_IDS,
	EMULATE_FOREGROUND,
	EMULATE_PTRACE,
	EMULATE_WAIT,
	EMULATE_LANDLOCK,
	EMULATE_LIVENESS,
	EMULATE_DNS_CONNECT,
	EMULATE_DNS_SEND,
	EMULATE_OWN_NAME,
	EMULATE_PEER_NAME,
	EMULATE_SENDER,
	/* The broker decides. With no listener these fail with the row's error. */
	DO_OPEN,
	DO_OPEN_PEER,
	DO_MKDIR,
	DO_MKNOD,
	DO_SYMLINK,
	DO_UNLINK,
	DO_RMDIR,
	DO_RENAME,
	DO_LINK,
	DO_TRUNCATE,
	DO_CHMOD,
	DO_CHOWN,
	DO_TIMES,
	DO_XATTR,
	DO_FILE_IOCTL,
	DO_UMASK,
	DO_ACCESS,
	DO_ENTER,
	DO_SOCKET,
	DO_SOCKETPAIR,
	DO_LISTEN,
	DO_OWN_NAME,
	DO_PEER_NAME,
	DO_CONNECT,
	DO_BIND,
	DO_SEND,
	DO_ASK_CREDENTIALS,
	DO_SHARE_TABLE,
	DO_PEER_CREDENTIALS,
	DO_IPC_GET,
	DO_IPC_USE,
	DO_ADJUST,
	DO_JOIN,
	DO_SIGNAL,
	/* The supervisor only looks, and the kernel decides. */
	SEE_COMPLAINT,
	SEE = 1 << 8 /* added to the broker's action for such a call */
};

struct call {
	const char *name;
	int number;
	unsigned int when;   /* all of these FILTER_* conditions */
	unsigned int unless; /* and none of these */
	enum action action;
	int error;
	struct test tests[2];
	/*
	 * A letter for each argument: d folder descriptor, p path, D and P the same for a second
	 * path, F the file's descriptor, f flags, m mode, u user, g group, a address, l its length,
	 * - of no interest. An action's code names the others. N after them all: follows no link.
	 */
	const char *args;
};

/* The first row that matches decides, so refusals come first. A SEE row may then report. */
extern const struct call call_table[];
extern const size_t call_count;
/* All that sbx-proxy may call, up to a row without a name. Only number and tests are set. */
extern const struct call proxy_calls[];
/* Whose numbers and flags the table holds. In a cross build, not the generator's own. */
extern const uint32_t call_architecture;

enum {
	/* Numbers that no kernel we have read used. They get ENOSYS until they are reviewed. */
	CALL_FIRST_UNKNOWN = 472,
	CALL_LAST_UNKNOWN = 495,
	CALL_RELAYED = 1 << 12, /* see nested.h */
	/* In an unused argument of Landlock's calls, this asks for the real ones. */
	CALL_NESTED_LANDLOCK = 0x73627800
};

/* How the arguments of a call of 32-bit x86 differ from those of its native call. */
enum i386_form {
	I386_UNKNOWN,
	I386_SAME, /* but for the size of a long in what they point to */
	I386_TIME64,
	I386_IDS16,
	I386_OWNER16,
	I386_LENGTH32,
	I386_LENGTH64, /* in two registers */
	I386_SHIFTED,  /* those that rows use follow the first of ipc() */
	I386_PACKED,   /* in memory, for socketcall() */
	I386_UNLIKE,   /* in some other way, so it is refused where a row would have to judge it */
	I386_FREE      /* it cannot express what the rows are for */
};

struct call_i386 {
	int native;
	enum i386_form form;
	unsigned int packed; /* how many arguments lie in memory */
};

enum {
	I386_WRITE = 4,
	I386_CLOSE = 6,
	I386_DUP2 = 63,
	I386_SETRLIMIT = 75,
	I386_SOCKETCALL = 102,
	I386_IPC = 117,
	I386_CLONE = 120,
	I386_WRITEV = 146,
	I386_DUP3 = 330,
	I386_PRLIMIT64 = 340,
	I386_SENDMSG = 370,
	I386_FIRST_COMMON = 424, /* from here on all architectures number alike */

	/* A call's place is its number. The calls within socketcall() and ipc() follow. */
	I386_MOST_SUBCALLS = 32,
	I386_SOCKET_CALLS = 480,
	I386_IPC_CALLS = I386_SOCKET_CALLS + I386_MOST_SUBCALLS,
	I386_CALLS = I386_IPC_CALLS + I386_MOST_SUBCALLS
};

struct call_i386 call_i386(unsigned int place);
/* Whatever its arguments. Writing to standard error is tested apart. */
bool call_i386_is_notified(unsigned int place, unsigned int conditions);

bool call_conditions_occur(unsigned int conditions);
bool call_applies(const struct call *call, unsigned int conditions);
