/* A run in a container. The monitor takes the place of init, and speaks to the supervisor as it. */
#ifndef BACKEND_DOCKER_MONITOR_H
#define BACKEND_DOCKER_MONITOR_H

#include "backend/docker/container.h"
#include "supervisor/run.h"

/* Owns the container from creation to removal, even if the supervisor is killed. */
_Noreturn void docker_main(struct run *run);
/* In the watchdog: removes what a monitor that was killed has left. False if it cannot. */
bool docker_clear_away(struct run *run);
/* Tells from the captured output whether the engine's init could not start the program. */
void docker_recognise_no_exec(struct report *report);

/* Appends the seccomp profile, as the engines read it. False without memory. */
bool docker_profile(const struct sandbox_plan *plan, struct buf *text);

/* An engine keeps no account of a finished container, so its cgroup is read while it runs. */
struct docker_usage {
	char id[65];
	int64_t cpu_us;
	int64_t peak_kb;
	bool out_of_processes;
};

/* Finds nothing, and changes nothing, where the engine runs in a virtual machine. */
void docker_usage_sample(struct docker_usage *usage);

/* Podman's monitor creates this in its working directory when memory runs out, following links. */
#define DOCKER_OOM_MARK "oom"

/* Also moves this process to where the engine can safely work. Remove them even on failure. */
int docker_masks_make(const struct run *run, const struct docker_layout *layout, sbx_error **err);
/* Empty if none was needed. */
const char *docker_masks_folder(void);
void docker_masks_remove(const struct run *run);

#endif
