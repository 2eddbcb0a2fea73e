/* `hard_links: copy`: no change reaches a name that the command may not write. */
#include "backend/linux/broker/broker.h"
#include "supervisor/staging.h"
#include "util/array.h"
#include "util/resource_error.h"

enum {
	MOST_TRIES = 3
};

static struct link_history *history_of(const struct notification *notif)
{
	return &broker_state(notif->run)->links;
}

static bool find_writable(struct notification *notif, const char *path, struct place *place)
{
	return walk_quietly(notif, path, END_NAME, place) == 0 &&
	       is_permitted(notif, ACT_WRITE, place);
}

/* A file that is mounted somewhere else shows there, without having a name there. */
static bool is_a_name(const struct rule_tree *tree, const struct place *place)
{
	struct whereabouts found;

	return kernel_locate(place->fd, "", AT_EMPTY_PATH, &found) &&
	       (!found.is_mount_root ||
		(hard_links_are_granted(tree, place->path) && !tree_replaces(tree, place->path)));
}

static bool look(void *context, const char *path, struct stat *file, struct stat *folder)
{
	struct notification *notif = context;
	const size_t held_count = notif->held_count;
	struct place place;
	const bool found = find_writable(notif, path, &place) &&
			   is_a_name(&notif->run->tree, &place) && fstat(place.dir, folder) == 0;

	*file = place.st;
	walk_release(notif, held_count);
	return found;
}

static struct hard_links *search_for(struct notification *notif)
{
	struct hard_links *search = &history_of(notif)->search;

	search->tree = &notif->run->tree;
	search->root = notif->root;
	search->look = look;
	search->context = notif;
	return search;
}

/* Some FUSE file systems go on counting the only name of a file after it has been removed. */
static struct file_id *find_nameless(struct link_history *history, const struct stat *st)
{
	for (size_t i = 0; i < ARRAY_SIZE(history->nameless); i++)
		if (is_file(history->nameless[i], st))
			return &history->nameless[i];
	return NULL;
}

void links_track_leaving(const struct run *run, const struct place *place)
{
	struct link_history *history = &broker_state(run)->links;
	struct file_id *known = find_nameless(history, &place->st);

	if (known)
		*known = (struct file_id){0};
	if (S_ISREG(place->st.st_mode) && place->st.st_nlink == 1)
		history->nameless[history->nameless_count++ % ARRAY_SIZE(history->nameless)] =
			(struct file_id){place->st.st_dev, place->st.st_ino};
}

/* The only name of a file may lie outside, if the file was reached by a name that is gone. */
static bool has_other_names(const struct notification *notif, const struct place *place)
{
	const bool is_counted = !place->unlinked || find_nameless(history_of(notif), &place->st);

	return notif->run->plan.access.copy_links && !S_ISDIR(place->st.st_mode) &&
	       place->st.st_nlink > (is_counted ? 1U : 0U);
}

/* An overlay writes a copy, and no name that may not be written can become a link to that. */
static bool is_on_overlay(const struct run *run, const struct place *place)
{
	return run_is_staged(run) && !place->detached && !place->by_host && place->path[0] == '/' &&
	       staging_shows(run, place->path);
}

static bool is_guarded(const struct notification *notif, const struct place *place)
{
	return has_other_names(notif, place) && place->path[0] == '/' &&
	       !is_on_overlay(notif->run, place) &&
	       !access_decide(&notif->run->tree, ACT_WRITE, place->path).builtin &&
	       !is_given(notif->run, ACT_WRITE, place) &&
	       (place->unlinked || !hard_links_are_granted(&notif->run->tree, place->path));
}

bool links_may_skip(const struct notification *notif, const struct place *place)
{
	return is_guarded(notif, place) && access_owns(&place->st) &&
	       !(place->st.st_mode & (S_ISUID | S_ISGID));
}

/* A descriptor that was open before a copy was made still leads to the original. */
static void move_to_copy(struct notification *notif, struct place *place)
{
	const struct link_history *history = history_of(notif);
	struct place now;

	if (!find_writable(notif, place->path, &now) || now.st.st_dev != place->st.st_dev)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(history->copies); i++)
		if (is_file(history->originals[i], &place->st) &&
		    history->copies[i] == now.st.st_ino)
			*place = now;
}

/* The copy would be ours, and so allow what the original does not. */
static int ask_kernel(enum act act, const struct place *place)
{
	if ((act == ACT_METADATA && access_owns(&place->st)) ||
	    faccessat(AT_FDCWD, link_to(place->fd).text, W_OK, AT_EACCESS) == 0)
		return 0;
	return act == ACT_METADATA ? EPERM : errno;
}

static int find_replaceable(struct notification *notif, const char *path, const struct stat *st,
			    struct place *place)
{
	if (!find_writable(notif, path, place) || !same_file(&place->st, st))
		return ESTALE;
	return hard_links_are_granted(&notif->run->tree, path) ? EACCES
							       : permit_leaving(notif, place);
}

/* Gives ESTALE if something outside has replaced the file meanwhile, as another run's copy does. */
static int replace(struct notification *notif, struct place *place, const struct strv *names,
		   off_t most)
{
	const struct stat original = place->st;
	const char *path = place->unlinked ? strv_items(names)[0] : place->path;
	struct link_history *history = history_of(notif);
	const size_t slot = history->copy_count % ARRAY_SIZE(history->copies);
	struct place at, other;

	TRY_ERRNO(path ? find_replaceable(notif, path, &original, &at) : ENOENT);
	TRY_ERRNO(copy_over(notif, &at, &at, most));
	if (!find_writable(notif, at.path, place) || !S_ISREG(place->st.st_mode))
		return ENOENT;
	history->originals[slot] = (struct file_id){original.st_dev, original.st_ino};
	history->copies[slot] = place->st.st_ino;
	history->copy_count++;
	/* A name that cannot follow, as on another mount, keeps the original. */
	for (size_t i = 0, held_count = notif->held_count; i < names->count; i++) {
		if (find_replaceable(notif, names->items[i], &original, &other) == 0 &&
		    copy_put(notif->run, place->fd, &other) == 0) {
			hard_links_track(&history->search, place->path);
			hard_links_track(&history->search, other.path);
		}
		walk_release(notif, held_count);
	}
	return 0;
}

static bool look_again(struct notification *notif, struct place *place)
{
	struct place now;

	if (place->unlinked || !find_writable(notif, place->path, &now) || !S_ISREG(now.st.st_mode))
		return false;
	*place = now;
	return true;
}

static int set_times(int fd, const struct stat *st)
{
	return utimensat(AT_FDCWD, link_to(fd).text, (struct timespec[]){st->st_atim, st->st_mtim},
			 0);
}

/* Nothing shows of this in the folder, which may be read-only. */
static int relink(const struct run *run, int file, const struct place *place)
{
	const struct proc_path folder = link_to(place->dir);
	struct stat st;

	TRY_ERRNO(outcome(fstat(place->dir, &st)));
	chmod(folder.text, st.st_mode | S_IWUSR);
	const int error = copy_put(run, file, place);

	chmod(folder.text, st.st_mode);
	set_times(place->dir, &st);
	return error;
}

/* An overlay copies a file up under one of its names, and leaves the others with the old file. */
static int copy_up_all_names(struct notification *notif, struct place *place)
{
	const struct stat original = place->st;
	const size_t held_count = notif->held_count;
	AUTO_STRV names = {0};
	struct place other;
	int error = 0;

	if (S_ISDIR(original.st_mode) || original.st_nlink < 2 || place->unlinked ||
	    !is_on_overlay(notif->run, place))
		return 0;
	links_find_names(notif, place, &names);
	if (names.count < 2 || set_times(place->fd, &original) < 0)
		return 0;
	TRY_ERRNO(outcome(fstat(place->fd, &place->st)));
	for (size_t i = 0; !error && !same_file(&place->st, &original) && i < names.count; i++) {
		if (find_replaceable(notif, names.items[i], &original, &other) == 0 &&
		    !(error = relink(notif->run, place->fd, &other))) {
			hard_links_track(search_for(notif), place->path);
			hard_links_track(search_for(notif), other.path);
		}
		walk_release(notif, held_count);
	}
	return error == EXDEV ? 0 : error;
}

int links_copy_up(struct notification *notif, struct place *place)
{
	if (!run_is_staged(notif->run) || place->fd < 0 || S_ISDIR(place->st.st_mode) ||
	    place->st.st_nlink < 2)
		return 0;
	TRY_ERRNO(record_file(notif, ACT_METADATA, place));
	return copy_up_all_names(notif, place);
}

int links_separate(struct notification *notif, enum act act, struct place *place, off_t most)
{
	const bool cleared = notif->cleared;
	AUTO_STRV names = {0};

	if (place->unlinked && is_guarded(notif, place))
		move_to_copy(notif, place);
	/* Whatever is at the name after a copy is judged like the original. */
	for (int tries = 0; is_guarded(notif, place); tries++) {
		TRY_ERRNO(ask_kernel(act, place));
		if (hard_links_are_inside(search_for(notif), place->path, &place->st, &names))
			break;
		TRY_ERRNO(names.count ? record_file(notif, act, place) : 0);
		const int error = tries < MOST_TRIES && S_ISREG(place->st.st_mode)
					  ? replace(notif, place, &names, most)
					  : EACCES;
		notif->cleared = cleared;
		if (error && !(error == ESTALE && look_again(notif, place)))
			return refuse_and_report(
				notif, SBX_OP_WRITE, place->path,
				"hard_links: the file has another name, which is not writable",
				"hard_links=shared");
	}
	TRY_ERRNO(record_file(notif, act, place));
	return copy_up_all_names(notif, place);
}

void links_find_names(struct notification *notif, const struct place *place, struct strv *names)
{
	hard_links_are_inside(search_for(notif), place->path, &place->st, names);
}

int links_permit_move(const struct notification *notif, const struct place *from,
		      const struct place *to)
{
	const struct rule_tree *tree = &notif->run->tree;
	char path[PATH_MAX];
	struct stat st;

	if (!notif->run->plan.access.copy_links)
		return 0;
	if (!S_ISDIR(from->st.st_mode))
		return has_other_names(notif, from) && hard_links_are_granted(tree, to->path)
			       ? EXDEV
			       : 0;
	for (const struct node *node = NULL; (node = tree_next(tree, to->path, node));) {
		if (!hard_links_are_granted(tree, node->path))
			continue;
		if (!path_rebase(node->path, to->path, from->path, path) ||
		    (walk_look(notif, path, &st) == 0 ? !S_ISDIR(st.st_mode) && st.st_nlink > 1
						      : is_resource_error(errno)))
			return EXDEV;
	}
	return 0;
}

void links_track_link(struct notification *notif, const struct place *from, const struct place *to)
{
	if (!notif->run->plan.access.copy_links && !record_is_on(notif->run))
		return;
	if (!from->unlinked && from->path[0] == '/')
		hard_links_track(search_for(notif), from->path);
	hard_links_track(search_for(notif), to->path);
}

void links_track_rename(struct notification *notif, const struct place *from,
			const struct place *to)
{
	if (history_of(notif)->search.seen.count &&
	    (S_ISDIR(from->st.st_mode) || from->st.st_nlink > 1))
		hard_links_track(search_for(notif), to->path);
}
