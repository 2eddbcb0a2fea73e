/* SPDX-License-Identifier: MIT */
#include "sandbox.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"
#include "scratch.h"

struct launch {
	const char *const *argv;
	const char *const *envp;
	const char *cwd;
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

bool in_ci(void)
{
	return strcmp(variable("CI"), "true") == 0;
}

static bool is_expected(const char *refusal)
{
	for (char *rest = format("%s", variable("SBX_TEST_REFUSALS")); rest;) {
		const char *words = strsep(&rest, "|");

		if (*words && strstr(refusal, words))
			return true;
	}
	return false;
}

void require_ok(int code, sbx_error **err)
{
	if (code == 0)
		return;
	if (code == SBX_EUNSUPPORTED && is_expected(sbx_error_message(*err)))
		skip("%s", sbx_error_message(*err));
	ck_abort_msg("%s: %s", sbx_error_name(code), sbx_error_message(*err));
}

void add_test_settings(sbx_policy *policy)
{
	char *settings = format("%s", variable("SBX_TEST_SET"));
	sbx_error *err = NULL;

	while (settings) {
		char *value = strsep(&settings, " ");
		const char *key = strsep(&value, "=");

		if (*key)
			require_ok(sbx_policy_set(policy, key, value ? value : "", &err), &err);
	}
}

bool has_test_setting(const char *text)
{
	return strstr(variable("SBX_TEST_SET"), text) != NULL;
}

bool in_containers(void)
{
	return has_test_setting("docker.image=");
}

/* Gives a container the scratch folder and the probe at the places where the host has them. */
static void mirror_host(sbx_policy *policy, const char *text)
{
	sbx_error *err = NULL;

	require_ok(sbx_policy_set(policy, "docker.workspace", scratch("ws"), &err), &err);
	if (strstr(text, "read:"))
		return;
	require_ok(sbx_policy_set(policy, "read", scratch("."), &err), &err);
	require_ok(sbx_policy_set(policy, "read", built("tests/probe"), &err), &err);
}

sbx_policy *make_policy(const char *text)
{
	sbx_policy *policy = NULL;
	sbx_error *err = NULL;

	require_ok(*text ? sbx_policy_parse(text, &policy, &err) : sbx_policy_new(&policy, &err),
		   &err);
	add_test_settings(policy);
	if (in_containers())
		mirror_host(policy, text);
	return policy;
}

sbx_manager *make_manager(const char *policy)
{
	sbx_policy *parsed = make_policy(policy);
	sbx_manager *manager = NULL;
	sbx_error *err = NULL;

	require_ok(sbx_manager_new(parsed, &manager, &err), &err);
	sbx_policy_free(parsed);
	return manager;
}

sbx_spec *make_spec(const char *const *argv)
{
	sbx_spec *spec = NULL;
	sbx_error *err = NULL;

	require_ok(sbx_spec_new(argv, &spec, &err), &err);
	return spec;
}

int try_transform(const sbx_policy *policy, const sbx_spec *spec, sbx_exec_env **env,
		  sbx_error **err)
{
	sbx_manager *manager = NULL;
	int code = sbx_manager_new(policy, &manager, err);

	if (code == 0)
		code = sbx_transform(manager, spec, env, err);
	sbx_manager_free(manager);
	return code;
}

sbx_exec_env *make_env(const char *policy, const sbx_spec *spec)
{
	sbx_policy *parsed = make_policy(policy);
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;

	require_ok(try_transform(parsed, spec, &env, &err), &err);
	sbx_policy_free(parsed);
	return env;
}

static struct launch unconfined(const char *const *argv)
{
	return (struct launch){argv, (const char *const *)environ, "."};
}

static struct launch exported(const sbx_exec_env *env)
{
	struct launch launch = {.cwd = sbx_exec_env_cwd(env)};
	sbx_error *err = NULL;

	require_ok(sbx_exec_env_export(env, &launch.argv, &launch.envp, &err), &err);
	return launch;
}

static pid_t start(struct launch launch, int out, int err)
{
	posix_spawn_file_actions_t actions;
	pid_t pid = -1;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
	posix_spawn_file_actions_addchdir_np(&actions, launch.cwd);

	int error = posix_spawnp(&pid, launch.argv[0], &actions, NULL, (char *const *)launch.argv,
				 (char *const *)launch.envp);

	posix_spawn_file_actions_destroy(&actions);
	ck_assert_msg(error == 0, "cannot start %s: %s", launch.argv[0], strerror(error));
	return pid;
}

pid_t start_unconfined(const char *const *argv)
{
	return start(unconfined(argv), STDOUT_FILENO, STDERR_FILENO);
}

pid_t start_exported(const sbx_exec_env *env)
{
	return start(exported(env), STDOUT_FILENO, STDERR_FILENO);
}

int wait_status(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static const char *take_output(int fd)
{
	MUST(lseek(fd, 0, SEEK_SET) == 0);

	const char *text = read_file(format("/dev/fd/%d", fd));

	close(fd);
	return text;
}

static int nameless_file(void)
{
#ifdef __APPLE__
	char name[] = "/tmp/sbx-output.XXXXXX";
	int fd = mkostemp(name, O_CLOEXEC);

	unlink(name);
	return fd;
#else
	return memfd_create("output", MFD_CLOEXEC);
#endif
}

/* Files, unlike pipes, need no draining and no process to close them. */
static struct ran capture(struct launch launch)
{
	int out = nameless_file(), err = nameless_file();

	MUST(out >= 0 && err >= 0);

	int status = wait_status(start(launch, out, err));

	return (struct ran){status, take_output(out), take_output(err), "", NULL};
}

static void release_result(void *result)
{
	sbx_result_free(result);
}

static struct ran run_through_library(const sbx_exec_env *env)
{
	sbx_result *result = NULL;
	sbx_error *err = NULL;

	require_ok(sbx_run(env, &result, &err), &err);
	return (struct ran){sbx_result_status(result), sbx_result_stdout(result, NULL),
			    sbx_result_stderr(result, NULL), "", defer(release_result, result)};
}

struct ran run_env(enum route route, const sbx_exec_env *env)
{
	ck_assert_int_ne(route, UNCONFINED);

	struct ran ran = route == VIA_RUN ? run_through_library(env) : capture(exported(env));

	for (const char *const *warning = sbx_exec_env_warnings(env); *warning; warning++)
		ran.warnings = format("%s%s\n", ran.warnings, *warning);
	return ran;
}

/* A live sandbox leaves its rules to the broker, so the guarantees need testing there too. */
static struct ran run_live(enum route route, const sbx_policy *policy, const char *const *argv)
{
	sbx_spec *spec = make_spec(argv);
	sbx_manager *manager = NULL;
	sbx_sandbox *sandbox = NULL;
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;

	require_ok(sbx_manager_new(policy, &manager, &err), &err);
	require_ok(sbx_sandbox_start(manager, NULL, &sandbox, &err), &err);
	require_ok(sbx_sandbox_transform(sandbox, spec, &env, &err), &err);

	struct ran ran = run_env(route, env);

	sbx_exec_env_free(env);
	sbx_sandbox_free(sandbox);
	sbx_manager_free(manager);
	sbx_spec_free(spec);
	return ran;
}

struct ran run_under(enum route route, const sbx_policy *policy, const char *const *argv)
{
	if (route == UNCONFINED)
		return capture(unconfined(argv));
	if (route == VIA_RUN && getenv("SBX_TEST_LIVE"))
		return run_live(route, policy, argv);

	sbx_spec *spec = make_spec(argv);
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;

	require_ok(try_transform(policy, spec, &env, &err), &err);

	struct ran ran = run_env(route, env);

	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return ran;
}

struct ran run_command(enum route route, const char *policy, const char *const *argv)
{
	sbx_policy *parsed = make_policy(policy);
	struct ran ran = run_under(route, parsed, argv);

	sbx_policy_free(parsed);
	return ran;
}

const char *const *probe_argv(const char *const *call)
{
	size_t count = 0;

	while (call[count])
		count++;

	const char **argv = (const char **)defer(free, calloc(count + 2, sizeof(*argv)));

	argv[0] = built("tests/probe");
	memcpy((void *)(argv + 1), (const void *)call, count * sizeof(*argv));
	return argv;
}

int probe_errno(struct ran ran)
{
	static const char label[] = "errno=";
	const char *report = strstr(ran.out, label);

	/* A probe that never started must not pass for one that was refused. */
	ck_assert_msg(report, "the probe did not report: status %d: %s", ran.status, ran.err);
	return (int)strtol(report + strlen(label), NULL, 10);
}

int attempt(enum route route, const char *policy, const char *const *call)
{
	return probe_errno(run_command(route, policy, probe_argv(call)));
}

/* Asks a command, since the library's word for it is among the things being tested. */
bool namespaces_in_use(void)
{
	const char *const *argv = ARGV("readlink", "/proc/self/ns/mnt");
	struct ran inside = run_command(VIA_RUN, "", argv);

	return inside.status == 0 && strcmp(inside.out, run_command(UNCONFINED, "", argv).out) != 0;
}
