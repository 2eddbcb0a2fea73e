/* sbx_changes_undo() and sbx_changes_apply(). */
#include <errno.h>

#include "api/changes.h"

enum {
	MOST_NAMED = 50
};

static int refuse_conflicts(const struct restore *r, sbx_error **err)
{
	AUTO_BUF names = {0};

	for (size_t i = 0; i < r->conflicts.count && i < MOST_NAMED; i++)
		buf_addf(&names, "%s%s", i ? ", " : "", r->conflicts.items[i]);
	if (r->conflicts.count > MOST_NAMED)
		buf_addf(&names, " and %zu more", r->conflicts.count - MOST_NAMED);
	if (names.failed)
		return error_nomem(err);
	return error_set(err, SBX_EREFUSED,
			 "nothing was changed, because of a conflict with later changes to: %s. "
			 "Name the other paths, or force it, which keeps the present versions in a "
			 "change set",
			 names.data);
}

/* Of a set that is done in part, the whole means the rest. */
static void skip_spent(const struct set *set)
{
	size_t unspent;

	store_count(set, &unspent);
	for (size_t i = 0; unspent && i < set->entries.count; i++)
		set->entries.items[i]->is_chosen &= !set->entries.items[i]->is_spent;
}

static int restore_locked(sbx_changes *changes, bool applies, const char *const *paths, bool force,
			  char *made, sbx_error **err)
{
	AUTO_LOCK lock = -1;
	AUTO_SET set = SET_EMPTY;
	CLEANUP(restore_clear) struct restore r = {&set, changes->state, .force = force};

	TRY(changes_lock(changes, &lock, err));
	TRY(restore_finish(changes->home, changes->workspace, changes->list.id, made, err));
	TRY(changes_load(changes, &set, err));
	if (applies != (set.origin == SET_STAGE))
		return error_set(
			err, SBX_EINVAL, "the change set %s is %s", set.id,
			applies ? "not staged, so there is nothing to apply"
				: "staged: drop it, or undo the set that applying it made");
	if (!set.is_locked)
		return error_set(err, SBX_EREFUSED,
				 "a run is still writing the change set %s; wait for it, or stop "
				 "its sandbox",
				 set.id);
	if (applies && !set.is_ended)
		return error_set(err, SBX_ESYSTEM, "cannot read all that was staged; it lies in %s",
				 set.folder);
	TRY(changes_choose(&set, paths, err));
	if (!paths)
		skip_spent(&set);
	if (!restore_plan(&r))
		return error_errno(err, errno == ENOMEM ? SBX_ENOMEM : SBX_ESYSTEM,
				   "cannot look at the paths of the change set %s", set.id);
	if (r.conflicts.count)
		return strv_add_all(&changes->conflicts, strv_items(&r.conflicts))
			       ? refuse_conflicts(&r, err)
			       : error_nomem(err);
	TRY(changes_check_plan(changes->manager, &r, err));
	return restore_run(&r, made, err);
}

static int restore(sbx_changes *changes, bool applies, const char *const *paths, unsigned int flags,
		   sbx_changes **made, sbx_error **err)
{
	char id[CHANGES_ID_BYTES] = "";

	strv_clear(&changes->conflicts);
	if (flags & ~(unsigned int)SBX_CHANGES_FORCE)
		return error_set(err, SBX_EINVAL, "unknown flags: %#x", flags);
	TRY(restore_locked(changes, applies, paths, flags, id, err));
	if (made && *id)
		return sbx_changes_open(changes->manager, id, made, err);
	if (made)
		*made = NULL;
	return 0;
}

SBX_EXPORT int sbx_changes_undo(sbx_changes *changes, const char *const *paths, unsigned int flags,
				sbx_changes **made, sbx_error **err)
{
	REQUIRE(changes);
	return restore(changes, false, paths, flags, made, err);
}

SBX_EXPORT int sbx_changes_apply(sbx_changes *changes, const char *const *paths, unsigned int flags,
				 sbx_changes **made, sbx_error **err)
{
	REQUIRE(changes);
	return restore(changes, true, paths, flags, made, err);
}

SBX_EXPORT const char *sbx_changes_conflict(const sbx_changes *changes, size_t index)
{
	return index < changes->conflicts.count ? changes->conflicts.items[index] : NULL;
}
