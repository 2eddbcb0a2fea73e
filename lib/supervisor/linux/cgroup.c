/* A cgroup for the run, in each hierarchy that holds one of its limits. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "supervisor/linux/proc.h"
#include "supervisor/watchdog.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"

static bool put(const struct cgroup_place *group, const char *name, int64_t number,
		const char *suffix)
{
	char path[PATH_MAX], text[64];
	int length = snprintf(text, sizeof(text), "%" PRId64 "%s", number, suffix);
	AUTO_FD fd =
		path_join_into(path, group->folder, name) ? open(path, O_WRONLY | O_CLOEXEC) : -1;

	return fd >= 0 && write(fd, text, (size_t)length) == length;
}

static int64_t get(const struct cgroup_place *group, const char *name, const char *label)
{
	return group->folder[0] ? cgroup_read(group->folder, name, label) : 0;
}

static bool configure(const struct cgroup_place *group, int limit, int64_t value)
{
	/* The kernel takes no quota below a millisecond in a period of 100. */
	int64_t quota_us = value < 10 ? 1000 : value * 100;

	/* Init takes one place. */
	if (limit == CGROUP_PROCESSES)
		return put(group, "pids.max", value + 1, "");
	if (limit == CGROUP_CPUS)
		return group->unified ? put(group, "cpu.max", quota_us, " 100000")
				      : put(group, "cpu.cfs_quota_us", quota_us, "");
	/* Swap would stretch the limit. Its file is missing where swap is not accounted for. */
	if (group->unified)
		return put(group, "memory.max", value, "") &&
		       (put(group, "memory.swap.max", 0, "") || errno == ENOENT);
	return put(group, "memory.limit_in_bytes", value, "") &&
	       (put(group, "memory.memsw.limit_in_bytes", value, "") ||
		put(group, "memory.swappiness", 0, ""));
}

/* A supervisor that was killed with its watchdog leaves its cgroup. rmdir() skips any in use. */
static void sweep(const char *folder)
{
	AUTO_DIR *dir = opendir(folder);

	for (const struct dirent *entry; (entry = folder_next(dir));) {
		char *end;
		long owner = strncmp(entry->d_name, "sbx-", strlen("sbx-")) == 0
				     ? strtol(entry->d_name + strlen("sbx-"), &end, 10)
				     : 0;

		/* Age counts too, since the owner's id may be from another PID namespace. */
		if (owner > 0 && *end == '-' && kill((pid_t)owner, 0) < 0 && errno == ESRCH &&
		    clock_now() - strtoll(end + 1, NULL, 10) > 1000000)
			unlinkat(dirfd(dir), entry->d_name, AT_REMOVEDIR);
	}
}

static bool enter(struct run *run, int limit, const char *name, int64_t value)
{
	struct cgroup_place parent, *group = &run->cgroups[limit];

	if (!cgroup_find(cgroup_limits[limit], &parent) ||
	    !path_join_into(group->folder, parent.folder, name))
		return false;
	group->unified = parent.unified;
	watchdog_copy(run, group, sizeof(*group));
	sweep(parent.folder);
	/* Controllers may share a hierarchy. */
	return (mkdir(group->folder, 0755) == 0 || errno == EEXIST) &&
	       configure(group, limit, value) && put(group, "cgroup.procs", run->init, "");
}

int platform_enter_cgroups(struct run *run, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const int64_t values[CGROUP_LIMITS] = {plan->memory, plan->millicpus,
					       run_most_processes(run)};
	int64_t held = 0;
	char name[64];

	snprintf(name, sizeof(name), "sbx-%d-%" PRId64, (int)getpid(), clock_now());
	for (int limit = 0; limit < CGROUP_LIMITS; limit++) {
		if (!(run_tree_limits(run) & BIT(cgroup_limits[limit])))
			continue;
		if (enter(run, limit, name, values[limit]))
			held |= BIT(cgroup_limits[limit]);
		/* The other two limits can be sampled. */
		else if (limit == CGROUP_CPUS && !(plan->implied & BIT(GUARANTEE_CPUS)))
			return error_errno(err, SBX_ESETUP, "limits.cpus: cannot set up a cgroup");
		else if (limit == CGROUP_CPUS)
			strv_add(&run->command.report.warning,
				 "limits.cpus: cannot set up a cgroup");
	}
	return (int)held;
}

void platform_read_cgroups(const struct run *run, struct tree_usage *usage)
{
	const struct cgroup_place *memory = &run->cgroups[CGROUP_MEMORY];
	const char *peak = memory->unified ? "memory.peak" : "memory.max_usage_in_bytes";
	const int64_t refused = get(&run->cgroups[CGROUP_PROCESSES], "pids.events", "max ");
	const int64_t killed =
		get(memory, memory->unified ? "memory.events" : "memory.oom_control", "oom_kill ");

	if (refused != usage->forks_refused)
		usage->hit = GUARANTEE_PROCESSES;
	if (killed != usage->killed_for_memory) {
		usage->hit = GUARANTEE_MEMORY;
		usage->peak_kb = get(memory, peak, "") / 1024;
	}
	usage->forks_refused = refused;
	usage->killed_for_memory = killed;
}

/* Without a namespace, the command lives on if init and the supervisor are both killed. */
static void remove_group(const char *folder)
{
	const int most_tries = 200, retry_ms = 10;
	char path[PATH_MAX];

	for (int i = 0; i < most_tries && rmdir(folder) < 0 && errno == EBUSY; i++) {
		AUTO_BUF ids = {0};
		const bool listed = path_join_into(path, folder, "cgroup.procs") &&
				    buf_add_file(&ids, path, 1 << 26);
		char *at = listed ? ids.data : NULL;

		for (pid_t pid; (pid = proc_next_id(&at));)
			kill(pid, SIGKILL);
		poll(NULL, 0, retry_ms);
	}
}

void platform_remove_cgroups(const struct run *run)
{
	for (int limit = 0; limit < CGROUP_LIMITS; limit++)
		if (run->cgroups[limit].folder[0])
			remove_group(run->cgroups[limit].folder);
}
