/*
 * Pointers: .git and commondir files, and the setting core.worktree, whose role is GIT_CONFIG.
 * A pointer may lead into a temporary folder only if it lies in one, and may bring no hooks.
 */
#include <stdlib.h>

#include "access/git/config.h"
#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"
#include "util/ascii.h"
#include "util/resource_error.h"

enum {
	MOST_POINTERS = 1 << 14
};

/* A pointer that this run has written or met. A later link or folder could lead it astray. */
struct git_pointer {
	struct git_pointer *next;
	enum git_role role;
	char *text, *target; /* these follow folder in memory */
	char folder[];
};

/* Where something lies until a move, into PATH_MAX bytes. False if a link will lead there. */
static bool before_move(const struct git_move *move, const char *path, char *now)
{
	if (!move->to || !path_within(path, move->to))
		return path_join_into(now, "/", path);
	return move->from && path_rebase(path, move->to, move->from, now);
}

static int look(void *context, const char *path, struct stat *st, char *target)
{
	const struct git_move *move = context;
	char now[PATH_MAX], host[PATH_MAX];

	if (!before_move(move, path, now) || path_within(path, "/proc") ||
	    !tree_to_host(move->tree, now, host))
		return EPERM;
	const int error = resolve_look_at(AT_FDCWD, host, st, target);
	return !error && S_ISLNK(st->st_mode) && tree_movable(move->tree, path) ? EPERM : error;
}

/* Such a path can only be led astray by a change on the direct way to its target. */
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

/* Git writes a checkout into a working tree with the user's rights. */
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

static bool leads_well(const struct git_move *move, enum git_role role, const char *folder,
		       const char *text, struct resolved *found)
{
	const struct resolve_options options = {.look = look, .context = (void *)move};

	return goes_up_only_at_first(text) && resolve(folder, text, &options, found) == 0 &&
	       (!found->error || found->error == ENOENT || found->error == ENOTDIR) &&
	       (!git_guard_is_exempt(move->tree, found->path) ||
		git_guard_is_exempt(move->tree, folder)) &&
	       (role != GIT_CONFIG || may_be_tree(move->tree, found->path));
}

static struct git_survey survey(const struct run *run, const char *top, const char *git)
{
	struct git_survey found = {.tree = &run->tree};
	char host_top[PATH_MAX], host_git[PATH_MAX];

	if ((top && !tree_to_host(&run->tree, top, host_top)) ||
	    (git && !tree_to_host(&run->tree, git, host_git)))
		return (struct git_survey){.error = ENAMETOOLONG};
	do {
		git_survey_clear(&found);
		git_survey(&found, top ? host_top : NULL, git ? host_git : NULL);
	} while (found.error == EWOULDBLOCK && git_stage_serve(run));
	return found;
}

/* Whether the first survey has a source that the second lacks. In doubt, it has. Frees both. */
static bool adds_source(struct git_survey with, struct git_survey without, bool only_prepared)
{
	bool adds = with.error;
	struct stat st;

	for (const char *const *source = strv_items(&with.sources); !adds && *source; source++)
		adds = strings_find(strv_items(&without.sources), *source) < 0 &&
		       (!only_prepared || (tree_find(with.tree, *source)->writable &&
					   !git_source_is_lifted(with.tree, *source, *source) &&
					   (lstat(*source, &st) == 0 || errno != ENOENT)));
	git_survey_clear(&with);
	git_survey_clear(&without);
	return adds;
}

bool git_tree_is_prepared(const struct run *run, const char *top, const char *git)
{
	char dot_git[PATH_MAX];

	return (!git && !path_join_into(dot_git, top, ".git")) ||
	       adds_source(survey(run, top, git ? git : dot_git), survey(run, NULL, git), true);
}

bool git_folder_has_sources(const struct run *run, const char *git)
{
	return adds_source(survey(run, git, git), survey(run, git, NULL), false);
}

static bool shares_tree(const struct run *run, const char *common)
{
	char path[PATH_MAX], host[PATH_MAX];
	AUTO_BUF text = {0};

	if (!path_join_into(path, common, "config") || !tree_to_host(&run->tree, path, host))
		return true;
	const int error = git_read_path(host, &text);
	return error ? error != ENOENT && error != ENOTDIR : git_config_shares_tree(&text);
}

/* A relative core.hooksPath of the target's starts from each working tree that uses it. */
static bool brings_harm(const struct run *run, enum git_role role, const char *folder,
			const char *target)
{
	char top[PATH_MAX];

	/* Such a working tree needs no .git, and then nothing would guard its hooks later. */
	if (role == GIT_CONFIG)
		return adds_source(survey(run, target, folder), survey(run, NULL, folder), false);
	if (role == GIT_DOT_GIT)
		return git_tree_is_prepared(run, folder, target);
	if (git_tree_is_prepared(run, folder, target) || shares_tree(run, target))
		return true;
	for (const struct git_pointer *p = git_broker(run)->pointers; p; p = p->next)
		if (p->role == GIT_DOT_GIT && strcmp(p->target, folder) == 0 &&
		    git_tree_is_prepared(run, p->folder, target))
			return true;
	return git_guard_is_dot_git(path_last(folder)) && path_parent(folder, top) &&
	       git_tree_is_prepared(run, top, target);
}

static bool remember(const struct run *run, enum git_role role, const char *folder,
		     const char *text, const char *target)
{
	const size_t size = strlen(folder) + 1 + strlen(text) + 1 + strlen(target) + 1;
	struct git_broker *git = git_broker(run);
	struct git_pointer *p;

	for (p = git->pointers; p; p = p->next)
		if (p->role == role && strcmp(p->folder, folder) == 0 && strcmp(p->text, text) == 0)
			return true;
	if (git->pointer_count == MOST_POINTERS || !(p = malloc(sizeof(*p) + size)))
		return false;
	*p = (struct git_pointer){.next = git->pointers, .role = role};
	p->text = stpcpy(p->folder, folder) + 1;
	p->target = stpcpy(p->text, text) + 1;
	stpcpy(p->target, target);
	git->pointers = p;
	git->pointer_count++;
	return true;
}

/* Accepts a pointer only as git writes it, since other programs trim it in other ways. */
static bool parse(enum git_role role, const struct buf *text, char *path)
{
	const char *prefix = role == GIT_DOT_GIT ? "gitdir: " : "", *start = buf_text(text);

	if (strlen(start) != text->length || !string_starts(start, prefix))
		return false;
	start += strlen(prefix);
	const size_t length = strcspn(start, "\r\n\t\v\f");
	if (!length || length >= PATH_MAX || start[length + strspn(start + length, "\r\n")])
		return false;
	memcpy(path, start, length);
	path[length] = '\0';
	return path[0] != ' ' && path[length - 1] != ' ';
}

bool git_pointer_path_fits(const struct run *run, const struct git_spot *spot, const char *path)
{
	struct git_move *move = &git_broker(run)->arrival;
	char folder[PATH_MAX], target[PATH_MAX];
	struct resolved found;

	move->tree = &run->tree;
	/* A pointer in a folder that arrives may not lead out of that folder. */
	return leads_well(move, spot->role, spot->folder, path, &found) &&
	       (!move->to ||
		(path_within(spot->folder, move->to) && path_within(found.path, move->to))) &&
	       before_move(move, spot->folder, folder) && before_move(move, found.path, target) &&
	       (spot->role != GIT_CONFIG || may_be_tree(&run->tree, target)) &&
	       !brings_harm(run, spot->role, folder, target) &&
	       remember(run, spot->role, spot->folder, path, found.path);
}

bool git_pointer_fits(const struct run *run, const struct git_spot *spot, const struct buf *text)
{
	char path[PATH_MAX];

	/* An empty .git leads nowhere, and some programs make one to keep git out of a folder. */
	return !text->length ||
	       (parse(spot->role, text, path) && git_pointer_path_fits(run, spot, path));
}

static bool track(const struct run *run, enum git_role role, const char *folder, const char *text)
{
	struct resolved found;

	return !leads_well(&(struct git_move){.tree = &run->tree}, role, folder, text, &found) ||
	       remember(run, role, folder, text, found.path);
}

bool git_pointer_track(const struct run *run, const char *top)
{
	char file[PATH_MAX], host[PATH_MAX], path[PATH_MAX];

	return !path_join_into(file, top, ".git") || !tree_to_host(&run->tree, file, host) ||
	       (!is_resource_error(git_pointer_text(host, "gitdir: ", path)) &&
		(!path[0] || track(run, GIT_DOT_GIT, top, path)));
}

struct recall {
	const struct run *run;
	const char *folder;
	bool failed;
};

static bool recall_setting(void *context, const char *key, const char *value)
{
	struct recall *r = context;

	if (git_config_harm(key, value) == GIT_HARMLESS_IF_WRITABLE)
		r->failed |= !track(r->run, GIT_CONFIG, r->folder, value);
	return true;
}

/* A command can hide a pointer by taking away its own permission, and give that back later. */
static bool may_hide(const struct run *run, const char *path, int fd)
{
	struct stat st;

	return fstat(fd, &st) < 0 ||
	       (st.st_uid == geteuid() && tree_find(&run->tree, path)->writable);
}

static bool recall_file(const struct run *run, enum git_role role, int dir, const char *folder,
			const char *name)
{
	AUTO_FD fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct recall r = {run, folder, false};
	AUTO_BUF text = {0};
	char path[PATH_MAX];
	struct stat st;
	int error;

	if (fd < 0 || fstat(fd, &st) < 0)
		return errno == ENOENT;
	if (S_ISREG(st.st_mode) && (error = git_stage_read(run, fd, &text)))
		return error == EFBIG || (error == EACCES && path_join_into(path, folder, name) &&
					  !may_hide(run, path, fd));
	if (role == GIT_CONFIG)
		return (git_config_parse(&text, recall_setting, &r) || errno != ENOMEM) &&
		       !r.failed;
	return !parse(role, &text, path) || track(run, role, folder, path);
}

static int recall_found(void *run, enum git_find what, int dir, int fd, const char *path)
{
	char top[PATH_MAX];
	bool ok = what != GIT_FOUND_CLOSED || !may_hide(run, path, fd);

	if (what == GIT_FOUND_FOLDER)
		ok = recall_file(run, GIT_COMMONDIR, fd, path, "commondir") &&
		     recall_file(run, GIT_CONFIG, fd, path, "config") &&
		     recall_file(run, GIT_CONFIG, fd, path, "config.worktree");
	else if (what == GIT_FOUND_DOT_GIT && path_parent(path, top))
		ok = recall_file(run, GIT_DOT_GIT, dir, top, path_last(path));
	return ok ? 0 : EACCES;
}

static bool recall_in(struct notification *notif, const char *folder)
{
	struct place at;

	return !tree_find(&notif->run->tree, folder)->writable ||
	       (walk_from(notif, -1, folder, END_LINK, &at) == 0 &&
		(at.fd < 0 || git_search(at.fd, folder, false, recall_found, notif->run) == 0));
}

bool git_pointers_recall(struct notification *notif)
{
	const struct rule_tree *tree = &notif->run->tree;

	if (git_broker(notif->run)->has_recalled)
		return true;
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->is_repository && !path_within(node->path, tree->workspace) &&
		    !(node->parent && node->parent->repository) && !recall_in(notif, node->path))
			return false;
	return git_broker(notif->run)->has_recalled = recall_in(notif, tree->workspace);
}

bool git_pointer_lies_in(const struct run *run, const char *folder)
{
	for (const struct git_pointer *p = git_broker(run)->pointers; p; p = p->next)
		if (path_within(p->folder, folder))
			return true;
	return false;
}

static bool survives(const struct run *run, const struct git_move *move,
		     const struct git_pointer *p, bool moves)
{
	char folder[PATH_MAX], now[PATH_MAX];
	struct resolved found;

	if (!(moves ? path_rebase(p->folder, move->from, move->to, folder)
		    : path_join_into(folder, "/", p->folder)))
		return false;
	/* What has moved into a temporary folder is no longer guarded. */
	if (moves && git_guard_is_exempt(&run->tree, folder))
		return true;
	/* The old entry stays until it is found gone, since the move may yet fail. */
	return leads_well(move, p->role, folder, p->text, &found) &&
	       before_move(move, found.path, now) &&
	       (strcmp(now, p->target) == 0 || !brings_harm(run, p->role, p->folder, now)) &&
	       (!moves || remember(run, p->role, folder, p->text, found.path));
}

bool git_pointers_survive(const struct run *run, const char *from, const char *to)
{
	static const char *const names[] = {
		[GIT_CONFIG] = ".", [GIT_DOT_GIT] = ".git", [GIT_COMMONDIR] = "commondir"};

	for (struct git_pointer **link = &git_broker(run)->pointers, *p; (p = *link);) {
		const bool moves = from && path_within(p->folder, from);
		const bool affected = moves || strncasecmp(p->target, to, strlen(to)) == 0;

		if (affected && !git_guard_holds(&run->tree, p->folder, names[p->role])) {
			*link = p->next;
			git_broker(run)->pointer_count--;
			free(p);
			continue;
		}
		if (affected && !survives(run, &(struct git_move){&run->tree, from, to}, p, moves))
			return false;
		link = &p->next;
	}
	return true;
}
