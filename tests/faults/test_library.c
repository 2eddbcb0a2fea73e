/* SPDX-License-Identifier: MIT */
/* Each fault that the host can meet outside a launch gives an error, or else the usual answer. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sweep.h"

static const char *const policies[] = {
	"write: [out/, ~/cache]\n"
	"protect: [kept]\n"
	"deny: [secret, ':secrets', '**/*.pem']\n"
	"hosts: ['*.example.org:443']\n"
	"commands: {deny: [banned]}\n"
	"git: commit\n"
	"limits: {preset: low, timeout: 5m}\n"
	"env: {keep: [A_TOKEN], drop: ['X_*'], set: {CI: 'true'}}\n"
	"audit: ../audit.log\n",

	"{\"mounts\": [\"../outside:in\"], \"tmpfs\": [\"out\"], \"hermetic\": true,"
	" \"hostname\": \"box\", \"devices\": [\":gpu\"], \"unix_sockets\": [\"../outside\"]}",

	"execution:\n  sandbox: {network_isolation: true, writable_paths: [out], binary_path: x}\n",

	"{\"type\": \"workspace-write\", \"writable_roots\": [\"/var/empty\"]}",

	"{\"filesystem\": {\"allowWrite\": [\".\"], \"denyWrite\": [\"kept\"],"
	" \"denyRead\": [\"secret\"]}, \"network\": {\"deniedDomains\": [\"b.example\"],"
	" \"allowedDomains\": [\"a.example\", \"b.example\"]}}",
};

static const char *policy;
static sbx_manager *manager;
static const sbx_result *denied;

static void sweep_host(void (*act)(void))
{
	sweep(&(struct subject){.act = act, .only = "host"}, ALLOCATIONS | SYSTEM_CALLS);
}

/* Each variable costs allocations, and the caller may have hundreds. */
static void keep_only_our_variables(void)
{
	char **kept = environ;

	for (char **entry = environ; *entry; entry++)
		if (strncmp(*entry, "SBX_TEST_", strlen("SBX_TEST_")) == 0)
			*kept++ = *entry;
	*kept = NULL;
}

static void furnish(void)
{
	write_file("kept", "");
	write_file("secret", "");
	write_file("sub/key.pem", "");
	write_file("sub/.git/config", "");
	write_file("open/file", "");
	write_file(".git/config", "");
	write_file("../home/.ssh/id", "");
	write_file("../bin/banned", "");
	make_dir("out");
	make_link("secret", "link");
	make_link("../secret", "open/link");
	make_link("banned", "../bin/alias");
	MUST(chmod("../bin/banned", 0755) == 0);
	keep_only_our_variables();
	MUST(setenv("HOME", scratch("home"), 1) == 0);
	MUST(setenv("PATH", format("%s:/usr/bin:/bin", scratch("bin")), 1) == 0);
	MUST(setenv("A_TOKEN", "1", 1) == 0 && setenv("B_TOKEN", "1", 1) == 0);
}

static void answer_all(const char *const *list)
{
	while (*list)
		add_answer(*list++);
}

/* The export is the whole plan, so no rule can go missing unseen. */
static void answer_env(void)
{
	const char *const *argv, *const *envp;

	TRY(sbx_exec_env_export(held.env, &argv, &envp, &err));
	answer_all(argv);
	answer_all(envp);
	TRY(sbx_exec_env_json(held.env, &held.text, &err));
	answer_text();
}

static void load_and_transform(void)
{
	TRY(sbx_policy_load("../policy", &held.policy, &err));
	TRY(sbx_policy_set(held.policy, "limits.file_size", "1M", &err));
	TRY(sbx_manager_new(held.policy, &held.manager, &err));
	TRY(sbx_explain(held.manager, &held.text, &err));
	answer_text();
	TRY(sbx_spec_new(ARGV("true"), &held.spec, &err));
	TRY(sbx_transform(held.manager, held.spec, &held.env, &err));
	answer_env();
}

START_TEST(from_a_file_to_a_plan)
{
	furnish();
	write_file("../policy", policies[_i]);
	sweep_host(load_and_transform);
}
END_TEST

/* A manager remembers what it has learnt of the engine, so the second try shows a wrong lesson. */
static void examine_and_transform(void)
{
	int tries = 0;

	TRY(sbx_policy_parse(policy, &held.policy, &err));
	TRY(sbx_manager_new(held.policy, &held.manager, &err));
	TRY(sbx_spec_new(ARGV("true"), &held.spec, &err));
	while (tries < 2 && sbx_transform(held.manager, held.spec, &held.env, NULL) < 0)
		tries++;
	if (held.env)
		answer_env();
	else
		add_answer("refused twice");
}

/* A script stands in. Its strings end where Jansson's buffer is full: at 16 bytes, and at 32. */
static const char *const engines[][2] = {
	{"docker", "{\"ID\": \"fourteen bytes\", \"OSType\": \"linux\", \"NCPU\": 1,"
		   " \"Name\": \"a name that takes thirty bytes\", \"MemoryLimit\": true,"
		   " \"SecurityOptions\": [\"name=seccomp,profile=builtin\", \"name=rootless\"]}"},
	{"podman", "{\"host\": {\"cgroupControllers\": [\"memory\", \"pids\"], \"cpus\": 1,"
		   " \"cgroupVersion\": \"v2\","
		   " \"security\": {\"rootless\": true, \"seccompEnabled\": true}}}"},
};

START_TEST(from_an_engine_to_a_container)
{
	const char *program = format("../bin/%s", engines[_i][0]);

	furnish();
	write_file("../home/.docker/config.json", "");
	write_file("../home/.config/containers/containers.conf", "");
	write_file(program, format("#!/bin/sh\ncase $1 in\ncontext) echo unix://%s ;;\n"
				   "info) echo '%s' ;;\nesac\n",
				   scratch("outside/socket"), engines[_i][1]));
	MUST(chmod(program, 0755) == 0);
	/* So that a real engine is out of reach, whatever fails. */
	MUST(setenv("PATH", scratch("bin"), 1) == 0);
	policy = format("backend: docker\ndocker: {engine: %s}\ndeny: [secret]\nprotect: [kept]\n",
			engines[_i][0]);
	sweep_host(examine_and_transform);
}
END_TEST

static void refuse(void)
{
	for (const char *const *text =
		     ARGV("deny: [a\n", "dney: [a]", "deny: [a]\ndeny: [b]", "limits: {memory: x}",
			  "{\"type\": \"read-only\", \"x\": 1}");
	     *text; text++)
		REFUSED(sbx_policy_parse(*text, &held.policy, &err));
	TRY(sbx_policy_new(&held.policy, &err));
	REFUSED(sbx_policy_set(held.policy, "hosts", "a b", &err));
	TRY(sbx_spec_new(ARGV("alias"), &held.spec, &err));
	REFUSED(sbx_transform(manager, held.spec, &held.env, &err));
	sbx_spec_free(held.spec);
	held.spec = NULL;
	TRY(sbx_spec_new(ARGV("true"), &held.spec, &err));
	TRY(sbx_spec_request_grant(held.spec, "read=link", &err));
	REFUSED(sbx_transform(manager, held.spec, &held.env, &err));
}

static bool approve(void *context, const sbx_spec *spec, const char *const *grants,
		    const sbx_result *result)
{
	(void)context, (void)spec, (void)result;
	answer_all(grants);
	return true;
}

/* What it learns of the host it keeps, so it is asked once before blocks are counted. */
static void make_shared_manager(void)
{
	furnish();
	manager = owned_manager(owned_policy(policies[0]));
	OK(sbx_manager_set_approver(manager, approve, NULL, &err));
	owned_transform(manager, owned_spec(ARGV("true")));
}

START_TEST(refusals_stay_refusals)
{
	make_shared_manager();
	sweep_host(refuse);
}
END_TEST

static void fill_a_spec(void)
{
	TRY(sbx_spec_new(ARGV("cat", "kept"), &held.spec, &err));
	TRY(sbx_spec_set_arg0(held.spec, "dog", &err));
	TRY(sbx_spec_set_cwd(held.spec, "sub", &err));
	TRY(sbx_spec_set_env(held.spec, "A", "1", &err));
	TRY(sbx_spec_set_env(held.spec, "A_TOKEN", NULL, &err));
	TRY(sbx_spec_add_mount(held.spec, "../outside", "in", false, &err));
	TRY(sbx_spec_set_timeout(held.spec, 1000, &err));
	TRY(sbx_spec_set_input(held.spec, "text", strlen("text"), &err));
	TRY(sbx_spec_set_stream_fd(held.spec, SBX_STDERR, STDERR_FILENO, &err));
	TRY(sbx_spec_set_justification(held.spec, "why", &err));
	TRY(sbx_spec_request_grant(held.spec, "write=../outside", &err));
	TRY(sbx_transform(manager, held.spec, &held.env, &err));
	answer_env();
}

START_TEST(a_spec_with_everything)
{
	make_shared_manager();
	sweep_host(fill_a_spec);
}
END_TEST

static const struct question {
	bool is_tool;
	int kind;
	const char *target;
} questions[] =
	{
		{false, SBX_OP_READ, "link"},
		{false, SBX_OP_WRITE, "../outside/new"},
		{false, SBX_OP_WRITE, "sub/new.pem"},
		{false, SBX_OP_EXEC, "alias"},
		{false, SBX_OP_NETWORK, "example.com:80"},
		{true, SBX_TOOL_WRITE, ".git/config"},
		{true, SBX_TOOL_SEARCH, "open"},
		{true, SBX_TOOL_FETCH, "https://a.example.org/x"},
		{true, SBX_TOOL_SHELL, "true | (alias 'x')"},
},
  *question;

static void ask(void)
{
	if (question->is_tool)
		TRY(sbx_check_tool(manager, (sbx_tool)question->kind, NULL, question->target,
				   &held.verdict, &err));
	else
		TRY(sbx_check(manager, (sbx_op)question->kind, question->target, &held.verdict,
			      &err));
	TRY(sbx_verdict_json(held.verdict, &held.text, &err));
	answer_text();
	TRY(sbx_audit_verdict(manager, held.verdict, "tool", &err));
}

START_TEST(verdicts)
{
	make_shared_manager();
	question = &questions[_i];
	sweep_host(ask);
}
END_TEST

static void describe_a_result(void)
{
	TRY(sbx_result_json(denied, &held.text, &err));
	answer_text();
}

static void escalate(void)
{
	TRY(sbx_policy_parse(policy, &held.policy, &err));
	TRY(sbx_manager_new(held.policy, &held.manager, &err));
	TRY(sbx_manager_set_approver(held.manager, approve, NULL, &err));
	TRY(sbx_spec_new(SHELL("echo out; echo >../outside/file"), &held.spec, &err));
	TRY(sbx_run_escalating(held.manager, held.spec, &held.result, &err));
	/* A retry that fails to start leaves the denied run as the answer, with a warning. */
	for (const char *const *warning = sbx_result_warnings(held.result); *warning; warning++)
		if (strstr(*warning, "not retried: "))
			account->code = SBX_EREFUSED;
	add_answer(sbx_result_stdout(held.result, NULL));
	add_answer(sbx_result_status(held.result) ? "it failed" : "it succeeded");
}

START_TEST(results_and_escalation)
{
	furnish();
	policy = "";
	write_file("../outside/file", "");
	denied = owned_script(policy, "echo out; echo >../outside/file");
	ck_assert(sbx_result_denied(denied));
	sweep_host(describe_a_result);
	sweep_host(escalate);
}
END_TEST

static void manage_a_sandbox(void)
{
	unsigned int port;

	TRY(sbx_sandbox_start(manager, "dev", &held.sandbox, &err));
	TRY(sbx_sandbox_open("dev", &held.opened, &err));
	add_answer(sbx_sandbox_name(held.opened));
	TRY(sbx_sandbox_host_port(held.opened, 3000, &port, &err));
	TRY(sbx_sandbox_grant(held.opened, "write=../outside/", &err));
	TRY(sbx_sandbox_list_json(&held.text, &err));
	add_answer(strstr(held.text, "outside") ? "granted" : held.text);
	TRY(sbx_spec_new(ARGV("true"), &held.spec, &err));
	TRY(sbx_sandbox_transform(held.opened, held.spec, &held.env, &err));
	answer_all(sbx_exec_env_command_env(held.env));
	TRY(sbx_sandbox_stop(held.opened, &err));
}

START_TEST(a_live_sandbox_by_its_name)
{
	furnish();
	manager = owned_manager(owned_policy("ports: ['0:3000']\ncaches: none\ndeny: [secret]"));
	owned_transform(manager, owned_spec(ARGV("true")));
	sweep_host(manage_a_sandbox);
}
END_TEST

TEST_MAIN(ONCE(a_live_sandbox_by_its_name), EACH(from_a_file_to_a_plan, policies),
	  EACH(from_an_engine_to_a_container, engines), ONCE(refusals_stay_refusals),
	  ONCE(a_spec_with_everything), EACH(verdicts, questions), ONCE(results_and_escalation))
