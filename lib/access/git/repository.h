/* Reading git's files, and finding a working tree's repository. Paths are PATH_MAX bytes. */
#pragma once

#include "access/rule.h"
#include "util/buf.h"

/* These three give 0 or an errno value. None blocks, whatever a command has put at the path. */

/* Reads an open file from its start. With EFBIG, the text has as much as is ever judged. */
int git_read_file(int fd, struct buf *text);
/* The same by name. What is no plain file counts as missing. */
int git_read_path(const char *path, struct buf *text);
/* Gives the path that a file names after a prefix, such as "gitdir: ", or else an empty one. */
int git_pointer_text(const char *file, const char *prefix, char *path);

bool git_same_text(const struct buf *a, const struct buf *b);
/* Whether git_pointer_text() gives a path, which may be relative. */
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
