/* SPDX-License-Identifier: MIT */
/* examples/worker.c, as a user would run it. */
#include <stdlib.h>
#include <time.h>

#include "support/denials.h"
#include "support/live.h"

/* Tests that are listed by this run with the sandbox, and then with it disabled. */
#define EACH_SETTING(body) TIMES(body, 2)
#define ENABLED (_i == 0)

static struct ran shell(const char *script)
{
	return run_command(UNCONFINED, "", SHELL(script));
}

static struct ran work(bool enabled, const char *options, const char *manifest)
{
	/* The worker does not read SBX_TEST_SET, so ask what the host itself can do. */
	if (enabled)
		owned_transform(owned_manager(owned_policy("hermetic: true")),
				owned_spec(ARGV("true")));
	write_file("config", format("execution:\n  concurrency: 4\n  sandbox: {enabled: %s, "
				    "network_isolation: true, kill_delay: 300ms}\n",
				    enabled ? "true" : "false"));
	write_file("manifest", manifest);
	return run_command(UNCONFINED, "",
			   ARGV("/bin/sh", "-c", format("exec \"$0\" %s config manifest", options),
				built("tests/worker")));
}

static void assert_ended(struct ran ran, int status)
{
	ck_assert_msg(ran.status == status, "status %d: %s%s", ran.status, ran.out, ran.err);
}

static bool store_is_sound(void)
{
	struct ran ran = shell("cd store && for name in *; do echo \"$name  $name\"; done | "
			       "sha256sum --check --strict");

	ck_assert_msg(strstr(ran.out, ": OK") || strstr(ran.out, ": FAILED\n"), "%s", ran.err);
	return ran.status == 0;
}

START_TEST(a_program_is_built_from_several_files)
{
	if (shell("PATH=/usr/bin:/bin; command -v cc").status != 0)
		skip("this host has no cc in /usr/bin");
	write_file("include/parts.h", "const char *greeting(void);\nint answer(void);\n");
	write_file("src/greeting.c", "const char *greeting(void) { return \"hello\"; }\n");
	write_file("src/answer.c", "int answer(void) { return 42; }\n");
	write_file("src/main.c",
		   "#include <stdio.h>\n#include \"parts.h\"\n"
		   "int main(void) { printf(\"%s %d\\n\", greeting(), answer()); }\n");

	struct ran ran = work(ENABLED, "",
			      "# A comment.\n"
			      "obj/main.o: src/main.c include/parts.h\n"
			      "\tcc -Iinclude -c src/main.c -o obj/main.o\n\n"
			      "obj/greeting.o: src/greeting.c\n"
			      "\tcc -c src/greeting.c -o obj/greeting.o\n"
			      "obj/answer.o: src/answer.c\n"
			      "\tcc -c src/answer.c -o obj/answer.o\n"
			      "hello: obj/main.o obj/greeting.o obj/answer.o\n"
			      "\tcc -o hello obj/*.o\n"
			      "said: hello\n"
			      "\t./hello >said\n");

	assert_ended(ran, 0);
	assert_lacks(ran.out, "denied");
	ck_assert_str_eq(shell("out/hello").out, "hello 42\n");
	ck_assert_pstr_eq(read_file("out/said"), "hello 42\n");
	ck_assert(store_is_sound());
}

START_TEST(the_store_names_files_by_their_hash)
{
	const char *names = "";

	/* Round the lengths at which the padding takes another block. */
	for (int length = 0; length < 130; length++) {
		write_file(format("%d", length), format("%*s", length, ""));
		names = format("%s %d", names, length);
	}
	assert_ended(work(false, "", format("empty: 0%s\ncp 0 empty\n", names)), 0);
	ck_assert_str_eq(shell("ls -A store | wc -l").out, "130\n");
	ck_assert(store_is_sound());
}

static const char *const overwriters[] = {
	"result: src/input\nchmod u+w src/input; echo junk >src/input && touch result\n",
	"result: src/input\nchmod u+w src/input && echo junk >>src/input && touch result\n",
};

START_TEST(an_action_cannot_overwrite_its_input)
{
	write_file("src/input", "original\n");
	assert_succeeded(work(true, "", "copy: src/input\ncp src/input copy\n"));

	const char *hashes = shell("sha256sum store/*").out;
	struct ran ran = work(true, "-j1", overwriters[_i]);

	assert_ended(ran, 1);
	assert_contains(ran.out, "result: failed");
	assert_contains(ran.out, format("result: denied: write %s\n",
					scratch("ws/work/0/execroot/src/input")));
	ck_assert_str_eq(shell("sha256sum store/*").out, hashes);
	ck_assert(store_is_sound());
	ck_assert(!exists("out/result"));

	ran = work(false, "-j1", overwriters[_i]);
	assert_ended(ran, 0);
	assert_contains(ran.err, "disabled");
	ck_assert_msg(!store_is_sound(), "control: linked inputs kept the store from harm");
}

START_TEST(an_action_sees_only_what_it_declares)
{
	write_file("undeclared", "text");

	struct ran ran = work(ENABLED, "",
			      format("seen:\nfor path in %s %s ../inputs; do "
				     "[ ! -e $path ] || echo yes; done >seen\n",
				     scratch("ws/undeclared"), scratch("ws/store")));

	assert_ended(ran, 0);
	ck_assert_pstr_eq(read_file("out/seen"), ENABLED ? "" : "yes\nyes\nyes\n");
}

START_TEST(an_action_finds_nothing_of_the_last_one)
{
	write_file("input", "text");
	write_file("../outside/kept", "kept");
	assert_succeeded(
		work(ENABLED, "-j1",
		     format("first: input\nmkdir -p a/b; ln -s %s link; touch first a/b/c; "
			    "chmod 0 a/b a\nsecond:\nls -A >second\n",
			    scratch("outside"))));
	ck_assert_pstr_eq(read_file("out/second"), "second\n");
	ck_assert(exists("../outside/kept"));
}

START_TEST(actions_run_side_by_side)
{
	/* Each ends only once the other has begun. */
	const char *meeting = scratch("outside");
	const char *manifest = "";

	for (int i = 0; i < 2; i++)
		manifest =
			format("%s%d:\ntouch %d %s/%d; until [ -e %s/%d ]; do sleep 0.02; done\n",
			       manifest, i, i, meeting, i, meeting, !i);
	assert_succeeded(work(false, "-j2 -t20", manifest));
	ck_assert(exists("out/0") && exists("out/1"));
}

START_TEST(a_slow_action_is_warned_and_then_killed)
{
	time_t start = time(NULL);
	struct ran ran =
		work(true, "-t1",
		     "slow:\ntouch slow; trap 'echo warned' TERM; " LINGER " & wait; " LINGER "\n"
		     "later: slow\ntouch later\n"
		     "other:\ntouch other\n");

	assert_ended(ran, 1);
	assert_contains(ran.out, "slow: timed out\nwarned\n");
	assert_contains(ran.out, "later: skipped");
	ck_assert_int_lt(time(NULL) - start, PATIENCE_MS / 1000);
	ck_assert(!exists("out/slow") && !exists("out/later") && exists("out/other"));
}

START_TEST(the_timeout_holds_without_the_sandbox)
{
	struct ran ran = work(false, "-t1", "slow:\n" LINGER "\n");

	assert_ended(ran, 1);
	assert_contains(ran.out, "slow: timed out");
}

/* $outside is a folder that holds "file". */
static const char *const non_outputs[] = {
	"true",
	"mkdir dir/file",
	"mkfifo dir/file",
	"ln -s $outside/file dir/file",
	"rmdir dir; ln -s $outside dir",
};

START_TEST(a_declared_output_must_be_a_file)
{
	write_file("../outside/file", "private");

	struct ran ran = work(true, "",
			      format("made dir/file:\noutside=%s; touch made; %s\n",
				     scratch("outside"), non_outputs[_i]));

	assert_ended(ran, 1);
	assert_contains(ran.out, "did not make the file dir/file");
	ck_assert(!exists("out/made") && !exists("out/dir/file"));
	ck_assert_int_eq(shell("grep -r private store").status, 1);
}

static const char *const bad_manifests[][2] = {
	{"result: absent\ntrue\n", "absent"},
	{"../result:\ntrue\n", "relative path"},
	{"result:\ntrue\nresult:\ntrue\n", "name of its own"},
	{"result:\n", "command"},
	{"true\n", "OUTPUTS: INPUTS"},
};

START_TEST(a_bad_manifest_runs_nothing)
{
	struct ran ran = work(false, "", format("first:\ntouch first\n%s", bad_manifests[_i][0]));

	assert_ended(ran, 2);
	assert_contains(ran.err, bad_manifests[_i][1]);
	ck_assert(!exists("out"));
}

TEST_MAIN(EACH_SETTING(a_program_is_built_from_several_files),
	  ONCE(the_store_names_files_by_their_hash),
	  EACH(an_action_cannot_overwrite_its_input, overwriters),
	  EACH_SETTING(an_action_sees_only_what_it_declares),
	  EACH_SETTING(an_action_finds_nothing_of_the_last_one), ONCE(actions_run_side_by_side),
	  ONCE(a_slow_action_is_warned_and_then_killed),
	  ONCE(the_timeout_holds_without_the_sandbox),
	  EACH(a_declared_output_must_be_a_file, non_outputs),
	  EACH(a_bad_manifest_runs_nothing, bad_manifests))
