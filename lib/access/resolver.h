/* What the bind*.c files share while they build a view. */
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

/* Most paths start with the same few folders. */
struct known_folders {
	char paths[32][128];
	size_t count;
};

struct binder {
	const struct plan *plan;
	enum view_purpose purpose;
	struct view *view;
	struct grant *grants;
	size_t grant_count;
	struct strv write_paths; /* of those grants, sorted, once all have been offered */
	struct strv workspace_links;
	struct resolved found;
	struct known_folders known;
	struct strv *warnings;
	int shortage;
	sbx_error **err;
};

/* An error if it is fatal, and otherwise a warning. */
int bind_complain(struct binder *b, const struct rule *rule, bool fatal, const char *what,
		  const char *detail);
/* Unsettles the view. rule may be NULL. */
int bind_add_node(struct binder *b, const struct rule *rule, const char *path, struct node node);
/* These two leave the place in b->found, where a folder's status may hold only its type. */
int bind_follow(struct binder *b, const char *base, const char *path, struct strv *links);
int bind_restrict_path(struct binder *b, const struct rule *rule, const char *base,
		       const char *path, bool is_match);
/* Whether the last name of a path is a symbolic link, whose own place is then in b->found. */
bool bind_find_link(struct binder *b, const char *base, const char *path);
/* One of the links that a command could have made, or NULL. */
const char *bind_planted_link(const struct binder *b, const struct strv *links);

/* Adds what the key `git` asks for to a settled view. */
int bind_git(struct binder *b);
/* Adds the built-in lists, which take up to bind_builtin_room() of the view's rules. */
int bind_builtin(struct binder *b);
size_t bind_builtin_room(void);
/* Lays mounts, tmpfs and hermetic over a settled view, and settles it again. */
int bind_mounts(struct binder *b);
int bind_devices(struct binder *b);
/* Lists the secrets that Landlock can hide, or leaves them to the broker. False without memory. */
bool bind_holes(struct binder *b);
/* Lists the view's reowned files. False without memory. */
bool bind_owners(struct binder *b);
/* Last of all: works out what the broker has to judge, or refuses a rule that needs it in vain. */
int bind_names(struct binder *b);

#endif
