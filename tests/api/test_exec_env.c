/* SPDX-License-Identifier: MIT */
/* The ExecEnv: what it exports, what it reports, and how long it lives. */
#include <sys/stat.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"

START_TEST(the_helper_comes_first_except_on_none)
{
	const sbx_exec_env *env =
		owned_env(on_backend(_i, ""), owned_spec(ARGV("/bin/echo", "a b")));
	const char *const *argv, *const *envp;

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	if (sbx_exec_env_backend(env) == SBX_BACKEND_NONE)
		ck_assert_str_eq(as_lines(argv), "/bin/echo\na b\n");
	else
		ck_assert_str_eq(argv[0], built("libexec/sbx-helper"));
	if (sbx_exec_env_backend(env) == SBX_BACKEND_SECCOMP)
		ck_assert_pstr_eq(sbx_exec_env_arg0(env), "sbx-linux-sandbox");
	ck_assert_str_eq(run_env(VIA_SPAWN, env).out, "a b\n");
}
END_TEST

START_TEST(the_command_gets_its_arg0)
{
	sbx_spec *spec = owned_spec(SHELL("tr '\\0' '\\n' </proc/$$/cmdline | head -n 1"));

	OK(sbx_spec_set_arg0(spec, "another name", &err));

	const sbx_exec_env *env = owned_env(on_backend(_i, ""), spec);

	ck_assert_str_eq(run_env(VIA_RUN, env).out, "another name\n");
	if (sbx_exec_env_backend(env) == SBX_BACKEND_NONE)
		ck_assert_pstr_eq(sbx_exec_env_arg0(env), "another name");
	else
		ck_assert_str_eq(run_env(VIA_SPAWN, env).out, "another name\n");
}
END_TEST

START_TEST(the_program_is_found_on_the_commands_path)
{
	sbx_spec *spec = owned_spec(ARGV("only-here", "found"));

	copy_program("/bin/echo", "tools/only-here");
	OK(sbx_spec_set_env(spec, "PATH", format("/nonexistent:%s", scratch("ws/tools")), &err));
	assert_stdout(owned_run(on_backend(_i, ""), spec), "found\n");
}
END_TEST

START_TEST(the_directory_resolves_against_the_workspace)
{
	sbx_manager *manager;
	sbx_spec *spec = owned_spec(ARGV("pwd"));

	make_dir("project/src");
	manager = owned_manager(owned_policy("workspace: project"));
	MUST(chdir("../outside") == 0);
	ck_assert_str_eq(sbx_exec_env_cwd(owned_transform(manager, spec)), scratch("ws/project"));
	OK(sbx_spec_set_cwd(spec, "src", &err));
	ck_assert_str_eq(run_env(_i, owned_transform(manager, spec)).out,
			 scratch("ws/project/src\n"));
	OK(sbx_spec_set_cwd(spec, scratch("outside"), &err));
	ck_assert_str_eq(run_env(_i, owned_transform(manager, spec)).out, scratch("outside\n"));
}
END_TEST

START_TEST(a_missing_directory_is_named)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env = NULL;

	FAILS(try_transform(owned_policy("workspace: absent"), spec, &env, &err), SBX_EPOLICY,
	      "workspace", "absent");
	OK(sbx_spec_set_cwd(spec, "absent", &err));
	FAILS(try_transform(owned_policy("{}"), spec, &env, &err), SBX_EINVAL, "absent");
}
END_TEST

static const struct {
	const char *policy;
	int64_t spec, expected;
} timeouts[] = {
	{"", 0, 0},
	{"", 1500, 1500},
	{"limits: {timeout: 2}", 0, 2000},
	{"limits: {timeout: 2}", 1500, 1500},
	{"limits: {timeout: 2}", 9000, 2000},
};

START_TEST(the_shorter_timeout_applies)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_spec_set_timeout(spec, timeouts[_i].spec, &err));
	ck_assert_int_eq(sbx_exec_env_timeout(owned_env(timeouts[_i].policy, spec)),
			 timeouts[_i].expected);
}
END_TEST

START_TEST(escalation_metadata_is_carried)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	ck_assert_ptr_null(sbx_exec_env_justification(owned_env("", spec)));
	OK(sbx_spec_set_justification(spec, "to fill the cache", &err));

	const sbx_exec_env *env = owned_env("", spec);

	ck_assert_pstr_eq(sbx_exec_env_justification(env), "to fill the cache");
	ck_assert_ptr_null(*sbx_exec_env_grants(env));
}
END_TEST

START_TEST(the_json_matches_the_accessors)
{
	const sbx_exec_env *env = owned_env(on_backend(_i, ""), owned_spec(ARGV("echo", "hi")));
	const char *const *argv, *const *envp;
	char *text = NULL;
	size_t count = 0;

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	OK(sbx_exec_env_json(env, &text, &err));

	const json_t *json = parse_object(text);

	sbx_string_free(text);
	ck_assert_str_eq(member_text(json, "backend"), sbx_backend_name(sbx_exec_env_backend(env)));
	ck_assert_str_eq(member_text(json, "cwd"), scratch("ws"));
	ck_assert_pstr_eq(json_string_value(member(json, "arg0")), sbx_exec_env_arg0(env));
	ck_assert_str_eq(member_text(member(json, "env"), "SANDBOX_MODE"), "workspace-write");
	ck_assert_str_eq(member_json(json, "inner"), "null");
	for (; argv[count]; count++)
		ck_assert_pstr_eq(json_string_value(json_array_get(member(json, "argv"), count)),
				  argv[count]);
	ck_assert_uint_eq(json_array_size(member(json, "argv")), count);
}
END_TEST

START_TEST(a_plan_too_large_to_export_still_runs)
{
	sbx_policy *policy = owned_policy("{}");
	const char *deep = format("%0250d/", 0);
	const char *const *argv = NULL, *const *envp = NULL;

	/* 2,000 paths of 3,500 bytes pass Linux's largest argument list, which is 6M. */
	deep = format("%s%s%s%s%s%s%s", deep, deep, deep, deep, deep, deep, deep);
	deep = format("../outside/%s%s", deep, deep);
	make_dir(deep);
	for (int i = 0; i < 2000; i++) {
		const char *path = format("%s%d", deep, i);

		MUST(mkdir(path, 0755) == 0);
		OK(sbx_policy_set(policy, "write", path, &err));
	}

	const char *file = format("%s1999/made", deep);
	const sbx_exec_env *env =
		owned_transform(owned_manager(policy), owned_spec(ARGV("touch", file)));

	FAILS(sbx_exec_env_export(env, &argv, &envp, &err), SBX_ETOOBIG, "sbx_run");
	ck_assert(!argv && !envp);
	assert_succeeded(run_env(VIA_RUN, env));
	ck_assert(exists(file));
}
END_TEST

START_TEST(each_object_outlives_those_it_came_from)
{
	sbx_manager *manager = make_manager(on_backend(_i, "env: {set: {A: policy}}"));
	sbx_spec *spec = make_spec(SHELL(AWAIT_GO "; echo $A $B; cat"));
	sbx_exec_env *env = NULL;
	sbx_process *process = NULL;
	sbx_result *result = NULL;
	char *json = NULL;

	OK(sbx_spec_set_env(spec, "B", "spec", &err));
	OK(sbx_spec_set_input(spec, "input", strlen("input"), &err));
	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	OK(sbx_transform(manager, spec, &env, &err));
	sbx_manager_free(manager);
	sbx_spec_free(spec);
	OK(sbx_spawn(env, &process, &err));
	sbx_exec_env_free(env);
	write_file("go", "");
	OK(sbx_process_wait(process, PATIENCE_MS, &result, &err));
	sbx_process_free(process);
	assert_stdout(result, "policy spec\ninput");
	OK(sbx_result_json(result, &json, &err));
	sbx_result_free(result);
	assert_contains(json, "policy spec");
	sbx_string_free(json);
}
END_TEST

START_TEST(later_changes_do_not_reach_back)
{
	sbx_policy *policy = owned_policy("env: {set: {A: before}}");
	sbx_manager *manager = owned_manager(policy);
	sbx_spec *spec = owned_spec(SHELL("echo $A$B; cat"));

	OK(sbx_policy_set(policy, "env.set", "A=after", &err));
	OK(sbx_spec_set_input(spec, "again", strlen("again"), &err));

	const sbx_exec_env *env = owned_transform(manager, spec);

	OK(sbx_spec_set_env(spec, "B", "after", &err));
	for (int i = 0; i < 2; i++)
		ck_assert_str_eq(run_env(VIA_RUN, env).out, "before\nagain");
}
END_TEST

TEST_MAIN(TIMES(the_helper_comes_first_except_on_none, BACKENDS),
	  TIMES(the_command_gets_its_arg0, BACKENDS),
	  TIMES(the_program_is_found_on_the_commands_path, BACKENDS),
	  TIMES(the_directory_resolves_against_the_workspace, ROUTES),
	  ONCE(a_missing_directory_is_named), EACH(the_shorter_timeout_applies, timeouts),
	  ONCE(escalation_metadata_is_carried), TIMES(the_json_matches_the_accessors, BACKENDS),
	  ONCE(a_plan_too_large_to_export_still_runs),
	  TIMES(each_object_outlives_those_it_came_from, BACKENDS),
	  ONCE(later_changes_do_not_reach_back))
