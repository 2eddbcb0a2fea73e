/* A cgroup for the run, in each hierarchy that holds one of its limits. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/activity.h"
#include "supervisor/cgroup_path.h"
#include "supervisor/platform.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/path.h"

static struct group {
	enum guarantee limit;
	struct cgroup_place place; /* the run's own, or empty */
} groups[] = {
	{.limit = GUARANTEE_MEMORY}, {.limit = GUARANTEE_CPUS}, {.limit = GUARANTEE_PROCESSES}};

static bool put(const struct group *group, const char *name, int64_t number, const char *suffix)
{
	char path[PATH_MAX], text[64];
	int length = snprintf(text, sizeof(text), "%" PRId64 "%s", number, suffix);
	int fd = path_join_into(path, group->place.folder, name) ? open(path, O_WRONLY | O_CLOEXEC)
								 : -1;
	bool ok = fd >= 0 && write(fd, text, (size_t)length) == length;

	fd_close(&fd);
	return ok;
}

static int64_t get(const struct group *group, const char *name, const char *label)
{
	return group->place.folder[0] ? cgroup_read(group->place.folder, name, label) : 0;
}

static bool configure(const struct group *group, int64_t value)
{
	/* The kernel takes no quota below a millisecond in a period of 100. */
	int64_t quota_us = value < 10 ? 1000 : value * 100;

	/* One more for init. */
	if (group->limit == GUARANTEE_PROCESSES)
		return put(group, "pids.max", value + 1, "");
	if (group->limit == GUARANTEE_CPUS)
		return group->place.unified ? put(group, "cpu.max", quota_us, " 100000")
					    : put(group, "cpu.cfs_quota_us", quota_us, "");
	/* Swap would stretch the limit. Its file is missing where swap is not accounted for. */
	if (group->place.unified)
		return put(group, "memory.max", value, "") &&
		       (put(group, "memory.swap.max", 0, "") || errno == ENOENT);
	return put(group, "memory.limit_in_bytes", value, "") &&
	       (put(group, "memory.memsw.limit_in_bytes", value, "") ||
		put(group, "memory.swappiness", 0, ""));
}

/* A supervisor that was killed with its watchdog leaves its cgroup. One that is in use cannot be
 * removed. */
static void sweep(const char *folder)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;

	while (dir && (entry = readdir(dir))) {
		char *end;
		long owner = strncmp(entry->d_name, "sbx-", strlen("sbx-")) == 0
				     ? strtol(entry->d_name + strlen("sbx-"), &end, 10)
				     : 0;

		/* By its age too: the owner's id may be from another PID namespace. */
		if (owner > 0 && *end == '-' && kill((pid_t)owner, 0) < 0 && errno == ESRCH &&
		    clock_now() - strtoll(end + 1, NULL, 10) > 1000000)
			unlinkat(dirfd(dir), entry->d_name, AT_REMOVEDIR);
	}
	if (dir)
		closedir(dir);
}

static bool enter(struct group *group, const char *name, int64_t value, pid_t init)
{
	struct cgroup_place parent;

	if (!cgroup_find(group->limit, &parent) ||
	    !path_join_into(group->place.folder, parent.folder, name))
		return false;
	group->place.unified = parent.unified;
	watchdog_copy(group, sizeof(*group));
	sweep(parent.folder);
	/* Controllers may share a hierarchy. */
	return (mkdir(group->place.folder, 0755) == 0 || errno == EEXIST) &&
	       configure(group, value) && put(group, "cgroup.procs", init, "");
}

int platform_limit_tree(struct run *run, pid_t init, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const int64_t values[] = {plan->memory, plan->millicpus, plan->processes};
	int64_t held = 0;
	char name[64];

	snprintf(name, sizeof(name), "sbx-%d-%" PRId64, (int)getpid(), clock_now());
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		if (!values[i] || !(plan->tree_limits & BIT(groups[i].limit)))
			continue;
		if (enter(&groups[i], name, values[i], init))
			held |= BIT(groups[i].limit);
		/* The other two can be sampled. */
		else if (groups[i].limit == GUARANTEE_CPUS &&
			 !(plan->implied & BIT(GUARANTEE_CPUS)))
			return error_errno(err, SBX_ESETUP, "limits.cpus: cannot set up a cgroup");
		else if (groups[i].limit == GUARANTEE_CPUS)
			strv_add(&run->report.warning, "limits.cpus: cannot set up a cgroup");
	}
	return (int)held;
}

static void read_usage(struct tree_usage *usage)
{
	const struct group *memory = &groups[0];
	bool unified = memory->place.unified;

	if (get(&groups[2], "pids.events", "max "))
		usage->hit = GUARANTEE_PROCESSES;
	if (get(memory, unified ? "memory.events" : "memory.oom_control", "oom_kill ")) {
		usage->hit = GUARANTEE_MEMORY;
		usage->peak_kb =
			get(memory, unified ? "memory.peak" : "memory.max_usage_in_bytes", "") /
			1024;
	}
}

bool activity_hit_limit(void)
{
	struct tree_usage usage = {0};

	read_usage(&usage);
	return usage.hit;
}

/* Without a namespace, the tree lives on if init and the supervisor are both killed. */
static void remove_group(const char *folder)
{
	enum {
		MOST_TRIES = 200,
		RETRY_MS = 10
	};
	char path[PATH_MAX];

	for (int i = 0; i < MOST_TRIES && rmdir(folder) < 0 && errno == EBUSY; i++) {
		struct buf members = {0};
		char *at = path_join_into(path, folder, "cgroup.procs") &&
					   buf_add_file(&members, path, 1 << 26)
				   ? members.data
				   : NULL;

		for (pid_t pid; at && (pid = (pid_t)strtol(at, &at, 10)) > 0;)
			kill(pid, SIGKILL);
		buf_clear(&members);
		poll(NULL, 0, RETRY_MS);
	}
}

void platform_release_tree(struct tree_usage *usage)
{
	read_usage(usage);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (groups[i].place.folder[0])
			remove_group(groups[i].place.folder);
}
