#include "workspace/changes/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "util/path.h"
#include "workspace/changes/recorder.h"
#include "workspace/changes/store.h"

/*
 * Marks the chosen paths of a set as undone or applied. If the set was itself made by an undo or
 * apply, that takes the mark from its source, and so on in turn.
 */
static bool mark_spent(struct set *set)
{
	AUTO_SET earlier = SET_EMPTY;
	char home[PATH_MAX], id[CHANGES_ID_BYTES];
	bool is_spent = true;

	path_parent(set->folder, home);
	for (struct set *at = set;; at = &earlier, is_spent = !is_spent) {
		for (size_t i = 0; i < set->entries.count; i++) {
			const struct entry *chosen = set->entries.items[i];
			const struct entry *entry = entries_find(&at->entries, chosen->path);

			if (chosen->is_chosen && entry_is_change(chosen) && entry &&
			    entry->is_spent != is_spent)
				set_put_flag(at, is_spent ? "spent" : "unspent", entry);
		}
		if (!set_flush(at))
			return false;
		memcpy(id, at->source, sizeof(id));
		if (!*id || strcmp(id, at->id) >= 0 ||
		    !set_load(&earlier, home, id, set->workspace) || !earlier.is_locked)
			return true;
	}
}

/* The set is ended whatever happens, so that what was done can be undone. */
static int carry_out(struct set *made, struct set *source, bool was_killed, char *id,
		     sbx_error **err)
{
	const char *const verb = set_origin_names[made->origin];
	struct change_list list = {0};
	const char *failed, *left = NULL;
	const bool ok = restore_paths(made, source, was_killed, &failed);
	const int cause = errno;

	for (size_t i = 0; i < made->entries.count; i++) {
		const struct entry *step = made->entries.items[i];
		struct entry *entry = entries_find(&source->entries, step->path);

		if (step->is_left)
			left = step->path;
		if (entry && step->is_chosen)
			entry->is_chosen = !step->is_left && (entry->is_chosen || was_killed);
	}
	const bool is_ended = (!ok || mark_spent(source)) && set_end(made, !ok, &list);
	strv_clear(&list.changes);
	if (ok && !is_ended)
		return error_errno(err, SBX_ESYSTEM, "cannot write the change set %s", made->id);
	memcpy(id, list.id, sizeof(list.id));
	if (!ok)
		return error_set(err, SBX_ESYSTEM, "cannot %s %s: %s%s%s", verb,
				 set_show(made, failed), strerror(cause),
				 *id ? "; what was done so far is the change set " : "", id);
	if (left && !was_killed)
		return error_set(err, SBX_ESYSTEM,
				 "%s was changed during the %s, and is left as it is",
				 set_show(made, left), verb);
	return 0;
}

static bool has_changes(const struct entries *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->items[i]->is_chosen)
			return true;
	return false;
}

static int keep_step(const struct restore *r, struct recorder *recorder, const struct entry *step,
		     sbx_error **err)
{
	struct set *made = recorder_set(recorder);
	const char *shown = set_show(made, step->path);
	struct stat st;

	if (step->after.type == IMAGE_FILE &&
	    (fstatat(r->source->data, set_data_name(step->after.data).text, &st, 0) < 0 ||
	     (uint64_t)st.st_size != step->after.size))
		return error_set(err, SBX_ESYSTEM, "the change set %s is damaged: it has lost %s",
				 r->source->id, shown);
	if (!recorder_note(recorder, step->path, CHANGE_REMOVE))
		return error_errno(err, SBX_ESYSTEM, "cannot keep %s, so nothing was changed",
				   shown);
	struct entry *entry = entries_find(&made->entries, step->path);
	if (!image_same_shape(&entry->before, &step->before) ||
	    (step->before.type != IMAGE_FOLDER && !image_same_time(&entry->before, &step->before)))
		return error_set(err, SBX_EREFUSED, "%s is being changed, so nothing was", shown);
	entry->is_chosen = true;
	return image_copy(&entry->after, &step->after) ? 0 : error_nomem(err);
}

static int prepare(struct restore *r, struct recorder *recorder, sbx_error **err)
{
	struct set *made = recorder_set(recorder);

	made->origin = r->source->origin == SET_STAGE ? SET_APPLY : SET_UNDO;
	memcpy(made->source, r->source->id, sizeof(made->source));
	for (size_t i = 0; i < r->plan.count; i++)
		TRY(keep_step(r, recorder, r->plan.items[i], err));
	if (!recorder_note_other_names(recorder))
		return error_errno(err, SBX_ESYSTEM,
				   "cannot look for hard links, so nothing was changed");
	for (size_t i = 0; i < made->entries.count; i++)
		if (made->entries.items[i]->is_chosen)
			set_put_image(made, made->entries.items[i], &made->entries.items[i]->after);
	set_put_flag(made, "ready", NULL);
	return set_flush(made) ? 0
			       : error_errno(err, SBX_ESYSTEM,
					     "cannot write a change set, so nothing was changed");
}

int restore_run(struct restore *r, char *made, sbx_error **err)
{
	if (!has_changes(&r->plan))
		return mark_spent(r->source)
			       ? 0
			       : error_errno(err, SBX_ESYSTEM, "cannot write the change set %s",
					     r->source->id);
	struct recorder *recorder = recorder_new(r->state, r->source->workspace, false, NULL);
	if (!recorder)
		return error_nomem(err);
	struct set *set = recorder_set(recorder);
	int rc = prepare(r, recorder, err);
	entries_clear(&r->plan);
	if (rc == 0)
		rc = carry_out(set, r->source, false, made, err);
	else if (set->folder)
		set_remove(set->folder, -1);
	recorder_free(recorder);
	return rc;
}

static int finish(struct set *made, const char *home, char *id, sbx_error **err)
{
	AUTO_SET source = SET_EMPTY;

	if (!made->is_ready)
		return set_remove(made->folder, -1)
			       ? 0
			       : error_errno(err, SBX_ESYSTEM, "cannot remove %s", made->folder);
	if (!set_load(&source, home, made->source, made->workspace) && errno != ENOENT)
		return error_errno(err, SBX_ESYSTEM, "cannot read the change set %s", made->source);
	if (!source.is_locked) {
		struct change_list list = {0};
		const bool ok = set_end(made, true, &list);

		strv_clear(&list.changes);
		return ok ? 0 : error_errno(err, SBX_ESYSTEM, "cannot write %s", made->folder);
	}
	for (size_t i = 0; i < made->entries.count; i++) {
		struct entry *entry = made->entries.items[i];

		entry->is_chosen = entry->after.type && !entry->is_same;
		entry->is_linked = entry->before.data;
	}
	return carry_out(made, &source, true, id, err);
}

int restore_finish(const char *home, const char *workspace, const char *source, char *made,
		   sbx_error **err)
{
	AUTO_STRV ids = {0};
	AUTO_SET set = SET_EMPTY;
	char other[CHANGES_ID_BYTES];

	if (!store_list(home, &ids))
		return error_errno(err, SBX_ESYSTEM, "cannot read %s", home);
	for (size_t i = 0; i < ids.count; i++)
		if (store_load_unfinished(&set, home, ids.items[i], workspace))
			TRY(finish(&set, home, strcmp(set.source, source) == 0 ? made : other,
				   err));
	return 0;
}
