/* The commands of a live sandbox: handing each to a reaper, and giving its host the result. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/changes.h"
#include "supervisor/child.h"
#include "supervisor/proxy.h"
#include "supervisor/request.h"
#include "supervisor/supervisor.h"
#include "supervisor/trust.h"
#include "util/clock.h"
#include "util/fd.h"

static bool order_reaper(const struct run *run, struct command *command)
{
	int channel[2] = {-1, -1}, request[2] = {-1, -1};
	const bool ok = fd_socketpair(CHANNEL_TYPE, channel) &&
			fd_socketpair(SOCK_STREAM, request) && fd_set_nonblocking(channel[0]) &&
			clients_set_patience(request[0]) &&
			wire_send_fds(run->command.request, FRAME_REAPER, 0,
				      (const int[]){channel[1], request[1], -1}, NULL);

	fd_close(&channel[1]);
	fd_close(&request[1]);
	command->channel = channel[0];
	command->request = request[0];
	command->reaper = 0;
	return ok;
}

/* A reaper whose channel closes kills its processes, and exits. */
static void drop_reaper(struct command *command)
{
	fd_close(&command->channel);
	fd_close(&command->request);
}

static int hand_to_reaper(struct supervisor *s, struct command *command, sbx_error **err)
{
	struct live *live = &s->live;

	/* An idle reaper may have been killed. */
	while (live->idle_count) {
		const struct reaper idle = live->idle[--live->idle_count];

		command->channel = idle.channel;
		command->request = idle.request;
		command->reaper = idle.id;
		if (request_forward(command->request, command))
			return 0;
		drop_reaper(command);
	}
	/* If the spawner could not start a reaper, the channel says why. */
	if (order_reaper(s->run, command) &&
	    (request_forward(command->request, command) || errno == EPIPE || errno == ECONNRESET))
		return 0;
	drop_reaper(command);
	return error_errno(err, SBX_ESETUP, "cannot hand the command to the sandbox");
}

/* The audit log and the denials keep the host's paths. */
static int hand_over(struct supervisor *s, struct command *command, sbx_error **err)
{
	CLEANUP(command_plan_clear) struct command_plan inside = {0};
	const struct command_plan plan = command->plan;

	if (s->run->ops->fit_command) {
		TRY(s->run->ops->fit_command(s->run, command, &inside, err));
		command->plan = inside;
	}
	const int rc = hand_to_reaper(s, command, err);

	command->plan = plan;
	return rc;
}

static void read_usage(const struct run *run, struct command *command)
{
	(run->ops->read_usage ? run->ops->read_usage : platform_read_cgroups)(run, &command->usage);
}

/* Init ends the whole sandbox if a command holds the supervisor up beyond the nearest deadline. */
static void tell_init_of(struct supervisor *s, int64_t deadline)
{
	const int64_t left_ms = MAX(deadline - clock_now(), 0) / 1000;

	s->live.init_due = deadline;
	watch_tell(&s->run->command,
		   &(struct message){
			   MESSAGE_BEGUN,
			   .timeout_ms = deadline == CLOCK_NEVER ? 0 : left_ms + LIVE_BLOCKED_MS});
}

void live_add(struct supervisor *s, struct command *command, sbx_error *error)
{
	struct run *run = s->run;

	command->serial = ++s->live.last_serial;
	command->next = run->command.next;
	run->command.next = command;
	command->released = true;
	watch_begin(run, command);
	read_usage(run, command);
	command->usage.hit = 0;
	command->usage.peak_kb = 0;
	if (!error && s->live.stopping)
		error_store(&error, SBX_ESETUP, "the sandbox is stopping");
	if (!error && command->plan.sandbox_id &&
	    command->plan.sandbox_id != status_id(&s->live.status))
		error_store(&error, SBX_ESETUP,
			    "the ExecEnv is of an earlier sandbox of that name");
	if (!error && trust_set_variables(run, &command->plan, &error) == 0 &&
	    streams_open(run, command, &error) == 0)
		hand_over(s, command, &error);
	request_release(command);
	if (error) {
		const int code = error->code;

		watch_fail(command, error);
		command->failure.error = code;
	}
}

/* The reaper becomes idle, or stays with the command's background processes, or is dropped. */
static void release_reaper(struct supervisor *s, struct command *command)
{
	struct live *live = &s->live;
	/* Each would take a place under limits.processes. */
	const size_t most_idle = s->run->plan.processes ? 1 : MOST_IDLE_REAPERS;

	if (command->stage == STAGE_ABANDONED)
		wire_send(s->run->command.request, FRAME_SIGNAL, command->reaper, NULL, 0);
	if (command->done.type && command->done.stays && !live->stopping) {
		fd_close(&command->request);
		return;
	}
	/* A message that came too late for this command must not reach the next. */
	if (command->done.type && !command->done.is_last && !command->was_told &&
	    live->idle_count < most_idle && !live->stopping && command->channel >= 0)
		live->idle[live->idle_count++] = (struct reaper){
			fd_take(&command->channel), fd_take(&command->request), command->reaper};
	drop_reaper(command);
}

static void send_report(struct command *command)
{
	if (wire_send_part(command->control, &command->unsent))
		fd_close(&command->control);
}

/* A cgroup counts for the whole sandbox, and does not say whose process it has killed or refused.
 */
static bool is_bystander(const struct run *run, const struct command *command)
{
	const int status = command->done.type ? command->done.value : SIGKILL;
	const int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;

	if (!command->had_company)
		return false;
	/* The kernel kills the largest process. */
	return !status || (command->usage.hit == GUARANTEE_MEMORY && number != SIGKILL &&
			   command->done.max_rss_kb < run->plan.memory / 1024 / 4);
}

/* For a command that the end of the sandbox may have killed. */
static void take_ending(struct supervisor *s, struct command *command)
{
	struct command *first = &s->run->command;
	const struct message *ending = &s->live.ending;

	if (command->imposed != SBX_OUTCOME_EXITED || (command->done.type && !command->done.value))
		return;
	watch_serve_channel(s, first);
	if (ending->limit_hit) {
		command->usage.hit = ending->limit_hit;
		command->usage.peak_kb = ending->max_rss_kb;
	} else if (ending->imposed && clock_now() >= command->deadline) {
		command->imposed = SBX_OUTCOME_TIMEOUT;
	} else if (ending->imposed) {
		command->imposed = SBX_OUTCOME_CANCELLED;
		command_warn(command,
			     "the sandbox was ended, since a command kept it from answering");
	} else if (first->failure.type) {
		command->failure = first->failure;
		command->failure.error = SBX_EHELPER;
	} else if (!command->done.type && first->imposed != SBX_OUTCOME_EXITED) {
		command->imposed = first->imposed;
	} else if (!command->done.type && first->over && !command->failure.type) {
		command->failure = (struct message){MESSAGE_FAILED, .error = SBX_EHELPER,
						    .text = "the sandbox was killed"};
	}
}

static void give_result(struct supervisor *s, struct command *command)
{
	struct run *run = s->run;
	sbx_error *error = NULL;

	command->report.observed = run->command.report.observed;
	read_usage(run, command);
	if (is_bystander(run, command))
		command->usage.hit = 0;
	take_ending(s, command);
	if (run->ops->end_command && !command->done.stays)
		run->ops->end_command(run, command->serial);
	/* The proxy reports a denial before it answers, so all of this command's are waiting. */
	proxy_receive(run);
	background_pass_events(run, command);
	conclude(s, command, &error);
	background_report(run, command);
	changes_conclude(run, command);
	conclude_record(run, command, error);
	report_encode(&command->report, &command->unsent.bytes);
	send_report(command);
	command->concluded = true;
	/* These two are not the report's own. */
	command->report.message = command->report.limit = NULL;
	report_clear(&command->report);
	command_plan_clear(&command->plan);
	buf_clear(&command->input);
	fd_close(&command->log);
	error_free(error);
}

/* As outside, a command is not over before its reader has made room for all that it wrote. */
static bool is_flushed(struct command *command, bool waits)
{
	struct relay *relays = command->streams.relays;

	waits &= command->stage == STAGE_RUNNING && clock_now() < command->deadline &&
		 !command->ready.control;
	for (struct relay *relay = relays; relay < relays + 2; relay++) {
		relay_end(relay);
		if (!waits)
			relay_cut(relay);
	}
	return relays[0].to < 0 && relays[1].to < 0;
}

static void poll_after_end(struct command *command, struct polling *polling)
{
	polling_add(polling, command->control, command->concluded ? POLLOUT : POLLIN,
		    &command->ready.control);
	if (!command->concluded) {
		polling_wake_by(polling, command->deadline);
		return;
	}
	polling_add(polling, command->channel, POLLIN, &command->ready.channel);
	polling_add(polling, command->event_requests, POLLIN, &command->ready.event_requests);
}

static bool has_hung_up(int socket)
{
	char unwanted[sizeof(struct message)];
	const ssize_t got = recv(socket, unwanted, sizeof(unwanted), MSG_DONTWAIT);

	return got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
}

/* False once nothing of the command is left. */
static bool serve_after_end(struct supervisor *s, struct command *command)
{
	if (!command->concluded) {
		if (!is_flushed(command, !s->live.stopping))
			return true;
		release_reaper(s, command);
		give_result(s, command);
	} else {
		if (command->ready.control && command->control >= 0)
			send_report(command);
		if (command->ready.channel && has_hung_up(command->channel))
			fd_close(&command->channel);
		if (command->ready.event_requests && has_hung_up(command->event_requests))
			fd_close(&command->event_requests);
	}
	if (command->channel >= 0)
		streams_drain(command);
	return command->channel >= 0 || command->control >= 0;
}

static void command_free(struct command *command)
{
	struct streams *streams = &command->streams;

	for (int i = 0; i < STANDARD_STREAMS; i++)
		if (streams->fds[i] != streams->master)
			fd_close(&streams->fds[i]);
	fd_close(&streams->master);
	fd_close(&streams->slave);
	relay_clear(&streams->relays[0]);
	relay_clear(&streams->relays[1]);
	relay_clear(&streams->input_relay);
	fd_close(&command->event_requests);
	free(command);
}

void live_poll(struct supervisor *s, struct polling *polling)
{
	for (struct command *command = s->run->command.next; command; command = command->next)
		if (command->over)
			poll_after_end(command, polling);
	if (s->run->command.started)
		clients_poll(&s->live, polling);
	polling_wake_by(polling, MIN(s->live.idle_due, s->live.init_due));
}

/* Gives the nearest deadline. */
static int64_t serve_commands(struct supervisor *s)
{
	struct sandbox_status *status = &s->live.status;
	int64_t nearest = s->run->command.deadline;

	status->commands = status->background = 0;
	for (struct command **link = &s->run->command.next, *command; (command = *link);) {
		if (command->over && !serve_after_end(s, command)) {
			if (s->run->ops->end_command && command->done.stays)
				s->run->ops->end_command(s->run, command->serial);
			*link = command->next;
			command_free(command);
			continue;
		}
		if (!command->concluded) {
			background_pass_events(s->run, command);
			nearest = MIN(nearest, command->deadline);
			command->had_company |= s->run->command.next->next != NULL;
		}
		status->commands += !command->concluded;
		status->background += command->concluded && command->channel >= 0;
		link = &command->next;
	}
	return nearest;
}

void live_serve(struct supervisor *s)
{
	const int64_t idle_ms = s->run->plan.setting[KEY_IDLE_TIMEOUT],
		      serial = s->live.last_serial;
	struct live *live = &s->live;
	int64_t nearest = serve_commands(s);

	if (s->run->command.started)
		clients_serve(s);
	/* A new command may have failed at once, and a stop has set deadlines. */
	if (live->last_serial != serial || live->stopping)
		nearest = serve_commands(s);
	if (nearest < live->init_due || clock_now() >= live->init_due)
		tell_init_of(s, nearest);
	if (!idle_ms || live->status.commands || live->stopping || !s->run->command.started)
		live->idle_due = CLOCK_NEVER;
	else if (live->idle_due == CLOCK_NEVER)
		live->idle_due = clock_after(idle_ms);
	else if (clock_now() >= live->idle_due)
		live_stop(s);
}

/* The spawner exits after its last reaper, and that ends the sandbox. */
void live_stop(struct supervisor *s)
{
	struct command *first = &s->run->command;
	struct live *live = &s->live;

	if (live->stopping)
		return;
	live->stopping = true;
	for (struct command *command = first->next; command; command = command->next) {
		if (command->over && command->channel >= 0)
			channel_send(command->channel,
				     &(struct message){.type = MESSAGE_TERMINATE});
		else if (!command->over)
			watch_advance(s->run, command, STAGE_TERMINATING, SBX_OUTCOME_CANCELLED);
	}
	while (live->idle_count--) {
		fd_close(&live->idle[live->idle_count].channel);
		fd_close(&live->idle[live->idle_count].request);
	}
	live->idle_count = 0;
	fd_close(&first->request);
	if (first->stage == STAGE_RUNNING) {
		first->stage = STAGE_TERMINATING;
		first->imposed = SBX_OUTCOME_CANCELLED;
		first->deadline = clock_after(s->run->plan.setting[KEY_KILL_DELAY]);
	}
}

/* False once no report is left, or the host of a private sandbox wants it gone. */
static bool serve_readers(struct supervisor *s)
{
	struct run *run = s->run;
	struct polling *polling = &s->polling;
	short host, control;

	polling_begin(polling);
	for (struct command *command = run->command.next; command; command = command->next)
		polling_add(polling, command->control, POLLOUT, &command->ready.control);
	if (!polling->count)
		return false;
	polling_add(polling, run->host, POLLIN, &host);
	polling_add(polling, run->command.lost_host ? -1 : run->command.control, POLLIN, &control);
	if (!polling_wait(polling))
		return errno == EINTR;
	for (struct command *command = run->command.next; command; command = command->next)
		if (command->ready.control)
			send_report(command);
	/* This also closes any new connection that was sent. */
	run->command.lost_host |= control && has_hung_up(run->command.control);
	return !host && !(run->command.lost_host && run->plan.lifetime == LIFETIME_PRIVATE);
}

void live_end(struct supervisor *s)
{
	struct command *first = &s->run->command;
	struct report ending = {.error = first->report.error, .message = first->report.message};

	s->live.stopping = true;
	for (struct command *command = first->next; command; command = command->next) {
		if (!command->concluded) {
			watch_serve_channel(s, command);
			is_flushed(command, false);
			give_result(s, command);
		}
		ending.leftovers += command->control >= 0;
	}
	background_report(s->run, NULL);
	changes_end(s->run, first);
	clients_end(s, &ending);
	child_dismiss(&s->run->watchdog);
	if (first->started && !first->report.error)
		shutdown(first->control, SHUT_WR);
	/* A host may come for a long report only after it has stopped the sandbox. */
	while (serve_readers(s))
		;
}
