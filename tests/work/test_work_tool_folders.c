/* SPDX-License-Identifier: MIT */
/* In a fresh home, one grant gets a tool through, and gives it nothing of other tools'. */
#include <stdlib.h>
#include <sys/stat.h>

#include "support/asking.h"
#include "support/denials.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/network.h"
#include "support/support.h"

#define HASH "0123456789abcdef0123456789abcdef"
#define FILL(folder)                                                                               \
	"mkdir -p " folder "/a " folder "/b && echo x >" folder "/a/x && echo x >" folder "/b/x"

static const struct {
	const char *script;
	const char *grant; /* in the home folder */
	bool has_advice;
} tools[] = {
	{FILL("~/.config/tool"), ".config/tool/", false},
	{FILL("~/.local/share/tool"), ".local/share/tool/", false},
	{FILL("~/.nvm"), ".nvm/", false},
	{FILL("~/.config/gh") " && cat ~/.config/gh/a/x", ".config/gh/", true},
	{FILL("~/.config/autostart"), ".config/autostart/", true},
	{"mkdir -p ~/.local/bin && ln -s a ~/.local/bin/b", ".local/bin/", true},
	{"mkdir made && echo x >made/x && mv made ~/.tool", ".tool/", false},
	{"echo x >~/.toolrc && echo y >>~/.toolrc && chmod 600 ~/.toolrc && cat ~/.toolrc",
	 ".toolrc", false},
	{"echo x >~/.toolrc && rm ~/.toolrc && echo y >~/.toolrc", ".toolrc", false},
	{"echo x >~/.toolrc.tmp && mv ~/.toolrc.tmp ~/.toolrc && cat ~/.toolrc", ".toolrc", false},
	{"t=$(mktemp -p ~) && echo x >$t && mv $t ~/.toolrc && cat ~/.toolrc", ".toolrc", false},
	{"flock ~/.toolrc.lock sh -c 'echo x >~/.toolrc'", ".toolrc", false},
	{"git config -f ~/.toolrc a.b c && git config -f ~/.toolrc a.d e", ".toolrc", false},
	{"mkdir -p ~/.config && echo x >~/.config/tool.toml", ".config/tool.toml", false},
	{"echo x >>~/.bashrc", ".bashrc", true},
	{"echo x >~/.netrc && cat ~/.netrc", ".netrc", true},
};

static const char *in_home(const char *path)
{
	return format("%s/%s", getenv("HOME"), path);
}

START_TEST(one_question_and_its_grant_pass_in_a_fresh_home)
{
	enter_private_network();
	set_home("home");
	sbx_process *process = start_asking("", SHELL(tools[_i].script));
	const sbx_event *question = next_question(process);

	ck_assert_ptr_nonnull(question);
	ck_assert_str_eq(sbx_event_grant(question), format("write=%s", in_home(tools[_i].grant)));
	ck_assert_int_eq(sbx_denial_advice(sbx_event_denial(question)) != NULL,
			 tools[_i].has_advice);
	answer(process, question, SBX_ANSWER_ALWAYS);
	ck_assert_int_eq(answer_all(process, SBX_ANSWER_NO), 0);
	assert_exited(await_result(process), 0);
	set_home("second");
	const struct ran ran = run_command(VIA_RUN, format("write: ['~/%s']", tools[_i].grant),
					   SHELL(tools[_i].script));

	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
	ck_assert_str_eq(ran.warnings, "");
	ck_assert(exists(in_home(tools[_i].grant)));
}

/* Each file exists, or else its folder does. */
static const char *const places[][2] = {
	{"home/.config/tool/deep/file", "home/.config/tool/"},
	{"home/.local/share/tool/store/v3/file", "home/.local/share/tool/"},
	{"home/.nvm/versions/node/file", "home/.nvm/"},
	{"home/go/pkg/mod/file", "home/go/"},
	{"home/projects/other/file", "home/projects/other/"},
	{"outside/go-build/01/" HASH "-a", "outside/go-build/"},
};

START_TEST(check_and_a_run_suggest_the_same)
{
	const char *path = scratch(places[_i][0]),
		   *grant = format("write=%s", scratch(places[_i][1]));

	set_home("home");
	write_file(format("%s.old", path), "");
	const sbx_verdict *verdict =
		ask(owned_manager(owned_policy("caches: none")), SBX_OP_WRITE, path);
	const sbx_denial *denial = only_denial(
		run_observed("caches: none", ARGV("touch", path)).result, SBX_OP_WRITE, path);

	ck_assert_pstr_eq(sbx_verdict_grant(verdict), grant);
	ck_assert_pstr_eq(sbx_denial_grant(denial), grant);
	ck_assert_pstr_eq(sbx_verdict_advice(verdict), NULL);
	ck_assert_pstr_eq(sbx_denial_advice(denial), NULL);
}

START_TEST(a_folder_above_one_on_the_path_has_advice)
{
	set_home("home");
	MUST(setenv("PATH", format("%s:%s", in_home(".tool/bin"), getenv("PATH")), 1) == 0);
	assert_contains(sbx_verdict_advice(
				ask(owned_manager(owned_policy("")), SBX_OP_WRITE, "~/.tool/log")),
			"PATH");
}

static const char *const not_a_file[] = {
	"ln -s ../outside ~/.toolrc",
	"mkdir ~/.toolrc",
	"mkfifo ~/.toolrc",
	"ln -s ../outside link && mv link ~/.toolrc",
	"mkdir folder && mv folder ~/.toolrc",
	"echo x >file && ln file ~/.toolrc",
	"echo x >~/.toolrc && rm ~/.toolrc && ln -s ../outside ~/.toolrc",
	"echo x >~/.other",
};

START_TEST(a_missing_file_becomes_nothing_else)
{
	const char *list = "ls -A ~ | grep -c 'toolrc\\|other'";

	set_home("home");
	const struct ran ran = run_observed("write: ['~/.toolrc']", SHELL(not_a_file[_i]));

	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL(list)).out, "0\n");
	ck_assert_str_ne(serious_denials(ran.result), "");
	assert_succeeded(run_command(UNCONFINED, "",
				     SHELL(format("rm -rf link folder file; %s", not_a_file[_i]))));
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL(list)).out, "1\n");
}

START_TEST(only_the_standard_folders_are_made_unasked)
{
	struct stat st;

	set_home("home");
	sbx_process *process = start_asking(
		"protect: ['~/.cache']\ncaches: none",
		SHELL("umask 0; mkdir ~/.config ~/.cache ~/.other; touch ~/.config/file"));

	ck_assert_int_eq(answer_all(process, SBX_ANSWER_NO), 2);
	await_result(process);
	MUST(stat(in_home(".config"), &st) == 0);
	ck_assert_int_eq(st.st_mode & 07777, 0755);
	ck_assert(!exists(in_home(".cache")) && !exists(in_home(".other")) &&
		  !exists(in_home(".config/file")));
}

START_TEST(without_ask_the_denial_says_what_would_work)
{
	set_home("home");
	const sbx_denial *denial =
		only_denial(run_observed("", SHELL("mkdir -p ~/.config/tool")).result, SBX_OP_WRITE,
			    in_home(".config"));

	ck_assert_pstr_eq(sbx_denial_grant(denial), NULL);
	assert_contains(sbx_denial_rule(denial), format("write=%s", in_home(".config/NAME/")));
	ck_assert_pstr_eq(sbx_verdict_grant(ask(owned_manager(owned_policy("")), SBX_OP_WRITE,
						"~/.config/tool/file")),
			  format("write=%s", in_home(".config/tool/")));
}

static const char *const ways_to_notice[] = {"", "denials: infer"};

START_TEST(a_named_host_comes_before_the_network)
{
	const sbx_denial *denial;
	const char *script = "curl -sS http://name.invalid/";
	size_t count = 0;

	enter_private_network();
	start_mute_name_server();
	const struct ran ran = run_command(VIA_RUN, ways_to_notice[_i], ARGV("bash", "-c", script));

	for (; (denial = sbx_result_denial(ran.result, count)); count++)
		if (!sbx_denial_routine(denial))
			ck_assert_pstr_eq(sbx_denial_grant(denial), "hosts=name.invalid");
	ck_assert_str_ne(serious_denials(ran.result), "");
}

TEST_MAIN(EACH(one_question_and_its_grant_pass_in_a_fresh_home, tools),
	  EACH(check_and_a_run_suggest_the_same, places),
	  ONCE(a_folder_above_one_on_the_path_has_advice),
	  EACH(a_missing_file_becomes_nothing_else, not_a_file),
	  ONCE(only_the_standard_folders_are_made_unasked),
	  ONCE(without_ask_the_denial_says_what_would_work),
	  EACH(a_named_host_comes_before_the_network, ways_to_notice))
