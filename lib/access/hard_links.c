#include "access/hard_links.h"

#include <limits.h>
#include <time.h>

#include "access/decide.h"
#include "util/folder.h"
#include "util/identity.h"
#include "util/path.h"

enum {
	MOST_LISTED = 1 << 20,
	MOST_LISTED_BYTES = 56 << 20,
	MOST_BYTES = 64 << 20, /* the rest is for hard_links_track() */
	/* These two keep the cost of searching anew in proportion to the number of questions. */
	MOST_DEBT = 2 * MOST_LISTED,
	ALLOWANCE = 256,
	CLOCK_TICK_NS = 20000000, /* by which a file's times may lag */
	MOST_COUNTS = 3
};

struct question {
	struct hard_links *links;
	const char *path;
	struct stat file;
	dev_t device;  /* of its folder, which on overlayfs need not be the file's */
	bool is_stale; /* the search is known to have missed a change that may matter */
	struct strv *names;
	struct {
		dev_t device;
		ino_t inode;
	} folders[INODE_MOST_NAMES + 1]; /* of each name */
};

static const char *from_root(const struct hard_links *links, const char *path)
{
	return links->root == AT_FDCWD ? path : path[1] ? path + 1 : ".";
}

static DIR *open_folder(const struct hard_links *links, const char *path)
{
	return folder_read(links->root, from_root(links, path), O_NOFOLLOW);
}

void hard_links_clear(struct hard_links *links)
{
	inodes_clear(&links->seen);
	links->listed = 0;
}

static uint32_t add(struct hard_links *links, uint32_t folder, const char *path)
{
	struct inode_entry entry = {.folder = folder};
	struct stat st;

	if (fstatat(links->root, from_root(links, path), &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (!folder && !S_ISDIR(st.st_mode)))
		return 0;
	entry.is_folder = S_ISDIR(st.st_mode);
	entry.device = entry.is_folder ? st.st_dev : links->seen.entries[folder].device;
	entry.inode = st.st_ino;
	return inodes_add(&links->seen, entry, folder ? path_last(path) : "");
}

/* Adds each part of a canonical path. Gives the entry of the last, or 0. */
static uint32_t add_path(struct hard_links *links, const char *path)
{
	uint32_t entry = add(links, 0, "/");
	char part[PATH_MAX];

	for (size_t end = 0; entry && path[end] && path[end + 1];) {
		end += 1 + strcspn(path + end + 1, "/");
		memcpy(part, path, end);
		part[end] = '\0';
		entry = add(links, entry, part);
	}
	return entry;
}

static void make_room(struct hard_links *links)
{
	if (inodes_bytes(&links->seen) > MOST_BYTES || links->seen.text.failed)
		hard_links_clear(links);
}

void hard_links_track(struct hard_links *links, const char *path)
{
	make_room(links);
	add_path(links, path);
}

static bool is_full(const struct hard_links *links)
{
	return links->listed >= MOST_LISTED || inodes_bytes(&links->seen) >= MOST_LISTED_BYTES;
}

static bool is_temporary(const struct node *node)
{
	return node->write_by && node->write_by->source == FROM_TMP;
}

static bool is_searched(const struct hard_links *links, const struct node *node)
{
	return node->writable &&
	       !(links->root == AT_FDCWD && tree_replaces(links->tree, node->path));
}

/* Each node has a search of its own, and much in a temporary folder belongs to others. */
static bool may_enter(const struct hard_links *links, const char *path)
{
	const struct node *node = tree_find(links->tree, path);

	return strcmp(node->path, path) != 0 &&
	       (!is_temporary(node) || access_decide(links->tree, ACT_WRITE, path).allowed);
}

static bool is_folder(DIR *dir, const struct dirent *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(st.st_mode);
}

static void list_folder(struct hard_links *links, uint32_t folder, const char *path,
			struct strv *below)
{
	struct inode_entry file = {.device = links->seen.entries[folder].device, .folder = folder};
	const struct dirent *entry;
	struct timespec now;

	if (!links->listed && clock_gettime(CLOCK_REALTIME, &now) == 0)
		links->since = in_nanoseconds(now) - CLOCK_TICK_NS;
	AUTO_DIR *dir = open_folder(links, path);
	links->listed++;
	links->debt++;
	while (!is_full(links) && (entry = folder_next(dir))) {
		links->listed++;
		links->debt++;
		file.inode = entry->d_ino;
		if (!is_folder(dir, entry))
			inodes_add(&links->seen, file, entry->d_name);
		else
			strv_add(below, entry->d_name);
	}
}

/* path has PATH_MAX bytes, and ends as it began. */
static void list_below(const struct question *q, uint32_t folder, char *path)
{
	struct hard_links *links = q->links;
	const size_t length = strlen(path), start = path[1] ? length + 1 : 1;
	AUTO_STRV below = {0};

	if (!folder || is_full(links) || !links->seen.entries[folder].is_folder ||
	    links->seen.entries[folder].is_listed ||
	    links->seen.entries[folder].device != q->device)
		return;
	list_folder(links, folder, path, &below);
	for (size_t i = 0; i < below.count && !is_full(links); i++) {
		const size_t size = strlen(below.items[i]) + 1;

		if (start + size > PATH_MAX)
			continue;
		path[start - 1] = '/';
		memcpy(path + start, below.items[i], size);
		if (may_enter(links, path))
			list_below(q, add(links, folder, path), path);
		path[length] = '\0';
	}
	links->seen.entries[folder].is_listed = !is_full(links);
}

static bool is_stored_spelling(const struct hard_links *links, const char *path)
{
	char folder[PATH_MAX];
	AUTO_DIR *dir = path_parent(path, folder) ? open_folder(links, folder) : NULL;

	for (const struct dirent *entry; (entry = folder_next(dir));)
		if (strcmp(entry->d_name, path_last(path)) == 0)
			return true;
	return false;
}

static bool is_plain(const char *name)
{
	while (*name >= ' ' && *name < '~')
		name++;
	return !*name;
}

/* Some folders take a name in another letter case, another Unicode form, or short as in DOS. */
static bool is_one_entry(const struct hard_links *links, const char *a, const char *b)
{
	const char *x = path_last(a), *y = path_last(b);

	if (is_plain(x) && is_plain(y) && strcasecmp(x, y) != 0)
		return false;
	return strcmp(x, y) == 0 || !is_stored_spelling(links, a) || !is_stored_spelling(links, b);
}

/* A link or a rename sets the change time alone. A write also sets the modification time. */
static bool may_have_moved(const struct stat *before, const struct stat *now)
{
	return before->st_nlink != now->st_nlink ||
	       (in_nanoseconds(before->st_ctim) != in_nanoseconds(now->st_ctim) &&
		in_nanoseconds(before->st_mtim) == in_nanoseconds(now->st_mtim));
}

/* False if the file's names have changed meanwhile, so that one could be counted twice. */
static bool count_name(struct question *q, const char *path)
{
	const struct hard_links *links = q->links;
	const size_t count = q->names->count;
	struct stat file, folder;

	if (!links->look(links->context, path, &file, &folder) || file.st_dev != q->file.st_dev ||
	    file.st_ino != q->file.st_ino) {
		q->is_stale |= fstatat(links->root, from_root(links, path), &file,
				       AT_SYMLINK_NOFOLLOW) < 0 ||
			       file.st_ino != q->file.st_ino;
		return true;
	}
	const bool is_steady = !may_have_moved(&q->file, &file);
	q->file = file;
	for (size_t i = 0; i < count; i++)
		if (q->folders[i].device == folder.st_dev && q->folders[i].inode == folder.st_ino &&
		    is_one_entry(links, q->names->items[i], path))
			return is_steady;
	q->folders[count].device = folder.st_dev;
	q->folders[count].inode = folder.st_ino;
	strv_add(q->names, path);
	return is_steady;
}

static bool has_all_names(struct question *q)
{
	const struct inodes *seen = &q->links->seen;
	char path[PATH_MAX];
	bool is_steady = false;

	for (int i = 0; !is_steady && i < MOST_COUNTS; i++) {
		strv_clear(q->names);
		is_steady = count_name(q, q->path);
		for (uint32_t at = 0; (at = inodes_next(seen, q->device, q->file.st_ino, at));)
			if (inodes_path(seen, at, path) && strcmp(path, q->path) != 0)
				is_steady &= count_name(q, path);
	}
	return is_steady && q->names->count == q->file.st_nlink;
}

static bool completes_names(struct question *q, const char *folder)
{
	const uint32_t before = q->links->seen.count;
	char path[PATH_MAX];

	/* This also gives the name of a node that is a file. */
	if (path_join_into(path, "/", folder))
		list_below(q, add_path(q->links, path), path);
	return q->links->seen.count != before && has_all_names(q);
}

/* Searches outwards from the file, whose other names tend to be near, and in /tmp last. */
static bool search(struct question *q)
{
	const struct rule_tree *tree = q->links->tree;
	const struct node *own = tree_find(tree, q->path);
	char folder[PATH_MAX];

	if (has_all_names(q))
		return true;
	path_join_into(folder, "/", q->path);
	while (path_up(folder) && path_within(folder, own->path) && is_searched(q->links, own))
		if (completes_names(q, folder))
			return true;
	for (int temporary = 0; temporary < 2; temporary++)
		for (const struct node *node = tree->nodes; node < tree->nodes + tree->count;
		     node++)
			if (is_searched(q->links, node) && is_temporary(node) == temporary &&
			    completes_names(q, node->path))
				return true;
	return false;
}

/* Sets the device, and tells whether the search has been where the file is. */
static bool find_folder(struct question *q)
{
	char folder[PATH_MAX];
	uint32_t entry = 0;

	path_join_into(folder, "/", q->path);
	while (!entry && path_up(folder))
		entry = add_path(q->links, folder);
	q->device = entry ? q->links->seen.entries[entry].device : q->file.st_dev;
	return entry && q->links->seen.entries[entry].is_listed;
}

bool hard_links_are_inside(struct hard_links *links, const char *path, const struct stat *file,
			   struct strv *names)
{
	struct question q = {.links = links, .path = path, .file = *file, .names = names};

	make_room(links);
	const bool has_searched = links->listed;
	const bool is_out_of_reach = !find_folder(&q) && is_full(links);
	links->debt -= links->debt < ALLOWANCE ? links->debt : ALLOWANCE;
	if (search(&q))
		return true;
	if (!has_searched || links->debt > MOST_DEBT ||
	    !(q.is_stale || is_out_of_reach || in_nanoseconds(q.file.st_ctim) >= links->since))
		return false;
	hard_links_clear(links);
	return search(&q);
}

bool hard_links_are_granted(const struct rule_tree *tree, const char *path)
{
	const struct node *node = tree_find(tree, path);

	return node->writable && node->rules[RULE_WRITE] && !node->is_dir &&
	       strcmp(node->path, path) == 0;
}
