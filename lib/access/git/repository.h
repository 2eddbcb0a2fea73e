/* Finding where a working tree keeps its repository. Paths are PATH_MAX bytes. */
#ifndef ACCESS_GIT_REPOSITORY_H
#define ACCESS_GIT_REPOSITORY_H

#include "access/rule.h"

/* Reads a file that names a path after a prefix, such as "gitdir: ". The path may be relative. */
bool git_read_pointer(const char *file, const char *prefix, char *path, int *resource_error);
/* Whether the canonical gitdir names the canonical root as its working tree, and by which links. */
bool git_points_back(const char *gitdir, const char *root, struct strv *links, int *resource_error);
/* For a linked worktree's canonical gitdir, the repository that holds it, going by its place. */
bool git_common_dir(const char *gitdir, char *common);

/* If a canonical path lies below a folder named .git, gives the folder that holds that one. */
bool git_working_tree(const char *path, char *top);
/* Whether a path within a git folder is something that git runs, or follows to what it runs. */
bool git_steers(const char *inside);

extern const struct rule git_protect;

#endif
