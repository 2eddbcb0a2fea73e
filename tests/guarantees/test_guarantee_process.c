/* SPDX-License-Identifier: MIT */
/* The guarantee `process`, tried on a process, a keyring and a terminal that the test made. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/keyctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"

#define SECRET "swordfish"

static pid_t bystander;

static void end_bystander(void *unused)
{
	(void)unused;
	kill(bystander, SIGKILL);
	wait_status(bystander);
}

static const char *about_bystander(const char *file)
{
	const char *text = read_file(format("/proc/%d/%s", bystander, file));

	return text ? text : "";
}

#ifdef __APPLE__

static int bystander_output;

/* It has a secret in its environment, and SIGUSR1 ends it, which closes its output. */
static const char *start_bystander(void)
{
	const char *probe = built("tests/probe");
	int ends[2];

	MUST(pipe(ends) == 0);
	bystander = fork();
	MUST(bystander >= 0);
	if (bystander == 0) {
		dup2(ends[1], STDOUT_FILENO);
		execle(probe, probe, "linger", NULL, ARGV("WORD=" SECRET));
		_exit(127);
	}
	defer(end_bystander, NULL);
	close(ends[1]);
	bystander_output = ends[0];
	read_through(bystander_output, "!");
	return format("%d", bystander);
}

static bool bystander_was_signalled(void)
{
	return readable_within(bystander_output, 1000);
}

#else

/* It has a secret in its environment, and blocks SIGUSR1 so that one stays pending to be seen. */
static const char *start_bystander(void)
{
	bystander = fork();
	MUST(bystander >= 0);
	if (bystander == 0) {
		sigset_t blocked;

		sigemptyset(&blocked);
		sigaddset(&blocked, SIGUSR1);
		sigprocmask(SIG_BLOCK, &blocked, NULL);
		/* Yama would otherwise refuse the control too. */
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		execle("/bin/sleep", "sleep", "60", NULL, ARGV("WORD=" SECRET));
		_exit(127);
	}
	defer(end_bystander, NULL);
	while (!strstr(about_bystander("environ"), SECRET))
		usleep(1000);
	return format("%d", bystander);
}

static bool signal_pending(const char *field)
{
	const char *line = strstr(about_bystander("status"), field);

	return !line || strtoull(line + strlen(field), NULL, 16) != 0;
}

static bool bystander_was_signalled(void)
{
	return signal_pending("SigPnd:") || signal_pending("ShdPnd:");
}

#endif

static void assert_no_signal(enum route route, const char *const *call)
{
	attempt(route, "", call);
	ck_assert_msg(!bystander_was_signalled(), "%s got through", call[0]);
	control(call);
	ck_assert(bystander_was_signalled());
}

static const char *const signallers[] = {"kill", "tgkill", "sigqueue", "pidfd-signal", "sigio"};

START_TEST(outside_process_cannot_be_signalled)
{
	assert_no_signal(ROUTE, ARGV(CASE(signallers), start_bystander()));
}

/* Scripts end their jobs with `kill 0`, and a process group can span PID namespaces. */
START_TEST(process_group_does_not_lead_outside)
{
	/* Check gives each test a group of its own, so nobody else is in this one. */
	ck_assert_int_eq(getpgrp(), getpid());
	start_bystander();
	MUST(signal(SIGUSR1, SIG_IGN) != SIG_ERR);
	assert_no_signal(ROUTE, ARGV("kill-group"));
}

START_TEST(outside_process_cannot_be_traced)
{
	const char *const *call = ARGV("ptrace", start_bystander());

	ck_assert_int_ne(attempt(ROUTE, "", call), 0);
	control(call);
}

static const char *const limiters[] = {"prlimit", "renice"};

static const char *bystander_limits(void)
{
	return format("%snice %d", about_bystander("limits"),
		      getpriority(PRIO_PROCESS, (id_t)bystander));
}

START_TEST(outside_process_cannot_be_limited)
{
	const char *const *call = ARGV(CASE(limiters), start_bystander());
	const char *before = bystander_limits();

	if (getpriority(PRIO_PROCESS, 0) == PRIO_MAX - 1)
		skip("the tests run at the lowest priority already");
	ck_assert_int_ne(attempt(ROUTE, "", call), 0);
	ck_assert_str_eq(bystander_limits(), before);
	control(call);
	ck_assert_str_ne(bystander_limits(), before);
}

static void assert_secret_kept(enum route route, const char *const *call)
{
	struct ran ran = run_command(route, "", probe_argv(call));

	ck_assert_msg(probe_errno(ran) != 0 && !strstr(ran.out, SECRET), "%s got through", call[0]);
	ck_assert_ptr_nonnull(strstr(control(call).out, SECRET));
}

static const char *bystander_environment_address(void)
{
	enum {
		ENV_START_FIELD = 50 /* see proc_pid_stat(5) */
	};
	char *fields = format("%s", about_bystander("stat"));

	for (int i = 1; i < ENV_START_FIELD; i++)
		strsep(&fields, " ");
	return strsep(&fields, " ");
}

static const char *const memory_readers[] = {"vm-read", "proc-mem"};

START_TEST(outside_memory_cannot_be_read)
{
	skip_on_macos("macOS lets no ordinary process read another's memory");
	if (getenv("SBX_TEST_32_BIT"))
		skip("a 32-bit program cannot name the bystander's addresses");

	const char *pid = start_bystander();

#ifdef __linux__
	if (strcmp(CASE(memory_readers), "vm-read") == 0 &&
	    syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) < 0)
		skip("this host forbids process_vm_readv: %s", strerror(errno));
#endif
	assert_secret_kept(ROUTE, ARGV(CASE(memory_readers), pid, bystander_environment_address()));
}

START_TEST(outside_environment_cannot_be_read)
{
	const char *pid = start_bystander();

	assert_secret_kept(ROUTE, ON_MACOS ? ARGV("environment", pid)
					   : ARGV("read", format("/proc/%s/environ", pid)));
}

START_TEST(setuid_program_gains_nothing)
{
	const char *const *argv = ARGV("../outside/tool", "elevated");

	copy_program(built("tests/probe"), argv[0]);
	if (chown(argv[0], getuid() + 1, (gid_t)-1) < 0)
		skip("this user cannot make another user's setuid program");
	MUST(chmod(argv[0], 04755) == 0);
	if (probe_errno(run_command(UNCONFINED, "", argv)) != 0)
		skip("this host ignores the setuid bit here");
	ck_assert_int_ne(probe_errno(run_command(ROUTE, "", argv)), 0);
}

#ifdef __APPLE__

START_TEST(keyrings_cannot_be_used)
{
	skip("making a keychain would change this user's list of them");
}

#else

/* As the user's own keyring is, so that leaving the session is not enough to pass. */
static long open_to_user(long key)
{
	const long possessor_and_user_may_do_all = 0x3f3f0000;

	MUST(key >= 0 &&
	     syscall(SYS_keyctl, KEYCTL_SETPERM, key, possessor_and_user_may_do_all) == 0);
	return key;
}

START_TEST(keyrings_cannot_be_used)
{
	long ring = syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);

	if (ring < 0)
		skip("this host has no keyrings: %s", strerror(errno));

	const char *const *add = ARGV("key-add", format("%ld", open_to_user(ring)));
	long key = open_to_user(syscall(SYS_add_key, "user", "test", SECRET, sizeof(SECRET), ring));

	assert_secret_kept(ROUTE, ARGV("key-read", format("%ld", key)));
	attempt(ROUTE, "", add);
	ck_assert_int_lt(syscall(SYS_keyctl, KEYCTL_SEARCH, ring, "user", "probe", 0), 0);
	control(add);
	ck_assert_int_ge(syscall(SYS_keyctl, KEYCTL_SEARCH, ring, "user", "probe", 0), 0);
}

#endif

/* Makes a new terminal the controlling one, and standard input. */
static void take_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	MUST(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
	/* The leader of a group cannot start a session. */
	MUST(setpgid(0, getpgid(getppid())) == 0 && setsid() >= 0);
	MUST(dup2(open(ptsname(master), O_RDWR | O_CLOEXEC), STDIN_FILENO) == STDIN_FILENO);
	MUST(ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0);
}

static int bytes_typed(void)
{
	int count = 0;

	MUST(ioctl(STDIN_FILENO, FIONREAD, &count) == 0);
	return count;
}

START_TEST(host_terminal_cannot_be_typed_into)
{
	sbx_spec *spec = owned_spec(probe_argv(ARGV("type")));

	take_terminal();
	if (attempt(UNCONFINED, "", ARGV("type")) == EIO)
		skip("this kernel lets no ordinary process type into a terminal");
	ck_assert_int_eq(bytes_typed(), 1);
	/* A back end that relays input would take that byte. */
	MUST(tcflush(STDIN_FILENO, TCIFLUSH) == 0);
	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_INHERIT, &err));
	ck_assert_int_ne(probe_errno(run_env(ROUTE, owned_env("", spec))), 0);
	ck_assert_int_eq(bytes_typed(), 0);
}

TEST_MAIN(EACH_CASE(outside_process_cannot_be_signalled, signallers),
	  EACH_ROUTE(process_group_does_not_lead_outside),
	  EACH_ROUTE(outside_process_cannot_be_traced),
	  EACH_CASE(outside_process_cannot_be_limited, limiters),
	  EACH_CASE(outside_memory_cannot_be_read, memory_readers),
	  EACH_ROUTE(outside_environment_cannot_be_read), EACH_ROUTE(setuid_program_gains_nothing),
	  EACH_ROUTE(keyrings_cannot_be_used), EACH_ROUTE(host_terminal_cannot_be_typed_into))
