/* SPDX-License-Identifier: MIT */
/* Looking at a resident helper from outside, through /proc. Linux only. */
#ifndef TESTS_RESIDENT_H
#define TESTS_RESIDENT_H

#include "live.h"
#include "owned.h"

/* Descendants, parents first. */
struct family {
	pid_t pids[64];
	size_t count;
	size_t depth;
	long switches; /* how often any of them has had the processor */
	bool asleep;   /* every one */
};

struct family family_of(pid_t ancestor);
bool family_has(const struct family *family, pid_t pid);
/* Waits until none of them runs any more. */
void await_gone(const struct family *family);

/* With the settings of SBX_TEST_SET. The caller frees it. */
sbx_manager *make_resident(const char *policy);
/* Makes one run, and waits until the helper has readied the next. Gives our descendants then. */
struct family warm_up(sbx_manager *manager);
/* The same, and the manager is freed when the test ends. */
sbx_manager *warm_resident(const char *policy);

const sbx_result *run_spec(sbx_manager *manager, const sbx_spec *spec);
const sbx_result *run_script(sbx_manager *manager, const char *script);

/* Any mount on the machine, as for another test's container, spoils what was built ahead. */
int watch_mounts(void);
/* Since the last call, or since the watch began. */
bool mounts_changed(int watch);
/* So does a new name above a secret, and the ordinary user's home lies below /var/tmp. */
long shared_folder_stamp(void);

#endif
