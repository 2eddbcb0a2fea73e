/*
 * The broker's part in the rule of access/git/guard.h. It keeps these true:
 *
 * 1. A file that has a role holds only what it held at launch, or what has been judged.
 * 2. The command has no descriptor, mapping or second name by which to write such a file.
 * 3. A folder is judged when it becomes a git folder, or comes out of a temporary folder.
 * 4. Under git: commit no git folder gains a link, since git would write through it.
 */
#pragma once

#include "backend/linux/broker/broker.h"

static inline struct git_broker *git_broker(const struct run *run)
{
	return &linux_state(run)->git;
}

/* admit.c. Each comes after permit() has allowed the call, and reports what it refuses. */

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

enum git_grant {
	GIT_NARROW, /* a `write` on the path or near it, if one would lift the rule */
	GIT_WIDE    /* the name would bring others with it, so a grant on it is of no use */
};
void git_report(struct run *run, const struct attempt *attempt, const char *path,
		enum git_grant grant);

/* judge.c. These give EACCES for what does not fit. */

/* Puts a copy of a plain file at a name if it fits, since the command may yet write the file. */
int git_judge_file(struct notification *notif, const struct git_spot *spot, int file, int dir,
		   const char *name, const struct strv *kept);
/* Judges a name in dir, if it is there, as the path inside of that git folder. */
int git_judge_entry(struct notification *notif, int dir, const char *name, const char *folder,
		    const char *inside);
/* Judges what dir holds, as the hooks or the state at the path inside of that git folder. */
int git_judge_inside(struct notification *notif, int dir, const char *folder, const char *inside);
/* Judges what dir holds as if it were a git folder at that path. */
int git_judge_folder(struct notification *notif, int dir, const char *folder);
/* Judges the links below a folder that is to be a git folder at that path, or a part of one. */
int git_judge_links(struct notification *notif, int dir, const char *path);
/* Judges every repository in a folder that has not been guarded, and is about to move. */
int git_judge_arrival(struct notification *notif, int dir, const char *from, const char *to);

/* content.c */

/* Adds the settings or steps in a file that are not harmless, which may then stay. */
void git_content_keep(const struct git_spot *spot, const struct buf *text, struct strv *kept);
/* Whether a file may hold the text, or for a hook or a source, NULL for any. kept may be NULL. */
bool git_content_fits(const struct run *run, const struct git_spot *spot, const struct buf *text,
		      const struct strv *kept);
/* Whether the user's template has the same link in the place of that hook. */
bool git_content_link_fits(const struct run *run, const struct git_spot *spot, const char *link);
/* For a link anywhere in a git folder. */
bool git_content_link_is_harmless(const struct run *run, const char *path, const char *link);

/* pointer.c */

/* Judges the path that a pointer gives, and remembers it for as long as the run lasts. */
bool git_pointer_path_fits(const struct run *run, const struct git_spot *spot, const char *path);
/* The same for the text of a .git or commondir file. */
bool git_pointer_fits(const struct run *run, const struct git_spot *spot, const struct buf *text);
/* Remembers a working tree's .git file, whoever wrote it. False if that fails. */
bool git_pointer_track(const struct run *run, const char *top);
/* Remembers the pointers that earlier runs left in the workspace. False if some may be missing. */
bool git_pointers_recall(struct notification *notif);
bool git_pointer_lies_in(const struct run *run, const char *folder);
/* Whether all would still fit with the folder from at to, or with a link there if from is NULL. */
bool git_pointers_survive(const struct run *run, const char *from, const char *to);
/* Whether a working tree holds hooks or settings that a git folder, or a new one, would use. */
bool git_tree_is_prepared(const struct run *run, const char *top, const char *git);
/* Whether a repository's own configuration or hooks lead to other files. */
bool git_folder_has_sources(const struct run *run, const char *git);

/* search.c */

enum git_find {
	GIT_FOUND_FOLDER,  /* a git folder */
	GIT_FOUND_DOT_GIT, /* a .git that is no folder */
	GIT_FOUND_LINK,	   /* in a git folder */
	GIT_FOUND_CLOSED,  /* a folder that may not be listed or entered */
};
/* fd is an O_PATH descriptor of the find, and dir holds it, or is -1. An error ends the search. */
typedef int git_finder(void *context, enum git_find what, int dir, int fd, const char *path);
/* Goes through an open folder as if it were at that path, and lay in a git folder if in_git. */
int git_search(int fd, const char *path, bool in_git, git_finder *found, void *context);

/* submodule.c. Whether a submodule gains a .git by a folder's move, or without from, at to. */
bool git_submodule_gains(const struct run *run, const char *from, const char *to);

/* stage.c */

/* Makes an open file hold the text, with the mode and times of st, or else hold nothing. */
int git_write_file(int fd, const struct buf *text, const struct stat *st);
/* These open a plain file again, without waiting for a lease of our own. */
int git_stage_reopen(const struct run *run, int fd, int flags);
int git_stage_read(const struct run *run, int fd, struct buf *text);
/* Gives the caller a file that stands in for real, which is open for reading and writing. */
int git_stage_open(struct notification *notif, const struct git_spot *spot, int real, int flags);
/* For a file that we have open for reading. False if there is no telling. */
bool git_stage_has_writer(int fd);
/* Has such a file stand in for real, which has taken its place. */
int git_stage_adopt(struct notification *notif, const struct git_spot *spot, int old, int real);
/* True if it has let go of a file that someone was waiting for. */
bool git_stage_serve(const struct run *run);
/* Readable when the command has written to a staged file, or -1. */
int git_stage_fd(const struct run *run);
/* Ends the stages within a folder. */
void git_stage_end(const struct run *run, const char *folder);
void git_stage_end_command(const struct run *run, int64_t serial);
