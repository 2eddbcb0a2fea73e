/* SPDX-License-Identifier: MIT */
/* Making libsbx objects and running commands, for tests in which those steps must succeed. */
#ifndef TESTS_SANDBOX_H
#define TESTS_SANDBOX_H

#include <sbx.h>
#include <sys/types.h>

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(script) ARGV("/bin/sh", "-c", (script))

/*
 * Fails the test with the error's message unless code is 0: require_ok(sbx_f(x, &err), &err).
 * SBX_EUNSUPPORTED skips it instead if the lane expects that refusal: SBX_TEST_REFUSALS lists
 * words from each such message, separated by "|".
 */
void require_ok(int code, sbx_error **err);
bool in_ci(void);

/*
 * The caller frees these. A policy is YAML, and "" is the default one. The space-separated
 * KEY=VALUE settings in SBX_TEST_SET are added, so that the suite can try any back end.
 */
sbx_policy *make_policy(const char *text);
sbx_manager *make_manager(const char *policy);
sbx_spec *make_spec(const char *const *argv);
sbx_exec_env *make_env(const char *policy, const sbx_spec *spec);
/* Whether SBX_TEST_SET holds the text, and whether it names an image. */
bool has_test_setting(const char *text);
bool namespaces_in_use(void);
bool in_containers(void);
/* For a policy that make_policy() did not make. */
void add_test_settings(sbx_policy *policy);
/* Returns the first error of sbx_manager_new() and sbx_transform(). */
int try_transform(const sbx_policy *policy, const sbx_spec *spec, sbx_exec_env **env,
		  sbx_error **err);

enum route {
	VIA_RUN,   /* sbx_run() */
	VIA_SPAWN, /* posix_spawn() of the exported ExecEnv */
	UNCONFINED,
};

/* TIMES(test, ROUTES) makes _i each confined route in turn. */
enum {
	ROUTES = UNCONFINED
};

/* Its contents last until the test ends. */
struct ran {
	int status; /* as a shell would say it */
	const char *out;
	const char *err;
	const char *warnings;	  /* the ExecEnv's, one a line */
	const sbx_result *result; /* NULL but for VIA_RUN */
};

struct ran run_command(enum route route, const char *policy, const char *const *argv);
/* The same for a policy that text cannot express, and for an ExecEnv. */
struct ran run_under(enum route route, const sbx_policy *policy, const char *const *argv);
struct ran run_env(enum route route, const sbx_exec_env *env);

#define assert_succeeded(expression)                                                               \
	do {                                                                                       \
		struct ran ran_ = (expression);                                                    \
		ck_assert_msg(ran_.status == 0, "status %d: %s", ran_.status, ran_.err);           \
	} while (0)

/* Start a process on the test's own streams, and wait for its status as a shell would say it. */
pid_t start_unconfined(const char *const *argv);
pid_t start_exported(const sbx_exec_env *env);
int wait_status(pid_t pid);

/* Runs the probe, as in attempt(route, "", ARGV("mkdir", "x")), and returns its errno or 0. */
int attempt(enum route route, const char *policy, const char *const *call);
/* The probe's whole command line, and the errno in its output. */
const char *const *probe_argv(const char *const *call);
int probe_errno(struct ran ran);

#endif
