/* The plan's mounts, followed and checked before resolve_mounts.c lays them over the rule tree. */
#pragma once

#include "access/resolver.h"

struct mount {
	const char *key; /* for messages */
	char *source;	 /* canonical once it is followed; NULL for a tmpfs */
	char *target;
	bool in_workspace; /* its target must stay there */
	bool writable;
	bool is_dir;
};

/* The folder of the last source or target, which thousands of inputs may share. */
struct last_folder {
	char folder[PATH_MAX]; /* canonical, or empty */
	int visits;
	struct strv files; /* in the folder, once it has had enough visits */
	struct strv links; /* on the way to the last path */
};

struct layer {
	struct resolver *r;
	bool hermetic;
	struct mount *mounts; /* by target */
	size_t count;
	void *folders; /* a search tree of the mounts that are folders */
	struct last_folder sources, targets;
	struct rule_tree added; /* nodes that wait here while the rule tree is being searched */
	size_t *aliases;	/* the writable folders that are mounted elsewhere */
	size_t alias_count;
};

/* Reads the plan's mounts, follows them and checks them. Clear the layer even on failure. */
int layer_build(struct layer *layer);
void layer_clear(struct layer *layer);

/* The deepest mounted folder at or above a canonical path, or NULL. */
const struct mount *layer_over(const struct layer *layer, const char *path);
/* The nearest grant at or above a node that lies below over, and so is brought in on top of it. */
const struct node *layer_grant(const struct layer *layer, const struct node *node,
			       const struct mount *over);
/* As tree_to_host(). False if the path is in a file system of the sandbox's own. */
bool layer_to_host(const struct layer *layer, const char *path, char *host);
/* Lists a host's path as a mount point to make. */
int layer_make_point(struct layer *layer, const char *host, bool is_dir);
