/* SPDX-License-Identifier: MIT */
/* Runs each script in tests/workloads under the default policy, for a user with a furnished home.
 */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/home.h"
#include "support/support.h"
#include "support/talk.h"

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

enum place {
	APART,
	AT_HOME,
	IN_TMP,
	PLACES
};

static void remove_tree(void *path)
{
	run_command(UNCONFINED, "",
		    ARGV("/bin/sh", "-c", "chmod -R u+rwx \"$0\"; rm -rf \"$0\"", path));
}

static bool needs_empty_workspace(const char *name)
{
	return strcmp(name, "fs-no-phantom-files.sh") == 0 ||
	       strcmp(name, "git-init-commit.sh") == 0;
}

/* Gives the workspace. What is left in TMPDIR goes with the scratch folder. */
static const char *move_in(const char *name, enum place place)
{
	char *folder = format("/tmp/sbx-test.XXXXXX");

	/* Where cargo is rustup's, its toolchains stay in the real home folder. */
	if (getenv("HOME"))
		MUST(setenv("RUSTUP_HOME", format("%s/.rustup", getenv("HOME")), 0) == 0);
	set_home(place == AT_HOME ? "ws" : "home");
	if (place != AT_HOME || !needs_empty_workspace(name))
		furnish(SECRETS, false);
	make_dir(scratch("tmp"));
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	if (place != IN_TMP)
		return scratch("ws");
	MUST(mkdtemp(folder) != NULL);
	return defer(remove_tree, folder);
}

START_TEST(workload_passes)
{
	const char *name = scripts.gl_pathv[(size_t)_i % scripts.gl_pathc];
	const char *script = built(format("tests/workloads/%s", name));
	struct ran ran = run_command(
		VIA_RUN,
		format("workspace: %s", move_in(name, (enum place)((size_t)_i / scripts.gl_pathc))),
		ARGV(script));

	if (ran.status == TOOL_MISSING && !in_ci())
		skip("%s needs a tool that this user does not have", name);
	if ((strstr(ran.err, "/etc/passwd appears to belong") ||
	     strstr(ran.err, "Bad owner or permissions on /etc/ssh/") ||
	     (strcmp(name, "py-setuid-refused.sh") == 0 && strstr(ran.err, "Invalid argument"))) &&
	    host_hides_owners())
		skip("%s fails unconfined too: the tests are in a user namespace", name);
	if (ran.status != 0 && strcmp(name, "py-udp-closed-port.sh") == 0)
		need_datagrams();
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
	const char *one_place = getenv("SBX_TEST_ONE_PLACE");
	const size_t places = (one_place && *one_place) || test_stride() > 1 ? 1 : PLACES;

	if (chdir(built("tests/workloads")) < 0 || glob("*.sh", 0, NULL, &scripts) != 0)
		return 1;
	return run_tests(&TIMES(workload_passes, scripts.gl_pathc * places), 1);
}
