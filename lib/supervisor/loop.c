/* The supervisor's event loop: messages from init and the host, signals, streams and deadlines. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "supervisor/leftovers.h"
#include "supervisor/proxy.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"

enum {
	AT_CHANNEL = STANDARD_STREAMS,
	AT_LISTENER,
	AT_SIGNALS,
	AT_CONTROL,
	AT_READER,
	AT_HOST,
	AT_ZYGOTE,
	AT_PROXY,
	AT_BACKEND,
	POLLED
};

static void fail(struct supervisor *s, int cause, const char *text)
{
	s->failure = (struct message){.type = MESSAGE_FAILED, .value = cause};
	snprintf(s->failure.text, sizeof(s->failure.text), "%s", text);
	s->over = true;
}

void loop_fail(struct supervisor *s, sbx_error *error)
{
	fail(s, errno, error->message);
	error_free(error);
}

void loop_lose_sandbox(struct supervisor *s)
{
	sbx_error *error = NULL;

	error_store_errno(&error, SBX_ESETUP, "cannot watch the sandbox");
	loop_fail(s, error);
}

void loop_tell_init(struct supervisor *s, const struct message *message)
{
	/* The channel does not block: if init has been stopped, the deadlines deal with it. */
	if (!channel_send(s->run->channel, message) && errno != EAGAIN && is_resource_error(errno))
		loop_lose_sandbox(s);
}

static void tell_init(struct supervisor *s, enum message_type type, int value)
{
	loop_tell_init(s, &(struct message){.type = type, .value = value});
}

int loop_ask_if_used(const struct run *run, pid_t pid)
{
	const struct message message = {.type = MESSAGE_ID, .value = pid};
	const int64_t deadline = clock_after(INIT_GRACE_MS);
	bool used = false;
	int ends[2], ready = 0;

	if (!fd_socketpair(SOCK_STREAM, ends))
		return -1;
	const bool sent = channel_send_fd(run->channel, &message, ends[1]);

	fd_close(&ends[1]);
	while (sent && ready <= 0 && clock_now() < deadline)
		ready = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, clock_poll_timeout(deadline));
	if (ready > 0)
		fd_read(ends[0], &used, sizeof(used));
	fd_close(&ends[0]);
	return sent ? used : -1;
}

/* The first cause stands, and none counts once the command has exited. */
static void impose(struct supervisor *s, sbx_outcome outcome)
{
	if (s->imposed == SBX_OUTCOME_EXITED && !s->exited)
		s->imposed = outcome;
}

static void advance(struct supervisor *s, enum stage stage, sbx_outcome why)
{
	const struct run *run = s->run;

	if (stage <= s->stage)
		return;
	impose(s, why);
	s->stage = stage == STAGE_TERMINATING && !run->plan.setting[KEY_KILL_DELAY] ? STAGE_KILLING
										    : stage;
	if (s->stage == STAGE_TERMINATING) {
		tell_init(s, MESSAGE_TERMINATE, 0);
		s->deadline = clock_after(run->plan.setting[KEY_KILL_DELAY]);
	} else if (s->stage == STAGE_KILLING) {
		tell_init(s, MESSAGE_KILL, 0);
		s->deadline = clock_after(run->ops->monitor ? MONITOR_GRACE_MS : INIT_GRACE_MS);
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
static void track_signal(struct supervisor *s, int number)
{
	if (number > 0 && number < NSIG)
		sigaddset(&s->asked, number);
	if (s->exited && number == SIGKILL)
		advance(s, STAGE_KILLING, SBX_OUTCOME_CANCELLED);
	else if (s->exited && leftovers_are_ended_by(number))
		advance(s, STAGE_TERMINATING, SBX_OUTCOME_CANCELLED);
}

static void serve_signals(struct supervisor *s)
{
	struct caught caught;

	while (signals_next(s->signals, &caught)) {
		/* A terminal signals its whole job, but on hanging up only the session's leader. */
		const bool reached = caught.from_terminal && s->run->terminal >= 0 &&
				     !(caught.number == SIGHUP && getsid(0) == getpid());

		if (caught.number != SIGCHLD && !reached) {
			tell_init(s, caught.from_terminal ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL,
				  caught.number);
			s->forwarded_signal = true;
		}
		track_signal(s, caught.number);
	}
	if (s->run->ops->on_sigchld)
		s->run->ops->on_sigchld(s->run);
}

static void on_exited(struct supervisor *s, int status)
{
	struct tree_usage usage = {0};

	/* The terminal's signal may have reached the command first. */
	serve_signals(s);
	s->exited = true;
	platform_read_cgroups(s->run, &usage);
	s->limit_was_hit = usage.hit;
	if (WIFSIGNALED(status) && sigismember(&s->asked, WTERMSIG(status)) == 1)
		track_signal(s, WTERMSIG(status));
}

/* A task may wait for the answer to a call, or in a ptrace stop that a SIGCHLD announces. */
static bool waits_outside(const struct supervisor *s)
{
	struct pollfd polled[] = {{s->listener, POLLIN, 0}, {s->signals, POLLIN, 0}};

	return poll(polled, 2, 0) < 0 || ((polled[0].revents | polled[1].revents) & POLLIN) ||
	       platform_waits_outside(&s->run->processes, s->output_watch, s->run->init);
}

static void serve_message(struct supervisor *s, const struct message *message, int fd)
{
	const enum message_type type = message->type;
	struct run *run = s->run;
	sbx_error *error = NULL;

	if (type == MESSAGE_LISTENER && (fd < 0 || !run->ops->listen)) {
		fail(s, EMFILE, "lost the listener");
	} else if (type == MESSAGE_LISTENER) {
		s->listener = fd;
		if (run->ops->listen(run, fd, &error) < 0)
			loop_fail(s, error);
	} else if (type == MESSAGE_PROXY_SOCKET && !proxy_hand_over(run, message, fd)) {
		fail(s, errno, "hosts: lost the proxy's port");
	} else if (type == MESSAGE_STEP) {
		run_debug(run, "%s", message->text);
	} else if (type == MESSAGE_PREBUILT) {
		s->is_prebuilt = true;
	} else if (type == MESSAGE_READY) {
		s->started = true;
		/* A monitor may have had an image to fetch, and that time is not the command's. */
		if (run->ops->monitor && run->command.timeout_ms && s->stage == STAGE_RUNNING)
			s->deadline = clock_after(run->command.timeout_ms);
		if (run->control >= 0)
			wire_send(run->control, FRAME_STARTED, 0, NULL, 0);
	} else if (type == MESSAGE_NO_EXEC) {
		s->imposed = (sbx_outcome)message->value;
	} else if (type == MESSAGE_STOPPED) {
		report_stop(run, message->value);
	} else if (type == MESSAGE_EXITED) {
		on_exited(s, message->value);
	} else if (type == MESSAGE_QUIET) {
		tell_init(s, MESSAGE_QUIET, waits_outside(s));
	} else if (type == MESSAGE_WARNING) {
		run_warn(run, message->text);
	} else if (type == MESSAGE_FAILED) {
		s->failure = *message;
	} else if (type == MESSAGE_DONE) {
		s->done = *message;
		impose(s, message->imposed);
		s->over = true;
	}
}

static void serve_channel(struct supervisor *s)
{
	struct message message;
	int got = 0, fd;

	while (!s->over && (got = channel_receive(s->run->channel, &message, &fd)) > 0)
		serve_message(s, &message, fd);
	if (got < 0 && is_resource_error(errno))
		loop_lose_sandbox(s);
	s->over |= got < 0;
}

static void serve_host(struct supervisor *s)
{
	struct frame frame;

	if (!fd_read_all(s->run->control, &frame, sizeof(frame))) {
		s->lost_host = true;
	} else if (frame.type == FRAME_SIGNAL) {
		tell_init(s, MESSAGE_SIGNAL, frame.value);
		track_signal(s, frame.value);
	} else if (frame.type == FRAME_CANCEL) {
		advance(s, STAGE_TERMINATING, SBX_OUTCOME_CANCELLED);
	}
}

void loop_serve(struct supervisor *s)
{
	struct run *run = s->run;
	const struct backend_ops *ops = run->ops;
	struct pollfd polled[POLLED] = {
		[STDIN_FILENO] = {s->streams.fds[STDIN_FILENO], POLLOUT, 0},
		[STDOUT_FILENO] = {s->streams.fds[STDOUT_FILENO], POLLIN, 0},
		[STDERR_FILENO] = {s->streams.fds[STDERR_FILENO], POLLIN, 0},
		[AT_CHANNEL] = {run->channel, POLLIN, 0},
		[AT_LISTENER] = {s->listener, POLLIN, 0},
		[AT_SIGNALS] = {s->signals, POLLIN, 0},
		[AT_CONTROL] = {s->released && !s->lost_host ? run->control : -1, POLLIN, 0},
		[AT_READER] = {run->event_requests, POLLIN, 0},
		[AT_HOST] = {s->lost_host ? -1 : run->host, POLLIN, 0},
		[AT_ZYGOTE] = {s->lost_zygote ? -1 : run->zygote, POLLIN, 0},
		[AT_PROXY] = {run->proxy.socket, POLLIN, 0},
		[AT_BACKEND] = {ops->event_fd ? ops->event_fd(run) : -1, POLLIN, 0},
	};

	if (poll(polled, POLLED, clock_poll_timeout(s->deadline)) < 0) {
		if (errno != EINTR)
			loop_lose_sandbox(s);
		return;
	}
	if (ops->serve)
		ops->serve(run);
	if (polled[AT_LISTENER].revents & POLLIN)
		ops->answer(run, s->listener);
	else if (polled[AT_LISTENER].revents)
		fd_close(&s->listener);
	streams_serve(&s->streams, polled);
	if (polled[AT_PROXY].revents)
		proxy_receive(run);
	if (polled[AT_CHANNEL].revents)
		serve_channel(s);
	if (s->over)
		return;
	if (polled[AT_SIGNALS].revents)
		serve_signals(s);
	if (polled[AT_CONTROL].revents)
		serve_host(s);
	if (polled[AT_READER].revents)
		events_receive(&s->reader, run);
	events_send(&s->reader, run);
	s->lost_host |= polled[AT_HOST].revents != 0;
	s->lost_zygote |= polled[AT_ZYGOTE].revents != 0;
	if (s->lost_host || s->lost_zygote)
		advance(s, STAGE_KILLING, SBX_OUTCOME_CANCELLED);
	if (polled[AT_ZYGOTE].revents)
		s->failure = (struct message){MESSAGE_FAILED, .error = SBX_EHELPER,
					      .text = "the resident sbx-helper died"};
	if (s->deadline != CLOCK_NEVER && clock_now() >= s->deadline)
		advance(s, (enum stage)(s->stage + 1), SBX_OUTCOME_TIMEOUT);
}
