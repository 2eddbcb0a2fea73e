/* `hard_links: copy`: no change reaches a name that the command may not write. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "access/hard_links.h"
#include "backend/linux/broker/broker.h"
#include "util/array.h"
#include "util/kernel.h"
#include "util/path.h"

enum {
	MOST_TRIES = 3
};

/* The latest copies. A descriptor that was open before still leads to the original. */
static struct copied {
	dev_t device;
	ino_t original, copy;
} copies[256];
static size_t copy_count;

/* The latest files to lose their only name. Some FUSE file systems go on counting it. */
static struct nameless {
	dev_t device;
	ino_t inode;
} nameless[256];
static size_t nameless_count;

static struct hard_links links;

static void release_from(struct notification *notif, size_t held_count)
{
	while (notif->held_count > held_count)
		close(notif->held[--notif->held_count]);
}

/* A refusal here is not the call's. */
static bool find_writable(struct notification *notif, const char *path, struct place *place)
{
	const bool cleared = notif->cleared;
	const bool found = walk_from(notif, -1, path, END_NAME, place) == 0 && place->fd >= 0 &&
			   permit(notif, ACT_WRITE, place) == 0;

	notif->cleared = cleared;
	return found;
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
	release_from(notif, held_count);
	return found;
}

static struct hard_links *links_for(struct notification *notif)
{
	links.plan = &notif->run->plan.access;
	links.tree = &notif->run->tree;
	links.root = notif->root;
	links.look = look;
	links.context = notif;
	return &links;
}

static struct nameless *find_nameless(const struct stat *st)
{
	for (struct nameless *one = nameless; one < nameless + ARRAY_SIZE(nameless); one++)
		if (one->inode == st->st_ino && one->device == st->st_dev)
			return one;
	return NULL;
}

void links_track_leaving(const struct place *place)
{
	struct nameless *known = find_nameless(&place->st);

	if (known)
		*known = (struct nameless){0};
	if (S_ISREG(place->st.st_mode) && place->st.st_nlink == 1)
		nameless[nameless_count++ % ARRAY_SIZE(nameless)] =
			(struct nameless){place->st.st_dev, place->st.st_ino};
}

/* The one name of a file may be an outside one, if it was reached by a name that is gone. */
static bool has_other_names(const struct notification *notif, const struct place *place)
{
	return notif->run->plan.access.copy_links && !S_ISDIR(place->st.st_mode) &&
	       place->st.st_nlink > (place->unlinked && !find_nameless(&place->st) ? 0U : 1U);
}

static bool is_given_to_write(const struct run *run, const struct stat *st)
{
	for (int fd = 0; fd < STANDARD_STREAMS + run->passed_count; fd++)
		if (same_file(&run->given[fd], st) && (run->given_flags[fd] & (O_WRONLY | O_RDWR)))
			return true;
	return false;
}

static bool is_guarded(const struct notification *notif, const struct place *place)
{
	const struct run *run = notif->run;

	return has_other_names(notif, place) && place->path[0] == '/' &&
	       !access_decide(&run->tree, ACT_WRITE, place->path).builtin &&
	       !is_given_to_write(run, &place->st) &&
	       (place->unlinked || !hard_links_are_granted(&run->tree, place->path));
}

static bool is_ours(const struct stat *st)
{
	return geteuid() == 0 || geteuid() == st->st_uid;
}

bool links_may_skip(const struct notification *notif, const struct place *place)
{
	return is_guarded(notif, place) && is_ours(&place->st) &&
	       !(place->st.st_mode & (S_ISUID | S_ISGID));
}

static bool move_to_copy(struct notification *notif, struct place *place)
{
	struct place now;

	if (!find_writable(notif, place->path, &now) || now.st.st_dev != place->st.st_dev)
		return false;
	for (const struct copied *one = copies; one < copies + ARRAY_SIZE(copies); one++)
		if (one->device == now.st.st_dev && one->original == place->st.st_ino &&
		    one->copy == now.st.st_ino) {
			*place = now;
			return true;
		}
	return false;
}

/* The copy would be ours, and so allow what the original does not. */
static int ask_kernel(enum act act, const struct place *place)
{
	if (act == ACT_METADATA && is_ours(&place->st))
		return 0;
	if (faccessat(AT_FDCWD, link_to(place->fd).text, W_OK, AT_EACCESS) == 0)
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
	struct place at, other;
	int error = path ? find_replaceable(notif, path, &original, &at) : ENOENT;

	if (error || (error = copy_replace(notif, &at, most)))
		return error;
	if (!find_writable(notif, at.path, place) || !S_ISREG(place->st.st_mode))
		return ENOENT;
	copies[copy_count++ % ARRAY_SIZE(copies)] =
		(struct copied){original.st_dev, original.st_ino, place->st.st_ino};
	/* A name that cannot follow, as on another mount, keeps the original. */
	for (size_t i = 0, held_count = notif->held_count; i < names->count; i++) {
		if (find_replaceable(notif, names->items[i], &original, &other) == 0 &&
		    copy_put(place->fd, &other) == 0) {
			hard_links_track(&links, place->path);
			hard_links_track(&links, other.path);
		}
		release_from(notif, held_count);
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

int links_separate(struct notification *notif, enum act act, struct place *place, off_t most)
{
	const bool cleared = notif->cleared;
	struct strv names = {0};
	int error = 0;

	if (place->unlinked && is_guarded(notif, place))
		move_to_copy(notif, place);
	/* Whatever is at the name after a copy is judged like the original. */
	for (int tries = 0; is_guarded(notif, place); tries++) {
		if ((error = ask_kernel(act, place)) ||
		    hard_links_are_inside(links_for(notif), place->path, &place->st, &names))
			break;
		error = tries < MOST_TRIES && S_ISREG(place->st.st_mode)
				? replace(notif, place, &names, most)
				: EACCES;
		notif->cleared = cleared;
		if (error && !(error == ESTALE && look_again(notif, place))) {
			error = refuse_and_report(notif, SBX_OP_WRITE, place->path,
						  "hard_links=shared");
			break;
		}
		error = 0;
	}
	strv_clear(&names);
	return error;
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
	for (const struct node *node = tree_first_from(tree, to->path);
	     node < tree->nodes + tree->count && path_within(node->path, to->path); node++)
		if (hard_links_are_granted(tree, node->path) &&
		    (!path_rebase(node->path, to->path, from->path, path) ||
		     (walk_look(notif, path, &st) == 0 && !S_ISDIR(st.st_mode) && st.st_nlink > 1)))
			return EXDEV;
	return 0;
}

void links_track_link(struct notification *notif, const struct place *from, const struct place *to)
{
	if (!notif->run->plan.access.copy_links)
		return;
	if (!from->unlinked && from->path[0] == '/')
		hard_links_track(links_for(notif), from->path);
	hard_links_track(links_for(notif), to->path);
}

void links_track_rename(struct notification *notif, const struct place *from,
			const struct place *to)
{
	if (links.seen.count && (S_ISDIR(from->st.st_mode) || from->st.st_nlink > 1))
		hard_links_track(links_for(notif), to->path);
}
