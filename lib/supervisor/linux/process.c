/* Descriptors and process trees on Linux. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/folder.h"

bool platform_close_from(int first)
{
	if (syscall(SYS_close_range, first, ~0U, 0) == 0)
		return true;
	DIR *dir = opendir("/proc/self/fd");

	if (!dir)
		return false;
	for (const struct dirent *entry; (entry = folder_next(dir));) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd >= first && fd != dirfd(dir))
			close(fd);
	}
	const bool listed = errno == 0;
	return closedir(dir) == 0 && listed;
}

void platform_die_with_parent(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
}

void platform_shield(const char *name)
{
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	if (name)
		prctl(PR_SET_NAME, name, 0, 0, 0);
}

bool platform_peer(int socket, uid_t *user, pid_t *pid)
{
	struct ucred peer;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
		return false;
	*user = peer.uid;
	*pid = peer.pid;
	return true;
}

int64_t platform_confinement(pid_t pid)
{
	const int64_t no_new_privs = pid > 0 && task_ids_are_ours()
					     ? task_number(pid, "status", "\nNoNewPrivs:", 10)
					     : -1;
	/* Before Linux 5.9 there is no count. */
	const int64_t filters = MAX(task_number(pid, "status", "\nSeccomp_filters:", 10),
				    task_number(pid, "status", "\nSeccomp:", 10) > 0);

	return no_new_privs < 0 ? -1 : no_new_privs + filters;
}

/* Not inotify, of which a user has too few instances for one in each sandbox. */
int platform_watch_removals(const char *folder, int signal_number)
{
	AUTO_FD fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_SETSIG, signal_number) < 0 ||
	    fcntl(fd, F_NOTIFY, DN_DELETE | DN_MULTISHOT) < 0)
		return -1;
	return fd_take(&fd);
}

void platform_reopen_nonblocking(int *fd)
{
	const int own = open(link_to(*fd).text, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (own < 0)
		return;
	fd_close(fd);
	*fd = own;
}

/* Some of the present children may be from before our execve(). */
bool platform_adopt_orphans(struct process_tree *processes)
{
	AUTO_BUF ids = {0};
	char *at = proc_read_children(&ids);
	struct known_process *grown;
	struct process child;

	processes->count = 0;
	for (pid_t pid; (pid = proc_next_id(&at)) &&
			(grown = array_grow(processes->known, processes->count, sizeof(*grown)));) {
		processes->known = grown;
		if (proc_read(pid, &child))
			grown[processes->count++] = (struct known_process){pid, child.born};
	}
	return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0;
}

bool platform_disown(struct process_tree *processes, pid_t child, bool disowned)
{
	struct known_process *known = processes->known;

	for (size_t i = 0; !disowned && i < processes->count; i++)
		if (known[i].pid == child) {
			known[i] = known[--processes->count];
			return true;
		}
	if (!disowned || !(known = array_grow(known, processes->count, sizeof(*known))))
		return false;
	processes->known = known;
	/* The id of a child that we have yet to reap cannot pass to another process. */
	known[processes->count++] = (struct known_process){child, 0};
	return true;
}

bool platform_follow(struct process_tree *processes, pid_t command)
{
	(void)processes, (void)command;
	return false;
}

bool platform_has_strays(struct process_tree *processes)
{
	(void)processes;
	return false;
}

/* kill(), for an id from /proc. Gives the id that it used, or 0. */
static pid_t send_signal(struct process_tree *processes, pid_t pid, int number)
{
	const pid_t id = proc_local_id(processes, pid);

	return id > 0 && kill(id, number) == 0 ? id : 0;
}

/* A process that keeps forking and exiting outruns a scan of /proc, but we adopt each orphan. */
static void kill_children(struct process_tree *processes)
{
	const int most_rounds = 1000;
	size_t known = 0;

	/* Nothing is reaped meanwhile, so the list only grows, and no id in it can be reused. */
	for (int round = 0; round < most_rounds; round++) {
		AUTO_BUF ids = {0};
		char *at = proc_read_children(&ids);

		if (!at || ids.length <= known)
			break;
		at += known;
		for (pid_t pid; (pid = proc_next_id(&at));)
			if (!proc_is_disowned(processes, pid))
				send_signal(processes, pid, SIGKILL);
		known = ids.length;
	}
}

int64_t platform_signal_all(struct process_tree *processes, int number)
{
	if (number == SIGKILL)
		kill_children(processes);
	struct process *members;
	const size_t count = proc_list_tree(processes, &members);
	int64_t reached = 0;

	for (size_t i = 0; i < count; i++)
		reached += send_signal(processes, members[i].pid, number) && members[i].alive;
	free(members);
	return reached;
}

static struct activity describe(const struct process *process, pid_t local_id)
{
	struct activity one = {.pid = local_id, .is_running = proc_is_running(process)};
	struct timespec used;
	clockid_t clock;
	struct stat st;

	snprintf(one.name, sizeof(one.name), "%s", process->name);
	one.reads_pipe = stat(task_fd_path(process->pid, 0).text, &st) == 0 && S_ISFIFO(st.st_mode);
	/* The tracer may have blocked a signal that the process ignores. */
	one.handles_term = ((uint64_t)process->handled & SIGNAL_BIT(SIGTERM)) &&
			   !(task_signals(process->pid).ignored & SIGNAL_BIT(SIGTERM));
	/* The time is read last, so that it covers whatever ran while the state was read. */
	if (clock_getcpuclockid(local_id, &clock) == 0 && clock_gettime(clock, &used) == 0)
		one.cpu_us = (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
	return one;
}

size_t platform_list_activity(struct process_tree *processes, struct activity **list)
{
	struct process *members;
	const size_t count = proc_list_tree(processes, &members);
	size_t kept = 0;
	pid_t id;

	*list = count ? calloc(count, sizeof(**list)) : NULL;
	for (size_t i = 0; *list && i < count; i++)
		if (members[i].alive && (id = send_signal(processes, members[i].pid, 0)))
			(*list)[kept++] = describe(&members[i], id);
	free(members);
	return kept;
}

/* epoll holds no reference, so the reader still sees the end when the command closes its output. */
int platform_watch_output(void)
{
	struct epoll_event writable = {.events = EPOLLOUT};
	int watch = epoll_create1(EPOLL_CLOEXEC);

	/* EPERM is for a file that never keeps a writer waiting. */
	for (int fd = STDOUT_FILENO; watch >= 0 && fd <= STDERR_FILENO; fd++)
		if (epoll_ctl(watch, EPOLL_CTL_ADD, fd, &writable) < 0 && errno != EPERM)
			fd_close(&watch);
	return watch;
}

bool platform_watch_input(int watch, int socket, bool watched)
{
	return watch < 0 || socket < 0 ||
	       epoll_ctl(watch, watched ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, socket,
			 &(struct epoll_event){.events = EPOLLIN}) == 0;
}

/* A stream that everyone has closed leaves the set, and is as silent as a full one. */
static bool output_is_backed_up(int watch)
{
	struct epoll_event events[2];
	const int writable = epoll_wait(watch, events, 2, 0);
	AUTO_BUF text = {0};
	int watched = 0;
	char name[32];

	snprintf(name, sizeof(name), "fdinfo/%d", watch);
	proc_read_file(proc_self(), name, &text);
	for (const char *at = buf_text(&text); (at = strstr(at, "\ntfd:")); at++)
		watched++;
	return writable < watched;
}

bool platform_waits_outside(struct process_tree *processes, int output_watch, pid_t init)
{
	AUTO_BUF ids = {0};
	/* In doubt the leftovers get their time. */
	bool waits = output_watch < 0 || output_is_backed_up(output_watch);
	char *at = proc_read_children(&ids);
	struct process child;

	for (pid_t pid; !waits && (pid = proc_next_id(&at));)
		waits = proc_local_id(processes, pid) != init && proc_read(pid, &child) &&
			proc_is_running(&child);
	return waits;
}
