/* A plan as a container: what the library previews and the helper starts. */
#pragma once

#include <limits.h>

#include "access/tree.h"
#include "protocol/plan.h"
#include "util/buf.h"
#include "util/env.h"

/* Where a container has the helper, which knows its part there by this argv[0]. */
#define DOCKER_INIT "/dev/" DOCKER_INIT_NAME
#define DOCKER_INIT_NAME "sbx-init"
/* Where it has the monitor's socket, and the variable that holds the token; see link.h. */
#define DOCKER_LINK "/dev/sbx-link"
#define DOCKER_TOKEN "SBX_LINK_TOKEN"

/* The back end's own part of a plan. The engine's variables are in the plan's backend_env. */
struct docker_settings {
	const char *engine; /* the program */
	const char *image;
	const char *inside; /* where the container has the workspace */
	bool podman, rootless, pull;
};

/* The texts are borrowed from the plan, and are NULL where it lacks them. */
static inline struct docker_settings docker_settings(const struct sandbox_plan *plan)
{
	const char *const *words = strv_items(&plan->backend_word);

	return (struct docker_settings){env_get(words, "engine"),   env_get(words, "image"),
					env_get(words, "inside"),   env_get(words, "podman"),
					env_get(words, "rootless"), env_get(words, "pull")};
}

enum docker_access {
	DOCKER_READ_ONLY,
	DOCKER_WRITABLE,
	DOCKER_MASKED, /* an empty file or folder that no one may open */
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

/* Fills in an empty layout. Clear it even on failure. */
int docker_lay_out(const struct sandbox_plan *plan, const struct command_plan *command,
		   const struct rule_tree *tree, struct docker_layout *layout, sbx_error **err);
/* Sets layout->cwd for a further command of the same container. */
int docker_place_cwd(const struct sandbox_plan *plan, const struct rule_tree *tree,
		     struct docker_layout *layout, const char *cwd, sbx_error **err);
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
	const char *helper; /* the file to run as init, or NULL for the engine's own init */
	const char *token;  /* NULL if there is no link */
};

struct docker_line {
	struct strv argv; /* creates the container */
	struct strv env;  /* of the engine's program */
	struct buf variables;
};

/* Fills in an empty line. Clear it even on failure. */
int docker_spell(const struct sandbox_plan *plan, const struct command_plan *command,
		 const struct docker_layout *layout, const struct docker_launch *launch,
		 struct docker_line *line, sbx_error **err);
void docker_line_clear(struct docker_line *line);

/* Appends the seccomp profile, as the engines read it. False without memory. */
bool docker_profile(const struct sandbox_plan *plan, struct buf *text);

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
	int resource_error; /* see util/resource_error.h */
};

/* Whether the program succeeded. If not, docker_complaint() says why. Clear the call either way. */
bool docker_call(struct docker_call *call);
/* The gist of its error output, on one line. */
const char *docker_complaint(struct docker_call *call);
void docker_call_clear(struct docker_call *call);
