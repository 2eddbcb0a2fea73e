/* SPDX-License-Identifier: MIT */
/* Choosing a back end, and failing closed. */
#include <stdlib.h>

#include "support/owned.h"

static sbx_manager *manager_for(const char *policy)
{
	return owned_manager(owned_policy(policy));
}

static const sbx_exec_env *transform_under(const char *policy)
{
	return owned_transform(manager_for(policy), owned_spec(ARGV("true")));
}

static sbx_backend selected(const char *policy, const sbx_spec *spec)
{
	sbx_backend backend = (sbx_backend)-1;

	OK(sbx_select(manager_for(policy), spec, &backend, &err));
	return backend;
}

static void assert_refused(const char *policy, const sbx_spec *spec, int code, const char *word)
{
	sbx_manager *manager = manager_for(policy);
	sbx_exec_env *env = NULL;
	sbx_backend backend;

	FAILS(sbx_select(manager, spec, &backend, &err), code, word);
	FAILS(sbx_transform(manager, spec, &env, &err), code, word);
	ck_assert_ptr_null(env);
}

static const struct {
	const char *policy;
	sbx_backend backend;
} choices[] = {
	{"{}", SBX_BACKEND_SECCOMP},
	{"backend: auto", SBX_BACKEND_SECCOMP},
	{"backend: Landlock", SBX_BACKEND_SECCOMP},
	{"mode: read-only", SBX_BACKEND_SECCOMP},
	{"network: on", SBX_BACKEND_SECCOMP},
	{"limits: {preset: low}", SBX_BACKEND_SECCOMP},
	{"backend: ulimit", SBX_BACKEND_ULIMIT},
	{"{backend: ulimit, network: on}", SBX_BACKEND_ULIMIT},
	{"{backend: ulimit, limits: {preset: low}}", SBX_BACKEND_ULIMIT},
	{"backend: none", SBX_BACKEND_NONE},
	{"mode: danger-full-access", SBX_BACKEND_NONE},
	{"mode: external-sandbox", SBX_BACKEND_NONE},
	{"{mode: external-sandbox, network: off}", SBX_BACKEND_NONE},
	{"{mode: danger-full-access, limits: {memory: 1G}}", SBX_BACKEND_ULIMIT},
	{"{mode: external-sandbox, limits: {preset: high}}", SBX_BACKEND_ULIMIT},
};

START_TEST(the_policy_picks_the_back_end)
{
	ck_assert_int_eq(selected(choices[_i].policy, NULL), choices[_i].backend);
	ck_assert_int_eq(sbx_exec_env_backend(transform_under(choices[_i].policy)),
			 choices[_i].backend);
}
END_TEST

START_TEST(strongest_is_what_detect_finds_under_any_policy)
{
	sbx_backend detected = SBX_BACKEND_NONE;

	OK(sbx_detect(manager_for("backend: none"), &detected, &err));
	ck_assert_int_eq(selected("backend: strongest", NULL), detected);
	ck_assert_int_ge(sbx_backend_level(detected), sbx_backend_level(selected("{}", NULL)));
}
END_TEST

START_TEST(an_absent_back_end_is_not_replaced)
{
	sbx_manager *manager = manager_for("backend: seatbelt");
	const sbx_exec_env *preview = owned_transform(manager, owned_spec(ARGV("true")));
	const char *const *argv, *const *envp;
	sbx_backend backend;
	sbx_process *process;
	sbx_result *result;

	ck_assert_int_eq(sbx_exec_env_backend(preview), SBX_BACKEND_SEATBELT);
	assert_contains(as_lines(sbx_exec_env_warnings(preview)), "seatbelt is not available");
	FAILS(sbx_select(manager, NULL, &backend, &err), SBX_EUNSUPPORTED, "seatbelt", "macOS");
	FAILS(sbx_run(preview, &result, &err), SBX_EUNSUPPORTED, "seatbelt");
	FAILS(sbx_spawn(preview, &process, &err), SBX_EUNSUPPORTED, "seatbelt");
	FAILS(sbx_exec_env_export(preview, &argv, &envp, &err), SBX_EUNSUPPORTED, "seatbelt");
}
END_TEST

static const char *const weak[] = {"backend: none", "backend: ulimit", "mode: danger-full-access",
				   "mode: external-sandbox"};

START_TEST(naming_a_weak_back_end_waives_the_defaults)
{
	const char *const *waived = sbx_exec_env_waived(transform_under(on_backend(_i, "")));

	for (const char *const *name = ARGV("write", "network", "sockets", "process"); *name;
	     name++)
		ck_assert_msg(listed(waived, *name), "%s is not among: %s", *name,
			      as_lines(waived));
}
END_TEST

START_TEST(the_default_waives_nothing)
{
	ck_assert_str_eq(as_lines(sbx_exec_env_waived(transform_under("{}"))), "");
}
END_TEST

static const struct {
	const char *policy, *guarantee;
} spelled_out[] = {
	{"backend: ulimit\nnetwork: off", "network"},
	{"backend: ulimit\nmode: read-only", "write"},
	{"backend: ulimit\nmode: workspace-write", "write"},
	{"backend: ulimit\nwrite: [../outside]", "write"},
	{"backend: ulimit\nprotect: [file]", "protect"},
	{"backend: ulimit\ngit: read-only", "protect"},
	{"backend: ulimit\ndeny: [file]", "read"},
	{"backend: ulimit\nread: [':system']", "read"},
	{"backend: none\nnetwork: off", "network"},
	{"backend: none\ndeny: [file]", "read"},
	{"backend: none\nlimits: {memory: 1G}", "limits"},
	{"mode: danger-full-access\ndeny: [file]", "read"},
	{"mode: danger-full-access\nnetwork: off", "network"},
	{"mode: external-sandbox\nprotect: [file]", "protect"},
	{"mode: external-sandbox\nloopback: none", "network"},
	{"mode: danger-full-access\ncommands.deny: [curl]", "commands"},
	{"sandbox: {enabled: false, deny: [file]}", "enabled: false"},
	{"sandbox: {enabled: false, protect: [file], timeout: 5}", "protect"},
	{"sandbox: {enabled: false, mode: read-only}", "write"},
	{"sandbox: {enabled: false, network: off}", "network"},
	{"sandbox: {enabled: false, limits.memory: 1G}", "limits.memory"},
	{"sandbox: {level: none, limits.memory: 1G}", "limits.memory"},
};

START_TEST(a_rule_that_is_spelled_out_is_never_waived)
{
	write_file("file", "");
	make_dir(".git");
	assert_refused(spelled_out[_i].policy, owned_spec(ARGV("true")), SBX_EUNSUPPORTED,
		       spelled_out[_i].guarantee);
}
END_TEST

START_TEST(a_refusal_names_a_back_end_that_would_do)
{
	ck_assert_int_eq(selected("network: off", NULL), SBX_BACKEND_SECCOMP);
	assert_refused("{backend: ulimit, network: off}", owned_spec(ARGV("true")),
		       SBX_EUNSUPPORTED, "seccomp");
}
END_TEST

START_TEST(waive_accepts_a_gap_and_reports_it)
{
	const sbx_exec_env *env =
		transform_under("{backend: ulimit, network: off, waive: [network]}");

	ck_assert(listed(sbx_exec_env_waived(env), "network"));
	ck_assert(listed(sbx_result_waived(run_env(VIA_RUN, env).result), "network"));
	env = transform_under("{backend: none, limits: {memory: 1G}, waive: [limits.memory]}");
	ck_assert(listed(sbx_exec_env_waived(env), "limits.memory"));
}
END_TEST

START_TEST(enabled_false_keeps_what_needs_no_sandbox)
{
	MUST(setenv("WORD", "1", 1) == 0);

	const sbx_exec_env *env =
		transform_under("sandbox: {enabled: false, env.drop: WORD, audit: log, "
				"deny: file, waive: [read, protect]}");

	ck_assert(listed(sbx_exec_env_waived(env), "read"));
	ck_assert_str_eq(run_env(VIA_RUN, env).out, "");
	ck_assert_ptr_null(value_in(sbx_exec_env_command_env(env), "WORD"));
	assert_contains(read_file("log"), "exited");
}
END_TEST

START_TEST(a_key_that_a_back_end_does_not_list_is_refused)
{
	sbx_exec_env *env = NULL;

	FAILS(try_transform(owned_policy("{backend: seatbelt, devices: /dev/kvm, waive: mounts}"),
			    owned_spec(ARGV("true")), &env, &err),
	      SBX_EUNSUPPORTED, "seatbelt cannot enforce devices");
	transform_under("{backend: seatbelt, devices: [], hermetic: false, docker.pull: never}");
}
END_TEST

START_TEST(waive_covers_only_what_it_names)
{
	const sbx_spec *spec = owned_spec(ARGV("true"));

	assert_refused("{backend: ulimit, network: off, waive: [write]}", spec, SBX_EUNSUPPORTED,
		       "network");
	assert_refused(
		"{backend: none, limits: {memory: 1G, file_size: 1M}, waive: [limits.memory]}",
		spec, SBX_EUNSUPPORTED, "limits");
}
END_TEST

START_TEST(waive_gives_up_nothing_that_can_be_had)
{
	ck_assert_int_ne(
		run_command(VIA_RUN, "waive: [write]", ARGV("touch", "../outside/x")).status, 0);
	ck_assert(!exists("../outside/x"));
}
END_TEST

START_TEST(require_refuses_what_isolates_nothing)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_spec_set_preference(spec, SBX_PREFERENCE_REQUIRE, &err));
	assert_refused(weak[_i], spec, SBX_EUNSUPPORTED, "require");
	ck_assert_int_eq(selected("{}", spec), SBX_BACKEND_SECCOMP);
}
END_TEST

START_TEST(forbid_needs_approval)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env = NULL;
	sbx_backend backend;

	OK(sbx_spec_set_preference(spec, SBX_PREFERENCE_FORBID, &err));
	OK(sbx_spec_set_justification(spec, "it is quicker", &err));
	FAILS(sbx_transform(manager_for("{}"), spec, &env, &err), SBX_EREFUSED, "approv");
	ck_assert_int_eq(selected("{}", spec), SBX_BACKEND_NONE);
	FAILS(sbx_select(manager_for("deny: [.env]"), spec, &backend, &err), SBX_EREFUSED, "deny");
}
END_TEST

START_TEST(a_grant_needs_approval)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env = NULL;

	OK(sbx_spec_request_grant(spec, format("write=%s/", scratch("outside/new")), &err));
	FAILS(sbx_transform(manager_for("{}"), spec, &env, &err), SBX_EREFUSED, "approv");
	ck_assert(!exists("../outside/new"));
}
END_TEST

static const char *const lesser_hosts[] = {
	"linux: {namespaces: off}",
	"linux: {landlock_abi: 1}",
	"linux: {landlock_abi: 3}",
	"linux: {landlock_abi: 6}",
	"linux: {namespaces: off, landlock_abi: 1}",
	"linux: {namespaces: off, landlock_abi: 3}",
	"linux: {namespaces: off, landlock_abi: 6}",
};

/* Waiving the guarantees that the refusal names must be enough to run. */
START_TEST(a_lesser_host_runs_or_names_what_it_lacks)
{
	sbx_policy *policy = owned_policy(lesser_hosts[_i]);
	sbx_error *refusal = NULL;
	sbx_backend backend;

	make_dir(".git");
	if (sbx_select(owned_manager(policy), NULL, &backend, &refusal) < 0) {
		ck_assert_int_eq(sbx_error_code(refusal), SBX_EUNSUPPORTED);
		for (const char *const *name = ARGV("write", "metadata", "protect", "read",
						    "network", "sockets", "process", "cleanup");
		     *name; name++)
			if (strstr(sbx_error_message(refusal), *name))
				OK(sbx_policy_set(policy, "waive", *name, &err));
		sbx_error_free(refusal);
	}
	ck_assert_int_eq(sbx_select(owned_manager(policy), NULL, &backend, NULL), 0);
	ck_assert_int_eq(backend, SBX_BACKEND_SECCOMP);

	struct ran ran = run_under(VIA_RUN, policy, ARGV("touch", "inside", "../outside/x"));

	ck_assert_msg(exists("inside"), "%s", ran.err);
	ck_assert(!exists("../outside/x") || listed(sbx_result_waived(ran.result), "write"));
}
END_TEST

static const char *const helped[] = {"auto", "strongest", "seccomp", "ulimit"};

START_TEST(a_missing_helper_is_an_error)
{
	const char *path = scratch("outside/sbx-helper");
	sbx_policy *policy =
		owned_policy(format("{backend: %s, linux: {helper: %s}}", helped[_i], path));
	sbx_exec_env *env = NULL;

	/* A good one on PATH must not stand in. */
	MUST(setenv("PATH", built("libexec"), 1) == 0);
	FAILS(try_transform(policy, owned_spec(ARGV("/bin/true")), &env, &err), SBX_EHELPER, path);
}
END_TEST

START_TEST(another_program_is_no_helper)
{
	sbx_policy *policy = owned_policy("{backend: ulimit, linux: {helper: /bin/true}}");
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *err = NULL;
	int code = try_transform(policy, owned_spec(ARGV("true")), &env, &err);

	if (code == 0)
		code = sbx_run(env, &result, &err);
	check_failure(code, &err, SBX_EHELPER, ARGV("helper"), "sbx_run");
	sbx_exec_env_free(env);
}
END_TEST

TEST_MAIN(ONCE(enabled_false_keeps_what_needs_no_sandbox),
	  ONCE(a_key_that_a_back_end_does_not_list_is_refused),
	  EACH(the_policy_picks_the_back_end, choices),
	  ONCE(strongest_is_what_detect_finds_under_any_policy),
	  ONCE(an_absent_back_end_is_not_replaced),
	  TIMES(naming_a_weak_back_end_waives_the_defaults, SBX_BACKEND_ULIMIT + 1),
	  ONCE(the_default_waives_nothing),
	  EACH(a_rule_that_is_spelled_out_is_never_waived, spelled_out),
	  ONCE(a_refusal_names_a_back_end_that_would_do), ONCE(waive_accepts_a_gap_and_reports_it),
	  ONCE(waive_covers_only_what_it_names), ONCE(waive_gives_up_nothing_that_can_be_had),
	  EACH(require_refuses_what_isolates_nothing, weak), ONCE(forbid_needs_approval),
	  ONCE(a_grant_needs_approval),
	  EACH(a_lesser_host_runs_or_names_what_it_lacks, lesser_hosts),
	  EACH(a_missing_helper_is_an_error, helped), ONCE(another_program_is_no_helper))
