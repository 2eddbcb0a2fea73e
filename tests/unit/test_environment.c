/* SPDX-License-Identifier: MIT */
/* The command's environment: markers, filtering, and what the helper must not see. */
#include <stdlib.h>

#include "support/owned.h"

/* The suite may itself run under markers, or with variables that a test expects to be absent. */
static void host_has(const char *const *variables)
{
	MUST(clearenv() == 0 && setenv("PATH", "/usr/bin:/bin", 1) == 0);
	for (; *variables; variables++) {
		char *value = format("%s", *variables);
		const char *name = strsep(&value, "=");

		MUST(setenv(name, value, 1) == 0);
	}
}

static sbx_spec *printer(void)
{
	return owned_spec(ARGV("/usr/bin/env"));
}

/* What the accessor promises, once both routes have shown that the command sees just that. */
static const char *const *seen(const char *policy, const sbx_spec *spec)
{
	const sbx_exec_env *env = owned_transform(owned_manager(owned_policy(policy)), spec);
	const char *const *promised = sbx_exec_env_command_env(env);

	for (int route = 0; route < ROUTES; route++) {
		const char *printed = format("\n%s", run_env(route, env).out);

		for (const char *const *variable = promised; *variable; variable++)
			assert_contains(printed, format("\n%s\n", *variable));
		ck_assert_msg(strlen(printed + 1) == strlen(as_lines(promised)),
			      "more than promised: %s", printed);
	}
	return promised;
}

static const struct {
	const char *policy, *sandbox, *mode, *network_disabled;
} markers[] = {
	{"{}", "seccomp", "workspace-write", "1"},
	{"mode: read-only", "seccomp", "read-only", "1"},
	{"network: on", "seccomp", "workspace-write", NULL},
	{"env: {inherit: none}", "seccomp", "workspace-write", "1"},
	{"backend: ulimit", "ulimit", "workspace-write", NULL},
	{"backend: none", NULL, "workspace-write", NULL},
	{"mode: danger-full-access", NULL, "danger-full-access", NULL},
	{"{mode: external-sandbox, network: off}", NULL, "external-sandbox", "1"},
	{"{mode: external-sandbox, network: on}", NULL, "external-sandbox", NULL},
};

static void check_markers(const char *const *variables, const char *prefix, int row)
{
	ck_assert_pstr_eq(value_in(variables, format("%sSANDBOX", prefix)), markers[row].sandbox);
	ck_assert_pstr_eq(value_in(variables, format("%sSANDBOX_MODE", prefix)), markers[row].mode);
	ck_assert_pstr_eq(value_in(variables, format("%sSANDBOX_NETWORK_DISABLED", prefix)),
			  markers[row].network_disabled);
}

START_TEST(markers_tell_the_truth)
{
	host_has(ARGV("A=b"));
	check_markers(seen(markers[_i].policy, printer()), "", _i);
}
END_TEST

static sbx_spec *tampering(const char *prefix, const char *value)
{
	sbx_spec *spec = printer();

	for (const char *const *name = ARGV("SANDBOX", "SANDBOX_MODE", "SANDBOX_NETWORK_DISABLED");
	     *name; name++)
		OK(sbx_spec_set_env(spec, format("%s%s", prefix, *name), value, &err));
	return spec;
}

START_TEST(a_spec_cannot_forge_or_remove_a_marker)
{
	host_has(ARGV("A=b"));
	check_markers(seen(markers[_i].policy, tampering("", "forged")), "", _i);
	check_markers(seen(markers[_i].policy, tampering("", NULL)), "", _i);
}
END_TEST

START_TEST(a_prefix_adds_copies)
{
	host_has(ARGV("A=b"));

	const char *const *variables =
		seen("env: {marker_prefix: CODEX_}", tampering("CODEX_", "forged"));

	check_markers(variables, "", 0);
	check_markers(variables, "CODEX_", 0);
}
END_TEST

START_TEST(a_policy_cannot_forge_or_drop_a_marker)
{
	host_has(ARGV("A=b"));
	check_markers(seen("env: {set: {SANDBOX: docker}, drop: ['SANDBOX*']}", printer()), "", 0);
}
END_TEST

START_TEST(an_inherited_marker_is_never_cleared)
{
	host_has(ARGV("SANDBOX=docker", "SANDBOX_NETWORK_DISABLED=1"));

	const char *const *variables =
		seen("{mode: danger-full-access, env: {inherit: none, drop: [SANDBOX]}}",
		     tampering("", NULL));

	ck_assert_pstr_eq(value_in(variables, "SANDBOX"), "docker");
	ck_assert_pstr_eq(value_in(variables, "SANDBOX_NETWORK_DISABLED"), "1");
	variables = seen("network: on", tampering("", "0"));
	ck_assert_pstr_eq(value_in(variables, "SANDBOX"), "seccomp");
	ck_assert_pstr_eq(value_in(variables, "SANDBOX_NETWORK_DISABLED"), "1");
}
END_TEST

static const struct {
	const char *env;
	const char *present[5];
	const char *absent[5];
} filters[] = {
	{"{}", {"HOME=/nonexistent", "COLOUR=red", "APP_ONE=1"}, {"APP_TOKEN"}},
	{"{inherit: core}", {"HOME=/nonexistent", "PATH=/usr/bin:/bin"}, {"COLOUR", "APP_TOKEN"}},
	{"{inherit: none}", {NULL}, {"HOME", "PATH", "COLOUR", "APP_TOKEN"}},
	{"{drop: [COLOUR]}", {"COLOURS=many"}, {"COLOUR"}},
	{"{drop: ['APP_*']}", {"COLOUR=red"}, {"APP_ONE"}},
	{"{keep: [APP_TOKEN]}", {"APP_TOKEN=hush", "COLOUR=red"}, {NULL}},
	{"{inherit: none, keep: [COLOUR]}", {"COLOUR=red"}, {"COLOURS", "HOME"}},
	{"{set: {COLOUR: blue, EMPTY: '', SUM: 'a=b c'}}",
	 {"COLOUR=blue", "EMPTY=", "SUM=a=b c"},
	 {NULL}},
	{"{inherit: none, set: {APP_TOKEN: given}}", {"APP_TOKEN=given"}, {"HOME"}},
};

START_TEST(the_policy_filters_the_hosts_variables)
{
	host_has(ARGV("HOME=/nonexistent", "COLOUR=red", "COLOURS=many", "APP_ONE=1",
		      "APP_TOKEN=hush"));

	const char *const *variables = seen(format("env: %s", filters[_i].env), printer());

	for (const char *const *variable = filters[_i].present; *variable; variable++)
		ck_assert_msg(listed(variables, *variable), "no %s", *variable);
	for (const char *const *name = filters[_i].absent; *name; name++)
		ck_assert_msg(!value_in(variables, *name), "%s is there", *name);
}
END_TEST

START_TEST(secrets_reach_neither_command_nor_helper)
{
	const char *const *argv, *const *envp;

	host_has(ARGV("AWS_SECRET_ACCESS_KEY=hush", "GITHUB_TOKEN=hush", "OPENAI_API_KEY=hush",
		      "DB_PASSWORD=hush", "npm_token=hush", "PGPASSWORD=hush"));

	const sbx_exec_env *env = owned_env(on_backend(_i, ""), printer());

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	assert_lacks(as_lines(argv), "hush");
	assert_lacks(as_lines(envp), "hush");
	assert_lacks(run_env(VIA_RUN, env).out, "hush");
}
END_TEST

START_TEST(ordinary_names_are_not_taken_for_secrets)
{
	const char *const *ordinary =
		ARGV("GIT_AUTHOR_NAME=a", "XKB_KEYMAP=b", "TOKENIZERS_PARALLELISM=c", "OLDPWD=/");

	host_has(ordinary);

	const char *const *variables = seen("{}", printer());

	for (; *ordinary; ordinary++)
		ck_assert_msg(listed(variables, *ordinary), "no %s", *ordinary);
}
END_TEST

START_TEST(the_spec_has_the_last_word)
{
	sbx_spec *spec = printer();

	host_has(ARGV("GONE=1"));
	OK(sbx_spec_set_env(spec, "GONE", NULL, &err));
	OK(sbx_spec_set_env(spec, "COLOUR", "green", &err));
	OK(sbx_spec_set_env(spec, "COLOUR", "two\nlines \xff", &err));
	OK(sbx_spec_set_env(spec, "APP_TOKEN", "given", &err));

	const char *const *variables = seen(on_backend(_i, "env: {set: {COLOUR: blue}}"), spec);

	ck_assert_ptr_null(value_in(variables, "GONE"));
	ck_assert_pstr_eq(value_in(variables, "COLOUR"), "two\nlines \xff");
	ck_assert_pstr_eq(value_in(variables, "APP_TOKEN"), "given");
}
END_TEST

START_TEST(the_manager_captures_the_hosts_variables)
{
	host_has(ARGV("COLOUR=red"));

	sbx_manager *manager = owned_manager(owned_policy("{}"));

	host_has(ARGV("COLOUR=blue"));
	assert_contains(run_env(VIA_RUN, owned_transform(manager, printer())).out, "COLOUR=red\n");
}
END_TEST

static const char *const confining[] = {"backend: ulimit", "backend: seccomp"};

START_TEST(a_spec_cannot_steer_the_helper)
{
	const char *const *names =
		ARGV("LD_PRELOAD", "LD_LIBRARY_PATH", "PATH", "GLIBC_TUNABLES", "DOCKER_HOST");
	const char *const *argv, *const *envp;
	const char *value = scratch("ws/absent");
	sbx_spec *spec = printer();

	host_has(ARGV("A=b"));
	for (const char *const *name = names; *name; name++)
		OK(sbx_spec_set_env(spec, *name, value, &err));

	const char *const *variables = seen(confining[_i], spec);

	OK(sbx_exec_env_export(owned_env(confining[_i], spec), &argv, &envp, &err));
	for (const char *const *name = names; *name; name++) {
		ck_assert_pstr_eq(value_in(variables, *name), value);
		ck_assert_pstr_ne(value_in(envp, *name), value);
	}
	ck_assert_pstr_eq(value_in(envp, "SANDBOX_MODE"), "workspace-write");
	/* Any user may read a command line. */
	assert_lacks(as_lines(argv), value);
}
END_TEST

/* The loader complains once for each dynamic program that gets the variable. */
START_TEST(only_the_command_is_preloaded)
{
	sbx_spec *spec = owned_spec(ARGV("/bin/true"));
	const char *library = scratch("ws/absent.so");

	OK(sbx_spec_set_env(spec, "LD_PRELOAD", library, &err));

	const char *complaint = run_env(VIA_RUN, owned_env(on_backend(_i, ""), spec)).err;

	assert_contains(complaint, library);
	assert_lacks(strstr(complaint, library) + 1, library);
}
END_TEST

TEST_MAIN(EACH(markers_tell_the_truth, markers),
	  EACH(a_spec_cannot_forge_or_remove_a_marker, markers), ONCE(a_prefix_adds_copies),
	  ONCE(a_policy_cannot_forge_or_drop_a_marker), ONCE(an_inherited_marker_is_never_cleared),
	  EACH(the_policy_filters_the_hosts_variables, filters),
	  TIMES(secrets_reach_neither_command_nor_helper, BACKENDS),
	  ONCE(ordinary_names_are_not_taken_for_secrets),
	  TIMES(the_spec_has_the_last_word, BACKENDS),
	  ONCE(the_manager_captures_the_hosts_variables),
	  EACH(a_spec_cannot_steer_the_helper, confining),
	  TIMES(only_the_command_is_preloaded, BACKENDS))
