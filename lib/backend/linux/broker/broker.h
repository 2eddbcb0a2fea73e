/*
 * The broker is the supervisor, acting for the command where the kernel cannot hold the command to
 * the policy. seccomp/calls.c says which calls come here. Three rules make the broker safe:
 *
 * 1. What lies in the caller's memory is copied once, and only the copy is judged and used.
 * 2. A path is turned into descriptors once, and only those are judged and used.
 * 3. ANSWER_CONTINUE is given on the registers alone, or where the kernel by itself would refuse
 *    every forbidden argument, or where nothing can change the argument that was judged.
 *
 * The broker has one thread and performs every rename, so nothing moves between a judgement and its
 * use. Unless noted, a function that returns int gives 0 or an errno value.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "backend/linux/state.h"
#include "protocol/widening.h"
#include "supervisor/linux/proc.h"
#include "util/fd.h"
#include "util/path.h"

/* As TRY(), for a call that gives 0 or an errno value. */
#define TRY_ERRNO(call)                                                                            \
	do {                                                                                       \
		const int tried = (call);                                                          \
		if (tried)                                                                         \
			return tried;                                                              \
	} while (0)

static inline struct broker_state *broker_state(const struct run *run)
{
	return &linux_state(run)->broker;
}

/* The answer for a system call of the broker's that has just returned this result. */
static inline int outcome(long result)
{
	return result < 0 ? errno : ANSWER_DONE;
}

/* dispatch.c */

/* Confines the supervisor. Without namespaces this comes before init is forked. */
int broker_confine(struct run *run, sbx_error **err);
/* These are members of struct backend_ops. */
int broker_watch_host(const struct run *run);
void broker_end_command(struct run *run, int64_t serial);
void broker_stop(struct run *run);
bool broker_clear_away(struct run *run);
int broker_act(struct notification *notif);
/* The BROKER_* abilities, tried on a call whose arguments are a descriptor, anything, a pointer. */
int64_t broker_probe(struct notification *notif);

/* caller.c. The first three give a descriptor that the notification holds, or -1 with errno set. */

int caller_open(struct notification *notif, const char *name, int flags);
/* An O_PATH descriptor for one of the caller's, or for AT_FDCWD. */
int caller_file(struct notification *notif, int number);
/* The caller's own open file. */
int caller_take(struct notification *notif, int number);
/* As task_number(), for the caller. */
int64_t caller_number(const struct notification *notif, const char *file, const char *label,
		      int base);
pid_t caller_process(const struct notification *notif);
/* Gives the broker the caller's umask. */
int caller_lend_umask(struct notification *notif);
/* Whether the caller's status is cached, which means that it is traced and has no other threads. */
bool caller_is_known(const struct notification *notif);
/* Before caller_give(), for a file that was opened for reading. */
void caller_count_read(struct notification *notif);
void caller_forget(const struct run *run);
int caller_write(struct notification *notif, uint64_t address, const void *bytes, size_t length);
/* Installs a copy of fd in the caller, and makes its number the call's result. */
int caller_give(struct notification *notif, int fd, bool close_on_exec);
/* Puts it in the place of the caller's descriptor with that number, as dup2() would. */
int caller_replace(struct notification *notif, int fd, int number, bool close_on_exec);
/* At each call: lets the broker leave its processor once a series of new files is over. */
void caller_review_affinity(const struct notification *notif);
void caller_signal(const struct notification *notif, int number);

/* walk.c */

struct place {
	int dir; /* O_PATH, as is fd; -1 if a descriptor led here */
	int fd;	 /* -1 if there is nothing of that name */
	char name[NAME_MAX + 2];
	bool slash;	   /* the path ended in a slash, and so does name */
	bool by_proc;	   /* a link in /proc was followed */
	bool was_writable; /* the last such link was a descriptor that is open for writing */
	bool was_readable; /* likewise */
	bool detached;	   /* the file's mount is not in the sandbox, so path says nothing of it */
	bool unlinked;	   /* a descriptor led here, and the name that it was opened by is gone */
	bool rerooted;	   /* RESOLVE_IN_ROOT has changed where the path leads */
	bool by_host;	   /* fd is on the host's mount, so only the broker can act on it */
	bool is_draft;	   /* see file_grant.c */
	struct stat st;
	char path[PATH_MAX]; /* canonical, or not absolute for the likes of a pipe */
};

enum ending {
	END_NAME, /* the call acts on a name in a folder */
	END_LINK, /* on a file, which may be a link */
	END_FOLLOW
};

bool same_file(const struct stat *a, const struct stat *b);
bool is_file(struct file_id id, const struct stat *st);
/* Follows a path as the caller would. The notification holds the descriptors that result. */
int walk_from(struct notification *notif, int folder, const char *path, enum ending ending,
	      struct place *place);
/* The same from one of the caller's descriptors. */
int walk(struct notification *notif, int from, const char *path, enum ending ending,
	 struct place *place);
/* The same for the call's first or second path, under its RESOLVE flags. */
int walk_arg(struct notification *notif, bool second, enum ending ending, struct place *place);
/* These two give ENOENT if nothing is there. The first follows the call's first path. */
int walk_existing(struct notification *notif, enum ending ending, struct place *place);
/* For an absolute path that the call has not named, so that a failure is no denial. */
int walk_quietly(struct notification *notif, const char *path, enum ending ending,
		 struct place *place);
/* Closes what the notification has come to hold since its held_count had that value. */
void walk_release(struct notification *notif, size_t held_count);
/* After a folder may have been moved or removed. */
void walk_forget(const struct run *run);
/* lstat() of a canonical path in the sandbox. */
int walk_look(const struct notification *notif, const char *path, struct stat *st);
/* Whether the kernel would distrust this file, as another user's in a folder such as /tmp. */
bool walk_is_planted(const struct place *place);

/* cache.c */

/* For a link that a walk has met. True if the link's name has to be looked up again. */
bool cache_unshare(struct notification *notif, const struct place *place, bool last,
		   enum ending ending);
/* Before a rename. What leaves the caches has to be files, and not links to the host's. */
int cache_release(struct notification *notif, struct place *from, const struct place *to);
/*
 * Before a removal. A program that empties a folder opens it, and a link may have led to the
 * host's. This moves a place in such a folder to the same name in the workspace's caches.
 */
int cache_redirect(struct notification *notif, struct place *place);

/* spelling.c */

/* Gives a canonical path the letter case of the rules, where that names the same files. */
void spelling_match_rules(const struct notification *notif, char *path);
/* Whether the folder that holds a canonical path takes names in any letter case. */
bool spelling_is_loose(const struct notification *notif, const char *path);

/* permit.c */

/* The devices /dev/tty and /dev/ptmx. */
#define OWN_TERMINAL makedev(5, 0)
#define PTY_MAKER makedev(5, 2)

/* Only permit() makes a refusal the call's, for the observer to report. */
bool is_permitted(const struct notification *notif, enum act act, const struct place *place);
int permit(struct notification *notif, enum act act, const struct place *place);
/* Whether the host gave the command a descriptor for reading, or for writing, that file. */
bool is_given(const struct run *run, enum act act, const struct place *place);
/* Whether a redacted copy may be read in the place of a file that may not. */
bool permit_copy(const struct notification *notif, const struct place *place);
/* For a folder, whose files get new names along with it. */
int permit_folder_move(struct notification *notif, const struct place *from,
		       const struct place *to);
/* For taking a name away, and for putting a file of that type there. */
int permit_leaving(struct notification *notif, const struct place *place);
int permit_arriving(struct notification *notif, const struct place *place, mode_t type);
/* For a refusal that the observer would miss, since it judges only where a path ends. */
int refuse_and_report(struct notification *notif, sbx_op op, const char *path, const char *rule,
		      const char *grant);

/* record.c. These come between permit() and a change, which is refused if they fail. */

bool record_is_on(const struct run *run);
/* A name is about to be made, removed, or given to another file. */
int record_name(struct notification *notif, const struct place *place);
/* With the outcome of that change, which it passes on. */
int record_outcome(struct notification *notif, const struct place *place, int error);
/* A file is about to change, under each of its names. act is ACT_WRITE or ACT_METADATA. */
int record_file(struct notification *notif, enum act act, const struct place *place);
/* An exchange takes a call for each direction. */
int record_rename(struct notification *notif, const struct place *from, const struct place *to,
		  bool swaps);

/* links.c */

#define WHOLE_FILE INT64_MAX

/*
 * Comes between permit() and a change. If the file has a name that the command may not write, this
 * replaces the file by a copy of at most so many bytes, and moves place to the copy. It also
 * records the change.
 */
int links_separate(struct notification *notif, enum act act, struct place *place, off_t most);
/* Under an overlay, before a file gains or loses a name: keeps all its names one file. */
int links_copy_up(struct notification *notif, struct place *place);
/* The names of a file that the command may write. */
void links_find_names(struct notification *notif, const struct place *place, struct strv *names);
/* Whether a call that sets the mode or owner that the file has already is best left out. */
bool links_may_skip(const struct notification *notif, const struct place *place);
/* A file that a `write` rule names is written in place, so no linked file may be put there. */
int links_permit_move(const struct notification *notif, const struct place *from,
		      const struct place *to);
void links_track_leaving(const struct run *run, const struct place *place);
void links_track_link(struct notification *notif, const struct place *from, const struct place *to);
void links_track_rename(struct notification *notif, const struct place *from,
			const struct place *to);

/* copy.c. These give ESTALE if the place's name has come to mean another file. */

int copy_over(const struct notification *notif, const struct place *from, const struct place *place,
	      off_t most);
/* Makes the place a name of the file fd. */
int copy_put(const struct run *run, int fd, const struct place *place);

/* Takes two open files. */
int copy_attributes(int from, int to);

/* copy_up.c */

/* After a permitted rename has given EXDEV: lets an overlay move the folders, or gives EXDEV. */
int copy_up_folders(struct notification *notif, const struct place *from, const struct place *to,
		    bool swaps);
/* After a call has given EOVERFLOW. */
void copy_up_explain(struct notification *notif);

/* own.c */

bool id_set_add(struct id_set *set, uint64_t id);
uint64_t *id_set_find(const struct id_set *set, uint64_t id);
bool own_add(const struct run *run, enum own_kind kind, uint64_t id);
bool own_has(const struct run *run, enum own_kind kind, uint64_t id);
void own_forget(const struct run *run, enum own_kind kind, uint64_t id);
/* For socket files and ptys, whose inodes are used again. Takes an O_PATH descriptor, or -1. */
bool own_hold(const struct run *run, int fd);
bool own_holds(const struct run *run, const struct stat *st);

/* tmp.c */

/* Before a call that may put a file at a place, and after that call. */
int tmp_expect(const struct run *run, const struct place *place);
void tmp_finish(const struct run *run, bool made);
bool shm_is_own(const struct run *run, enum act act, const struct place *place);
/* After anything is created. fd is the file if it is open, or -1. */
void shm_track(const struct notification *notif, const struct place *place, int fd);
void shm_clear(const struct run *run);

/* mount_id.c. In doubt these say yes. */

/* Whether a file lies on the mount of a denied path, whatever that path is called by now. */
bool mount_is_closed(const struct notification *notif, int fd);
/* Whether a file lies on another mount than the one at the path that the kernel gives for it. */
bool mount_is_detached(const struct notification *notif, int fd, const char *path);

/* procfs.c */

bool procfs_holds(const struct place *place);
/* For a canonical path of a file in a procfs. */
bool procfs_may_be_ours(const struct notification *notif, const char *path);
bool procfs_depends_on_opener(const struct notification *notif, const char *path);
/* Opens such a canonical path as the command would, and gives the caller the descriptor. */
int procfs_open(struct notification *notif, const char *path, int flags);

/* mover.c */

/* A rename between two folders, or if from_name is NULL, a link to the file from. */
struct move {
	int from, to;
	const char *from_name, *to_name;
	unsigned int flags;
};

bool mover_start(const struct run *run);
int mover_move(const struct run *run, struct move move);
/* Links a file into a folder and renames it as move says. If old is set, only over that file. */
int mover_put(const struct run *run, int file, int folder, struct move move,
	      const struct stat *old);
/* A name that no other file has and no program runs, into NAME_MAX bytes. */
void mover_make_name(const struct run *run, char *name);
void mover_stop(const struct run *run);

/* crossing.c. The first three give EXDEV where the host does not have the sandbox's very file. */

/* Repeats a permitted move that gave EXDEV. */
int crossing_move(struct notification *notif, const struct place *from, const struct place *to,
		  struct move move);
/* A file at its path, and a place's folder, on the host's mount. The notification holds them. */
int crossing_find_file(struct notification *notif, int fd, const char *path, int *found);
int crossing_find_folder(struct notification *notif, const struct place *place, int *folder);
bool mount_is_writable(int fd);
void crossed_track_rename(const struct run *run, const char *from, const char *to, bool swaps);
/* Points an O_PATH descriptor of a file that has changed mounts at the mount where it lies now. */
void crossed_follow(const struct notification *notif, int fd);

/* file_grant.c */

/* Ends each walk: moves the place to a draft, or to a granted file that has lost its mount. */
int file_grant_reach(const struct notification *notif, struct place *place);
/* Whether a place is a regular file, or missing, and writable by a grant on that name alone. */
bool file_grant_holds(const struct notification *notif, const struct place *place);
int file_grant_remove(struct notification *notif, const struct place *place);
/* Whether a rename would replace a writable file in a folder that is not, and that rename. */
bool file_grant_is_saved(const struct notification *notif, const struct place *from,
			 const struct place *to);
int file_grant_save(struct notification *notif, const struct place *from, const struct place *to);
/* For a new file that permit() has refused. True if this has set the call's answer. */
bool drafts_take_open(struct notification *notif, const struct place *place, int flags,
		      int *answer);
int drafts_remove(struct run *run, const struct place *place);
void warn_of_loss(struct run *run, int64_t serial, const char *path, const char *reason);
/* Reports the drafts that are left. */
/* Those of one command, or with 0 all. */
void drafts_end(struct run *run, int64_t serial);

/* wait.c */

typedef int wait_step(struct notification *notif, void *job);

/*
 * For a step that may block. If the step gives EINTR, a new process repeats it and answers. That
 * process has only the descriptors that the notification holds. sock is the one it waits on, or -1.
 */
int wait_for(struct notification *notif, wait_step *step, void *job, int sock);
/* The same, but the broker never makes the step itself. Sets the process that made it last. */
int wait_apart(struct notification *notif, wait_step *step, void *job, int sock, pid_t *maker);
/* close(), for what may be the last copy of a socket that lingers. */
void wait_close(const struct run *run, int fd);
/* Reaps a child, whose exit status is an answer. */
int wait_answer(pid_t child);
/* A stop does not wake a caller. The callers that the function interrupts are told to restart. */
void wait_interrupt(const struct run *run, bool (*interrupt)(pid_t caller, pid_t context),
		    pid_t context);
/* Ends every call that still waits. */
void wait_stop(const struct run *run);

/* How a waiting call has to end because one of those signals is pending, or 0. */
int wait_interruption(const struct notification *notif, uint64_t signals, int *ticks);

/* ask.c */

/* For each place that one of the call's own arguments leads to. */
int ask_track_place(struct notification *notif, const struct place *place);
/* As notif_attempt(), for a refusal at that path, about which the host may be asked. */
bool ask_attempt(struct notification *notif, const char *path, struct attempt *attempt);
/* Whether a refusal of that act would wait. For ACT_MKDIR the place is the folder to make it in. */
bool ask_would_wait(struct notification *notif, enum act act, const struct place *place);
/* After a call has been judged. Gives ANSWER_GIVEN if it is to wait, and otherwise its answer. */
int ask_hold(struct notification *notif, const struct seccomp_notif *request, int answer);
/* These are for struct backend_ops. ask_look() ends the calls whose callers are to end. */
int ask_resume_asker(struct run *run, const struct question *question,
		     const struct widening *answer, sbx_error **err);
void ask_resume(struct run *run, int64_t question);
int64_t ask_look_due(const struct run *run);
void ask_look(struct run *run);

/* missed.c */

void missed_wake(const struct notification *notif);
void missed_prevent(const struct notification *notif, int answer);
void missed_track(const struct notification *notif, int answer);
/* True if the call was done before, and then this sets the notification's value. */
bool missed_recall(struct notification *notif);

/* open.c */

/* Gives an openat2() the arguments of openat(), and then its RESOLVE flags. */
int openat2_unpack(struct notification *notif);
/* The action for landlock_restrict_self(2). */
int openat2_track_landlock(const struct run *run);

/* The actions, each in the file that its name starts with. */

typedef int broker_action(struct notification *notif);

broker_action open_file, open_pty_peer, caller_change_umask;
broker_action names_create, names_remove, names_rename, names_link, query_access, query_entry;
broker_action metadata_size, metadata_mode, metadata_owner, metadata_times, metadata_attribute,
	metadata_flags;
broker_action ipc_get, ipc_use, process_adjust, process_join, process_signal;
void ipc_clear(const struct run *run);
bool process_is_inside(const struct run *run, pid_t pid);
