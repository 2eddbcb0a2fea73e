/* SPDX-License-Identifier: MIT */
/*
 * Counting what is ours, and nothing of the machine's other users. It keeps no memory, and so does
 * without format() and read_file().
 */
#include <fts.h>
#include <glob.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "soak.h"

const char *const holding_names[] = {
	"descriptors",	     "heap bytes",	"resident KiB", "processes",
	"supervisor KiB",    "its descriptors", "its slots",	"inner KiB",
	"their descriptors", "mounts",		"cgroups",	"files",
};

enum {
	MOST_CHILDREN = 512
};

static bool slurp(const char *folder, const char *name, char *text, size_t size)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
	return file && fclose(file) == 0;
}

static long status_number(pid_t pid, const char *label)
{
	char folder[32], text[4096];
	const char *at;

	snprintf(folder, sizeof(folder), "/proc/%d", pid);
	at = slurp(folder, "status", text, sizeof(text)) ? strstr(text, label) : NULL;
	return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

/* Those of every thread, dead or alive. */
static size_t list_children(pid_t parent, pid_t children[MOST_CHILDREN])
{
	char text[8 * MOST_CHILDREN];
	glob_t threads = {0};
	size_t count = 0;

	snprintf(text, sizeof(text), "/proc/%d/task/*", parent);
	glob(text, GLOB_NOSORT, NULL, &threads);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		char *at = text;

		slurp(threads.gl_pathv[i], "children", text, sizeof(text));
		while (count < MOST_CHILDREN && (children[count] = (pid_t)strtol(at, &at, 10)) > 0)
			count++;
	}
	globfree(&threads);
	return count;
}

int census_find_child(const char *name, bool reap)
{
	pid_t children[MOST_CHILDREN];
	const size_t count = list_children(getpid(), children);
	const size_t first = (size_t)lrand48();
	int found = -1;

	for (size_t i = 0; i < count && (reap || found < 0); i++) {
		const pid_t pid = children[(first + i) % count];
		/* Opened first, so that it cannot come to mean a stranger who got the same id. */
		int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
		char folder[32], comm[32];
		bool named;

		snprintf(folder, sizeof(folder), "/proc/%d", pid);
		named = pidfd >= 0 && status_number(pid, "\nPPid:") == getpid() &&
			slurp(folder, "comm", comm, sizeof(comm)) &&
			strncmp(comm, name, strlen(name)) == 0;
		if (named && reap)
			waitpid(pid, NULL, WNOHANG);
		if (named && found < 0 && poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) == 0)
			found = pidfd;
		else if (pidfd >= 0)
			close(pidfd);
	}
	return found;
}

static long count_matches(const char *pattern)
{
	glob_t found = {0};
	long count;

	glob(pattern, GLOB_NOSORT, NULL, &found);
	count = (long)found.gl_pathc;
	globfree(&found);
	return count;
}

long census_descriptors(void)
{
	return count_matches("/proc/self/fd/*");
}

static void keep_most(long *most, long number)
{
	*most = number > *most ? number : *most;
}

/* At rest our only children are supervisors. */
static void count_descendants(pid_t ancestor, long counts[HOLDINGS])
{
	const bool is_inner = ancestor != getpid();
	pid_t children[MOST_CHILDREN];
	char pattern[32];

	for (size_t i = list_children(ancestor, children); i-- > 0;) {
		snprintf(pattern, sizeof(pattern), "/proc/%d/fd/*", children[i]);
		counts[PROCESSES]++;
		keep_most(&counts[is_inner ? INNER_KB : SUPERVISOR_KB],
			  status_number(children[i], "\nVmData:"));
		keep_most(&counts[is_inner ? INNER_DESCRIPTORS : SUPERVISOR_DESCRIPTORS],
			  count_matches(pattern));
		if (!is_inner)
			keep_most(&counts[SUPERVISOR_SLOTS],
				  status_number(children[i], "\nFDSize:"));
		count_descendants(children[i], counts);
	}
}

/* A sandbox's mounts are of its scratch folder, or have "sbx" as their source. */
static long count_mounts(void)
{
	FILE *table = fopen("/proc/self/mountinfo", "re");
	char folder[PATH_MAX], line[2 * PATH_MAX];
	long count = 0;

	MUST(table && realpath("..", folder));
	while (fgets(line, sizeof(line), table))
		count += strstr(line, folder) || strstr(line, " - tmpfs sbx ");
	fclose(table);
	return count;
}

static bool holds(const char *folder, const char *name, long number)
{
	char text[32];

	return slurp(folder, name, text, sizeof(text)) && strtol(text, NULL, 10) == number;
}

static bool is_our_cgroup(const struct world *world, const FTSENT *entry)
{
	const char *path = entry->fts_path;

	/* The limit on processes has one more, for init. */
	return strncmp(entry->fts_name, "sbx-", strlen("sbx-")) == 0 &&
	       (holds(path, "pids.max", world->processes + 1) ||
		holds(path, "memory.max", world->memory) ||
		holds(path, "memory.limit_in_bytes", world->memory));
}

static long count_entries(const char *top, const struct world *world,
			  bool (*counts)(const struct world *, const FTSENT *))
{
	FTS *walk = fts_open((char *[]){(char *)top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
			     NULL);
	long count = 0;

	MUST(walk != NULL);
	for (const FTSENT *entry; (entry = fts_read(walk));)
		count += entry->fts_info != FTS_DP && (!counts || counts(world, entry));
	fts_close(walk);
	return count;
}

void census_take(const struct world *world, long counts[HOLDINGS])
{
	const struct mallinfo2 heap = mallinfo2();

	memset(counts, 0, HOLDINGS * sizeof(*counts));
	counts[DESCRIPTORS] = census_descriptors();
	counts[HEAP_BYTES] = (long)(heap.uordblks + heap.hblkhd);
	counts[RESIDENT_KB] = status_number(getpid(), "\nRssAnon:");
	count_descendants(getpid(), counts);
	counts[MOUNTS] = count_mounts();
	counts[CGROUPS] = count_entries("/sys/fs/cgroup", world, is_our_cgroup);
	/* The scratch folder holds the workspace and $TMPDIR. */
	counts[FILES] = count_entries("..", world, NULL) + exists(world->tmp_file);
}
