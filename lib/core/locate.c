/* Finding sbx-helper. Never on PATH, where a command could have put its own. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/core.h"
#include "paths.h"
#include "util/array.h"
#include "util/path.h"

/* Of the library's file, or of the program if it is linked in. */
static bool find_self(char *path, bool *is_shared)
{
	static const char anchor;
	Dl_info info;

	*is_shared = dladdr(&anchor, &info) && info.dli_fname &&
		     strncmp(path_last(info.dli_fname), "libsbx", strlen("libsbx")) == 0;
	if (!*is_shared)
		return realpath("/proc/self/exe", path);
	if (info.dli_fname[0] == '/')
		return path_join_into(path, "/", info.dli_fname);
	return realpath(info.dli_fname, path);
}

static bool search(const char *self, bool is_shared, char *found)
{
	const char *places[] = {HELPER_FROM_LIBDIR, "../libexec/sbx-helper", HELPER_INSTALLED};
	char folder[PATH_MAX], candidate[PATH_MAX];
	bool has_folder = self && realpath(self, folder) && path_up(folder);

	/* A program may lie in a writable path, where a command could plant a helper near it. */
	if (!is_shared)
		places[0] = HELPER_INSTALLED;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if ((has_folder || places[i][0] == '/') &&
		    path_join_into(candidate, folder, places[i]) && access(candidate, X_OK) == 0)
			return realpath(candidate, found);
	return false;
}

int locate_helper(const sbx_policy *policy, struct host *host, sbx_error **err)
{
	char self[PATH_MAX], found[PATH_MAX];
	bool is_shared, has_self = find_self(self, &is_shared);
	int rc = 0;

	if (policy_states(policy, KEY_HELPER))
		rc = host_locate(host, policy, KEY_HELPER, &host->helper, err);
	else if (search(has_self ? self : NULL, is_shared, found) &&
		 !(host->helper = strdup(found)))
		rc = error_nomem(err);
	if (rc == 0 && ((has_self && !strv_add(&host->own_files, self)) ||
			(host->helper && !strv_add(&host->own_files, host->helper))))
		rc = error_nomem(err);
	return rc;
}

int manager_need_helper(const sbx_manager *manager, sbx_error **err)
{
	const char *helper = manager->host.helper;

	if (!helper)
		return error_set(err, SBX_EHELPER,
				 "sbx-helper is neither near the library nor at " HELPER_INSTALLED
				 "; install it, or set linux.helper");
	if (access(helper, X_OK) < 0)
		return error_errno(err, SBX_EHELPER, "linux.helper: cannot run sbx-helper at %s",
				   helper);
	return 0;
}
