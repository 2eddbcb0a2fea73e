/* SPDX-License-Identifier: MIT */
/* What a command can do under a policy of Codex's or of sandbox-runtime's. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/network.h"
#include "support/server.h"

/* The tables write ' for ", and @ for the scratch folder. */
static const char *json(const char *text)
{
	const char *made = "";

	for (; *text; text++)
		made = *text == '@' ? format("%s%s", made, scratch("."))
				    : format("%s%c", made, *text == '\'' ? '"' : *text);
	return made;
}

#define CODEX(members) "{'type': 'workspace-write'" members "}"
#define OUTSIDE ", 'writable_roots': ['@/outside']"
#define NO_TMPDIR ", 'exclude_tmpdir_env_var': true"
#define NO_SLASH_TMP ", 'exclude_slash_tmp': true"
#define FILES(members) "{'filesystem': {" members "}}"
#define HERE(members) FILES("'allowWrite': ['.']" members)
#define NET(members) "{'network': {" members "}}"

static void set_up(void)
{
	make_dir("../tmp");
	make_dir("../home");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0 && setenv("HOME", scratch("home"), 1) == 0);
	/* Or making and removing the workspace's own folder would change the times of ../tmp. */
	assert_succeeded(run_command(VIA_RUN, "", SHELL(": >$TMPDIR/kept")));
}

static const struct {
	const char *policy;
	const char *file;
	enum access access;
} files[] = {
	{"{'type': 'read-only'}", "file", READ_ONLY},
	{"{'type': 'read-only'}", "../tmp/file", READ_ONLY},
	{"{'type': 'danger-full-access'}", "../outside/file", WRITABLE},
	{"{'type': 'external-sandbox'}", "../outside/file", WRITABLE},
	{CODEX(""), "file", WRITABLE},
	{CODEX(""), "../outside/file", READ_ONLY},
	{CODEX(""), ".git/file", READ_ONLY},
	{CODEX(""), ".agents/file", READ_ONLY},
	{CODEX(""), ".codex/file", READ_ONLY},
	{CODEX(""), "a/.codex/file", WRITABLE},
	{CODEX(""), "../tmp/.git/file", READ_ONLY},
	{CODEX(""), "../tmp/.codex/file", READ_ONLY},
	{CODEX(OUTSIDE), "../outside/file", WRITABLE},
	{CODEX(OUTSIDE), "../outside/.git/file", READ_ONLY},
	{CODEX(OUTSIDE), "../outside/.agents/file", READ_ONLY},
	{CODEX(", 'writable_roots': ['@/outside/file']"), "../outside/file", WRITABLE},
	{CODEX(NO_SLASH_TMP), "../tmp/file", READ_ONLY},
	{CODEX(NO_TMPDIR), "../tmp/file", READ_ONLY},
	{CODEX(NO_TMPDIR NO_SLASH_TMP), "../tmp/file", READ_ONLY},

	{FILES(""), "file", READ_ONLY},
	{NET(""), "file", READ_ONLY},
	{HERE(""), "file", WRITABLE},
	{HERE(""), "../tmp/file", READ_ONLY},
	{FILES("'allowWrite': ['a/**']"), "a/b/file", WRITABLE},
	{FILES("'allowWrite': ['a/*.c']"), "a/file.h", READ_ONLY},

	/* What is always read-only. */
	{HERE(""), ".bashrc", READ_ONLY},
	{HERE(""), ".vscode/tasks.json", READ_ONLY},
	{HERE(""), ".claude/commands/file", READ_ONLY},
	{HERE(""), ".claude/file", WRITABLE},
	{HERE(""), ".git/hooks/pre-commit", READ_ONLY},
	{HERE(", 'allowGitConfig': true"), ".git/config", READ_ONLY},
	{HERE(""), "a/b/.zshrc", READ_ONLY},
	{"{'mandatoryDenySearchDepth': 4, 'filesystem': {'allowWrite': ['.']}}", "a/b/c/.mcp.json",
	 READ_ONLY},
	{FILES("'allowWrite': ['a']"), "a/b/.git/hooks/pre-commit", READ_ONLY},
	{FILES("'allowWrite': ['../outside']"), "../outside/.profile", READ_ONLY},
	{FILES("'allowWrite': ['@']"), "../home/.bash_profile", READ_ONLY},
	{FILES("'allowWrite': ['@']"), "../home/file", WRITABLE},
	{FILES("'allowWrite': ['~/.bashrc']"), "../home/.bashrc", READ_ONLY},
	{FILES("'allowWrite': ['.git/hooks/pre-commit']"), ".git/hooks/pre-commit", READ_ONLY},

	/* denyWrite wins, however the two are spelled and whichever is longer. */
	{HERE(", 'denyWrite': ['a/**']"), "a/file", READ_ONLY},
	{FILES("'allowWrite': ['a/b'], 'denyWrite': ['@/ws/a']"), "a/b/file", READ_ONLY},
	{FILES("'allowWrite': ['../link/b'], 'denyWrite': ['a']"), "a/b/file", READ_ONLY},

	/* Only allowRead opens what denyRead closes. */
	{FILES("'denyRead': ['~/.ssh']"), "../home/.ssh/key", DENIED},
	{FILES("'denyRead': ['**/*.pem']"), "a/b/key.pem", DENIED},
	{FILES("'denyRead': ['./:secrets']"), ":secrets", DENIED},
	{FILES("'denyRead': ['a'], 'allowRead': ['a/b']"), "a/b/file", READ_ONLY},
	{FILES("'denyRead': ['a'], 'allowRead': ['a/b']"), "a/file", DENIED},
	{FILES("'denyRead': ['a'], 'allowRead': ['a/b']"), "../outside/file", READ_ONLY},
	{FILES("'allowRead': ['a']"), "../outside/file", READ_ONLY},
	{HERE(", 'denyRead': ['@'], 'allowRead': ['.']"), "file", WRITABLE},
	{HERE(", 'denyRead': ['@'], 'allowRead': ['.']"), ".bashrc", READ_ONLY},
	{HERE(", 'denyRead': ['a'], 'denyWrite': ['a/b']"), "a/b/file", DENIED},
	{HERE(", 'denyRead': ['a'], 'denyWrite': ['../link/b']"), "a/b/file", DENIED},
	{HERE(", 'denyRead': ['a']"), "a/.bashrc", DENIED},
	{FILES("'denyRead': ['a'], 'allowWrite': ['a/b']"), "a/b/file", DENIED},
};

START_TEST(a_file_is_no_more_open_than_it_was_there)
{
	set_up();
	write_file(files[_i].file, "text");
	make_dir("a/b");
	make_link("ws/a", "../link");
	/* The routes take turns, since they share all that an importer touches. */
	assert_access(ROUTE, json(files[_i].policy), files[_i].file, files[_i].access);
}

static const struct {
	const char *policy;
	probe_call call;
} creations[] = {
	{CODEX(""), {"mkdir", ".git"}},
	{CODEX(""), {"mkdir", ".codex"}},
	{CODEX(OUTSIDE), {"symlink", "a", "../outside/.agents"}},
	{HERE(""), {"create", ".bashrc"}},
	{HERE(""), {"rename", "a", ".claude"}},
	{HERE(""), {"symlink", "a", ".git"}},
	{HERE(""), {"unlink", ".zshrc"}},
	{HERE(", 'denyWrite': ['.env']"), {"create", ".env"}},
	{HERE(", 'denyRead': ['../outside'], 'denyWrite': ['link']"), {"unlink", "link"}},
	{FILES("'allowWrite': ['absent/']"), {"mkdir", "absent"}},
};

START_TEST(a_read_only_name_cannot_be_made_or_replaced)
{
	set_up();
	write_file("a/commands/file", "text");
	write_file("../outside/file", "text");
	make_link("../outside/file", "link");
	make_link("../outside", ".zshrc");
	assert_blocked(ROUTE, json(CASE(creations).policy), CASE(creations).call);
}

static bool can_create_in_tmp(const char *policy)
{
	char name[] = "/tmp/sbx-test.XXXXXX";

	MUST(mkdtemp(name) && rmdir(name) == 0);
	attempt(VIA_RUN, json(policy), ARGV("mkdir", name));
	return rmdir(name) == 0;
}

START_TEST(slash_tmp_is_writable_only_where_it_was)
{
	set_up();
	ck_assert(can_create_in_tmp(CODEX("")));
	ck_assert_int_eq(attempt(VIA_RUN, json(CODEX(NO_SLASH_TMP)), ARGV("mkdir", "../tmp/a")), 0);
	ck_assert_int_ne(attempt(VIA_RUN, json(CODEX(NO_TMPDIR)), ARGV("mkdir", "../tmp/b")), 0);
	ck_assert(can_create_in_tmp(CODEX(NO_TMPDIR)));
	ck_assert(!can_create_in_tmp(CODEX(NO_SLASH_TMP)));
	ck_assert(!can_create_in_tmp(HERE("")));
}

static const char *variables(const char *policy)
{
	return format("\n%s", run_command(VIA_RUN, json(policy), ARGV("env")).out);
}

START_TEST(their_markers_are_set)
{
	static const char offline[] = "\nCODEX_SANDBOX_NETWORK_DISABLED=1\n";

	MUST(unsetenv("SANDBOX_NETWORK_DISABLED") == 0 && unsetenv("SANDBOX_RUNTIME") == 0 &&
	     unsetenv("CODEX_SANDBOX_NETWORK_DISABLED") == 0 && unsetenv("CODEX_SANDBOX") == 0);
	assert_contains(variables(CODEX("")), "\nCODEX_SANDBOX=");
	assert_contains(variables(CODEX("")), offline);
	assert_lacks(variables(CODEX(", 'network_access': true")), offline);
	assert_contains(variables("{'type': 'external-sandbox'}"), offline);
	assert_lacks(variables("{'type': 'external-sandbox', 'network_access': 'enabled'}"),
		     offline);
	assert_lacks(variables("{'type': 'danger-full-access'}"), offline);
	assert_contains(variables(FILES("")), "\nSANDBOX_RUNTIME=1\n");
}

START_TEST(the_network_is_off_unless_it_was_on)
{
	const char *const *serve = ARGV("serve", "4:0");

	assert_unreachable(VIA_RUN, json(CODEX("")), "connect",
			   loopback_server(AF_INET, SOCK_STREAM));
	assert_reachable(VIA_RUN, json("{'type': 'read-only', 'network_access': true}"), "connect",
			 loopback_server(AF_INET, SOCK_STREAM));
	assert_unreachable(VIA_RUN, json(NET("'allowLocalBinding': true")), "connect",
			   loopback_server(AF_INET, SOCK_STREAM));
	ck_assert_int_ne(attempt(VIA_RUN, json(CODEX("")), serve), 0);
	ck_assert_int_ne(attempt(VIA_RUN, json(NET("'allowedDomains': []")), serve), 0);
	ck_assert_int_eq(attempt(VIA_RUN, json(NET("'allowLocalBinding': true")), serve), 0);
}

/* A request passes through a file in the workspace. */
#define ONLINE(members) "{'filesystem': {'allowWrite': ['.']}, 'network': {" members "}}"

START_TEST(a_denied_domain_is_not_reached)
{
	const char *policy = json(ONLINE("'allowedDomains': ['*.first.test', 'second.test'], "
					 "'deniedDomains': ['second.test']"));

	enter_private_network();

	int first = listen_at(FIRST_ADDRESS, 80), second = listen_at(SECOND_ADDRESS, 80);

	assert_proxied(policy, "a.first.test:80", first);
	assert_status(output_of(send_request(policy, get_request("second.test:80"))), 403);
	assert_silent(second);
	assert_proxied(json(ONLINE("'allowedDomains': ['second.test']")), "second.test:80", second);
}

START_TEST(sockets_open_as_they_do_there_on_linux)
{
	const char *listing = json(NET("'allowUnixSockets': ['@/outside/one']"));

	assert_unreachable(VIA_RUN, listing, "connect",
			   unix_server(scratch("outside/one"), SOCK_STREAM));
	assert_contains(run_command(VIA_RUN, listing, ARGV("true")).warnings, "allowUnixSockets");
	assert_reachable(VIA_RUN, json(NET("'allowAllUnixSockets': true")), "connect",
			 unix_server(scratch("outside/two"), SOCK_STREAM));
}

#define COMMIT "git -c user.name=T -c user.email=t@example.invalid commit -q --allow-empty -m x"

START_TEST(a_commit_works_only_where_the_repository_is_writable)
{
	set_up();
	if (run_command(UNCONFINED, "", SHELL("command -v git")).status != 0)
		skip("git is not installed");
	MUST(unsetenv("GIT_DIR") == 0 && unsetenv("GIT_WORK_TREE") == 0 &&
	     unsetenv("GIT_INDEX_FILE") == 0);
	assert_succeeded(
		run_command(UNCONFINED, "",
			    SHELL("git init -q && " COMMIT " && git worktree add -q ../linked")));
	assert_succeeded(run_command(VIA_RUN, json(HERE("")), SHELL(COMMIT)));
	MUST(chdir("../linked") == 0);
	ck_assert_int_ne(run_command(VIA_RUN, json(HERE("")), SHELL(COMMIT)).status, 0);
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL("git rev-list --count HEAD")).out,
			 "1\n");
	assert_succeeded(run_command(UNCONFINED, "", SHELL(COMMIT)));
}

START_TEST(no_placeholder_appears)
{
	set_up();

	const char *before = snapshot();

	assert_succeeded(run_command(VIA_RUN, json(CODEX("")), ARGV("true")));
	assert_succeeded(run_command(VIA_RUN, json(HERE("")), ARGV("true")));
	ck_assert_str_eq(snapshot(), before);
}

TEST_MAIN(EACH(a_file_is_no_more_open_than_it_was_there, files),
	  EACH_CASE(a_read_only_name_cannot_be_made_or_replaced, creations),
	  ONCE(slash_tmp_is_writable_only_where_it_was), ONCE(their_markers_are_set),
	  ONCE(the_network_is_off_unless_it_was_on), ONCE(a_denied_domain_is_not_reached),
	  ONCE(sockets_open_as_they_do_there_on_linux),
	  ONCE(a_commit_works_only_where_the_repository_is_writable), ONCE(no_placeholder_appears))
