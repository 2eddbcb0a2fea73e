/* The supervisor: starts init, serves the run until the tree is gone, and writes the report. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/docker/monitor.h"
#include "backend_names.h"
#include "events/infer.h"
#include "protocol/channel.h"
#include "protocol/wire.h"
#include "supervisor/activity.h"
#include "supervisor/caches.h"
#include "supervisor/child.h"
#include "supervisor/debug.h"
#include "supervisor/descriptors.h"
#include "supervisor/leftovers.h"
#include "supervisor/platform.h"
#include "supervisor/proxy.h"
#include "supervisor/rlimits.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "supervisor/targets.h"
#include "supervisor/terminal.h"
#include "supervisor/tmpdir.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"

/* How long init gets to kill the tree before it is killed itself. */
enum {
	INIT_GRACE_MS = 2000,
	MONITOR_GRACE_MS = 90000, /* longer than its own patience with the engine */
	MONITOR_POLL_MS = 10
};

enum stage {
	RUNNING,
	TERMINATING,
	KILLING,
	ABANDONED
};

enum {
	AT_CHANNEL = 3,
	AT_LISTENER,
	AT_SIGNALS,
	AT_CONTROL,
	AT_HOST,
	AT_ZYGOTE,
	AT_PROXY,
	AT_STAGED,
	POLLED
};

struct supervisor {
	struct run *run;
	struct streams streams;
	struct pollfd polled[POLLED];
	pid_t init;	   /* 0 unless there is one to collect */
	bool init_exited;  /* by itself */
	bool cleared_away; /* by the watchdog, after a monitor that died */
	enum stage stage;
	int64_t deadline; /* for the next stage */
	bool is_prebuilt;
	bool passed_on; /* a signal has gone to the command */
	bool started;
	bool over;
	bool exited; /* the command has, so what happens to the rest cannot change its ending */
	bool limit_was_hit;  /* before that */
	sigset_t asked;	     /* the signals that the host or its terminal sent to the command */
	sbx_outcome imposed; /* what outranks the wait status; SBX_OUTCOME_EXITED if nothing does */
	struct message failure;
	struct message done;
	struct tree_usage usage;
	int spares[2]; /* descriptors, since it takes two to remove a mount point */
};

/* A process supervises one run. */
static struct supervisor supervisor = {.deadline = CLOCK_NEVER, .spares = {-1, -1}};

static bool in_container(const struct run *run)
{
	return run->plan.backend == SBX_BACKEND_DOCKER;
}

static void fail(struct supervisor *s, sbx_error *error)
{
	s->failure = (struct message){.type = MESSAGE_FAILED, .value = errno};
	snprintf(s->failure.text, sizeof(s->failure.text), "%s", error->message);
	error_free(error);
	s->over = true;
}

static void lose_sandbox(struct supervisor *s)
{
	sbx_error *error = NULL;

	error_store_errno(&error, SBX_ESETUP, "cannot watch the sandbox");
	fail(s, error);
}

static void send_to_init(struct supervisor *s, const struct message *message)
{
	/* The channel does not block: if init has been stopped, the deadlines deal with it. */
	if (!channel_send(s->polled[AT_CHANNEL].fd, message) && errno != EAGAIN &&
	    is_resource_error(errno))
		lose_sandbox(s);
}

static void tell_init(struct supervisor *s, enum message_type type, int value)
{
	send_to_init(s, &(struct message){.type = type, .value = value});
}

int supervise_ask_if_used(pid_t pid)
{
	const struct message message = {.type = MESSAGE_ID, .value = pid};
	const int64_t deadline = clock_after(INIT_GRACE_MS);
	bool used = false, sent;
	int ends[2], ready = 0;

	if (!fd_socketpair(SOCK_STREAM, ends))
		return -1;
	sent = channel_send_fd(supervisor.polled[AT_CHANNEL].fd, &message, ends[1]);
	fd_close(&ends[1]);
	while (sent && ready <= 0 && clock_now() < deadline)
		ready = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, clock_poll_timeout(deadline));
	if (ready > 0)
		fd_read(ends[0], &used, sizeof(used));
	fd_close(&ends[0]);
	return sent ? used : -1;
}

static void advance(struct supervisor *s, enum stage stage, sbx_outcome why)
{
	if (stage <= s->stage)
		return;
	if (s->imposed == SBX_OUTCOME_EXITED && !s->exited)
		s->imposed = why;
	if (stage == TERMINATING && !s->run->plan.setting[KEY_KILL_DELAY])
		stage = KILLING;
	s->stage = stage;
	if (stage == TERMINATING) {
		tell_init(s, MESSAGE_TERMINATE, 0);
		s->deadline = clock_after(s->run->plan.setting[KEY_KILL_DELAY]);
	} else if (stage == KILLING) {
		tell_init(s, MESSAGE_KILL, 0);
		s->deadline = clock_after(in_container(s->run) ? MONITOR_GRACE_MS : INIT_GRACE_MS);
	} else {
		s->over = true;
	}
}

/* Never waits: a host that does not listen must not hold up the deadlines. */
static void report_stop(const struct run *run, int signal_number)
{
	struct pollfd writable = {run->control, POLLOUT, 0};

	if (run->terminal >= 0 && run->control < 0)
		signals_allow_stop();
	else if (run->terminal >= 0 && signal_number != SIGSTOP && poll(&writable, 1, 0) > 0)
		wire_send(run->control, FRAME_STOPPED, signal_number, NULL, 0);
}

/* A signal that was meant to end the command ends what it has left running. */
static void note_signal(struct supervisor *s, int number)
{
	if (number > 0 && number < NSIG)
		sigaddset(&s->asked, number);
	if (s->exited && number == SIGKILL)
		advance(s, KILLING, SBX_OUTCOME_CANCELLED);
	else if (s->exited && leftovers_are_ended_by(number))
		advance(s, TERMINATING, SBX_OUTCOME_CANCELLED);
}

static void hear_signals(struct supervisor *s)
{
	struct caught caught;

	while (signals_next(s->polled[AT_SIGNALS].fd, &caught)) {
		/*
		 * The terminal signals its whole job, but on hanging up only the session's
		 * leader.
		 */
		bool reached = caught.from_terminal && s->run->terminal >= 0 &&
			       !(caught.number == SIGHUP && getsid(0) == getpid());

		if (caught.number != SIGCHLD && !reached) {
			tell_init(s, caught.from_terminal ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL,
				  caught.number);
			s->passed_on = true;
		}
		note_signal(s, caught.number);
	}
	platform_serve_stops();
	platform_release_sockets();
}

static void hear_exit(struct supervisor *s, int status)
{
	/* The terminal's signal may have reached the command first. */
	hear_signals(s);
	s->exited = true;
	s->limit_was_hit = activity_hit_limit();
	if (WIFSIGNALED(status) && sigismember(&s->asked, WTERMSIG(status)) == 1)
		note_signal(s, WTERMSIG(status));
}

/* A task may wait for the answer to a call, or in a ptrace stop that a SIGCHLD announces. */
static bool tree_waits_outside(const struct supervisor *s)
{
	struct pollfd polled[] = {s->polled[AT_LISTENER], s->polled[AT_SIGNALS]};

	return poll(polled, 2, 0) < 0 || ((polled[0].revents | polled[1].revents) & POLLIN) ||
	       activity_waits_outside(s->init);
}

static void hear_inside(struct supervisor *s)
{
	struct run *run = s->run;
	struct message message;
	sbx_error *error = NULL;
	int got = 0, fd;

	while (!s->over && (got = channel_receive(s->polled[AT_CHANNEL].fd, &message, &fd)) > 0) {
		if (message.type == MESSAGE_LISTENER && fd < 0) {
			s->failure = (struct message){MESSAGE_FAILED, EMFILE,
						      .text = "lost the listener"};
			s->over = true;
		} else if (message.type == MESSAGE_LISTENER) {
			s->polled[AT_LISTENER].fd = fd;
			if (platform_listen(run, fd, &error) < 0)
				fail(s, error);
		} else if (message.type == MESSAGE_PROXY_SOCKET && !proxy_hand_over(&message, fd)) {
			s->failure = (struct message){MESSAGE_FAILED, errno,
						      .text = "hosts: lost the proxy's port"};
			s->over = true;
		} else if (message.type == MESSAGE_STEP) {
			debug_step("%s", message.text);
		} else if (message.type == MESSAGE_PREBUILT) {
			s->is_prebuilt = true;
		} else if (message.type == MESSAGE_READY) {
			s->started = true;
			/* The time that an image took to arrive is not the command's. */
			if (in_container(run) && run->command.timeout_ms && s->stage == RUNNING)
				s->deadline = clock_after(run->command.timeout_ms);
			if (run->control >= 0)
				wire_send(run->control, FRAME_STARTED, 0, NULL, 0);
		} else if (message.type == MESSAGE_NO_EXEC) {
			s->imposed = (sbx_outcome)message.value;
		} else if (message.type == MESSAGE_STOPPED) {
			report_stop(run, message.value);
		} else if (message.type == MESSAGE_EXITED) {
			hear_exit(s, message.value);
		} else if (message.type == MESSAGE_QUIET) {
			tell_init(s, MESSAGE_QUIET, tree_waits_outside(s));
		} else if (message.type == MESSAGE_WARNING) {
			run_warn(run, message.text);
		} else if (message.type == MESSAGE_FAILED) {
			s->failure = message;
		} else if (message.type == MESSAGE_DONE) {
			s->done = message;
			if (s->imposed == SBX_OUTCOME_EXITED && !s->exited)
				s->imposed = message.imposed;
			s->over = true;
		}
	}
	if (got < 0 && is_resource_error(errno))
		lose_sandbox(s);
	s->over |= got < 0;
}

/* The command does not wait for us, so it may have started while we were failing. */
static bool had_started(struct supervisor *s)
{
	struct message message;

	while (!s->started && channel_receive(s->polled[AT_CHANNEL].fd, &message, NULL) > 0)
		s->started = message.type == MESSAGE_READY;
	return s->started && !s->run->plan.is_probe;
}

static void lose_host(struct supervisor *s)
{
	s->polled[AT_CONTROL].fd = s->polled[AT_HOST].fd = -1;
	advance(s, KILLING, SBX_OUTCOME_CANCELLED);
}

static void lose_zygote(struct supervisor *s)
{
	s->polled[AT_ZYGOTE].fd = -1;
	s->failure = (struct message){MESSAGE_FAILED, .error = SBX_EHELPER,
				      .text = "the resident sbx-helper died"};
	advance(s, KILLING, SBX_OUTCOME_CANCELLED);
}

static void hear_host(struct supervisor *s)
{
	struct frame frame;

	if (!fd_read_all(s->run->control, &frame, sizeof(frame))) {
		lose_host(s);
	} else if (frame.type == FRAME_SIGNAL) {
		tell_init(s, MESSAGE_SIGNAL, frame.value);
		note_signal(s, frame.value);
	} else if (frame.type == FRAME_CANCEL) {
		advance(s, TERMINATING, SBX_OUTCOME_CANCELLED);
	}
}

static void serve(struct supervisor *s)
{
	struct pollfd *polled = s->polled;

	streams_want(&s->streams, polled);
	polled[AT_PROXY] = (struct pollfd){proxy_fd(), POLLIN, 0};
	polled[AT_STAGED] = (struct pollfd){platform_staged_fd(), POLLIN, 0};
	if (poll(polled, POLLED, clock_poll_timeout(s->deadline)) < 0) {
		if (errno != EINTR)
			lose_sandbox(s);
		return;
	}
	platform_serve_staged();
	if (polled[AT_LISTENER].revents & POLLIN)
		platform_answer(s->run, polled[AT_LISTENER].fd);
	else if (polled[AT_LISTENER].revents)
		fd_close(&polled[AT_LISTENER].fd);
	streams_serve(&s->streams, polled);
	if (polled[AT_PROXY].revents)
		proxy_receive(s->run);
	if (polled[AT_CHANNEL].revents)
		hear_inside(s);
	if (s->over)
		return;
	if (polled[AT_SIGNALS].revents)
		hear_signals(s);
	if (polled[AT_CONTROL].revents)
		hear_host(s);
	if (polled[AT_HOST].revents)
		lose_host(s);
	if (polled[AT_ZYGOTE].revents)
		lose_zygote(s);
	if (s->deadline != CLOCK_NEVER && clock_now() >= s->deadline)
		advance(s, (enum stage)(s->stage + 1), SBX_OUTCOME_TIMEOUT);
}

static int conclude(struct supervisor *s, sbx_error **err)
{
	struct report *report = &s->run->report;
	/* Without word from init, it was killed and took the tree with it. */
	int status = s->done.type ? s->done.value : SIGKILL;
	bool ran = s->imposed != SBX_OUTCOME_NOT_FOUND && s->imposed != SBX_OUTCOME_NOT_EXECUTABLE;
	/* Before the command starts, only a program such as sandbox-exec can have written there. */
	const char *said = buf_text(&report->output[1]);
	const char *limit = rlimits_blame(&s->run->plan, status, s->done.command_cpu_us);
	const bool ended_by_limit = !s->exited || s->limit_was_hit || limit;

	if (s->usage.hit || s->done.limit_hit)
		limit = guarantee_names[s->usage.hit ? (int)s->usage.hit : s->done.limit_hit];
	if (s->failure.type && s->failure.error >= 0)
		s->failure.error = had_started(s) ? SBX_EHELPER : SBX_ESETUP;
	errno = s->failure.value;
	if (s->failure.type)
		return error_set(err, s->failure.error, "%s", s->failure.text);
	if (!s->started && s->imposed == SBX_OUTCOME_EXITED)
		return error_set(err, SBX_ESETUP, "the sandbox died while it was being built%s%.*s",
				 *said ? ": " : "", (int)strcspn(said, "\n"), said);
	if (in_container(s->run) && !s->done.type)
		return error_set(err, SBX_EHELPER, "sbx-helper died%s",
				 s->cleared_away ? "" : ", and its container may remain");
	if (!s->done.type && s->init_exited && s->imposed == SBX_OUTCOME_EXITED)
		return error_set(err, SBX_EHELPER,
				 "the sandbox could not say how the command ended");
	if (!s->started && s->run->control >= 0)
		wire_send(s->run->control, FRAME_STARTED, 0, NULL, 0);
	report->exit_code = ran && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	report->signal = ran && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	report->outcome = report->signal ? SBX_OUTCOME_SIGNALED : SBX_OUTCOME_EXITED;
	if (s->imposed != SBX_OUTCOME_EXITED) {
		report->outcome = s->imposed;
	} else if (limit && report->exit_code != 0 && ended_by_limit) {
		report->outcome = SBX_OUTCOME_LIMIT;
	}
	if (in_container(s->run))
		docker_recognise_no_exec(report);
	report->limit = s->imposed == SBX_OUTCOME_TIMEOUT ? "limits.timeout" : (char *)limit;
	report->cpu_us = s->done.cpu_us;
	report->max_rss_kb =
		s->done.max_rss_kb > s->usage.peak_kb ? s->done.max_rss_kb : s->usage.peak_kb;
	report->leftovers = s->done.leftovers > 0 ? s->done.leftovers : 0;
	return 0;
}

static void release_streams(const struct run *run)
{
	if (run->plan.setting[KEY_LINGER] && !in_container(run))
		activity_watch_output();
	streams_release(run->control < 0);
}

static int start_init(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	int watch = platform_watch_host(run), ends[2], request[2] = {-1, -1};

	if (watch < 0 && errno)
		return error_errno(err, SBX_ESETUP, "cannot watch the host");
	if (!channel_open(ends) || (run->ahead && !fd_socketpair(SOCK_STREAM, request)))
		return error_errno(err, SBX_ESETUP, "cannot make a socket");
	/* What an engine leaves running is its own, and may serve other containers. */
	if (!in_container(run))
		platform_adopt_orphans();
	run->supervisor = getpid();
	run->ruleset = -1;
	s->init = platform_fork_init(run, err);
	if (s->init < 0)
		return SBX_ESETUP;
	if (s->init == 0) {
		/* Nothing that leads to the host may be held inside. */
		int kept[] = {ends[1], watch, request[1], in_container(run) ? watchdog_fd() : -1,
			      run->ruleset};

		if (!descriptors_keep_with(run, kept, ARRAY_SIZE(kept)))
			_exit(1);
		run->request = kept[2];
		watchdog_set_fd(kept[3]);
		run->ruleset = kept[4];
		debug_start(run, CHANNEL_FD);
		if (in_container(run))
			docker_main(run, CHANNEL_FD);
		init_main(run, CHANNEL_FD, kept[1]);
	}
	/* A monitor holds the watchdog's socket instead. */
	if (!in_container(run))
		watchdog_follow(s->init);
	fd_close(&watch);
	fd_close(&ends[1]);
	fd_close(&request[1]);
	descriptors_release(run);
	run->request = request[0];
	if (!run->ahead)
		release_streams(run);
	s->polled[AT_CHANNEL] = (struct pollfd){ends[0], POLLIN, 0};
	s->polled[AT_LISTENER] = (struct pollfd){-1, POLLIN, 0};
	s->polled[AT_SIGNALS] = (struct pollfd){signals_catch(true), POLLIN, 0};
	s->polled[AT_CONTROL] = (struct pollfd){run->ahead ? -1 : run->control, POLLIN, 0};
	s->polled[AT_HOST] = (struct pollfd){run->host, POLLIN, 0};
	s->polled[AT_ZYGOTE] = (struct pollfd){run->zygote, POLLIN, 0};
	if (s->polled[AT_SIGNALS].fd < 0 || !fd_set_nonblocking(ends[0]))
		lose_sandbox(s);
	return 0;
}

static void limit_tree(struct supervisor *s)
{
	sbx_error *error = NULL;
	int held = platform_limit_tree(s->run, s->init, &error);

	for (int limit = GUARANTEE_MEMORY; held >= 0 && limit < GUARANTEE_COUNT; limit++)
		if (run_tree_limits(s->run) & BIT(limit))
			debug_step("%s: %s", guarantee_names[limit],
				   held & BIT(limit) ? "held by a cgroup" : "no cgroup");
	if (held >= 0)
		tell_init(s, MESSAGE_GO, held);
	else
		fail(s, error);
}

static int make_targets(struct supervisor *s, sbx_error **err)
{
	if (s->run->tree.absent.count && !fd_pipe(s->spares))
		return error_errno(err, SBX_ESETUP, "mounts: cannot make the targets");
	return targets_make(&s->run->tree.absent, err);
}

static void remove_targets(struct supervisor *s)
{
	fd_close(&s->spares[0]);
	fd_close(&s->spares[1]);
	targets_remove(&s->run->report.warning);
}

static int prepare(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	int rc = 0;

	if (getrlimit(RLIMIT_NOFILE, &run->open_files) < 0)
		return error_errno(err, SBX_ESETUP, "cannot read the limit on open files");
	/* Building the mounts holds a descriptor for each writable path. */
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){run->open_files.rlim_max, run->open_files.rlim_max});
	run->denials = (struct denial_log){.plan = &run->plan,
					   .command = &run->command,
					   .tree = &run->tree,
					   .report = &run->report,
					   .path_to_host = docker_path_to_host};
	debug_start(run, -1);
	debug_step("back end %s", (const char *const[]){BACKEND_NAMES}[run->plan.backend]);
	if (run->plan.backend > SBX_BACKEND_ULIMIT && !run->ahead) {
		tmpdir_enter(run);
		caches_enter(run);
		rc = tree_resolve(&run->plan.access, TREE_LAUNCH, &run->tree, &run->report.warning,
				  err);
		if (rc == 0)
			caches_refresh(run);
	}
	if (rc == 0 && (run->tree.absent.count || run_tree_limits(run) || in_container(run)) &&
	    !watchdog_start(run))
		rc = error_errno(err, SBX_ESETUP, "cannot start a process");
	if (rc == 0)
		rc = make_targets(s, err);
	if (rc == 0)
		rc = proxy_start(run, err);
	if (rc == 0)
		rc = streams_open(&s->streams, run, err);
	if (rc == 0)
		terminal_attach(run);
	if (rc == 0 && in_container(run) && run->command.pty)
		terminal_pass_through();
	return rc;
}

static int build(struct supervisor *s, sbx_error **err)
{
	int rc;

	if ((rc = prepare(s, err)) < 0 || (rc = start_init(s, err)) < 0) {
		const int cause = errno;

		proxy_stop(s->run);
		remove_targets(s);
		errno = cause;
		return rc;
	}
	if (!s->over && run_tree_limits(s->run))
		limit_tree(s);
	return 0;
}

bool supervise_ahead(struct run *run, int *channel, int *signals)
{
	struct supervisor *s = &supervisor;

	s->run = run;
	if (build(s, NULL) < 0)
		return false;
	while (!s->over && !s->is_prebuilt)
		serve(s);
	*channel = s->polled[AT_CHANNEL].fd;
	*signals = s->polled[AT_SIGNALS].fd;
	/* A signal that came while we built would wait for a run that it was not meant for. */
	return !s->over && !s->failure.type && s->stage == RUNNING && !s->passed_on;
}

bool supervise_open_streams(void)
{
	return streams_open(&supervisor.streams, supervisor.run, NULL) == 0;
}

static int take_up(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;

	tmpdir_enter(run);
	caches_enter(run);
	caches_refresh(run);
	/* If it is gone, the channel will say why. */
	if (!platform_release(run) && errno != EPIPE)
		return error_errno(err, SBX_ESETUP, "cannot reach the sandbox");
	send_to_init(
		s, &(struct message){.type = MESSAGE_BEGUN, .timeout_ms = run->command.timeout_ms});
	release_streams(run);
	s->polled[AT_CONTROL].fd = run->control;
	return 0;
}

/* Were it killed, its container would go on running. It takes a closed channel for a cancel. */
static void dismiss_monitor(struct supervisor *s)
{
	const int channel = s->polled[AT_CHANNEL].fd;
	const int64_t deadline = clock_after(MONITOR_GRACE_MS);
	struct message message;
	int got;

	shutdown(channel, SHUT_WR);
	while (clock_now() < deadline && ((got = channel_receive(channel, &message, NULL)) >= 0 ||
					  is_resource_error(errno))) {
		if (got <= 0)
			poll(NULL, 0, MONITOR_POLL_MS);
		else if (message.type == MESSAGE_READY)
			s->started = true;
		else if (message.type == MESSAGE_DONE || message.type == MESSAGE_FAILED)
			break;
	}
}

/* Does what init or the monitor would have done, had it lived. */
static void end_for_init(struct supervisor *s)
{
	if (s->done.type)
		return;
	if (in_container(s->run)) {
		s->cleared_away = watchdog_clear_away();
	} else if (!s->run->plan.access.namespaces) {
		/* The watchdog is one of our descendants too. */
		child_end_all();
		watchdog_renew(s->run);
	}
}

void supervise_finish(void)
{
	struct supervisor *s = &supervisor;
	int status = SIGKILL;

	if (s->init <= 0)
		return;
	if (!s->done.type && in_container(s->run) && s->stage != ABANDONED)
		dismiss_monitor(s);
	if (!s->done.type)
		kill(s->init, SIGKILL);
	platform_reap_tracees(s->run);
	while (waitpid(s->init, &status, 0) < 0 && errno == EINTR)
		;
	s->init_exited = WIFEXITED(status);
	s->init = 0;
	watchdog_follow(0);
	platform_stop_answering();
	proxy_stop(s->run);
	end_for_init(s);
	platform_clear_away();
	remove_targets(s);
	platform_release_tree(&s->usage);
	terminal_restore(s->run);
}

int supervise(struct run *run, sbx_error **err)
{
	struct supervisor *s = &supervisor;
	struct report *report = &run->report;
	const int64_t began = clock_now();
	int rc;

	s->run = run;
	sigemptyset(&s->asked);
	if (run->command.timeout_ms)
		s->deadline = clock_after(run->command.timeout_ms);
	rc = run->ahead ? take_up(s, err) : build(s, err);
	if (rc < 0)
		return rc;
	while (!s->over)
		serve(s);
	report->wall_us = clock_now() - began;
	/* Empty namespaces are slow to take down, and a resident helper's host need not wait. */
	if (run->ahead && s->done.type && !run_tree_limits(run)) {
		platform_stop_answering();
		proxy_stop(run);
	} else {
		supervise_finish();
	}
	if (!streams_finish(&s->streams))
		return error_nomem(err);
	rc = conclude(s, err);
	for (int i = 0; rc == 0 && i < 2 && !report->limit && report_status(report) != 0; i++)
		report->limit = (char *)rlimits_blame_output(&run->plan, &report->output[i]);
	for (int i = 0; rc == 0 && run->tree.count && i < 2; i++) {
		const struct buf *output = &report->output[i];

		if (!report->observed)
			infer_denials(&run->denials, output->data, output->length);
		else if (run->plan.access.secrets)
			infer_secrets(&run->denials, &(struct attempt){0}, run->command.cwd,
				      output->data, output->length);
	}
	if (rc == 0)
		denial_log_close(&run->denials);
	return rc;
}
