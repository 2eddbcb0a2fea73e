#include "supervisor/staging.h"

#include <errno.h>
#include <sys/stat.h>

#include "supervisor/backend_ops.h"
#include "supervisor/changes.h"
#include "util/folder.h"
#include "util/path.h"
#include "workspace/changes/recorder.h"

static bool covers(const struct run *run, const char *host)
{
	return paths_closest(&run->staging.overlaid, host) &&
	       !paths_closest(&run->staging.direct, host);
}

bool staging_shows(const struct run *run, const char *path)
{
	char host[PATH_MAX];

	return tree_to_host(&run->tree, path, host) && covers(run, host);
}

static bool is_staged(const struct node *node)
{
	return node && node->writable && !node->tmp && !rule_is_cache(node->write_by) &&
	       !(node->cover && node->cover->is_scratch) &&
	       (!tree_in_dev_or_proc(node->path) ||
		(path_within(node->path, "/dev/shm") && tree_overrides_private(node)));
}

static bool is_folder(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

/* A single file takes an overlay on its folder, and a missing folder on the nearest above it. */
static int add_overlay(struct run *run, const struct node *node, bool *lacks, sbx_error **err)
{
	char host[PATH_MAX], top[PATH_MAX];

	if (!tree_to_host(&run->tree, node->path, host) || !path_join_into(top, "/", host))
		return error_errno(err, SBX_EPOLICY, "changes: %s", node->path);
	while (!is_folder(top) && path_up(top))
		*lacks = true;
	const bool is_in_tmp = strcmp(top, host) != 0 && tree_find(&run->tree, top)->tmp;

	if (is_in_tmp && !node->is_dir)
		return error_set(err, SBX_EUNSUPPORTED,
				 "changes: stage cannot cover %s, a single file in a temporary "
				 "folder; name a folder that holds it",
				 host);
	if (is_in_tmp && !folder_make(host, 0777))
		return error_errno(err, SBX_EPOLICY, "write: cannot create %s", host);
	return strv_add(&run->staging.overlaid, is_in_tmp ? host : top) ? 0 : error_nomem(err);
}

static int choose_overlaid(struct run *run, bool *lacks, sbx_error **err)
{
	const struct rule_tree *tree = &run->tree;
	const struct node *workspace = tree_find(tree, tree->workspace);
	struct strv *overlaid = &run->staging.overlaid;

	if (workspace->writable && !is_staged(workspace))
		return error_set(err, SBX_EUNSUPPORTED,
				 "changes: stage cannot cover %s, which is a temporary folder or a "
				 "cache; work in a folder of its own",
				 tree->workspace);
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		if (is_staged(node) &&
		    (node->rules[RULE_WRITE] || node->source || !is_staged(node->parent)))
			TRY(add_overlay(run, node, lacks, err));
		/* Made any later, a cache could lie on an overlay. */
		else if (node->writable && node->is_dir && rule_is_cache(node->rules[RULE_WRITE]) &&
			 !is_folder(node->path))
			*lacks |= folder_make(node->path, 0777);
	}
	strv_sort_unique(overlaid);
	for (size_t i = 1; i < overlaid->count;)
		if (path_within(overlaid->items[i], overlaid->items[i - 1]))
			strv_remove(overlaid, i);
		else
			i++;
	return 0;
}

static bool holds_staged(const struct rule_tree *tree, const char *path)
{
	char host[PATH_MAX];

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (is_staged(node) &&
		    (!tree_to_host(tree, node->path, host) || path_within(host, path)))
			return true;
	return false;
}

/* No connection passes an overlay, and the supervisor itself writes the state and the audit log. */
static bool stays_direct(const struct rule_tree *tree, const struct node *node)
{
	const struct rule *protect = node->rules[RULE_PROTECT], *hide = node->rules[RULE_HIDE];
	struct stat st;

	if (!node->rules[RULE_WRITE] && !node->rules[RULE_SOCKET] &&
	    !(protect && protect->source == FROM_SELF) && !(hide && hide->source == FROM_STATE))
		return false;
	if (tree_replaces(tree, node->path) || lstat(node->path, &st) < 0)
		return false;
	if (node->rules[RULE_SOCKET] && !node->is_dir)
		return S_ISSOCK(st.st_mode);
	return !holds_staged(tree, node->path);
}

static bool choose_direct(struct run *run)
{
	const struct rule_tree *tree = &run->tree;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (covers(run, node->path) && stays_direct(tree, node) &&
		    !strv_add(&run->staging.direct, node->path))
			return false;
	return true;
}

/* Its mount is read-only. */
static bool is_direct_socket(const struct run *run, const struct node *node)
{
	struct stat st;

	return strings_find(strv_items(&run->staging.direct), node->path) >= 0 &&
	       lstat(node->path, &st) == 0 && S_ISSOCK(st.st_mode);
}

/* Whoever writes an upper layer decides what is applied, with no rule to judge it. */
static int require_closed_state(const struct run *run, const struct rule_tree *tree,
				sbx_error **err)
{
	const char *state = run->changes_state;

	if (tree_find(tree, state)->writable || holds_staged(tree, state))
		return error_set(
			err, SBX_EUNSUPPORTED,
			"changes: stage keeps its files in %s, so that may not be writable", state);
	return 0;
}

int staging_require_cover(const struct run *run, const struct rule_tree *tree, sbx_error **err)
{
	char host[PATH_MAX];

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (is_staged(node) && !is_direct_socket(run, node) &&
		    !(tree_to_host(tree, node->path, host) && covers(run, host)))
			return error_set(err, SBX_EUNSUPPORTED,
					 "changes: stage cannot cover %s once the sandbox has "
					 "started; list it under write, and start again",
					 node->path);
	return require_closed_state(run, tree, err);
}

/* Makes the folders that `write` asks for, which are then staged like any other. */
static int resolve_again(struct run *run, sbx_error **err)
{
	/* In a user namespace, root's files can no longer be told from other users'. */
	const struct strv reowned = run->tree.reowned;

	run->tree.reowned = (struct strv){0};
	tree_clear(&run->tree);
	const int rc = tree_resolve(&run->plan.access, TREE_LAUNCH, &run->tree, NULL, err);

	strv_clear(&run->tree.reowned);
	run->tree.reowned = reowned;
	return rc;
}

static int mount_overlays(struct run *run, sbx_error **err)
{
	struct recorder *recorder = changes_recorder(run, &run->command);
	const char *folder = recorder ? recorder_folder(recorder) : NULL;

	if (!folder)
		return error_errno(err, SBX_ESETUP, "changes: cannot make a change set in %s",
				   run->changes_state);
	TRY(run->ops->overlay(run, folder, err));
	/* An upper layer starts with the mode that its folder has now. */
	for (const char *const *top = strv_items(&run->staging.overlaid); *top; top++)
		if (!recorder_note(recorder, *top, CHANGE_WRITE))
			return error_errno(err, SBX_ESETUP, "changes: cannot stage %s", *top);
	return 0;
}

int staging_begin(struct run *run, sbx_error **err)
{
	bool lacks = false;

	TRY(tree_resolve(&run->plan.access, TREE_INSPECT, &run->tree, &run->command.report.warning,
			 err));
	TRY(require_closed_state(run, &run->tree, err));
	TRY(choose_overlaid(run, &lacks, err));
	if (!choose_direct(run))
		return error_nomem(err);
	if (run->staging.overlaid.count)
		TRY(mount_overlays(run, err));
	if (lacks)
		TRY(resolve_again(run, err));
	return staging_require_cover(run, &run->tree, err);
}
