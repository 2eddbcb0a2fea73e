/* sbx_cache_list_json() and sbx_cache_clean(). */
#include "workspace/cache.h"

#include <errno.h>

#include "api/manager.h"
#include "util/path.h"
#include "util/resolve.h"

/* Into PATH_MAX bytes, which stay empty if there is no folder for state. */
static int locate_caches(const sbx_manager *manager, char *folder, sbx_error **err)
{
	AUTO_FREE char *state = NULL;

	*folder = '\0';
	TRY(policy_locate_state(manager->policy, &manager->host, &state, err));
	if (state && !path_join_into(folder, state, CACHE_ROOT))
		return error_errno(err, SBX_EPOLICY, "state");
	return 0;
}

static bool add_entry(void *list, const struct cache_entry *entry)
{
	json_t *object = json_object();
	const bool ok = json_put_text(object, "workspace", entry->workspace) &&
			json_put_text(object, "path", entry->folder) &&
			json_put(object, "bytes", json_integer(entry->bytes)) &&
			json_put(object, "used", json_integer(entry->used));

	if (json_array_append_new(list, object) == 0 && ok)
		return true;
	errno = ENOMEM;
	return false;
}

SBX_EXPORT int sbx_cache_list_json(sbx_manager *manager, char **json, sbx_error **err)
{
	json_auto_t *list = json_array();
	char folder[PATH_MAX];

	REQUIRE(manager, json);
	TRY(locate_caches(manager, folder, err));
	if (!cache_list(folder, add_entry, list) && errno != ENOTDIR)
		return errno == ENOMEM ? error_nomem(err)
				       : error_errno(err, SBX_ESYSTEM, "cannot read %s", folder);
	json_t *object = json_object();
	return json_finish(object, json_put(object, "caches", json_incref(list)), json, err);
}

SBX_EXPORT int sbx_cache_clean(sbx_manager *manager, const char *workspace, sbx_error **err)
{
	char folder[PATH_MAX], path[PATH_MAX];
	struct resolved real;

	REQUIRE(manager);
	TRY(locate_caches(manager, folder, err));
	if (workspace && (!path_join_into(path, manager->host.workspace, workspace) ||
			  (errno = resolve("/", path, NULL, &real))))
		return error_errno(err, SBX_EINVAL, "%.100s", workspace);
	if (cache_clean(folder, workspace ? real.path : NULL) || errno == ENOTDIR)
		return 0;
	if (errno == EBUSY)
		return error_set(err, SBX_ESYSTEM, "kept the caches that a run is using");
	return errno == ENOMEM ? error_nomem(err)
			       : error_errno(err, SBX_ESYSTEM, "cannot clean %s", folder);
}
