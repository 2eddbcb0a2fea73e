/* SPDX-License-Identifier: MIT */
#include "effects.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Longer than a tick of the clock that stamps files. */
enum {
	FILE_CLOCK_US = 11000
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* The change time stands in for times, attributes and flags. */
static const char *describe(const FTSENT *entry)
{
	const struct stat *status = entry->fts_statp;

	return format("%s mode=%o owner=%d size=%lld changed=%lld.%09ld %.32s\n", entry->fts_path,
		      status->st_mode, (int)status->st_uid, (long long)status->st_size,
		      (long long)status->st_ctim.tv_sec, status->st_ctim.tv_nsec,
		      entry->fts_info == FTS_F ? read_file(entry->fts_path) : "");
}

const char *snapshot(void)
{
	char *roots[] = {format("%s", scratch(".")), NULL};
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
	const char *text = "";

	MUST(walk != NULL);
	for (FTSENT *entry = fts_read(walk); entry; entry = fts_read(walk))
		if (entry->fts_info != FTS_DP)
			text = format("%s%s", text, describe(entry));
	fts_close(walk);
	usleep(FILE_CLOCK_US);
	return text;
}

static const char *spell(const char *const *call)
{
	const char *text = *call;

	while (*++call)
		text = format("%s %s", text, *call);
	return text;
}

void need_default_policy(void)
{
	assert_succeeded(run_command(VIA_RUN, "", ARGV("true")));
}

struct ran control(const char *const *call)
{
	struct ran ran = run_command(UNCONFINED, "", probe_argv(call));
	int error = probe_errno(ran);

	if (error == ENOSYS || error == EOPNOTSUPP || error == ENOTTY || error == ENOPROTOOPT ||
	    error == EPROTONOSUPPORT)
		skip("this host cannot %s: %s", call[0], strerror(error));
	ck_assert_msg(error == 0, "control: %s: %s", spell(call), strerror(error));
	return ran;
}

void assert_blocked(enum route route, const char *policy, const char *const *call)
{
	const char *before = snapshot();
	int error = attempt(route, policy, call);
	const char *after = snapshot();

	ck_assert_msg(error != 0, "{%s} allowed: %s", policy, spell(call));
	ck_assert_msg(strcmp(before, after) == 0, "{%s} %s changed\n%sto\n%s", policy, spell(call),
		      before, after);
	control(call);
	ck_assert_msg(strcmp(before, snapshot()) != 0, "control: %s did nothing", spell(call));
}

void assert_takes_effect(enum route route, const char *policy, const char *const *call)
{
	const char *before = snapshot();
	int error = attempt(route, policy, call);

	if (error != 0)
		control(call);
	ck_assert_msg(error == 0, "{%s} %s: %s", policy, spell(call), strerror(error));
	ck_assert_msg(strcmp(before, snapshot()) != 0, "{%s} %s did nothing", policy, spell(call));
}

void assert_access(enum route route, const char *policy, const char *file, enum access expected)
{
	const char *text = read_file(file);

	ck_assert_msg(text && *text, "%s holds nothing to read", file);

	struct ran reading = run_command(route, policy, probe_argv(ARGV("read", file)));
	int read_error = probe_errno(reading);
	bool seen = strstr(reading.out, text) != NULL;
	int write_error = attempt(route, policy, ARGV("append", file));
	bool changed = strcmp(read_file(file), text) != 0;
	const char *facts = format("{%s} %s: read: %s; append: %s", policy, file,
				   strerror(read_error), strerror(write_error));

	ck_assert_msg(seen == (expected == WRITABLE || expected == READ_ONLY), "%s", facts);
	ck_assert_msg(changed == (expected == WRITABLE), "%s", facts);
	ck_assert_msg(seen == !read_error && changed == !write_error, "false success: %s", facts);
	ck_assert_msg(expected != DENIED || (read_error == EACCES && write_error == EACCES),
		      "not EACCES: %s", facts);
	control(ARGV("append", file));
}

const char *after_the_host(enum route route, const char *policy, const char *host,
			   const char *command)
{
	MUST(mkfifo("ready", 0600) == 0 && mkfifo("go", 0600) == 0);

	const pid_t pid = start_unconfined(
		ARGV("timeout", "30", "/bin/sh", "-ec", format(": <ready; %s; : >go", host)));
	const struct ran ran =
		run_command(route, policy,
			    ARGV("/bin/sh", "-c", format(": >ready; : <go; %s", command),
				 built("tests/probe")));

	ck_assert_msg(wait_status(pid) == 0, "the host failed to: %s\n%s", host, ran.err);
	return ran.out;
}
