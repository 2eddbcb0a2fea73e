/* SPDX-License-Identifier: MIT */
/* sbx start, exec, list, grant and stop, and their records in sbx audit. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/home.h"
#include "support/live.h"
#include "support/owned.h"

static struct ran shell(const char *script)
{
	return run_command(UNCONFINED, "", ARGV("bash", "-c", script));
}

static const char *output_of(const char *script)
{
	const struct ran ran = shell(script);

	assert_succeeded(ran);
	return ran.out;
}

static void stop(void *unused)
{
	sbx_sandbox *box;

	(void)unused;
	if (sbx_sandbox_open("dev", &box, NULL) < 0)
		return;
	sbx_sandbox_stop(box, NULL);
	sbx_sandbox_free(box);
}

/* The idle timeout ends the sandbox of a test that has failed. */
static const char *start(const char *options)
{
	owned_env("", owned_spec(ARGV("true")));
	set_home("home");
	MUST(setenv("PATH", format("%s:/usr/bin:/bin", built("bin")), 1) == 0);
	defer(stop, NULL);
	return output_of(format("sbx start dev --set limits.idle_timeout=30s %s", options));
}

START_TEST(a_sandbox_is_started_listed_and_stopped)
{
	const int liveness = make_liveness_fifo();
	const char *said = start("--set ports=0:3000");
	const json_t *box =
		json_array_get(member(parse_object(output_of("sbx list --json")), "sandboxes"), 0);
	const char *port = member_json(json_array_get(member(box, "ports"), 0), "host_port");

	ck_assert_str_eq(said, format("port 3000 is published at localhost:%s\n", port));
	ck_assert_str_eq(
		output_of("sbx exec dev sh -c '" HOLD_LIVENESS_FIFO LINGER " & echo on' | cat"),
		"on\n");
	assert_contains(output_of("sbx list"),
			format(" 0           1  %s:3000  %s\n", port, scratch("ws")));
	ck_assert(!readable_within(liveness, 0));
	ck_assert_str_eq(output_of("sbx stop dev"), "");
	ck_assert(readable_within(liveness, 0));
	assert_lacks(output_of("sbx list"), "dev");
}

static const struct {
	const char *script;
	int status;
	const char *out, *complaint;
} cases[] = {
	{"sbx exec dev -- sh -c 'exit 42'", 42, "", ""},
	{"sbx exec dev sh -c 'kill -TERM $$'", 128 + SIGTERM, "", ""},
	{"sbx exec dev no-such-program", 127, "", "not found"},
	{"sbx exec --timeout 50ms dev -- " LINGER, 124, "", "limits.timeout"},
	{"echo in | sbx exec dev cat", 0, "in\n", ""},
	{"sbx exec dev cat <(echo named)", 0, "named\n", ""},
	{"sbx exec dev --keep-fd 7 sh -c 'echo kept >&7' 7>&1 | cat", 0, "kept\n", ""},
	{"A=1 B=2 sbx exec dev --env A --env C=3 sh -c 'echo $A.$B.$C'", 0, "1..3\n", ""},
	{"sbx exec dev --dry-run touch made >/dev/null && ls", 0, "", ""},
	/* No shell would continue it. */
	{"sbx exec dev sh -c 'kill -TSTP $$; echo on'", 0, "on\n", ""},
	{"sbx exec other true", 125, "", "no sandbox named other"},
	{"sbx exec dev", 125, "", "no command"},
	{"sbx exec -- true", 125, "", "a sandbox's name"},
	{"sbx exec dev --network on true", 125, "", "--network: unknown option"},
	{"sbx exec dev --timeout soon true", 125, "", "a duration"},
	{"sbx exec dev --cwd missing true", 125, "", "missing"},
	{"sbx start dev", 125, "", "running already"},
	{"sbx start ../dev", 125, "", "a sandbox's name"},
	{"sbx start new make", 125, "", "make: unexpected"},
	{"sbx grant dev", 125, "", "expected a grant"},
	{"sbx stop dev other", 125, "", "other: unexpected"},
};

START_TEST(each_ending_and_mistake_is_told)
{
	start("");
	for (size_t i = 0; i < COUNT(cases); i++) {
		const struct ran ran = shell(cases[i].script);

		ck_assert_msg(ran.status == cases[i].status, "%s: %d: %s", cases[i].script,
			      ran.status, ran.err);
		ck_assert_str_eq(ran.out, cases[i].out);
		assert_contains(ran.err, cases[i].complaint);
	}
	ck_assert_str_eq(
		member_text(parse_object(output_of("sbx exec dev --json echo hi")), "stdout"),
		"hi\n");
}

START_TEST(a_command_starts_in_the_callers_folder_within_the_workspace)
{
	make_dir("a/b");
	make_dir("../ws2");
	make_link("ws", "../link");
	start(_i ? "--workspace ../link" : "");
	ck_assert_str_eq(
		output_of("cd a; sbx exec dev pwd -P; sbx exec dev --cwd b pwd -P; cd ../../ws2; "
			  "sbx exec dev pwd -P; sbx exec dev --cwd a pwd -P; sbx exec dev "
			  "--same-dir pwd -P"),
		format("%s\n%s\n%s\n%s\n%s\n", scratch("ws/a"), scratch("ws/a/b"), scratch("ws"),
		       scratch("ws/a"), scratch("ws2")));
}

START_TEST(the_sandboxs_warnings_are_printed_at_its_start_only)
{
	assert_contains(start("--set write=missing 2>&1"), "sbx: warning: write");
	ck_assert_str_eq(output_of("sbx exec dev true 2>&1; sbx grant dev write=. 2>&1"), "");
}

static pid_t start_script(const char *script)
{
	return start_unconfined(ARGV(built("bin/sbx"), "exec", "dev", "sh", "-c", script));
}

START_TEST(signals_are_passed_on_and_sigkill_ends_only_that_command)
{
	const int liveness = make_liveness_fifo();

	start("");
	const pid_t other = start_script("trap 'exit 7' TERM; : >one; " AWAIT_GO);
	const pid_t killed = start_script(HOLD_LIVENESS_FIFO LINGER " & : >two; wait");

	await_path("one");
	await_path("two");
	kill(killed, SIGKILL);
	ck_assert_int_eq(raw_status(killed), SIGKILL);
	ck_assert(readable_within(liveness, PATIENCE_MS));
	kill(other, SIGTERM);
	ck_assert_int_eq(wait_status(other), 7);
}

START_TEST(the_hint_allows_what_was_denied_and_all_is_audited)
{
	const char *hint = format("sbx grant dev write=%s/", scratch("outside"));

	start("--set audit=../log");
	assert_contains(shell("sbx exec dev touch ../outside/x").err,
			format("sbx: to allow it: %s\n", hint));
	ck_assert(!exists("../outside/x"));
	output_of("sbx exec dev sh -c '(" AWAIT_GO "; touch ../outside/y; : >tried) &'; : >go");
	await_path("tried");
	assert_contains(shell("sbx exec dev true").err, "in the background");
	output_of(format(
		"%s && sbx exec dev touch ../outside/x && sbx run --set audit=../log echo once",
		hint));
	ck_assert(exists("../outside/x"));

	const char *listing = output_of("sbx audit ../log --sandbox dev");

	assert_contains(listing, " [dev] touch ../outside/x\n");
	assert_contains(listing, format("; to allow it: %s\n", hint));
	assert_lacks(listing, "once");
	ck_assert_str_eq(output_of("sbx audit ../log --sandbox DEV"), "");
	assert_contains(output_of("sbx audit ../log --denied --outcome background"),
			" [dev] (processes in the background)\n    blocked: write");
	assert_contains(output_of("sbx audit ../log --outcome granted"),
			" [dev] (a grant)\n    approved: write=");
	const json_t *summary = parse_object(output_of("sbx audit ../log --summary --json"));

	ck_assert_str_eq(member_json(summary, "sandboxes"), "{\"dev\":6}");
	ck_assert_str_eq(member_json(member(summary, "outcomes"), "granted"), "1");
}

START_TEST(ask_grants_and_runs_again)
{
	const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	start("");
	MUST(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
	const pid_t pid = start_session(
		ARGV("sbx", "exec", "dev", "--ask", "touch", "../outside/x"), ptsname(terminal));

	assert_contains(read_through(terminal, "[y/N]"), "after sbx grant dev write=");
	send_text(terminal, "y\n");
	ck_assert_int_eq(wait_status(pid), 0);
	ck_assert(exists("../outside/x"));
}

START_TEST(the_relayed_terminal_has_a_name)
{
	const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	start("");
	MUST(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
	const pid_t pid = start_session(ARGV("sbx", "exec", "dev", "sh", "-c",
					     "name=$(tty) && echo named >$name; echo end"),
					ptsname(terminal));

	assert_contains(read_through(terminal, "end"), "named");
	ck_assert_int_eq(wait_status(pid), 0);
}

START_TEST(events_go_only_where_the_sandbox_cannot_write)
{
	start("");
	shell("sbx exec dev --events ../outside/events sh -c 'echo forged >>../outside/events'");
	ck_assert_str_eq(member_text(parse_object(read_file("../outside/events")), "type"),
			 "denial");
	write_file("kept", "kept");
	assert_contains(shell("sbx exec dev --events kept true").err, "could write the file");
	ck_assert_str_eq(read_file("kept"), "kept");
	output_of(format("sbx grant dev write=%s/", scratch("outside")));
	assert_contains(shell("sbx exec dev --events ../outside/events true").err,
			"could write the file");
}

TEST_MAIN(ONCE(a_sandbox_is_started_listed_and_stopped), ONCE(each_ending_and_mistake_is_told),
	  TIMES(a_command_starts_in_the_callers_folder_within_the_workspace, 2),
	  ONCE(signals_are_passed_on_and_sigkill_ends_only_that_command),
	  ONCE(the_hint_allows_what_was_denied_and_all_is_audited), ONCE(ask_grants_and_runs_again),
	  ONCE(the_relayed_terminal_has_a_name),
	  ONCE(the_sandboxs_warnings_are_printed_at_its_start_only),
	  ONCE(events_go_only_where_the_sandbox_cannot_write))
