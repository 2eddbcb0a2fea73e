/*
 * The broker's part in the rule of access/git/guard.h. It keeps these true:
 *
 * 1. A file that has a role holds only what it held at launch, or what has been judged.
 * 2. The command has no descriptor, mapping or second name by which to write such a file.
 * 3. A folder is judged when it becomes a git folder, or comes out of a temporary folder.
 * 4. Under git: commit no git folder gains a link, since git would write through it.
 */
#ifndef BACKEND_LINUX_BROKER_GIT_GIT_H
#define BACKEND_LINUX_BROKER_GIT_GIT_H

#include "access/git/guard.h"
#include "backend/linux/broker/broker.h"

/* git.c. Each comes after permit() has allowed the call, and reports what it refuses. */

/* For a new name: type is S_IFDIR for a folder, and link is a link's text or NULL. */
int git_admit(struct notification *notif, const struct place *at, mode_t type, const char *link);
/* For a rename or a link. It may put a copy there and set copied. If that is NULL, it fails. */
int git_admit_move(struct notification *notif, const struct place *from, const struct place *to,
		   bool *copied);
/* For writing or creating a file. True if it has dealt with the call, and set the answer. */
bool git_takes_open(struct notification *notif, const struct place *at, int flags, int *answer);
int git_permit_truncating(struct notification *notif, const struct place *at);
/* For a change that lets a file be run. */
int git_permit_enabling(struct notification *notif, const struct place *at);
int git_permit_second_name(struct notification *notif, const struct place *from);

/* For the other files. */
void git_forget_repositories(void);
void git_report(struct run *run, const struct attempt *attempt, const char *path);

/* git_content.c */

/* Adds the settings or steps in a file that are not harmless, which may then stay. */
void git_content_keep(const struct git_spot *spot, const struct buf *text, struct strv *kept);
/* Whether a file may hold the text. kept may be NULL. */
bool git_content_fits(const struct run *run, const struct git_spot *spot, const struct buf *text,
		      const struct strv *kept);
/* Whether the user's template has a file of that name, and for a link, the same link. */
bool git_content_in_template(const struct run *run, const struct git_spot *spot);
bool git_content_link_fits(const struct run *run, const struct git_spot *spot, const char *link);
/* Whether the workspace's tree has a read-only file at that place, with that text unless NULL. */
bool git_content_is_tracked(const struct run *run, const struct git_spot *spot,
			    const struct buf *text);
/* For a link anywhere in a git folder. */
bool git_content_link_is_harmless(const struct run *run, const char *path, const char *link);

/* git_pointer.c: where .git and commondir files lead, and core.worktree. */

/* Judges a pointer's text, and remembers it for as long as the run lasts. */
bool git_pointer_fits(const struct run *run, const struct git_spot *spot, const struct buf *text);
/* The same for the path that it gives. */
bool git_pointer_path_fits(const struct run *run, const struct git_spot *spot, const char *path);
/* Remembers a tree's .git file, whoever wrote it. False if there is no room. */
bool git_pointer_meet(const struct rule_tree *tree, const char *top);
/* Remembers those that earlier runs left in the workspace. False if some may be missing. */
bool git_pointers_recall(struct notification *notif);
/* Until it is called with NULL, those to be judged still lie at from, and may not lead out of it.
 */
void git_pointers_expect(const char *from, const char *to);
bool git_pointer_lies_in(const char *folder);
/* Whether all would still fit with the folder from at to, or with a link there if from is NULL. */
bool git_pointers_survive(const struct run *run, const char *from, const char *to);
/*
 * Whether a working tree already holds hooks or settings that it would gain with that git folder,
 * or with a new one if git is NULL.
 */
bool git_tree_is_prepared(const struct run *run, const char *top, const char *git);
/* Whether a repository's own configuration or hooks lead to other files. */
bool git_folder_has_sources(const struct run *run, const char *git);

/* git_search.c */

enum git_find {
	GIT_FOUND_FOLDER,  /* a git folder */
	GIT_FOUND_DOT_GIT, /* one that is no folder */
	GIT_FOUND_LINK,	   /* in a git folder */
	GIT_FOUND_CLOSED,  /* a folder that may not be listed or entered */
};

/* fd is the thing found, opened with O_PATH, and dir holds it, or is -1. An error ends the search.
 */
typedef int git_finder(void *context, enum git_find what, int dir, int fd, const char *path);

/* Goes through an open folder as if it were at that path, and lay in a git folder if in_git. */
int git_search(int fd, const char *path, bool in_git, git_finder *found, void *context);

/* git_submodule.c */

/* Whether a submodule would gain a .git by a folder's move, or if from is NULL, by one made in to.
 */
bool git_submodule_gains(const struct rule_tree *tree, const char *from, const char *to);

/* git_stage.c: writing in place. */

/* Opens a plain file again, without waiting for a lease of our own. */
int git_stage_reopen(int fd, int flags);
/* Gives the caller a file that stands in for real, which is open for reading and writing. */
int git_stage_open(struct notification *notif, const struct git_spot *spot, int real, int flags);
/* For a file that we have open for reading. False if there is no telling. */
bool git_stage_has_writer(int fd);
/* Has such a file stand in for real, which has taken its place. */
int git_stage_adopt(struct notification *notif, const struct git_spot *spot, int old, int real);
/* True if it has let go of a file that someone was waiting for. */
bool git_stage_serve(void);
/* Readable when the command has written to a staged file, or -1. */
int git_stage_fd(const struct run *run);
/* Ends those within a folder. */
void git_stage_end(const char *folder);

/* git_copy.c */

/* Makes an open file hold the text, with the mode and times of st, or else hold nothing. */
int git_copy_into(int fd, const struct buf *text, const struct stat *st);
/* Puts a new such file in a name's place. Gives its descriptor, or -1 with errno set. */
int git_copy_over(int dir, const char *name, const struct buf *text, const struct stat *st);

#endif
