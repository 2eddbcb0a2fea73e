/* The sandbox's mounts, as the rest of the back end uses them. */
#pragma once

#include "supervisor/run.h"

/* In the supervisor: the member `overlay` of struct backend_ops. */
int mounts_overlay(struct run *run, const char *folder, sbx_error **err);
int mounts_build(const struct run *run, sbx_error **err);
/* Covers again each restricted path that the host has replaced. False if there is none to watch. */
bool mounts_renew(const struct run *run);
/* Whether root's command meets a masked folder, and so needs a user namespace of its own. */
bool mounts_mask_from_root(const struct run *run);

/* Copies a file, which may be O_PATH, without its credentials; or whole if node is NULL. */
bool redacted_write(const struct node *node, int original, int copy);
/* An O_PATH descriptor of the copy that is mounted at a node, and never of the original; or -1. */
int redacted_open(const struct node *node);
