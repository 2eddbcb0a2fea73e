/* What the bind*.c files share while they build a rule tree. */
#ifndef ACCESS_RESOLVER_H
#define ACCESS_RESOLVER_H

#include "access/tree.h"
#include "util/resolve.h"

/* A grant waits here until all writable paths are known, since a link in one cannot be trusted. */
struct grant {
	const struct rule *rule;
	char *path;
	bool is_dir;
	bool create;
	bool missing; /* it opens nothing, but still lifts the built-in rules there */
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
	struct strv write_paths; /* of those grants, sorted, once all have been offered */
	struct strv workspace_links;
	struct resolved found;
	struct known_place known[256]; /* by hash; a newer one takes the slot */
	struct strv *warnings;
	int resource_error;
	sbx_error **err;
};

/* An error if it is fatal, and otherwise a warning. */
int resolver_complain(struct resolver *b, const struct rule *rule, bool fatal, const char *what,
		      const char *detail);
/* Unsettles the rule tree. rule may be NULL. */
int resolver_add_node(struct resolver *b, const struct rule *rule, const char *path,
		      struct node node);
/* These two leave the place in b->found, where a folder's status may hold only its type. */
int resolver_follow(struct resolver *b, const char *base, const char *path, struct strv *links);
int resolver_restrict_path(struct resolver *b, const struct rule *rule, const char *base,
			   const char *path, bool is_match);
/* Whether a canonical path was seen to be missing. It does not look. */
bool resolve_saw_missing(struct resolver *b, const char *path);
/* Whether the last name of a path is a symbolic link, whose own place is then in b->found. */
bool resolver_find_link(struct resolver *b, const char *base, const char *path);
/* One of the links that a command could have made, or NULL. */
const char *resolver_planted_link(const struct resolver *b, const struct strv *links);

/* Adds what the key `git` asks for to a settled rule tree. */
int resolve_git(struct resolver *b);
/* Adds the built-in lists, which take up to resolve_builtin_room() of the rule tree's rules. */
int resolve_builtin(struct resolver *b);
size_t resolve_builtin_room(void);
/* Lays mounts, tmpfs and hermetic over a settled rule tree, and settles it again. */
int resolve_mounts(struct resolver *b);
int resolve_devices(struct resolver *b);
/* Lists the secrets that Landlock can hide, or leaves them to the broker. False without memory. */
bool resolve_exclusions(struct resolver *b);
/* Lists the rule tree's reowned files. False without memory. */
bool resolve_owners(struct resolver *b);
/* Last of all: works out what the broker has to judge, or refuses a rule that needs it in vain. */
int resolve_names(struct resolver *b);

#endif
