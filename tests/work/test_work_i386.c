/* SPDX-License-Identifier: MIT */
/* 32-bit x86 programs work, and have the same guarantees: other tests pass with a 32-bit probe. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/server.h"

static void use_narrow_probe(void)
{
#ifndef __x86_64__
	skip("this host is not x86-64");
#endif
	MUST(setenv("SBX_TEST_32_BIT", "1", 1) == 0);
	if (!exists(built("tests/probe")) && !in_ci())
		skip("this host has no 32-bit C library");
}

static const struct sample {
	const char *program, *test;
	int stride;
} samples[] = {
	{"guarantee_write", NULL, 7},
	{"guarantee_read", NULL, 7},
	{"guarantee_network", NULL, 5},
	{"guarantee_sockets", NULL, 5},
	{"guarantee_process", NULL, 3},
	{"guarantee_core", NULL, 3},
	{"broker_calls", NULL, 3},
	{"broker_process", NULL, 3},
	{"broker_signals", "call_that_does_not_block_is_never_interrupted", 3},
	{"broker_signals", "call_that_blocks_is_interrupted", 3},
	{"broker_signals", "ignored_signal_ends_no_call", 1},
	{"work_openat2", "results_are_the_kernels", 3},
};

START_TEST(other_tests_pass)
{
	const struct sample *sample = &samples[_i];
	struct ran ran;

	use_narrow_probe();
	MUST(setenv("SBX_TEST_STRIDE", format("%d", sample->stride * test_stride()), 1) == 0);
	MUST((sample->test ? setenv("CK_RUN_CASE", sample->test, 1) : unsetenv("CK_RUN_CASE")) ==
	     0);
	ran = run_command(UNCONFINED, "",
			  ARGV(built(format("tests/bin/test_%s", sample->program))));
	ck_assert_msg(ran.status == 0 && !strstr(ran.out, ": 0 passed"), "%.2000s", ran.out);
}

static probe_call forms[] = {{"i386-file"}, {"i386-queue"}, {"wake", "writev", "handled"}};

START_TEST(calls_behave_as_outside)
{
	use_narrow_probe();
	control(forms[_i]);
	assert_succeeded(run_command(VIA_RUN, "deny: ['**/*.key']", probe_argv(forms[_i])));
}

START_TEST(no_flag_takes_a_message_past_the_broker)
{
	const struct server server = unix_server("../outside/socket", SOCK_DGRAM);

	use_narrow_probe();
	ck_assert_int_ne(attempt(VIA_RUN, "", ARGV("i386-unrouted", server.address)), 0);
	ck_assert(!readable_within(server.fd, 0));
	control(ARGV("i386-unrouted", server.address));
	ck_assert(readable_within(server.fd, PATIENCE_MS));
}

START_TEST(changing_a_socketcall_meanwhile_gains_nothing)
{
	use_narrow_probe();
	assert_succeeded(
		run_command(VIA_RUN, "linux: {namespaces: off}", probe_argv(ARGV("i386-race"))));
}

TEST_MAIN(EACH(other_tests_pass, samples), EACH(calls_behave_as_outside, forms),
	  ONCE(no_flag_takes_a_message_past_the_broker),
	  ONCE(changing_a_socketcall_meanwhile_gains_nothing))
