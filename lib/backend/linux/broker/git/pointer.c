/*
 * A .git or commondir file may lead into a temporary folder only if it lies in one. The setting
 * core.worktree is a pointer too, with the role GIT_CONFIG.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "access/git/config.h"
#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"

enum {
	MOST_POINTERS = 1 << 14
};

/* Those that this run has written or met. A later link or folder could lead them astray. */
static struct pointer {
	enum git_role role;
	char *folder, *text, *target;
} * pointers;
static size_t pointer_count;

/* A folder that is about to move, or if from is NULL, a link that is about to appear. */
struct change {
	const struct rule_tree *tree;
	const char *from, *to;
};

static struct change expected;

static int look(void *context, const char *path, struct stat *st, char *target)
{
	const struct change *change = context;
	char now[PATH_MAX], host[PATH_MAX];
	int error;

	if (change->to && path_within(path, change->to)) {
		if (!change->from || !path_rebase(path, change->to, change->from, now))
			return EPERM;
	} else {
		path_join_into(now, "/", path);
	}
	if (path_within(path, "/proc") || !tree_to_host(change->tree, now, host))
		return EPERM;
	error = resolve_look_at(AT_FDCWD, host, st, target);
	return !error && S_ISLNK(st->st_mode) && tree_movable(change->tree, path) ? EPERM : error;
}

/* Then the way to the target is all that could be changed. */
static bool goes_up_only_at_first(const char *text)
{
	bool went_down = text[0] == '/';

	for (size_t length; *(text += strspn(text, "/")); text += length) {
		length = strcspn(text, "/");
		if (length == 2 && strspn(text, ".") == 2 && went_down)
			return false;
		went_down |= length > 2 || strspn(text, ".") < length;
	}
	return true;
}

/* Git writes a checkout there with the user's rights. */
static bool may_be_tree(const struct rule_tree *tree, const char *path)
{
	char folder[PATH_MAX];

	path_join_into(folder, "/", path);
	do {
		if (git_guard_is_git_folder(tree, folder))
			return false;
	} while (path_up(folder));
	return tree_find(tree, path)->writable;
}

static bool leads_well(const struct change *change, enum git_role role, const char *folder,
		       const char *text, struct resolved *found)
{
	const struct resolve_options options = {.look = look, .context = (void *)change};

	return goes_up_only_at_first(text) && resolve(folder, text, &options, found) == 0 &&
	       (!found->error || found->error == ENOENT || found->error == ENOTDIR) &&
	       (!git_guard_is_exempt(change->tree, found->path) ||
		git_guard_is_exempt(change->tree, folder)) &&
	       (role != GIT_CONFIG || may_be_tree(change->tree, found->path));
}

static void survey(const struct run *run, const char *top, const char *git, struct git_survey *s)
{
	char host_top[PATH_MAX], host_git[PATH_MAX];

	*s = (struct git_survey){.plan = &run->plan.access, .tree = &run->tree};
	if ((top && !tree_to_host(s->tree, top, host_top)) ||
	    (git && !tree_to_host(s->tree, git, host_git))) {
		s->error = ENAMETOOLONG;
		return;
	}
	do {
		git_survey_clear(s);
		git_survey(s, top ? host_top : NULL, git ? host_git : NULL);
	} while (s->error == EWOULDBLOCK && git_stage_serve());
}

/* Whether the first survey has a source that the second lacks. In doubt, it has. */
static bool adds_source(struct git_survey *with, struct git_survey *without, bool only_prepared)
{
	bool adds = with->error;
	struct stat st;

	for (const char *const *source = strv_items(&with->sources); !adds && *source; source++)
		adds = strings_find(strv_items(&without->sources), *source) < 0 &&
		       (!only_prepared || (tree_find(with->tree, *source)->writable &&
					   !git_source_is_lifted(with->tree, *source, *source) &&
					   (lstat(*source, &st) == 0 || errno != ENOENT)));
	git_survey_clear(with);
	git_survey_clear(without);
	return adds;
}

bool git_tree_is_prepared(const struct run *run, const char *top, const char *git)
{
	struct git_survey with, without;
	char dot_git[PATH_MAX];

	if (!git && !path_join_into(dot_git, top, ".git"))
		return true;
	survey(run, top, git ? git : dot_git, &with);
	survey(run, NULL, git, &without);
	return adds_source(&with, &without, true);
}

bool git_folder_has_sources(const struct run *run, const char *git)
{
	struct git_survey with, without;

	survey(run, git, git, &with);
	survey(run, git, NULL, &without);
	return adds_source(&with, &without, false);
}

static bool has_hooks_in_tree(const struct run *run, const char *top, const char *git)
{
	struct git_survey with, without;

	survey(run, top, git, &with);
	survey(run, NULL, git, &without);
	return adds_source(&with, &without, false);
}

/* A relative core.hooksPath of the target's starts from each tree that comes to use it. */
static bool brings_hooks(const struct run *run, enum git_role role, const char *folder,
			 const char *target)
{
	char top[PATH_MAX];

	/* Such a tree needs no .git, and without one nothing would guard its hooks later. */
	if (role == GIT_CONFIG)
		return has_hooks_in_tree(run, target, folder);
	if (git_tree_is_prepared(run, folder, target))
		return true;
	if (role == GIT_DOT_GIT)
		return false;
	for (const struct pointer *p = pointers; p < pointers + pointer_count; p++)
		if (p->role == GIT_DOT_GIT && strcmp(p->target, folder) == 0 &&
		    git_tree_is_prepared(run, p->folder, target))
			return true;
	return strcasecmp(path_last(folder), ".git") == 0 && path_join_into(top, "/", folder) &&
	       path_up(top) && git_tree_is_prepared(run, top, target);
}

static void drop(struct pointer *p)
{
	free(p->folder);
	free(p->text);
	free(p->target);
	*p = pointers[--pointer_count];
}

static bool remember(enum git_role role, const char *folder, const char *text, const char *target)
{
	struct pointer *grown, *p;

	for (size_t i = 0; i < pointer_count; i++)
		if (pointers[i].role == role && strcmp(pointers[i].folder, folder) == 0 &&
		    strcmp(pointers[i].text, text) == 0)
			return true;
	grown = pointer_count < MOST_POINTERS
			? array_grow(pointers, pointer_count, sizeof(*pointers))
			: NULL;
	if (!grown)
		return false;
	pointers = grown;
	p = &pointers[pointer_count++];
	*p = (struct pointer){role, strdup(folder), strdup(text), strdup(target)};
	if (p->folder && p->text && p->target)
		return true;
	drop(p);
	return false;
}

/* Only as git writes it, since other programs that read it trim it in other ways. */
static bool parse(const struct git_spot *spot, const struct buf *text, char *path)
{
	const char *prefix = spot->role == GIT_DOT_GIT ? "gitdir: " : "", *start = buf_text(text);
	size_t length;

	if (strlen(start) != text->length || strncmp(start, prefix, strlen(prefix)) != 0)
		return false;
	start += strlen(prefix);
	length = strcspn(start, "\r\n\t\v\f");
	if (!length || length >= PATH_MAX || start[length + strspn(start + length, "\r\n")])
		return false;
	memcpy(path, start, length);
	path[length] = '\0';
	return path[0] != ' ' && path[length - 1] != ' ';
}

void git_pointers_expect(const char *from, const char *to)
{
	expected = (struct change){.from = from, .to = to};
}

/* Where something is until the expected move, into PATH_MAX bytes. */
static bool find_now(const char *path, char *now)
{
	return expected.to ? path_within(path, expected.to) &&
				     path_rebase(path, expected.to, expected.from, now)
			   : path_join_into(now, "/", path);
}

bool git_pointer_path_fits(const struct run *run, const struct git_spot *spot, const char *path)
{
	char folder[PATH_MAX], target[PATH_MAX];
	struct resolved found;

	expected.tree = &run->tree;
	return leads_well(&expected, spot->role, spot->folder, path, &found) &&
	       find_now(spot->folder, folder) && find_now(found.path, target) &&
	       (spot->role != GIT_CONFIG || may_be_tree(&run->tree, target)) &&
	       !brings_hooks(run, spot->role, folder, target) &&
	       remember(spot->role, spot->folder, path, found.path);
}

bool git_pointer_fits(const struct run *run, const struct git_spot *spot, const struct buf *text)
{
	char path[PATH_MAX];

	/* An empty .git leads nowhere, and some programs make one to keep git out of a folder. */
	if (!text->length)
		return true;
	return parse(spot, text, path) && git_pointer_path_fits(run, spot, path);
}

static bool meet(const struct rule_tree *tree, enum git_role role, const char *folder,
		 const char *text)
{
	struct resolved found;

	return !leads_well(&(struct change){.tree = tree}, role, folder, text, &found) ||
	       remember(role, folder, text, found.path);
}

bool git_pointer_meet(const struct rule_tree *tree, const char *top)
{
	char file[PATH_MAX], host[PATH_MAX], path[PATH_MAX];
	int resource_error = 0;

	if (!path_join_into(file, top, ".git") || !tree_to_host(tree, file, host) ||
	    !git_read_pointer(host, "gitdir: ", path, &resource_error))
		return !resource_error;
	return meet(tree, GIT_DOT_GIT, top, path);
}

struct recall {
	const struct rule_tree *tree;
	struct git_spot spot;
	bool failed;
};

static bool recall_setting(void *context, const char *key, const char *value)
{
	struct recall *r = context;

	if (git_config_harm(key, value) == GIT_HARMLESS_IF_WRITABLE)
		r->failed |= !meet(r->tree, GIT_CONFIG, r->spot.folder, value);
	return true;
}

/* A command can hide a pointer by taking away its own permission, and give that back later. */
static bool may_hide(const struct rule_tree *tree, const char *path, const struct stat *st)
{
	return st->st_uid == geteuid() && tree_find(tree, path)->writable;
}

static void recall_file(struct recall *r, enum git_role role, int dir, const char *name)
{
	int fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), opened = -1;
	struct buf text = {0};
	char path[PATH_MAX];
	struct stat st;

	r->spot.role = role;
	if (fd < 0 || fstat(fd, &st) < 0)
		r->failed |= errno != ENOENT;
	else if (S_ISREG(st.st_mode) && (opened = git_stage_reopen(fd, O_RDONLY)) < 0)
		r->failed |= errno != EACCES || !path_join_into(path, r->spot.folder, name) ||
			     may_hide(r->tree, path, &st);
	else if (opened >= 0 && (errno = git_read_file(opened, &text)))
		r->failed |= errno != EFBIG;
	else if (role == GIT_CONFIG)
		r->failed |= !git_config_parse(&text, recall_setting, r) && errno == ENOMEM;
	else if (parse(&r->spot, &text, path))
		r->failed |= !meet(r->tree, role, r->spot.folder, path);
	fd_close(&opened);
	fd_close(&fd);
	buf_clear(&text);
}

static int recall_found(void *context, enum git_find what, int dir, int fd, const char *path)
{
	struct recall *r = context;
	struct stat st;

	path_join_into(r->spot.folder, "/", path);
	if (what == GIT_FOUND_FOLDER) {
		recall_file(r, GIT_COMMONDIR, fd, "commondir");
		recall_file(r, GIT_CONFIG, fd, "config");
		recall_file(r, GIT_CONFIG, fd, "config.worktree");
	} else if (what == GIT_FOUND_DOT_GIT && path_up(r->spot.folder)) {
		recall_file(r, GIT_DOT_GIT, dir, path_last(path));
	} else if (what == GIT_FOUND_CLOSED) {
		r->failed |= fstat(fd, &st) < 0 || may_hide(r->tree, path, &st);
	}
	return r->failed ? EACCES : 0;
}

static bool recall_in(struct notification *notif, const char *folder)
{
	struct recall r = {.tree = &notif->run->tree};
	struct place at;

	return !tree_find(r.tree, folder)->writable ||
	       (walk_from(notif, -1, folder, END_LINK, &at) == 0 &&
		(at.fd < 0 || git_search(at.fd, folder, false, recall_found, &r) == 0));
}

bool git_pointers_recall(struct notification *notif)
{
	const struct rule_tree *tree = &notif->run->tree;
	static bool done;

	if (done)
		return true;
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->is_repository && !path_within(node->path, tree->workspace) &&
		    !(node->parent && node->parent->repository) && !recall_in(notif, node->path))
			return false;
	return done = recall_in(notif, tree->workspace);
}

bool git_pointer_lies_in(const char *folder)
{
	for (size_t i = 0; i < pointer_count; i++)
		if (path_within(pointers[i].folder, folder))
			return true;
	return false;
}

static bool is_gone(const struct rule_tree *tree, const struct pointer *p)
{
	static const char *const names[] = {
		[GIT_CONFIG] = ".", [GIT_DOT_GIT] = ".git", [GIT_COMMONDIR] = "commondir"};
	char path[PATH_MAX], host[PATH_MAX];
	struct stat st;

	return path_join_into(path, p->folder, names[p->role]) && tree_to_host(tree, path, host) &&
	       lstat(host, &st) < 0 && errno == ENOENT;
}

/* Whether a change gives a pointer another target, and hooks with it. Both are judged where they
 * are now. */
static bool gains_hooks(const struct run *run, const struct change *change, const struct pointer *p,
			const char *target)
{
	char now[PATH_MAX];

	if (!(change->from && path_within(target, change->to)
		      ? path_rebase(target, change->to, change->from, now)
		      : path_join_into(now, "/", target)))
		return true;
	return strcmp(now, p->target) != 0 && brings_hooks(run, p->role, p->folder, now);
}

bool git_pointers_survive(const struct run *run, const char *from, const char *to)
{
	const struct change change = {&run->tree, from, to};
	struct resolved found;
	char folder[PATH_MAX];

	for (size_t i = pointer_count; i-- > 0;) {
		const struct pointer *p = &pointers[i];
		const bool moves = from && path_within(p->folder, from);

		if (!moves && strncasecmp(p->target, to, strlen(to)) != 0)
			continue;
		if (is_gone(&run->tree, p)) {
			drop(&pointers[i]);
			continue;
		}
		if (!(moves ? path_rebase(p->folder, from, to, folder)
			    : path_join_into(folder, "/", p->folder)))
			return false;
		/* What has moved into a temporary folder is no longer guarded. */
		if (moves && git_guard_is_exempt(&run->tree, folder))
			continue;
		/* The old record stays until it is found gone, since the move may yet fail. */
		if (!leads_well(&change, p->role, folder, p->text, &found) ||
		    gains_hooks(run, &change, p, found.path) ||
		    (moves && !remember(p->role, folder, p->text, found.path)))
			return false;
	}
	return true;
}
