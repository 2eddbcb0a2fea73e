/* The order in which the Linux layers go on. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/coredump.h"
#include "backend/linux/linux.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"
#include "backend/linux/zygote/zygote.h"
#include "protocol/channel.h"
#include "supervisor/child.h"
#include "supervisor/debug.h"
#include "supervisor/platform.h"
#include "util/fd.h"

pid_t platform_fork_init(struct run *run, sbx_error **err)
{
	struct sandbox_plan *plan = &run->plan;
	pid_t init;

	if (plan->backend == SBX_BACKEND_SECCOMP && !plan->is_probe && coredump_limit(err) < 0)
		return SBX_ESETUP;
	/* So that no command can reach into us, nor to our file, through /proc. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	if (nested_begin(run, err) < 0)
		return SBX_ESETUP;
	if (plan->is_probe)
		run->report.landlock_abi = plan->access.landlock_abi =
			landlock_find_abi(plan->access.landlock_abi);
	if (!plan->access.namespaces && plan->access.broker && plan->access.landlock_abi > 0 &&
	    broker_confine(run, err) < 0)
		return SBX_ESETUP;
	if (!plan->access.namespaces)
		return child_fork(err);
	userns_show_as(plan->uid - 1, plan->gid - 1);
	debug_step("create user, mount, PID, IPC%s namespaces",
		   plan->network ? " and UTS" : ", UTS and network");
	if (landlock_share(run, err) < 0)
		return SBX_ESETUP;
	init = userns_fork(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS, false, err);
	if (init <= 0 || run->ruleset < 0 || landlock_fill_shared(run, err) == 0)
		return init;
	kill(init, SIGKILL);
	waitpid(init, NULL, 0);
	return SBX_ESETUP;
}

/* A descriptor leads back to the mount it was opened on, where root could change its mode. */
static int reopen_null_streams(const struct run *run, sbx_error **err)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct stat st;
	bool ok = null >= 0 && fstat(null, &st) == 0;

	for (int fd = 0; ok && fd <= STDERR_FILENO; fd++)
		if (S_ISCHR(run->given[fd].st_mode) && run->given[fd].st_rdev == st.st_rdev)
			ok = dup2(null, fd) == fd;
	fd_close(&null);
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot open /dev/null");
}

int platform_build_sandbox(struct run *run, sbx_error **err)
{
	int rc;

	/* Without a namespace, init has to outlive the supervisor to end the tree. */
	if (!run->plan.access.namespaces)
		return 0;
	platform_die_with_parent();
	if (!run->plan.network)
		network_begin(run->plan.loopback == LOOPBACK_PRIVATE);
	rc = mounts_build(run, err);
	if (rc == 0)
		rc = reopen_null_streams(run, err);
	if (rc == 0 && run->plan.hostname)
		debug_step("set the host name to %s", run->plan.hostname);
	if (rc == 0 && run->plan.hostname &&
	    sethostname(run->plan.hostname, strlen(run->plan.hostname)) < 0)
		rc = error_errno(err, SBX_ESETUP, "hostname: cannot set it");
	if (rc == 0 && !run->plan.network)
		rc = network_join(err);
	return rc;
}

bool platform_maintain(const struct run *run)
{
	return run->plan.access.namespaces && mounts_renew(&run->tree);
}

static _Noreturn void become_command(struct run *run, int channel)
{
	/* The supervisor attaches before the first execve(), and reads its arguments too. */
	if (run->plan.backend == SBX_BACKEND_SECCOMP)
		prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	command_main(run, channel);
}

static int begin_command(void *run)
{
	become_command(run, CHANNEL_FD);
}

/* As vfork(), whose wait would add to the machine's load average for as long as we stand by. */
static pid_t lend_memory(struct run *run)
{
	/* The arguments of a script with no #! are copied to the stack. */
	const size_t size = (size_t)8 << 20;
	char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	_Atomic pid_t lent = 1;
	pid_t pid = stack == MAP_FAILED ? -1
					: clone(begin_command, stack + size,
						CLONE_VM | CLONE_CHILD_CLEARTID | SIGCHLD, run,
						NULL, NULL, &lent);

	while (pid > 0 && lent)
		syscall(SYS_futex, &lent, FUTEX_WAIT, 1, NULL, NULL, 0);
	return pid;
}

pid_t platform_start_command(struct run *run, int channel, sbx_error **err)
{
	pid_t pid;

	if (run->plan.access.namespaces && userns_is_privileged() &&
	    mounts_mask_folder(&run->tree)) {
		pid = userns_fork(0, true, err);
	} else if (!run->plan.access.namespaces) {
		pid = child_fork(err);
	} else {
		/* Copying even our small memory is a tenth of a launch, and init can only wait. */
		pid = run->ahead ? lend_memory(run) : -1;
		/* From 1.2.5, musl's clone() refuses what lend_memory() asks for. */
		if (pid < 0)
			pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		if (pid == 0)
			become_command(run, channel); /* NOLINT(clang-analyzer-unix.Vfork) */
		if (pid < 0)
			return error_errno(err, SBX_ESETUP, "cannot start a process");
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	}
	if (pid == 0)
		become_command(run, channel);
	return pid;
}

int platform_confine(struct run *run, int channel, sbx_error **err)
{
	/* Landlock has to wait for the streams, or for the supervisor's rules. */
	const bool waits = run->ahead || run->ruleset >= 0;
	int rc;

	if (run->plan.backend != SBX_BACKEND_SECCOMP)
		return run->plan.backend == SBX_BACKEND_ULIMIT ? capabilities_bind_to_limits(err)
							       : 0;
	debug_step("drop capabilities, and set no_new_privs");
	if ((rc = capabilities_drop(run, err)) < 0 || (rc = coredump_lock(err)) < 0 ||
	    (rc = landlock_prepare(run, err)) < 0)
		return rc;
	if ((!waits && (rc = landlock_enforce(run, err)) < 0) ||
	    (rc = seccomp_enforce(run, channel, err)) < 0)
		return rc;
	/* The supervisor answers this only when it has added its rules. */
	if (!run->plan.is_probe && !nested_is_inner())
		tracer_await();
	if (!waits || (run->ahead && (rc = request_await(run, channel, err)) < 0))
		return rc;
	return landlock_enforce(run, err);
}
