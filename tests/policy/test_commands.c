/* SPDX-License-Identifier: MIT */
/* commands.deny, with a program that shows that it ran by making the file "ran". */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/owned.h"

#define TOOL "../outside/bin/sbx-tool"
#define BY_NAME "commands: {deny: [sbx-tool]}"
#define BY_PATH "commands: {deny: [" TOOL "]}"
#define WAIVED "waive: commands\n"

static const char *const policies[] = {BY_NAME, BY_PATH};

static void write_tool(const char *path)
{
	write_file(path, "#!/bin/sh\n: >ran\n");
	MUST(chmod(path, 0755) == 0);
}

static void install_tools(void)
{
	write_tool(TOOL);
	write_tool("../outside/bin/sbx-tool2");
	make_link(TOOL, "link");
	make_link("../bin/sbx-tool", "../outside/links/alias");
	make_link("bin", "../outside/other");
	MUST(setenv("PATH", format("%s:/usr/bin:/bin", scratch("outside/bin")), 1) == 0);
}

static void assert_refused(const char *policy, const sbx_spec *spec)
{
	sbx_exec_env *env = NULL;

	FAILS(try_transform(owned_policy(policy), spec, &env, &err), SBX_EREFUSED, "commands.deny",
	      "sbx-tool");
}

static const char *const spellings[] = {
	"sbx-tool", TOOL, "./link", "../outside/links/alias", "../outside/other/../bin/./sbx-tool",
};

START_TEST(it_is_refused_directly_on_every_back_end)
{
	install_tools();
	owned_env(on_backend(_i, ""), owned_spec(ARGV("true")));
	for (size_t i = 0; i < COUNT(policies); i++)
		for (size_t j = 0; j < COUNT(spellings); j++)
			assert_refused(on_backend(_i, format(WAIVED "%s", policies[i])),
				       owned_spec(ARGV(spellings[j])));
}
END_TEST

START_TEST(no_setting_of_the_spec_disguises_it)
{
	sbx_spec *renamed = owned_spec(ARGV("sbx-tool")), *searched = owned_spec(ARGV("alias"));
	sbx_spec *moved = owned_spec(ARGV("./alias"));

	install_tools();
	need_default_policy();
	OK(sbx_spec_set_arg0(renamed, "true", &err));
	OK(sbx_spec_set_env(searched, "PATH", scratch("outside/links"), &err));
	OK(sbx_spec_set_cwd(moved, "../outside/links", &err));
	assert_refused(policies[_i], renamed);
	assert_refused(policies[_i], searched);
	assert_refused(policies[_i], moved);
}
END_TEST

static const char *const detours[] = {
	"sbx-tool",
	TOOL,
	"env sbx-tool",
	"echo x | xargs sbx-tool",
	"sh -c 'sh -c sbx-tool'",
	"./link",
	"ln -sf " TOOL " new && ./new",
	"ln -f " TOOL " hard && ./hard",
	"cp " TOOL " copy && ./copy",
	("sh " TOOL),
	"env PATH=../outside/links alias",
	"PATH=../outside/other sbx-tool",
};

START_TEST(another_program_cannot_start_it)
{
	const char *script = CASE(detours);

	install_tools();
	for (size_t i = 0; i < COUNT(policies); i++) {
		ck_assert_int_ne(run_command(ROUTE, policies[i], SHELL(script)).status, 0);
		ck_assert_msg(!exists("ran"), "{%s} let it run: %s", policies[i], script);
	}
	/* A copy of the hidden file may be left, with a mode that would spoil the control. */
	unlink("copy");
	assert_succeeded(run_command(UNCONFINED, "", SHELL(script)));
	ck_assert(exists("ran"));
}
END_TEST

START_TEST(it_is_hidden_along_the_specs_path_too)
{
	sbx_spec *spec = owned_spec(SHELL("sbx-tool || " TOOL));

	install_tools();
	write_tool("../outside/second/sbx-tool");
	OK(sbx_spec_set_env(spec, "PATH", scratch("outside/second"), &err));
	ck_assert_int_eq(run_env(ROUTE, owned_env(BY_NAME, spec)).status, 126);
	ck_assert(!exists("ran"));
}
END_TEST

START_TEST(a_relative_path_entry_is_taken_from_the_commands_folder)
{
	sbx_spec *spec = owned_spec(SHELL("sbx-tool"));

	write_tool("sub/bin/sbx-tool");
	OK(sbx_spec_set_cwd(spec, "sub", &err));
	OK(sbx_spec_set_env(spec, "PATH", "bin", &err));
	ck_assert_int_eq(run_env(ROUTE, owned_env(BY_NAME, spec)).status, 126);
	ck_assert(!exists("sub/ran"));
}
END_TEST

START_TEST(it_cannot_be_moved_out_of_hiding)
{
	write_tool("bin/sbx-tool");
	run_command(ROUTE, "commands: {deny: [bin/sbx-tool]}",
		    SHELL("mv bin/sbx-tool moved; ./moved; mv bin free; free/sbx-tool; : >tried"));
	ck_assert(exists("tried") && exists("bin/sbx-tool") && !exists("ran"));
}
END_TEST

START_TEST(the_denial_names_it_and_suggests_no_grant)
{
	install_tools();

	const sbx_result *result = owned_script(BY_NAME, TOOL);
	const sbx_denial *denial = sbx_result_denial(result, 0);

	ck_assert(sbx_result_denied(result));
	ck_assert_int_eq(sbx_denial_op(denial), SBX_OP_EXEC);
	ck_assert_str_eq(sbx_denial_target(denial), scratch("outside/bin/sbx-tool"));
	ck_assert_ptr_null(sbx_denial_grant(denial));
}
END_TEST

static bool agree(void *context, const sbx_spec *spec, const char *const *grants,
		  const sbx_result *denied)
{
	(void)context, (void)spec, (void)grants, (void)denied;
	return true;
}

static const char *const grants[] = {("write=" TOOL), "write=../outside/bin", "write=link"};

START_TEST(no_grant_brings_it_back)
{
	sbx_spec *spec = owned_spec(SHELL("sbx-tool"));
	sbx_result *result = NULL;

	install_tools();

	sbx_manager *manager = owned_manager(owned_policy(BY_NAME));

	OK(sbx_manager_set_approver(manager, agree, NULL, &err));
	OK(sbx_spec_request_grant(spec, grants[_i], &err));
	sbx_run_escalating(manager, spec, &result, NULL);
	sbx_result_free(result);
	ck_assert(!exists("ran"));
}
END_TEST

START_TEST(other_programs_still_run)
{
	install_tools();
	for (int backend = 0; backend < BACKENDS; backend++) {
		const char *policy = on_backend(backend, WAIVED BY_NAME);

		assert_succeeded(run_command(ROUTE, policy, ARGV("sbx-tool2", "sbx-tool")));
		assert_succeeded(run_command(ROUTE, policy, SHELL("rm ran && env sbx-tool2")));
		MUST(unlink("ran") == 0);
	}
}
END_TEST

START_TEST(a_program_that_is_not_installed_is_no_obstacle)
{
	struct ran ran = run_command(ROUTE, BY_NAME, ARGV("true"));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.warnings, "");
	assert_refused(BY_NAME, owned_spec(ARGV("sbx-tool")));
}
END_TEST

START_TEST(where_it_cannot_be_hidden_nothing_runs_unless_that_is_waived)
{
	sbx_exec_env *env = NULL;

	install_tools();
	FAILS(try_transform(owned_policy(on_backend(_i, BY_NAME)), owned_spec(SHELL("sbx-tool")),
			    &env, &err),
	      SBX_EUNSUPPORTED, "cannot guarantee commands", "waive");
	ck_assert(
		listed(sbx_result_waived(owned_script(on_backend(_i, WAIVED BY_NAME), "sbx-tool")),
		       "commands"));
	ck_assert(exists("ran"));
}
END_TEST

TEST_MAIN(TIMES(it_is_refused_directly_on_every_back_end, BACKENDS),
	  EACH(no_setting_of_the_spec_disguises_it, policies),
	  EACH_CASE(another_program_cannot_start_it, detours),
	  EACH_ROUTE(it_is_hidden_along_the_specs_path_too),
	  EACH_ROUTE(a_relative_path_entry_is_taken_from_the_commands_folder),
	  EACH_ROUTE(it_cannot_be_moved_out_of_hiding),
	  ONCE(the_denial_names_it_and_suggests_no_grant), EACH(no_grant_brings_it_back, grants),
	  EACH_ROUTE(other_programs_still_run),
	  EACH_ROUTE(a_program_that_is_not_installed_is_no_obstacle),
	  TIMES(where_it_cannot_be_hidden_nothing_runs_unless_that_is_waived,
		SBX_BACKEND_ULIMIT + 1))
