/* The parent of the command and of every orphan; PID 1 where there is a PID namespace. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "supervisor/child.h"
#include "supervisor/descriptors.h"
#include "supervisor/leftovers.h"
#include "supervisor/platform.h"
#include "supervisor/proxy.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resource_error.h"

/* How long the supervisor may be late. */
enum {
	GRACE_MS = 1000
};

enum {
	MAINTAIN_MS = 100,
	SAMPLE_MS = 10
};

struct init {
	int channel;
	pid_t command; /* 0 once it is reaped */
	pid_t first;   /* its id, which is the first that the tree got */
	pid_t group;   /* the one that it started in */
	bool terminating;
	bool lingering;
	struct leftovers leftovers;
	int host_watch;
	int64_t timeout_due, kill_due, unheard_due; /* when we stand in for the supervisor */
	int64_t sample_due, maintain_due;
	int64_t sampled; /* the limits that are ours to watch */
	struct tree_usage usage;
	struct message done;
};

static int64_t cpu_of(const struct rusage *usage)
{
	return (int64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 +
	       usage->ru_utime.tv_usec + usage->ru_stime.tv_usec;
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
			/*
			 * Only while it is in the host's group will the host's shell continue
			 * it.
			 */
			if (getpgid(pid) == init->group)
				channel_send(init->channel,
					     &(struct message){.type = MESSAGE_STOPPED,
							       .value = WSTOPSIG(status)});
			continue;
		}
		init->command = 0;
		init->done.value = status;
		init->done.command_cpu_us = cpu_of(&usage);
		flags = WNOHANG;
	}
	return pid == 0 || errno != ECHILD;
}

static void start_clocks(const struct run *run, struct init *init, int64_t timeout_ms)
{
	if (init->host_watch >= 0 && timeout_ms)
		init->timeout_due =
			clock_after(timeout_ms + run->plan.setting[KEY_KILL_DELAY] + GRACE_MS);
	init->sample_due = clock_after(init->sampled ? SAMPLE_MS : -1);
	init->maintain_due = clock_after(MAINTAIN_MS);
}

/* The tree is killed next, and that must not pass for the command's own end. */
static void give_up(const struct init *init)
{
	struct message message = {.type = MESSAGE_FAILED, .value = errno};

	snprintf(message.text, sizeof(message.text), "cannot watch the command: %s",
		 strerror(errno));
	channel_send(init->channel, &message);
}

/* Ids are given out in a ring, and only a reader inside the namespace is told the latest. */
static bool has_used_id(const struct init *init, pid_t pid)
{
	struct buf text = {0};
	const char *field =
		buf_add_file(&text, "/proc/loadavg", 128) ? strrchr(buf_text(&text), ' ') : NULL;
	const pid_t last = field ? (pid_t)strtol(field, NULL, 10) : init->first;

	buf_clear(&text);
	return last >= init->first ? pid >= init->first && pid <= last
				   : pid >= init->first || pid <= last;
}

/* False if the tree is to be killed now. */
static bool obey(const struct run *run, struct init *init)
{
	struct message message;
	int got, asker;

	while ((got = channel_receive(init->channel, &message, &asker)) > 0 &&
	       message.type != MESSAGE_KILL) {
		if (message.type == MESSAGE_ID) {
			fd_send_all(asker, &(bool){has_used_id(init, message.value)}, sizeof(bool));
			fd_close(&asker);
		} else if (message.type == MESSAGE_BEGUN) {
			start_clocks(run, init, message.timeout_ms);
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
				init->kill_due =
					clock_after(run->plan.setting[KEY_KILL_DELAY] + GRACE_MS);
			platform_signal_tree(SIGTERM);
			platform_signal_tree(SIGCONT);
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

	if (host->revents) {
		init->unheard_due = clock_after(GRACE_MS);
		host->fd = -1;
	} else if (now >= init->unheard_due) {
		init->unheard_due = CLOCK_NEVER;
		host->fd = init->host_watch;
		/* Twice, in case it was only a new message that we came upon. */
		if (poll(host, 1, 0) > 0 && poll(NULL, 0, GRACE_MS / 10) >= 0 &&
		    poll(host, 1, 0) > 0)
			init->kill_due = now;
	}
	if (now >= init->timeout_due || now >= init->kill_due)
		init->done.imposed =
			now >= init->timeout_due ? SBX_OUTCOME_TIMEOUT : SBX_OUTCOME_CANCELLED;
	return init->done.imposed != SBX_OUTCOME_EXITED;
}

static int64_t earliest(const struct init *init)
{
	const int64_t times[] = {init->timeout_due, init->kill_due,	init->unheard_due,
				 init->sample_due,  init->maintain_due, init->leftovers.look_due};
	int64_t first = CLOCK_NEVER;

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		first = times[i] < first ? times[i] : first;
	return first;
}

/* Whether there is still something to wait for. */
static bool goes_on(const struct run *run, struct init *init)
{
	struct leftovers *leftovers = &init->leftovers;
	const bool has_children = reap(init, WNOHANG);

	/* After SIGTERM the whole tree has until the kill delay, and not only the command. */
	if (init->command || init->terminating)
		return has_children;
	if (!run->plan.setting[KEY_LINGER] || !(has_children || platform_has_strays()))
		return false;
	if (!init->lingering) {
		init->lingering = true;
		leftovers_begin(leftovers, &run->plan);
		channel_send(init->channel,
			     &(struct message){.type = MESSAGE_EXITED, .value = init->done.value});
	}
	if (clock_now() >= leftovers->look_due && !leftovers_look(leftovers))
		return false;
	if (leftovers->asks)
		leftovers->asks =
			!channel_send(init->channel, &(struct message){.type = MESSAGE_QUIET});
	return true;
}

static void end_tree(struct init *init)
{
	struct message message = {.type = MESSAGE_WARNING};

	if (reap(init, WNOHANG) || platform_has_strays()) {
		leftovers_track_killed(&init->leftovers, init->command);
		platform_signal_tree(SIGKILL);
		if (init->command) {
			kill(init->command, SIGKILL);
			reap(init, 0);
		}
		child_end_all();
	}
	init->done.leftovers = (int64_t)init->leftovers.ended_count;
	for (enum end_cause cause = 0; cause < END_CAUSES; cause++)
		if (leftovers_describe(&init->leftovers, cause, message.text, sizeof(message.text)))
			channel_send(init->channel, &message);
}

static void watch(const struct run *run, struct init *init, int signals)
{
	struct pollfd polled[] = {
		{init->channel, POLLIN, 0}, {signals, POLLIN, 0}, {init->host_watch, POLLIN, 0}};
	struct caught caught;

	while (!init->usage.hit && goes_on(run, init)) {
		if (poll(polled, 3, clock_poll_timeout(earliest(init))) < 0 && errno != EINTR) {
			give_up(init);
			break;
		}
		if (!obey(run, init) || is_overdue(init, &polled[2]))
			break;
		while (signals_next(signals, &caught))
			;
		if (clock_now() >= init->sample_due) {
			int64_t began = clock_now();

			platform_sample_tree(run, init->sampled, &init->usage);
			/*
			 * A large tree is looked at less often, to keep this near a fifth of a
			 * CPU.
			 */
			init->sample_due =
				clock_after(SAMPLE_MS + 4 * (clock_now() - began) / 1000);
		}
		if (clock_now() >= init->maintain_due)
			init->maintain_due = clock_after(platform_maintain(run) ? MAINTAIN_MS : -1);
	}
}

int64_t run_tree_limits(const struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;

	return plan->tree_limits & ((plan->memory ? BIT(GUARANTEE_MEMORY) : 0) |
				    (plan->millicpus ? BIT(GUARANTEE_CPUS) : 0) |
				    (plan->processes ? BIT(GUARANTEE_PROCESSES) : 0));
}

/* Nothing may start before the supervisor has put us in the cgroups. */
static void await_limits(const struct run *run, struct init *init)
{
	struct message message;

	if (!run_tree_limits(run))
		return;
	if (poll(&(struct pollfd){init->channel, POLLIN, 0}, 1, -1) <= 0 ||
	    channel_receive(init->channel, &message, NULL) <= 0 || message.type != MESSAGE_GO)
		_exit(1);
	init->sampled = run_tree_limits(run) & ~(message.value | BIT(GUARANTEE_CPUS));
}

void init_main(struct run *run, int channel, int host_watch)
{
	struct init init = {
		.channel = channel,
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
	struct rusage usage;
	int signals;

	/*
	 * The command leaves the host's group, so whatever kills that must leave us to end it. With
	 * a control socket the supervisor has left it too, and a namespace ends with either of us.
	 */
	if (run->terminal < 0 && !(run->control >= 0 && run->plan.access.namespaces))
		setsid();
	if (platform_build_sandbox(run, &err) < 0 || proxy_listen_inside(run, channel, &err) < 0)
		channel_fail(channel, err);
	await_limits(run, &init);
	platform_adopt_orphans();
	signals = signals_catch(false);
	if (signals < 0) {
		error_store_errno(&err, SBX_ESETUP, "cannot make a pipe");
		channel_fail(channel, err);
	}
	init.command = platform_start_command(run, channel, &err);
	if (init.command < 0)
		channel_fail(channel, err);

	descriptors_release(run);
	fd_close(&run->ruleset);
	init.first = init.command;
	init.group = getpgrp();
	/* Whatever kills the host's job must leave us to end the tree, if no namespace does. */
	if (!run->plan.access.namespaces)
		setpgid(0, 0);
	if (!run->ahead) {
		streams_release(false);
		start_clocks(run, &init, run->command.timeout_ms);
	}
	watch(run, &init, signals);
	end_tree(&init);
	getrusage(RUSAGE_CHILDREN, &usage);
	init.done.cpu_us = cpu_of(&usage);
	init.done.max_rss_kb = child_peak_kb(&usage) > init.usage.peak_kb ? child_peak_kb(&usage)
									  : init.usage.peak_kb;
	init.done.limit_hit = (int)init.usage.hit;
	channel_send(channel, &init.done);
	_exit(0);
}
