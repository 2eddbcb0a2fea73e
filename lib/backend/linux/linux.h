/* The layers of the Linux sandbox. */
#ifndef BACKEND_LINUX_LINUX_H
#define BACKEND_LINUX_LINUX_H

#include "supervisor/run.h"

/* userns.c */

/* The ids that the command is to see as its own; -1 for ours.  */
void userns_show_as(int64_t user, int64_t group);
uid_t userns_user(void);
gid_t userns_group(void);
/* Whether the command keeps root's rights over other users' files. Fixed at the first call. */
bool userns_is_privileged(void);
/* A group that the command's namespace can leave out, and so have no rights over. */
gid_t userns_unmapped_group(void);
/*
 * Like fork(), into a new user namespace and those in flags, with its ids mapped.
 * One that is made inside the sandbox leaves out the spare group.
 */
pid_t userns_fork(unsigned long flags, bool inside, sbx_error **err);

/* capabilities.c */

/* All but those for files, and sets no_new_privs. */
int capabilities_drop(const struct run *run, sbx_error **err);

/* mounts.c, private.c */

int mounts_build(const struct run *run, sbx_error **err);
/* Covers again each restricted path that the host has replaced. False if there is none to watch. */
bool mounts_renew(const struct rule_tree *tree);
/* Whether a denied folder is masked, which only holds root back in a namespace of its own. */
bool mounts_mask_folder(const struct rule_tree *tree);
/*
 * Shuts the host's tree, and mounts the sandbox's own /proc, its /dev and a hermetic root, which
 * are left writable. Attaches the trees in hidden, up to a -1, where nothing else can reach them.
 */
int private_mount(const struct run *run, const int *hidden, sbx_error **err);
/* Makes a canonical path, from so many bytes on, in a file system of our own that holds no link. */
bool private_make(const char *path, size_t from, bool is_dir);

/* redacted.c. The descriptors of originals may be O_PATH. These set errno. */

bool redacted_write(const struct node *node, int original, int copy);
/* A copy to mount at a node, made in the sandbox's own /dev. redacted_drop() takes it from there.
 */
int redacted_mount(const struct node *node);
void redacted_drop(void);
/* An O_PATH descriptor of the copy that is mounted at a node, and never of the original; or -1. */
int redacted_open(const struct node *node);

/* reowned.c */

/* Mounts a copy over each of the rule tree's reowned files. The sandbox's /dev must be writable. */
int reowned_mount(const struct run *run, sbx_error **err);

/* network.c */

/* Starts making a network namespace, which takes about as long as the mounts do. */
void network_begin(bool loopback);
/* Waits for it, and moves this process into it. */
int network_join(sbx_error **err);

/* landlock.c */

/* The newest ABI up to most whose every right the kernel accepts; 0 if there is none. */
int landlock_find_abi(int64_t most);
bool landlock_scopes_signals(const struct sandbox_plan *plan);
/*
 * The rules around the secrets are hundreds, so the supervisor adds them while init mounts. The
 * first of these sets run->ruleset where that can be done, and the second follows init's start.
 */
int landlock_share(struct run *run, sbx_error **err);
int landlock_fill_shared(struct run *run, sbx_error **err);
int landlock_prepare(const struct run *run, sbx_error **err);
/* Adds the standard streams to what was prepared, and applies it. */
int landlock_enforce(const struct run *run, sbx_error **err);
/* Limits the supervisor's writing to where the command may write. */
int landlock_confine_broker(const struct run *run, sbx_error **err);

/* holes.c */

/* Lists what no grant to read may cover, where there are no mounts to hide it. */
bool exclusions_find(struct run *run);

/* listener.c */

int listener_start(struct run *run, int listener, sbx_error **err);
void listener_answer(struct run *run, int listener);

/* seccomp.c */

/* The FILTER_* conditions that hold for this run, if it gets a listener. */
unsigned int seccomp_conditions(const struct run *run);
int seccomp_enforce(const struct run *run, int channel, sbx_error **err);

#endif
