/* What the operating system tells about the processes that outlive the command. */
#ifndef SUPERVISOR_ACTIVITY_H
#define SUPERVISOR_ACTIVITY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct activity {
	pid_t pid;
	char name[32];
	int64_t cpu_us;
	bool is_running;   /* or waits only for a processor, a disk or its tracer */
	bool reads_pipe;   /* as its standard input */
	bool handles_term; /* it catches or blocks SIGTERM */
};

/* In init: lists the living descendants that it may signal. The caller frees the list. */
size_t activity_list(struct activity **list);

/* In the supervisor, while the command's output is still on descriptors 1 and 2. */
void activity_watch_output(void);
/* Whether that output is backed up, or a child other than init is busy with a brokered call. */
bool activity_waits_outside(pid_t init);
/* Whether the kernel has held the tree to one of its limits so far. */
bool activity_hit_limit(void);

#endif
