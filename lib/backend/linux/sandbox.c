/* The Linux back end's table of operations, and the order in which its layers go on. */
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/broker/net/net.h"
#include "backend/linux/linux.h"
#include "backend/linux/mounts/mounts.h"
#include "backend/linux/nested.h"
#include "backend/linux/seccomp/coredump.h"
#include "backend/linux/state.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/child.h"
#include "supervisor/supervisor.h"
#include "util/fd.h"

static pid_t fork_init(struct run *run, sbx_error **err)
{
	struct sandbox_plan *plan = &run->plan;
	/* The broker never hears of a core file, so it takes a mount or Landlock to refuse one. */
	const bool is_unchecked =
		(plan->access.grantable || record_is_on(run)) && plan->access.landlock_abi <= 0;
	const int limited = plan->is_probe ? 0 : coredump_limit(is_unchecked, err);
	pid_t init;

	TRY(limited);
	linux_state(run)->locks_core_limit = limited;
	platform_shield(NULL);
	TRY(nested_begin(run, err));
	if (plan->is_probe)
		run->command.report.landlock_abi = plan->access.landlock_abi =
			landlock_find_abi(run);
	if (!plan->access.namespaces && plan->access.broker && plan->access.landlock_abi > 0)
		TRY(broker_confine(run, err));
	if (!plan->access.namespaces)
		return child_fork(err);
	run_debug(run, "create user, mount, PID, IPC%s namespaces",
		  plan->network ? " and UTS" : ", UTS and network");
	TRY(landlock_share(run, err));
	init = userns_fork(run, CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS, err);
	if (init <= 0 || landlock_fill_shared(run, err) == 0)
		return init;
	kill(init, SIGKILL);
	waitpid(init, NULL, 0);
	return SBX_ESETUP;
}

/* A descriptor leads back to the mount it was opened on, where root could change its mode. */
static int reopen_null_streams(const struct run *run, sbx_error **err)
{
	AUTO_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct stat st;
	bool ok = null >= 0 && fstat(null, &st) == 0;

	for (int fd = 0; ok && fd <= STDERR_FILENO; fd++)
		if (S_ISCHR(run->command.given[fd].st_mode) &&
		    run->command.given[fd].st_rdev == st.st_rdev)
			ok = dup2(null, fd) == fd;
	return ok ? 0 : error_errno(err, SBX_ESETUP, "cannot open /dev/null");
}

static int build(struct run *run, sbx_error **err)
{
	const char *hostname = run->plan.hostname;

	/* Without a namespace, init has to outlive the supervisor to end the command. */
	if (!run->plan.access.namespaces)
		return 0;
	platform_die_with_parent();
	if (!run->plan.network)
		network_begin(&linux_state(run)->network, run->plan.loopback == LOOPBACK_PRIVATE);
	TRY(mounts_build(run, err));
	TRY(reopen_null_streams(run, err));
	if (hostname)
		run_debug(run, "set the host name to %s", hostname);
	if (hostname && sethostname(hostname, strlen(hostname)) < 0)
		return error_errno(err, SBX_ESETUP, "hostname: cannot set it");
	return run->plan.network ? 0 : network_join(&linux_state(run)->network, err);
}

static int become_command(void *run)
{
	/* The supervisor attaches before the first execve(), and reads its arguments too. */
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	start_confined(run);
}

static int *shared_ruleset(const struct run *run)
{
	struct ruleset *ruleset = &linux_state(run)->ruleset;

	return ruleset->is_shared ? &ruleset->shared_fd : NULL;
}

static pid_t fork_command(struct run *run, sbx_error **err)
{
	pid_t pid;

	if (mounts_mask_from_root(run)) {
		pid = userns_fork(run, 0, err);
	} else if (!run->plan.access.namespaces || run->ahead || plan_is_live(&run->plan)) {
		pid = child_fork(err);
	} else {
		/* Copying even our small memory is a tenth of a launch, and init can only wait. */
		pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		if (pid == 0)
			become_command(run); /* NOLINT(clang-analyzer-unix.Vfork) */
		if (pid < 0)
			return error_errno(err, SBX_ESETUP, "cannot start a process");
		platform_shield(NULL);
	}
	if (pid == 0)
		become_command(run);
	if (shared_ruleset(run))
		fd_close(shared_ruleset(run));
	return pid;
}

static int confine(struct run *run, sbx_error **err)
{
	/* Landlock may have to wait for the supervisor to add its rules. */
	const bool waits = shared_ruleset(run);

	run_debug(run, "drop capabilities, and set no_new_privs");
	TRY(capabilities_drop(run, err));
	if (linux_state(run)->locks_core_limit)
		TRY(coredump_lock(err));
	TRY(landlock_prepare(run, err));
	if (!waits)
		TRY(landlock_enforce(run, err));
	TRY(seccomp_enforce(run, err));
	if (!run->plan.is_probe && !nested_is_inner(run))
		tracer_await();
	/* Only the broker can keep a command from changing the spawner's file through /proc. */
	if (plan_is_live(&run->plan) && !run->plan.access.broker)
		platform_shield(NULL);
	if (!waits)
		return 0;
	/* This sends no signal. The supervisor answers it only when it has added its rules. */
	kill(INT_MAX, 0);
	return landlock_enforce(run, err);
}

/* This comes before any call is answered, so that the command finds its staged files in place. */
static void serve(struct run *run)
{
	git_stage_serve(run);
	ask_look(run);
}

static void on_sigchld(struct run *run)
{
	tracer_serve_stops(run);
	socket_copy_drop_connected(run);
}

const struct backend_ops backend_ops_seccomp = {
	.isolates = true,
	.redirects_to_proxy = true,
	.serves_live = true,
	.state_size = sizeof(struct linux_state),
	.take_snapshot = snapshot_take,
	.is_fresh = snapshot_is_fresh,
	.overlay = mounts_overlay,
	.fork_init = fork_init,
	.inherited_fd = shared_ruleset,
	.build = build,
	.fork_command = fork_command,
	.confine = confine,
	.maintain = mounts_renew,
	.watch_host = broker_watch_host,
	.listen = listener_start,
	.answer = listener_answer,
	.event_fd = git_stage_fd,
	.serve = serve,
	.query_fd = name_server_fd,
	.answer_queries = name_server_serve,
	.serve_due = ask_look_due,
	.resume_asker = ask_resume_asker,
	.resume = ask_resume,
	.on_sigchld = on_sigchld,
	.end_command = broker_end_command,
	.find_server = loopback_find_server,
	.count_as_server = loopback_count_as_server,
	.reap = tracer_reap,
	.stop = broker_stop,
	.clear_away = broker_clear_away,
};
