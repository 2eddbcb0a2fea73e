/* Init is the parent of the command and of every orphan, and PID 1 of any PID namespace. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "supervisor/child.h"
#include "supervisor/descriptors.h"
#include "supervisor/leftovers.h"
#include "supervisor/ports.h"
#include "supervisor/proxy.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"

enum {
	GRACE_MS = 1000, /* how long the supervisor may be late */
	REAPER_GRACE_MS = 300,
	MAINTAIN_MS = 100,
	SAMPLE_MS = 10
};

struct init {
	struct run *run;
	bool leads_terminal;
	pid_t command; /* 0 once it is reaped */
	pid_t first;   /* the command's id, which is the first that the sandbox gave out */
	pid_t group;   /* the process group that the command started in */
	bool terminating;
	bool lingering;
	struct leftovers leftovers;
	int host_watch;
	bool awaits_ping;
	int64_t timeout_due, kill_due, unheard_due; /* when init acts for the supervisor */
	int64_t sample_due, maintain_due;
	int64_t sampled; /* the limits that no cgroup holds */
	struct tree_usage usage;
	struct message done;
};

static bool tell(const struct init *init, enum message_type type, int value)
{
	return channel_send(init->run->command.channel,
			    &(struct message){.type = type, .value = value});
}

/* False once there is no child left. */
static bool reap(struct init *init, int flags)
{
	struct rusage usage;
	int status;
	pid_t pid;

	while ((pid = wait4(-1, &status, flags | WUNTRACED | CHILD_ANY, &usage)) > 0) {
		if (pid != init->command)
			continue;
		if (WIFSTOPPED(status)) {
			/* No shell is there to continue a job that its terminal has stopped. */
			if (init->leads_terminal && WSTOPSIG(status) == SIGTSTP)
				kill(-pid, SIGCONT);
			/* The host's shell continues the command only in its own group. */
			if (getpgid(pid) == init->group || plan_is_live(&init->run->plan))
				tell(init, MESSAGE_STOPPED, WSTOPSIG(status));
			continue;
		}
		init->command = 0;
		init->done.value = status;
		init->done.command_cpu_us = child_cpu_us(&usage);
		flags = WNOHANG;
	}
	return pid == 0 || errno != ECHILD;
}

static void start_clocks(struct init *init, int64_t timeout_ms)
{
	init->timeout_due = CLOCK_NEVER;
	if (init->host_watch >= 0 && timeout_ms)
		init->timeout_due = clock_after(timeout_ms +
						init->run->plan.setting[KEY_KILL_DELAY] + GRACE_MS);
	init->sample_due = clock_after(init->sampled ? SAMPLE_MS : -1);
	init->maintain_due = clock_after(MAINTAIN_MS);
}

/* The command is killed next, and that must not pass for its own end. */
static void give_up(const struct init *init)
{
	struct message message = {.type = MESSAGE_FAILED, .value = errno};

	snprintf(message.text, sizeof(message.text), "cannot watch the command: %s",
		 strerror(errno));
	channel_send(init->run->command.channel, &message);
}

/* Ids are given out in a ring, and only a reader inside the namespace is told the latest. */
static bool has_used_id(const struct init *init, pid_t pid)
{
	AUTO_BUF text = {0};
	const char *field =
		buf_add_file(&text, "/proc/loadavg", 128) ? strrchr(buf_text(&text), ' ') : NULL;
	const pid_t last = field ? (pid_t)strtol(field, NULL, 10) : init->first;

	return last >= init->first ? pid >= init->first && pid <= last
				   : pid >= init->first || pid <= last;
}

static void allow_more_time(struct init *init)
{
	const int64_t due =
		clock_after(plan_is_live(&init->run->plan) ? LIVE_BLOCKED_MS : GRACE_MS);

	init->unheard_due = MAX(init->unheard_due, due);
	init->timeout_due = MAX(init->timeout_due, due);
}

/* False if all processes are to be killed now. */
static bool obey(struct init *init)
{
	struct message message;
	int got, asker;

	while ((got = channel_receive(init->run->command.channel, &message, &asker)) > 0 &&
	       message.type != MESSAGE_KILL) {
		if (message.type == MESSAGE_ID) {
			fd_send_all(asker, &(bool){has_used_id(init, message.value)}, sizeof(bool));
			fd_close(&asker);
		} else if (message.type == MESSAGE_DIAL) {
			ports_give_socket(&message, asker);
			fd_close(&asker);
		} else if (message.type == MESSAGE_BEGUN) {
			start_clocks(init, message.timeout_ms);
		} else if (message.type == MESSAGE_BUSY) {
			allow_more_time(init);
		} else if (message.type == MESSAGE_PING) {
			init->awaits_ping = false;
			init->unheard_due = clock_after(GRACE_MS);
		} else if (message.type == MESSAGE_QUIET) {
			leftovers_answer(&init->leftovers, message.value);
		} else if (init->lingering) {
			/* A signal may have set out before the supervisor heard of the exit. */
			if (message.type == MESSAGE_TERMINATE || message.value == SIGKILL ||
			    leftovers_are_ended_by(message.value))
				leftovers_hurry(&init->leftovers);
		} else if (message.type == MESSAGE_TERMINATE) {
			init->terminating = true;
			if (init->host_watch >= 0)
				init->kill_due = clock_after(
					init->run->plan.setting[KEY_KILL_DELAY] + GRACE_MS);
			platform_signal_all(&init->run->processes, SIGTERM);
			platform_signal_all(&init->run->processes, SIGCONT);
		} else if (init->command && (message.type != MESSAGE_SIGNAL_GROUP ||
					     kill(-init->command, message.value) < 0)) {
			kill(init->command, message.value);
		}
	}
	if (got < 0 && is_resource_error(errno))
		give_up(init);
	return got == 0;
}

static bool is_overdue(struct init *init, struct pollfd *host)
{
	const int64_t now = clock_now();
	const bool is_live = plan_is_live(&init->run->plan);

	if (host->revents) {
		/* Some host of a busy sandbox always has something to say, so there we ask. */
		init->awaits_ping = is_live && tell(init, MESSAGE_PING, 0);
		init->unheard_due = clock_after(is_live ? LIVE_BLOCKED_MS : GRACE_MS);
		host->fd = -1;
	} else if (now >= init->unheard_due && init->awaits_ping) {
		init->kill_due = now;
	} else if (now >= init->unheard_due) {
		init->unheard_due = CLOCK_NEVER;
		host->fd = init->host_watch;
		/* This polls twice, since a message that has only just come shows no delay. */
		if (!is_live && poll(host, 1, 0) > 0 && poll(NULL, 0, GRACE_MS / 10) >= 0 &&
		    poll(host, 1, 0) > 0)
			init->kill_due = now;
	}
	if (now >= init->timeout_due || now >= init->kill_due)
		init->done.imposed =
			now >= init->timeout_due ? SBX_OUTCOME_TIMEOUT : SBX_OUTCOME_CANCELLED;
	return init->done.imposed != SBX_OUTCOME_EXITED;
}

/* Whether there is still something to wait for. */
static bool goes_on(struct init *init)
{
	struct leftovers *leftovers = &init->leftovers;
	const bool has_children = reap(init, WNOHANG);

	/* After SIGTERM every process has until the kill delay, and not only the command. */
	if (init->command || init->terminating)
		return has_children;
	if (!init->run->plan.setting[KEY_LINGER] || plan_is_live(&init->run->plan) ||
	    !(has_children || platform_has_strays(&init->run->processes)))
		return false;
	if (!init->lingering) {
		init->lingering = true;
		leftovers_begin(leftovers, &init->run->plan);
		tell(init, MESSAGE_EXITED, init->done.value);
	}
	if (clock_now() >= leftovers->look_due && !leftovers_look(leftovers, &init->run->processes))
		return false;
	if (leftovers->asks)
		leftovers->asks = !tell(init, MESSAGE_QUIET, 0);
	return true;
}

static void end_all(struct init *init)
{
	struct message message = {.type = MESSAGE_WARNING};

	/* Where orphans cannot be adopted, a reaper may know of processes that we never saw. */
	if (plan_is_live(&init->run->plan) && init->command &&
	    platform_follow(&init->run->processes, init->command))
		poll(NULL, 0, REAPER_GRACE_MS);
	if (reap(init, WNOHANG) || platform_has_strays(&init->run->processes)) {
		leftovers_track_killed(&init->leftovers, &init->run->processes, init->command);
		platform_signal_all(&init->run->processes, SIGKILL);
		if (init->command) {
			kill(init->command, SIGKILL);
			reap(init, 0);
		}
		child_end_all(&init->run->processes);
	}
	init->done.leftovers = (int64_t)init->leftovers.ended_count;
	for (enum end_cause cause = 0; cause < END_CAUSES; cause++)
		if (leftovers_describe(&init->leftovers, cause, message.text, sizeof(message.text)))
			channel_send(init->run->command.channel, &message);
}

static void do_periodic_work(struct init *init)
{
	struct run *run = init->run;
	const int64_t began = clock_now();

	if (began >= init->sample_due) {
		platform_sample(run, init->sampled, &init->usage);
		/* Many processes are sampled less often, to keep this near a fifth of a CPU. */
		init->sample_due = clock_after(SAMPLE_MS + 4 * (clock_now() - began) / 1000);
	}
	if (began >= init->maintain_due) {
		const bool follows = platform_follow(&run->processes, init->command);
		const bool maintains = run->ops->maintain && run->ops->maintain(run);

		init->maintain_due = clock_after(follows || maintains ? MAINTAIN_MS : -1);
	}
}

static void watch(struct init *init, int signals)
{
	struct pollfd polled[] = {{init->run->command.channel, POLLIN, 0},
				  {signals, POLLIN, 0},
				  {init->host_watch, POLLIN, 0}};

	while (!init->usage.hit && goes_on(init)) {
		const int64_t overdue =
			MIN(MIN(init->timeout_due, init->kill_due), init->unheard_due);
		const int64_t periodic = MIN(init->sample_due, init->maintain_due);
		const int64_t due = MIN(MIN(overdue, periodic), init->leftovers.look_due);

		if (poll(polled, 3, clock_poll_timeout(due)) < 0 && errno != EINTR) {
			give_up(init);
			break;
		}
		if (!obey(init) || is_overdue(init, &polled[2]))
			break;
		while (signals_next(signals, &(struct caught){0}))
			;
		do_periodic_work(init);
	}
}

/* Builds the sandbox and starts the command. Gives the descriptor for signals. */
static int start(struct init *init, sbx_error **err)
{
	struct run *run = init->run;
	struct message go = {.type = MESSAGE_GO};

	/*
	 * The command leaves the host's group, so init must survive the killing of that group. With
	 * a control socket the supervisor has left it too, and a namespace ends when either dies.
	 */
	if (run->command.terminal < 0 &&
	    !(run->command.control >= 0 && run->plan.access.namespaces))
		setsid();
	init->leads_terminal = terminal_lead(run);
	if (run->ops->build)
		TRY(run->ops->build(run, err));
	TRY(proxy_listen_inside(run, err));
	/* Nothing may start before the supervisor has put init in the cgroups. */
	if (run_tree_limits(run) &&
	    (!channel_await(run->command.channel, &go) || go.type != MESSAGE_GO))
		_exit(1);
	init->sampled = run_tree_limits(run) & ~(go.value | BIT(GUARANTEE_CPUS));
	if (!platform_adopt_orphans(&run->processes))
		return error_errno(err, SBX_ESETUP, "cannot adopt the command's orphans");
	const int signals = signals_catch(false);

	if (signals < 0)
		return error_errno(err, SBX_ESETUP, "cannot make a pipe");
	if (run->ops->fork_command)
		init->command = run->ops->fork_command(run, err);
	else if ((init->command = child_fork(err)) == 0)
		start_confined(run);
	TRY(init->command);
	platform_follow(&run->processes, init->command);
	descriptors_release(&run->command);
	init->first = init->command;
	init->group = getpgrp();
	/*
	 * If no namespace ends the command, init must survive the killing of the host's job. A job
	 * that leads its session has no shell to continue it, and Ctrl-Z could stop it if it had a
	 * parent in another group of that session.
	 */
	if (!run->plan.access.namespaces && (getsid(0) != init->group || setsid() < 0))
		setpgid(0, 0);
	if (!run->ahead) {
		streams_release(false);
		start_clocks(init, run->command.plan.timeout_ms);
	}
	return signals;
}

void init_main(struct run *run, int host_watch)
{
	struct init init = {
		.run = run,
		.host_watch = host_watch,
		.timeout_due = CLOCK_NEVER,
		.kill_due = CLOCK_NEVER,
		.unheard_due = CLOCK_NEVER,
		.sample_due = CLOCK_NEVER,
		.maintain_due = CLOCK_NEVER,
		.leftovers = {.look_due = CLOCK_NEVER},
		.done = {.type = MESSAGE_DONE},
	};
	sbx_error *err = NULL;
	const int signals = start(&init, &err);
	struct rusage usage;

	if (signals < 0)
		channel_fail(run->command.channel, err);
	watch(&init, signals);
	/* The commands' results are made as they die, which is before the last message. */
	if (plan_is_live(&run->plan) && (init.usage.hit || init.done.imposed))
		channel_send(run->command.channel,
			     &(struct message){MESSAGE_ENDING, .limit_hit = (int)init.usage.hit,
					       .imposed = init.done.imposed,
					       .max_rss_kb = init.usage.peak_kb});
	end_all(&init);
	getrusage(RUSAGE_CHILDREN, &usage);
	init.done.cpu_us = child_cpu_us(&usage);
	init.done.max_rss_kb = MAX(child_rss_kb(&usage), init.usage.peak_kb);
	init.done.limit_hit = (int)init.usage.hit;
	channel_send(run->command.channel, &init.done);
	_exit(0);
}
