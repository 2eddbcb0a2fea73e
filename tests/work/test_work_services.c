/* SPDX-License-Identifier: MIT */
/* examples/services.c, as a user would run it. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "support/home.h"
#include "support/network.h"

/* In namespaces of the test's own, whatever is in these places is the example's. */
static const char *list_traces(void)
{
	return run_command(UNCONFINED, "",
			   SHELL("find .. /dev/shm -path ../etc -prune -o -print | sort; "
				 "cat /proc/sysvipc/*; "
				 "awk '$4 == \"0A\"' /proc/net/tcp*; cat /proc/net/unix"))
		.out;
}

START_TEST(postgresql_and_node_serve_a_page_and_leave_nothing)
{
	if (geteuid() == 0)
		skip("PostgreSQL refuses to run as root");
	need_program("node");
	need_program("psql");
	enter_private_network();
	MUST(unshare(CLONE_NEWIPC) == 0 && mount("none", "/dev/shm", "tmpfs", 0, NULL) == 0);
	/* So a process that is left becomes a child of the test. */
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	set_home("home");
	MUST(setenv("LD_LIBRARY_PATH", built("lib"), 1) == 0);
	const char *before = list_traces();
	const struct ran ran =
		run_command(UNCONFINED, "",
			    ARGV("sh", "-c", "exec \"$0\" $SBX_TEST_SET", built("tests/services")));
	pid_t child;

	assert_succeeded(ran);
	ck_assert_str_eq(ran.err, "");
	assert_contains(ran.out, "INSERT 0 2\n== test\npassed\n== http://127.0.0.1:");
	assert_contains(ran.out, "/\nfirst note\nsecond note\n");
	while ((child = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
		;
	ck_assert_msg(child < 0 && errno == ECHILD, "a process is left");
	ck_assert_str_eq(list_traces(), before);
}

TEST_MAIN(ONCE(postgresql_and_node_serve_a_page_and_leave_nothing))
