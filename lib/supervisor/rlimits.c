#include "supervisor/rlimits.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "supervisor/backend_ops.h"

static int set_limit(const struct sandbox_plan *plan, enum guarantee limit, int resource,
		     int64_t value, sbx_error **err)
{
	struct rlimit wanted = {(rlim_t)value, (rlim_t)value}, present;

	if (!value)
		return 0;
	if (getrlimit(resource, &present) < 0)
		return error_errno(err, SBX_ESETUP, "%s: cannot read it", guarantee_names[limit]);
	if (plan->implied & BIT(limit) && present.rlim_max < wanted.rlim_max)
		wanted.rlim_cur = wanted.rlim_max = present.rlim_max;
	/* A second's grace, so that SIGXCPU comes before SIGKILL and says why. */
	if (limit == GUARANTEE_CPU_TIME && wanted.rlim_max < present.rlim_max)
		wanted.rlim_max++;
	if (setrlimit(resource, &wanted) < 0)
		return error_errno(err, SBX_ESETUP, "%s: cannot set it to %" PRId64,
				   guarantee_names[limit], value);
	return 0;
}

static int64_t cpu_seconds(const struct sandbox_plan *plan)
{
	return (plan->cpu_time_ms + 999) / 1000;
}

int rlimits_apply(const struct run *run, sbx_error **err)
{
	const struct sandbox_plan *plan = &run->plan;
	const rlim_t most_tasks = 2 * (rlim_t)plan->processes + 8;

	if (setrlimit(RLIMIT_NOFILE, &run->open_files) < 0)
		return error_errno(err, SBX_ESETUP, "cannot restore the limit on open files");
	TRY(set_limit(plan, GUARANTEE_OPEN_FILES, RLIMIT_NOFILE, plan->open_files, err));
	TRY(set_limit(plan, GUARANTEE_CPU_TIME, RLIMIT_CPU, cpu_seconds(plan), err));
	TRY(set_limit(plan, GUARANTEE_FILE_SIZE, RLIMIT_FSIZE, plan->file_size, err));
	/* In a namespace this counts only the sandbox's tasks, and bounds them between samples. */
	if (plan->access.namespaces && plan->processes)
		setrlimit(RLIMIT_NPROC, &(struct rlimit){most_tasks, most_tasks});
#ifdef RLIMIT_RTPRIO
	/* A cgroup's quota does not hold a real-time task. */
	if (plan->tree_limits & BIT(GUARANTEE_CPUS) &&
	    setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}) < 0)
		return error_errno(err, SBX_ESETUP,
				   "limits.cpus: cannot forbid real-time priority");
#endif
	/* Not RLIMIT_AS: Java, Node and Go reserve far more address space than they use. */
	if (!(plan->tree_limits & BIT(GUARANTEE_MEMORY)))
		return set_limit(plan, GUARANTEE_MEMORY, RLIMIT_DATA, plan->memory, err);
	return 0;
}

const char *rlimits_blame(const struct sandbox_plan *plan, int status, int64_t command_cpu_us)
{
	int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	/* A shell passes a child's death on as 128 + the signal. */
	if (WIFEXITED(status) && WEXITSTATUS(status) > 128)
		signal_number = WEXITSTATUS(status) - 128;
	if (plan->file_size && signal_number == SIGXFSZ)
		return guarantee_names[GUARANTEE_FILE_SIZE];
	/* Not to the second: the kernel counts by ticks, which can run ahead of the time used. */
	if (plan->cpu_time_ms && (signal_number == SIGXCPU || signal_number == SIGKILL) &&
	    command_cpu_us >= cpu_seconds(plan) * (signal_number == SIGXCPU ? 100000 : 900000))
		return guarantee_names[GUARANTEE_CPU_TIME];
	return NULL;
}

const char *rlimits_blame_output(const struct run *run, const char *text)
{
	const struct sandbox_plan *plan = &run->plan;

	if (plan->open_files && strcasestr(text, "too many open files"))
		return guarantee_names[GUARANTEE_OPEN_FILES];
	if (plan->file_size && strcasestr(text, "file too large"))
		return guarantee_names[GUARANTEE_FILE_SIZE];
	if (plan->processes && (strcasestr(text, "can't fork") || strcasestr(text, "cannot fork")))
		return guarantee_names[GUARANTEE_PROCESSES];
	if (plan->memory && run->ops->memory_is_rlimit &&
	    (strcasestr(text, "cannot allocate") || strcasestr(text, "out of memory") ||
	     strcasestr(text, "memory exhausted") || strstr(text, "MemoryError")))
		return guarantee_names[GUARANTEE_MEMORY];
	return NULL;
}
