/* SPDX-License-Identifier: MIT */
/* Awkward hosts, imitated by a seccomp filter on the test's own process. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"

static const char *const guarantees[] = {"write",   "metadata", "protect", "read",
					 "network", "sockets",	"process", "cleanup"};

/* Gives a call a verdict if its second argument has all of the bits. Filters stack. */
static long add_filter_if(unsigned int call, unsigned int bits, unsigned int verdict,
			  unsigned int flags)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		       &(struct sock_fprog){COUNT(steps), steps});
}

static long add_filter(unsigned int call, unsigned int verdict, unsigned int flags)
{
	return add_filter_if(call, 0, verdict, flags);
}

/* As WSL2 does with mirrored networking. Nothing here makes the call that it listens for. */
static void take_the_listener(void)
{
	if (add_filter(SYS_vhangup, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER) < 0)
		skip("cannot hold a seccomp listener: %s", strerror(errno));
}

static void release_policy(void *policy)
{
	sbx_policy_free(policy);
}

/* Whatever SBX_TEST_SET says of them. */
static sbx_policy *without_namespaces(const char *text)
{
	sbx_policy *policy = defer(release_policy, make_policy(text));

	OK(sbx_policy_set(policy, "linux.namespaces", "off", &err));
	return policy;
}

/* Fails where require_ok() would skip. */
static sbx_exec_env *must_transform(const sbx_policy *policy)
{
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;
	int code = try_transform(policy, owned_spec(SHELL("echo ran >file")), &env, &err);

	ck_assert_msg(code == 0, "%s", sbx_error_message(err));
	return env;
}

/* Returns what was waived, one a line. */
static const char *assert_runs(const sbx_policy *policy)
{
	sbx_exec_env *env = must_transform(policy);
	struct ran ran = run_env(VIA_RUN, env);

	sbx_exec_env_free(env);
	assert_succeeded(ran);
	MUST(unlink("file") == 0);
	return as_lines(sbx_result_waived(ran.result));
}

/* The control. It skips the test on a host that lacks more than what the test takes away. */
static void need_broker(void)
{
	if (has_test_setting("linux.landlock_abi=0"))
		skip("with no Landlock, there is no sandbox without namespaces");
	assert_succeeded(run_under(VIA_RUN, without_namespaces(""), ARGV("true")));
}

static void assert_explains(const char *refusal)
{
	assert_contains(refusal, "metadata");
	assert_contains(refusal, "listener");
	assert_contains(refusal, "external-sandbox");
}

START_TEST(lack_of_a_listener_is_refused_and_can_be_waived)
{
	sbx_policy *policy = without_namespaces("");
	sbx_exec_env *env = NULL;
	sbx_error *refusal = NULL;

	need_broker();
	take_the_listener();
	ck_assert_int_eq(try_transform(policy, owned_spec(ARGV("true")), &env, &refusal),
			 SBX_EUNSUPPORTED);
	assert_explains(sbx_error_message(refusal));
	for (size_t i = 0; i < COUNT(guarantees); i++)
		if (strstr(sbx_error_message(refusal), guarantees[i]))
			OK(sbx_policy_set(policy, "waive", guarantees[i], &err));
	sbx_error_free(refusal);
	assert_contains(assert_runs(policy), "metadata\n");
}

START_TEST(external_sandbox_needs_no_listener)
{
	take_the_listener();
	assert_runs(without_namespaces("mode: external-sandbox"));
}

START_TEST(nested_run_can_rely_on_the_outer_one)
{
	const char *script = "\"$0\" run --set mode=external-sandbox -- "
			     "sh -c 'echo ran >file; echo out >../outside/file; :'";

	assert_succeeded(run_command(VIA_RUN, "", ARGV("/bin/sh", "-c", script, built("bin/sbx"))));
	ck_assert(exists("file") && !exists("../outside/file"));
}

/* On Ubuntu 24.04 the namespaces are made, and AppArmor then refuses to mount in them. */
START_TEST(host_that_refuses_mounts_needs_no_waiver)
{
	static const unsigned int calls[] = {SYS_mount,	    SYS_umount2,      SYS_pivot_root,
					     SYS_open_tree, SYS_move_mount,   SYS_fsopen,
					     SYS_fsmount,   SYS_mount_setattr};

	need_broker();
	for (size_t i = 0; i < COUNT(calls); i++)
		MUST(add_filter(calls[i], SECCOMP_RET_ERRNO | EACCES, 0) == 0);
	MUST(mount("none", "absent", "tmpfs", 0, NULL) < 0 && errno == EACCES);
	write_file(".git/config", "[core]\n");
	ck_assert_str_eq(assert_runs(defer(release_policy, make_policy(""))), "");
	assert_blocked(VIA_RUN, "", ARGV("append", ".git/config"));
	assert_blocked(VIA_SPAWN, "", ARGV("chmod", "0700", "../outside"));
}

static bool kernel_is_before(long major, long minor)
{
	char *rest;
	long found = strtol(read_file("/proc/sys/kernel/osrelease"), &rest, 10);

	return found < major || (found == major && strtol(rest + 1, NULL, 10) < minor);
}

/* A signal can take a caller away after the broker has acted. */
START_TEST(interrupted_call_is_not_made_twice)
{
	need_broker();
	if (kernel_is_before(5, 19))
		skip("this kernel can drop an answer unnoticed, as sbx-seccomp(7) says");
	assert_succeeded(
		run_under(VIA_RUN, without_namespaces(""), probe_argv(ARGV("under-signals"))));
}
END_TEST

/* Gives the supervisor, stopped, and in *out the command's standard output. */
static pid_t start_traced(const sbx_exec_env *env, int *out)
{
	const char *const *argv, *const *envp;
	int ends[2];
	pid_t pid;

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	MUST(pipe(ends) == 0);
	pid = fork();
	MUST(pid >= 0);
	if (pid == 0) {
		/* A command that it traced could handle no signal while we hold it. */
		if (dup2(ends[1], STDOUT_FILENO) >= 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 &&
		    add_filter(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM, 0) == 0)
			execve(argv[0], (char *const *)argv, (char *const *)envp);
		_exit(1);
	}
	close(ends[1]);
	*out = ends[0];
	MUST(waitpid(pid, NULL, 0) == pid);
	MUST(ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL) == 0);
	return pid;
}

static bool changes_a_name(const struct __ptrace_syscall_info *call)
{
	return call->entry.nr == SYS_mkdirat || call->entry.nr == SYS_unlinkat ||
	       call->entry.nr == SYS_renameat || call->entry.nr == SYS_renameat2 ||
	       (call->entry.nr == SYS_openat && call->entry.args[2] & O_EXCL);
}

/*
 * Before Linux 5.19 a caller never sleeps through a signal. Each time that the broker has acted,
 * we hold it until the caller has handled one, so that every answer comes too late.
 */
START_TEST(missed_answer_is_given_again)
{
	const unsigned int wait_killable = 1 << 5;
	struct __ptrace_syscall_info call = {0};
	int out, status = 0, pass_on = 0, missed = 0;
	sbx_exec_env *env = NULL;
	pid_t supervisor, caller = 0;
	bool acting = false;

	need_broker();
	MUST(add_filter_if(SYS_seccomp, wait_killable, SECCOMP_RET_ERRNO | EINVAL, 0) == 0);
	OK(try_transform(without_namespaces(""), owned_spec(probe_argv(ARGV("await-signals"))),
			 &env, &err));
	supervisor = start_traced(env, &out);
	sbx_exec_env_free(env);
	while (ptrace(PTRACE_SYSCALL, supervisor, 0, pass_on) == 0 &&
	       waitpid(supervisor, &status, 0) == supervisor && WIFSTOPPED(status)) {
		pass_on = WSTOPSIG(status) == (SIGTRAP | 0x80) ? 0 : WSTOPSIG(status);
		MUST(ptrace(PTRACE_GET_SYSCALL_INFO, supervisor, sizeof(call), &call) > 0);
		if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
			acting = changes_a_name(&call);
		if (call.op != PTRACE_SYSCALL_INFO_EXIT || !acting || call.exit.is_error)
			continue;
		caller = caller ? caller : (pid_t)strtol(read_through(out, "\n"), NULL, 10);
		MUST(caller > 1 && kill(caller, SIGALRM) == 0);
		read_through(out, "!");
		missed++;
	}
	assert_contains(read_to_end(out), "errno=0");
	ck_assert_int_eq(missed, 5);
}
END_TEST

TEST_MAIN(ONCE(lack_of_a_listener_is_refused_and_can_be_waived),
	  ONCE(external_sandbox_needs_no_listener), ONCE(nested_run_can_rely_on_the_outer_one),
	  ONCE(host_that_refuses_mounts_needs_no_waiver), ONCE(interrupted_call_is_not_made_twice),
	  ONCE(missed_answer_is_given_again))
