/* SPDX-License-Identifier: MIT */
/* Granting paths and sockets to a live sandbox, and who can reach its control socket. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/network.h"
#include "support/support.h"

static void grant(sbx_sandbox *box, const char *key, const char *path)
{
	OK(sbx_sandbox_grant(box, format("%s=%s", key, scratch(path)), &err));
}

static int attempt_in(sbx_sandbox *box, const char *const *call)
{
	return probe_errno(run_in(box, probe_argv(call)));
}

START_TEST(a_path_opens_for_a_process_that_is_in_that_folder_already)
{
	make_dir("../outside/given");
	sbx_sandbox *box = start_sandbox("audit: ../audit.jsonl", NULL);
	sbx_process *process = spawn_in(
		box,
		make_spec(SHELL("w=$PWD; cd ../outside/given; touch early; : >$w/ready; "
				"(cd $w; " AWAIT_GO "); echo a >new && mkdir sub && mv new sub && "
				"chmod 700 sub/new && mv sub $w && echo b >>last")));

	await_path("ready");
	grant(box, "write", "outside/given");
	write_file("go", "");
	ck_assert_int_eq(sbx_result_status(await_result(process)), 0);
	ck_assert(!exists("../outside/given/early"));
	ck_assert_str_eq(read_file("sub/new"), "a\n");
	ck_assert_str_eq(read_file("../outside/given/last"), "b\n");
	ck_assert_int_ne(run_in(box, ARGV("touch", "../outside/beside")).status, 0);
	ck_assert(!exists("../outside/beside"));
	assert_contains(read_file("../audit.jsonl"), "\"granted\"");
	assert_contains(read_file("../audit.jsonl"), format("write=%s", scratch("outside/given")));
}

START_TEST(a_folder_is_made_and_one_file_can_be_granted)
{
	sbx_sandbox *box = start_sandbox("", NULL);

	write_file("../outside/file", "old\n");
	OK(sbx_sandbox_grant(box, "write=../outside/made/", &err));
	grant(box, "write", "outside/file");
	assert_succeeded(run_in(box, SHELL(": >../outside/made/x; echo new >>../outside/file")));
	ck_assert_str_eq(read_file("../outside/file"), "old\nnew\n");
	ck_assert_int_ne(run_in(box, ARGV("mv", "../outside/file", "../outside/moved")).status, 0);
}

START_TEST(the_grant_of_each_denial_lets_the_command_through)
{
	static const char *const cases[][2] = {
		{"", "cat ~/.ssh/id_ed25519"},
		{"", "echo x >>.git/hooks/pre-commit"},
		{"", "echo x >.mcp.json"},
		{"", "echo x >../outside/new"},
		{"git: read-only",
		 "git -c user.name=a -c user.email=a@a.test commit --allow-empty -mx"},
		{"read: [':system', .]", "cat ../outside/text"},
	};

	enter_private_network();
	set_home("home");
	make_dir("../home/.ssh");
	write_file("../home/.ssh/id_ed25519", "key\n");
	write_file("../outside/text", "text\n");
	make_repository(".");
	sbx_sandbox *box = start_sandbox(cases[_i][0], NULL);
	const struct ran refused = run_in(box, SHELL(cases[_i][1]));

	ck_assert_int_ne(refused.status, 0);
	const sbx_denial *denial;

	for (size_t i = 0; (denial = sbx_result_denial(refused.result, i)); i++) {
		if (!sbx_denial_routine(denial) && sbx_denial_grant(denial))
			OK(sbx_sandbox_grant(box, sbx_denial_grant(denial), &err));
	}
	assert_succeeded(run_in(box, SHELL(cases[_i][1])));
}

START_TEST(reading_a_hidden_secret_can_be_granted_as_read)
{
	set_home("home");
	write_file("../home/.netrc", "machine a.test password x\n");
	sbx_sandbox *box = start_sandbox("", NULL);

	ck_assert_ptr_null(strstr(run_in(box, SHELL("cat ~/.netrc")).out, "password x"));
	OK(sbx_sandbox_grant(box, "read=~/.netrc", &err));
	assert_contains(run_in(box, SHELL("cat ~/.netrc")).out, "password x");
}

/* The kernel opens folders unjudged where all may be listed, which none of these policies allows.
 */
START_TEST(a_closed_folder_cannot_be_listed)
{
	static const char *const cases[][2] = {
		{"deny: [closed]", "closed"},
		{"deny: ['clo*']", "closed"},
		{"deny: [../outside/closed]", "../outside/closed"},
		{"deny: [':secrets']", "../home/.ssh"},
		{"read: [':system', .]", "../outside/closed"},
	};
	const char *folder = cases[_i][1];

	set_home("home");
	sbx_sandbox *before = start_sandbox(cases[_i][0], NULL);

	make_dir(folder);
	write_file(format("%s/entry", folder), "");
	ck_assert_str_eq(run_in(before, ARGV("ls", folder)).out, "");
	ck_assert_str_eq(run_in(start_sandbox(cases[_i][0], NULL), ARGV("ls", folder)).out, "");
	ck_assert_str_eq(run_in(start_sandbox("", NULL), ARGV("ls", folder)).out, "entry\n");
}

START_TEST(a_folder_can_be_listed_once_all_reading_is_granted)
{
	write_file("../outside/entry", "");
	sbx_sandbox *box = start_sandbox("read: [':system', .]", NULL);

	OK(sbx_sandbox_grant(box, "read=/", &err));
	ck_assert_str_eq(run_in(box, ARGV("ls", "../outside")).out, "entry\n");
}

/* Landlock could not allow this if it hid the secrets, as it does in a one-shot run. */
START_TEST(a_program_runs_from_a_new_folder_beside_a_secret)
{
	set_home("home");
	make_dir("../home/.ssh");
	sbx_sandbox *box = start_sandbox("", NULL);

	OK(sbx_sandbox_grant(box, "write=~/tools/", &err));
	assert_succeeded(run_in(box, SHELL("cp /bin/true ~/tools && ~/tools/true")));
}

START_TEST(stated_rules_win_over_a_grant)
{
	make_dir("../outside/kept");
	make_dir("../outside/kept/sub");
	make_dir("../outside/closed");
	write_file("../outside/closed/secret", "secret");
	sbx_sandbox *box = start_sandbox("protect: [../outside/kept]\ndeny: [../outside/closed]\n"
					 "audit: ../outside/audit.jsonl",
					 NULL);

	FAILS(sbx_sandbox_grant(box, "write=../outside/kept", &err), SBX_EREFUSED, "protect");
	FAILS(sbx_sandbox_grant(box, "write=../outside/kept/sub", &err), SBX_EREFUSED, "protect");
	FAILS(sbx_sandbox_grant(box, "read=../outside/closed/secret", &err), SBX_EREFUSED, "deny");
	FAILS(sbx_sandbox_grant(box, "write=../outside/closed/new/", &err), SBX_EREFUSED, "deny");
	assert_contains(read_file("../outside/audit.jsonl"), "\"refused\"");
	grant(box, "write", "outside");
	assert_succeeded(run_in(box, ARGV("touch", "../outside/free")));
	const struct ran ran = run_in(
		box,
		SHELL("cd ../outside; touch kept/x kept/sub/x; chmod 700 kept/sub; mv kept moved; "
		      "cat closed/secret; mv closed opened; rm audit.jsonl"));

	ck_assert_str_eq(ran.out, "");
	ck_assert(!exists("../outside/kept/x") && !exists("../outside/kept/sub/x") &&
		  !exists("../outside/moved") && !exists("../outside/opened") &&
		  !exists("../outside/closed/new") && exists("../outside/audit.jsonl"));
}

START_TEST(a_grant_does_not_follow_a_link_that_a_command_made)
{
	sbx_sandbox *box = start_sandbox("", NULL);

	assert_succeeded(run_in(box, ARGV("ln", "-s", "../outside", "out")));
	FAILS(sbx_sandbox_grant(box, "write=out", &err), SBX_EINVAL, "link");
	ck_assert_int_ne(run_in(box, ARGV("touch", "out/x")).status, 0);
	ck_assert(!exists("../outside/x"));
}

START_TEST(what_cannot_be_granted_is_refused_by_name)
{
	sbx_sandbox *box = start_sandbox("", NULL);

	FAILS(sbx_sandbox_grant(box, "network=on", &err), SBX_EUNSUPPORTED, "network=on");
	FAILS(sbx_sandbox_grant(box, "mode=full-access", &err), SBX_EPOLICY, "not a grant");
	FAILS(sbx_sandbox_grant(box, "write", &err), SBX_EPOLICY, "KEY=VALUE");
	FAILS(sbx_sandbox_grant(box, "write=../outside/missing/file", &err), SBX_EINVAL, "missing",
	      "No such file");
	assert_succeeded(run_in(box, ARGV("touch", "still-works")));
	OK(sbx_sandbox_stop(box, &err));
	FAILS(sbx_sandbox_grant(box, "write=../outside", &err), SBX_EHELPER, "ended");
}

START_TEST(a_socket_can_be_granted)
{
	struct sockaddr_un at = {AF_UNIX, "../outside/socket"};
	const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	MUST(bind(server, (struct sockaddr *)&at, sizeof(at)) == 0 && listen(server, 8) == 0);
	sbx_sandbox *box = start_sandbox("", NULL);

	ck_assert_int_eq(attempt_in(box, ARGV("connect", at.sun_path)), EACCES);
	ck_assert(!readable_within(server, 0));
	grant(box, "unix_sockets", "outside/socket");
	ck_assert_int_eq(attempt_in(box, ARGV("connect", at.sun_path)), 0);
	ck_assert(readable_within(server, 0));
}

START_TEST(another_process_can_grant_to_a_named_sandbox)
{
	sbx_sandbox *opened;
	char *json;

	set_home("home");
	sbx_sandbox *box = start_sandbox("", "dev");

	OK(sbx_sandbox_open("dev", &opened, &err));
	OK(sbx_sandbox_grant(opened, "write=../outside", &err));
	sbx_sandbox_free(opened);
	assert_succeeded(run_in(box, ARGV("touch", "../outside/x")));
	OK(sbx_sandbox_json(box, &json, &err));
	assert_contains(json, "write=../outside");
	sbx_string_free(json);
}

/* Each policy opens more of the folder that holds the sockets. */
START_TEST(no_command_can_use_or_replace_a_control_socket)
{
	static const char *const policies[] = {
		"",
		"write: ['~']\nunix_sockets: ['~']\nexpose: [':secrets']\ncaches: none",
		"write: ['~']\nunix_sockets: ['~/.local/state/sbx/sandboxes/dev']\nstate: ../state",
	};

	set_home("home");
	const char *policy = policies[_i / 2],
		   *path = scratch("home/.local/state/sbx/sandboxes/dev");
	sbx_sandbox *box = start_sandbox(_i % 2 ? policy : "", "dev");
	const char *const *script =
		SHELL(format("%s grant dev write=%s; %s exec dev -- touch entered "
			     "../outside/widened; rm %s; mv ~/.local ~/moved",
			     built("bin/sbx"), scratch("outside"), built("bin/sbx"), path));

	if (_i % 2)
		run_in(box, script);
	else
		run_command(VIA_RUN, policy, script);
	ck_assert(exists(path) && !exists("entered"));
	ck_assert_int_ne(run_in(box, ARGV("touch", "../outside/x")).status, 0);
	run_command(UNCONFINED, "", script);
	ck_assert(!exists(path) && exists("entered") && exists("../outside/widened"));
}

START_TEST(a_named_sandbox_stops_when_its_socket_is_removed)
{
	skip_on_macos("it does not watch the socket's folder");
	const int liveness = make_liveness_fifo();

	set_home("home");
	sbx_sandbox *box = start_sandbox("", "dev"), *other = start_sandbox("", "other");

	assert_succeeded(run_in(box, SHELL(HOLD_LIVENESS_FIFO LINGER " &")));
	ck_assert(!readable_within(liveness, 0));
	MUST(unlink("../home/.local/state/sbx/sandboxes/dev") == 0);
	ck_assert(readable_within(liveness, PATIENCE_MS));
	assert_succeeded(run_in(other, ARGV("true")));
}

START_TEST(a_grant_keeps_a_rule_whose_link_has_been_hidden)
{
	make_dir("sub");
	write_file("kept", "old\n");
	MUST(symlink("../kept", "sub/link") == 0);
	sbx_sandbox *box = start_sandbox("protect: [sub/link]", NULL);

	assert_succeeded(run_in(box, ARGV("chmod", "0", "sub")));
	grant(box, "write", "outside");
	run_in(box, SHELL("echo new >kept"));
	MUST(chmod("sub", 0700) == 0);
	ck_assert_str_eq(read_file("kept"), "old\n");
}

START_TEST(a_crash_leaves_no_core_file_outside)
{
	const char *const *crash = SHELL("cd ../outside; ulimit -c 64; kill -SEGV $$");

	run_command(UNCONFINED, "", crash);
	if (!exists("../outside/core"))
		skip("a crash leaves no file named core on this host");
	if (!namespaces_in_use())
		skip("without Landlock a sandbox needs namespaces");
	write_file("../outside/core", "kept");
	ck_assert_int_eq(run_in(start_sandbox("linux.landlock_abi: 0", NULL), crash).status,
			 128 + SIGSEGV);
	ck_assert_str_eq(read_file("../outside/core"), "kept");
}

/* The test changes the link, as a command of another sandbox in this workspace could. */
START_TEST(a_link_that_changes_does_not_lead_a_socket_outside)
{
	skip_on_macos("it has no broker");
	make_dir("b");
	MUST(symlink("b", "a") == 0);
	const char *const *race = probe_argv(ARGV("race-file", "bind", "dup2", "300"));
	sbx_sandbox *box = start_sandbox("", NULL);
	const pid_t swapper = fork();

	if (swapper == 0) {
		alarm(PATIENCE_MS / 1000);
		for (int i = 0;
		     symlink(i ? "b" : "../outside", "next") == 0 && rename("next", "a") == 0;
		     i = !i) {
			unlink("b/new");
			usleep(50);
		}
		_exit(1);
	}
	run_in(box, race);
	kill(swapper, SIGKILL);
	ck_assert_int_eq(raw_status(swapper), SIGKILL);
	ck_assert(!exists("../outside/new"));
}

START_TEST(an_ended_command_leaves_only_its_open_descriptors)
{
	sbx_sandbox *box = start_sandbox("", NULL);
	sbx_spec *spec = make_spec(SHELL("(" AWAIT_GO "; echo late >>/dev/stdout; : >written) &"));
	const int out = open("../outside/out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	OK(sbx_spec_set_stream_fd(spec, SBX_STDOUT, out, &err));
	assert_succeeded(run_spec_in(box, spec));
	run_in(box, SHELL("exec 5<../outside/out; echo other >>/dev/fd/5"));
	write_file("go", "");
	await_path("written");
	ck_assert_str_eq(read_file("../outside/out"), "late\n");
}

TEST_MAIN(ONCE(a_path_opens_for_a_process_that_is_in_that_folder_already),
	  ONCE(a_folder_is_made_and_one_file_can_be_granted),
	  TIMES(the_grant_of_each_denial_lets_the_command_through, 6),
	  ONCE(reading_a_hidden_secret_can_be_granted_as_read), ONCE(stated_rules_win_over_a_grant),
	  TIMES(a_closed_folder_cannot_be_listed, 5),
	  ONCE(a_folder_can_be_listed_once_all_reading_is_granted),
	  ONCE(a_program_runs_from_a_new_folder_beside_a_secret),
	  ONCE(a_grant_does_not_follow_a_link_that_a_command_made),
	  ONCE(what_cannot_be_granted_is_refused_by_name), ONCE(a_socket_can_be_granted),
	  ONCE(another_process_can_grant_to_a_named_sandbox),
	  TIMES(no_command_can_use_or_replace_a_control_socket, 6),
	  ONCE(a_named_sandbox_stops_when_its_socket_is_removed),
	  ONCE(a_grant_keeps_a_rule_whose_link_has_been_hidden),
	  ONCE(a_crash_leaves_no_core_file_outside),
	  ONCE(a_link_that_changes_does_not_lead_a_socket_outside),
	  ONCE(an_ended_command_leaves_only_its_open_descriptors))
