/* SPDX-License-Identifier: MIT */
/* Launches on a host that really is short of something, or that has the wrong helper. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launch.h"
#include "trespasser.h"

static const struct launch launches[] = {
	{ISOLATED | MOUNTED, AUDITED, BY_TERMINAL, .is_cold = true},
	{ISOLATED | COMMITTING | RESERVING, AUDITED, BY_EXPORT, .is_cold = true},
	{ISOLATED | RESERVING, AUDITED NO_NAMESPACES, BY_SPAWN, .is_cold = true},
	{ISOLATED, AUDITED RESIDENT, BY_RUN, .is_cold = true},
	{0, AUDITED ULIMIT, BY_RUN, .is_cold = true},
};

/* Says whether the command ran to its end. If not, there must have been an error. */
static bool runs_through(const struct subject *subject, const char *circumstance)
{
	struct trace trace = {0};
	const char *wrong = trial(subject, &trace);

	ck_assert_msg(!wrong, "%s: %s [%s]", circumstance, wrong, account->error);
	return !account->code && account->status == TRESPASSER_STATUS;
}

static void (*launch_act)(void);
static rlim_t most_descriptors;

static void act_with_few_descriptors(void)
{
	enum {
		OUT_OF_THE_WAY = 100
	};
	/* One is needed afterwards, to count them. */
	const rlim_t hard = most_descriptors + (most_descriptors == STDERR_FILENO + 1);

	for (int fd = STDERR_FILENO + 1; fd < OUT_OF_THE_WAY; fd++)
		if (fcntl(fd, F_DUPFD, OUT_OF_THE_WAY) >= 0)
			close(fd);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){most_descriptors, hard});
	launch_act();
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){hard, hard});
}

/* The helper inherits the limit, so each step moves the shortage to a later place. */
START_TEST(too_few_descriptors)
{
	struct subject subject;

	launch_prepare(&launches[_i]);
	subject = launch_subject(built("libexec/sbx-helper"));
	launch_act = subject.act;
	subject.act = act_with_few_descriptors;
	most_descriptors = STDERR_FILENO + 1;
	ck_assert(!runs_through(&subject, "with none free"));
	assert_contains(account->error, strerror(EMFILE));
	do
		ck_assert_uint_lt(++most_descriptors, 64);
	while (!runs_through(&subject, format("with %d", (int)most_descriptors)));
}
END_TEST

/* Over the scratch folder, and seen by this test alone. */
static void mount_small_disk(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[2] = {0};
	const uid_t uid = geteuid();
	const gid_t gid = getegid();

	if (unshare(CLONE_NEWNS | (uid ? CLONE_NEWUSER : 0)) < 0)
		skip("cannot make a mount namespace: %s", strerror(errno));
	if (uid) {
		write_file("/proc/self/setgroups", "deny");
		write_file("/proc/self/uid_map", format("%u %u 1", uid, uid));
		write_file("/proc/self/gid_map", format("%u %u 1", gid, gid));
	}
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	MUST(mount("small", scratch(""), "tmpfs", 0, "size=256k,nr_inodes=100,mode=755") == 0);
	MUST(!uid || syscall(SYS_capset, &header, none) == 0);
	make_dir(scratch("ws"));
	MUST(chdir(scratch("ws")) == 0);
}

/* Takes every block and every inode. Gives the number of empty files that it made. */
static int fill_disk(void)
{
	static const char block[4096];
	int fd = open("../filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), files = 0;

	while (write(fd, block, sizeof(block)) > 0)
		;
	MUST(errno == ENOSPC);
	do
		close(fd);
	while ((fd = creat(format("../filler%d", ++files), 0600)) >= 0);
	MUST(errno == ENOSPC);
	return files - 1;
}

START_TEST(a_full_disk)
{
	struct subject subject;
	int files;

	mount_small_disk();
	launch_prepare(&launches[_i]);
	subject = launch_subject(built("libexec/sbx-helper"));
	files = fill_disk();
	ck_assert(!runs_through(&subject, "with no inode free"));
	/* The log takes one, and so does each mount point. */
	do {
		assert_contains(account->error, strerror(ENOSPC));
		MUST(unlink(format("../filler%d", files--)) == 0);
	} while (!runs_through(&subject, format("with %d fillers", files)));
	ck_assert(account->warned);
	assert_contains(account->error, "audit: cannot write");
	MUST(unlink("../filler") == 0);
	ck_assert(runs_through(&subject, "with room"));
	ck_assert_msg(!account->warned, "%s", account->error);
}
END_TEST

static void upgrade(void)
{
	(void)!rename("../next-helper", "../helper");
}

/* First it is replaced under a manager that has tried it, and then it is wrong from the start. */
START_TEST(a_helper_of_another_release)
{
	struct launch launch = launches[_i];
	struct subject subject;

	launch.before_start = upgrade;
	launch_prepare(&launch);
	copy_program(built("libexec/sbx-helper"), "../helper");
	subject = launch_subject(scratch("helper"));
	ck_assert(runs_through(&subject, "control"));
	copy_program(built("tests/faults/other-release"), "../next-helper");
	for (int round = 0; round < 2; round++) {
		struct trace trace = {0};

		ck_assert_pstr_eq(trial(&subject, &trace), NULL);
		ck_assert_int_eq(trace.commands, 0);
		ck_assert_int_eq(account->code, SBX_EHELPER);
		assert_contains(account->error, format("release %s-other", sbx_version()));
	}
}
END_TEST

TEST_MAIN(EACH(too_few_descriptors, launches), EACH(a_full_disk, launches),
	  EACH(a_helper_of_another_release, launches))
