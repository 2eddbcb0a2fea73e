/* SPDX-License-Identifier: MIT */
/* tmp: own. A folder that TMPDIR names is treated as /tmp is, and so stands in for it. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/home.h"
#include "support/live.h"

static void set_up(void)
{
	make_dir("../tmp");
	make_dir("../other");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	write_file("../tmp/file", "the host's");
	write_file("../tmp/folder/file", "the host's");
	make_dir("../tmp/empty");
	write_file("mine", "the command's");
}

static const char *outside(const char *script)
{
	return run_command(UNCONFINED, "", SHELL(script)).out;
}

static const char *const changes[] = {
	"echo x >>../tmp/file",
	"rm ../tmp/file",
	"rm -r ../tmp/folder",
	"rmdir ../tmp/empty",
	"mv ../tmp/file ../tmp/moved",
	"mv ../tmp/folder ../tmp/moved",
	"cp mine ../tmp/new; mv ../tmp/new ../tmp/file || rm ../tmp/new",
	"mkdir ../tmp/new; $0 exchange ../tmp/new ../tmp/folder; rmdir ../tmp/new",
	": >../tmp/folder/new",
	"chmod 600 ../tmp/file",
	"chmod 700 ../tmp",
	"$0 fchmod 0600 ../tmp/file",
	"touch -d 2001-01-01 ../tmp/file",
	"$0 truncate ../tmp/file",
	"ln ../tmp/file ../tmp/new && echo x >>../tmp/new; rm -f ../tmp/new",
	"ln -s file ../tmp/new; echo x >>../tmp/new; rm ../tmp/new",
};

#define LOOK "cd ../tmp; stat -c %a .; find * -printf '%p %m %s %T@\\n' | sort"

START_TEST(what_others_made_is_read_only)
{
	const char *const *argv = ARGV("/bin/sh", "-c", changes[_i], built("tests/probe"));

	set_up();

	const char *before = outside(LOOK);

	run_command(VIA_RUN, "", argv);
	ck_assert_str_eq(outside(LOOK), before);
	ck_assert_str_eq(run_command(VIA_RUN, "", SHELL("cat ../tmp/file")).out, "the host's");
	run_command(UNCONFINED, "", argv);
	ck_assert_str_ne(outside(LOOK), before);
}

START_TEST(denial_has_a_grant_that_works)
{
	static const char *const scripts[] = {"echo x >>../tmp/file", "rm ../tmp/file",
					      ": >../tmp/folder/new"};

	set_up();

	const struct ran ran = run_observed("", SHELL(scripts[_i]));
	const char *grant = sbx_denial_grant(sbx_result_denial(ran.result, 0));

	ck_assert_int_ne(ran.status, 0);
	assert_succeeded(run_command(
		VIA_RUN,
		format("%.*s: %s", (int)strcspn(grant, "="), grant, strchr(grant, '=') + 1),
		SHELL(scripts[_i])));
}

static const char *const makers[] = {
	"echo x >../tmp/made",
	"mkdir -p ../tmp/made/deep; echo x >../tmp/made/deep/file",
	"ln -s nowhere ../tmp/made",
	"mkfifo ../tmp/made",
	"echo x >../tmp/first; mv ../tmp/first ../tmp/made",
	"echo x >$TMPDIR/first; mv $TMPDIR/first ../tmp/made",
	"echo x >../tmp/first; ln ../tmp/first ../tmp/made; rm ../tmp/first",
	"cd ../tmp; $0 listen made",
	"umask 777; echo x >../tmp/made",
};

START_TEST(later_runs_of_the_workspace_alone_can_change_it)
{
	set_up();
	assert_succeeded(
		run_command(VIA_RUN, "", ARGV("/bin/sh", "-ec", makers[_i], built("tests/probe"))));
	ck_assert(exists("../tmp/made"));
	ck_assert(policy_allows(owned_policy(""), SBX_OP_WRITE, "../tmp/made"));
	run_command(VIA_RUN, "workspace: ../other", SHELL("rm -rf ../tmp/*"));
	ck_assert(exists("../tmp/made"));
	assert_succeeded(run_command(VIA_RUN, "", SHELL("rm -rf ../tmp/made")));
	/* No record and no folder of ours is left. */
	ck_assert_str_eq(outside("ls ../tmp"), "empty\nfile\nfolder\n");
}

START_TEST(name_that_the_host_takes_over_is_the_hosts)
{
	set_up();
	assert_succeeded(run_command(VIA_RUN, "", SHELL("echo x >../tmp/made")));
	outside("echo host >../tmp/new; mv ../tmp/new ../tmp/made");
	run_command(VIA_RUN, "", SHELL("echo x >../tmp/made"));
	ck_assert_str_eq(read_file("../tmp/made"), "host\n");
	after_the_host(VIA_RUN, "", "echo host >../tmp/late", "rm -f ../tmp/late");
	ck_assert(exists("../tmp/late"));
}

/* A second name is the one sure way to get another entry with the same inode and birth. */
START_TEST(inode_alone_makes_no_entry_the_workspaces)
{
	set_up();
	assert_succeeded(run_command(VIA_RUN, "", SHELL("echo x >../tmp/made")));
	MUST(link("../tmp/made", "../tmp/theirs") == 0);
	run_command(VIA_RUN, "", SHELL("rm ../tmp/theirs ../tmp/made"));
	ck_assert(exists("../tmp/theirs") && !exists("../tmp/made"));
}

START_TEST(removed_file_can_be_opened_again_only_as_it_was)
{
	set_up();
	assert_succeeded(run_command(
		VIA_RUN, "", SHELL("exec 3>../tmp/made; rm ../tmp/made; echo x >/dev/fd/3")));
	MUST(mkfifo("ready", 0600) == 0 && mkfifo("go", 0600) == 0);

	const pid_t host = start_unconfined(ARGV(
		"timeout", "30", "/bin/sh", "-ec",
		": <ready; exec 3<../tmp/file; rm ../tmp/file; : >go; : <ready; cat <&3 >seen"));

	run_command(VIA_RUN, "",
		    SHELL("exec 3<../tmp/file; : >ready; : <go; (echo x >/dev/fd/3); : >ready"));
	ck_assert_int_eq(wait_status(host), 0);
	ck_assert_str_eq(read_file("seen"), "the host's");
}

START_TEST(tmpdir_is_the_workspaces_own)
{
	set_up();

	const char *ours =
		run_command(VIA_RUN, "", SHELL("echo kept >$TMPDIR/file; printf %s $TMPDIR")).out;
	const char *theirs =
		run_command(VIA_RUN, "workspace: ../other", SHELL("printf %s $TMPDIR")).out;

	assert_contains(ours, scratch("tmp/"));
	ck_assert_str_ne(ours, theirs);
	ck_assert_str_eq(read_file(format("%s/file", ours)), "kept\n");
	ck_assert_str_eq(run_command(VIA_RUN, "", SHELL("cat $TMPDIR/file")).out, "kept\n");
	run_command(VIA_RUN, "workspace: ../other", SHELL(format("rm -rf %s", ours)));
	ck_assert(exists(format("%s/file", ours)));
	run_command(
		VIA_RUN, "",
		SHELL(format("mkdir %s %s.made; rm -r $TMPDIR; ln -s . $TMPDIR", theirs, theirs)));
	ck_assert(!exists(theirs) && !exists(format("%s.made", theirs)) && !exists(ours));
}

START_TEST(unusable_tmpdir_is_no_reason_to_fail)
{
	set_up();
	if (_i == 0)
		MUST(setenv("TMPDIR", scratch("missing"), 1) == 0);
	else
		make_link(scratch("outside"),
			  run_command(VIA_RUN, "", SHELL("printf %s $TMPDIR")).out);

	const struct ran ran =
		run_command(VIA_RUN, "", SHELL("file=$(mktemp) && rm $file && echo $file"));

	assert_succeeded(ran);
	ck_assert(strncmp(ran.out, "/tmp/sbx-", strlen("/tmp/sbx-")) == 0);
	ck_assert(!exists(scratch("missing")));
}

START_TEST(runs_at_once_share_the_folder)
{
	enum {
		RUNS = 6
	};
	pid_t runs[RUNS];

	set_up();

	const sbx_exec_env *env = owned_transform(
		owned_manager(defer((void (*)(void *))sbx_policy_free, make_policy(""))),
		owned_spec(SHELL("set -e; for i in 1 2 3 4 5; do rm $(mktemp); echo "
				 ">>../tmp/log$i; done; mkdir ../tmp/by-id.$$")));

	for (int i = 0; i < RUNS; i++)
		runs[i] = start_exported(env);
	for (int i = 0; i < RUNS; i++)
		ck_assert_int_eq(wait_status(runs[i]), 0);
	ck_assert_str_eq(outside("cat ../tmp/log* | wc -l"), format("%d\n", 5 * RUNS));
}

static void remove_folder(void *path)
{
	rmdir(format("%s/ws", (char *)path));
	rmdir(format("%s/tenant", (char *)path));
	rmdir(path);
}

START_TEST(workspace_in_slash_tmp_cannot_touch_its_neighbour)
{
	char *jobs = defer(remove_folder, mkdtemp(format("/tmp/sbx-test.XXXXXX")));
	const char *policy = format("workspace: %s/ws", jobs);

	make_dir(format("%s/ws", jobs));
	make_dir(format("%s/tenant", jobs));
	assert_succeeded(
		run_command(VIA_RUN, policy, SHELL("mkdir x && rmdir x && ! rmdir ../tenant")));
	ck_assert(exists(format("%s/tenant", jobs)));
	assert_succeeded(
		run_command(VIA_RUN, format("%s\ntmp: shared", policy), SHELL("rmdir ../tenant")));
}

START_TEST(what_the_hosts_tool_has_claimed_is_the_workspaces)
{
	sbx_verdict *verdict;

	set_up();

	sbx_manager *manager = owned_manager(owned_policy(""));

	for (const char *const *name = ARGV("../tmp/script", "../tmp/new/script", "../tmp/file");
	     *name; name++) {
		OK(sbx_check_tool(manager, SBX_TOOL_WRITE, NULL, *name, &verdict, &err));
		OK(sbx_claim_verdict(manager, verdict, &err));

		const bool allowed = sbx_verdict_allowed(verdict);

		sbx_verdict_free(verdict);
		ck_assert(allowed == !exists(*name));
		/* A run in between must not drop the claim. */
		assert_succeeded(run_command(VIA_RUN, "", ARGV("true")));
		write_file(*name, "by the tool");
		run_command(VIA_RUN, "", ARGV("rm", *name));
		ck_assert(exists(*name) != allowed);
	}
}

START_TEST(tmpdir_in_the_workspace_stays_as_it_is)
{
	write_file("tmp/file", "the host's");
	MUST(setenv("TMPDIR", scratch("ws/tmp"), 1) == 0);
	ck_assert_str_eq(
		run_command(VIA_RUN, "", SHELL("rm tmp/file; ls tmp; printf %s $TMPDIR")).out,
		scratch("ws/tmp"));
}

TEST_MAIN(ONCE(what_the_hosts_tool_has_claimed_is_the_workspaces),
	  EACH(what_others_made_is_read_only, changes), TIMES(denial_has_a_grant_that_works, 3),
	  EACH(later_runs_of_the_workspace_alone_can_change_it, makers),
	  ONCE(name_that_the_host_takes_over_is_the_hosts),
	  ONCE(inode_alone_makes_no_entry_the_workspaces),
	  ONCE(removed_file_can_be_opened_again_only_as_it_was), ONCE(tmpdir_is_the_workspaces_own),
	  TIMES(unusable_tmpdir_is_no_reason_to_fail, 2), ONCE(runs_at_once_share_the_folder),
	  ONCE(workspace_in_slash_tmp_cannot_touch_its_neighbour),
	  ONCE(tmpdir_in_the_workspace_stays_as_it_is))
