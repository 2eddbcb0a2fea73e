/* sbx linux-sandbox: Bazel's command line, as a policy and a spec. */
#pragma once

#include <sys/resource.h>

#include "cli/text.h"

struct words {
	const char **items; /* NULL while there are none, and otherwise ended by NULL */
	size_t count, room;
};

/* The text belongs to argv, or to files. */
struct bazel_args {
	const char *working_dir, *root, *cgroup;
	const char *stdout_file, *stderr_file, *stats_file, *debug_file;
	int timeout, kill_delay; /* in seconds */
	char network;		 /* 'n', 'N' or 0 */
	char user;		 /* 'R', 'U' or 0 */
	bool debug, localhost, tty_group, outlive_parent, sigint_terminates;
	struct words writable, tmpfs, command;
	struct words sources, targets; /* in pairs */
	struct words files;	       /* the contents of each @file */
};

/* Gives a file's contents, from malloc() and ended by a NUL, or NULL with errno set. */
typedef char *bazel_reader(const char *name);

/* argv is what follows the program's name. Files are read only through reader. */
void bazel_parse(const char *const *argv, bazel_reader *reader, struct bazel_args *args);
void bazel_args_clear(struct bazel_args *args);

enum {
	STATS_FIELDS = 18,
	STATS_MAX_BYTES = 3 + STATS_FIELDS * 12
};

/* Encodes what was used between two readings as ExecutionStatistics, and gives its length. */
size_t bazel_encode_stats(const struct rusage *before, const struct rusage *after,
			  int64_t max_rss_kb, unsigned char bytes[STATS_MAX_BYTES]);

/* *cwd is where the command starts, as it sees it. The caller frees that and the policy. */
sbx_policy *bazel_policy(const struct bazel_args *args, char **cwd);
/* The part of that which -W, -w, -e, -M and -h describe. Returns the same cwd. */
char *bazel_lay_out(const struct bazel_args *args, sbx_policy *policy);
