/* A reaper: the parent of one command at a time, and of that command's orphans. See live.h. */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "supervisor/child.h"
#include "supervisor/leftovers.h"
#include "supervisor/request.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/fd.h"
#include "util/resource_error.h"

enum {
	FOLLOW_MS = 100,
	MOST_COMMANDS = 1000 /* so that a reaper's own work stays far below any limits.cpu_time */
};

struct reaper_state {
	struct run *run;
	int channel, signals;
	pid_t command; /* 0 once it is reaped */
	bool has_terminal;
	int terminal;	  /* if so, a copy of it */
	bool terminating; /* so every process is waited for, and not only the command */
	bool killing;
	sigset_t asked;
	struct message done;
};

/* False once there is no process left. */
static bool reap(struct reaper_state *r, int flags)
{
	struct rusage usage;
	int status;
	pid_t pid;

	while ((pid = wait4(-1, &status, flags | WUNTRACED | CHILD_ANY, &usage)) > 0) {
		if (WIFSTOPPED(status) && pid == r->command)
			channel_send(r->channel,
				     &(struct message){MESSAGE_STOPPED, .value = WSTOPSIG(status)});
		if (WIFSTOPPED(status))
			continue;
		r->done.cpu_us += child_cpu_us(&usage);
		r->done.max_rss_kb = MAX(r->done.max_rss_kb, child_rss_kb(&usage));
		if (pid != r->command)
			continue;
		r->command = 0;
		r->done.value = status;
		r->done.command_cpu_us = child_cpu_us(&usage);
		flags = WNOHANG;
	}
	return pid == 0 || platform_has_strays(&r->run->processes);
}

static void obey(struct reaper_state *r)
{
	struct message message;
	int got;

	while ((got = channel_receive(r->channel, &message, NULL)) > 0) {
		if (message.type == MESSAGE_KILL) {
			r->killing = true;
		} else if (message.type == MESSAGE_TERMINATE) {
			r->terminating = true;
			platform_signal_all(&r->run->processes, SIGTERM);
			platform_signal_all(&r->run->processes, SIGCONT);
		} else if (r->command) {
			sigaddset(&r->asked, message.value);
			if (message.type != MESSAGE_SIGNAL_GROUP ||
			    kill(-r->command, message.value) < 0)
				kill(r->command, message.value);
		}
	}
	r->killing |= got < 0;
}

static void await_news(struct reaper_state *r)
{
	struct pollfd polled[] = {{r->channel, POLLIN, 0}, {r->signals, POLLIN, 0}};
	const bool follows = platform_follow(&r->run->processes, r->command);

	if (poll(polled, 2, follows ? FOLLOW_MS : -1) < 0 && errno != EINTR) {
		/* The command is killed next, and that must not pass for its own end. */
		channel_send(r->channel, &(struct message){MESSAGE_FAILED, .value = errno,
							   .text = "cannot watch the command"});
		r->killing = true;
	}
	if (polled[0].revents)
		obey(r);
	signals_drain(r->signals);
}

/* A signal that was meant to end the command ends what it has left running. */
static bool was_ended_by_host(const struct reaper_state *r)
{
	const int number = WIFSIGNALED(r->done.value) ? WTERMSIG(r->done.value) : 0;

	return (number == SIGKILL || leftovers_are_ended_by(number)) &&
	       sigismember(&r->asked, number) == 1;
}

static void kill_all(struct reaper_state *r)
{
	struct leftovers leftovers = {0};

	leftovers_track_killed(&leftovers, &r->run->processes, r->command);
	r->done.leftovers = (int64_t)leftovers.ended_count;
	platform_signal_all(&r->run->processes, SIGKILL);
	if (r->command && kill(r->command, SIGKILL) == 0)
		reap(r, 0);
	child_end_all(&r->run->processes);
}

/* Returns once the command is over. True if it has left processes in the background. */
static bool watch(struct reaper_state *r)
{
	bool any = true;

	while (!r->killing && any && (r->command || r->terminating)) {
		await_news(r);
		any = reap(r, WNOHANG);
		if (any && !r->command && !r->terminating && was_ended_by_host(r))
			r->terminating =
				channel_send(r->channel, &(struct message){MESSAGE_EXITED,
									   .value = r->done.value});
	}
	if (r->killing)
		kill_all(r);
	return any && !r->killing;
}

/* The reaper leads the session, or the command's end would hang up on its background processes. */
static bool take_terminal(struct reaper_state *r, const struct command *command)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		if (terminal_take(command->standard[i])) {
			r->terminal = fd_dup(command->standard[i]);
			return true;
		}
	return false;
}

/* The host may give it to its next command. Letting go hangs up on the foreground group. */
static void release_terminal(struct reaper_state *r)
{
	if (tcsetpgrp(r->terminal, getpgrp()) == 0)
		ioctl(r->terminal, TIOCNOTTY);
	fd_close(&r->terminal);
}

static bool add_image_env(const char *const *image, struct strv *env)
{
	for (; image && *image; image++) {
		AUTO_FREE char *name = env_name(*image);

		if (!name || (!env_get(strv_items(env), name) && !strv_add(env, *image)))
			return false;
	}
	return true;
}

static void start(struct reaper_state *r, struct command *command)
{
	sbx_error *err = NULL;
	pid_t pid;

	if (request_receive(command->request, command, &err) < 0 ||
	    (!add_image_env(r->run->image_env, &command->plan.env) && error_nomem(&err) < 0))
		channel_fail(r->channel, err);
	r->has_terminal = take_terminal(r, command);
#ifdef __linux__
	pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
#else
	pid = fork();
#endif
	if (pid == 0)
		start_in_reaper(command, r->has_terminal); /* NOLINT(clang-analyzer-unix.Vfork) */
	if (pid < 0) {
		error_store_errno(&err, SBX_ESETUP, "cannot start a process");
		channel_fail(r->channel, err);
	}
	r->command = pid;
	/* The child has pointed this at the plan. */
	env_replace(strv_items(&(struct strv){0}));
	request_release(command);
	command_plan_clear(&command->plan);
}

/* False if there is to be no other command. */
static bool await_request(int request)
{
	ssize_t got;

	while ((got = recv(request, &(char){0}, 1, MSG_PEEK)) < 0 && errno == EINTR)
		;
	return got == 1;
}

void reaper_main(struct run *run, int channel, int request)
{
	struct command *command = &run->command;
	int own[] = {channel, request};
	const int signals = child_keep_only(own, ARRAY_SIZE(own)) ? signals_watch_children() : -1;
	struct reaper_state r = {0};

	if (signals < 0 || setsid() < 0)
		_exit(1);
	run->processes = (struct process_tree){.descends = true};
	if (!platform_adopt_orphans(&run->processes))
		_exit(1);
	channel_send(own[0], &(struct message){MESSAGE_WAITING, .value = getpid()});
	for (int count = 1; !r.done.is_last && await_request(own[1]); count++) {
		r = (struct reaper_state){run, own[0], signals, .done.type = MESSAGE_DONE};
		sigemptyset(&r.asked);
		run_init_command(run, command);
		command->channel = own[0];
		command->request = own[1];
		start(&r, command);
		r.done.stays = watch(&r);
		if (r.has_terminal)
			release_terminal(&r);
		r.done.is_last = r.done.stays || r.has_terminal || r.terminating || r.killing ||
				 count == MOST_COMMANDS;
		/* Without this message the command would never end. */
		while (!channel_send(own[0], &r.done) && is_resource_error(errno))
			poll(NULL, 0, FOLLOW_MS);
	}
	r.terminating = true;
	if (r.done.stays)
		watch(&r);
	_exit(0);
}
