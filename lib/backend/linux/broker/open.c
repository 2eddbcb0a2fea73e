/*
 * Opening a file for the caller. The flags of openat2() lie in memory that the caller can change,
 * so the kernel never gets that call: the broker opens the file, or the caller makes an openat().
 */
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/broker/git/git.h"
#include "backend/linux/i386.h"
#include "backend/linux/mounts/mounts.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"

/* Not O_ACCMODE, which in musl has O_PATH too. */
#define ACCESS_BITS (O_WRONLY | O_RDWR)

/* A terminal must not become the broker's. */
#define OUR_FLAGS (O_NOCTTY | O_CLOEXEC)

enum {
	MOST_HOW = 4096,
	I386_LARGEFILE = 0100000,
	KNOWN_RESOLVE = 0x3f /* up to RESOLVE_CACHED */
};

struct opening {
	int flags;
	struct place place;
};

static bool only_reads(int flags)
{
	return !(flags & (ACCESS_BITS | O_CREAT | O_TRUNC));
}

static bool track_pty(const struct run *run, int master)
{
	unsigned int number;
	char path[32];

	if (ioctl(master, TIOCGPTN, &number) < 0)
		return false;
	snprintf(path, sizeof(path), "/dev/pts/%u", number);
	broker_state(run)->has_pty = true;
	return own_hold(run, open(path, O_PATH | O_CLOEXEC));
}

static int reopen(struct notification *notif, void *job)
{
	const struct opening *o = job;
	int fd = notif_hold(notif, open(link_to(o->place.fd).text,
					(o->flags | OUR_FLAGS) & ~(O_CREAT | O_EXCL | O_NOFOLLOW)));

	if (fd < 0 || (o->place.st.st_rdev == PTY_MAKER && !notif->run->plan.access.namespaces &&
		       !track_pty(notif->run, fd)))
		return errno;
	return caller_give(notif, fd, o->flags & O_CLOEXEC);
}

/*
 * A file or folder keeps a reader waiting only for a lease, which O_NONBLOCK shows at once. That
 * saves setting a timer twice. Gives EWOULDBLOCK if the call has to wait after all.
 */
static int reopen_to_read(struct notification *notif, const struct opening *o)
{
	int *descriptors = &broker_state(notif->run)->descriptors;

	/* Finding this folder anew for each file is slow. */
	if (*descriptors <= 0 && (*descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC)) < 0)
		return errno;
	const int fd = notif_hold(notif, openat(*descriptors, path_last(link_to(o->place.fd).text),
						(o->flags | OUR_FLAGS | O_NONBLOCK) & ~O_NOFOLLOW));

	if (fd < 0 || (!(o->flags & O_NONBLOCK) && fcntl(fd, F_SETFL, o->flags & ~O_ASYNC) < 0))
		return errno == EINTR ? EWOULDBLOCK : errno;
	caller_count_read(notif);
	return caller_give(notif, fd, o->flags & O_CLOEXEC);
}

/* Puts the caller's terminal in the place of /dev/tty, which to us would mean our own. */
static int find_terminal(struct notification *notif, struct place *place)
{
	pid_t caller = (pid_t)notif->request.pid;
	struct process process;
	const dev_t device = proc_read(caller, &process) ? process.terminal : 0;
	char path[32];

	if (!device)
		return ENXIO;
	if (getsid(caller) == getsid(0))
		return 0;
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (walk(notif, fd, "", END_FOLLOW, place) == 0 && S_ISCHR(place->st.st_mode) &&
		    place->st.st_rdev == device)
			return 0;
	snprintf(path, sizeof(path), "/dev/pts/%u", minor(device));
	if (walk(notif, AT_FDCWD, path, END_LINK, place) != 0 || place->st.st_rdev != device)
		return ENXIO;
	return permit(notif, ACT_WRITE, place);
}

static int open_copy(struct notification *notif, const struct opening *o)
{
	int copy = notif_hold(notif, memfd_create("redacted", MFD_CLOEXEC));

	if (copy < 0 ||
	    !redacted_write(tree_find(&notif->run->tree, o->place.path), o->place.fd, copy))
		return errno;
	copy = notif_hold(notif, open(link_to(copy).text, O_RDONLY | O_CLOEXEC));
	return copy < 0 ? errno : caller_give(notif, copy, o->flags & O_CLOEXEC);
}

static int open_existing(struct notification *notif, struct opening *o)
{
	const int flags = o->flags, access = flags & ACCESS_BITS;
	const struct sandbox_plan *plan = &notif->run->plan;
	const mode_t mode = o->place.st.st_mode;
	const bool is_terminal = S_ISCHR(mode) && o->place.st.st_rdev == OWN_TERMINAL;
	const bool writes = access != O_RDONLY || (flags & O_TRUNC);
	int answer = 0;

	if ((flags & O_CREAT) && (flags & O_EXCL))
		return EEXIST;
	if ((flags & O_DIRECTORY) && !S_ISDIR(mode))
		return ENOTDIR;
	if (S_ISLNK(mode) || (S_ISDIR(mode) && !only_reads(flags)))
		return S_ISLNK(mode) ? ELOOP : EISDIR;
	if ((flags & O_CREAT) && walk_is_planted(&o->place))
		return EACCES;
	if (!writes && permit_copy(notif, &o->place))
		return open_copy(notif, o);
	if (access != O_WRONLY)
		TRY_ERRNO(permit(notif, ACT_READ, &o->place));
	if (writes) {
		TRY_ERRNO(permit(notif, ACT_WRITE, &o->place));
		TRY_ERRNO(links_separate(notif, ACT_WRITE, &o->place,
					 flags & O_TRUNC ? 0 : WHOLE_FILE));
		if (git_takes_open(notif, &o->place, flags, &answer))
			return answer;
	}
	/*
	 * Landlock lets the command itself write nothing but its devices and streams, and only its
	 * own call can take a terminal. In a live sandbox, Landlock has not seen the streams.
	 */
	if (S_ISCHR(mode) && access != O_RDONLY && plan->access.landlock_abi > 0 &&
	    !(plan_is_live(plan) && !is_terminal && is_given(notif->run, ACT_WRITE, &o->place)) &&
	    !nested_is_inner(notif->run) && (plan->access.namespaces || is_terminal))
		return ANSWER_CONTINUE;
	if (is_terminal)
		TRY_ERRNO(find_terminal(notif, &o->place));
	if (procfs_depends_on_opener(notif, o->place.path))
		return procfs_open(notif, o->place.path, flags);
	if (only_reads(flags) && (S_ISREG(mode) || S_ISDIR(mode)) &&
	    (answer = reopen_to_read(notif, o)) != EWOULDBLOCK)
		return answer;
	/* A named pipe waits for its other end, and a file for whoever has a lease on it. */
	return wait_for(notif, reopen, o, -1);
}

/* Makes the file that the place names, or for O_TMPFILE a file in the folder that it names. */
static int create(struct notification *notif, const struct opening *o)
{
	const struct place *place = &o->place;
	const bool is_named = place->fd < 0;
	struct stat *newest = &broker_state(notif->run)->newest;
	const bool is_granted = is_named && file_grant_holds(notif, place);
	int answer = permit(notif, is_granted ? ACT_WRITE : ACT_CREATE, place), fd;
	int folder = is_named ? place->dir : place->fd;

	if (answer) {
		if (is_named && !drafts_take_open(notif, place, o->flags, &answer) &&
		    !place->by_proc && !place->detached)
			observe_refusal(notif, ACT_CREATE, place->path);
		return answer;
	}
	TRY_ERRNO(is_named ? tmp_expect(notif->run, place) : 0);
	TRY_ERRNO(is_named ? record_name(notif, place) : 0);
	TRY_ERRNO(caller_lend_umask(notif));
	if (is_named && git_takes_open(notif, place, o->flags, &answer))
		return answer;
	TRY_ERRNO(is_granted ? crossing_find_folder(notif, place, &folder) : 0);
	fd = openat(folder, is_named ? place->name : ".",
		    o->flags | OUR_FLAGS | (is_named ? O_EXCL : 0), (mode_t)notif_arg(notif, 'm'));
	if (notif_hold(notif, fd) < 0)
		return errno;
	notif->created = true;
	shm_track(notif, place, fd);
	if (fstat(fd, newest) < 0)
		newest->st_mode = 0;
	return caller_give(notif, fd, o->flags & O_CLOEXEC);
}

static bool is_left_to_kernel(const struct notification *notif, int flags)
{
	return only_reads(flags) && !(notif->conditions & FILTER_READS);
}

/* Landlock has no grant for a secret's copy, nor for a neighbour that is new since the launch. */
static bool is_beside_secret(const struct notification *notif, const char *path)
{
	char folder[PATH_MAX];

	return path[0] == '/' && path_parent(path, folder) &&
	       paths_any_within(&notif->run->tree.exclusions, folder);
}

/* A guess from the text alone, which at worst leaves Landlock to refuse. */
static bool may_be_beside_secret(struct notification *notif)
{
	const struct rule_tree *tree = &notif->run->tree;

	if (!tree->exclusions.count ||
	    notif_read_text(notif, notif_arg(notif, 'p'), notif->path) != 0)
		return false;
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->rules[RULE_REDACT] && node->exists &&
		    strcmp(path_last(node->rules[RULE_REDACT]->path), path_last(notif->path)) == 0)
			return true;
	return is_beside_secret(notif, notif->path);
}

static int open_once(struct notification *notif, struct opening *o)
{
	const int flags = o->flags;
	const struct place *place = &o->place;
	bool follows = !(flags & O_NOFOLLOW) && !((flags & O_CREAT) && (flags & O_EXCL));
	int error = walk_arg(notif, false, follows ? END_FOLLOW : END_LINK, &o->place);

	if (is_left_to_kernel(notif, flags) &&
	    (error || !(path_within(place->path, "/dev") || is_beside_secret(notif, place->path))))
		return ANSWER_CONTINUE;
	/* The kernel gives EISDIR before it looks at what has that name. */
	if ((flags & O_CREAT) &&
	    (!error || ((error == ENOTDIR || error == ELOOP) && place->fd >= 0)) && place->slash)
		return EISDIR;
	TRY_ERRNO(error);
	if (place->fd < 0 && !(flags & O_CREAT))
		return ENOENT;
	if (place->fd < 0 || (flags & O_TMPFILE) == O_TMPFILE)
		return create(notif, o);
	error = open_existing(notif, o);
	/* The observer would follow the path from the sandbox's root. */
	if (place->rerooted && !notif->cleared)
		observe_refusal(notif, only_reads(flags) ? ACT_READ : ACT_WRITE, place->path);
	return error;
}

/* Gives ANSWER_CONTINUE where an openat() is left to the kernel. */
static int open_by_flags(struct notification *notif)
{
	int flags = notif_has_arg(notif, 'f') ? (int)notif_arg(notif, 'f')
					      : O_CREAT | O_WRONLY | O_TRUNC;
	const struct broker_state *state = broker_state(notif->run);
	struct opening o;

	/* Most opens end here: they only come in case they are for a pty, /dev/shm or a secret. */
	if ((flags & O_PATH) || (is_left_to_kernel(notif, flags) && !state->has_pty &&
				 !state->shm_device && !may_be_beside_secret(notif)))
		return ANSWER_CONTINUE;
	/* Both access bits mean neither reading nor writing, yet allow ioctl(). */
	if ((flags & ACCESS_BITS) == ACCESS_BITS || ((flags & O_CREAT) && (flags & O_DIRECTORY)))
		return EINVAL;
	o.flags = notif->created && (flags & O_CREAT) ? flags & ~O_EXCL : flags;
	const int answer = open_once(notif, &o);
	if (answer != EEXIST || (o.flags & O_EXCL))
		return answer;
	/* Something outside has made the file since we looked, so it is not ours to claim. */
	tmp_finish(notif->run, false);
	return open_once(notif, &o);
}

int openat2_track_landlock(const struct run *run)
{
	broker_state(run)->has_own_landlock = true;
	return ANSWER_CONTINUE;
}

/* Where no rule needs the broker, the supervisor still has its capabilities. */
static bool broker_is_ready(struct notification *notif)
{
	bool *confined = &broker_state(notif->run)->is_confined;

	if (notif->conditions & FILTER_BROKER)
		return true;
	if (!*confined && notif->run->plan.access.broker && notif->run->plan.access.namespaces)
		*confined = broker_confine(notif->run, NULL) == 0;
	return *confined;
}

int openat2_unpack(struct notification *notif)
{
	static const char zeros[MOST_HOW];
	struct seccomp_data *data = &notif->request.data;
	const uint64_t size = data->args[3];
	char bytes[MOST_HOW];
	struct open_how how;

	if (!broker_is_ready(notif))
		return ENOSYS;
	if (size < sizeof(how) || size > sizeof(bytes))
		return size < sizeof(how) ? EINVAL : E2BIG;
	if (!notif_read(notif, data->args[2], bytes, size))
		return EFAULT;
	memcpy(&how, bytes, sizeof(how));
	if (memcmp(bytes + sizeof(how), zeros, size - sizeof(how)) != 0)
		return E2BIG;
	if (how.flags > INT_MAX || (how.resolve & ~(uint64_t)KNOWN_RESOLVE))
		return EINVAL;
	/* The kernel checks the flags and the mode before it looks at the descriptor. */
	if (syscall(SYS_openat2, -1, ".", &how, sizeof(how)) < 0 && errno != EBADF)
		return errno;
	data->args[2] = how.flags;
	data->args[3] = how.mode;
	data->args[4] = how.resolve;
	data->args[5] = 0;
	return 0;
}

/* openat() knows of no other root, so it needs the file's path from that folder. */
static int spell_from_root(struct notification *notif, const struct place *file,
			   struct substitute *call)
{
	struct place root;

	TRY_ERRNO(walk(notif, notif_folder(notif, false), "", END_FOLLOW, &root));
	if (!path_within(file->path, root.path))
		return EAGAIN;
	const char *rest = file->path + strlen(root.path);
	rest += *rest == '/';
	if (strlen(rest) >= sizeof(call->path))
		return ENOSYS;
	snprintf(call->path, sizeof(call->path), "%s", *rest ? rest : ".");
	return 0;
}

/* The filter and the kernel judge the openat() as any other, and we apply the RESOLVE flags. */
static int leave_to_caller(struct notification *notif, int flags)
{
	struct substitute call = {.data = notif->request.data,
				  .is_judged = notif->request.flags & NESTED_CONTINUED};
	struct place file;

	call.data.nr = SYS_openat;
	/* openat2() implies this flag, and a 32-bit openat() does not. */
	if (i386_is(&call.data))
		call.data.args[2] |= I386_LARGEFILE;
	if (!notif_arg(notif, 'R'))
		return substitute_ask(notif, &call);
	TRY_ERRNO(walk_existing(notif, flags & O_NOFOLLOW ? END_LINK : END_FOLLOW, &file));
	if (!kernel_locate(file.fd, "", AT_EMPTY_PATH, &call.file))
		return errno;
	if (file.rerooted)
		TRY_ERRNO(spell_from_root(notif, &file, &call));
	return substitute_ask(notif, &call);
}

int open_file(struct notification *notif)
{
	const int flags = (int)notif_arg(notif, 'f');
	int answer = ANSWER_CONTINUE;

	if (!notif_has_arg(notif, 'R')) {
		/* The flags lie in a register, so the caller cannot get anything but a folder. */
		notif->permitted = (flags & O_DIRECTORY) && only_reads(flags) &&
				   linux_state(notif->run)->listener.lists_all;
		return notif->permitted ? ANSWER_CONTINUE : open_by_flags(notif);
	}
	/*
	 * A descriptor can be checked afterwards, but a file that was made or emptied in the wrong
	 * place cannot be taken back. So the broker does all writing, unless the caller has
	 * Landlock rules of its own, which would not apply to the broker.
	 */
	if (!only_reads(flags) || (notif->conditions & (FILTER_READS | FILTER_NO_NS)))
		answer = broker_state(notif->run)->has_own_landlock ? ENOSYS : open_by_flags(notif);
	/* Only the outermost supervisor traces. */
	return answer == ANSWER_CONTINUE && !nested_is_inner(notif->run)
		       ? leave_to_caller(notif, flags)
		       : answer;
}

int open_pty_peer(struct notification *notif)
{
	struct opening o = {.flags = (int)notif_arg(notif, 'f') &
				     (ACCESS_BITS | O_NONBLOCK | O_CLOEXEC)};
	char path[48];

	snprintf(path, sizeof(path), "fdinfo/%d", (int)notif_arg(notif, 'F'));
	const int64_t number = caller_number(notif, path, "\ntty-index:", 10);
	snprintf(path, sizeof(path), "/dev/pts/%d", (int)number);
	if (walk(notif, AT_FDCWD, path, END_LINK, &o.place) != 0 || o.place.fd < 0)
		return EIO;
	return open_existing(notif, &o);
}
