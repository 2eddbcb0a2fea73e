/*
 * Showing the host's caches in a workspace's own. Each starts as one symbolic link to the host's.
 * Before a write goes through such a link, the broker puts a mirror in its place: a folder with a
 * link to each entry of the host's. A read thus ends at the host's own path, where the policy's
 * rules apply, and costs nothing. The mirrors are listed in a file, so that a launch can add links
 * to what the host has gained.
 *
 * An overlay would need namespaces, take most of a millisecond to mount, serve only one run at a
 * time, and show secrets by a second path.
 */
#pragma once

#include "access/tree.h"
#include "protocol/plan.h"
#include "workspace/cache.h"

/* The words of the plan's mirror whose host's place holds a path, or NULL. */
char *const *mirror_find(const struct sandbox_plan *plan, const char *host);

/* Opens the list for the plan's caches. */
int mirror_open(const struct sandbox_plan *plan);
/*
 * Locks the list with flock(2), but gives up after a time, since the holder may be stopped. Without
 * the lock each step is still safe, except for the moment between two system calls.
 */
void mirror_lock(struct cache_hold *hold);

/* Links the plan's caches, and brings the mirrors up to date. A failure only leaves entries out. */
void mirror_refresh(const struct sandbox_plan *plan, const struct rule_tree *tree,
		    struct cache_hold *hold);
/* Makes an empty folder, which is to stand at a path in the caches, a mirror. Needs the lock. */
bool mirror_fill(const struct sandbox_plan *plan, const struct rule_tree *tree, int list,
		 int folder, const char *path, const char *host);
