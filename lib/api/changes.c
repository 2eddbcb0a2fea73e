/* Finding, listing and dropping change sets. */
#include "api/changes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"
#include "workspace/changes/recorder.h"
#include "workspace/changes/upper.h"

static int locate(sbx_manager *manager, sbx_changes *changes, sbx_error **err)
{
	struct resolved real;

	TRY(policy_locate_state(manager->policy, &manager->host, &changes->state, err));
	if ((errno = resolve("/", manager->host.workspace, NULL, &real)) ||
	    (changes->state && !set_locate(changes->state, real.path, changes->home)))
		return error_errno(err, errno == ENOMEM ? SBX_ENOMEM : SBX_ESYSTEM,
				   "cannot find the change sets of %s", manager->host.workspace);
	memcpy(changes->workspace, real.path, strlen(real.path) + 1);
	return 0;
}

static void clear(sbx_changes *changes)
{
	cleanup_free(&changes->state);
	strv_clear(&changes->list.changes);
	strv_clear(&changes->conflicts);
}

int changes_lock(const sbx_changes *changes, int *lock, sbx_error **err)
{
	*lock = store_lock(changes->home);
	return *lock >= 0 || errno == ENOENT || errno == ENOTDIR
		       ? 0
		       : error_errno(err, SBX_ESYSTEM, "cannot lock %s", changes->home);
}

/* ENOENT also if the run that was killed had changed nothing. */
static bool load(const sbx_changes *changes, const char *id, struct set *set)
{
	struct change_list list = {0};

	if (!set_load(set, changes->home, id, changes->workspace))
		return false;
	if (set->is_ended || !set->is_locked || *set->source)
		return true;
	const bool is_staged = set->origin == SET_STAGE;
	const bool ok = is_staged ? upper_recover(set, &list) : set_end(set, true, &list);
	strv_clear(&list.changes);
	if (ok)
		errno = ENOENT;
	/* Layers that cannot be read leave the set unfinished, so that it can still be dropped. */
	return ok ? *list.id : is_staged && !is_resource_error(errno);
}

static int explain(const sbx_changes *changes, const char *id, sbx_error **err)
{
	switch (errno) {
	case ENOMEM:
		return error_nomem(err);
	case ENOENT:
	case ENOTDIR:
		return error_set(err, SBX_EINVAL, "%s has no change set \"%.100s\"",
				 changes->workspace, id);
	case EPROTONOSUPPORT:
		return error_set(err, SBX_EUNSUPPORTED,
				 "the change set %s has the format of a later release", id);
	case EBADMSG:
		return error_set(err, SBX_ESYSTEM, "the change set %s is damaged: see %s/%s", id,
				 changes->home, id);
	default:
		return error_errno(err, SBX_ESYSTEM, "cannot read the change set %s", id);
	}
}

int changes_load(const sbx_changes *changes, struct set *set, sbx_error **err)
{
	return load(changes, changes->list.id, set) ? 0 : explain(changes, changes->list.id, err);
}

/* After a kill it is the same set again, so that repeating the call does not go one further. */
static int find_default(sbx_changes *changes, struct set *set, sbx_error **err)
{
	AUTO_STRV ids = {0};
	size_t unspent;

	if (!store_list(changes->home, &ids))
		return explain(changes, "", err);
	for (size_t i = ids.count; i--;)
		if (store_load_unfinished(set, changes->home, ids.items[i], changes->workspace)) {
			memcpy(changes->list.id, set->source, sizeof(set->source));
			if (load(changes, changes->list.id, set))
				return 0;
		}
	for (size_t i = ids.count; i--;) {
		if (set_load_outline(set, changes->home, ids.items[i]) &&
		    (set->origin == SET_UNDO || strcmp(set->command, CHANGES_BACKGROUND) == 0))
			continue;
		if (!load(changes, ids.items[i], set)) {
			if (errno != ENOENT)
				return explain(changes, ids.items[i], err);
		} else if (!store_count(set, &unspent) || unspent) {
			return 0;
		}
	}
	return error_set(err, SBX_EINVAL, "%s has no change set%s", changes->workspace,
			 ids.count ? " that is left to undo or apply" : "");
}

static int open_set(sbx_changes *changes, const char *id, sbx_error **err)
{
	AUTO_LOCK lock = -1;
	AUTO_SET set = SET_EMPTY;

	TRY(changes_lock(changes, &lock, err));
	errno = ENOENT;
	if (!id)
		TRY(find_default(changes, &set, err));
	else if (lock < 0 || !set_is_id(id) || !load(changes, id, &set))
		return explain(changes, id, err);
	if (!set_list(&set, &changes->list))
		return error_nomem(err);
	memcpy(changes->list.id, set.id, sizeof(set.id));
	return 0;
}

SBX_EXPORT int sbx_changes_open(sbx_manager *manager, const char *id, sbx_changes **changes,
				sbx_error **err)
{
	REQUIRE(manager, changes);
	sbx_changes *opened = calloc(1, sizeof(*opened));
	if (!opened)
		return error_nomem(err);
	atomic_fetch_add(&manager->users, 1);
	opened->manager = manager;
	int rc = locate(manager, opened, err);
	if (rc == 0 && (rc = open_set(opened, id, err)) == 0)
		*changes = opened;
	else
		sbx_changes_free(opened);
	return rc;
}

SBX_EXPORT void sbx_changes_free(sbx_changes *changes)
{
	if (!changes)
		return;
	sbx_manager_free(changes->manager);
	clear(changes);
	free(changes);
}

GETTER(const char *, sbx_changes_id, const sbx_changes *changes, changes->list.id)

SBX_EXPORT const char *sbx_changes_path(const sbx_changes *changes, size_t index,
					sbx_change_kind *kind)
{
	if (index >= changes->list.changes.count)
		return NULL;
	if (kind)
		*kind = (sbx_change_kind)(changes->list.changes.items[index][0] - '0');
	return changes->list.changes.items[index] + 1;
}

static const char *state_of(const struct set *set)
{
	const bool is_staged = set->origin == SET_STAGE;
	size_t unspent;
	const size_t count = store_count(set, &unspent);

	if (!set->is_ended)
		return set->is_locked ? "unfinished" : "running";
	if (unspent == count)
		return is_staged ? "staged" : "recorded";
	if (unspent)
		return is_staged ? "partly applied" : "partly undone";
	return is_staged ? "applied" : "undone";
}

static bool describe(json_t *object, const struct set *set)
{
	size_t unspent;

	return json_put_text(object, "id", set->id) &&
	       json_put_text(object, "origin", set_origin_names[set->origin]) &&
	       json_put_text(object, "state", state_of(set)) &&
	       json_put(object, "created", json_integer(set->created / 1000000000)) &&
	       json_put(object, "command", json_lossy(*set->command ? set->command : NULL)) &&
	       json_put(object, "source", json_lossy(*set->source ? set->source : NULL)) &&
	       json_put(object, "interrupted", json_boolean(set->was_interrupted)) &&
	       json_put(object, "count", json_integer((json_int_t)store_count(set, &unspent)));
}

SBX_EXPORT int sbx_changes_list_json(sbx_manager *manager, char **json, sbx_error **err)
{
	CLEANUP(clear) sbx_changes place = {0};
	AUTO_JSON list = json_array();
	AUTO_STRV ids = {0};
	AUTO_LOCK lock = -1;
	AUTO_SET set = SET_EMPTY;
	bool ok = true;

	REQUIRE(manager, json);
	TRY(locate(manager, &place, err));
	TRY(changes_lock(&place, &lock, err));
	if (!store_list(place.home, &ids))
		return explain(&place, "", err);
	for (size_t i = ids.count; ok && i--;) {
		const bool is_read = load(&place, ids.items[i], &set);

		if (!is_read && errno == ENOENT)
			continue;
		if (!is_read && is_resource_error(errno))
			return explain(&place, ids.items[i], err);
		json_t *object = json_object();
		ok = json_array_append_new(list, object) == 0 &&
		     (is_read ? describe(object, &set)
			      : json_put_text(object, "id", ids.items[i]) &&
					json_put_text(object, "state", "unreadable"));
	}
	json_t *object = json_object();
	return json_finish(object, ok && json_put(object, "sets", json_incref(list)), json, err);
}

SBX_EXPORT int sbx_changes_json(const sbx_changes *changes, char **json, sbx_error **err)
{
	AUTO_JSON list = json_array();
	AUTO_LOCK lock = -1;
	AUTO_SET set = SET_EMPTY;
	bool ok = true;

	REQUIRE(changes, json);
	TRY(changes_lock(changes, &lock, err));
	TRY(changes_load(changes, &set, err));
	for (size_t i = 0; ok && i < set.entries.count; i++) {
		const struct entry *entry = set.entries.items[i];

		if (!entry_is_change(entry))
			continue;
		json_t *change = json_object();
		ok = json_array_append_new(list, change) == 0 &&
		     json_put_text(change, "path", set_show(&set, entry->path)) &&
		     json_put_text(change, "kind", sbx_change_kind_name(entry_kind(entry)));
	}
	json_t *object = json_object();
	ok = ok && describe(object, &set) && json_put(object, "changes", json_incref(list));
	return json_finish(object, ok, json, err);
}

/* The entries are sorted, so those within a path are found by bisection. */
static bool choose_within(const struct entries *entries, const char *path)
{
	size_t at = 0;
	bool found = false;

	for (size_t end = entries->count; at < end;) {
		const size_t middle = at + (end - at) / 2;

		if (path_compare(entries->items[middle]->path, path) < 0)
			at = middle + 1;
		else
			end = middle;
	}
	for (; at < entries->count && path_within(entries->items[at]->path, path); at++) {
		entries->items[at]->is_chosen = true;
		found |= entry_is_change(entries->items[at]);
	}
	return found;
}

int changes_choose(struct set *set, const char *const *paths, sbx_error **err)
{
	const struct resolve_options as_text = {.look = resolve_look_at_nothing};
	const struct resolve_options as_found = {.keep_last_link = true};
	struct resolved tidy;

	for (size_t i = 0; !paths && i < set->entries.count; i++)
		set->entries.items[i]->is_chosen = true;
	for (; paths && *paths; paths++)
		if (!**paths || ((resolve(set->workspace, *paths, &as_text, &tidy) ||
				  !choose_within(&set->entries, tidy.path)) &&
				 (resolve(set->workspace, *paths, &as_found, &tidy) ||
				  !choose_within(&set->entries, tidy.path))))
			return error_set(err, SBX_EINVAL,
					 "the change set %s has no change at \"%.200s\"", set->id,
					 *paths);
	return 0;
}

SBX_EXPORT int sbx_changes_drop(sbx_changes *changes, sbx_error **err)
{
	AUTO_LOCK lock = -1;
	AUTO_SET set = SET_EMPTY;
	char made[CHANGES_ID_BYTES];

	REQUIRE(changes);
	TRY(changes_lock(changes, &lock, err));
	TRY(restore_finish(changes->home, changes->workspace, "", made, err));
	if (!set_load(&set, changes->home, changes->list.id, changes->workspace))
		return explain(changes, changes->list.id, err);
	if (!set.is_locked)
		return error_set(err, SBX_EREFUSED,
				 "a run is still writing the change set %s; wait for it, or stop "
				 "its sandbox",
				 set.id);
	return set_remove(set.folder, -1)
		       ? 0
		       : error_errno(err, SBX_ESYSTEM, "cannot remove %s", set.folder);
}
