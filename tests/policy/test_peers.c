/* SPDX-License-Identifier: MIT */
/* Other programs' configuration files mean the same as a policy in our own words. */
#include "support/owned.h"

#define AGENT(level)                                                                               \
	"model: large\n"                                                                           \
	"sandbox:\n"                                                                               \
	"  level: \"" level "\"\n"                                                                 \
	"  require_for: [\"HIGH\", \"CRITICAL\"]\n"                                                \
	"  docker_image: ubuntu:22.04\n"                                                           \
	"  memory_limit: 1g\n"                                                                     \
	"  cpu_limit: \"2\"\n"                                                                     \
	"  max_file_size_mb: 50\n"                                                                 \
	"  max_cpu_seconds: 200\n"

#define WORKER(enabled)                                                                            \
	"execution:\n"                                                                             \
	"  concurrency: 4\n"                                                                       \
	"  sandbox:\n"                                                                             \
	"    enabled: " enabled "\n"                                                               \
	"    binary_path: /usr/bin/linux-sandbox\n"                                                \
	"    network_isolation: true\n"                                                            \
	"    writable_paths: [../outside]\n"                                                       \
	"    kill_delay: 2\n"                                                                      \
	"    debug: false\n"

#define WORKFLOW(mode)                                                                             \
	"sandbox:\n"                                                                               \
	"  mode: " mode "\n"                                                                       \
	"  enabled: true\n"                                                                        \
	"  network: false\n"                                                                       \
	"  preset: medium\n"                                                                       \
	"  resources: {cpu: 1, memory: 300m}\n"                                                    \
	"  timeout: 45\n"

static const char *const same[][2] = {
	{AGENT("ulimit"), "{backend: ulimit, waive: limits.cpus, limits: {memory: 1G, cpus: 2, "
			  "file_size: 50M, cpu_time: 200}}"},
	{AGENT("none"), "backend: none"},
	{WORKER("true"), "{hostname: localhost, write: ../outside, limits: {kill_delay: 2s}}"},
	{WORKER("false"), "backend: none"},
	{"sandbox: {mode: python, enabled: false, network: false, timeout: 45}", "backend: none"},
	{"execution: {sandbox: {network_isolation: false}}", "{hostname: localhost, network: on}"},
	{WORKFLOW("python"),
	 "{waive: limits.cpus, limits: {preset: medium, cpus: 1, memory: 300M, timeout: 45}}"},
};

static sbx_exec_env *env_for(const char *policy)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_spec_set_risk(spec, SBX_RISK_LOW, &err));
	return owned_env(policy, spec);
}

/* The helper's arguments, less the line numbers of rules and what was waived. */
static const char *plan_of(const char *policy)
{
	const char *const *argv, *const *envp;
	const char *plan = "";

	OK(sbx_exec_env_export(env_for(policy), &argv, &envp, &err));
	for (; *argv; argv++) {
		if (strncmp(*argv, "rule=", strlen("rule=")) == 0)
			plan = format("%s %.8s%s", plan, *argv, strrchr(*argv, ','));
		else if (strncmp(*argv, "waived=", strlen("waived=")) != 0)
			plan = format("%s %s", plan, *argv);
	}
	return plan;
}

START_TEST(an_alias_means_its_key)
{
	ck_assert_str_eq(plan_of(same[_i][0]), plan_of(same[_i][1]));
	ck_assert_str_ne(plan_of(same[_i][0]), plan_of(""));
}
END_TEST

START_TEST(level_auto_is_the_strongest)
{
	sbx_manager *manager = owned_manager(owned_policy(AGENT("auto")));
	sbx_backend strongest, chosen;
	sbx_error *refusal = NULL;

	OK(sbx_detect(manager, &strongest, &err));
	if (sbx_select(manager, NULL, &chosen, &refusal) == 0)
		ck_assert_int_eq(chosen, strongest);
	else
		assert_contains(sbx_error_message(refusal), sbx_backend_name(strongest));
	sbx_error_free(refusal);
}
END_TEST

START_TEST(mode_docker_names_the_back_end)
{
	sbx_backend chosen = SBX_BACKEND_NONE;
	sbx_error *refusal = NULL;

	if (sbx_select(owned_manager(owned_policy(WORKFLOW("docker"))), NULL, &chosen, &refusal) ==
	    0)
		ck_assert_int_eq(chosen, SBX_BACKEND_DOCKER);
	else
		assert_contains(sbx_error_message(refusal), "docker");
	sbx_error_free(refusal);
}
END_TEST

START_TEST(a_workers_host_name_is_localhost)
{
	const sbx_result *result = owned_script(WORKER("true"), "uname -n");

	assert_stdout(result, "localhost\n");
	assert_contains(as_lines(sbx_result_warnings(result)), "binary_path");
}
END_TEST

static const char *const bad[][2] = {
	{"sandbox:\n  memory_limit: lots\n", "line 2"},
	{"sandbox:\n  enabled: perhaps\n", "enabled"},
	{"sandbox: {enabled: true, enabled: false}", "duplicate"},
	{"sandbox: {timeout: 1, limits: {timeout: 2}}", "duplicate"},
	{"sandbox: {resources: {disk: 1g}}", "unknown key"},
	{"sandbox: {level: [docker]}", "single value"},
	{"{sandbox: {}, execution: {sandbox: {}}}", "both"},
	{"{deny: [a], execution: {sandbox: {}}}", "indent"},
	{"memory_limit: 1g", "unknown key"},
};

START_TEST(a_bad_alias_is_refused)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse(bad[_i][0], &policy, &err), SBX_EPOLICY, bad[_i][1]);
}
END_TEST

static const char *const stray_rules[][2] = {
	{"denny: [.env]", "deny"},
	{"dney: .env", "deny"},
	{"Deny: [.env]", "deny"},
	{"protected: [a]", "protect"},
	{"raed: [src]", "read"},
	{"require-for: [high]", "require_for"},
	{"network: off", "network"},
	{"netwrok: off", "network"},
	{"mode: read-only", "mode"},
	{"hermetic: true", "hermetic"},
	{"limits: {memory: 1G}", "limits.memory"},
	{"limit: {timeout: 5}", "limits.timeout"},
	{"comands: {deny: [curl]}", "commands.deny"},
	{"env.drop: [A]", "env.drop"},
	{"sandbox.deny: [.env]", "sandbox"},
};

START_TEST(a_rule_beside_the_section_is_refused)
{
	const char *rule = stray_rules[_i][0], *key = format("\"%s\"", stray_rules[_i][1]);
	sbx_policy *policy = NULL;

	for (const char *const *text = ARGV(format("sandbox: {}\n%s", rule),
					    format("execution:\n  %s\n  sandbox: {}", rule));
	     *text; text++)
		FAILS(sbx_policy_parse(*text, &policy, &err), SBX_EPOLICY, "line 2", "indent", key);
}

START_TEST(the_hosts_own_settings_are_left_alone)
{
	ck_assert_int_eq(
		sbx_exec_env_timeout(env_for("project: a\nready: true\nmodel: b\nmode: production\n"
					     "network: {port: 80}\nhosts: [c]\nenv: {PROD: d}\n"
					     "limits: {timeout: 9, users: 3}\n"
					     "sandbox: {limits.timeout: 5}")),
		5000);
}

TEST_MAIN(EACH(a_rule_beside_the_section_is_refused, stray_rules),
	  ONCE(the_hosts_own_settings_are_left_alone), EACH(an_alias_means_its_key, same),
	  ONCE(level_auto_is_the_strongest), ONCE(mode_docker_names_the_back_end),
	  ONCE(a_workers_host_name_is_localhost), EACH(a_bad_alias_is_refused, bad))
