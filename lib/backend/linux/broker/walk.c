/* Turning a path into descriptors. The kernel follows no link for us but those of a process. */
#include <ctype.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/mounts/mounts.h"
#include "util/clock.h"

enum {
	MOST_LINKS = 40,
	FOLDER_KEPT_MS = 1,
	SCOPED = RESOLVE_BENEATH | RESOLVE_IN_ROOT
};

struct walker {
	struct notification *notif;
	struct place *place;
	int links;
	bool may_skip;
	uint64_t resolve;	  /* the flags of openat2() */
	int root;		  /* where an absolute path starts */
	int origin;		  /* where this path starts; like root, it is not ours to close */
	struct whereabouts start; /* only with those flags */
	char *at;		  /* in rest */
	char rest[2 * PATH_MAX];
};

bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool is_file(struct file_id id, const struct stat *st)
{
	return id.device == st->st_dev && id.inode == st->st_ino;
}

int walk_look(const struct notification *notif, const char *path, struct stat *st)
{
	return outcome(fstatat(notif->root, path + 1, st, AT_SYMLINK_NOFOLLOW));
}

/* Where the kernel says that a file is, or was before it was removed. */
static int locate_any(const struct notification *notif, int fd, char *path, bool *unlinked)
{
	static const char mark[] = " (deleted)";
	ssize_t length = readlink(link_to(fd).text, path, PATH_MAX);
	struct stat held = {0}, named = {0};

	if (length < 0 || length == PATH_MAX)
		return length < 0 ? errno : ENAMETOOLONG;
	path[length] = '\0';
	length -= (ssize_t)strlen(mark);
	if (length <= 0 || strcmp(path + length, mark) != 0)
		return 0;
	/* A real name may end like that too. */
	const int error = fstat(fd, &held) < 0 ? errno : walk_look(notif, path, &named);
	if (error && error != ENOENT && error != ENAMETOOLONG && held.st_nlink)
		return error;
	*unlinked = error || !same_file(&held, &named);
	if (*unlinked)
		path[length] = '\0';
	return 0;
}

static int locate(const struct notification *notif, int fd, char *path)
{
	return locate_any(notif, fd, path, &(bool){false});
}

bool walk_is_planted(const struct place *place)
{
	const mode_t open_to_all = S_ISVTX | S_IWOTH, mode = place->st.st_mode;
	AUTO_BUF setting = {0};
	struct stat folder;
	char path[64];

	if (place->st.st_uid == geteuid() || fstat(place->dir, &folder) < 0 ||
	    (folder.st_mode & open_to_all) != open_to_all || folder.st_uid == place->st.st_uid)
		return false;
	snprintf(path, sizeof(path), "/proc/sys/fs/protected_%s",
		 S_ISLNK(mode)	  ? "symlinks"
		 : S_ISFIFO(mode) ? "fifos"
				  : "regular");
	return !buf_add_file(&setting, path, sizeof(path)) || *buf_text(&setting) != '0';
}

static bool is_borrowed(const struct walker *w, int fd)
{
	return fd >= 0 && (fd == w->origin || fd == w->root);
}

static void release(const struct walker *w, int *fd)
{
	if (is_borrowed(w, *fd))
		*fd = -1;
	fd_close(fd);
}

static void move_to(const struct walker *w, int fd)
{
	release(w, &w->place->dir);
	release(w, &w->place->fd);
	w->place->fd = fd;
}

/* Leaves target empty if the link was a process's, and has been followed. */
static int read_proc_link(struct walker *w, char *target)
{
	struct place *place = w->place;
	bool thread = strcmp(place->name, "thread-self") == 0;

	place->by_proc = true;
	TRY_ERRNO(locate(w->notif, place->fd, place->path));
	if (procfs_may_be_ours(w->notif, place->path))
		return EACCES;
	if (isdigit((unsigned char)place->path[strlen("/proc/")])) {
		if (w->resolve & (RESOLVE_NO_MAGICLINKS | SCOPED))
			return w->resolve & RESOLVE_NO_MAGICLINKS ? ELOOP : EXDEV;
		place->was_writable = (place->st.st_mode & (S_IWUSR | S_IWGRP)) == S_IWUSR;
		place->was_readable = (place->st.st_mode & (S_IRUSR | S_IRGRP)) == S_IRUSR;
		move_to(w, openat(place->dir, place->name, O_PATH | O_CLOEXEC));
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

	if (++w->links > MOST_LINKS || (w->resolve & RESOLVE_NO_SYMLINKS))
		return ELOOP;
	if (!w->at[strspn(w->at, "/")] && walk_is_planted(place))
		return EACCES;
	if (w->notif->run->tree.by_name & BY_NAME_READS) {
		TRY_ERRNO(locate(w->notif, place->fd, place->path));
		const struct rule *rule = access_decide_link(&w->notif->run->tree, place->path);
		AUTO_BUF text = {0};

		if (rule) {
			rule_describe(&w->notif->run->plan.access, rule, &text);
			return refuse_and_report(w->notif, SBX_OP_READ, place->path,
						 buf_text(&text), NULL);
		}
	}
	TRY_ERRNO(procfs_holds(place) ? read_proc_link(w, target)
				      : outcome(readlinkat(place->fd, "", target, PATH_MAX - 1)));
	w->may_skip = true;
	if (place->dir < 0)
		return 0;
	if (target[0] == '/' && (w->resolve & RESOLVE_BENEATH))
		return EXDEV;
	place->rerooted |= target[0] == '/' && (w->resolve & RESOLVE_IN_ROOT);
	const size_t length = strlen(target), left = strlen(w->at) + 1;
	if (length + left > sizeof(w->rest))
		return ENAMETOOLONG;
	memmove(w->rest + length, w->at, left);
	w->at = memcpy(w->rest, target, length);
	move_to(w, target[0] == '/' ? w->root : fd_take(&place->dir));
	return place->fd < 0 ? EBADF : 0;
}

/* The folder may be a mask, so the observer has to look for a denial. */
static int cannot_search(struct walker *w)
{
	w->notif->cleared = false;
	return EACCES;
}

/* Root's supervisor can search a mask, unlike its command. Nothing shows below a closed mask. */
static bool is_in_mask(struct walker *w, bool only_closed)
{
	const struct rule_tree *tree = &w->notif->run->tree;
	char folder[PATH_MAX];

	return mounts_mask_from_root(w->notif->run) &&
	       locate(w->notif, w->place->dir, folder) == 0 && tree_find(tree, folder)->masked &&
	       !(only_closed && tree_opens_below(tree, folder));
}

static bool same_place(const struct whereabouts *a, const struct whereabouts *b)
{
	return a->mount == b->mount && a->device == b->device && a->inode == b->inode;
}

/* Passes all the folders in one call, if there is no link among them. */
static int skip_folders(struct walker *w)
{
	struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_NO_SYMLINKS};
	char *end = w->at + strlen(w->at);

	how.resolve |= (w->resolve & RESOLVE_NO_XDEV) | (w->resolve & SCOPED ? RESOLVE_BENEATH : 0);
	w->may_skip = false;
	while (end[-1] == '/')
		end--;
	end = memrchr(w->at, '/', (size_t)(end - w->at));
	if (!end || (strstr(w->at, "..") && mounts_mask_from_root(w->notif->run)))
		return 0;
	*end = '\0';
	const int fd = (int)syscall(SYS_openat2, w->place->fd, w->at, &how, sizeof(how));
	*end = '/';
	if (fd < 0)
		return errno == ENOENT && !mounts_mask_from_root(w->notif->run) ? ENOENT : 0;
	move_to(w, fd);
	w->at = end + strspn(end, "/");
	return 0;
}

/* A step to ".." must not lead above the start, even from a folder that has moved. */
static int stay_in_scope(struct walker *w)
{
	char top[PATH_MAX], here[PATH_MAX];
	struct whereabouts id;

	if (!kernel_locate(w->place->dir, "", AT_EMPTY_PATH, &id))
		return errno;
	if (same_place(&id, &w->start)) {
		w->place->rerooted = true;
		move_to(w, w->root);
		return w->resolve & RESOLVE_BENEATH ? EXDEV : 0;
	}
	TRY_ERRNO(locate(w->notif, w->root, top));
	TRY_ERRNO(locate(w->notif, w->place->fd, here));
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
	release(w, &place->dir);
	place->dir = place->fd;
	place->fd = -1;
	if (strcmp(place->name, "..") == 0 && is_in_mask(w, true))
		return cannot_search(w);
	place->fd = openat(place->dir, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (place->fd < 0 && errno != ENOENT)
		return errno == EACCES ? cannot_search(w) : errno;
	if (place->fd < 0)
		return is_in_mask(w, false) ? cannot_search(w) : last ? 0 : ENOENT;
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

void walk_forget(const struct run *run)
{
	broker_state(run)->last_folder.until = 0;
}

/*
 * Files are made in series, so the last folder's path is kept. Only the host can move the folder
 * unseen, and the host could also do that between any judgement and its use.
 */
static int locate_name(const struct notification *notif, struct place *place)
{
	struct last_folder *last = &broker_state(notif->run)->last_folder;
	struct whereabouts id;

	if (!kernel_locate(place->dir, "", AT_EMPTY_PATH, &id))
		id = (struct whereabouts){0};
	if (!id.mount || !same_place(&id, &last->id) || clock_now() >= last->until) {
		last->until = 0;
		TRY_ERRNO(locate(notif, place->dir, last->path));
		last->id = id;
		last->detached = mount_is_detached(notif, place->dir, last->path);
		last->until = clock_after(FOLDER_KEPT_MS);
	}
	place->detached = last->detached;
	return path_join_into(place->path, last->path, place->name) ? 0 : ENAMETOOLONG;
}

static int describe(const struct notification *notif, enum ending ending, struct place *place)
{
	if (place->fd < 0)
		place->st = (struct stat){0};
	else if (place->dir < 0 && fstat(place->fd, &place->st) < 0)
		return errno;
	if (place->fd >= 0 && place->slash && ending != END_NAME && !S_ISDIR(place->st.st_mode))
		return ENOTDIR;
	if (place->dir < 0 || strcmp(place->name, ".") == 0 || strcmp(place->name, "..") == 0) {
		TRY_ERRNO(locate_any(notif, place->fd, place->path, &place->unlinked));
		place->detached = mount_is_detached(notif, place->fd, place->path);
	} else {
		TRY_ERRNO(locate_name(notif, place));
	}
	if (place->fd >= 0 && procfs_holds(place) && procfs_may_be_ours(notif, place->path) &&
	    !(notif->call->action == DO_OPEN && procfs_depends_on_opener(notif, place->path)))
		return EACCES;
	spelling_match_rules(notif, place->path);
	if (place->slash)
		memcpy(place->name + strlen(place->name), "/", 2);
	return file_grant_reach(notif, place);
}

/* The place outlasts the walk, so it needs its own copy of what was borrowed. */
static int copy_borrowed(const struct walker *w, int *fd)
{
	return is_borrowed(w, *fd) ? outcome(*fd = fd_dup(*fd)) : 0;
}

static int walk_under(struct notification *notif, uint64_t resolve, int folder, const char *path,
		      enum ending ending, struct place *place)
{
	struct walker w = {.notif = notif,
			   .place = place,
			   .may_skip = true,
			   .resolve = resolve,
			   .root = resolve & SCOPED ? folder : notif->root};
	const int start = w.origin = path[0] == '/' ? w.root : folder;
	const bool holds_start = notif->held_count && notif->held[notif->held_count - 1] == start;
	int error;

	*place = (struct place){.dir = -1, .fd = start < 0 ? -1 : start, .name = "."};
	error = outcome(place->fd);
	if (!error && resolve && !kernel_locate(start, "", AT_EMPTY_PATH, &w.start))
		error = errno;
	place->rerooted = path[0] == '/' && (resolve & RESOLVE_IN_ROOT);
	snprintf(w.rest, sizeof(w.rest), "%s", path);
	for (w.at = w.rest; !error && *(w.at += strspn(w.at, "/"));)
		if ((!w.may_skip || !(error = skip_folders(&w))) && !(error = step(&w, ending)))
			error = stay_on_mount(&w);
	const bool holds_dir = holds_start && place->dir == start;
	const int dir_error = holds_dir ? 0 : copy_borrowed(&w, &place->dir),
		  fd_error = copy_borrowed(&w, &place->fd);

	if (!error)
		error = dir_error  ? dir_error
			: fd_error ? fd_error
				   : describe(notif, ending, place);
	if (place->dir >= 0 && !holds_dir && notif_hold(notif, place->dir) < 0)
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

int walk(struct notification *notif, int from, const char *path, enum ending ending,
	 struct place *place)
{
	int folder = -1;

	/* Any kind of descriptor will do to start from, and the way through /proc is slower. */
	if (*path && *path != '/' && from >= 0 && caller_is_known(notif))
		crossed_follow(notif, folder = caller_take(notif, from));
	if (*path != '/' && folder < 0)
		folder = caller_file(notif, from);
	TRY_ERRNO(walk_from(notif, folder, path, ending, place));
	return ask_track_place(notif, place);
}

int walk_arg(struct notification *notif, bool second, enum ending ending, struct place *place)
{
	bool may_be_empty = !second && ending != END_NAME && notif->call->action != DO_OPEN &&
			    (notif_arg(notif, 'f') & AT_EMPTY_PATH);
	char other[PATH_MAX], *path = second ? other : notif->path;
	const uint64_t resolve = notif_arg(notif, 'R');
	int from = notif_folder(notif, second), folder = -1, error;

	TRY_ERRNO(notif_read_text(notif, notif_arg(notif, second ? 'P' : 'p'), path));
	/* For a relative path, taking the caller's folder shows whether the call still waits. */
	if ((!path[0] && !may_be_empty) || (path[0] == '/' && !notif_is_live(notif)))
		return ENOENT;
	if (!resolve)
		return walk(notif, from, path, ending, place);
	if (path[0] != '/' || (resolve & RESOLVE_IN_ROOT))
		folder = caller_file(notif, from);
	else if (resolve & RESOLVE_BENEATH)
		return EXDEV;
	error = walk_under(notif, resolve, folder, path, ending, place);
	/* The observer would follow the path from the sandbox's root. */
	notif->cleared |= place->rerooted;
	return error ? error : ask_track_place(notif, place);
}

int walk_existing(struct notification *notif, enum ending ending, struct place *place)
{
	TRY_ERRNO(walk_arg(notif, false, ending, place));
	return place->fd >= 0 ? 0 : ENOENT;
}

int walk_quietly(struct notification *notif, const char *path, enum ending ending,
		 struct place *place)
{
	const bool cleared = notif->cleared;
	const int error = walk_from(notif, -1, path, ending, place);

	notif->cleared = cleared;
	return error || place->fd >= 0 ? error : ENOENT;
}

void walk_release(struct notification *notif, size_t held_count)
{
	while (notif->held_count > held_count)
		close(notif->held[--notif->held_count]);
}
