/* What bind_mounts.c and layer.c share: the mounts that are laid over a rule tree of the host. */
#ifndef ACCESS_LAYER_H
#define ACCESS_LAYER_H

#include "access/resolver.h"

struct mount {
	const char *key; /* for messages */
	char *source;	 /* canonical once it is followed; NULL for a tmpfs */
	char *target;
	bool in_workspace; /* its target must stay there */
	bool writable;
	bool is_dir;
};

/* What is known of the way to the paths so far, since thousands of inputs share a few folders. */
struct trail {
	void *plain;	       /* a search tree of folders that are spelled canonically */
	char folder[PATH_MAX]; /* the last of those */
	int visits;
	struct strv files; /* in it, once it has had enough visits */
	struct strv links; /* on the way to the last path */
};

struct layer {
	struct resolver *b;
	bool hermetic;
	struct mount *mounts; /* by target */
	size_t count;
	void *folders; /* a search tree of those that are folders */
	struct trail sources, targets;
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

#endif
