/*
 * Descriptors and process trees on macOS. Orphans go to launchd there, so the tree is whatever we
 * have seen descend from us, with the groups that those lead. A daemon that detaches between two
 * looks gets away, which is why `cleanup` is not claimed.
 */
#include <libproc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "supervisor/darwin/darwin.h"
#include "supervisor/platform.h"
#include "util/array.h"

struct member {
	pid_t pid;
	uint64_t born; /* tells it from a later owner of its id; 0 once it has ended */
};

static struct member *members;
static size_t member_count;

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

void tree_follow(pid_t pid)
{
	struct member *grown;

	for (size_t i = 0; i < member_count; i++)
		if (members[i].pid == pid)
			return;
	grown = array_grow(members, member_count, sizeof(*grown));
	if (!grown)
		return;
	members = grown;
	members[member_count++] = (struct member){pid, birth_of(pid)};
}

/* Follows the children of a process, or the members of its group. False if there are none. */
static bool follow_all(uint32_t relation, pid_t pid)
{
	int size = proc_listpids(relation, (uint32_t)pid, NULL, 0);
	pid_t *list = size > 0 ? malloc((size_t)size) : NULL;

	size = list ? proc_listpids(relation, (uint32_t)pid, list, size) : 0;
	for (int i = 0; i < size / (int)sizeof(*list); i++)
		if (list[i] > 1 && list[i] != getpid())
			tree_follow(list[i]);
	free(list);
	return size > 0;
}

static void look_again(void)
{
	size_t kept = 0;

	follow_all(PROC_PPID_ONLY, getpid());
	/* The list grows as it is read, and so covers every generation. */
	for (size_t i = 0; i < member_count; i++) {
		const pid_t pid = members[i].pid;
		const uint64_t born = birth_of(pid);
		const bool reused = born && born != members[i].born;

		members[i].born = born;
		if (born && !reused)
			follow_all(PROC_PPID_ONLY, pid);
		/* An id is not handed out again for as long as its group lasts. */
		if (reused || (!follow_all(PROC_PGRP_ONLY, pid) && !born))
			members[i].pid = 0;
	}
	for (size_t i = 0; i < member_count; i++)
		if (members[i].pid)
			members[kept++] = members[i];
	member_count = kept;
}

size_t tree_count(void)
{
	look_again();
	return member_count;
}

pid_t tree_member(size_t index)
{
	return members[index].pid;
}

int64_t platform_signal_tree(int number)
{
	int64_t reached = 0;

	look_again();
	for (size_t i = 0; i < member_count; i++)
		reached += members[i].born && kill(members[i].pid, number) == 0;
	return reached;
}

bool platform_has_strays(void)
{
	return platform_signal_tree(0) > 0;
}

bool platform_maintain(const struct run *run)
{
	(void)run;
	look_again();
	return true;
}
