/* Turning a path into descriptors. The kernel follows no link for us but those of a process. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "helper/linux/broker/broker.h"
#include "helper/linux/linux.h"
#include "util/fd.h"
#include "util/path.h"

enum {
	MOST_LINKS = 40
};

struct walker {
	struct trap *trap;
	struct place *place;
	int links;
	bool may_leap;
	char *at; /* in rest */
	char rest[2 * PATH_MAX];
};

struct link link_to(int fd)
{
	struct link link;

	snprintf(link.text, sizeof(link.text), "/proc/self/fd/%d", fd);
	return link;
}

bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int walk_look(const struct trap *trap, const char *path, struct stat *st)
{
	return outcome(fstatat(trap->root, path + 1, st, AT_SYMLINK_NOFOLLOW));
}

/* Where the kernel says that a file is, or was before it was removed. */
static int locate(const struct trap *trap, int fd, char *path)
{
	static const char mark[] = " (deleted)";
	ssize_t length = readlink(link_to(fd).text, path, PATH_MAX);
	struct stat held = {0}, named = {0};
	int error;

	if (length < 0 || length == PATH_MAX)
		return length < 0 ? errno : ENAMETOOLONG;
	path[length] = '\0';
	length -= (ssize_t)strlen(mark);
	if (length <= 0 || strcmp(path + length, mark) != 0)
		return 0;
	/* A real name may end like that too. */
	error = fstat(fd, &held) < 0 ? errno : walk_look(trap, path, &named);
	if (error && error != ENOENT && error != ENAMETOOLONG && held.st_nlink)
		return error;
	if (error || !same_file(&held, &named))
		path[length] = '\0';
	return 0;
}

static bool is_in_proc(const struct place *place)
{
	struct statfs fs;

	/* Asking a network file system is slow, and this rules out most files. */
	return major(place->st.st_dev) == 0 && place->st.st_blocks == 0 &&
	       (fstatfs(place->fd, &fs) < 0 || fs.f_type == PROC_SUPER_MAGIC);
}

/*
 * The kernel refuses a process nothing about itself, so no path may lead into our folder. Nor does
 * it refuse the owner of a namespace anything about its init, which is all that we see there.
 */
static bool may_be_our_proc(const struct trap *trap, const char *path)
{
	char ours[32];

	snprintf(ours, sizeof(ours), "/proc/%d", trap->run->plan.namespaces ? 1 : (int)getpid());
	return !path_within(path, "/proc") || path_within(path, ours);
}

bool walk_is_planted(const struct place *place)
{
	const mode_t open_to_all = S_ISVTX | S_IWOTH, mode = place->st.st_mode;
	struct buf setting = {0};
	struct stat folder;
	char path[64];
	bool guarded;

	if (place->st.st_uid == geteuid() || fstat(place->dir, &folder) < 0 ||
	    (folder.st_mode & open_to_all) != open_to_all || folder.st_uid == place->st.st_uid)
		return false;
	snprintf(path, sizeof(path), "/proc/sys/fs/protected_%s",
		 S_ISLNK(mode)	  ? "symlinks"
		 : S_ISFIFO(mode) ? "fifos"
				  : "regular");
	guarded = !buf_add_file(&setting, path, sizeof(path)) || *buf_text(&setting) != '0';
	buf_clear(&setting);
	return guarded;
}

static void move_to(struct place *place, int fd)
{
	fd_close(&place->dir);
	fd_close(&place->fd);
	place->fd = fd;
}

/* Leaves target empty if the link was a process's, and has been followed. */
static int read_proc_link(struct walker *w, char *target)
{
	struct place *place = w->place;
	bool thread = strcmp(place->name, "thread-self") == 0;
	int error = locate(w->trap, place->fd, place->path);

	place->by_proc = true;
	if (error || may_be_our_proc(w->trap, place->path))
		return error ? error : EACCES;
	if (isdigit((unsigned char)place->path[strlen("/proc/")])) {
		move_to(place, openat(place->dir, place->name, O_PATH | O_CLOEXEC));
		return outcome(place->fd);
	}
	if (!thread && strcmp(place->name, "self") != 0)
		return outcome(readlinkat(place->fd, "", target, PATH_MAX - 1));
	snprintf(target, PATH_MAX, "%d", (int)caller_number(w->trap, "status", "\nNStgid:", 10));
	if (thread)
		sprintf(target + strlen(target), "/task/%d",
			(int)caller_number(w->trap, "status", "\nNSpid:", 10));
	return 0;
}

static int follow(struct walker *w)
{
	struct place *place = w->place;
	char target[PATH_MAX] = "";
	size_t length, left = strlen(w->at) + 1;
	int error;

	if (++w->links > MOST_LINKS)
		return ELOOP;
	if (!w->at[strspn(w->at, "/")] && walk_is_planted(place))
		return EACCES;
	error = is_in_proc(place) ? read_proc_link(w, target)
				  : outcome(readlinkat(place->fd, "", target, PATH_MAX - 1));
	w->may_leap = true;
	if (error || place->dir < 0)
		return error;
	length = strlen(target);
	if (length + left > sizeof(w->rest))
		return ENAMETOOLONG;
	memmove(w->rest + length, w->at, left);
	w->at = memcpy(w->rest, target, length);
	move_to(place, fd_dup(target[0] == '/' ? w->trap->root : place->dir));
	return outcome(place->fd);
}

/* Root's supervisor can search a mask that its command cannot, and finds it empty. */
static bool sees_into_masks(const struct trap *trap)
{
	return trap->run->plan.namespaces && userns_is_privileged() &&
	       mounts_mask_folder(&trap->run->view);
}

static int settle_absence(struct walker *w, bool last)
{
	char folder[PATH_MAX];

	if (!sees_into_masks(w->trap) || locate(w->trap, w->place->dir, folder) != 0 ||
	    !view_find(&w->trap->run->view, folder)->denied)
		return last ? 0 : ENOENT;
	w->trap->cleared = false;
	return EACCES;
}

/* Passes all the folders in one call, if there is no link among them. */
static int leap(struct walker *w)
{
	struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_NO_SYMLINKS};
	char *end = w->at + strlen(w->at);
	int fd;

	w->may_leap = false;
	while (end[-1] == '/')
		end--;
	end = memrchr(w->at, '/', (size_t)(end - w->at));
	if (!end)
		return 0;
	*end = '\0';
	fd = (int)syscall(SYS_openat2, w->place->fd, w->at, &how, sizeof(how));
	*end = '/';
	if (fd < 0)
		return errno == ENOENT && !sees_into_masks(w->trap) ? ENOENT : 0;
	move_to(w->place, fd);
	w->at = end + strspn(end, "/");
	return 0;
}

static int step(struct walker *w, enum ending ending)
{
	struct place *place = w->place;
	size_t length = strcspn(w->at, "/");
	bool last = !w->at[length + strspn(w->at + length, "/")];

	if (length > NAME_MAX)
		return ENAMETOOLONG;
	snprintf(place->name, sizeof(place->name), "%.*s", (int)length, w->at);
	w->at += length;
	place->slash = last && *w->at;
	fd_close(&place->dir);
	place->dir = place->fd;
	place->fd = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (place->fd < 0)
		return errno == ENOENT ? settle_absence(w, last) : errno;
	if (fstat(place->fd, &place->st) < 0)
		return errno;
	if (S_ISLNK(place->st.st_mode) &&
	    (!last || ending == END_FOLLOW || (ending == END_LINK && place->slash)))
		return follow(w);
	return 0;
}

static int describe(const struct trap *trap, enum ending ending, struct place *place)
{
	char folder[PATH_MAX];
	int error;

	if (place->fd < 0)
		place->st = (struct stat){0};
	else if (place->dir < 0 && fstat(place->fd, &place->st) < 0)
		return errno;
	if (place->fd >= 0 && place->slash && ending != END_NAME && !S_ISDIR(place->st.st_mode))
		return ENOTDIR;
	if (place->dir < 0 || strcmp(place->name, ".") == 0 || strcmp(place->name, "..") == 0)
		error = locate(trap, place->fd, place->path);
	else if (!(error = locate(trap, place->dir, folder)))
		error = path_join_into(place->path, folder, place->name) ? 0 : ENAMETOOLONG;
	if (error)
		return error;
	if (place->fd >= 0 && is_in_proc(place) && may_be_our_proc(trap, place->path))
		return EACCES;
	spelling_settle(trap, place->path);
	if (place->slash)
		memcpy(place->name + strlen(place->name), "/", 2);
	return 0;
}

int walk_from(struct trap *trap, int folder, const char *path, enum ending ending,
	      struct place *place)
{
	struct walker w = {.trap = trap, .place = place, .may_leap = true};
	int start = path[0] == '/' ? trap->root : folder, error;

	*place = (struct place){.dir = -1, .fd = start < 0 ? -1 : fd_dup(start), .name = "."};
	error = outcome(place->fd);
	snprintf(w.rest, sizeof(w.rest), "%s", path);
	for (w.at = w.rest; !error && *(w.at += strspn(w.at, "/"));)
		if (!w.may_leap || !(error = leap(&w)))
			error = step(&w, ending);
	if (!error)
		error = describe(trap, ending, place);
	if (place->dir >= 0 && trap_hold(trap, place->dir) < 0)
		error = EMFILE;
	if (place->fd >= 0 && trap_hold(trap, place->fd) < 0)
		error = EMFILE;
	return error;
}

int walk(struct trap *trap, int from, const char *path, enum ending ending, struct place *place)
{
	return walk_from(trap, path[0] == '/' ? -1 : caller_file(trap, from), path, ending, place);
}

int walk_arg(struct trap *trap, bool second, enum ending ending, struct place *place)
{
	bool may_be_empty = !second && ending != END_NAME && trap->call->action != DO_OPEN &&
			    (trap_arg(trap, 'f') & AT_EMPTY_PATH);
	char other[PATH_MAX], *path = second ? other : trap->path;
	int error = trap_read_text(trap, trap_arg(trap, second ? 'P' : 'p'), path);

	if (!error && ((!path[0] && !may_be_empty) || !trap_is_live(trap)))
		error = ENOENT;
	return error ? error : walk(trap, trap_folder(trap, second), path, ending, place);
}
