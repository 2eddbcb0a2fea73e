/*
 * The broker: the supervisor, acting for the command where the kernel cannot hold it to the policy.
 * calls.c says which calls come here. Three rules make it safe:
 *
 * 1. What lies in the caller's memory is copied once, and only the copy is judged and used.
 * 2. A path is turned into descriptors once, and only those are judged and used.
 * 3. ANSWER_CONTINUE is given on the registers alone, or where the kernel by itself would refuse
 *    every forbidden argument, or where nothing can change the argument that was judged.
 *
 * It has one thread and performs every rename, so nothing moves between a judgement and its use.
 * Unless noted, a function that returns int gives 0 or an errno value.
 */
#ifndef BACKEND_LINUX_BROKER_BROKER_H
#define BACKEND_LINUX_BROKER_BROKER_H

#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "backend/linux/observe/observe.h"
#include "events/address.h"

/* broker.c */

/* Confines the supervisor. Without namespaces this comes before init is forked. */
int broker_confine(struct run *run, sbx_error **err);
/* These three are members of struct backend_ops. */
int broker_watch_host(const struct run *run);
void broker_stop(struct run *run);
bool broker_clear_away(struct run *run);
int broker_act(struct notification *notif);
/* The BROKER_* abilities, tried on a call whose arguments are a descriptor, anything, a pointer. */
int64_t broker_probe(struct notification *notif);

/* The answer for a system call of our own that has just returned this. */
int outcome(long result);

/* caller.c. These give a descriptor that the trap holds, or -1 with errno set. */

int caller_open(struct notification *notif, const char *name, int flags);
/* An O_PATH descriptor for one of the caller's, or for AT_FDCWD. */
int caller_file(struct notification *notif, int number);
/* Either kind of descriptor, for one that is only to start a relative path from. */
int caller_folder(struct notification *notif, int number);
/* The caller's own open file. */
int caller_take(struct notification *notif, int number);

/* A number from one of its files in /proc; of several on a line, the last. -1 if there is none. */
int64_t caller_number(const struct notification *notif, const char *file, const char *label,
		      int base);
pid_t caller_process(const struct notification *notif);
int caller_lend_umask(struct notification *notif);
/* Whether its status is kept, which means that it is traced and has no other threads. */
bool caller_is_known(const struct notification *notif);
/* Drops what was kept of the last caller's status. The second is the action for umask(2). */
void caller_forget(void);
int caller_change_umask(struct notification *notif);
int caller_write(struct notification *notif, uint64_t address, const void *bytes, size_t length);
/* Installs a copy of fd in the caller, and makes its number the call's result. */
int caller_give(struct notification *notif, int fd, bool close_on_exec);
void caller_signal(const struct notification *notif, int number);

/* affinity.c */

/*
 * For a caller that is still in its call, and has no other thread that could notice. If this
 * succeeds, the caller has to be given theirs back before the answer.
 */
bool affinity_hold(pid_t caller, cpu_set_t *theirs);
/* At each call: lets the broker move again once the run of files is over. */
void affinity_review(pid_t caller);

/* walk.c */

struct place {
	int dir; /* O_PATH, as is fd; -1 if a descriptor led here */
	int fd;	 /* -1 if there is nothing of that name */
	char name[NAME_MAX + 2];
	bool slash;	   /* the path ended in one, and so does name */
	bool by_proc;	   /* a link in /proc was followed */
	bool was_writable; /* and the last one was a descriptor that is open for writing */
	bool detached;	   /* its mount is not in the sandbox, so path says nothing of it */
	bool unlinked;	   /* a descriptor led here, and the name that it was opened by is gone */
	bool rerooted;	   /* RESOLVE_IN_ROOT has changed where the path leads */
	bool by_host;	   /* fd is on the host's mount, so only the broker can act on it */
	bool is_draft;	   /* see drafts.c */
	struct stat st;
	char path[PATH_MAX]; /* canonical, or not absolute for the likes of a pipe */
};

enum ending {
	END_NAME, /* the call acts on a name in a folder */
	END_LINK, /* on a file, which may be a link */
	END_FOLLOW
};

struct link {
	char text[32];
};

/* A path that leads to exactly this descriptor's file. */
struct link link_to(int fd);
/* Follows a path as the caller would. The trap holds the descriptors that result. */
int walk_from(struct notification *notif, int folder, const char *path, enum ending ending,
	      struct place *place);
/* The same from one of the caller's descriptors. */
int walk(struct notification *notif, int from, const char *path, enum ending ending,
	 struct place *place);
/* The same for the call's first or second path, under its RESOLVE flags. */
int walk_arg(struct notification *notif, bool second, enum ending ending, struct place *place);
/* After a folder may have been moved or removed. */
void walk_forget(void);
/* lstat() of a canonical path in the sandbox. */
int walk_look(const struct notification *notif, const char *path, struct stat *st);
bool same_file(const struct stat *a, const struct stat *b);
/* Whether the kernel would distrust this file, as another user's in a folder such as /tmp. */
bool walk_is_planted(const struct place *place);

/* cache.c */

/* For a link that a walk has met. True if its name has to be looked up again. */
bool cache_unshare(struct notification *notif, const struct place *place, bool last,
		   enum ending ending);
/* Before a rename. What leaves the caches has to be files, and not links to the host's. */
int cache_release(struct notification *notif, struct place *from, const struct place *to);
/*
 * A program that removes a tree opens its folders, which a link may have made the host's. For a
 * name in such a folder, this gives its path in the workspace's caches, into PATH_MAX bytes.
 */
bool cache_stand_in(struct notification *notif, const struct place *place, char *path);

/* spelling.c */

/* Gives a canonical path the letter case of the rules, where that names the same files. */
void spelling_settle(const struct notification *notif, char *path);
/* Whether the folder that holds a canonical path takes names in any letter case. */
bool spelling_is_loose(const struct notification *notif, const char *path);

/* permit.c */

/* The devices /dev/tty and /dev/ptmx. */
#define OWN_TERMINAL makedev(5, 0)
#define PTY_MAKER makedev(5, 2)

int permit(struct notification *notif, enum act act, const struct place *place);
/* Whether a redacted copy may be read in the place of a file that may not. */
bool permit_copy(const struct notification *notif, const struct place *place);
/* For going through the symbolic link at a canonical path. */
int permit_following(struct notification *notif, const char *path);
/* For a folder, whose files get new names along with it. */
int permit_folder_move(struct notification *notif, const struct place *from,
		       const struct place *to);
/* For taking a name away, and for putting a file of that type there. */
int permit_leaving(struct notification *notif, const struct place *place);
int permit_arriving(struct notification *notif, const struct place *place, mode_t type);
/* For a refusal that the observer would miss, since it judges only where a path ends. */
int refuse_and_report(struct notification *notif, sbx_op op, const char *path, const char *grant);

/* links.c */

#define WHOLE_FILE INT64_MAX

/*
 * Comes between permit() and a change. If the file has a name that the command may not write, this
 * replaces it by a copy of at most so many bytes, and moves place to the copy.
 */
int links_separate(struct notification *notif, enum act act, struct place *place, off_t most);
/* Whether a call that sets the mode or owner that the file has already is best left out. */
bool links_may_skip(const struct notification *notif, const struct place *place);
/* A file that a `write` rule names is written in place, so no linked one may be put there. */
int links_permit_move(const struct notification *notif, const struct place *from,
		      const struct place *to);
void links_track_leaving(const struct place *place);
void links_track_link(struct notification *notif, const struct place *from, const struct place *to);
void links_track_rename(struct notification *notif, const struct place *from,
			const struct place *to);

/* copy.c. These give ESTALE if the name has come to mean another file. */

int copy_replace(const struct notification *notif, const struct place *place, off_t most);
/* The same with a copy of another file. */
int copy_over(const struct notification *notif, const struct place *from, const struct place *place,
	      off_t most);
/* Makes the name one of that file's. */
int copy_put(int fd, const struct place *place);
/* A name that no other file has and no program runs, into NAME_MAX bytes. */
void copy_name_draft(char *name);

/* own.c: what the command has made, among things that it shares with the host. */

enum own_kind {
	OWN_SHM_FILE,	  /* by inode, which tmpfs does not use twice */
	OWN_SOCKET,	  /* by cookie */
	OWN_SHARED_TABLE, /* a process that has shared its descriptors with a child */
	OWN_SEGMENT,
	OWN_SEMAPHORES,
	OWN_QUEUE,
};

bool own_add(const struct run *run, enum own_kind kind, uint64_t id);
bool own_has(enum own_kind kind, uint64_t id);
void own_forget(const struct run *run, enum own_kind kind, uint64_t id);
void own_each(const struct run *run,
	      void (*visit)(const struct run *run, enum own_kind kind, uint64_t id));
/* For socket files and ptys, whose inodes are used again. Takes an O_PATH descriptor, or -1. */
bool own_hold(int fd);
bool own_holds(const struct stat *st);

/* shm.c: /dev/shm, without namespaces. */

bool shm_is_own(enum act act, const struct place *place);
/* After anything is created. fd is the file if it is open, or -1. */
void shm_track(const struct notification *notif, const struct place *place, int fd);
bool shm_in_use(void);
void shm_clear(const struct run *run);

/* tmp.c */

/* Before a call that may put a file at a place, and after that call. */
int tmp_expect(struct notification *notif, const struct place *place);
void tmp_settle(struct notification *notif, bool made);

/* mount_id.c. In doubt these say yes. */

/* Whether a file lies on the mount of a denied path, whatever that is called by now. */
bool mount_is_closed(const struct notification *notif, int fd);
/* Whether a file lies on another mount than the one at the path that the kernel gives for it. */
bool mount_is_detached(const struct notification *notif, int fd, const char *path);

/* procfs.c */

bool procfs_depends_on_opener(const struct notification *notif, const char *path);
/* Opens such a canonical path as the command would, and gives the caller the descriptor. */
int procfs_open(struct notification *notif, const char *path, int flags);

/* mover.c */

struct move {
	bool links;
	int from, to; /* folders; for a link, from is the file */
	unsigned int flags;
	char from_name[NAME_MAX + 2], to_name[NAME_MAX + 2];
};

bool mover_start(void);
int mover_move(const struct move *move);
void mover_stop(void);

/* crossing.c. These give EXDEV where the host does not have the sandbox's very file. */

/* Repeats a permitted move that gave EXDEV. */
int crossing_move(struct notification *notif, const struct place *from, const struct place *to,
		  struct move move);
/* A file at its path, and the folder of a place, on the host's mount. The trap holds them. */
int crossing_find_file(struct notification *notif, int fd, const char *path, int *found);
int crossing_find_folder(struct notification *notif, const struct place *place, int *folder);
/* Whether a file's mount is. */
bool crossing_is_writable(int fd);
/* Links a file that has no name into a folder on its own mount, and renames it from there. */
int crossing_name(int file, int folder, const struct move *last);

/* crossed.c */

void crossed_track(const char *path);
void crossed_track_rename(const char *from, const char *to, bool swaps);
/* Points an O_PATH descriptor of a file that has crossed at the mount where that lies now. */
void crossed_follow(const struct notification *notif, int fd);

/* file_grant.c */

/* Ends each walk: moves the place to a draft, or to a granted file that has lost its mount. */
int file_grant_reach(const struct notification *notif, struct place *place);
/* Whether a rename would replace a writable file in a folder that is not, and that rename. */
bool file_grant_is_saved(const struct notification *notif, const struct place *from,
			 const struct place *to);
int file_grant_save(struct notification *notif, const struct place *from, const struct place *to);

/* drafts.c */

/* For a new file that permit() has refused. True if it has dealt with the call. */
bool drafts_take_open(struct notification *notif, const struct place *place, int flags, mode_t mode,
		      int *answer);
int drafts_reach(struct place *place);
/* For a place that is a draft: once it has been renamed, and to remove it. */
void drafts_forget(const struct place *place);
void drafts_remove(const struct place *place);
/* Reports those that are left. */
void drafts_end(void);

/* wait.c */

/*
 * For a step that may block. If it gives EINTR, a process of its own repeats it and answers. That
 * process has only the descriptors that the trap holds. sock is the one that it waits on, or -1.
 */
int wait_for(struct notification *notif, int (*step)(struct notification *notif, void *job),
	     void *job, int sock);
/* The same, but the step is never ours to make. Sets the process that made it last, or 0. */
int wait_apart(struct notification *notif, int (*step)(struct notification *notif, void *job),
	       void *job, int sock, pid_t *maker);
/* close(), for what may be the last copy of a socket that lingers. */
void wait_close(int fd);
/* A stop does not wake a caller. Those that the function interrupts are told to restart. */
void wait_interrupt(bool (*interrupt)(pid_t caller, pid_t context), pid_t context);
/* Ends every call that still waits. */
void wait_stop(void);

/* missed.c */

void missed_wake(const struct notification *notif);
void missed_prevent(const struct notification *notif, int answer);
void missed_track(const struct notification *notif, int answer);
/* True if the call was done before, and then it sets the trap's value. */
bool missed_recall(struct notification *notif);

/* The actions, by file. */

int open_file(struct notification *notif);
int open_pty_peer(struct notification *notif);

int names_create(struct notification *notif);
int names_remove(struct notification *notif);
int names_rename(struct notification *notif);
int names_link(struct notification *notif);

/* Holds until the broker's next call that is not for a mode, an owner or times. -1 ends it. */
void metadata_track_created(int fd);
int metadata_size(struct notification *notif);
int metadata_mode(struct notification *notif);
int metadata_owner(struct notification *notif);
int metadata_times(struct notification *notif);
int metadata_attribute(struct notification *notif);
int metadata_flags(struct notification *notif);

int query_access(struct notification *notif);
int query_entry(struct notification *notif);

int ipc_get(struct notification *notif);
int ipc_use(struct notification *notif);
void ipc_clear(const struct run *run);

bool process_is_inside(const struct run *run, pid_t pid);
int process_adjust(struct notification *notif);
int process_join(struct notification *notif);
int process_signal(struct notification *notif);

#endif
