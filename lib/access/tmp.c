#include "access/tmp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/identity.h"
#include "util/path.h"
#include "util/sha256.h"

#define ANY_DIGEST "-????????????????"
#define RECORDS ".made"

enum {
	CLAIM_SECONDS = 3600 /* a host's tool may first wait for its user */
};

struct record {
	char name[64];
};

char *tmp_name_for(const char *workspace)
{
	char *text, *name;
	uint64_t digest;

	if (asprintf(&text, "%u:%s", (unsigned int)geteuid(), workspace) < 0)
		return NULL;
	digest = sha256_prefix(text);
	free(text);
	return asprintf(&name, "sbx-%016" PRIx64, digest) < 0 ? NULL : name;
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

/* Whether it is a workspace's folder or records, at the top or as deep as this run is. */
static bool is_reserved(const struct access_plan *plan, const char *name)
{
	const size_t length = strcspn(name, "-");

	return (strncmp(name, "sbx-", length + 1) == 0 ||
		strncmp(name, plan->tmp_name, length + 1) == 0) &&
	       (fnmatch(ANY_DIGEST, name + length, 0) == 0 ||
		fnmatch(ANY_DIGEST RECORDS, name + length, 0) == 0);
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

bool tmp_is_entry(const struct node *root, const char *path)
{
	return path[strlen(root->path)] && !strchr(path + strlen(root->path) + 1, '/');
}

bool tmp_is_tmpdir(const struct access_plan *plan, const char *entry)
{
	return strcmp(path_last(entry), plan->tmp_name) == 0;
}

static bool find_records(const struct access_plan *plan, const char *entry, char *path)
{
	return snprintf(path, PATH_MAX, "%.*s%s" RECORDS, (int)(path_last(entry) - entry), entry,
			plan->tmp_name) < PATH_MAX;
}

/* Another user may have taken the name. */
static int open_records(const struct access_plan *plan, const char *entry, bool make)
{
	char path[PATH_MAX];
	struct stat st;
	int fd;

	if (!find_records(plan, entry, path) ||
	    (make && mkdir(path, S_IRWXU) < 0 && errno != EEXIST))
		return -1;
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 && (fstat(fd, &st) < 0 || !is_our_folder(&st))) {
		fd_close(&fd);
		errno = EACCES;
	}
	return fd;
}

/* An inode is used again at once, and a birth time may be as coarse as a tick, or be missing. */
static bool name_record(const char *entry, struct record *record)
{
	struct identity identity;

	if (!identity_of(entry, &identity))
		return false;
	snprintf(record->name, sizeof(record->name), "%" PRIu64 "-%" PRIu64 "-%016" PRIx64,
		 identity.inode, identity.birth, sha256_prefix(path_last(entry)));
	return true;
}

static struct record name_claim(const char *entry)
{
	struct record claim;

	snprintf(claim.name, sizeof(claim.name), "name-%016" PRIx64,
		 sha256_prefix(path_last(entry)));
	return claim;
}

static bool has(int records, const char *name)
{
	return faccessat(records, name, F_OK, 0) == 0;
}

bool tmp_is_own(const struct access_plan *plan, const char *entry)
{
	struct record record;
	int records;
	bool own;

	if (tmp_is_tmpdir(plan, entry))
		return tmp_is_usable(entry);
	/* Or a command could make another workspace's folder, and own what is put there. */
	if (is_reserved(plan, path_last(entry)))
		return false;
	if (!name_record(entry, &record))
		return errno == ENOENT;
	records = open_records(plan, entry, false);
	/* In this order, since another run records an entry before it gives up the claim. */
	own = records >= 0 && (has(records, name_claim(entry).name) || has(records, record.name));
	fd_close(&records);
	return own;
}

static bool put(int records, const char *name)
{
	int fd = openat(records, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
	const bool ok = fd >= 0 || errno == EEXIST;

	fd_close(&fd);
	return ok;
}

/* A claim is a folder with a file for each claimant, so that it lasts until the last has left. */
static struct record name_claimant(const char *entry)
{
	struct record claimant = name_claim(entry);
	const size_t length = strlen(claimant.name);

	snprintf(claimant.name + length, sizeof(claimant.name) - length, "/%d", (int)getpid());
	return claimant;
}

bool tmp_claim(const struct access_plan *plan, const char *entry)
{
	bool ok;
	int tries = 20;

	/* Another run removes either folder when it finds it empty. */
	do {
		int records = open_records(plan, entry, true);

		ok = records >= 0 &&
		     (mkdirat(records, name_claim(entry).name, S_IRWXU) == 0 || errno == EEXIST) &&
		     put(records, name_claimant(entry).name);
		fd_close(&records);
	} while (!ok && errno == ENOENT && --tries);
	return ok;
}

bool tmp_record(const struct access_plan *plan, const char *entry, bool keep)
{
	int records = open_records(plan, entry, false);
	struct record record;
	const bool ok =
		!keep || (records >= 0 && name_record(entry, &record) && put(records, record.name));

	if (records >= 0 && unlinkat(records, name_claimant(entry).name, 0) == 0)
		unlinkat(records, name_claim(entry).name, AT_REMOVEDIR);
	fd_close(&records);
	return ok;
}

static bool list_in_use(const char *folder, struct strv *names)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;
	char path[PATH_MAX];
	struct record record;
	bool ok = dir;

	while (ok && (errno = 0, entry = readdir(dir)))
		ok = path_join_into(path, folder, entry->d_name) &&
		     strv_add(names, name_claim(path).name) &&
		     (!name_record(path, &record) || strv_add(names, record.name));
	ok = ok && errno == 0;
	if (dir)
		closedir(dir);
	strv_sort_unique(names);
	return ok;
}

static int by_name(const void *key, const void *item)
{
	return path_compare(key, *(char *const *)item);
}

static bool is_fresh_claim(int records, const char *name)
{
	struct stat st;

	return *name == 'n' && fstatat(records, name, &st, 0) == 0 &&
	       time(NULL) - st.st_mtime < CLAIM_SECONDS;
}

static void drop(int records, const char *name)
{
	const int fd = openat(records, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *claim = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	while (claim && (entry = readdir(claim)))
		unlinkat(fd, entry->d_name, 0);
	if (claim)
		closedir(claim);
	else if (fd >= 0)
		close(fd);
	unlinkat(records, name, fd < 0 ? 0 : AT_REMOVEDIR);
}

void tmp_sweep(const struct access_plan *plan, const char *folder)
{
	struct strv recorded = {0}, in_use = {0};
	const struct dirent *entry;
	char any[PATH_MAX], path[PATH_MAX];
	int records = path_join_into(any, folder, "any") ? open_records(plan, any, false) : -1;
	DIR *dir = records < 0 ? NULL : fdopendir(records);

	if (!dir) {
		fd_close(&records);
		return;
	}
	/* The records come first, so that one which another run adds meanwhile is left alone. */
	while ((entry = readdir(dir)))
		if (*entry->d_name != '.')
			strv_add(&recorded, entry->d_name);
	if (recorded.count && list_in_use(folder, &in_use))
		for (const char *const *name = strv_items(&recorded); *name; name++)
			if (!bsearch(*name, strv_items(&in_use), in_use.count, sizeof(char *),
				     by_name) &&
			    !is_fresh_claim(records, *name))
				drop(records, *name);
	closedir(dir);
	if (find_records(plan, any, path))
		rmdir(path);
	strv_clear(&recorded);
	strv_clear(&in_use);
}
