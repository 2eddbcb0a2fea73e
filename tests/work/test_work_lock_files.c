/* SPDX-License-Identifier: MIT */
/* Whether a process lives, as the reader of a lock file asks it. */
#include <signal.h>
#include <unistd.h>

#include "support/network.h"

#define ROUTE ((enum route)_i)

START_TEST(an_outside_process_is_alive_and_gets_no_signal)
{
	const pid_t owner = start_unconfined(ARGV("sleep", "45"));
	/* Only builtins, so that the sandbox gives out no other id than the shell's. */
	const char *script = format("[ $$ != %1$d ] || exit 77; kill -0 %1$d && echo alive; "
				    "kill -KILL %1$d || echo refused",
				    owner);
	const struct ran ran = run_command(ROUTE, "", SHELL(script));

	MUST(kill(owner, SIGTERM) == 0);
	ck_assert_int_eq(wait_status(owner), 128 + SIGTERM);
	if (ran.status == 77)
		skip("the shell has the same id as the process outside");
	ck_assert_str_eq(ran.out, "alive\nrefused\n");
	assert_succeeded(
		run_command(ROUTE, "", SHELL(format("[ $$ = %1$d ] || ! kill -0 %1$d", owner))));
}
END_TEST

/*
 * In a PID namespace of the test's own, processes that live on have the ids up to 21. Under
 * tmp: shared the sandbox's ids start at 1 too.
 */
START_TEST(its_own_process_ends_although_the_host_has_that_id)
{
	if (run_command(UNCONFINED, "", SHELL("unshare -Urpf --mount-proc true")).status != 0)
		skip("cannot make a PID namespace");
	write_file("inner", "sleep 45 & kill -0 $! && echo alive\n"
			    "kill $!; wait; kill -0 $! || echo ended\n"
			    "kill -0 21 && echo outside\n");
	write_file("outer", "i=0; while [ $((i += 1)) -le 20 ]; do sleep 45 & done\n"
			    "for setting in $SBX_TEST_SET; do set -- \"$@\" --set $setting; done\n"
			    "\"$@\" --set tmp=shared -- sh inner\n");

	const struct ran ran = run_command(
		UNCONFINED, "",
		ARGV("unshare", "-Urpf", "--mount-proc", "sh", "outer", built("bin/sbx"), "run"));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "alive\nended\noutside\n");
}
END_TEST

TEST_MAIN(TIMES(an_outside_process_is_alive_and_gets_no_signal, ROUTES),
	  ONCE(its_own_process_ends_although_the_host_has_that_id))
