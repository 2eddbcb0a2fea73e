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

void docker_sample_usage(struct docker_usage *usage)
{
	const char *id = usage->id;

	if (!*id)
		return;
	const bool unified = access(CGROUP_ROOT "/cgroup.controllers", F_OK) == 0;
	const int64_t cpu_us = unified ? get(id, "", "cpu.stat", "usage_usec ")
				       : get(id, "cpuacct", "cpuacct.usage", "") / 1000;
	const int64_t peak = unified ? get(id, "", "memory.peak", "")
				     : get(id, "memory", "memory.max_usage_in_bytes", "");
	usage->cpu_us = cpu_us > usage->cpu_us ? cpu_us : usage->cpu_us;
	usage->peak_kb = peak / 1024 > usage->peak_kb ? peak / 1024 : usage->peak_kb;
	usage->out_of_processes |= get(id, unified ? "" : "pids", "pids.events", "max ") > 0;
}
