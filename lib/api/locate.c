#include "api/locate.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#endif

#include "paths.h"
#include "protocol/proxy.h"
#include "util/array.h"
#include "util/ascii.h"
#include "util/path.h"
#include "util/resource_error.h"

static bool find_program(char *path)
{
#ifdef __APPLE__
	return proc_pidpath(getpid(), path, PATH_MAX) > 0;
#else
	return realpath("/proc/self/exe", path);
#endif
}

/* Gives the path of the shared library, or of the program that libsbx is linked into. */
static bool find_self(char *path, bool *is_shared)
{
	static const char anchor;
	Dl_info info;

	*is_shared = dladdr(&anchor, &info) && info.dli_fname &&
		     string_starts(path_last(info.dli_fname), "libsbx");
	if (!*is_shared)
		return find_program(path);
	if (info.dli_fname[0] == '/')
		return path_join_into(path, "/", info.dli_fname);
	return realpath(info.dli_fname, path);
}

static bool search(const char *self, bool is_shared, char *found, int *resource_error)
{
	const char *places[] = {HELPER_FROM_LIBDIR, "../libexec/sbx-helper", HELPER_INSTALLED};
	char folder[PATH_MAX];
	bool has_folder = self && resource_error_unless(resource_error, realpath(self, folder)) &&
			  path_up(folder);

	/* A program may lie in a writable path, where a command could plant a helper near it. */
	if (!is_shared)
		places[0] = HELPER_INSTALLED;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if ((has_folder || places[i][0] == '/') &&
		    path_join_into(found, folder, places[i]) &&
		    resource_error_unless(resource_error, access(found, X_OK) == 0))
			return true;
	return false;
}

/* sbx is loaded afresh for each run, and looks for all its libraries beside this one. */
static bool add_command_line(const char *library, struct strv *files)
{
	char path[PATH_MAX];

	if (!find_program(path))
		return !is_resource_error(errno);
	if (strcmp(path_last(path), "sbx") != 0)
		return true;
	return strv_add(files, path) && path_join_into(path, "/", library) && path_up(path) &&
	       strv_add(files, path);
}

static int locate_own_files(const sbx_policy *policy, struct host *host, int *resource_error,
			    sbx_error **err)
{
	char self[PATH_MAX], found[PATH_MAX];
	bool is_shared;
	const bool has_self = resource_error_unless(resource_error, find_self(self, &is_shared));
	struct strv *files = &host->own_files;

	if (has_self && (!strv_add(files, self) || (is_shared && !add_command_line(self, files))))
		return error_nomem(err);
	if (policy_states(policy, KEY_HELPER)) {
		TRY(host_locate(host, policy, KEY_HELPER, &host->helper, err));
		return strv_add(files, host->helper) ? 0 : error_nomem(err);
	}
	/* The helper is protected by the name that it was found under, with any link on the way. */
	if (search(has_self ? self : NULL, is_shared, found, resource_error) &&
	    (!strv_add(files, found) || !(host->helper = realpath(found, NULL))))
		return error_errno(err, SBX_ESYSTEM, "cannot resolve %s", found);
	return 0;
}

int locate_helper(const sbx_policy *policy, struct host *host, sbx_error **err)
{
	char folder[PATH_MAX];
	int resource_error = 0;

	TRY(locate_own_files(policy, host, &resource_error, err));
	if (host->helper &&
	    resource_error_unless(&resource_error, realpath(host->helper, folder)) &&
	    path_up(folder) &&
	    (!(host->proxy = path_join(folder, PROXY_PROGRAM)) ||
	     !strv_add(&host->own_files, host->proxy)))
		return error_nomem(err);
	return resource_error_report(0, resource_error, "cannot look for sbx-helper", err);
}

int locate_require_helper(const struct host *host, sbx_error **err)
{
	if (!host->helper)
		return error_set(err, SBX_EHELPER,
				 "sbx-helper is neither near the library nor at " HELPER_INSTALLED
				 "; install it, or set linux.helper");
	if (access(host->helper, X_OK) < 0)
		return error_errno(err, SBX_EHELPER, "linux.helper: cannot run sbx-helper at %s",
				   host->helper);
	return 0;
}
