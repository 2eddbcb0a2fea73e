/* SPDX-License-Identifier: MIT */
/* The guarantee `cleanup`, tried on a detached daemon that ignores polite signals. */
#include <signal.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"

enum {
	GLANCE_MS = 200
};

#define POLICY "limits: {kill_delay: 100ms}"
/* Seatbelt only tries: it ends a daemon that stays in the command's group. */
#ifdef __APPLE__
#define DETACH ""
#else
#define DETACH "setsid "
#endif
#define START_DAEMON "(" DETACH "sh daemon 2>/dev/null &) | read -r _"
#define LEAVES_DAEMON SHELL(START_DAEMON)
#define STAYS_WITH_DAEMON SHELL(START_DAEMON "; " AWAIT_GO)

static int liveness;

static void prepare(void)
{
	write_file("daemon", "trap '' TERM HUP INT PIPE;  " HOLD_LIVENESS_FIFO
			     "touch ready; echo; exec >/dev/null; " AWAIT_GO);
	liveness = make_liveness_fifo();
}

/* Leaves nothing running, whatever the answer. */
static bool daemon_outlives(int milliseconds)
{
	await_path("ready");

	bool outlived = !readable_within(liveness, milliseconds);

	write_file("go", "");
	ck_assert(readable_within(liveness, PATIENCE_MS));
	return outlived;
}

static const sbx_exec_env *confine(const char *const *argv, int64_t timeout_ms)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_set_timeout(spec, timeout_ms, &err));
	return owned_env(POLICY, spec);
}

static void stop_process(pid_t pid, int signal_number)
{
	await_path("ready");
	MUST(kill(pid, signal_number) == 0);
	wait_status(pid);
}

START_TEST(control_daemon_outlives_an_exit)
{
	prepare();
	assert_succeeded(run_command(UNCONFINED, "", LEAVES_DAEMON));
	ck_assert(daemon_outlives(GLANCE_MS));
}

START_TEST(control_daemon_outlives_a_kill)
{
	prepare();
	stop_process(start_unconfined(STAYS_WITH_DAEMON), SIGKILL);
	ck_assert(daemon_outlives(GLANCE_MS));
}

START_TEST(nothing_outlives_an_exit)
{
	prepare();
	assert_succeeded(run_env(ROUTE, confine(LEAVES_DAEMON, 0)));
	ck_assert(!daemon_outlives(0));
}

START_TEST(nothing_outlives_a_timeout)
{
	prepare();
	ck_assert_int_eq(run_env(ROUTE, confine(STAYS_WITH_DAEMON, 1500)).status, 124);
	ck_assert(!daemon_outlives(0));
}

START_TEST(nothing_outlives_a_cancellation)
{
	prepare();

	sbx_process *process = owned_spawn(POLICY, owned_spec(STAYS_WITH_DAEMON));

	await_path("ready");
	OK(sbx_process_cancel(process, &err));
	owned_wait(process);
	ck_assert(!daemon_outlives(0));
}

/* How a host that did its own spawning cancels. */
static const int stop_signals[] = {SIGTERM, SIGKILL};

START_TEST(nothing_outlives_a_signal_to_the_exported_command)
{
	prepare();
	stop_process(start_exported(confine(STAYS_WITH_DAEMON, 0)), stop_signals[_i]);
	ck_assert(!daemon_outlives(PATIENCE_MS));
}

START_TEST(nothing_outlives_the_host)
{
	prepare();

	const sbx_exec_env *env = confine(STAYS_WITH_DAEMON, 0);
	pid_t host = fork();

	MUST(host >= 0);
	if (host == 0)
		_exit(run_env(ROUTE, env).status);
	stop_process(host, SIGKILL);
	ck_assert(!daemon_outlives(PATIENCE_MS));
}

TEST_MAIN(ONCE(control_daemon_outlives_an_exit), ONCE(control_daemon_outlives_a_kill),
	  EACH_ROUTE(nothing_outlives_an_exit), EACH_ROUTE(nothing_outlives_a_timeout),
	  ONCE(nothing_outlives_a_cancellation),
	  EACH(nothing_outlives_a_signal_to_the_exported_command, stop_signals),
	  EACH_ROUTE(nothing_outlives_the_host))
