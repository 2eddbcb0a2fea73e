/* sbx_cache_list_json() and sbx_cache_clean(). */
#include "workspace/cache.h"

#include <errno.h>
#include <stdlib.h>

#include "api/api.h"
#include "util/json.h"
#include "util/path.h"
#include "util/resolve.h"

/* Into PATH_MAX bytes, which stay empty if there is no folder for state. */
static int locate_shelf(const sbx_manager *manager, char *shelf, sbx_error **err)
{
	char *state;
	int rc = policy_locate_state(manager->policy, &manager->host, &state, err);

	*shelf = '\0';
	if (rc == 0 && state && !path_join_into(shelf, state, CACHE_SHELF))
		rc = error_errno(err, SBX_EPOLICY, "state");
	free(state);
	return rc;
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
	char shelf[PATH_MAX];
	json_t *object, *list;
	int rc;

	REQUIRE(manager);
	REQUIRE(json);
	if ((rc = locate_shelf(manager, shelf, err)) < 0)
		return rc;
	list = json_array();
	if (!cache_list(shelf, add_entry, list) && errno != ENOTDIR) {
		rc = errno == ENOMEM ? error_nomem(err)
				     : error_errno(err, SBX_ESYSTEM, "cannot read %s", shelf);
		json_decref(list);
		return rc;
	}
	object = json_object();
	return json_finish(object, json_put(object, "caches", list), json, err);
}

SBX_EXPORT int sbx_cache_clean(sbx_manager *manager, const char *workspace, sbx_error **err)
{
	char shelf[PATH_MAX], path[PATH_MAX];
	struct resolved real;
	int rc;

	REQUIRE(manager);
	if ((rc = locate_shelf(manager, shelf, err)) < 0)
		return rc;
	if (workspace && (!path_join_into(path, manager->host.workspace, workspace) ||
			  (errno = resolve("/", path, NULL, &real))))
		return error_errno(err, SBX_EINVAL, "%.100s", workspace);
	if (cache_clean(shelf, workspace ? real.path : NULL) || errno == ENOTDIR)
		return 0;
	if (errno == EBUSY)
		return error_set(err, SBX_ESYSTEM, "kept the caches that a run is using");
	return errno == ENOMEM ? error_nomem(err)
			       : error_errno(err, SBX_ESYSTEM, "cannot clean %s", shelf);
}
