/* The course of one run in the supervisor, from building its sandbox to its audit record. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "events/audit.h"
#include "supervisor/changes.h"
#include "supervisor/child.h"
#include "supervisor/descriptors.h"
#include "supervisor/ports.h"
#include "supervisor/proxy.h"
#include "supervisor/request.h"
#include "supervisor/signals.h"
#include "supervisor/staging.h"
#include "supervisor/storage.h"
#include "supervisor/supervisor.h"
#include "supervisor/targets.h"
#include "supervisor/terminal.h"
#include "supervisor/trust.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"
#include "workspace/mirror.h"

static int open_streams(struct run *run, sbx_error **err)
{
	TRY(streams_open(run, &run->command, err));
	if (!streams_place(&run->command))
		return error_errno(err, SBX_ESETUP, "cannot open the command's streams");
	return 0;
}

/* The other end travels as the first command's one passed descriptor, as every back end has those.
 */
static int open_requests(struct command *command, sbx_error **err)
{
	int ends[2];

	if (!fd_socketpair(SOCK_STREAM, ends) || !clients_set_patience(ends[0]) ||
	    fstat(ends[1], &command->given[STANDARD_STREAMS]) < 0)
		return error_errno(err, SBX_ESETUP, "cannot make a socket");
	command->request = ends[0];
	command->passed[0] = (struct passed){SPAWNER_FD, ends[1]};
	command->passed_count = 1;
	return 0;
}

static int prepare(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;

	if (getrlimit(RLIMIT_NOFILE, &run->open_files) < 0)
		return error_errno(err, SBX_ESETUP, "cannot read the limit on open files");
	/* Building the mounts holds a descriptor for each writable path. */
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){run->open_files.rlim_max, run->open_files.rlim_max});
	run_debug(run, "back end %s", run->backend_name);
	if (run->ops->isolates && !run->ahead) {
		storage_enter(run);
		TRY(trust_begin(run, err));
		TRY(changes_prepare(run, err));
		TRY(run_is_staged(run) ? staging_begin(run, err)
				       : tree_resolve(&run->plan.access, TREE_LAUNCH, &run->tree,
						      &run->command.report.warning, err));
		mirror_refresh(&run->plan, &run->tree, &run->caches);
	}
	TRY(run->ahead ? changes_prepare(run, err) : 0);
	TRY(changes_check(run, err));
	if ((run->tree.absent.count || run_tree_limits(run) || run->ops->monitor ||
	     run->plan.lifetime == LIFETIME_NAMED || run->plan.has_credentials) &&
	    !watchdog_start(run))
		return error_errno(err, SBX_ESETUP, "cannot start a process");
	if (run->tree.absent.count && !fd_pipe(s->reserve))
		return error_errno(err, SBX_ESETUP, "mounts: cannot make the targets");
	TRY(targets_make(run, &run->tree.absent, err));
	TRY(proxy_start(run, err));
	TRY(trust_fill(run, err));
	TRY(ports_open(run, err));
	if (!run->ahead)
		TRY(open_streams(run, err));
	if (run->ahead || plan_is_live(&run->plan))
		TRY(open_requests(&run->command, err));
	terminal_attach(run);
	if (run->ops->monitor && run->command.plan.pty)
		terminal_pass_through();
	return 0;
}

static _Noreturn void become_init(struct run *run, int channel, int host_watch)
{
	int *inherited = run->ops->inherited_fd ? run->ops->inherited_fd(run) : NULL;
	/* Nothing that leads to the host may be held inside. */
	int kept[] = {channel, host_watch, run->ops->monitor ? run->watchdog.socket : -1,
		      inherited ? *inherited : -1};

	if (!descriptors_keep_with(&run->command, kept, ARRAY_SIZE(kept)))
		_exit(1);
	run->inside = true;
	run->command.channel = kept[0];
	run->watchdog.socket = kept[2];
	if (inherited)
		*inherited = kept[3];
	/* A command can read the memory of the spawner, which is a fork of this process. */
	for (size_t i = 0; i < run->plan.upstream.count; i++)
		memset(run->plan.upstream.items[i], 0, strlen(run->plan.upstream.items[i]));
	if (!run->ops->monitor)
		init_main(run, kept[1]);
	run->ops->monitor(run);
	_exit(1);
}

/* From here on the command may run, so the host is listened to. */
static void release_streams(struct supervisor *s)
{
	if (s->run->plan.setting[KEY_LINGER] && !s->run->ops->monitor)
		s->output_watch = platform_watch_output();
	streams_release(s->run->command.control < 0);
	/* The host of a live sandbox is one of its clients. */
	s->run->command.released = !plan_is_live(&s->run->plan);
}

static int start_init(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	const struct backend_ops *ops = run->ops;
	AUTO_FD host_watch = ops->watch_host ? ops->watch_host(run) : -1;
	int ends[2];

	if (ops->watch_host && host_watch < 0 && errno)
		return error_errno(err, SBX_ESETUP, "cannot watch the host");
	if (!fd_socketpair(CHANNEL_TYPE, ends))
		return error_errno(err, SBX_ESETUP, "cannot make a socket");
	/* What a monitor's engine leaves running is its own, and may serve other sandboxes. */
	if (!ops->monitor)
		platform_adopt_orphans(&run->processes);
	run->supervisor = getpid();
	if (!ops->fork_init)
		platform_shield(NULL);
	run->init = ops->fork_init ? ops->fork_init(run, err) : child_fork(err);
	if (run->init < 0)
		return SBX_ESETUP;
	if (run->init == 0)
		become_init(run, ends[1], host_watch);
	/* The watchdog waits for init to end, but learns of a monitor's end from its socket. */
	if (!ops->monitor)
		watchdog_copy(run, &run->init, sizeof(run->init));
	fd_close(&ends[1]);
	descriptors_release(&run->command);
	if (plan_is_live(&run->plan))
		s->live.host_watch = fd_take(&host_watch);
	run->command.channel = ends[0];
	if (!run->ahead)
		release_streams(s);
	s->signals = signals_catch(true);
	if (s->signals < 0 || !fd_set_nonblocking(run->command.channel) ||
	    (s->live.client_count &&
	     !platform_watch_input(s->live.host_watch, s->live.clients->socket, true)))
		watch_lose(&run->command);
	return 0;
}

static void set_limits(struct supervisor *s)
{
	sbx_error *error = NULL;
	const int held = platform_enter_cgroups(s->run, &error);

	for (int limit = GUARANTEE_MEMORY; held >= 0 && limit < GUARANTEE_COUNT; limit++)
		if (run_tree_limits(s->run) & BIT(limit))
			run_debug(s->run, "%s: %s", guarantee_names[limit],
				  held & BIT(limit) ? "held by a cgroup" : "no cgroup");
	if (held >= 0)
		watch_tell(&s->run->command, &(struct message){.type = MESSAGE_GO, .value = held});
	else
		watch_fail(&s->run->command, error);
}

static void remove_targets(struct supervisor *s)
{
	fd_close(&s->reserve[0]);
	fd_close(&s->reserve[1]);
	targets_remove(s->run);
}

static int start(struct supervisor *s, sbx_error **err)
{
	int rc;

	if ((rc = prepare(s, err)) < 0 || (rc = start_init(s, err)) < 0) {
		const int cause = errno;

		proxy_stop(s->run);
		remove_targets(s);
		errno = cause;
		return rc;
	}
	sbx_error *error = NULL;

	if (proxy_finish_start(s->run, &error) < 0) {
		watch_fail(&s->run->command, error);
		s->run->command.failure.error = SBX_EHELPER;
	}
	if (!s->run->command.over && run_tree_limits(s->run))
		set_limits(s);
	return rc;
}

/* Hands the command to a sandbox that was built ahead. */
static int release(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;

	storage_enter(run);
	mirror_refresh(&run->plan, &run->tree, &run->caches);
	TRY(open_streams(run, err));
	/* If the sandbox is gone, the channel will say why. */
	if (!request_forward(run->command.request, &run->command) && errno != EPIPE)
		return error_errno(err, SBX_ESETUP, "cannot reach the sandbox");
	watch_tell(&run->command,
		   &(struct message){MESSAGE_BEGUN, .timeout_ms = run->command.plan.timeout_ms});
	release_streams(s);
	return 0;
}

/* A killed monitor would leave the command running. It takes a closed channel for a cancel. */
static void dismiss_monitor(struct supervisor *s)
{
	const int channel = s->run->command.channel, retry_ms = 10;
	const int64_t deadline = clock_after(MONITOR_GRACE_MS);
	struct message message;
	int got;

	shutdown(channel, SHUT_WR);
	while (clock_now() < deadline && ((got = channel_receive(channel, &message, NULL)) >= 0 ||
					  is_resource_error(errno))) {
		if (got <= 0)
			poll(NULL, 0, retry_ms);
		else if (message.type == MESSAGE_READY)
			s->run->command.started = true;
		else if (message.type == MESSAGE_DONE || message.type == MESSAGE_FAILED)
			break;
	}
}

static void stop_serving(struct run *run)
{
	if (run->ops->stop)
		run->ops->stop(run);
	proxy_stop(run);
}

void lifecycle_end(struct supervisor *s)
{
	struct run *run = s->run;
	const struct backend_ops *ops = run->ops;

	if (run->init <= 0)
		return;
	if (!run->command.done.type && ops->monitor && run->command.stage != STAGE_ABANDONED)
		dismiss_monitor(s);
	if (!run->command.done.type)
		kill(run->init, SIGKILL);
	if (ops->reap)
		ops->reap(run);
	const int status = child_wait(&run->init);

	s->init_exited = WIFEXITED(status);
	watchdog_copy(run, &run->init, sizeof(run->init));
	stop_serving(run);
	watchdog_end_trust(run);
	/* Do what the monitor or init would have done, had it lived. */
	if (!run->command.done.type && ops->monitor) {
		s->cleared_away = watchdog_clear_away(run);
	} else if (!run->command.done.type && !run->plan.access.namespaces) {
		child_end_all(&run->processes);
		/* That ended the watchdog too. */
		watchdog_renew(run);
	}
	if (ops->clear_away && !ops->monitor)
		ops->clear_away(run);
	remove_targets(s);
	platform_read_cgroups(run, &run->command.usage);
	platform_remove_cgroups(run);
	terminal_restore(run);
}

bool supervise_ahead(struct supervisor *s)
{
	if (start(s, NULL) < 0)
		return false;
	while (!s->run->command.over && !s->is_waiting)
		loop_serve(s);
	/* A signal that came meanwhile would wait for a command that it was not meant for. */
	return !s->run->command.over && !s->run->command.failure.type &&
	       s->run->command.stage == STAGE_RUNNING && !s->forwarded_signal;
}

static int run_command(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	struct command *command = &run->command;

	if (plan_is_live(&run->plan))
		TRY(clients_begin(s, err));
	else if (run->plan.audit && command->log < 0)
		TRY(command->log = audit_open(run->plan.audit, err));
	/* The watchdog of a sandbox that was built ahead knows neither the command nor the log. */
	if (command->log >= 0 && !(watchdog_renew(run) && watchdog_start(run)))
		return error_errno(err, SBX_ESETUP, "audit: cannot start a process");
	watch_begin(run, command);
	TRY(run->ahead ? release(s, err) : start(s, err));
	while (!command->over)
		loop_serve(s);
	command->report.wall_us = clock_now() - command->began;
	/* Empty namespaces are slow to take down, and a resident helper's host need not wait. */
	if (run->ahead && command->done.type && !run_tree_limits(run))
		stop_serving(run);
	else
		lifecycle_end(s);
	return conclude(s, command, err);
}

int supervise(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	const int rc = run_command(s, err), cause = errno;

	if (!plan_is_live(&run->plan))
		changes_end(run, &run->command);
	storage_leave(run);
	watchdog_end_trust(run);
	errno = cause;
	conclude_record(run, &run->command, *err);
	if (plan_is_live(&run->plan))
		live_end(s);
	child_dismiss(&run->watchdog);
	return rc;
}
