#include "supervisor/activity.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "supervisor/linux/task.h"
#include "util/fd.h"

/* It holds no reference, so the reader still sees the end when the command closes its output. */
static int output_watch = -1;

static int64_t cpu_us(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static bool reads_pipe(pid_t pid)
{
	struct stat st;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd/0", (int)pid);
	return stat(path, &st) == 0 && S_ISFIFO(st.st_mode);
}

/* The tracer may have blocked a signal that the process ignores. */
static bool handles_term(const struct process *process)
{
	return ((uint64_t)process->handled & SIGNAL_BIT(SIGTERM)) &&
	       !(task_signals(process->pid).ignored & SIGNAL_BIT(SIGTERM));
}

size_t activity_list(struct activity **list)
{
	struct process *members;
	const size_t count = proc_list_tree(&members);
	size_t kept = 0;

	*list = count ? calloc(count, sizeof(**list)) : NULL;
	for (size_t i = 0; *list && i < count; i++) {
		const struct process *process = &members[i];
		struct activity *one = &(*list)[kept];
		const pid_t pid = proc_local_id(process->pid);

		if (!process->alive || pid <= 0 || kill(pid, 0) < 0)
			continue;
		*one = (struct activity){.pid = pid,
					 .is_running = proc_is_running(process),
					 .reads_pipe = reads_pipe(process->pid),
					 .handles_term = handles_term(process)};
		/* Last, so that it covers whatever ran while the state was read. */
		one->cpu_us = cpu_us(pid);
		snprintf(one->name, sizeof(one->name), "%s", process->name);
		kept++;
	}
	free(members);
	return kept;
}

void activity_watch_output(void)
{
	output_watch = epoll_create1(EPOLL_CLOEXEC);
	/* EPERM is for a file that never keeps a writer waiting. */
	for (int fd = STDOUT_FILENO; output_watch >= 0 && fd <= STDERR_FILENO; fd++)
		if (epoll_ctl(output_watch, EPOLL_CTL_ADD, fd,
			      &(struct epoll_event){.events = EPOLLOUT}) < 0 &&
		    errno != EPERM)
			fd_close(&output_watch);
}

/* A stream that everyone has closed leaves the set, and is as silent as a full one. */
static bool output_is_backed_up(void)
{
	struct epoll_event events[2];
	struct buf text = {0};
	int watched = 0, writable;
	char name[32];

	/* In doubt the leftovers get their time. */
	if (output_watch < 0)
		return true;
	writable = epoll_wait(output_watch, events, 2, 0);
	snprintf(name, sizeof(name), "fdinfo/%d", output_watch);
	proc_read_file(proc_self(), name, &text);
	for (const char *at = buf_text(&text); (at = strstr(at, "\ntfd:")); at++)
		watched++;
	buf_clear(&text);
	return writable < watched;
}

bool activity_waits_outside(pid_t init)
{
	struct buf children = {0};
	struct process child;
	bool waits = output_is_backed_up();
	char *at = proc_read_children(&children) ? children.data : NULL;

	for (pid_t pid; !waits && at && (pid = (pid_t)strtol(at, &at, 10)) > 0;)
		waits = proc_local_id(pid) != init && proc_read(pid, &child) &&
			proc_is_running(&child);
	buf_clear(&children);
	return waits;
}
