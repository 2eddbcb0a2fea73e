#include "access/tmp.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/folder.h"
#include "util/identity.h"
#include "util/path.h"
#include "util/sha256.h"

#define ANY_DIGEST "-????????????????"
#define MARKERS ".made"

enum {
	MOST_TRIES = 20,
	CLAIM_SECONDS = 3600 /* a host's tool may first wait for its user */
};

struct marker {
	char name[64];
};

char *tmp_name_for(const char *workspace)
{
	AUTO_BUF text = {0};
	char *name;

	buf_addf(&text, "%u:%s", (unsigned int)geteuid(), workspace);
	if (text.failed || asprintf(&name, "sbx-%016" PRIx64, sha256_prefix(text.data)) < 0)
		return NULL;
	return name;
}

bool tmp_name_nested(struct access_plan *plan)
{
	const int depth = (int)((plan->broker & BROKER_NESTED) / BROKER_DEPTH);
	char *name;

	if (!depth)
		return true;
	if (asprintf(&name, "sbx%d%s", depth, strchr(plan->tmp_name, '-')) < 0)
		return false;
	free(plan->tmp_name);
	plan->tmp_name = name;
	return true;
}

/* Whether a name is that of a workspace's folder or markers, for an outer run or at this depth. */
static bool is_reserved(const struct access_plan *plan, const char *name)
{
	const size_t length = strcspn(name, "-");

	return (strncmp(name, "sbx-", length + 1) == 0 ||
		strncmp(name, plan->tmp_name, length + 1) == 0) &&
	       (fnmatch(ANY_DIGEST, name + length, 0) == 0 ||
		fnmatch(ANY_DIGEST MARKERS, name + length, 0) == 0);
}

static bool is_our_folder(const struct stat *st)
{
	return S_ISDIR(st->st_mode) && st->st_uid == geteuid();
}

bool tmp_is_usable(const char *path)
{
	struct stat st;

	if (lstat(path, &st) < 0)
		return errno == ENOENT;
	errno = EEXIST;
	return is_our_folder(&st);
}

const struct node *tmp_root(const struct rule_tree *tree, const char *path)
{
	const struct node *node = tree_find(tree, path);

	/* Without a broker the only temporary folder is the workspace's own. */
	return tree->plan->tmp_name && tree->plan->broker && node->writable ? node->tmp : NULL;
}

bool tmp_entry(const struct node *root, const char *path, char *entry)
{
	const size_t start = strlen(root->path);

	if (!path[start])
		return false;
	snprintf(entry, PATH_MAX, "%.*s", (int)(start + 1 + strcspn(path + start + 1, "/")), path);
	return true;
}

bool tmp_is_tmpdir(const struct access_plan *plan, const char *entry)
{
	return strcmp(path_last(entry), plan->tmp_name) == 0;
}

static bool find_markers(const struct access_plan *plan, const char *entry, char *path)
{
	return snprintf(path, PATH_MAX, "%.*s%s" MARKERS, (int)(path_last(entry) - entry), entry,
			plan->tmp_name) < PATH_MAX;
}

/* Opens the folder of markers, unless another user has taken its name. */
static int open_markers(const struct access_plan *plan, const char *entry, bool make)
{
	char path[PATH_MAX];
	struct stat st;

	if (!find_markers(plan, entry, path) ||
	    (make && mkdir(path, S_IRWXU) < 0 && errno != EEXIST))
		return -1;
	int fd = open(path, FOLDER_FLAGS);
	if (fd >= 0 && (fstat(fd, &st) < 0 || !is_our_folder(&st))) {
		fd_close(&fd);
		errno = EACCES;
	}
	return fd;
}

/* An inode is used again at once, and a birth time may be as coarse as a tick, or be missing. */
static bool name_marker(const char *entry, struct marker *marker)
{
	struct identity identity;

	if (!identity_of(entry, &identity))
		return false;
	snprintf(marker->name, sizeof(marker->name), "%" PRIu64 "-%" PRIu64 "-%016" PRIx64,
		 identity.inode, identity.birth, sha256_prefix(path_last(entry)));
	return true;
}

/* A claim is a folder with a file for each claimant, so that it lasts until the last has left. */
static struct marker name_claim(const char *entry, bool claimant)
{
	struct marker claim;

	snprintf(claim.name, sizeof(claim.name), "name-%016" PRIx64 "%s%.0d",
		 sha256_prefix(path_last(entry)), claimant ? "/" : "",
		 claimant ? (int)getpid() : 0);
	return claim;
}

bool tmp_is_own(const struct access_plan *plan, const char *entry)
{
	struct marker marker;

	if (tmp_is_tmpdir(plan, entry))
		return tmp_is_usable(entry);
	/* A command could otherwise make another workspace's folder, and own what is put there. */
	if (is_reserved(plan, path_last(entry)))
		return false;
	if (!name_marker(entry, &marker))
		return errno == ENOENT;
	AUTO_FD markers = open_markers(plan, entry, false);

	/* The claim comes first, since another run marks an entry before it gives up the claim. */
	return markers >= 0 && (faccessat(markers, name_claim(entry, false).name, F_OK, 0) == 0 ||
				faccessat(markers, marker.name, F_OK, 0) == 0);
}

static bool put(int markers, const char *name)
{
	AUTO_FD fd = openat(markers, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

	return fd >= 0 || errno == EEXIST;
}

bool tmp_claim(const struct access_plan *plan, const char *entry)
{
	/* Another run removes either folder when it finds it empty. */
	for (int tries = 1;; tries++) {
		AUTO_FD markers = open_markers(plan, entry, true);

		if (markers >= 0 &&
		    (mkdirat(markers, name_claim(entry, false).name, S_IRWXU) == 0 ||
		     errno == EEXIST) &&
		    put(markers, name_claim(entry, true).name))
			return true;
		if (errno != ENOENT || tries == MOST_TRIES)
			return false;
	}
}

bool tmp_record(const struct access_plan *plan, const char *entry, bool keep)
{
	AUTO_FD markers = open_markers(plan, entry, false);
	struct marker marker;
	const bool ok =
		!keep || (markers >= 0 && name_marker(entry, &marker) && put(markers, marker.name));

	if (markers >= 0 && unlinkat(markers, name_claim(entry, true).name, 0) == 0)
		unlinkat(markers, name_claim(entry, false).name, AT_REMOVEDIR);
	return ok;
}

static bool list_in_use(const char *folder, struct strv *names)
{
	AUTO_DIR *dir = folder_read(AT_FDCWD, folder, 0);
	char path[PATH_MAX];
	struct marker marker;

	for (const struct dirent *entry; (entry = folder_next(dir));)
		if (!path_join_into(path, folder, entry->d_name) ||
		    !strv_add(names, name_claim(path, false).name) ||
		    (name_marker(path, &marker) && !strv_add(names, marker.name)))
			return false;
	return errno == 0;
}

static void drop_unless_claimed_lately(int markers, const char *name)
{
	struct stat st;

	if (*name == 'n' && fstatat(markers, name, &st, 0) == 0 &&
	    time(NULL) - st.st_mtime < CLAIM_SECONDS)
		return;
	if (unlinkat(markers, name, 0) < 0)
		folder_remove(markers, name, -1);
}

void tmp_sweep(const struct access_plan *plan, const char *folder)
{
	char any[PATH_MAX], path[PATH_MAX];
	AUTO_FD markers = path_join_into(any, folder, "any") ? open_markers(plan, any, false) : -1;
	AUTO_STRV marked = {0};
	AUTO_STRV in_use = {0};

	if (markers < 0)
		return;
	/* The markers come first, so that one which another run adds meanwhile is left alone. */
	folder_list(markers, ".", &marked);
	if (marked.count && list_in_use(folder, &in_use)) {
		strv_sort_unique(&in_use);
		for (size_t i = 0; i < marked.count; i++)
			if (!paths_closest(&in_use, marked.items[i]))
				drop_unless_claimed_lately(markers, marked.items[i]);
	}
	if (find_markers(plan, any, path))
		rmdir(path);
}
