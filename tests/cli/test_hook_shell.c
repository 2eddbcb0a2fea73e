/* SPDX-License-Identifier: MIT */
/* sbx hook and the shell tool: what is refused, and what the rewritten command does. */
#include "support/effects.h"
#include "test_hook.h"

static const char *rewritten(const char *options, const char *cwd, const char *command)
{
	need_default_policy();
	write_call(cwd, "Bash", json_pack("{s:s}", "command", command));
	return member_text(new_input_of(hook(options)), "command");
}

static const char *const awkward[] = {
	"",
	"printf '[%s]' 'a b' \"c'd\" '' \\' '\\' \"\\\"\"",
	"x=1; echo $x \"$x\" '$x' $(echo a) `echo b` $((1 + 2)) ${x:+y} $0 $#",
	"echo a\\\nb\n\necho 'c\nd'\t# it's a comment",
	"cat <<'END'\n$HOME ' \" \\ `\nEND\ncat <<END\n$((2 * 3))\nEND",
	"echo * ? [f]ile {a,b} ~ ! !! '!x' $'\\x41\\n'",
	"echo caf\u00e9 '\U0001F600' '\033[0m\r\001\177'",
	"echo out; echo err >&2; exit 42",
	"false | true && (cd /; pwd) & wait",
	"echo 'unclosed",
	"echo trailing\\",
	"'; echo escaped; '",
	"--version",
	"+x",
};

START_TEST(a_command_does_just_what_it_did)
{
	/* The shell's own record of its text shows a difference that the output would not. */
	const char *commands[] = {
		awkward[_i],
		format("printf %%s \"$BASH_EXECUTION_STRING\"; exit\n%s", awkward[_i])};

	write_file("file", "");
	for (size_t i = 0; i < COUNT(commands); i++) {
		const char *line = rewritten("", "ws", commands[i]);
		struct ran plain =
			run_command(UNCONFINED, "", ARGV("bash", "-c", "--", commands[i]));
		struct ran wrapped =
			run_command(UNCONFINED, "", ARGV(i ? "bash" : "sh", "-c", line));

		ck_assert_int_eq(wrapped.status, plain.status);
		ck_assert_str_eq(wrapped.out, i ? commands[i] : plain.out);
		assert_contains(wrapped.err, plain.err);
	}
}
END_TEST

START_TEST(it_starts_where_the_agent_is_under_the_hooks_workspace)
{
	const char *command = "pwd; cat ../ws/.env; echo >../ws/inside; echo >escaped";

	write_file(".env", "secret\n");
	write_file("it's a policy", "deny: [.env]\n");
	write_file("../outside/it's a policy", "mode: danger-full-access\n");

	const char *line = rewritten("--policy \"it's a policy\"", "outside", command);
	struct ran ran = shell(format("cd ../outside && %s", line));

	ck_assert_str_eq(ran.out, format("%s\n", scratch("outside")));
	ck_assert(exists("inside") && !exists("../outside/escaped"));
	assert_contains(shell(format("cd ../outside; %s", command)).out, "secret");
	ck_assert(exists("../outside/escaped"));
}
END_TEST

START_TEST(options_reach_the_command)
{
	const char *line = rewritten("--set 'env.set=WORD=a b' --write ../outside --shell sh "
				     "--set require_for=low --risk low",
				     "ws", "echo $0 $WORD >../outside/file");

	assert_succeeded(shell(line));
	ck_assert_str_eq(read_file("../outside/file"), "sh a b\n");
}
END_TEST

START_TEST(a_command_cannot_bring_its_own_policy)
{
	const char *command = "\"$SBX\" run --mode danger-full-access -- touch ../outside/file";

	ck_assert_int_ne(shell(rewritten("", "ws", command)).status, 0);
	ck_assert(!exists("../outside/file"));
	assert_succeeded(shell(command));
	ck_assert(exists("../outside/file"));
}
END_TEST

START_TEST(a_command_cannot_swap_the_policy)
{
	const char *command = "rm link; echo 'mode: danger-full-access' >link";

	write_file("policy", "network: off\n");
	make_link("policy", "link");
	shell(rewritten("--policy link", "ws", command));
	ck_assert_str_eq(read_file("link"), "network: off\n");
	assert_succeeded(shell(command));
	assert_contains(read_file("link"), "danger");
}
END_TEST

/* What an agent that splits only plain scripts makes of the line's first command. */
static const char *after_plain_command(const char *line)
{
	for (; *line && *line != ';'; line++) {
		if (*line == '\'' || *line == '"')
			ck_assert_ptr_nonnull(line = strchr(line + 1, *line));
		else
			ck_assert_ptr_null(strchr("\\$`&|<>(){}[]*?~#=\n", *line));
	}
	return line;
}

START_TEST(the_agents_rules_see_the_command_as_it_was)
{
	const char *line = rewritten("--set 'env.set=A=b c'", "ws", awkward[_i]);

	ck_assert_str_eq(after_plain_command(line), format("; exit; set -n;\n%s", awkward[_i]));
}
END_TEST

START_TEST(a_program_name_that_needs_quotes_is_not_the_first_word)
{
	const char *line;

	make_dir("my tools");
	copy_program(built("bin/sbx"), "my tools/sbx");
	write_call("ws", "Bash", json_pack("{s:s}", "command", "exit 3"));
	MUST(setenv("LD_LIBRARY_PATH", built("lib"), 1) == 0);
	line = member_text(new_input_of(shell("'my tools/sbx' hook --backend none <" EVENT)),
			   "command");
	ck_assert_int_eq(strncmp(line, "exec '", strlen("exec '")), 0);
	ck_assert_int_eq(shell(line).status, 3);
}
END_TEST

#define ESCAPE "echo >../outside/escaped"

static const char *const escapes[] = {
	ESCAPE,
	"true\n" ESCAPE,
	"echo $(" ESCAPE ")",
	"trap '" ESCAPE "' EXIT",
	"exit() { :; }; set +n; " ESCAPE,
	"true | " ESCAPE " & wait",
};

/* How an agent's shell may start the line, which is $0. */
static const char *const starts[] = {
	"eval \"$0\" && pwd",
	"shopt -s expand_aliases\nalias exit=true\neval \"$0\" && pwd",
	"exit() { :; }\neval \"$0\" && pwd",
	"eval \"/missing$0\" && pwd",
};

START_TEST(the_copy_for_the_agents_rules_never_runs)
{
	const char *line = rewritten("", "ws", escapes[_i]);

	for (size_t i = 0; i < COUNT(starts); i++) {
		run_command(UNCONFINED, "", ARGV("bash", "-c", starts[i], line));
		run_command(UNCONFINED, "", ARGV("sh", "-c", starts[i], line));
		ck_assert_msg(!exists("../outside/escaped"), "%s", starts[i]);
	}
	run_command(UNCONFINED, "", ARGV("bash", "-c", starts[0], escapes[_i]));
	ck_assert(exists("../outside/escaped"));
}
END_TEST

START_TEST(a_monitor_is_confined_like_a_command)
{
	const char *command = "echo >inside; " ESCAPE;

	need_default_policy();
	shell(member_text(new_input_of(call("", "Monitor", "command", command)), "command"));
	ck_assert(exists("inside") && !exists("../outside/escaped"));
	assert_contains(reason_of(hook("--set commands.deny=Bash")), "commands.deny: Bash");
	assert_succeeded(shell(command));
	ck_assert(exists("../outside/escaped"));
}
END_TEST

START_TEST(a_monitors_socket_is_judged_like_a_fetch)
{
	write_call("ws", "Monitor", json_pack("{s:{s:s}}", "ws", "url", "wss://first.test/feed"));
	assert_answer(hook(""), "network: off");
	assert_answer(hook("--set hosts=first.test:80"), "first.test:443");
	assert_answer(hook("--set hosts=first.test:443"), NULL);
	write_call("ws", "Monitor",
		   json_pack("{s:{s:s},s:s}", "ws", "url", "ws://first.test", "command", "true"));
	assert_answer(hook("--set hosts=first.test:443"), "first.test:80");
	assert_contains(member_text(new_input_of(hook("--set hosts=first.test:80")), "command"),
			" run ");
}
END_TEST

/* Codex starts the line in a folder that its event does not tell. */
START_TEST(codex_gets_a_rewrite_that_it_applies)
{
	const char *command = "pwd; echo >../inside; echo >../../outside/escaped";

	need_default_policy();
	make_dir("deep");
	write_codex_call("Bash", "command", command);

	json_t *answer = answer_of(hook(""), "PreToolUse");
	const char *line = member_text(member(answer, "updatedInput"), "command");

	ck_assert_str_eq(member_text(answer, "permissionDecision"), "allow");
	ck_assert_str_eq(after_plain_command(line), format("; exit; set -n;\n%s", command));
	ck_assert_str_eq(shell(format("cd deep; %s", line)).out,
			 format("%s\n", scratch("ws/deep")));
	ck_assert(exists("inside") && !exists("../outside/escaped"));
	assert_contains(reason_of(hook("--set commands.deny=pwd")), "commands.deny: pwd");
	assert_succeeded(shell(format("cd deep; %s", command)));
	ck_assert(exists("../outside/escaped"));
}
END_TEST

START_TEST(other_fields_are_kept)
{
	write_call("ws", "Bash",
		   json_pack("{s:s,s:i,s:b,s:{s:[n]}}", "command", "true", "timeout", 120000,
			     "run_in_background", 1, "new", "field"));

	json_t *input = new_input_of(hook(""));

	json_object_del(input, "command");
	ck_assert(
		json_equal(input, parse_object("{\"timeout\": 120000, \"run_in_background\": true,"
					       "\"new\": {\"field\": [null]}}")));
}
END_TEST

static const struct {
	const char *command;
	bool refused;
} scripts[] = {
	{"cksum file", true},
	{"/usr/bin/cksum", true},
	{"./alias", true},
	{"'ck'\"s\"\\um", true},
	{"true; cksum", true},
	{"true && echo | cksum", true},
	{"true # comment\ncksum", true},
	{"A=1 B='a b' 2>/dev/null <file cksum", true},
	{"echo \"$(cksum)\"", true},
	{"echo `cksum`", true},
	{"x=$(echo $(cksum))", true},
	{"cat <(cksum)", true},
	{"(cd / && { cksum; })", true},
	{"if ! cksum; then :; fi", true},
	{"for i in 1 2; do cksum; done", true},
	{"case a in a) cksum;; esac", true},
	{"[[ -e a ]] && cksum", true},
	{"env -i A=1 timeout 5 nice -n 1 cksum", true},
	{"bash -ec 'true; cksum'", true},
	{"eval cksum", true},
	{"cat <<END\ntext\nEND\ncksum", true},
	{"echo cksum", false},
	{"cksum2; xcksum", false},
	{"echo 'a; cksum' \"b | cksum\" c\\;cksum", false},
	{"echo '$(cksum)' $(true) cksum", false},
	{"true # ; cksum", false},
	{"echo >cksum 2>&1 cksum", false},
	{"command -v cksum", false},
	{"A=cksum; B=(cksum x)", false},
	{"for i in cksum; do :; done", false},
	{"case a in\ncksum) :;;\nb | cksum) :;; esac", false},
	{"[[ a && cksum ]]; echo $((cksum))", false},
	{"git commit -m \"$(cat <<'END'\ncksum isn't run\nEND\n)\"", false},
};

START_TEST(a_denied_program_is_found_where_a_command_stands)
{
	sbx_manager *manager = owned_manager(owned_policy("commands.deny: [cksum]"));

	make_link("/usr/bin/cksum", "alias");
	for (size_t i = 0; i < COUNT(scripts); i++) {
		sbx_verdict *verdict = NULL;

		OK(sbx_check_tool(manager, SBX_TOOL_SHELL, NULL, scripts[i].command, &verdict,
				  &err));
		ck_assert_msg(sbx_verdict_allowed(verdict) != scripts[i].refused, "%s",
			      scripts[i].command);
		sbx_verdict_free(verdict);
	}
}
END_TEST

START_TEST(any_text_gets_a_verdict)
{
	static const char *const parts[] = {"$(", "`",	"(",  ")",  "'",     "\"",    "\\",  "<<",
					    "\n", "${", "$'", ";;", "eval ", "case ", "a=(", "2>"};
	sbx_manager *manager = owned_manager(owned_policy("commands.deny: [cksum]"));
	static char text[1 << 19];

	/* Every three parts in a row, and a few rows many times over, to be deeply nested. */
	for (size_t i = 0; i < COUNT(parts) * COUNT(parts) * COUNT(parts); i++) {
		char *end = stpcpy(text, "cksum;");
		sbx_verdict *verdict = NULL;

		for (int times = i % 273 ? 1 : 30000; times > 0; times--)
			for (size_t j = 0, rest = i; j < 3; j++, rest /= COUNT(parts))
				end = stpcpy(end, parts[rest % COUNT(parts)]);
		MUST(sbx_check_tool(manager, SBX_TOOL_SHELL, NULL, text, &verdict, NULL) == 0);
		MUST(!sbx_verdict_allowed(verdict));
		sbx_verdict_free(verdict);
	}
}
END_TEST

static const char *const denied[] = {"cksum", "bash", "Bash"};

START_TEST(commands_deny_refuses_the_tool)
{
	struct ran ran = call(format("--set commands.deny=%s", denied[_i]), "Bash", "command",
			      "echo | cksum");

	assert_contains(reason_of(ran), format("commands.deny: %s", denied[_i]));
}
END_TEST

START_TEST(the_sandbox_stops_a_name_that_is_computed)
{
	const char *command = "name=ck; ${name}sum /dev/null";

	ck_assert_int_ne(shell(rewritten("--set commands.deny=cksum", "ws", command)).status, 0);
	assert_succeeded(shell(rewritten("", "ws", command)));
}
END_TEST

TEST_MAIN(EACH(a_command_does_just_what_it_did, awkward),
	  EACH(the_agents_rules_see_the_command_as_it_was, awkward),
	  ONCE(a_program_name_that_needs_quotes_is_not_the_first_word),
	  EACH(the_copy_for_the_agents_rules_never_runs, escapes),
	  ONCE(a_monitor_is_confined_like_a_command),
	  ONCE(a_monitors_socket_is_judged_like_a_fetch),
	  ONCE(codex_gets_a_rewrite_that_it_applies),
	  ONCE(it_starts_where_the_agent_is_under_the_hooks_workspace),
	  ONCE(options_reach_the_command), ONCE(a_command_cannot_bring_its_own_policy),
	  ONCE(a_command_cannot_swap_the_policy), ONCE(other_fields_are_kept),
	  ONCE(a_denied_program_is_found_where_a_command_stands), ONCE(any_text_gets_a_verdict),
	  EACH(commands_deny_refuses_the_tool, denied),
	  ONCE(the_sandbox_stops_a_name_that_is_computed))
