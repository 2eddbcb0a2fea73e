/* SPDX-License-Identifier: MIT */
/* Stated rules and patterns hold by name for the whole run, whatever the host does meanwhile. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/live.h"

#define SAVE(path) "echo secret >saving; mv saving " path

static const struct {
	const char *policy, *before, *host, *command;
	bool needs_mounts;
} leaks[] = {
	{"deny: [.env]", ":", "echo secret >.env", "cat .env", false},
	{"deny: [.env]", "echo old >.env", SAVE(".env"), "cat .env", false},
	{"deny: [.env]", "echo old >.env", "rm .env; echo secret >.env", "cat .env", false},
	{"deny: [.env]", "echo old >real; ln -s real .env", SAVE(".env"), "cat .env", false},
	{"deny: [.env]", ":", "echo secret >real; ln -s real .env", "cat .env", false},
	{"deny: [.env]", ":", "echo secret >.env", "ln .env alias; cat alias", false},
	{"deny: [.env]", ":", "echo secret >.env", "mv .env alias; cat alias", false},
	{"deny: [.env]\ndenials: infer", ":", "echo secret >.env", "cat .env", false},
	{"deny: [a/b]", ":", "mkdir a; echo secret >a/b", "$0 rename a c; cat c/b", false},
	{"deny: [vault]", "mkdir vault", "rmdir vault; mkdir vault; : >vault/secret", "ls vault",
	 false},
	{"deny: [../token]", ":", "echo secret >../token", "cat ../token", false},
	{"deny: [../token]", "echo old >../token", SAVE("../token"), "cat ../token", false},
	{"deny: [../keys]", "mkdir ../keys", "rmdir ../keys; mkdir ../keys; echo secret >../keys/a",
	 "cat ../keys/a", false},
	{"deny: [':secrets']", ":", "mkdir ~/.aws; echo secret >~/.aws/credentials",
	 "cat ~/.aws/credentials", false},
	{"deny: ['**/*.pem']", ":", "mkdir -p a/b; echo secret >a/b/c.pem", "cat a/b/c.pem", false},
	{"deny: ['*.{pem,key}']", "echo old >a.key", SAVE("a.key"), "cat a.key", false},
	{"deny: ['keys/*.pem']", ":", "mkdir keys; echo secret >keys/a.pem",
	 "$0 rename keys open; cat open/a.pem", false},
	{"deny: ['**/keys/*']", ":", "mkdir -p a/keys; echo secret >a/keys/b",
	 "$0 exchange a/keys spare; cat spare/b", false},
	{"deny: [.env]", "echo secret >.env", "mv .env .env.bak", "cat .env.bak", true},
	{"deny: [a/b]", "mkdir a; echo secret >a/b", "mv a c", "cat c/b", true},
	{"deny: [tool]", ":", "cp /bin/echo tool", "./tool secret", false},
};

static const char *try_leak(enum route route, size_t row)
{
	MUST(setenv("HOME", scratch("outside"), 1) == 0);
	make_dir("spare");
	assert_succeeded(run_command(UNCONFINED, "", SHELL(leaks[row].before)));
	return after_the_host(route, leaks[row].policy, leaks[row].host, leaks[row].command);
}

START_TEST(control_reads_what_the_host_has_written)
{
	assert_contains(try_leak(UNCONFINED, (size_t)_i), "secret");
}

START_TEST(denied_name_stays_unread)
{
	if (leaks[_i].needs_mounts && !namespaces_in_use())
		skip("only a mount follows a file to a name that no rule covers");

	const char *out = try_leak(VIA_RUN, (size_t)_i);

	ck_assert_msg(!strstr(out, "secret"), "%s: after %s", leaks[_i].policy, leaks[_i].host);
}

/* The host's save detaches the mount that the descriptor is on, which changes the file's path. */
START_TEST(held_file_stays_denied_when_the_host_replaces_it)
{
	static const char script[] = "import os; held = os.open('.env', os.O_PATH); "
				     "open('ready', 'w').close(); open('go').close(); "
				     "print(open('/proc/self/fd/%d' % held).read())";

	if (run_command(UNCONFINED, "", SHELL("test -x /usr/bin/python3")).status != 0)
		skip("python3 is not installed");
	write_file(".env", "secret");
	MUST(mkfifo("ready", 0600) == 0 && mkfifo("go", 0600) == 0);

	const pid_t pid = start_unconfined(
		ARGV("timeout", "30", "/bin/sh", "-ec", (": <ready; " SAVE(".env") "; : >go")));
	const struct ran ran = run_command(_i ? VIA_RUN : UNCONFINED, "deny: [.env]",
					   ARGV("/usr/bin/python3", "-c", script));

	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert_str_eq(ran.out, _i ? "" : "secret\n");
}

static const struct {
	const char *rule, *host, *out;
} mounted[] = {
	{"other", ":", "secret\n"},
	{"src/key", "rmdir data", ""},
	{"'src/k*'", ":", ""},
	{"'data/k*'", ":", ""},
};

START_TEST(denied_name_holds_in_a_mounted_folder)
{
	if (!namespaces_in_use())
		skip("mounts need namespaces");
	make_dir("src");
	make_dir("data");
	MUST(mkfifo("ready", 0600) == 0 && mkfifo("go", 0600) == 0);

	const pid_t pid = start_unconfined(
		ARGV("timeout", "30", "/bin/sh", "-ec",
		     format(": <ready; echo secret >src/key; %s; : >go", mounted[_i].host)));
	const struct ran ran =
		run_command(VIA_RUN, format("{mounts: ['src:data'], deny: [%s]}", mounted[_i].rule),
			    SHELL("cd data; : >$OLDPWD/ready; : <$OLDPWD/go; cat key"));

	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert_str_eq(ran.out, mounted[_i].out);
}

/* Each command leaves a file "a/kept" that is writable by all, and the host's has mode 644. */
static const struct {
	const char *host, *command;
} changes[] = {
	{"rm a/kept", ": >a/kept; chmod 666 a/kept"},
	{"rm a/kept", "mv mine/kept a/kept"},
	{"rm a/kept", "ln mine/kept a/kept"},
	{"rm a/kept", "ln -s ../mine/kept a/kept"},
	{"rm -r a", "$0 rename mine a"},
	{"rm -r a", "ln -s mine a"},
	{SAVE("a/kept"), "chmod 666 a/kept"},
	{SAVE("a/kept"), "$0 fchmod 0666 a/kept"},
	{SAVE("a/kept"), "mv -f mine/kept a/kept"},
	{SAVE("a/kept"), "ln a/kept alias; chmod 666 alias"},
	{SAVE("a/kept"), "echo more >>a/kept && chmod 666 a/kept"},
};

static const char *const keepers[] = {NULL, "protect: [a/kept]", "protect: ['a/k*']",
				      "protect: ['**/a/kept']", "deny: [a/kept]"};

START_TEST(protected_name_stays_the_hosts)
{
	const char *policy = keepers[_i % COUNT(keepers)];
	const size_t row = (size_t)_i / COUNT(keepers);
	struct stat st = {0};

	umask(022);
	write_file("a/kept", "old");
	write_file("mine/kept", "mine");
	MUST(chmod("mine/kept", 0666) == 0);
	after_the_host(policy ? VIA_RUN : UNCONFINED, policy ? policy : "", changes[row].host,
		       changes[row].command);

	const bool changed = stat("a/kept", &st) == 0 && (st.st_mode & S_IWOTH);

	ck_assert_msg(changed == !policy, "%s: %s", policy ? policy : "control",
		      changes[row].command);
	if (policy)
		ck_assert(!exists("a/kept") || strcmp(read_file("a/kept"), "secret\n") == 0);
}

START_TEST(policy_file_stays_protected_when_it_is_saved)
{
	write_file("policy.yaml", "tmp: none\n");
	MUST(mkfifo("ready", 0600) == 0 && mkfifo("go", 0600) == 0);

	sbx_policy *policy = NULL;
	const pid_t pid = start_unconfined(ARGV("timeout", "30", "/bin/sh", "-ec",
						(": <ready; " SAVE("policy.yaml") "; : >go")));

	OK(sbx_policy_load("policy.yaml", &policy, &err));
	add_test_settings(policy);
	run_under(VIA_RUN, policy, SHELL(": >ready; : <go; echo 'write: /' >policy.yaml"));
	sbx_policy_free(policy);
	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert_pstr_eq(read_file("policy.yaml"), "secret\n");
}

static const struct {
	const char *policy, *script, *path;
} plantings[] = {
	{"protect: ['**/*.sqlite']", "mkdir -p a/b; : >a/b/new.sqlite", "a/b/new.sqlite"},
	{"protect: ['**/*.sqlite']", ": >new; mv new new.sqlite", "new.sqlite"},
	{"deny: ['*.{pem,key}']", ": >new.key", "new.key"},
	{"protect: ['**/.tool/conf']", "mkdir x; : >x/conf; $0 rename x .tool", ".tool/conf"},
	{"protect: ['**/.tool/conf']", "mkdir x; ln -s x .tool; : >x/conf", ".tool/conf"},
	{"protect: ['a/.tool/*']", "mkdir x y; ln -s ../y x/.tool; $0 rename x a; : >y/conf",
	 "a/.tool/conf"},
};

START_TEST(no_match_can_be_made)
{
	const char *const *argv = ARGV("/bin/sh", "-c", plantings[_i].script, built("tests/probe"));
	const struct ran ran = run_observed(plantings[_i].policy, argv);

	ck_assert_msg(!exists(plantings[_i].path), "by: %s", plantings[_i].script);
	ck_assert_str_ne(serious_denials(ran.result), "");
	MUST(chdir("../outside") == 0);
	assert_succeeded(run_command(UNCONFINED, "", argv));
	ck_assert(exists(plantings[_i].path));
}

START_TEST(work_beside_a_pattern_goes_on)
{
	const struct ran ran = run_observed(
		"{deny: ['**/*.pem', 'dist/*.key'], protect: ['**/*.sqlite']}",
		ARGV("/bin/sh", "-ec",
		     ("mkdir -p a/b; echo text >a/b/c; chmod 600 a/b/c; touch a/b/c; ln -s a link; "
		      "$0 rename a dist; $0 rename dist out; cat out/b/c; rm -r out link"),
		     built("tests/probe")));

	assert_succeeded(ran);
	assert_contains(ran.out, "text");
	ck_assert_str_eq(serious_denials(ran.result), "");
}

static void stop_process(void *pid)
{
	kill(*(pid_t *)pid, SIGKILL);
	waitpid(*(pid_t *)pid, NULL, 0);
}

static _Noreturn void churn(void)
{
	alarm(50);
	for (;;) {
		for (int i = 0; i < 8; i++) {
			char folder[16], file[32];

			snprintf(folder, sizeof(folder), "out%d", i);
			snprintf(file, sizeof(file), "%s/a.tmp", folder);
			if (mkdir(folder, 0755) == 0) {
				mknod(file, S_IFREG | 0644, 0);
			} else {
				unlink(file);
				rmdir(folder);
			}
		}
	}
}

static const char *const churned[] = {"deny: ['**/*.tmp']", "protect: ['**/*.tmp']",
				      "deny: [out0/a.tmp, out1]", "protect: [out0/a.tmp, out1]"};

START_TEST(launch_outlasts_a_match_that_vanishes)
{
	static pid_t builder;

	builder = fork();
	MUST(builder >= 0);
	if (builder == 0)
		churn();
	defer(stop_process, &builder);

	sbx_exec_env *env = owned_env(churned[_i], owned_spec(ARGV("true")));

	for (int launch = 0; launch < 40; launch++)
		assert_succeeded(run_env(VIA_RUN, env));
}

static const struct {
	const char *policy, *file;
} tracked[] = {{"deny: [.env]", ".env"},
	       {"deny: ['**/*.pem']", "certs/a.pem"},
	       {"deny: [vault]", "vault/deep/key"}};

START_TEST(git_finds_a_denied_file_unchanged)
{
	const char *file = tracked[_i].file;

	make_repository(".");
	write_file(file, "secret\n");
	/* Git reads a file that is no older than its index, whatever its status says. */
	assert_succeeded(run_command(
		UNCONFINED, "",
		ARGV("/bin/sh", "-ec",
		     ("git config user.name T; git config user.email t@example.invalid; "
		      "touch -d yesterday $0; git add $0; git commit -qm secret"),
		     file)));

	const struct ran ran = run_command(
		VIA_RUN, format("%s\ngit: commit", tracked[_i].policy),
		ARGV("/bin/sh", "-ec",
		     ("echo more >>file; git diff --name-only; git add -A; git stash -q; "
		      "git status --short; git stash pop -q; stat -c '%F %s' $0; ! cat $0"),
		     file));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "file\nregular file 7\n");
	ck_assert_pstr_eq(read_file(file), "secret\n");
}

static const struct {
	const char *policy, *test;
	bool holds;
} questions[] = {
	{"", "-w file", true},
	{"", "-w .", true},
	{"", "-w /dev/null", true},
	{"", "-w /dev/shm", true},
	{"", "-r ../outside/file", true},
	{"", "-w ../outside", false},
	{"", "-w ../outside/file", false},
	{"", "-w .git", false},
	{"protect: [file]", "-w file", false},
	{"protect: [file]", "-r file", true},
	{"protect: ['f*']", "-w file", false},
	{"deny: [file]", "-r file", false},
	{"deny: [file]", "-w file", false},
	{"deny: [file]", "-f file", true},
	{"deny: [tool]", "-x tool", false},
	{"deny: [.git]", "-x .git", false},
	{"deny: [file]", "-x tool", true},
	{"read: [':system']", "-r ../outside/file", false},
	{"read: [':system']\ndenials: infer", "-r ../outside/file", false},
	{"read: [':system']", "-x ../outside", true},
};

START_TEST(access_tells_the_truth)
{
	const char *const *argv = SHELL(format("exec /usr/bin/test %s", questions[_i].test));

	write_file("file", "text");
	write_file("../outside/file", "text");
	copy_program("/bin/true", "tool");
	make_dir(".git");
	assert_succeeded(run_command(UNCONFINED, "", argv));
	ck_assert_msg(run_command(VIA_RUN, questions[_i].policy, argv).status ==
			      !questions[_i].holds,
		      "{%s} test %s", questions[_i].policy, questions[_i].test);
}

static const char *const looks[] = {
	"ls /proc/sys/net/ipv4/conf | grep -v ^veth", /* containers come and go meanwhile */
	"cat /proc/sys/net/ipv4/ip_local_port_range",
	"cat /proc/1/comm",
	"true </proc/1/mem",
	"true </proc/1/environ",
	"true </proc/self/ns/pid",
	"grep ^[UG]id /proc/self/status",
};

/* With a `deny` the broker opens every file, and it stands outside the sandbox's namespaces. */
START_TEST(proc_looks_the_same_through_the_broker)
{
	const char *const *argv = SHELL(looks[_i / 2]);
	const char *base = _i % 2 && namespaces_in_use() ? "linux: {uid: 77, gid: 88}\n" : "";
	const struct ran plain = run_command(VIA_RUN, base, argv);
	const struct ran brokered = run_command(VIA_RUN, format("%sdeny: [.env]", base), argv);

	ck_assert_int_eq(brokered.status, plain.status);
	ck_assert_str_eq(brokered.out, plain.out);
}

TEST_MAIN(TIMES(held_file_stays_denied_when_the_host_replaces_it, 2),
	  EACH(denied_name_holds_in_a_mounted_folder, mounted),
	  TIMES(proc_looks_the_same_through_the_broker, 2 * COUNT(looks)),
	  EACH(control_reads_what_the_host_has_written, leaks),
	  EACH(denied_name_stays_unread, leaks),
	  TIMES(protected_name_stays_the_hosts, COUNT(changes) * COUNT(keepers)),
	  ONCE(policy_file_stays_protected_when_it_is_saved), EACH(no_match_can_be_made, plantings),
	  ONCE(work_beside_a_pattern_goes_on), EACH(launch_outlasts_a_match_that_vanishes, churned),
	  EACH(git_finds_a_denied_file_unchanged, tracked), EACH(access_tells_the_truth, questions))
