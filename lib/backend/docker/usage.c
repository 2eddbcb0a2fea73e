/* What a running container has used, from the cgroup that its engine made. */
#include <stdio.h>
#include <unistd.h>

#include "backend/docker/monitor.h"
#include "supervisor/cgroup_path.h"

/* What stands before and after a container's id, in its path below a hierarchy's root. */
static const char *const places[][2] = {
	{"docker/", ""},
	{"system.slice/docker-", ".scope"},
	{"libpod_parent/libpod-", ""},
	{"machine.slice/libpod-", ".scope"},
	{NULL, NULL},
};

/* hierarchy is empty for cgroup v2. */
static int64_t get(const char *id, const char *hierarchy, const char *name, const char *label)
{
	char folder[PATH_MAX];
	int64_t number = 0;

	for (size_t i = 0; !number && places[i][0]; i++) {
		snprintf(folder, sizeof(folder), CGROUP_ROOT "/%s/%s%s%s", hierarchy, places[i][0],
			 id, places[i][1]);
		number = cgroup_read(folder, name, label);
	}
	return number;
}

static bool is_unified(void)
{
	return access(CGROUP_ROOT "/cgroup.controllers", F_OK) == 0;
}

static int64_t peak_kb(const char *id, bool unified)
{
	return (unified ? get(id, "", "memory.peak", "")
			: get(id, "memory", "memory.max_usage_in_bytes", "")) /
	       1024;
}

static int64_t forks_refused(const char *id, bool unified)
{
	return get(id, unified ? "" : "pids", "pids.events", "max ");
}

void docker_sample_usage(struct docker_usage *usage)
{
	const char *id = usage->id;

	if (!*id)
		return;
	const bool unified = is_unified();
	const int64_t cpu_us = unified ? get(id, "", "cpu.stat", "usage_usec ")
				       : get(id, "cpuacct", "cpuacct.usage", "") / 1000;
	const int64_t peak = peak_kb(id, unified);
	usage->cpu_us = cpu_us > usage->cpu_us ? cpu_us : usage->cpu_us;
	usage->peak_kb = peak > usage->peak_kb ? peak : usage->peak_kb;
	usage->out_of_processes |= forks_refused(id, unified) > 0;
}

pid_t docker_find_process(const char *id)
{
	return (pid_t)get(id, is_unified() ? "" : "pids", "cgroup.procs", "");
}

/* Both counts fall to 0 once the container is gone. */
void docker_read_usage(const struct run *run, struct tree_usage *usage)
{
	const char *id = run->container_id;
	const bool unified = is_unified();
	const int64_t refused = run->plan.processes ? forks_refused(id, unified) : 0;
	const int64_t killed = unified ? get(id, "", "memory.events", "oom_kill ")
				       : get(id, "memory", "memory.oom_control", "oom_kill ");

	if (refused > usage->forks_refused)
		usage->hit = GUARANTEE_PROCESSES;
	if (killed > usage->killed_for_memory) {
		usage->hit = GUARANTEE_MEMORY;
		usage->peak_kb = peak_kb(id, unified);
	}
	usage->forks_refused = refused;
	usage->killed_for_memory = killed;
}
