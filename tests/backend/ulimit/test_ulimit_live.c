/* SPDX-License-Identifier: MIT */
/* Live sandboxes on the back ends that isolate nothing: none, and then ulimit. */
#include <signal.h>
#include <unistd.h>

#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/owned.h"

static const char *const names[] = {"none", "ulimit"};

static sbx_manager *manager_for(int round, const char *more)
{
	return owned_manager(owned_policy(format("backend: %s\n%s", names[round], more)));
}

static sbx_sandbox *start(int round, const char *more)
{
	sbx_sandbox *box;

	OK(sbx_sandbox_start(manager_for(round, more), NULL, &box, &err));
	return defer((void (*)(void *))sbx_sandbox_free, box);
}

START_TEST(a_background_process_outlasts_a_timeout_but_not_the_stop)
{
	const int liveness = make_liveness_fifo();
	sbx_sandbox *box = start(_i, "");
	sbx_spec *spec = make_spec(SHELL(LINGER));

	assert_succeeded(run_in(box, SHELL(HOLD_LIVENESS_FIFO "setsid " LINGER " &")));
	OK(sbx_spec_set_timeout(spec, 100, &err));
	ck_assert_int_eq(run_spec_in(box, spec).status, 124);
	ck_assert(!readable_within(liveness, 0));
	OK(sbx_sandbox_stop(box, &err));
	ck_assert(readable_within(liveness, 0));
}

START_TEST(it_ends_with_its_host)
{
	const int liveness = make_liveness_fifo();
	const pid_t host = fork();

	if (host == 0) {
		run_in(start(_i, ""), SHELL(HOLD_LIVENESS_FIFO "setsid " LINGER " & : >ready"));
		raise(SIGKILL);
	}
	ck_assert_int_eq(raw_status(host), SIGKILL);
	ck_assert(exists("ready") && readable_within(liveness, PATIENCE_MS));
}

START_TEST(each_command_has_the_limits)
{
	ck_assert_str_eq(
		run_in(start(1, "limits: {open_files: 50}"), SHELL("ulimit -n; ulimit -t")).out,
		"50\n300\n");
}

START_TEST(ports_are_refused_by_name)
{
	sbx_sandbox *box;

	FAILS(sbx_sandbox_start(manager_for(_i, "ports: ['0:3000']"), NULL, &box, &err),
	      SBX_EUNSUPPORTED, names[_i], "ports");
	FAILS(sbx_sandbox_grant(start(_i, ""), "ports=0:3000", &err), SBX_EUNSUPPORTED, names[_i],
	      "ports");
}

TEST_MAIN(EACH(a_background_process_outlasts_a_timeout_but_not_the_stop, names),
	  EACH(it_ends_with_its_host, names), ONCE(each_command_has_the_limits),
	  EACH(ports_are_refused_by_name, names))
