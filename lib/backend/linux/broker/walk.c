/* Turning a path into descriptors. The kernel follows no link for us but those of a process. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/linux.h"
#include "backend/linux/mounts/mounts.h"
#include "backend/linux/nested.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/kernel.h"
#include "util/path.h"

enum {
	MOST_LINKS = 40,
	SCOPED = RESOLVE_BENEATH | RESOLVE_IN_ROOT
};

struct walker {
	struct notification *notif;
	struct place *place;
	int links;
	bool may_leap;
	uint64_t resolve;	  /* the flags of openat2() */
	int root;		  /* where an absolute path starts */
	struct whereabouts start; /* only with those flags */
	char *at;		  /* in rest */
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

int walk_look(const struct notification *notif, const char *path, struct stat *st)
{
	return outcome(fstatat(notif->root, path + 1, st, AT_SYMLINK_NOFOLLOW));
}

/* Where the kernel says that a file is, or was before it was removed. */
static int locate_noting(const struct notification *notif, int fd, char *path, bool *unlinked)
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
	error = fstat(fd, &held) < 0 ? errno : walk_look(notif, path, &named);
	if (error && error != ENOENT && error != ENAMETOOLONG && held.st_nlink)
		return error;
	*unlinked = error || !same_file(&held, &named);
	if (*unlinked)
		path[length] = '\0';
	return 0;
}

static int locate(const struct notification *notif, int fd, char *path)
{
	return locate_noting(notif, fd, path, &(bool){false});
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
static bool may_be_our_proc(const struct notification *notif, const char *path)
{
	char ours[32];

	/* An outer broker may open the file for us, with its rights over the outer sandbox. */
	if (nested_is_inner(notif->run) && path_within(path, "/proc") && path[strlen("/proc")] &&
	    isdigit((unsigned char)path[strlen("/proc/")]))
		return !process_is_inside(notif->run,
					  (pid_t)strtol(path + strlen("/proc/"), NULL, 10));
	snprintf(ours, sizeof(ours), "/proc/%d",
		 notif->run->plan.access.namespaces ? 1 : (int)getpid());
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
	int error = locate(w->notif, place->fd, place->path);

	place->by_proc = true;
	if (error || may_be_our_proc(w->notif, place->path))
		return error ? error : EACCES;
	if (isdigit((unsigned char)place->path[strlen("/proc/")])) {
		if (w->resolve & (RESOLVE_NO_MAGICLINKS | SCOPED))
			return w->resolve & RESOLVE_NO_MAGICLINKS ? ELOOP : EXDEV;
		place->was_writable = (place->st.st_mode & (S_IWUSR | S_IWGRP)) == S_IWUSR;
		move_to(place, openat(place->dir, place->name, O_PATH | O_CLOEXEC));
		crossed_follow(w->notif, place->fd);
		return outcome(place->fd);
	}
	if (!thread && strcmp(place->name, "self") != 0)
		return outcome(readlinkat(place->fd, "", target, PATH_MAX - 1));
	snprintf(target, PATH_MAX, "%d", (int)caller_number(w->notif, "status", "\nNStgid:", 10));
	if (thread)
		sprintf(target + strlen(target), "/task/%d",
			(int)caller_number(w->notif, "status", "\nNSpid:", 10));
	return 0;
}

static int follow(struct walker *w)
{
	struct place *place = w->place;
	char target[PATH_MAX] = "";
	size_t length, left = strlen(w->at) + 1;
	int error;

	if (++w->links > MOST_LINKS || (w->resolve & RESOLVE_NO_SYMLINKS))
		return ELOOP;
	if (!w->at[strspn(w->at, "/")] && walk_is_planted(place))
		return EACCES;
	if ((w->notif->run->tree.by_name & BY_NAME_READS) &&
	    ((error = locate(w->notif, place->fd, place->path)) ||
	     (error = permit_following(w->notif, place->path))))
		return error;
	error = is_in_proc(place) ? read_proc_link(w, target)
				  : outcome(readlinkat(place->fd, "", target, PATH_MAX - 1));
	w->may_leap = true;
	if (error || place->dir < 0)
		return error;
	if (target[0] == '/' && (w->resolve & RESOLVE_BENEATH))
		return EXDEV;
	place->rerooted |= target[0] == '/' && (w->resolve & RESOLVE_IN_ROOT);
	length = strlen(target);
	if (length + left > sizeof(w->rest))
		return ENAMETOOLONG;
	memmove(w->rest + length, w->at, left);
	w->at = memcpy(w->rest, target, length);
	move_to(place, fd_dup(target[0] == '/' ? w->root : place->dir));
	return outcome(place->fd);
}

/* Root's supervisor can search a mask that its command cannot, and finds it empty. */
static bool sees_into_masks(const struct notification *notif)
{
	return mounts_mask_from_root(notif->run);
}

/* The folder may be a mask, so the observer has to look for a denial. */
static int cannot_search(struct walker *w)
{
	w->notif->cleared = false;
	return EACCES;
}

static int settle_absence(struct walker *w, bool last)
{
	char folder[PATH_MAX];

	if (!sees_into_masks(w->notif) || locate(w->notif, w->place->dir, folder) != 0 ||
	    !tree_find(&w->notif->run->tree, folder)->masked)
		return last ? 0 : ENOENT;
	return cannot_search(w);
}

static bool is_in_closed_mask(struct walker *w)
{
	const struct rule_tree *tree = &w->notif->run->tree;
	char folder[PATH_MAX];

	return sees_into_masks(w->notif) && locate(w->notif, w->place->dir, folder) == 0 &&
	       tree_find(tree, folder)->masked && !tree_opens_below(tree, folder);
}

/* Passes all the folders in one call, if there is no link among them. */
static int leap(struct walker *w)
{
	struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_NO_SYMLINKS};
	char *end = w->at + strlen(w->at);
	int fd;

	how.resolve |= (w->resolve & RESOLVE_NO_XDEV) | (w->resolve & SCOPED ? RESOLVE_BENEATH : 0);
	w->may_leap = false;
	while (end[-1] == '/')
		end--;
	end = memrchr(w->at, '/', (size_t)(end - w->at));
	if (!end || (strstr(w->at, "..") && sees_into_masks(w->notif)))
		return 0;
	*end = '\0';
	fd = (int)syscall(SYS_openat2, w->place->fd, w->at, &how, sizeof(how));
	*end = '/';
	if (fd < 0)
		return errno == ENOENT && !sees_into_masks(w->notif) ? ENOENT : 0;
	move_to(w->place, fd);
	w->at = end + strspn(end, "/");
	return 0;
}

/* After a step to "..". It must not lead above the start, even from a folder that has moved. */
static int stay_in_scope(struct walker *w)
{
	char top[PATH_MAX], here[PATH_MAX];
	struct whereabouts id;
	int error;

	if (!kernel_locate(w->place->dir, "", AT_EMPTY_PATH, &id))
		return errno;
	if (id.mount == w->start.mount && id.device == w->start.device &&
	    id.inode == w->start.inode) {
		w->place->rerooted = true;
		move_to(w->place, fd_dup(w->root));
		return w->resolve & RESOLVE_BENEATH ? EXDEV : outcome(w->place->fd);
	}
	if ((error = locate(w->notif, w->root, top)) ||
	    (error = locate(w->notif, w->place->fd, here)))
		return error;
	return path_within(here, top) ? 0 : EAGAIN;
}

static int stay_on_mount(const struct walker *w)
{
	struct whereabouts id;

	if (!(w->resolve & RESOLVE_NO_XDEV) || w->place->fd < 0)
		return 0;
	if (!kernel_locate(w->place->fd, "", AT_EMPTY_PATH, &id))
		return errno;
	return id.mount == w->start.mount ? 0 : EXDEV;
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
	place->fd = -1;
	if (strcmp(place->name, "..") == 0 && is_in_closed_mask(w))
		return cannot_search(w);
	place->fd = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (place->fd < 0 && errno == EACCES)
		return cannot_search(w);
	if (place->fd < 0)
		return errno == ENOENT ? settle_absence(w, last) : errno;
	if (fstat(place->fd, &place->st) < 0)
		return errno;
	if ((w->resolve & SCOPED) && strcmp(place->name, "..") == 0)
		return stay_in_scope(w);
	if (S_ISLNK(place->st.st_mode) && cache_unshare(w->notif, place, last, ending)) {
		fd_close(&place->fd);
		place->fd = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (place->fd < 0 || fstat(place->fd, &place->st) < 0)
			return last && errno == ENOENT ? 0 : errno;
	}
	if (S_ISLNK(place->st.st_mode) &&
	    (!last || ending == END_FOLLOW || (ending == END_LINK && place->slash)))
		return follow(w);
	return 0;
}

/*
 * Files are made in runs, so the last folder's place is kept. Only the host can move it unseen, and
 * that it could also do between any judgement and its use.
 */
static struct {
	struct whereabouts id;
	int64_t until;
	bool detached;
	char path[PATH_MAX];
} last_folder;

void walk_forget(void)
{
	last_folder.until = 0;
}

static int locate_folder(const struct notification *notif, int dir)
{
	enum {
		KEPT_MS = 1
	};
	struct whereabouts id;
	int error;

	if (!kernel_locate(dir, "", AT_EMPTY_PATH, &id))
		id = (struct whereabouts){0};
	if (id.mount && id.mount == last_folder.id.mount && id.inode == last_folder.id.inode &&
	    id.device == last_folder.id.device && clock_now() < last_folder.until)
		return 0;
	walk_forget();
	if ((error = locate(notif, dir, last_folder.path)))
		return error;
	last_folder.id = id;
	last_folder.detached = mount_is_detached(notif, dir, last_folder.path);
	last_folder.until = clock_after(KEPT_MS);
	return 0;
}

static int describe(const struct notification *notif, enum ending ending, struct place *place)
{
	int error;

	if (place->fd < 0)
		place->st = (struct stat){0};
	else if (place->dir < 0 && fstat(place->fd, &place->st) < 0)
		return errno;
	if (place->fd >= 0 && place->slash && ending != END_NAME && !S_ISDIR(place->st.st_mode))
		return ENOTDIR;
	if (place->dir < 0 || strcmp(place->name, ".") == 0 || strcmp(place->name, "..") == 0) {
		error = locate_noting(notif, place->fd, place->path, &place->unlinked);
		place->detached = error || mount_is_detached(notif, place->fd, place->path);
	} else if (!(error = locate_folder(notif, place->dir))) {
		error = path_join_into(place->path, last_folder.path, place->name) ? 0
										   : ENAMETOOLONG;
		place->detached = last_folder.detached;
	}
	if (error)
		return error;
	if (place->fd >= 0 && is_in_proc(place) && may_be_our_proc(notif, place->path) &&
	    !(notif->call->action == DO_OPEN && procfs_depends_on_opener(notif, place->path)))
		return EACCES;
	spelling_settle(notif, place->path);
	if (place->slash)
		memcpy(place->name + strlen(place->name), "/", 2);
	return file_grant_reach(notif, place);
}

static int walk_under(struct notification *notif, uint64_t resolve, int folder, const char *path,
		      enum ending ending, struct place *place)
{
	struct walker w = {.notif = notif,
			   .place = place,
			   .may_leap = true,
			   .resolve = resolve,
			   .root = resolve & SCOPED ? folder : notif->root};
	int start = path[0] == '/' ? w.root : folder, error;

	*place = (struct place){.dir = -1, .fd = start < 0 ? -1 : fd_dup(start), .name = "."};
	error = outcome(place->fd);
	if (!error && resolve && !kernel_locate(start, "", AT_EMPTY_PATH, &w.start))
		error = errno;
	place->rerooted = path[0] == '/' && (resolve & RESOLVE_IN_ROOT);
	snprintf(w.rest, sizeof(w.rest), "%s", path);
	for (w.at = w.rest; !error && *(w.at += strspn(w.at, "/"));)
		if ((!w.may_leap || !(error = leap(&w))) && !(error = step(&w, ending)))
			error = stay_on_mount(&w);
	if (!error)
		error = describe(notif, ending, place);
	if (place->dir >= 0 && notif_hold(notif, place->dir) < 0)
		error = EMFILE;
	if (place->fd >= 0 && notif_hold(notif, place->fd) < 0)
		error = EMFILE;
	return error;
}

int walk_from(struct notification *notif, int folder, const char *path, enum ending ending,
	      struct place *place)
{
	return walk_under(notif, 0, folder, path, ending, place);
}

static int walk_resolving(struct notification *notif, uint64_t resolve, enum ending ending,
			  struct place *place)
{
	const bool from_root = notif->path[0] == '/' && !(resolve & RESOLVE_IN_ROOT);
	int error;

	if (from_root && (resolve & RESOLVE_BENEATH))
		return EXDEV;
	error = walk_under(notif, resolve,
			   from_root ? -1 : caller_file(notif, notif_folder(notif, false)),
			   notif->path, ending, place);
	/* The observer would follow the path from the sandbox's root. */
	notif->cleared |= place->rerooted;
	return error;
}

int walk(struct notification *notif, int from, const char *path, enum ending ending,
	 struct place *place)
{
	const int folder = *path == '/' ? -1 : (*path ? caller_folder : caller_file)(notif, from);

	return walk_from(notif, folder, path, ending, place);
}

int walk_arg(struct notification *notif, bool second, enum ending ending, struct place *place)
{
	bool may_be_empty = !second && ending != END_NAME && notif->call->action != DO_OPEN &&
			    (notif_arg(notif, 'f') & AT_EMPTY_PATH);
	char other[PATH_MAX], *path = second ? other : notif->path;
	int error = notif_read_text(notif, notif_arg(notif, second ? 'P' : 'p'), path);

	if (!error && ((!path[0] && !may_be_empty) || !notif_is_live(notif)))
		error = ENOENT;
	if (!error && notif_arg(notif, 'R'))
		return walk_resolving(notif, notif_arg(notif, 'R'), ending, place);
	return error ? error : walk(notif, notif_folder(notif, second), path, ending, place);
}
