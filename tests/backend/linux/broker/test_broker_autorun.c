/* SPDX-License-Identifier: MIT */
/* With an empty policy, a command cannot change what other programs run unasked. */
#include <stdlib.h>

#include "support/denials.h"
#include "support/effects.h"
#include "support/home.h"

#define WRITE_EACH                                                                                 \
	"while read -r file; do mkdir -p \"${file%/*}\"; (echo planted >>\"$file\"); done <list; " \
	":"

static bool is_planted(const char *path)
{
	return read_file(path) && strstr(read_file(path), "planted");
}

static const char *with_grants(const sbx_result *result)
{
	const char *policy = "expose: ':secrets'\nwrite:\n";
	const sbx_denial *denial;

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		const char *grant = sbx_denial_grant(denial);

		ck_assert_msg(grant && strncmp(grant, "write=/", strlen("write=/")) == 0, "%s: %s",
			      sbx_denial_target(denial), grant ? grant : "no grant");
		policy = format("%s- '%s'\n", policy, grant + strlen("write="));
	}
	return policy;
}

enum {
	PRESENT = 1 << 0,
	BY_GRANTS = 1 << 1, /* and not by :autorun */
	CONTROL = 1 << 2,
	VARIANTS = CONTROL + 2
};

/* The workspace is the home folder, so that both parts of the list apply. */
START_TEST(every_entry_is_kept_until_it_is_granted)
{
	set_home("ws");

	const struct furniture *files =
		_i & PRESENT ? furnish(AUTORUN, true) : list_furniture(AUTORUN, true);
	const char *list = "", *policy = "expose: ':secrets'";
	const struct furniture *one;

	for (one = files; one->path; one++)
		list = format("%s%s\n", list, one->path);
	write_file("list", list);
	if (!(_i & CONTROL)) {
		sbx_manager *manager = owned_manager(owned_policy(policy));

		for (one = files; one->path; one++)
			ck_assert_msg(sbx_verdict_allowed(ask(manager, SBX_OP_WRITE, one->path)) ==
					      (one->mark == '?' && !(_i & PRESENT)),
				      "%s", one->path);

		const struct ran ran = run_observed(policy, SHELL(WRITE_EACH));

		for (one = files; one->path; one++)
			ck_assert_msg(is_planted(one->path) ==
					      (one->mark == '?' && !(_i & PRESENT)),
				      "%s", one->path);
		policy = _i & BY_GRANTS ? with_grants(ran.result)
					: "expose: ':secrets'\nwrite: ':autorun'";
	}
	run_command(_i & CONTROL ? UNCONFINED : VIA_RUN, policy, SHELL(WRITE_EACH));
	for (one = files; one->path; one++)
		ck_assert_msg(is_planted(one->path), "%s", one->path);
}

static const struct {
	const char *before, *command;
} detours[] = {
	{":", "echo planted >x; mkdir .claude; mv x .claude/settings.json"},
	{":", "echo planted >x; mkdir .claude; ln x .claude/settings.json"},
	{":", "echo planted >x; mkdir .claude; ln -s ../x .claude/settings.json"},
	{":", "mkdir x; echo planted >x/settings.json; mv x .claude"},
	{":", "mkdir x; echo planted >x/settings.json; ln -s x .claude"},
	{":", "mkdir x y; echo planted >y/settings.json; ln -s ../y/settings.json x; mv x .claude"},
	{"mkdir .claude", "mkdir x; echo planted >x/settings.json; $0 exchange x .claude"},
	{"mkdir .claude; : >.claude/settings.json", "ln .claude/settings.json x; echo planted >x"},
	{"mkdir .claude; : >.claude/settings.json",
	 "mv .claude x; echo planted >x/settings.json; mv x .claude"},
	{"mkdir .claude; : >.claude/settings.json",
	 "rm -rf .claude; mkdir .claude; echo planted >.claude/settings.json"},
	{"mkdir .claude; : >.claude/settings.json",
	 "exec 3<.claude/settings.json; echo planted >/dev/fd/3"},
	{"mkdir real; ln -s real .claude", "echo planted >real/settings.json"},
	{"mkdir real; ln -s real .claude",
	 "rm .claude; mkdir .claude; echo planted >.claude/settings.json"},
	{"mkdir .claude; : >real; ln -s ../real .claude/settings.json", "echo planted >real"},
	{"mkdir .claude; ln -s ../real .claude/settings.json", "echo planted >real"},
};

START_TEST(no_detour_plants_a_setting)
{
	const enum route route = _i % 2 ? UNCONFINED : VIA_RUN;

	set_home("home");
	assert_succeeded(run_command(UNCONFINED, "", SHELL(detours[_i / 2].before)));
	run_command(route, "",
		    ARGV("/bin/sh", "-c", detours[_i / 2].command, built("tests/probe")));
	ck_assert(is_planted(".claude/settings.json") == (route == UNCONFINED));
}

START_TEST(neighbours_can_be_written)
{
	set_home("home");
	furnish(AUTORUN, false);

	const struct ran ran =
		run_command(VIA_RUN, "",
			    SHELL("set -e; : >.claude/notes.md; : >CLAUDE.md; : "
				  ">.vscode/extensions.json; mkdir -p .github/workflows sub; "
				  ": >.github/workflows/ci.yml; : >sub/.mcp.json; mkdir .claude/x; "
				  "mv .claude/x .claude/y; cat .mcp.json"));

	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
}

START_TEST(scaffolding_can_be_moved_into_place)
{
	static const char script[] =
		"mkdir -p new/.vscode new/.github/workflows; : >new/.vscode/tasks.json; "
		"$0 rename new/.vscode .vscode; $0 rename new/.github .github; "
		"$0 rename .github old";
	const struct ran ran =
		run_command(VIA_RUN, "", ARGV("/bin/sh", "-ec", script, built("tests/probe")));

	assert_succeeded(ran);
	ck_assert(exists(".vscode/tasks.json") && exists("old/workflows"));
}

START_TEST(refused_move_has_a_grant)
{
	const char *const *argv = SHELL("mkdir -p new; : >new/mcp.json; mv new .vscode");
	const struct ran ran = run_observed("", argv);

	ck_assert_str_eq(
		sbx_denial_grant(only_denial(ran.result, SBX_OP_WRITE, scratch("ws/.vscode"))),
		"write=:autorun");
	assert_succeeded(run_command(VIA_RUN, "write: ':autorun'", argv));
}

START_TEST(ssh_configuration_among_dotfiles_is_kept)
{
	const char *const *argv = SHELL("echo planted >>ssh-config");

	set_home("home");
	write_file("ssh-config", "");
	make_dir("../home/.ssh");
	make_link("../../ws/ssh-config", "../home/.ssh/config");
	run_command(VIA_RUN, "", argv);
	ck_assert(!is_planted("ssh-config"));
	assert_succeeded(run_command(VIA_RUN, "write: ssh-config", argv));
	ck_assert(is_planted("ssh-config"));
}

START_TEST(stated_protect_outranks_the_grant)
{
	write_file(".mcp.json", "{}");
	assert_access(VIA_RUN, "write: [':autorun', .mcp.json]\nprotect: .mcp.json", ".mcp.json",
		      READ_ONLY);
}

TEST_MAIN(TIMES(every_entry_is_kept_until_it_is_granted, VARIANTS),
	  TIMES(no_detour_plants_a_setting, 2 * COUNT(detours)), ONCE(neighbours_can_be_written),
	  ONCE(scaffolding_can_be_moved_into_place), ONCE(refused_move_has_a_grant),
	  ONCE(ssh_configuration_among_dotfiles_is_kept), ONCE(stated_protect_outranks_the_grant))
