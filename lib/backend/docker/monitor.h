/* The monitor takes the place of init: it owns a container from its creation to its removal. */
#pragma once

#include "backend/docker/container.h"
#include "supervisor/run.h"

/* run->backend: what there is to clean up. The watchdog is sent each change. */
struct container {
	char name[48];
	enum existence {
		CONTAINER_ABSENT,
		CONTAINER_REQUESTED, /* the engine's program may be creating it still */
		CONTAINER_MAY_EXIST
	} existence;
	char masks[PATH_MAX];	     /* their folder, or empty */
	struct docker_layout layout; /* the supervisor's, for the commands of a live sandbox */
};

_Noreturn void docker_monitor(struct run *run);
/* In the watchdog: removes what a monitor that was killed has left. False if it cannot. */
bool docker_clear_away(struct run *run);

/* Also moves this process to where the engine can safely work. A failure may leave masks. */
int docker_make_masks(const struct run *run, const struct docker_layout *layout, sbx_error **err);

/* An engine keeps no account of a finished container, so its cgroup is read while it runs. */
struct docker_usage {
	char id[65];
	int64_t cpu_us;
	int64_t peak_kb;
	bool out_of_processes;
};

/* Finds nothing, and changes nothing, where the engine runs in a virtual machine. */
void docker_sample_usage(struct docker_usage *usage);
/* The first process in that cgroup, or 0. */
pid_t docker_find_process(const char *id);
void docker_read_usage(const struct run *run, struct tree_usage *usage);

/* On Linux, takes over if this helper is a container's first process. */
void docker_init(struct run *run);
