/* The state that the resolve*.c files share while they build a rule tree. */
#pragma once

#include "access/tree.h"
#include "util/resolve.h"

/* A grant waits here until all writable paths are known, since a link in one cannot be trusted. */
struct grant {
	const struct rule *rule;
	char *path;
	bool is_dir;
	bool create;
	bool missing; /* it lifts the built-in rules there; see also resolve_missing() */
	struct strv links;
	const char *planted; /* a link on its way that a command could have made */
};

/* Most paths lead through the same few folders, and many of those are missing. */
struct known_place {
	char *path;
	bool is_missing; /* or else it is a folder */
};

struct resolver {
	const struct access_plan *plan;
	enum tree_purpose purpose;
	struct rule_tree *tree;
	struct grant *grants;
	size_t grant_count;
	struct strv write_paths; /* of those grants, sorted, once all have been collected */
	struct strv workspace_links;
	struct resolved found;
	struct known_place known[256]; /* by hash; a newer one takes the slot */
	struct strv *warnings;
	int resource_error;
	sbx_error **err;
};

/* Reports a problem with a rule: as an error if it is fatal, and otherwise as a warning. */
int resolver_complain(struct resolver *r, const struct rule *rule, bool fatal, const char *what,
		      const char *detail);
/* After this the rule tree has to be evaluated again. rule may be NULL. */
int resolver_add_node(struct resolver *r, const struct rule *rule, const char *path, bool exists,
		      bool is_dir);
/* Yields 0 if ok, and otherwise the error for a lack of memory. */
int resolver_allocated(struct resolver *r, bool ok);
/* The `look` of util/resolve.h, with a cache. Of a folder it may give only the type. */
int resolver_look(void *resolver, const char *path, struct stat *st, char *target);
/* lstat(), which saves a resource error. */
bool resolver_lstat(struct resolver *r, const char *path, struct stat *st);
/* Adds a file's identity and change time to the rule tree's exclusions_stamp. */
void resolver_stamp(struct resolver *r, const struct stat *st);
/* The next two leave the place in r->found, where a folder's status may hold only its type. */
int resolver_follow(struct resolver *r, const char *base, const char *path, struct strv *links);
int resolver_restrict_path(struct resolver *r, const struct rule *rule, const char *base,
			   const char *path, bool is_match);
/* Whether a canonical path was seen to be missing. This makes no system call. */
bool resolver_saw_missing(struct resolver *r, const char *path);
/* Whether the last name of a path is a symbolic link, whose own place is then in *link. */
bool resolver_find_link(struct resolver *r, const char *base, const char *path,
			struct resolved *link);
/* One of the links that a command could have made, or NULL. */
const char *resolver_planted_link(const struct resolver *r, const struct strv *links);

/* Adds what the key `git` asks for to an evaluated rule tree. */
int resolve_git(struct resolver *r);
/* Adds the built-in lists, which take up to resolve_builtin_room() of the rule tree's rules. */
int resolve_builtin(struct resolver *r);
size_t resolve_builtin_room(void);
/* Lays mounts, tmpfs and hermetic over an evaluated rule tree, and evaluates it again. */
int resolve_mounts(struct resolver *r);
/* Holds each missing grant by name, or warns of it. Sets *made if the file system changed. */
int resolve_missing(struct resolver *r, bool *made);
int resolve_devices(struct resolver *r);
/* Lists the secrets that Landlock can hide, or leaves them to the broker. */
int resolve_exclusions(struct resolver *r);
/* Lists the files of root's that a program would refuse if they seemed to be another user's. */
int resolve_owners(struct resolver *r);
/* Last of all: works out what the broker has to judge, or refuses a rule that needs it in vain. */
int resolve_names(struct resolver *r);
