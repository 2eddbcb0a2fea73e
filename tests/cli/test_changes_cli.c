/* SPDX-License-Identifier: MIT */
/* sbx changes, and what the other subcommands say of change sets. */
#include <stdlib.h>

#include "support/home.h"
#include "support/owned.h"

#define EDIT "sh -c 'echo new >sub/a; rm b; echo added >c'"
#define RECORD "sbx run --changes record -- "
#define TREE "grep -r . | sort | tr '\\n' ' '"
#define BEFORE "b:b sub/a:a "
#define AFTER "c:added sub/a:new "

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

static void set_up(void)
{
	owned_env("changes: record", owned_spec(ARGV("true")));
	set_home("home");
	MUST(setenv("PATH", format("%s:/usr/bin:/bin", built("bin")), 1) == 0);
	write_file("sub/a", "a\n");
	write_file("b", "b\n");
}

/* Gives the set's id, which is also put in $ID. */
static const char *record(const char *command)
{
	const char *id = member_text(
		parse_object(output_of(format("sbx run --json --changes record -- %s", command))),
		"changes_id");

	MUST(setenv("ID", id, 1) == 0);
	return id;
}

/* Types the command that follows lead in a hint. */
static struct ran follow(const char *hint, const char *lead)
{
	assert_contains(hint, lead);
	const char *command = strstr(hint, lead) + strlen(lead);

	return shell(format("%.*s", (int)strcspn(command, ";\n"), command));
}

static const struct {
	const char *script, *out, *tree;
} uses[] = {
	{"sbx changes undo", "undid 3 paths", BEFORE},
	{"sbx changes list", "sh -c", AFTER},
	{"sbx changes list $ID", "deleted   b\nadded     c\nmodified  sub/a\n", AFTER},
	{"sbx changes list --json sub", "[{\"path\": \"sub/a\", \"kind\": \"modified\"}]", AFTER},
	{"sbx changes diff $ID --stat b", " b ", AFTER},
	{"sbx changes diff --json c", "\\n+added\\n", AFTER},
	{"cd sub && sbx changes undo", "undid 3 paths", BEFORE},
	{"cd sub && sbx changes undo a", "undid 1 path ", "c:added sub/a:a "},
	{"cd sub && sbx changes undo $ID .", "", "c:added sub/a:a "},
	{"cd sub && sbx changes undo ../b .//../c/", "", "b:b sub/a:new "},
	{"cd sub && " RECORD "cp a d && sbx changes undo", "", AFTER},
	{"cd sub && " RECORD "cp a d && (cd .. && " RECORD "rm sub/a) && sbx changes undo", "",
	 AFTER "sub/d:new "},
	{"cd sub && " RECORD "cp a d && (cd .. && " RECORD "rm c) && sbx changes undo", "",
	 "sub/a:new "},
	{"sbx changes undo .", "", BEFORE},
	{"ln -s ws ../link && cd ../link && sbx changes undo $PWD/c", "", "sub/a:new "},
	{"cd .. && sbx changes undo --workspace ws ws/b c", "", "b:b sub/a:new "},
	{"sbx changes undo --json b", "\"made\": {", "b:b " AFTER},
	{RECORD "touch $ID && sbx changes undo -- $ID && sbx changes undo $ID", "", BEFORE},
	{RECORD "rm c && sbx changes undo && sbx changes undo", "", BEFORE},
	{"echo mine >c && sbx changes undo --force", "", BEFORE},
	{"sbx changes drop && sbx changes list --json", "[]", AFTER},
	{"sbx explain --changes record", "the user can undo it", AFTER},
	{"sbx doctor", "changes: record", AFTER},
	{"sbx run --changes record --set audit=../log rm b c 2>&-; sbx audit ../log",
	 "    changes: 1 path, in set ", "sub/a:new "},
};

START_TEST(each_use_has_its_effect)
{
	set_up();
	record(EDIT);
	assert_contains(output_of(uses[_i].script), uses[_i].out);
	ck_assert_str_eq(output_of(TREE), uses[_i].tree);
}

static const struct {
	const char *script, *complaint;
} mistakes[] = {
	{"sbx changes", "expected list, diff"},
	{"sbx changes redo", "expected list, diff"},
	{"sbx changes undo --stat", "--stat does not go with undo"},
	{"sbx changes undo b --froce", "--froce: unknown option"},
	{"sbx changes undo 0123456789ab", "0123456789ab"},
	{"sbx changes undo b missing", "missing: change set"},
	{"sbx changes undo ''", "an empty path"},
	{"cd sub && sbx changes undo b", "has no change at"},
	{"cd sub && sbx changes undo --workspace .", "no change set"},
	{"cd ../outside && sbx changes undo", "no change set"},
	{"sbx changes drop b", "no path"},
	{"sbx changes apply", "staged"},
	{"sbx run --changes keep true", "record"},
};

START_TEST(a_mistake_is_told_and_changes_nothing)
{
	set_up();
	record(EDIT);
	for (size_t i = 0; i < COUNT(mistakes); i++) {
		const struct ran ran = shell(mistakes[i].script);

		ck_assert_msg(ran.status == 125, "%s: status %d", mistakes[i].script, ran.status);
		assert_contains(ran.err, mistakes[i].complaint);
	}
	ck_assert_str_eq(output_of(TREE), AFTER);
}

START_TEST(every_conflict_is_named)
{
	set_up();
	record("sh -c 'for i in $(seq 40); do echo >$i; done'");
	const struct ran ran =
		shell("for i in $(seq 40); do echo mine >$i; done; sbx changes undo");

	ck_assert_int_eq(ran.status, 125);
	for (int i = 1; i <= 40; i++)
		assert_contains(ran.err, format("sbx: conflict: %d\n", i));
	assert_contains(ran.err, "--force");
	ck_assert_str_eq(read_file("40"), "mine\n");
}

static const char *const runs[] = {
	RECORD EDIT,
	"sbx run --changes record --set 'state=../my state' " EDIT,
	"sbx run --changes record --workspace ../ws --directory ../outside " EDIT,
	"sbx run --changes record --workspace sub --write .. --cwd .. " EDIT,
	"sbx start dev --changes record --workspace sub --set limits.idle_timeout=30s && "
	"sbx grant dev write=$PWD/ && sbx exec dev --cwd .. " EDIT "; sbx stop dev",
	"sbx start dev --changes record --set state=../state --set limits.idle_timeout=30s && "
	"sbx exec dev " EDIT "; sbx stop dev",
};

START_TEST(the_hints_can_be_typed_as_they_stand)
{
	set_up();
	const char *hint = shell(runs[_i]).err;

	assert_contains(hint, "sbx: recorded: 1 added, 1 modified, 1 deleted; ");
	assert_contains(follow(hint, "to see it: ").out, "\n-a\n+new\n");
	const char *undone = follow(hint, "to undo it: ").out;

	ck_assert_str_eq(output_of(TREE), BEFORE);
	assert_succeeded(follow(undone, "to take that back: "));
	ck_assert_str_eq(output_of(TREE), AFTER);
	ck_assert_str_eq(shell(RECORD "true").err, "");
}

START_TEST(the_hint_has_what_the_approver_allowed)
{
	set_up();
	write_file("../yes", "#!/bin/sh\necho once\n");
	const char *hint = shell("chmod +x ../yes && sbx run --changes record --approver ../yes "
				 "touch ../outside/x")
				   .err;

	ck_assert(exists("../outside/x"));
	assert_contains(shell("sbx changes undo").err, "does not let");
	assert_succeeded(follow(hint, "to undo it: "));
	ck_assert(!exists("../outside/x"));
}

START_TEST(a_staged_run_is_applied_where_doctor_says_it_can_be)
{
	set_up();
	const json_t *modes = member(parse_object(output_of("sbx doctor --json")), "changes");
	const struct ran ran = shell(_i ? "sbx start dev --changes stage --set "
					  "limits.idle_timeout=30s && sbx exec dev " EDIT
					: "sbx run --changes stage " EDIT);

	ck_assert_str_eq(output_of(TREE), BEFORE);
	ck_assert(json_is_true(member(member(modes, "record"), "given")));
	if (!json_is_true(member(member(modes, "stage"), "given"))) {
		assert_contains(ran.err, member_text(member(modes, "stage"), "remedy"));
		return;
	}
	assert_contains(ran.err, "sbx: staged: 1 added, 1 modified, 1 deleted; ");
	assert_succeeded(follow(ran.err, "to apply it: "));
	ck_assert_str_eq(output_of(TREE), AFTER);
}

START_TEST(only_a_pipe_gets_what_could_steer_a_terminal)
{
	static const char name[] = "x\033[2J\n\xc2\x9b\xff", text[] = "\t\033[2J\r\xff\n";

	need_program("script");
	need_program("git");
	set_up();
	write_file(format("../outside/%s", name), text);
	const char *shown = output_of("{ " RECORD "cp ../outside/x* . && sbx changes list && "
				      "sbx changes list . && sbx changes diff --stat && "
				      "script -qec 'sbx changes diff' /dev/null; } 2>&1");

	assert_contains(shown, "added     x\\x1b[2J\\x0a\\xc2\\x9b\\xff\n");
	assert_contains(shown, "+\t\\x1b[2J\\x0d\\xff\r\n");
	ck_assert(!strpbrk(shown, "\033\x9b\xff"));
	const json_t *json = parse_object(output_of("sbx changes diff --json"));

	ck_assert_str_eq(member_text(json, "patch_base64"),
			 output_of("sbx changes diff | base64 -w0"));
	output_of("sbx changes diff >../patch && sbx changes undo x* && git apply ../patch");
	ck_assert_str_eq(read_file(name), text);
}

TEST_MAIN(EACH(each_use_has_its_effect, uses), ONCE(a_mistake_is_told_and_changes_nothing),
	  ONCE(every_conflict_is_named), ONCE(the_hint_has_what_the_approver_allowed),
	  EACH(the_hints_can_be_typed_as_they_stand, runs),
	  TIMES(a_staged_run_is_applied_where_doctor_says_it_can_be, 2),
	  ONCE(only_a_pipe_gets_what_could_steer_a_terminal))
