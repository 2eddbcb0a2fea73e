/* The supervisor's event loop: system calls, signals, the proxy, and each command in turn. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisor/ask.h"
#include "supervisor/leftovers.h"
#include "supervisor/proxy.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "util/clock.h"
#include "util/fd.h"

int loop_ask_if_used(const struct run *run, pid_t pid)
{
	const struct message message = {.type = MESSAGE_ID, .value = pid};
	const int64_t deadline = clock_after(INIT_GRACE_MS);
	bool used = false;
	int ends[2], ready = 0;

	if (!fd_socketpair(SOCK_STREAM, ends))
		return -1;
	const bool sent = channel_send_fd(run->command.channel, &message, ends[1]);

	fd_close(&ends[1]);
	while (sent && ready <= 0 && clock_now() < deadline)
		ready = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, clock_poll_timeout(deadline));
	if (ready > 0)
		fd_read(ends[0], &used, sizeof(used));
	fd_close(&ends[0]);
	return sent ? used : -1;
}

static void pass_signal_on(struct supervisor *s, struct caught caught)
{
	struct command *command = &s->run->command;
	/* A terminal signals its whole job, but on hanging up only the session's leader. */
	const bool reached = caught.from_terminal && command->terminal >= 0 &&
			     !(caught.number == SIGHUP && getsid(0) == getpid());

	if (caught.number != SIGCHLD && !reached) {
		watch_tell(command, &(struct message){caught.from_terminal ? MESSAGE_SIGNAL_GROUP
									   : MESSAGE_SIGNAL,
						      .value = caught.number});
		s->forwarded_signal = true;
	}
	watch_track_signal(s->run, command, caught.number);
}

void loop_serve_signals(struct supervisor *s)
{
	struct caught caught;

	while (signals_next(s->signals, &caught)) {
		if (!plan_is_live(&s->run->plan))
			pass_signal_on(s, caught);
		else if (leftovers_are_ended_by(caught.number))
			live_stop(s);
		else if (caught.number == LIVE_REMOVAL_SIGNAL)
			clients_check_address(s);
	}
	if (s->run->ops->on_sigchld)
		s->run->ops->on_sigchld(s->run);
}

/* A task may wait for the answer to a call, or in a ptrace stop that a SIGCHLD announces. */
bool loop_is_awaited(const struct supervisor *s)
{
	struct pollfd polled[] = {{s->listener, POLLIN, 0}, {s->signals, POLLIN, 0}};

	return s->run->command.denials.questions.count || poll(polled, 2, 0) < 0 ||
	       ((polled[0].revents | polled[1].revents) & POLLIN) ||
	       platform_waits_outside(&s->run->processes, s->output_watch, s->run->init);
}

void loop_serve(struct supervisor *s)
{
	struct run *run = s->run;
	struct command *first = &run->command;
	const struct backend_ops *ops = run->ops;
	struct polling *polling = &s->polling;
	short listener, signals, host, proxy, backend, queries;

	polling_begin(polling);
	polling_add(polling, s->listener, POLLIN, &listener);
	polling_add(polling, s->signals, POLLIN, &signals);
	polling_add(polling, first->lost_host ? -1 : run->host, POLLIN, &host);
	polling_add(polling, run->proxy.socket, POLLIN, &proxy);
	polling_add(polling, ops->event_fd ? ops->event_fd(run) : -1, POLLIN, &backend);
	polling_add(polling, ops->query_fd ? ops->query_fd(run) : -1, POLLIN, &queries);
	for (struct command *command = first; command; command = command->next) {
		watch_poll(command, polling);
		ask_poll(run, command, polling);
	}
	if (ops->serve_due)
		polling_wake_by(polling, ops->serve_due(run));
	if (plan_is_live(&run->plan))
		live_poll(s, polling);
	if (!polling_wait(polling)) {
		if (errno != EINTR)
			watch_lose(first);
		return;
	}
	if (ops->serve)
		ops->serve(run);
	if (queries)
		ops->answer_queries(run);
	if (listener & POLLIN)
		ops->answer(run, s->listener);
	else if (listener)
		fd_close(&s->listener);
	if (proxy)
		proxy_receive(run);
	if (signals)
		loop_serve_signals(s);
	first->lost_host |= host != 0;
	for (struct command *command = first; command; command = command->next)
		watch_serve(s, command);
	if (plan_is_live(&run->plan) && !first->over)
		live_serve(s);
}
