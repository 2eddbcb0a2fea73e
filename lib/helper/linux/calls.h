/* The one table of system calls that the filter acts on. The filters are generated from it. */
#ifndef HELPER_LINUX_CALLS_H
#define HELPER_LINUX_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What holds for a run. There is a filter for each combination. */
enum {
	FILTER_LISTENER = 1 << 0,     /* the supervisor answers calls */
	FILTER_OFFLINE = 1 << 1,      /* network: off */
	FILTER_HOST_NETWORK = 1 << 2, /* no network namespace */
	FILTER_TERMINAL = 1 << 3,     /* the command is in the host's process group */
	FILTER_UNSCOPED = 1 << 4,     /* Landlock does not confine signals */
	FILTER_ONE_USER = 1 << 5,     /* the user namespace maps a single id */
	FILTER_OBSERVE = 1 << 6,
	FILTER_OBSERVE_READS = 1 << 7,
	FILTER_OBSERVE_EXEC = 1 << 8,
	FILTER_VARIANTS = 1 << 9,
};

enum action {
	/* These fail with the row's error. */
	ABSENT,	 /* as on an older kernel, so programs fall back by themselves; never reported */
	REFUSE,	 /* reported as a denial */
	SHRUG,	 /* reported as a routine one */
	OFFLINE, /* reported as a network denial */
	/* The supervisor does for the command what the sandbox would break. */
	MEND_SETGID, /* fails with the row's error where there is no listener */
	MEND_CHOWN,
	MEND_FOREGROUND,
	/* The supervisor only looks, and the kernel decides. */
	SEE_OPEN,
	SEE_CREAT,
	SEE_CREATE,
	SEE_MKDIR,
	SEE_REMOVE,
	SEE_RMDIR,
	SEE_RENAME,
	SEE_LINK,
	SEE_TRUNCATE,
	SEE_METADATA,
	SEE_LINK_METADATA,
	SEE_CHDIR,
	SEE_EXEC,
	SEE_CONNECT,
	SEE_BIND,
	SEE_MESSAGE,
};

enum comparison {
	ALWAYS,
	MASKED_EQUAL,
	NOT_EQUAL,
	ABOVE
};

struct test {
	enum comparison comparison;
	unsigned int arg;
	uint64_t mask;
	uint64_t value;
};

struct call {
	const char *name;
	int number;
	unsigned int when; /* all of these FILTER_* conditions */
	enum action action;
	int error;
	struct test tests[2];
	/*
	 * A letter for each argument: d folder descriptor, p path, D and P the same for a second
	 * path, F the file's descriptor, f flags, m mode, u user, g group, a address, l its length,
	 * - of no interest.
	 */
	const char *args;
};

/* The first row that matches decides, so refusals come first. */
extern const struct call call_table[];
extern const size_t call_count;

/* Numbers that no kernel we have read used. They get ENOSYS until they have been reviewed. */
enum {
	CALL_FIRST_UNKNOWN = 472,
	CALL_LAST_UNKNOWN = 495
};

bool call_applies(const struct call *call, unsigned int conditions);

#endif
