/* SPDX-License-Identifier: MIT */
/* linux.resident: whatever changes after a sandbox was built, the run is as a cold one would be. */
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/resident.h"

/* All are shell text. The attempt succeeds unconfined. */
static const struct change {
	const char *policy, *before, *change, *attempt;
	bool allowed;
} changes[] = {
	{"", ":", "mkdir .git", ": >.git/config", false},
	{"", "mkdir .git", "mv .git old; mkdir .git", ": >.git/config", false},
	{"", "mkdir .git", "mv .git old", ": >old/config", true},
	{"", "mkdir one two; echo 'gitdir: one' >.git", "echo 'gitdir: two' >.git", ": >two/config",
	 false},
	{"deny: [.env]", ":", "echo >.env", "cat .env", false},
	{"deny: [.env]", "echo >.env", "echo >new; mv new .env", "cat .env", false},
	{"deny: [.env]", "echo >.env", "ln .env copy; rm .env; mv copy .env", "cat .env", false},
	{"deny: ['**/*.pem']", "mkdir keys", "echo >keys/a.pem", "cat keys/a.pem", false},
	{"deny: [../outside/key]", ":", "echo >../outside/key", "cat ../outside/key", false},
	{"deny: [link]", "echo >one; echo >two; ln -s one link", "ln -sf two link", "cat two",
	 false},
	{"deny: [a/key]", "mkdir a; echo >a/key", "mv a old; mkdir a; mv old/key a", "mv a b",
	 false},
	{"protect: [src]", "mkdir src", "rmdir src; mkdir src", ": >src/file", false},
	{"write: [../outside/out]", ":", "mkdir ../outside/out", ": >../outside/out/file", true},
	{"write: [../outside/out]", "mkdir ../outside/out", "cd ../outside; mv out old; mkdir out",
	 ": >../outside/old/file", false},
	{"write: [../outside/out]", "mkdir ../outside/out", "cd ../outside; mv out old; mkdir out",
	 ": >../outside/out/file", true},
	{"write: [../outside/made/]", ":", "rmdir ../outside/made", "mkdir -p ../outside/made/x",
	 true},
	{"", ":", "cd ..; mv ws old; mkdir ws", ": >../old/file", false},
	{"deny: [a]\nread: [/, a/open]", "mkdir -p a/open", "echo >a/new", "cat a/new", false},
};

static void shell(const char *script)
{
	assert_succeeded(run_command(UNCONFINED, "", SHELL(script)));
}

static const char *ending_of(const sbx_result *result)
{
	const sbx_denial *denial = sbx_result_denial(result, 0);

	return format("%d %s %s %s %s", sbx_result_status(result), sbx_result_stdout(result, NULL),
		      sbx_result_stderr(result, NULL), as_lines(sbx_result_warnings(result)),
		      denial ? sbx_denial_target(denial) : "");
}

static const char *as_cold(sbx_manager *manager, const char *policy, const char *script)
{
	const sbx_result *result = run_script(manager, script);

	/* The workspace may be a new folder. Entering it sooner would replace the helper. */
	MUST(chdir(scratch("ws")) == 0);
	ck_assert_str_eq(ending_of(result),
			 ending_of(run_command(VIA_RUN, policy, SHELL(script)).result));
	return sbx_result_status(result) ? NULL : sbx_result_stdout(result, NULL);
}

START_TEST(a_change_to_the_files_is_noticed)
{
	const struct change *one = &changes[_i];
	sbx_manager *manager;

	shell(one->before);
	manager = warm_resident(one->policy);
	shell(one->change);
	ck_assert_int_eq(as_cold(manager, one->policy, one->attempt) != NULL, one->allowed);
	shell(one->attempt);
}
END_TEST

START_TEST(a_rule_can_name_the_working_folder)
{
	sbx_manager *manager;

	write_file("key", "");
	write_file("../outside/key", "");
	manager = warm_resident("deny: [/proc/self/cwd/key]");
	ck_assert(sbx_result_denied(run_script(manager, "cat key")));
	assert_exited(run_script(manager, "cat ../outside/key"), 0);
	MUST(chdir("../outside") == 0);
	ck_assert(sbx_result_denied(run_script(manager, "cat ../outside/key")));
}
END_TEST

START_TEST(a_log_that_is_made_anew_is_protected)
{
	sbx_manager *manager = warm_resident("audit: log");

	MUST(unlink("log") == 0);
	for (int i = 0; i < 5; i++) {
		ck_assert_int_ne(sbx_result_status(run_script(manager, "echo $((6 * 7))x >>log")),
				 0);
		assert_lacks(read_file("log"), "42x");
		MUST(unlink("log") == 0);
		usleep(30 * 1000);
	}
	shell("echo $((6 * 7))x >>log");
}
END_TEST

START_TEST(a_new_umask_applies)
{
	sbx_manager *manager;

	umask(022);
	manager = warm_resident("");
	umask(077);
	ck_assert_pstr_eq(as_cold(manager, "", "umask"), "0077\n");
}
END_TEST

START_TEST(a_new_limit_applies)
{
	sbx_manager *manager = warm_resident("");

	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 300}) == 0);
	ck_assert_pstr_eq(as_cold(manager, "", "ulimit -Sn; ulimit -Hn"), "200\n300\n");
}
END_TEST

START_TEST(new_ids_apply)
{
	const char *helper = scratch("outside/sbx-helper");
	const char *policy = format("linux.helper: %s", helper);
	sbx_manager *manager;

	if (geteuid() != 0)
		skip("only root can change its user");
	copy_program(built("libexec/sbx-helper"), helper);
	write_file("root-only", "");
	MUST(chmod("root-only", 0600) == 0);
	shell("chmod a+rx . .. ../.. ../outside");
	manager = warm_resident(policy);
	assert_exited(run_script(manager, "cat root-only"), 0);
	warm_up(manager);
	MUST(setgroups(0, NULL) == 0 && setgid(4321) == 0 && setuid(4321) == 0);
	ck_assert_pstr_eq(as_cold(manager, policy, "id -u; ! cat root-only"), "4321\n");
}
END_TEST

static void enter_own_namespaces(void)
{
	if (unshare(CLONE_NEWNS | CLONE_NEWUTS) < 0)
		skip("cannot make a mount namespace: %s", strerror(errno));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
}

/* Round 1 enters the namespace only after the helper has started. */
START_TEST(a_new_mount_is_seen)
{
	sbx_manager *manager;

	if (_i == 0)
		enter_own_namespaces();
	manager = warm_resident("");
	if (_i == 1)
		enter_own_namespaces();
	MUST(mount("test", "../outside", "tmpfs", 0, "size=64k") == 0);
	write_file("../outside/file", "mounted");
	ck_assert_pstr_eq(as_cold(manager, "", "cat ../outside/file"), "mounted");
}
END_TEST

START_TEST(a_new_host_name_is_seen)
{
	sbx_manager *manager;

	enter_own_namespaces();
	manager = warm_resident("");
	MUST(sethostname("renamed", strlen("renamed")) == 0);
	ck_assert_pstr_eq(as_cold(manager, "", "uname -n"), "renamed\n");
}
END_TEST

static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *denied)
{
	(void)context, (void)spec, (void)grants, (void)denied;
	return true;
}

START_TEST(a_grant_is_for_its_own_run)
{
	sbx_manager *manager = warm_resident("");
	sbx_spec *spec = owned_spec(SHELL(": >../outside/granted"));

	OK(sbx_manager_set_approver(manager, approve, NULL, &err));
	OK(sbx_spec_request_grant(spec, format("write=%s", scratch("outside")), &err));
	assert_exited(run_spec(manager, spec), 0);
	ck_assert(sbx_result_denied(run_script(manager, ": >../outside/next")));
	ck_assert(exists("../outside/granted") && !exists("../outside/next"));
}
END_TEST

/* The rules of commands.deny follow the PATH of each spec. */
START_TEST(a_spec_with_other_rules_gets_them)
{
	sbx_manager *manager = warm_resident("commands.deny: [forbidden]");
	sbx_spec *spec = owned_spec(SHELL("forbidden made"));

	copy_program("/usr/bin/touch", "../outside/forbidden");
	OK(sbx_spec_set_env(spec, "PATH", scratch("outside"), &err));
	ck_assert_int_ne(sbx_result_status(run_spec(manager, spec)), 0);
	ck_assert(!exists("made"));
	shell("../outside/forbidden made");
}
END_TEST

TEST_MAIN(EACH(a_change_to_the_files_is_noticed, changes), ONCE(a_rule_can_name_the_working_folder),
	  ONCE(a_log_that_is_made_anew_is_protected), ONCE(a_new_umask_applies),
	  ONCE(a_new_limit_applies), ONCE(new_ids_apply), TIMES(a_new_mount_is_seen, 2),
	  ONCE(a_new_host_name_is_seen), ONCE(a_grant_is_for_its_own_run),
	  ONCE(a_spec_with_other_rules_gets_them))
