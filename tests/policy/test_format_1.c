/* SPDX-License-Identifier: MIT */
/*
 * Every release reads the policy and the audit log in tests/fixtures/format-1, and takes them to
 * mean this. Release 1.0.0 wrote the log, in a folder /var/tmp/example that need not exist.
 */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/resident.h"

#define POLICY built("tests/fixtures/format-1/policy.yaml")
#define LOG built("tests/fixtures/format-1/audit.jsonl")

/* Makes the files that the policy names, with "outside" as the home folder. */
static sbx_policy *load_policy(void)
{
	sbx_policy *policy = NULL;

	for (const char *const *path =
		     ARGV("project/README", "project/src/Makefile", "project/src/main.c",
			  "project/src/deep/key.pem", "project/src/.git/config",
			  "project/src/.git/index", "../outside/shared/notes",
			  "../outside/shared/private/notes", "../outside/unlisted",
			  "../outside/.ssh/key", "../outside/agent.sock", "../outside/other.sock",
			  "../outside/inputs/data");
	     *path; path++)
		write_file(*path, "text\n");
	make_dir("../outside/outputs");
	copy_program(built("libexec/sbx-helper"), "tools/sbx-helper");
	copy_program(built("libexec/sbx-proxy"), "tools/sbx-proxy");
	MUST(setenv("HOME", scratch("outside"), 1) == 0 && setenv("PATH", "/usr/bin:/bin", 1) == 0);
	for (const char *const *name = ARGV("BUILD_ID", "BUILD_SECRET", "TZ", "LANG", "OTHER");
	     *name; name++)
		MUST(setenv(*name, "C", 1) == 0);
	OK(sbx_policy_load(POLICY, &policy, &err));
	return defer((void (*)(void *))sbx_policy_free, policy);
}

static sbx_spec *low_risk(const char *const *argv)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_set_risk(spec, SBX_RISK_LOW, &err));
	return spec;
}

static const struct {
	const char *target;
	sbx_op op;
	bool allowed;
} accesses[] = {
	{"README", SBX_OP_READ, true},
	{"README", SBX_OP_WRITE, false},
	{"src/main.c", SBX_OP_WRITE, true},
	{"src/Makefile", SBX_OP_WRITE, false},
	{"src/deep/key.pem", SBX_OP_READ, false},
	{"src/.git/index", SBX_OP_WRITE, true},
	{"src/.git/config", SBX_OP_WRITE, false},
	{"../../outside/shared/notes", SBX_OP_READ, true},
	{"../../outside/shared/private/notes", SBX_OP_READ, false},
	{"../../outside/unlisted", SBX_OP_READ, false},
	{"../../outside/agent.sock", SBX_OP_SOCKET, true},
	{"../../outside/other.sock", SBX_OP_SOCKET, false},
	{"cat", SBX_OP_EXEC, true},
	{"tac", SBX_OP_EXEC, false},
	{"example.test:80", SBX_OP_NETWORK, true},
	{"a.mirror.test:443", SBX_OP_NETWORK, true},
	{"a.mirror.test:80", SBX_OP_NETWORK, false},
	{"other.test:443", SBX_OP_NETWORK, false},
};

START_TEST(the_policy_allows_what_it_did)
{
	const sbx_policy *policy = load_policy();

	/* Skips the test where this host cannot enforce the policy. */
	owned_transform(owned_manager(policy), low_risk(ARGV("true")));
	for (size_t i = 0; i < COUNT(accesses); i++)
		ck_assert_msg(policy_allows(policy, accesses[i].op, accesses[i].target) ==
				      accesses[i].allowed,
			      "%s %s", sbx_op_name(accesses[i].op), accesses[i].target);
}

START_TEST(the_policy_sets_the_same_variables)
{
	static const char *const expected[][2] = {
		{"LANG", "C"},
		{"BUILD_ID", "C"},
		{"OTHER", NULL},
		{"BUILD_SECRET", NULL},
		{"TZ", NULL},
		{"CI", "true"},
		{"GREETING", "caf\u00e9"},
		{"SANDBOX", "seccomp"},
		{"HOST_SANDBOX_MODE", "read-only"},
		{"SANDBOX_NETWORK_DISABLED", "1"},
	};
	const char *const *variables = sbx_exec_env_command_env(
		owned_transform(owned_manager(load_policy()), low_risk(ARGV("true"))));

	for (size_t i = 0; i < COUNT(expected); i++)
		ck_assert_pstr_eq(value_in(variables, expected[i][0]), expected[i][1]);
}

/* For keys whose effect is slow to show or depends on the host. The words may change. */
START_TEST(the_policy_asks_the_same_of_the_helper)
{
	sbx_manager *manager = owned_manager(load_policy());
	const sbx_exec_env *env = owned_transform(manager, low_risk(ARGV("true")));
	const char *const *argv, *const *envp;

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	ck_assert_str_eq(argv[0], scratch("ws/tools/sbx-helper"));
	ck_assert_int_eq(sbx_exec_env_timeout(env), 1800000);
	for (const char *const *word = ARGV(
		     "\nkey.limits.kill_delay=250\n", "\nmemory=1610612736\n", "\nprocesses=200\n",
		     "\ndevice=nvidia*\n", "\nsecrets=2\n", "\nlandlock_abi=3\n");
	     *word; word++)
		assert_contains(as_lines(argv), *word);
	ck_assert(listed(argv, "millicpus=500") != listed(sbx_exec_env_waived(env), "limits.cpus"));
}

START_TEST(the_policy_refuses_the_same_risks)
{
	const sbx_policy *policy = load_policy();
	sbx_spec *spec = low_risk(ARGV("true"));
	sbx_exec_env *env = NULL;

	owned_transform(owned_manager(policy), spec);
	FAILS(try_transform(policy, owned_spec(ARGV("true")), &env, &err), SBX_EREFUSED, "risk");
	OK(sbx_spec_set_risk(spec, SBX_RISK_CRITICAL, &err));
	FAILS(try_transform(policy, spec, &env, &err), SBX_EUNSUPPORTED, "critical", "docker");
}

static void count_line(void *lines, const char *line)
{
	*(int *)lines += *line != '\0';
}

START_TEST(a_command_sees_the_same_sandbox)
{
	static const char script[] =
		"set -e; uname -n; id -u; id -g; ulimit -n; ulimit -t; ulimit -f;"
		"cat /inputs/data /data; ls -A /tmp /scratch;"
		"touch /tmp/new /scratch/new /outputs/new build/new;"
		"touch /inputs/new || echo read-only; test -e ~/unlisted || echo hermetic;"
		"head -c 10000 /dev/zero >&2";
	sbx_manager *manager = owned_manager(load_policy());
	sbx_result *result = NULL;
	size_t length;
	int lines = 0;

	OK(sbx_manager_set_logger(manager, count_line, &lines, &err));
	OK(sbx_run(owned_transform(manager, low_risk(SHELL(script))), &result, &err));
	assert_exited(result, 0);
	assert_stdout(result, "builder\n1234\n5678\n128\n120\n20480\ntext\ntext\n"
			      "/scratch:\n\n/tmp:\nread-only\nhermetic\n");
	sbx_result_stderr(result, &length);
	ck_assert_uint_eq(length, 4096);
	ck_assert(!sbx_result_denials_observed(result));
	ck_assert(exists("../outside/outputs/new") && exists("project/build/new"));
	ck_assert_int_gt(lines, 0);
	ck_assert_str_eq(member_text(parse_object(read_file("../outside/audit.jsonl")), "cwd"),
			 scratch("ws/project"));
	sbx_result_free(result);
}

static const char *excerpt(const char *from, const char *up_to)
{
	const char *start = strstr(read_file(POLICY), from);

	return format("%.*s", (int)(strstr(start, up_to) - start), start);
}

/* By itself, since the keys after it override all that it sets. */
START_TEST(the_preset_means_the_same)
{
	ck_assert_int_eq(sbx_exec_env_timeout(owned_env(excerpt("\nlimits:", "kill_delay"),
							owned_spec(ARGV("true")))),
			 300000);
}

/* By itself, since some other keys keep a helper from staying. */
START_TEST(the_helper_still_stays_resident)
{
	sbx_manager *manager = owned_manager(
		owned_policy(format("linux:\n%s", strstr(read_file(POLICY), "  resident:"))));

	assert_exited(run_spec(manager, owned_spec(ARGV("true"))), 0);
	ck_assert_uint_gt(family_of(getpid()).count, 0);
}

/* By themselves, since a container refuses some of the others. A script stands in for podman. */
START_TEST(the_container_keys_mean_the_same)
{
	char *json = NULL;

	write_file("../outside/podman",
		   "#!/bin/sh\necho '{\"host\": {\"cpus\": 1, \"cgroupControllers\": [\"memory\", "
		   "\"cpu\", \"pids\"], \"security\": {\"seccompEnabled\": true}}}'\n");
	MUST(chmod("../outside/podman", 0755) == 0 && setenv("PATH", scratch("outside"), 1) == 0 &&
	     setenv("HOME", scratch("outside"), 1) == 0 && unsetenv("CONTAINER_HOST") == 0);
	OK(sbx_exec_env_json(owned_env(excerpt("\ndocker:", "\nlinux:"), owned_spec(ARGV("true"))),
			     &json, &err));

	const char *line = member_json(parse_object(defer(free, json)), "inner");

	for (const char *const *word =
		     ARGV("podman\"", "\"example/toolchain:1\"", "dst=/source", "--pull=never");
	     *word; word++)
		assert_contains(line, *word);
}

/* A record that is not understood would draw a complaint. */
static const char *read_log(const char *options)
{
	const struct ran ran =
		run_command(UNCONFINED, "",
			    SHELL(format("'%s' audit '%s' %s", built("bin/sbx"), LOG, options)));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.err, "");
	return ran.out;
}

START_TEST(the_log_is_read_whole)
{
	static const char *const expected[][2] = {
		{"records", "23"},
		{"denied", "7"},
		{"outcomes",
		 "{\"exited\":11,\"refused\":3,\"allowed\":1,\"cancelled\":1,\"error\":1,"
		 "\"exported\":1,\"limit\":1,\"not_executable\":1,\"not_found\":1,\"signaled\":1,"
		 "\"timeout\":1}"},
		{"levels", "{\"seccomp\":16,\"-\":4,\"none\":2,\"ulimit\":1}"},
		{"approved", "{\"write=/var/tmp/example/out\":1}"},
	};
	const json_t *summary = parse_object(read_log("--summary --json"));

	ck_assert(strcmp(read_log("--json"), read_file(LOG)) == 0);
	for (size_t i = 0; i < COUNT(expected); i++)
		ck_assert_str_eq(member_json(summary, expected[i][0]), expected[i][1]);
}

/* The options pick one record, of which the rest must be said. */
static const char *const records[][4] = {
	{"--risk low", "2026-12-25T16:59:11.105Z", "exited 0", "'caf\u00e9' 'two words'"},
	{"--level none --outcome exited", "exited 3", "0.013s", "sh -c 'exit 3'"},
	{"--level ulimit", "signaled 15"},
	{"--outcome timeout", "0.202s", "reached: limits.timeout"},
	{"--outcome limit", "reached: limits.file_size"},
	{"--outcome cancelled", "sleep 30"},
	{"--outcome not_found", "no-such-program"},
	{"--outcome not_executable", "./notes.txt"},
	{"--command 'exit 0'", "exited 0"},
	{"--denied --command .env", "read /var/tmp/example/project/.env (cat), 2 times",
	 "write /var/tmp/example/out/result (touch)", "--set write=/var/tmp/example/out/"},
	{"--denied --command tac", "exited 126", "blocked: exec /usr/bin/tac (sh)"},
	{"--denied --command connect", "blocked: network 127.0.0.1:42107", "--set hosts=127"},
	{"--denied --command socket", "blocked: socket /var/tmp/example/service.sock"},
	{"--denied --command unshare", "blocked: syscall unshare"},
	{"--command __pycache__", "routine: write /var/tmp/example/lib/__pycache__/module.pyc"},
	{"--denied --outcome exited --last 1", "blocked: write /var/tmp/example/out/result; to"},
	{"--outcome refused --command tac", "error: commands.deny: tac"},
	{"--risk high", "refused", "not approved: write=/var/tmp/example/out (to save the result)"},
	{"--risk medium", "exited 0", "  approved: write=/var/tmp/example/out"},
	{"--outcome error", "error: cwd: cannot enter /var/tmp/example/project/gone"},
	{"--outcome exported", "make all"},
	{"--outcome allowed", "Read /var/tmp/example/project/notes.txt"},
	{"--outcome refused --denied", "Write", "rule: write: no entry covers it"},
};

START_TEST(each_record_means_the_same)
{
	const char *wanted = read_file(LOG), *text = read_log(records[_i][0]);

	for (int i = 0; i < _i; i++)
		wanted = strchr(wanted, '\n') + 1;
	ck_assert_str_eq(read_log(format("%s --json", records[_i][0])),
			 format("%.*s\n", (int)strcspn(wanted, "\n"), wanted));
	for (size_t i = 1; i < COUNT(records[_i]) && records[_i][i]; i++)
		assert_contains(text, records[_i][i]);
}

TEST_MAIN(ONCE(the_policy_allows_what_it_did), ONCE(the_policy_sets_the_same_variables),
	  ONCE(the_policy_asks_the_same_of_the_helper), ONCE(the_policy_refuses_the_same_risks),
	  ONCE(a_command_sees_the_same_sandbox), ONCE(the_preset_means_the_same),
	  ONCE(the_helper_still_stays_resident), ONCE(the_container_keys_mean_the_same),
	  ONCE(the_log_is_read_whole), EACH(each_record_means_the_same, records))
