/*
 * The host's temporary folders, in which the command owns only the entries that it made. For /tmp
 * see access/tmp.h. /dev/shm is shared only without namespaces, and its entries end with the run.
 */
#include "access/tmp.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/watchdog.h"
#include "util/folder.h"

#define SHM "/dev/shm"

int tmp_expect(const struct run *run, const struct place *place)
{
	const struct node *root = tmp_root(&run->tree, place->path);
	struct strv *claims = &broker_state(run)->tmp_claims;
	char entry[PATH_MAX];

	if (!root || !tmp_entry(root, place->path, entry) || strcmp(entry, place->path) != 0)
		return 0;
	if (!strv_add(claims, place->path))
		return ENOMEM;
	/* The umask may be the caller's by now. */
	const mode_t lent = umask(S_IRWXG | S_IRWXO);
	const int error = tmp_claim(&run->plan.access, place->path) ? 0 : errno;
	umask(lent);
	if (error)
		strv_remove(claims, claims->count - 1);
	return error;
}

void tmp_finish(const struct run *run, bool made)
{
	struct strv *claims = &broker_state(run)->tmp_claims;

	for (size_t i = 0; i < claims->count; i++)
		tmp_record(&run->plan.access, claims->items[i], made);
	strv_clear(claims);
}

static bool is_own_entry(const struct run *run, const struct stat *st)
{
	return st->st_dev == broker_state(run)->shm_device &&
	       own_has(run, OWN_SHM_FILE, st->st_ino);
}

/* Where the name of the entry that holds a path ends. */
static size_t entry_end(const char *path)
{
	return path[strlen(SHM)] ? strlen(SHM "/") + strcspn(path + strlen(SHM "/"), "/")
				 : strlen(SHM);
}

bool shm_is_own(const struct run *run, enum act act, const struct place *place)
{
	const size_t end = entry_end(place->path);
	char entry[PATH_MAX];
	struct statfs fs;
	struct stat st;

	if (place->path[end]) {
		snprintf(entry, sizeof(entry), "%.*s", (int)end, place->path);
		return lstat(entry, &st) == 0 && is_own_entry(run, &st);
	}
	if (act == ACT_CREATE && (place->fd < 0 || end == strlen(SHM)))
		return statfs(SHM, &fs) == 0 && fs.f_type == TMPFS_MAGIC;
	return is_own_entry(run, &place->st);
}

void shm_track(const struct notification *notif, const struct place *place, int fd)
{
	struct run *run = notif->run;
	struct stat st;

	/* What the policy grants there is the user's, and stays. */
	if (run->plan.access.namespaces || !path_within(place->path, SHM) ||
	    place->path[entry_end(place->path)] ||
	    tree_overrides_private(tree_find(&run->tree, place->path)))
		return;
	if ((fd >= 0 ? fstat(fd, &st)
		     : fstatat(place->dir, place->name, &st, AT_SYMLINK_NOFOLLOW)) == 0 &&
	    own_add(run, OWN_SHM_FILE, st.st_ino)) {
		broker_state(run)->shm_device = st.st_dev;
		watchdog_copy(run, &broker_state(run)->shm_device, sizeof(dev_t));
		watchdog_start(run);
	}
}

void shm_clear(const struct run *run)
{
	AUTO_FD top = broker_state(run)->shm_device ? open(SHM, FOLDER_FLAGS) : -1;
	AUTO_STRV names = {0};
	struct stat st;

	if (top >= 0)
		folder_list(top, ".", &names);
	for (const char *const *name = strv_items(&names); *name; name++) {
		if (fstatat(top, *name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !is_own_entry(run, &st) ||
		    unlinkat(top, *name, 0) == 0 || !S_ISDIR(st.st_mode))
			continue;
		if ((st.st_mode & S_IRWXU) != S_IRWXU)
			(void)!fchmodat(top, *name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
		folder_remove(top, *name, -1);
	}
}
