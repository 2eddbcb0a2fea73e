/*
 * The broker: the supervisor, acting for the command where the kernel cannot hold it to the policy.
 * calls.c says which calls come here. Three rules make it safe:
 *
 * 1. What lies in the caller's memory is copied once, and only the copy is judged and used.
 * 2. A path is turned into descriptors once, and only those are judged and used.
 * 3. ANSWER_CONTINUE is given on the registers alone, or where the kernel by itself would refuse
 *    every forbidden argument.
 *
 * It has one thread and performs every rename, so nothing moves between a judgement and its use.
 * Unless noted, a function that returns int gives 0 or an errno value.
 */
#ifndef HELPER_LINUX_BROKER_BROKER_H
#define HELPER_LINUX_BROKER_BROKER_H

#include <sys/socket.h>
#include <sys/un.h>

#include "denial/address.h"
#include "helper/linux/trap.h"

/* broker.c */

/* Confines the supervisor. Without namespaces this comes before init is forked. */
int broker_confine(struct run *run, sbx_error **err);
int broker_act(struct trap *trap);
/* The BROKER_* abilities, tried on a call whose arguments are a descriptor, anything, a pointer. */
int64_t broker_rehearse(struct trap *trap);

/* The answer for a system call of our own that has just returned this. */
int outcome(long result);

/* caller.c. These give a descriptor that the trap holds, or -1 with errno set. */

int caller_open(struct trap *trap, const char *name, int flags);
/* An O_PATH descriptor for one of the caller's, or for AT_FDCWD. */
int caller_file(struct trap *trap, int number);
/* The caller's own open file. */
int caller_take(struct trap *trap, int number);

/* A number from one of its files in /proc; of several on a line, the last. -1 if there is none. */
int64_t caller_number(const struct trap *trap, const char *file, const char *label, int base);
pid_t caller_process(const struct trap *trap);
int caller_lend_umask(const struct trap *trap);
int caller_write(struct trap *trap, uint64_t address, const void *bytes, size_t length);
/* Installs a copy of fd in the caller, and makes its number the call's result. */
int caller_give(struct trap *trap, int fd, bool close_on_exec);
void caller_signal(const struct trap *trap, int number);

/* walk.c */

struct place {
	int dir; /* O_PATH, as is fd; -1 if a descriptor led here */
	int fd;	 /* -1 if there is nothing of that name */
	char name[NAME_MAX + 2];
	bool slash;   /* the path ended in one, and so does name */
	bool by_proc; /* a link in /proc was followed */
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
int walk_from(struct trap *trap, int folder, const char *path, enum ending ending,
	      struct place *place);
/* The same from one of the caller's descriptors. */
int walk(struct trap *trap, int from, const char *path, enum ending ending, struct place *place);
/* The same for the call's first or second path. */
int walk_arg(struct trap *trap, bool second, enum ending ending, struct place *place);
/* lstat() of a canonical path in the sandbox. */
int walk_look(const struct trap *trap, const char *path, struct stat *st);
bool same_file(const struct stat *a, const struct stat *b);
/* Whether the kernel would distrust this file, as another user's in a folder such as /tmp. */
bool walk_is_planted(const struct place *place);

/* spelling.c */

/* Gives a canonical path the letter case of the rules, where that names the same files. */
void spelling_settle(const struct trap *trap, char *path);

/* permit.c */

/* The devices /dev/tty and /dev/ptmx. */
#define OWN_TERMINAL makedev(5, 0)
#define PTY_MAKER makedev(5, 2)

int permit(struct trap *trap, enum act act, const struct place *place);
/* For taking a name away, and for putting a file of that type there. */
int permit_leaving(struct trap *trap, const struct place *place);
int permit_arriving(struct trap *trap, const struct place *place, mode_t type);

/* own.c: what the command has made, among things that it shares with the host. */

enum own_kind {
	OWN_SHM_FILE, /* by inode, which tmpfs does not use twice */
	OWN_SOCKET,   /* by cookie */
	OWN_SEGMENT,
	OWN_SEMAPHORES,
	OWN_QUEUE,
};

bool own_add(enum own_kind kind, uint64_t id);
bool own_has(enum own_kind kind, uint64_t id);
void own_forget(enum own_kind kind, uint64_t id);
void own_each(void (*visit)(enum own_kind kind, uint64_t id));
/* For socket files and ptys, whose inodes are used again. Takes an O_PATH descriptor, or -1. */
bool own_hold(int fd);
bool own_holds(const struct stat *st);

/* shm.c: /dev/shm, without namespaces. */

bool shm_is_own(enum act act, const struct place *place);
/* After anything is created. fd is the file if it is open, or -1. */
void shm_note(const struct trap *trap, const struct place *place, int fd);
bool shm_in_use(void);
void shm_clear(void);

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

/* wait.c */

/*
 * For a step that may block. If it gives EINTR, a process of its own repeats it and answers. That
 * process has only the descriptors that the trap holds. sock is the one that it waits on, or -1.
 */
int wait_for(struct trap *trap, int (*step)(struct trap *trap, void *job), void *job, int sock);
/* close(), for what may be the last copy of a socket that lingers. */
void wait_close(int fd);
/* Ends every call that still waits. */
void wait_stop(void);

/* missed.c */

void missed_prevent(const struct trap *trap, int answer);
void missed_note(const struct trap *trap, int answer);
/* True if the call was done before, and then it sets the trap's value. */
bool missed_recall(struct trap *trap);

/* aim.c */

struct sock {
	int fd, domain, type;
};

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		struct sockaddr_un local;
		char bytes[sizeof(struct sockaddr_storage) + 1]; /* always terminated */
	};
	socklen_t length;
};

int sock_take(struct trap *trap, struct sock *sock);
int address_read(const struct trap *trap, uint64_t where, uint64_t length, struct address *address);
/* The path in a unix address, or NULL. */
const char *address_path(const struct address *address);
/* Judges a destination, and rewrites it so that it can mean nothing else. */
int aim(struct trap *trap, const struct sock *sock, struct address *address);

/* abstract.c */

/* Only a name that a socket gets later is its own: an accepted one shows its listener's. */
bool abstract_is_unnamed(const struct sock *sock);
/* Notes the name that such a socket has now, if any. */
bool abstract_note(const struct sock *sock);
bool abstract_is_own(const struct sock *sock, const struct address *address);

/* loopback.c: a private one, made out of the host's. */

bool loopback_can_tell(void);
/* Ties a socket to the loopback interface. Only a capability can undo that. */
bool loopback_tie(int fd);
bool loopback_governs(const struct trap *trap, const struct sock *sock);
int loopback_note(const struct sock *sock);
int loopback_permit(const struct sock *sock, const struct address *address, bool binds);
bool loopback_is_own(const struct endpoint *endpoint);

/* spare.c: where the caller's sockets cannot be copied, we make them and keep a copy. */

bool spare_keep(int fd);
/* As caller_take(). */
int spare_take(struct trap *trap, int number);
void spare_release(int fd);
/* Closes the copies that the command has closed. */
void spare_sweep(void);

/* The actions, by file. */

int open_file(struct trap *trap);
int open_pty_peer(struct trap *trap);

int names_create(struct trap *trap);
int names_remove(struct trap *trap);
int names_rename(struct trap *trap);
int names_link(struct trap *trap);

int metadata_size(struct trap *trap);
int metadata_mode(struct trap *trap);
int metadata_owner(struct trap *trap);
int metadata_times(struct trap *trap);
int metadata_attribute(struct trap *trap);
int metadata_flags(struct trap *trap);

int socket_make(struct trap *trap);
int socket_make_pair(struct trap *trap);
int socket_listen(struct trap *trap);
int socket_connect(struct trap *trap);
int bind_socket(struct trap *trap);
int send_message(struct trap *trap);

int ipc_get(struct trap *trap);
int ipc_use(struct trap *trap);
void ipc_clear(void);

bool process_is_inside(pid_t pid);
int process_adjust(struct trap *trap);
int process_join(struct trap *trap);
int process_signal(struct trap *trap);

#endif
