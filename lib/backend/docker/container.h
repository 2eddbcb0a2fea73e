/* A plan as a container: what the library previews and the helper starts. */
#ifndef BACKEND_DOCKER_CONTAINER_H
#define BACKEND_DOCKER_CONTAINER_H

#include <limits.h>

#include "access/tree.h"
#include "protocol/plan.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum docker_access {
	DOCKER_READ_ONLY,
	DOCKER_WRITABLE,
	DOCKER_MASKED, /* an empty stand-in that no one may open */
};

struct docker_mount {
	char *source; /* canonical, on the host */
	char *target;
	enum docker_access access;
	bool is_dir;
};

struct docker_layout {
	struct strv absent;	     /* as in a rule tree */
	struct docker_mount *mounts; /* parents first */
	size_t count;
	char cwd[PATH_MAX]; /* in the container */
};

/* Clear the layout even on failure. */
int docker_lay_out(const struct sandbox_plan *plan, const struct command_plan *command,
		   const struct rule_tree *tree, struct docker_layout *layout, sbx_error **err);
void docker_layout_clear(struct docker_layout *layout);
/* Rewrites a container's path, in PATH_MAX bytes, as the host's. Others stay as they are. */
void docker_path_to_host(const struct sandbox_plan *plan, const struct rule_tree *tree, char *path);

/* The descriptors from which the engine reads what must not be in its arguments. */
enum {
	DOCKER_VARIABLES_FD = 3,
	DOCKER_PROFILE_FD,
	DOCKER_FILES = 2
};

/* What is only known at launch. */
struct docker_launch {
	const char *name;
	const char *masks; /* a folder that holds each mask under its position in the layout */
	bool terminal;
};

struct docker_line {
	struct strv argv; /* creates the container */
	struct strv env;  /* of the engine's program */
	struct buf variables;
};

/* Clear the line even on failure. */
int docker_spell(const struct sandbox_plan *plan, const struct command_plan *command,
		 const struct docker_layout *layout, const struct docker_launch *launch,
		 struct docker_line *line, sbx_error **err);
void docker_line_clear(struct docker_line *line);

/* One use of the engine's program. */
struct docker_call {
	const char *const *argv;
	const char *const *env;
	const int *files; /* DOCKER_FILES of them, FD_FIRST_FREE or higher; or NULL */
	int64_t deadline;
	/* If set, called when watched is readable. Once it returns true, the call is cut short. */
	bool (*gives_up)(void *context);
	void *context;
	int watched;

	struct buf output[2];
	int resource_error; /* if it failed for one of ours: see util/resource_error.h */
};

/* Whether it succeeded. If not, docker_complaint() says why. Clear the call either way. */
bool docker_call(struct docker_call *call);
/* The gist of its error output, on one line. */
const char *docker_complaint(struct docker_call *call);
void docker_call_clear(struct docker_call *call);

#endif
