/* Opening a file for the caller. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "helper/linux/broker/broker.h"
#include "helper/linux/proc.h"
#include "util/path.h"

/* Not O_ACCMODE, which in musl has O_PATH too. */
#define ACCESS_BITS (O_WRONLY | O_RDWR)

struct opening {
	int flags;
	struct place place;
};

static bool has_pty;

/* Without namespaces Landlock leaves a denied file readable, so that programs beside it run. */
static bool kernel_holds_reads(const struct run *run)
{
	static int holds = -1;

	if (holds < 0) {
		holds = run->plan.namespaces ? run->plan.landlock_abi > 0
					     : !run->view.nodes[0].writable;
		for (size_t i = 0; !run->plan.namespaces && i < run->view.count; i++)
			holds = holds && !run->view.nodes[i].denied;
	}
	return holds;
}

static bool only_reads(int flags)
{
	return !(flags & (ACCESS_BITS | O_CREAT | O_TRUNC));
}

/* A terminal must not become ours. */
static int our_flags(int flags)
{
	return flags | O_NOCTTY | O_CLOEXEC;
}

static bool note_pty(int master)
{
	unsigned int number;
	char path[32];

	if (ioctl(master, TIOCGPTN, &number) < 0)
		return false;
	snprintf(path, sizeof(path), "/dev/pts/%u", number);
	has_pty = true;
	return own_hold(open(path, O_PATH | O_CLOEXEC));
}

static int reopen(struct trap *trap, void *job)
{
	const struct opening *o = job;
	int fd = trap_hold(trap, open(link_to(o->place.fd).text,
				      our_flags(o->flags) & ~(O_CREAT | O_EXCL | O_NOFOLLOW)));

	if (fd < 0 ||
	    (o->place.st.st_rdev == PTY_MAKER && !trap->run->plan.namespaces && !note_pty(fd)))
		return errno;
	return caller_give(trap, fd, o->flags & O_CLOEXEC);
}

/* Puts the caller's terminal in the place of /dev/tty, which to us would mean our own. */
static int find_terminal(struct trap *trap, struct place *place)
{
	pid_t caller = (pid_t)trap->request.pid;
	dev_t device = proc_terminal(caller);
	char path[32];

	if (!device)
		return ENXIO;
	if (getsid(caller) == getsid(0))
		return 0;
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (walk(trap, fd, "", END_FOLLOW, place) == 0 && S_ISCHR(place->st.st_mode) &&
		    place->st.st_rdev == device)
			return 0;
	snprintf(path, sizeof(path), "/dev/pts/%u", minor(device));
	if (walk(trap, AT_FDCWD, path, END_LINK, place) != 0 || place->st.st_rdev != device)
		return ENXIO;
	return permit(trap, ACT_WRITE, place);
}

static int open_existing(struct trap *trap, struct opening *o)
{
	const int flags = o->flags, access = flags & ACCESS_BITS;
	const struct plan *plan = &trap->run->plan;
	const mode_t mode = o->place.st.st_mode;
	const bool is_terminal = S_ISCHR(mode) && o->place.st.st_rdev == OWN_TERMINAL;
	int error = 0;

	if ((flags & O_CREAT) && (flags & O_EXCL))
		return EEXIST;
	if ((flags & O_DIRECTORY) && !S_ISDIR(mode))
		return ENOTDIR;
	if (S_ISLNK(mode) || (S_ISDIR(mode) && !only_reads(flags)))
		return S_ISLNK(mode) ? ELOOP : EISDIR;
	if ((flags & O_CREAT) && walk_is_planted(&o->place))
		return EACCES;
	if (access != O_WRONLY)
		error = permit(trap, ACT_READ, &o->place);
	if (!error && (access != O_RDONLY || (flags & O_TRUNC)))
		error = permit(trap, ACT_WRITE, &o->place);
	if (error)
		return error;
	/*
	 * Landlock lets the command itself write nothing but its devices and streams, and only its
	 * own call can take a terminal.
	 */
	if (S_ISCHR(mode) && access != O_RDONLY && plan->landlock_abi > 0 &&
	    (plan->namespaces || is_terminal))
		return ANSWER_CONTINUE;
	if (is_terminal && (error = find_terminal(trap, &o->place)))
		return error;
	/* A named pipe waits for its other end, and a file for whoever has a lease on it. */
	return wait_for(trap, reopen, o, -1);
}

static int create(struct trap *trap, const struct opening *o, int dir, const char *name, int more)
{
	int error = permit(trap, ACT_CREATE, &o->place), fd;

	if (error || (error = caller_lend_umask(trap)))
		return error;
	fd = trap_hold(trap,
		       openat(dir, name, our_flags(o->flags) | more, (mode_t)trap_arg(trap, 'm')));
	if (fd < 0)
		return errno;
	trap->created = true;
	shm_note(trap, &o->place, fd);
	return caller_give(trap, fd, o->flags & O_CLOEXEC);
}

static int open_once(struct trap *trap, struct opening *o)
{
	const int flags = o->flags;
	const struct place *place = &o->place;
	bool follows = !(flags & O_NOFOLLOW) && !((flags & O_CREAT) && (flags & O_EXCL));
	int error = walk_arg(trap, false, follows ? END_FOLLOW : END_LINK, &o->place);

	if (only_reads(flags) && kernel_holds_reads(trap->run) &&
	    (error || !path_within(place->path, "/dev")))
		return ANSWER_CONTINUE;
	if (error)
		return error;
	if (place->fd < 0 && !(flags & O_CREAT))
		return ENOENT;
	if (place->fd < 0)
		return place->slash ? EISDIR : create(trap, o, place->dir, place->name, O_EXCL);
	if ((flags & O_TMPFILE) == O_TMPFILE)
		return create(trap, o, place->fd, ".", 0);
	return open_existing(trap, o);
}

int open_file(struct trap *trap)
{
	int flags =
		trap_has_arg(trap, 'f') ? (int)trap_arg(trap, 'f') : O_CREAT | O_WRONLY | O_TRUNC;
	struct opening o;
	int answer;

	/* Most opens end here: they only come in case they are for one of these. */
	if ((flags & O_PATH) ||
	    (only_reads(flags) && kernel_holds_reads(trap->run) && !has_pty && !shm_in_use()))
		return ANSWER_CONTINUE;
	/* Both access bits mean neither reading nor writing, yet allow ioctl(). */
	if ((flags & ACCESS_BITS) == ACCESS_BITS || ((flags & O_CREAT) && (flags & O_DIRECTORY)))
		return EINVAL;
	o.flags = trap->created && (flags & O_CREAT) ? flags & ~O_EXCL : flags;
	answer = open_once(trap, &o);
	/* Something outside has made the file since we looked. */
	return answer == EEXIST && !(o.flags & O_EXCL) ? open_once(trap, &o) : answer;
}

int open_pty_peer(struct trap *trap)
{
	struct opening o = {.flags = (int)trap_arg(trap, 'f') &
				     (ACCESS_BITS | O_NONBLOCK | O_CLOEXEC)};
	int64_t number;
	char path[48];

	snprintf(path, sizeof(path), "fdinfo/%d", (int)trap_arg(trap, 'F'));
	number = caller_number(trap, path, "\ntty-index:", 10);
	snprintf(path, sizeof(path), "/dev/pts/%d", (int)number);
	if (walk(trap, AT_FDCWD, path, END_LINK, &o.place) != 0 || o.place.fd < 0)
		return EIO;
	return open_existing(trap, &o);
}
