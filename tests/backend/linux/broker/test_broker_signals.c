/* SPDX-License-Identifier: MIT */
/* A signal does to a watched call what it does to any other, and debuggers still work. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support/effects.h"
#include "support/talk.h"

/* The first has reads watched too, and the second has the broker write. */
static const char *const policies[] = {"deny: [.env]", "protect: [absent]", "denials: infer"};

#define EACH_POLICY(body, table) TIMES(body, COUNT(table) * COUNT(policies))
#define POLICY (write_file(".env", "secret"), policies[_i % COUNT(policies)])
#define ROW(table) ((table)[_i / COUNT(policies)])

static const char *const quick_calls[] = {"files", "unix", "tcp", "send", "exec"};

START_TEST(call_that_does_not_block_is_never_interrupted)
{
	assert_works(POLICY, ARGV("storm", ROW(quick_calls)));
}

START_TEST(queued_signals_keep_their_order_and_values)
{
	assert_works(POLICY, ARGV("queue-signals"));
}

static const char *const blocking_calls[] = {"fifo-read", "fifo-write", "connect", "stream",
					     "datagram"};

START_TEST(call_that_blocks_is_interrupted)
{
	if (strcmp(ROW(blocking_calls), "datagram") == 0)
		need_datagrams();
	assert_works(POLICY, ARGV("interrupt", ROW(blocking_calls)));
}

static const char *const sleeps[] = {"epoll", "epoll-mask", "sigwait", "socket-timeout",
				     "write", "writev",	    "sendmsg", "recv"};

START_TEST(ignored_signal_ends_no_call)
{
	assert_works("", ARGV("wake", sleeps[_i], "ignored"));
}

START_TEST(handled_signal_ends_the_call_after_ignored_ones)
{
	assert_works("", ARGV("wake", sleeps[_i], "handled"));
}

START_TEST(ignored_signal_at_a_handlers_return_resumes_no_call)
{
	assert_works("", ARGV("wake", sleeps[_i], "both"));
}

START_TEST(parent_sees_its_child_stop_and_continue)
{
	assert_works(POLICY, ARGV("stop-and-continue"));
}

static const char *const attachments[] = {"traceme", "attach", "seize", "thread"};

START_TEST(debugger_can_attach)
{
	assert_works("", ARGV("debug", attachments[_i]));
}

/* From now on the call fails if its second argument has all of the bits. */
static void fail_call(unsigned int call, unsigned int bits, unsigned int error)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		   &(struct sock_fprog){COUNT(steps), steps}) == 0);
}

/* Before Linux 5.19 a signal interrupts a call even after the helper has received it. */
START_TEST(older_kernel_interrupts_only_the_call_that_blocks)
{
	const unsigned int wait_killable = 1 << 5;

	fail_call(SYS_seccomp, wait_killable, EINVAL);
	write_file(".env", "secret");
	assert_works("deny: [.env]", ARGV("storm", "exec"));
	assert_works("deny: [.env]", ARGV("interrupt", "fifo-write"));
}

static bool ptrace_is_forbidden;

/* LeakSanitizer asks this at exit, and its search needs ptrace(). */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
	return ptrace_is_forbidden;
}

START_TEST(host_that_forbids_ptrace_still_runs_and_confines)
{
	ptrace_is_forbidden = true;
	fail_call(SYS_ptrace, 0, EPERM);
	assert_works("", ARGV("under-signals"));
	assert_blocked(VIA_RUN, "", ARGV("create", "../outside/new"));
}

TEST_MAIN(EACH_POLICY(call_that_does_not_block_is_never_interrupted, quick_calls),
	  EACH(queued_signals_keep_their_order_and_values, policies),
	  EACH_POLICY(call_that_blocks_is_interrupted, blocking_calls),
	  EACH(ignored_signal_ends_no_call, sleeps),
	  EACH(handled_signal_ends_the_call_after_ignored_ones, sleeps),
	  EACH(ignored_signal_at_a_handlers_return_resumes_no_call, sleeps),
	  EACH(parent_sees_its_child_stop_and_continue, policies),
	  EACH(debugger_can_attach, attachments),
	  ONCE(older_kernel_interrupts_only_the_call_that_blocks),
	  ONCE(host_that_forbids_ptrace_still_runs_and_confines))
