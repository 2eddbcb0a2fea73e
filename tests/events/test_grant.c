/* SPDX-License-Identifier: MIT */
/* A suggested grant is narrow, gets the retry through, and is never a dangerous one. */
#include <stdlib.h>
#include <sys/socket.h>

#include "support/denials.h"
#include "support/live.h"
#include "support/server.h"

static const char *first_grant(const sbx_result *result)
{
	const sbx_denial *denial;

	ck_assert_msg(sbx_result_denied(result), "not denied: %s", sbx_result_stderr(result, NULL));
	for (size_t i = 0; sbx_denial_routine(denial = sbx_result_denial(result, i)); i++)
		;
	return sbx_denial_grant(denial);
}

static void assert_grant_works(const char *policy, const char *const *argv, const char *expected)
{
	sbx_policy *widened = owned_policy(policy);
	char *value = format("%s", expected);
	const char *key = strsep(&value, "=");

	ck_assert_pstr_eq(first_grant(run_observed(policy, argv).result), expected);
	add_test_settings(widened);
	OK(sbx_policy_set(widened, key, value, &err));

	struct ran retry = run_under(VIA_RUN, widened, argv);

	assert_succeeded(retry);
	ck_assert_str_eq(serious_denials(retry.result), "");
}

/* Makes "home" in the scratch folder the user's own, with some credentials in it. */
static void make_home(void)
{
	write_file("../home/.ssh/id_test", "text");
	write_file("../home/.netrc", "text");
	write_file("../home/.config/gh/hosts.yml", "text");
	write_file("../home/notes", "text");
	write_file("../vault/aws/credentials", "text");
	make_link("../vault/aws", "../home/.aws");
	write_file("../other/.ssh/id_test", "text");
	write_file("../other/.ssh-old/.ssh/id_test", "text");
	MUST(setenv("HOME", scratch("home"), 1) == 0);
}

static const char system_only[] = "read: [':system']";

static const struct {
	const char *policy;
	const char *script;
	const char *key;
	const char *path;
} path_grants[] = {
	{"", "echo >>../outside/sub/file", "write", "outside/sub/file"},
	{"", "echo >>link", "write", "outside/sub/file"},
	{"", "chmod 600 ../outside/sub/file", "write", "outside/sub/file"},
	{"", "chmod 700 ../outside/sub", "write", "outside/sub/"},
	{"", "echo >../outside/sub/new", "write", "outside/sub/"},
	{"", "echo >'../outside/[a] *=b/new'", "write", "outside/[a] *=b/"},
	{"", "mkdir ../outside/sub/new", "write", "outside/sub/"},
	{"", "mkdir -p ../outside/sub/a/b && echo >../outside/sub/a/b/c", "write", "outside/sub/"},
	{"", "ln -s file ../outside/sub/new", "write", "outside/sub/"},
	{"", "rm -f ../outside/sub/file", "write", "outside/sub/"},
	{"", "mv ../outside/sub/file ../outside/sub/new", "write", "outside/sub/"},
	{"", "echo >mine; mv mine ../outside/sub/new", "write", "outside/sub/"},
	{"", "sed -i s/t/T/ ../outside/sub/file", "write", "outside/sub/"},
	{"", "echo >>~/notes", "write", "home/notes"},
	{"", "echo >~/new", "write", "home/new"},
	{"", "rm -f ~/notes", "write", "home/notes"},
	{"", "echo >>~/.netrc", "write", "home/.netrc"},
	{"", "echo >~/.config/new", "write", "home/.config/new"},
	{"", "echo >>~/.config/gh/hosts.yml", "write", "home/.config/gh/"},
	{"", "mkdir -p ~/.tool/cache", "write", "home/.tool/"},
	{"", "mkdir -p ~/.config/tool", "write", "home/.config/tool/"},
	{"mode: read-only", "echo >new", "write", "ws/"},
	{system_only, "cat ../outside/sub/file", "read", "outside/sub/file"},
	{system_only, "ls ../outside/sub", "read", "outside/sub/"},
	{system_only, "../outside/true", "read", "outside/true"},
	{system_only, "echo >>../outside/sub/file", "write", "outside/sub/file"},
};

START_TEST(a_path_grant_gets_the_retry_through)
{
	make_home();
	write_file("../outside/sub/file", "text");
	make_dir("../outside/[a] *=b");
	make_link("../outside/sub/file", "link");
	copy_program("/bin/true", "../outside/true");
	assert_grant_works(path_grants[_i].policy, SHELL(path_grants[_i].script),
			   format("%s=%s", path_grants[_i].key, scratch(path_grants[_i].path)));
}

START_TEST(a_program_that_cannot_start_is_offered_the_system)
{
	assert_grant_works("read: [.]", ARGV("/bin/true"), "read=:system");
}

static const char *const offline[] = {"", "loopback: private", "loopback: none"};

START_TEST(a_network_grant_gets_the_retry_through)
{
	struct server server = loopback_server(AF_INET, SOCK_STREAM);

	assert_grant_works(offline[_i], probe_argv(ARGV("connect", server.address)),
			   strstr(offline[_i], "none")
				   ? "network=on"
				   : format("hosts=127.0.0.1%s", strchr(server.address, ':')));
	ck_assert(readable_within(server.fd, PATIENCE_MS));
}

START_TEST(a_socket_grant_gets_the_retry_through)
{
	struct server server = unix_server("../outside/socket", SOCK_STREAM);

	assert_grant_works("", probe_argv(ARGV("connect", server.address)),
			   format("unix_sockets=%s", scratch("outside/socket")));
	ck_assert(readable_within(server.fd, PATIENCE_MS));
}

START_TEST(a_container_engine_is_not_offered)
{
	struct server mock = unix_server("../outside/docker.sock", SOCK_STREAM);

	ck_assert_pstr_eq(
		first_grant(run_observed("", probe_argv(ARGV("connect", mock.address))).result),
		NULL);
}

static const struct {
	const char *policy;
	const char *script;
} ungrantable[] = {
	{"", "chmod 700 ~"},
	{"", "echo >../beside-home"},
	{"", "echo >~/.ssh/authorized_keys"},
	{"", "mkdir ~/.gnupg"},
	{"", "echo >>../vault/aws/credentials"},
	{system_only, "ls ~"},
	{system_only, "ls ~/.config"},
	{system_only, "cat ~/.ssh/id_test"},
	{system_only, "cat ~/.aws/credentials"},
	{system_only, "cat ../other/.ssh/id_test"},
	{system_only, "cat ../other/.ssh-old/.ssh/id_test"},
	{system_only, "ls ../other"},
	{"", "echo >../other/new"},
	{"deny: [sub]", "cat sub/file"},
	{"deny: [sub]", "echo >sub/new"},
	{"deny: ['*/file']", "cat sub/file"},
	{"deny: [':secrets']", "cat ~/.netrc"},
	{"protect: [sub]", "echo >>sub/file"},
	{"protect: [sub/file]", "rm -f sub/file"},
	{"protect: [sub/file]", "mv sub moved"},
	{"protect: [../home/notes]", "echo >>~/notes"},
};

START_TEST(nothing_is_offered)
{
	make_home();
	write_file("sub/file", "text");
	ck_assert_pstr_eq(
		first_grant(
			run_observed(ungrantable[_i].policy, SHELL(ungrantable[_i].script)).result),
		NULL);
}

/* These are only asked about: nothing runs. */
static const struct {
	sbx_op op;
	const char *path;
} system_paths[] = {
	{SBX_OP_WRITE, "/"},
	{SBX_OP_WRITE, "/sbx-new"},
	{SBX_OP_WRITE, "/etc/passwd"},
	{SBX_OP_WRITE, "/etc/sbx-new/file"},
	{SBX_OP_WRITE, "/bin/sh"},
	{SBX_OP_WRITE, "/usr/local/lib/sbx-new"},
	{SBX_OP_WRITE, "/var/sbx-new"},
	{SBX_OP_WRITE, "/var/lib/sbx-new"},
	{SBX_OP_WRITE, "/home/sbx-new/file"},
	{SBX_OP_WRITE, "/root/sbx-new"},
	{SBX_OP_WRITE, "/dev/sbx-new"},
	{SBX_OP_WRITE, "/sys/sbx-new"},
	{SBX_OP_READ, "/"},
	{SBX_OP_READ, "/etc"},
	{SBX_OP_READ, "/home"},
	{SBX_OP_READ, "/root"},
	{SBX_OP_READ, "/etc/shadow"},
	{SBX_OP_READ, "/etc/ssh/ssh_host_rsa_key"},
};

START_TEST(no_system_path_is_offered)
{
	make_home();

	const sbx_verdict *verdict = ask(owned_manager(owned_policy(system_only)),
					 system_paths[_i].op, system_paths[_i].path);

	ck_assert(!sbx_verdict_allowed(verdict));
	ck_assert_pstr_eq(sbx_verdict_grant(verdict), NULL);
}

/* A name on the way to the repository must not be taken for a part of it. */
static const char *const repositories[] = {".", "hooks/project"};

START_TEST(a_refused_commit_suggests_git_commit)
{
	make_repository(repositories[_i]);
	write_file(format("%s/file", repositories[_i]), "changed");

	struct ran ran = run_observed(format("workspace: %s", repositories[_i]),
				      ARGV("git", "commit", "-am", "second"));

	ck_assert_pstr_eq(first_grant(ran.result), "git=commit");
}

static const struct {
	const char *path;
	const char *grant;
} git_files[] = {
	{".git/index", "git=commit"},
	{".git/refs/heads/configure.lock", "git=commit"},
	{".git/logs/refs/heads/hooks/fix", "git=commit"},
	{".git/config.lock", "git=commit"},
	{".git/config", "git=write"},
	{".git/hooks/pre-commit", "git=write"},
	{".git/modules/sub/config", "git=write"},
	{".git", "git=write"},
};

START_TEST(only_what_steers_git_needs_git_write)
{
	make_dir(".git/hooks");
	make_dir(".git/modules/sub");
	make_dir(".git/refs/heads");
	make_dir(".git/logs/refs/heads/hooks");
	ck_assert_pstr_eq(sbx_verdict_grant(ask(owned_manager(owned_policy("")), SBX_OP_WRITE,
						git_files[_i].path)),
			  git_files[_i].grant);
}

START_TEST(git_write_gets_the_retry_through)
{
	make_repository(".");
	assert_grant_works("", SHELL("echo '[test] key' >>.git/config"), "git=write");
}

TEST_MAIN(EACH(a_path_grant_gets_the_retry_through, path_grants),
	  ONCE(a_program_that_cannot_start_is_offered_the_system),
	  EACH(a_network_grant_gets_the_retry_through, offline),
	  ONCE(a_socket_grant_gets_the_retry_through), ONCE(a_container_engine_is_not_offered),
	  EACH(nothing_is_offered, ungrantable), EACH(no_system_path_is_offered, system_paths),
	  EACH(a_refused_commit_suggests_git_commit, repositories),
	  EACH(only_what_steers_git_needs_git_write, git_files),
	  ONCE(git_write_gets_the_retry_through))
