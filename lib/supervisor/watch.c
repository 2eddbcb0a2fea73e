/* Watching one command: messages from its parent and its host, its streams, and its deadlines. */
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

#include "protocol/wire.h"
#include "supervisor/ask.h"
#include "supervisor/events.h"
#include "supervisor/leftovers.h"
#include "supervisor/ports.h"
#include "supervisor/proxy.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"

static void fail(struct command *command, int cause, const char *text)
{
	command->failure = (struct message){.type = MESSAGE_FAILED, .value = cause};
	snprintf(command->failure.text, sizeof(command->failure.text), "%s", text);
	command->over = true;
}

void watch_fail(struct command *command, sbx_error *error)
{
	fail(command, errno, error->message);
	error_free(error);
}

void watch_lose(struct command *command)
{
	sbx_error *error = NULL;

	error_store_errno(&error, SBX_ESETUP, "cannot watch the sandbox");
	watch_fail(command, error);
	/* A reaper does not wait for us, so its command may have started. */
	if (command->serial)
		command->failure.error = SBX_EHELPER;
}

void watch_tell(struct command *command, const struct message *message)
{
	command->was_told = true;
	/* The channel does not block: if the parent has been stopped, the deadlines deal with it.
	 */
	if (!channel_send(command->channel, message) && errno != EAGAIN && is_resource_error(errno))
		watch_lose(command);
}

static void tell(struct command *command, enum message_type type, int value)
{
	watch_tell(command, &(struct message){.type = type, .value = value});
}

void watch_begin(struct run *run, struct command *command)
{
	if (plan_asks(&run->plan) && command->event_requests >= 0)
		command->denials.questions.history = &run->asked;
	command->began = clock_now();
	sigemptyset(&command->asked);
	if (command->plan.timeout_ms)
		command->deadline = clock_after(command->plan.timeout_ms);
}

/* The first cause stands, and none counts once the command has exited. */
static void impose(struct command *command, sbx_outcome outcome)
{
	if (command->imposed == SBX_OUTCOME_EXITED && !command->exited)
		command->imposed = outcome;
}

static bool has_monitor(const struct run *run, const struct command *command)
{
	return run->ops->monitor && !command->serial;
}

/* Each reaper kills its own processes, which init may not know of, or a monitor be slow to end. */
static void kill_commands(const struct run *run, sbx_outcome why)
{
	for (struct command *command = run->command.next; command; command = command->next)
		if (!command->over)
			watch_advance(run, command, STAGE_KILLING, why);
		else if (command->channel >= 0)
			channel_send(command->channel, &(struct message){.type = MESSAGE_KILL});
}

void watch_advance(const struct run *run, struct command *command, enum stage stage,
		   sbx_outcome why)
{
	const int64_t delay_ms = run->plan.setting[KEY_KILL_DELAY];

	if (stage <= command->stage)
		return;
	impose(command, why);
	command->stage = stage == STAGE_TERMINATING && !delay_ms ? STAGE_KILLING : stage;
	if (command->stage == STAGE_TERMINATING) {
		tell(command, MESSAGE_TERMINATE, 0);
		command->deadline = clock_after(delay_ms);
	} else if (command->stage == STAGE_KILLING) {
		if (!command->serial)
			kill_commands(run, command->imposed);
		tell(command, MESSAGE_KILL, 0);
		command->deadline =
			clock_after(has_monitor(run, command) ? MONITOR_GRACE_MS : INIT_GRACE_MS);
	} else {
		command->deadline = CLOCK_NEVER;
		command->over = true;
	}
}

/* Never waits: a host that does not listen must not hold up the deadlines. */
static void send_stop(const struct command *command, int signal_number)
{
	struct pollfd writable = {command->control, POLLOUT, 0};

	if (poll(&writable, 1, 0) > 0)
		wire_send(command->control, FRAME_STOPPED, signal_number, NULL, 0);
}

static void report_stop(const struct command *command, int signal_number)
{
	if (command->terminal >= 0 && command->control < 0)
		signals_allow_stop();
	else if (command->terminal >= 0 && signal_number != SIGSTOP)
		send_stop(command, signal_number);
}

/* In a live sandbox. Where no shell would continue the command, Ctrl-Z does nothing. */
static void on_stopped(struct command *command, int number)
{
	const bool is_awaited =
		command->plan.job_control ||
		(command->plan.inherit && sigismember(&command->asked, SIGTSTP) == 1);

	/* The host may raise this signal, and the reaper could name any. */
	if (is_awaited && (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU))
		send_stop(command, number);
	else if (number == SIGTSTP)
		tell(command, MESSAGE_SIGNAL_GROUP, SIGCONT);
}

/* A signal that was meant to end the command ends what it has left running. */
void watch_track_signal(const struct run *run, struct command *command, int number)
{
	if (number > 0 && number < NSIG)
		sigaddset(&command->asked, number);
	if (command->exited && number == SIGKILL)
		watch_advance(run, command, STAGE_KILLING, SBX_OUTCOME_CANCELLED);
	else if (command->exited && leftovers_are_ended_by(number))
		watch_advance(run, command, STAGE_TERMINATING, SBX_OUTCOME_CANCELLED);
}

static void on_exited(struct supervisor *s, struct command *command, int status)
{
	struct tree_usage usage = command->usage;

	/* The terminal's signal may have reached the command first. */
	loop_serve_signals(s);
	command->exited = true;
	platform_read_cgroups(s->run, &usage);
	command->limit_was_hit = usage.hit;
	if (WIFSIGNALED(status) && sigismember(&command->asked, WTERMSIG(status)) == 1)
		watch_track_signal(s->run, command, WTERMSIG(status));
}

static void on_ready(const struct run *run, struct command *command)
{
	command->started = true;
	/* A monitor may have had an image to fetch, and that time is not the command's. */
	if (has_monitor(run, command) && command->plan.timeout_ms &&
	    command->stage == STAGE_RUNNING)
		command->deadline = clock_after(command->plan.timeout_ms);
	/* The host of a live sandbox would wait for good, since no report follows. */
	if (command->control >= 0 && !wire_send(command->control, FRAME_STARTED, 0, NULL, 0) &&
	    plan_is_live(&run->plan) && !command->serial)
		watch_lose(command);
}

/* A reaper is as much in the commands' hands as they are, so these messages are not trusted. */
static void serve_message(struct supervisor *s, struct command *command,
			  const struct message *message)
{
	const enum message_type type = message->type;

	if (type == MESSAGE_WAITING) {
		command->reaper = message->value;
	} else if (type == MESSAGE_READY && !command->started) {
		on_ready(s->run, command);
	} else if (type == MESSAGE_NO_EXEC) {
		command->imposed = message->value == SBX_OUTCOME_NOT_FOUND
					   ? SBX_OUTCOME_NOT_FOUND
					   : SBX_OUTCOME_NOT_EXECUTABLE;
	} else if (type == MESSAGE_EXITED) {
		on_exited(s, command, message->value);
	} else if (type == MESSAGE_STOPPED && command->serial) {
		on_stopped(command, message->value);
	} else if (type == MESSAGE_FAILED) {
		command->failure = *message;
		command->failure.error = 0;
	} else if (type == MESSAGE_DONE) {
		command->done = *message;
		command->done.limit_hit = 0;
		command->over = true;
	}
}

/* The running command that has that reaper, or else the first. */
static struct command *find_owner(struct run *run, int64_t reaper)
{
	for (struct command *command = run->command.next; reaper && command;
	     command = command->next)
		if (command->reaper == reaper && !command->concluded)
			return command;
	return &run->command;
}

static void serve_init_message(struct supervisor *s, const struct message *message, int fd)
{
	const enum message_type type = message->type;
	struct run *run = s->run;
	struct command *command = &run->command;
	sbx_error *error = NULL;

	serve_message(s, command, message);
	if (type == MESSAGE_LISTENER && (fd < 0 || !run->ops->listen)) {
		fail(command, EMFILE, "lost the listener");
	} else if (type == MESSAGE_LISTENER) {
		s->listener = fd;
		if (run->ops->listen(run, fd, &error) < 0)
			watch_fail(command, error);
	} else if (type == MESSAGE_PROXY_SOCKET && !proxy_hand_over(run, message, fd)) {
		fail(command, errno, "hosts: lost the proxy's port");
	} else if (type == MESSAGE_READY) {
		snprintf(run->container_id, sizeof(run->container_id), "%.64s", message->text);
	} else if (type == MESSAGE_SERVER) {
		ports_announce(run, find_owner(run, message->owner), (unsigned int)message->value);
	} else if (type == MESSAGE_STEP) {
		run_debug(run, "%s", message->text);
	} else if (type == MESSAGE_WAITING) {
		s->is_waiting = true;
	} else if (type == MESSAGE_STOPPED && plan_is_live(&run->plan)) {
		tell(command, MESSAGE_SIGNAL, SIGCONT);
	} else if (type == MESSAGE_STOPPED) {
		report_stop(command, message->value);
	} else if (type == MESSAGE_PING) {
		tell(command, MESSAGE_PING, 0);
	} else if (type == MESSAGE_ENDING) {
		s->live.ending = *message;
	} else if (type == MESSAGE_QUIET) {
		tell(command, MESSAGE_QUIET, loop_is_awaited(s));
	} else if (type == MESSAGE_WARNING) {
		run_warn(run, message->text);
	} else if (type == MESSAGE_FAILED) {
		command->failure = *message;
	} else if (type == MESSAGE_DONE) {
		command->done = *message;
		impose(command, message->imposed);
	}
}

void watch_serve_channel(struct supervisor *s, struct command *command)
{
	struct message message;
	/* Few enough that a flood cannot hold up the deadlines. */
	int left = 256, got = 0, fd;

	while (!command->over && left-- &&
	       (got = channel_receive(command->channel, &message, command->serial ? NULL : &fd)) >
		       0)
		if (command->serial)
			serve_message(s, command, &message);
		else
			serve_init_message(s, &message, fd);
	if (got < 0 && is_resource_error(errno))
		watch_lose(command);
	command->over |= got < 0;
}

/* A live command that has the host's streams is not in its job, so the host acts as the terminal.
 */
static bool is_for_group(const struct command *command, int number)
{
	return command->serial && command->plan.inherit &&
	       (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGCONT);
}

static void serve_host(const struct run *run, struct command *command)
{
	struct frame frame;

	if (!fd_read_all(command->control, &frame, sizeof(frame))) {
		command->lost_host = true;
	} else if (frame.type == FRAME_SIGNAL) {
		tell(command,
		     is_for_group(command, frame.value) ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL,
		     frame.value);
		watch_track_signal(run, command, frame.value);
	} else if (frame.type == FRAME_CANCEL) {
		watch_advance(run, command, STAGE_TERMINATING, SBX_OUTCOME_CANCELLED);
	}
}

void watch_poll(struct command *command, struct polling *polling)
{
	streams_poll(command, polling);
	if (command->over)
		return;
	polling_add(polling, command->channel, POLLIN, &command->ready.channel);
	polling_add(polling, command->released && !command->lost_host ? command->control : -1,
		    POLLIN, &command->ready.control);
	polling_add(polling, command->event_requests, POLLIN, &command->ready.event_requests);
	polling_wake_by(polling, command->deadline);
}

void watch_serve(struct supervisor *s, struct command *command)
{
	streams_serve(command);
	if (!command->over && command->ready.channel)
		watch_serve_channel(s, command);
	if (command->over)
		return;
	if (command->ready.control)
		serve_host(s->run, command);
	if (command->ready.event_requests)
		events_receive(s->run, command);
	ask_serve(s->run, command);
	events_send(command);
	if (command->lost_host)
		watch_advance(s->run, command, STAGE_KILLING, SBX_OUTCOME_CANCELLED);
	if (command->deadline != CLOCK_NEVER && clock_now() >= command->deadline)
		watch_advance(s->run, command, (enum stage)(command->stage + 1),
			      SBX_OUTCOME_TIMEOUT);
}
