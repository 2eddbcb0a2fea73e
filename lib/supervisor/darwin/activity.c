/* macOS shows no handler, and there is no broker or cgroup. Nor is the output watched. */
#include "supervisor/activity.h"

#include <libproc.h>
#include <mach/mach_time.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "supervisor/darwin/darwin.h"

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

size_t activity_list(struct activity **list)
{
	const size_t count = tree_count();
	size_t kept = 0;

	*list = count ? calloc(count, sizeof(**list)) : NULL;
	for (size_t i = 0; *list && i < count; i++)
		kept += describe(tree_member(i), &(*list)[kept]);
	return kept;
}

void activity_watch_output(void)
{
}

bool activity_waits_outside(pid_t init)
{
	(void)init;
	return false;
}

bool activity_hit_limit(void)
{
	return false;
}
