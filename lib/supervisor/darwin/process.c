/*
 * Descriptors and process trees on macOS. Orphans go to launchd there, so the members are whatever
 * we have seen descend from us, with the groups that those lead. A daemon that detaches between two
 * looks gets away, which is why `cleanup` is not claimed.
 */
#include <libproc.h>
#include <mach/mach_time.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "supervisor/platform.h"
#include "util/array.h"

bool platform_close_from(int first)
{
	int size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, NULL, 0);
	struct proc_fdinfo *list = size > 0 ? malloc((size_t)size) : NULL;

	size = list ? proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, list, size) : 0;
	for (int i = 0; i < size / (int)sizeof(*list); i++)
		if (list[i].proc_fd >= first)
			close(list[i].proc_fd);
	free(list);
	return size > 0;
}

/* 0 for a zombie too. */
static uint64_t birth_of(pid_t pid)
{
	struct proc_bsdinfo info;

	if (proc_pidinfo(pid, PROC_PIDTBSDINFO, 0, &info, sizeof(info)) != (int)sizeof(info))
		return 0;
	return info.pbi_start_tvsec * 1000000 + info.pbi_start_tvusec;
}

static void add_member(struct process_tree *processes, pid_t pid)
{
	for (size_t i = 0; i < processes->count; i++)
		if (processes->known[i].pid == pid)
			return;
	struct known_process *grown =
		array_grow(processes->known, processes->count, sizeof(*grown));

	if (!grown)
		return;
	processes->known = grown;
	grown[processes->count++] = (struct known_process){pid, birth_of(pid)};
}

/* Adds the children of a process, or the members of its group. False if there are none. */
static bool add_related(struct process_tree *processes, uint32_t relation, pid_t pid)
{
	int size = proc_listpids(relation, (uint32_t)pid, NULL, 0);
	pid_t *list = size > 0 ? malloc((size_t)size) : NULL;

	size = list ? proc_listpids(relation, (uint32_t)pid, list, size) : 0;
	for (int i = 0; i < size / (int)sizeof(*list); i++)
		if (list[i] > 1 && list[i] != getpid())
			add_member(processes, list[i]);
	free(list);
	return size > 0;
}

/* A member that has ended stays, with `born` 0, for as long as its group lasts. */
bool platform_follow(struct process_tree *processes, pid_t command)
{
	size_t kept = 0;

	if (command)
		add_member(processes, command);
	add_related(processes, PROC_PPID_ONLY, getpid());
	/* The list grows as it is read, and so covers every generation. */
	for (size_t i = 0; i < processes->count; i++) {
		const pid_t pid = processes->known[i].pid;
		const uint64_t born = birth_of(pid);
		const bool reused = born && born != processes->known[i].born;

		processes->known[i].born = born;
		if (born && !reused)
			add_related(processes, PROC_PPID_ONLY, pid);
		/* An id is not handed out again for as long as its group lasts. */
		if (reused || (!add_related(processes, PROC_PGRP_ONLY, pid) && !born))
			processes->known[i].pid = 0;
	}
	for (size_t i = 0; i < processes->count; i++)
		if (processes->known[i].pid)
			processes->known[kept++] = processes->known[i];
	processes->count = kept;
	return true;
}

int64_t platform_signal_all(struct process_tree *processes, int number)
{
	int64_t reached = 0;

	platform_follow(processes, 0);
	for (size_t i = 0; i < processes->count; i++)
		reached += processes->known[i].born && kill(processes->known[i].pid, number) == 0;
	return reached;
}

bool platform_has_strays(struct process_tree *processes)
{
	return platform_signal_all(processes, 0) > 0;
}

/* macOS does not show whether a process handles a signal. */
static bool describe(pid_t pid, struct activity *one)
{
	struct proc_taskallinfo info;
	struct pipe_fdinfo input;
	mach_timebase_info_data_t unit;

	if (kill(pid, 0) < 0 || mach_timebase_info(&unit) != 0 ||
	    proc_pidinfo(pid, PROC_PIDTASKALLINFO, 0, &info, sizeof(info)) != (int)sizeof(info))
		return false;
	*one = (struct activity){
		.pid = pid,
		.cpu_us = (int64_t)((info.ptinfo.pti_total_user + info.ptinfo.pti_total_system) *
				    unit.numer / unit.denom / 1000),
		.is_running = info.ptinfo.pti_numrunning > 0,
		.reads_pipe = proc_pidfdinfo(pid, 0, PROC_PIDFDPIPEINFO, &input, sizeof(input)) > 0,
	};
	snprintf(one->name, sizeof(one->name), "%.*s", (int)sizeof(info.pbsd.pbi_comm),
		 info.pbsd.pbi_comm);
	return true;
}

size_t platform_list_activity(struct process_tree *processes, struct activity **list)
{
	size_t kept = 0;

	platform_follow(processes, 0);
	*list = processes->count ? calloc(processes->count, sizeof(**list)) : NULL;
	for (size_t i = 0; *list && i < processes->count; i++)
		kept += describe(processes->known[i].pid, &(*list)[kept]);
	return kept;
}

bool platform_peer(int socket, uid_t *user, pid_t *pid)
{
	*pid = 0;
	return getpeereid(socket, user, &(gid_t){0}) == 0;
}

/* macOS has no means for the rest. No back end claims a guarantee there that rests on them. */

void platform_die_with_parent(void)
{
}

void platform_shield(const char *name)
{
	(void)name;
}

bool platform_adopt_orphans(struct process_tree *processes)
{
	(void)processes;
	return true;
}

bool platform_disown(struct process_tree *processes, pid_t child, bool disowned)
{
	(void)processes, (void)child, (void)disowned;
	return false;
}

int64_t platform_confinement(pid_t pid)
{
	(void)pid;
	return 0;
}

int platform_watch_removals(const char *folder, int signal_number)
{
	(void)folder, (void)signal_number;
	return -1;
}

void platform_reopen_nonblocking(int *fd)
{
	(void)fd;
}

int platform_watch_output(void)
{
	return -1;
}

bool platform_waits_outside(struct process_tree *processes, int output_watch, pid_t init)
{
	(void)processes, (void)output_watch, (void)init;
	return false;
}

int platform_enter_cgroups(struct run *run, sbx_error **err)
{
	(void)run;
	return error_set(err, SBX_ESETUP, "macOS cannot limit a whole tree");
}

void platform_read_cgroups(const struct run *run, struct tree_usage *usage)
{
	(void)run, (void)usage;
}

void platform_remove_cgroups(const struct run *run)
{
	(void)run;
}

void platform_sample(const struct run *run, int64_t limits, struct tree_usage *usage)
{
	(void)run;
	usage->hit = limits & BIT(GUARANTEE_MEMORY) ? GUARANTEE_MEMORY : GUARANTEE_PROCESSES;
}

/* No back end here has a broker that a command could block. */
bool platform_watch_input(int watch, int socket, bool watched)
{
	(void)watch, (void)socket, (void)watched;
	return true;
}
