#include "workspace/mirror.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "access/decide.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/identity.h"
#include "util/path.h"
#include "util/resolve.h"

/*
 * An item of the list ends in a NUL. It holds when the host's folder had last changed, and which
 * folder the mirror is, each in DIGITS digits, and then the mirror's path within the caches.
 */
#define NUMBER "%016" PRIx64
#define LIST_ENDING ".mirrors"
#define RETIRED UINT64_MAX

enum {
	DIGITS = 16,
	PATH_AT = 2 * DIGITS,
	LARGEST_LIST = 64 << 20,
	LARGEST_DATABASE = 16 << 20,
	MOST_DEPTH = 16,
	LOCK_WAIT_MS = 2000
};

struct mirrors {
	const struct sandbox_plan *plan;
	const struct rule_tree *tree;
	int list;
	int top;
	bool is_alone;	    /* no other run can have a file open in the caches */
	struct strv listed; /* sorted */
};

struct host_folder {
	char path[PATH_MAX]; /* as the links spell it */
	struct resolved real;
	int fd;
	bool is_ahead; /* the folder is newer than a copy that could not be renewed yet */
};

char *const *mirror_find(const struct sandbox_plan *plan, const char *host)
{
	for (size_t i = 0; i + MIRROR_WORDS <= plan->mirror.count; i += MIRROR_WORDS)
		if (path_within(host, plan->mirror.items[i + MIRROR_HOST]))
			return plan->mirror.items + i;
	return NULL;
}

/* The host's place for a path within the caches, into PATH_MAX bytes. NULL if it has none. */
static char *const *to_host(const struct sandbox_plan *plan, const char *rest, char *host)
{
	for (size_t i = 0; i + MIRROR_WORDS <= plan->mirror.count; i += MIRROR_WORDS) {
		char *const *words = plan->mirror.items + i;

		if (path_within(rest, words[MIRROR_NAME]) &&
		    path_rebase(rest, words[MIRROR_NAME], words[MIRROR_HOST], host))
			return words;
	}
	return NULL;
}

int mirror_open(const struct sandbox_plan *plan)
{
	char path[PATH_MAX + sizeof(LIST_ENDING)];

	snprintf(path, sizeof(path), "%s" LIST_ENDING, plan->access.cache);
	return fd_lift(open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
}

void mirror_lock(struct cache_hold *hold)
{
	/* A holder that has outlasted one wait is not waited for again. */
	const int64_t deadline = clock_after(hold->list_is_stuck ? 0 : LOCK_WAIT_MS);

	while ((hold->list_is_stuck =
			flock(hold->list, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) &&
	       clock_now() < deadline)
		poll(NULL, 0, 1);
}

static uint64_t number_of(int folder)
{
	struct identity id = {0};

	identity_at(folder, ".", &id);
	return id.inode ^ id.birth;
}

/* Whether a path in a cache matches one of its patterns with that sign. words may be NULL. */
static bool matches(char *const *words, char sign, const char *path)
{
	char pattern[NAME_MAX + 1];

	for (const char *at = words ? words[MIRROR_RULES] : ""; (at = strchr(at, sign)); at++) {
		snprintf(pattern, sizeof(pattern), "%.*s", (int)strcspn(at + 1, " "), at + 1);
		if (fnmatch(pattern, path, FNM_PATHNAME) == 0)
			return true;
	}
	return false;
}

static bool may_read(const struct mirrors *m, const char *path)
{
	const struct verdict verdict = access_decide(m->tree, ACT_READ, path);

	return verdict.allowed && !verdict.builtin && !tree_replaces(m->tree, path);
}

/* Links show the names in a folder, so the command has to be one that may read it. */
static bool open_host(const struct mirrors *m, struct host_folder *host)
{
	if (resolve("/", host->path, NULL, &host->real) == 0 && !host->real.missing &&
	    may_read(m, host->real.path))
		host->fd = folder_open(AT_FDCWD, host->real.path);
	return host->fd >= 0;
}

/* SQLite follows a link by itself, and would try to write beside the host's file. */
static bool is_database(const char *name)
{
	return strchr(name, '.') &&
	       strings_find(WORDS(".db", ".sqlite", ".sqlite3"), strrchr(name, '.')) >= 0;
}

/* The host's journals are left out, since one would spoil any other version of its database. */
static bool is_journal(const char *name)
{
	return (strstr(name, ".db-") || strstr(name, ".sqlite-") || strstr(name, ".sqlite3-")) &&
	       strings_find(WORDS("-wal", "-shm", "-journal"), strrchr(name, '-')) >= 0;
}

/* A copy has the time 0, and is renewed until a command has written it or its log. */
static void copy_file(const struct mirrors *m, struct host_folder *host, int folder,
		      const char *name, int64_t largest)
{
	char path[PATH_MAX], chunk[BUFSIZ], draft[32];
	AUTO_FD to = -1;
	struct stat st;
	ssize_t got = -1;

	if (fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		/* What a killed run has committed may be in the log alone. */
		snprintf(path, sizeof(path), "%s-wal", name);
		if (st.st_mtime || faccessat(folder, path, F_OK, 0) == 0)
			return;
		if (!m->is_alone && is_database(name)) {
			host->is_ahead = true;
			return;
		}
	}
	if (!path_join_into(path, host->real.path, name) || !may_read(m, path))
		return;
	snprintf(draft, sizeof(draft), ".sbx-%x", (unsigned int)getpid());
	AUTO_FD from = openat(host->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	unlinkat(folder, draft, 0);
	if (from >= 0 && fstat(from, &st) == 0 && S_ISREG(st.st_mode) && st.st_size <= largest)
		to = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	while (to >= 0 && (got = fd_read(from, chunk, sizeof(chunk))) > 0 &&
	       write(to, chunk, (size_t)got) == got)
		;
	if (got != 0 || fchmod(to, S_IRUSR | S_IWUSR) < 0 ||
	    futimens(to, (const struct timespec[2]){{0}}) < 0 ||
	    renameat(folder, draft, folder, name) < 0)
		unlinkat(folder, draft, 0);
}

static void adopt(const struct mirrors *m, int parent, const char *rest, int depth);

/* taken, unless NULL, gets the names that the folder has already. */
static bool add_links(const struct mirrors *m, int folder, const char *rest,
		      struct host_folder *host, struct strv *taken)
{
	char target[PATH_MAX], below[PATH_MAX];
	char *const *words = to_host(m->plan, rest, target);
	const size_t top = words ? strlen(words[MIRROR_NAME]) + 1 : 0;
	AUTO_STRV names = {0};
	bool ok = folder_list(host->fd, ".", &names);
	struct stat st;

	for (const char *const *name = strv_items(&names); ok && *name; name++) {
		if (!path_join_into(target, host->path, *name) ||
		    !path_join_into(below, rest, *name) || matches(words, '!', below + top) ||
		    is_journal(*name))
			continue;
		const bool is_whole = matches(words, '^', below + top);
		if (is_whole || is_database(*name))
			copy_file(m, host, folder, *name, is_whole ? INT64_MAX : LARGEST_DATABASE);
		if (is_whole && fstatat(host->fd, *name, &st, 0) == 0 && S_ISDIR(st.st_mode) &&
		    mkdirat(folder, *name, S_IRWXU) == 0)
			adopt(m, folder, below, 0);
		else if (symlinkat(target, folder, *name) < 0)
			ok = errno == EEXIST && (!taken || strv_add(taken, *name));
	}
	return ok;
}

static bool add_item(const struct mirrors *m, const struct host_folder *host, int folder,
		     const char *rest)
{
	char item[PATH_AT + PATH_MAX];
	const int length =
		1 + snprintf(item, sizeof(item), NUMBER NUMBER "%s",
			     in_nanoseconds(host->real.st.st_ctim), number_of(folder), rest);
	const off_t end = lseek(m->list, 0, SEEK_END);
	char usual[PATH_MAX];
	char *const *words = to_host(m->plan, rest, usual);

	/* A link that the command has moved no longer follows the host. */
	if (!words || strcmp(usual, host->path) != 0 ||
	    matches(words, '@',
		    rest + strlen(words[MIRROR_NAME]) + (strchr(rest + 1, '/') != NULL)))
		return true;
	if (end >= 0 && write(m->list, item, (size_t)length) == length)
		return true;
	if (end >= 0)
		(void)!ftruncate(m->list, end);
	return false;
}

bool mirror_fill(const struct sandbox_plan *plan, const struct rule_tree *tree, int list,
		 int folder, const char *path, const char *host)
{
	const struct mirrors m = {.plan = plan, .tree = tree, .list = list, .top = -1};
	const char *rest = path + strlen(plan->access.cache);
	struct host_folder from = {.fd = -1};
	const bool ok = path_join_into(from.path, "/", host) && open_host(&m, &from) &&
			add_links(&m, folder, rest, &from, NULL) &&
			add_item(&m, &from, folder, rest);

	fd_close(&from.fd);
	return ok;
}

static bool is_listed(const struct mirrors *m, const char *rest)
{
	return paths_closest(&m->listed, rest) == strlen(rest);
}

/* A command's own folder replaces an older one of the host's, and is merged with a newer one. */
static bool update(const struct mirrors *m, int folder, const char *rest, struct host_folder *host,
		   uint64_t since, int depth)
{
	AUTO_STRV taken = {0};
	const bool ok = add_links(m, folder, rest, host, &taken);
	char below[PATH_MAX];
	struct identity id;
	struct stat st;

	for (const char *const *name = strv_items(&taken); *name && depth < MOST_DEPTH; name++)
		if (fstatat(folder, *name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode) &&
		    identity_at(host->fd, *name, &id) && (!id.birth || id.birth > since) &&
		    path_join_into(below, rest, *name) && !is_listed(m, below))
			adopt(m, folder, below, depth + 1);
	return ok;
}

/* Makes a mirror of a folder that is there already. */
static void adopt(const struct mirrors *m, int parent, const char *rest, int depth)
{
	struct host_folder host = {.fd = -1};
	AUTO_FD folder = to_host(m->plan, rest, host.path) && open_host(m, &host)
				 ? folder_open(parent, path_last(rest))
				 : -1;

	if (folder >= 0 && update(m, folder, rest, &host, 0, depth))
		add_item(m, &host, folder, rest);
	fd_close(&host.fd);
}

static uint64_t read_number(const char *at)
{
	char digits[DIGITS + 1] = "";

	return strtoull(memcpy(digits, at, DIGITS), NULL, 16);
}

/* Gives the item's new time. For most items this takes one system call. */
static uint64_t renew(const struct mirrors *m, const char *item)
{
	const char *rest = item + PATH_AT;
	uint64_t time = read_number(item);
	struct host_folder host;
	struct stat st;

	if (!to_host(m->plan, rest, host.path) || stat(host.path, &st) < 0 ||
	    in_nanoseconds(st.st_ctim) == time)
		return time;
	host.fd = -1;
	host.is_ahead = false;
	AUTO_FD folder = folder_open(m->top, rest + 1);
	if (folder < 0 ? errno == ENOENT || errno == ENOTDIR
		       : number_of(folder) != read_number(item + DIGITS))
		time = RETIRED;
	else if (folder >= 0 && open_host(m, &host) && update(m, folder, rest, &host, time, 0) &&
		 !host.is_ahead)
		time = in_nanoseconds(host.real.st.st_ctim);
	fd_close(&host.fd);
	return time;
}

static bool is_live(const char *item)
{
	return strlen(item) > PATH_AT && read_number(item) != RETIRED &&
	       path_is_tidy(item + PATH_AT);
}

static bool renew_all(struct mirrors *m)
{
	char path[PATH_MAX + sizeof(LIST_ENDING)], digits[DIGITS + 1];
	AUTO_BUF text = {0};
	bool ok = snprintf(path, sizeof(path), "%s" LIST_ENDING, m->plan->access.cache) > 0 &&
		  buf_add_file(&text, path, LARGEST_LIST);

	for (size_t at = 0; ok && at < text.length; at += strlen(text.data + at) + 1)
		ok = !is_live(text.data + at) || strv_add(&m->listed, text.data + at + PATH_AT);
	strv_sort_unique(&m->listed);
	for (size_t at = 0; ok && at < text.length; at += strlen(text.data + at) + 1) {
		const char *item = text.data + at;

		if (!is_live(item))
			continue;
		const uint64_t time = renew(m, item);
		if (time == read_number(item))
			continue;
		snprintf(digits, sizeof(digits), NUMBER, time);
		ok = pwrite(m->list, digits, DIGITS, (off_t)at) == DIGITS;
	}
	return ok;
}

static void start(const struct mirrors *m, char *const *words)
{
	const char *name = words[MIRROR_NAME], *host = words[MIRROR_HOST];
	const bool is_shown = m->plan->access.broker && access(host, F_OK) == 0 &&
			      tree_find(m->tree, host)->readable;
	struct stat st;

	if (!is_shown && *words[MIRROR_RULES] != MIRROR_ALWAYS)
		return;
	if (fstatat(m->top, name + 1, &st, AT_SYMLINK_NOFOLLOW) == 0) {
		if (is_shown && S_ISDIR(st.st_mode) && !is_listed(m, name))
			adopt(m, m->top, name, 0);
	} else if (is_shown && !matches(words, '^', ".")) {
		(void)!symlinkat(host, m->top, name + 1);
	} else if (mkdirat(m->top, name + 1, S_IRWXU) == 0 && is_shown) {
		adopt(m, m->top, name, 0);
	}
}

void mirror_refresh(const struct sandbox_plan *plan, const struct rule_tree *tree,
		    struct cache_hold *hold)
{
	struct mirrors m = {.plan = plan, .tree = tree, .list = hold->list};

	if (!hold->is_open ||
	    (m.top = hold->files = fd_lift(open(plan->access.cache, FOLDER_FLAGS))) < 0)
		return;
	mirror_lock(hold);
	/* Each run keeps a shared lock on the folder, so that the next can tell. */
	m.is_alone = flock(m.top, LOCK_EX | LOCK_NB) == 0;
	flock(m.top, LOCK_SH | LOCK_NB);
	if (!plan->access.broker || renew_all(&m))
		for (size_t i = 0; i + MIRROR_WORDS <= plan->mirror.count; i += MIRROR_WORDS)
			start(&m, plan->mirror.items + i);
	flock(m.list, LOCK_UN);
	strv_clear(&m.listed);
}
