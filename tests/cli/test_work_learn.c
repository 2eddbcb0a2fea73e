/* SPDX-License-Identifier: MIT */
/* sbx learn: who answers, what the policy holds, and what it says that it lacks. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/home.h"
#include "support/network.h"

#define LOG "--from-audit ../log"

/* The arguments are shell text. */
static const char *sbx_line(const char *subcommand, const char *arguments)
{
	return format("exec '%s' %s $(for s in ${SBX_TEST_SET:-}; do echo --set $s; done) %s",
		      built("bin/sbx"), subcommand, arguments);
}

static struct ran sbx(const char *subcommand, const char *arguments)
{
	return run_command(UNCONFINED, "", SHELL(sbx_line(subcommand, arguments)));
}

static struct ran learn(const char *arguments)
{
	return sbx("learn", arguments);
}

static void set_up(void)
{
	run_observed("", ARGV("true"));
	enter_private_network();
	set_home("home");
}

static void assert_passes_under(struct ran learned, const char *command)
{
	assert_succeeded(learned);
	write_file("../learned.yaml", learned.out);
	const struct ran ran = sbx("run", format("--policy ../learned.yaml -- %s", command));

	assert_succeeded(ran);
	assert_lacks(ran.err, "sbx: blocked");
}

static const char *approver(const char *answer)
{
	write_file("../approver", format("#!/bin/sh\necho '%s'\n", answer));
	MUST(chmod("../approver", 0755) == 0);
	return "--approver ../approver";
}

START_TEST(standard_output_is_the_policy_alone)
{
	static const char command[] = "sh -c 'echo said; echo >>count; mkdir -p ~/.tool/a/b'";

	set_up();
	const struct ran ran = learn(format("--yes -- %s", command));

	assert_contains(ran.out, "write:\n  - \"~/.tool/\"  # mkdir\n");
	assert_lacks(ran.out, "said");
	assert_lacks(ran.out, "ask");
	assert_contains(ran.err, "said\n");
	ck_assert_str_eq(read_file("count"), "\n");
	set_home("another");
	assert_passes_under(ran, command);
	ck_assert(exists("../another/.tool/a/b"));
}
END_TEST

START_TEST(the_options_are_part_of_the_policy)
{
	set_up();
	write_file("secret", "x");
	const struct ran ran =
		learn("--yes --mode read-only --deny secret --timeout 1m --timeout 2m "
		      "--set env.set=A='b: \"c' -- mkdir -p build/x");

	assert_contains(ran.out, "limits.timeout: \"2m\"\n");
	assert_lacks(ran.out, scratch("ws"));
	assert_passes_under(ran, "sh -c 'touch build/y && [ \"$A\" = \"b: \\\"c\" ]'");
	ck_assert_int_eq(sbx("check", "--policy ../learned.yaml read secret").status, 1);
	ck_assert_int_eq(sbx("check", "--policy ../learned.yaml write ../outside/x").status, 1);
}
END_TEST

static const char *const files[] = {
	"# ours\ndeny: [secret]\nlimits:\n  timeout: 1h\n",
	"\ufeff# ours\r\nwrite:\r\n- build/ # too\r\ndeny: secret",
	"name: host\nsandbox: # ours\n  write: [build/]\n  deny: [secret]\n",
	"# ours\n{\"write\": [], \"deny\": [\"secret\"], \"env\": {\"set\": {\"A\": \"b\nc\"}}}",
};

START_TEST(a_policy_file_is_extended)
{
	static const char command[] = "sh -c 'mkdir -p ~/.one/x; touch ../outside/x'";

	set_up();
	write_file("secret", "x");
	write_file("../base.yaml", files[_i]);
	const struct ran ran =
		learn(format("--yes --policy ../base.yaml --timeout 1m -- %s", command));

	assert_contains(ran.out, "# ours");
	assert_contains(ran.out, " mkdir");
	assert_contains(ran.out, " touch");
	ck_assert_str_eq(read_file("../base.yaml"), files[_i]);
	assert_passes_under(ran, command);
	ck_assert_int_eq(sbx("check", "--policy ../learned.yaml read secret").status, 1);
}
END_TEST

START_TEST(another_format_is_said_to_be_missing)
{
	set_up();
	write_file("../base.json", "{\"type\": \"workspace-write\"}");
	const struct ran ran = learn("--yes --policy ../base.json touch ../outside/x");

	ck_assert_int_eq(ran.status, 1);
	assert_contains(ran.out, "# Incomplete: the rules of ../base.json are not included");
	assert_contains(ran.out, "/outside/\"  # touch\n");
}
END_TEST

START_TEST(the_terminal_is_asked)
{
	const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	set_up();
	MUST(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
	const pid_t pid = start_session(
		SHELL(sbx_line("learn", "-- sh -c 'touch ../outside/x; echo said' >../policy")),
		ptsname(terminal));

	read_through(terminal, "[y/N] ");
	send_text(terminal, "y\n");
	read_through(terminal, "said");
	ck_assert_int_eq(raw_status(pid), 0);
	assert_contains(read_file("../policy"), "/outside/\"  # touch\n");
	assert_lacks(read_file("../policy"), "said");
}
END_TEST

START_TEST(the_command_cannot_add_to_the_policy)
{
	static const char command[] =
		"sh -c 'printf \"%999s\\nnetwork: on\\n\" >>policy; rm policy; :'";

	set_up();
	ck_assert_int_eq(learn(format("--yes -- %s >policy", command)).status, 1);
	assert_lacks(read_file("policy"), "network");
	assert_lacks(read_file("policy"), "\nprotect");
	assert_contains(read_file("policy"), "version: 1\n");
}
END_TEST

static const char *const key_folders[] = {".ssh", ".gnupg"};

/* In another home folder the rule would open the user's keys, so only the user can state it. */
START_TEST(no_rule_is_learned_for_a_folder_of_keys)
{
	const char *command = format("mkdir -p ~/%s/new", key_folders[_i]);

	set_up();
	const struct ran ran = learn(format("%s %s", approver("always"), command));

	ck_assert_int_eq(ran.status, 1);
	assert_contains(ran.out, "it has no grant");
	assert_lacks(ran.out, "\nwrite");
	assert_passes_under(learn(format("--yes --write ~/%s/ %s", key_folders[_i], command)),
			    command);
}
END_TEST

START_TEST(a_script_saves_a_file_with_mv)
{
	static const char command[] = "sh -c 'echo $$ >~/.rc.new && mv ~/.rc.new ~/.rc'";

	set_up();
	write_file("../home/.rc", "old");
	const struct ran ran = learn(format("%s %s", approver("always"), command));

	ck_assert_str_ne(read_file("../home/.rc"), "old");
	write_file("../home/.rc", "old");
	assert_passes_under(ran, command);
	ck_assert_str_ne(read_file("../home/.rc"), "old");
	ck_assert(!exists("../home/.rc.new"));
}
END_TEST

START_TEST(yes_refuses_what_has_advice)
{
	set_up();
	write_file("../home/.aws/credentials", TOKEN);
	const struct ran ran = learn("--yes -- sh -c 'cat ~/.aws/credentials; touch ../outside/x'");

	ck_assert_int_eq(ran.status, 1);
	assert_lacks(ran.err, TOKEN);
	assert_contains(ran.err, "--yes refuses expose=");
	assert_contains(ran.out, "# Incomplete: expose=");
	assert_lacks(ran.out, "\nexpose");
	assert_contains(ran.out, format("\"%s\"  # touch", scratch("outside/")));
}
END_TEST

static const struct {
	const char *answer;
	bool has_rule;
} answers[] = {{"always", true}, {"once", true}, {"no", false}, {"perhaps", false}};

START_TEST(only_a_yes_makes_a_rule)
{
	set_up();
	const struct ran ran =
		learn(format("%s -- sh -c 'touch ../outside/x; :'", approver(answers[_i].answer)));

	ck_assert_int_eq(ran.status, !answers[_i].has_rule);
	ck_assert_int_eq(!!strstr(ran.out, "\nwrite:"), answers[_i].has_rule);
	ck_assert_int_eq(!!strstr(ran.out, "(touch): it was refused"), !answers[_i].has_rule);
	assert_lacks(ran.out, "approver");
}
END_TEST

START_TEST(the_approvers_own_grant_is_kept)
{
	set_up();
	make_dir("../outside/a");
	const struct ran ran =
		learn(format("%s touch ../outside/a/x",
			     approver(format("always write=%s", scratch("outside/")))));

	assert_contains(ran.out, format("\"%s\"  # touch", scratch("outside/")));
	assert_passes_under(ran, "touch ../outside/y");
}
END_TEST

START_TEST(a_denial_without_a_grant_is_named)
{
	set_up();
	const struct ran ran = learn("--yes --deny ../outside -- sh -c 'touch ../outside/x; :'");

	ck_assert_int_eq(ran.status, 1);
	assert_contains(ran.out, "(touch): it has no grant; deny: ");
	ck_assert_int_eq(learn("--yes false").status, 1);
}
END_TEST

START_TEST(folders_merge_only_if_nothing_else_is_opened)
{
	set_up();
	make_dir("../outside/a");
	make_dir("../outside/b");
	if (_i)
		make_dir("../outside/other");
	const struct ran ran = learn("--yes -- sh -c 'touch ../outside/a/x; : >../outside/b/x; "
				     "mkdir -p ~/.config/one ~/.config/two'");

	assert_passes_under(ran, "touch ../outside/a/y ../outside/b/y ~/.config/one/y");
	ck_assert_int_eq(!!strstr(ran.out, "/outside/\"  # "), !_i);
	ck_assert_int_eq(!!strstr(ran.out, "/outside/a/\"  # touch\n"), _i);
	ck_assert_int_eq(sbx("check", "--policy ../learned.yaml write ~/.config/three/x").status,
			 1);
}
END_TEST

/* Each is both a program's name and a folder's. A process's name has 15 bytes. */
static const char *const names[] = {
	"a\nnetwork: on",
	"a\rnetwork: on",
	"\u2028network: on",
	"\xc2\x85network: on",
	"\" # \\",
	"a, b",
	"$HOME",
	"caf\u00e9 \U0001f600",
	"\xef\xbf\xbf\x7f",
	"a ./b ",
};

START_TEST(names_stay_text)
{
	static const char command[] = "\"./$NAME\" -p ~/\".$NAME/x\"";

	set_up();
	MUST(setenv("NAME", names[_i], 1) == 0);
	copy_program("/bin/mkdir", format("./%s", names[_i]));
	const struct ran ran = learn(format("--yes -- %s", command));

	set_home("another");
	assert_passes_under(ran, command);
	ck_assert(exists(format("../another/.%s/x", names[_i])));
	ck_assert_int_eq(sbx("check", "--policy ../learned.yaml connect first.test").status, 1);
}
END_TEST

START_TEST(a_name_that_yaml_cannot_hold_is_left_out)
{
	set_up();
	const struct ran ran = learn("--yes --set audit=../log -- mkdir ~/.\xff");

	ck_assert_int_eq(ran.status, 1);
	assert_contains(ran.out, "\\xff/: its name is not UTF-8");
	sbx_policy_free(make_policy(ran.out));
	assert_contains(learn(LOG).out, "its name is not UTF-8");
	assert_lacks(learn(LOG).out, "\nwrite");
}
END_TEST

START_TEST(where_no_call_can_wait_it_runs_again)
{
	set_up();
	const struct ran ran = learn("--yes --set denials=infer -- "
				     "sh -c 'echo said; echo >>count; touch ../outside/x'");

	assert_contains(ran.err, "the whole command runs again");
	assert_contains(ran.err, "said\n");
	ck_assert_str_eq(read_file("count"), "\n\n");
	assert_passes_under(ran, "touch ../outside/y");
}
END_TEST

START_TEST(a_log_teaches_and_nothing_runs)
{
	static const char command[] = "sh -c 'echo >>count; touch ../outside/x'";

	set_up();
	ck_assert_int_eq(sbx("run", format("--set audit=../log -- %s", command)).status, 1);
	const struct ran ran = learn(_i ? "--from-audit - <../log" : LOG);

	ck_assert_str_eq(read_file("count"), "\n");
	assert_contains(ran.out, "/outside/\"  # touch\n");
	assert_passes_under(ran, command);
	assert_lacks(learn(LOG " --write ../outside").out, "# touch");
	assert_lacks(learn(LOG " --deny ../outside").out, "\nwrite");
}
END_TEST

START_TEST(a_log_keeps_its_answers)
{
	set_up();
	sbx("run",
	    format("--set audit=../log %s touch ../outside/x", approver(answers[_i].answer)));
	const struct ran ran = learn(LOG);

	ck_assert_int_eq(ran.status, !answers[_i].has_rule);
	ck_assert_int_eq(!!strstr(ran.out, "\nwrite:"), answers[_i].has_rule);
}
END_TEST

/* A record as release 1.0 wrote it. */
static const char *old_record(const char *op, const char *target, const char *grant)
{
	return format("{\"version\": 1, \"time\": \"2026-12-25T16:59:12.475Z\", \"command\": "
		      "[\"make\"], \"outcome\": \"exited\", \"escalation\": null, \"denials\": "
		      "[{\"op\": \"%s\", \"target\": \"%s\", \"program\": null, \"count\": 1, "
		      "\"routine\": false, \"grant\": \"%s\"}]}\n",
		      op, target, grant);
}

START_TEST(old_grants_are_judged_anew)
{
	const char *log = "torn\n";

	set_up();
	write_file("../home/.aws/credentials", TOKEN);
	for (int i = 0; i < 3; i++) {
		const char *folder = scratch(format("home/.local/share/tool/0%d/", i));

		make_dir(folder);
		log = format(
			"%s%s", log,
			old_record("write", format("%sx", folder), format("write=%s", folder)));
	}
	write_file("../log", format("%s%s%s%s", log,
				    old_record("read", scratch("home/.aws/credentials"), "read=/"),
				    old_record("read", scratch("outside"), "read=/"),
				    old_record("syscall", "mount", "mode=danger-full-access")));
	const struct ran ran = learn(LOG);

	ck_assert_int_eq(ran.status, 1);
	assert_contains(ran.out, "# Incomplete: expose=");
	ck_assert_str_eq(strstr(ran.out, "\nwrite"),
			 "\nwrite:\n  - \"~/.local/share/tool/\"  # make\n");
	assert_lacks(ran.out, "\nread");
	assert_lacks(ran.out, "\nmode");
	assert_lacks(ran.out, "\nexpose");
}
END_TEST

static const struct {
	const char *arguments, *message;
} misuses[] = {
	{"--yes", "no command"},
	{"--yes --policy same touch made >same", "the output goes there too"},
	{"--yes --approver /bin/true touch made", "only one of"},
	{"--yes --json touch made", "prints YAML"},
	{"--yes --backend none --set waive=limits --mode danger-full-access touch made",
	 "nothing to learn"},
	{"--from-audit /dev/null touch made", "runs no command"},
	{"--from-audit /dev/null", "no audit record"},
	{"--from-audit missing", "cannot open missing"},
};

START_TEST(misuse_runs_and_prints_nothing)
{
	const struct ran ran = learn(misuses[_i].arguments);

	ck_assert_int_eq(ran.status, 125);
	assert_contains(ran.err, misuses[_i].message);
	ck_assert_str_eq(ran.out, "");
	ck_assert(!exists("made"));
}
END_TEST

TEST_MAIN(EACH(no_rule_is_learned_for_a_folder_of_keys, key_folders),
	  ONCE(a_script_saves_a_file_with_mv), ONCE(the_command_cannot_add_to_the_policy),
	  EACH(a_policy_file_is_extended, files), ONCE(another_format_is_said_to_be_missing),
	  ONCE(the_terminal_is_asked), ONCE(standard_output_is_the_policy_alone),
	  ONCE(the_options_are_part_of_the_policy), ONCE(yes_refuses_what_has_advice),
	  EACH(only_a_yes_makes_a_rule, answers), ONCE(the_approvers_own_grant_is_kept),
	  ONCE(a_denial_without_a_grant_is_named),
	  TIMES(folders_merge_only_if_nothing_else_is_opened, 2), EACH(names_stay_text, names),
	  ONCE(a_name_that_yaml_cannot_hold_is_left_out),
	  ONCE(where_no_call_can_wait_it_runs_again), TIMES(a_log_teaches_and_nothing_runs, 2),
	  EACH(a_log_keeps_its_answers, answers), ONCE(old_grants_are_judged_anew),
	  EACH(misuse_runs_and_prints_nothing, misuses))
