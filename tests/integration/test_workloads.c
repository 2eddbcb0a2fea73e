/* SPDX-License-Identifier: MIT */
/* Runs each script in tests/workloads under the default policy. */
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

enum {
	TOOL_MISSING = 77
};

static glob_t scripts;

static const char without_namespaces[] = "workspace: ../again\nlinux: {namespaces: off}";

static bool host_hides_owners(void)
{
	struct stat status;

	MUST(stat("/etc/passwd", &status) == 0);
	return status.st_uid != 0;
}

static bool may_fail_in_namespaces(const char *name)
{
	/* rename(2) cannot cross two bind mounts. */
	if (strcmp(name, "fs-rename-from-tmp.sh") == 0)
		return true;
	/* A user namespace shows every other owner as 65534. */
	return strcmp(name, "user-identity.sh") == 0 && getuid() != 0;
}

static void assert_no_false_alarm(const char *name, const sbx_result *result)
{
	bool routine_allowed = strcmp(name, "sh-ordinary-errors.sh") != 0;

	for (size_t i = 0; sbx_result_denial(result, i); i++) {
		const sbx_denial *denial = sbx_result_denial(result, i);

		ck_assert_msg(routine_allowed && sbx_denial_routine(denial), "%s: denial: %s %s",
			      name, sbx_op_name(sbx_denial_op(denial)), sbx_denial_target(denial));
	}
}

START_TEST(workload_passes)
{
	const char *name = scripts.gl_pathv[_i];
	const char *script = built(format("tests/workloads/%s", name));
	struct ran ran = run_command(VIA_RUN, "", ARGV(script));

	if (ran.status == TOOL_MISSING && !in_ci())
		skip("%s needs a tool that this user does not have", name);
	if (strstr(ran.err, "/etc/passwd appears to belong") && host_hides_owners())
		skip("%s fails unconfined too: the tests are in a user namespace", name);
	if (ran.status != 0 && may_fail_in_namespaces(name) && namespaces_in_use()) {
		if (has_test_setting("linux.landlock_abi=0"))
			skip("%s fails in namespaces, and without Landlock they are needed", name);
		make_dir("../again");
		ran = run_command(VIA_RUN, without_namespaces, ARGV(script));
	}
	ck_assert_msg(ran.status == 0, "%s: status %d: %.2000s", name, ran.status, ran.err);
	assert_no_false_alarm(name, ran.result);
}

int main(void)
{
	if (chdir(built("tests/workloads")) < 0 || glob("*.sh", 0, NULL, &scripts) != 0)
		return 1;
	return run_tests(&TIMES(workload_passes, scripts.gl_pathc), 1);
}
