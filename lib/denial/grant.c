#include "denial/grant.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan/git.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/shortage.h"

/* Nothing in these is suggested for writing. */
static const char *const system_trees[] = {
	"/bin",	   "/boot",    "/dev",	       "/etc",	     "/lib", "/lib32",
	"/lib64",  "/nix",     "/proc",	       "/sbin",	     "/sys", "/usr",
	"/System", "/Library", "/private/etc", "/var/spool", NULL,
};

/* These hold the folders of many programs or people, so only what lies inside is suggested. */
static const char *const shared_folders[] = {
	"/",	    "/home", "/home/*",	   "/media",	  "/mnt",     "/opt",
	"/root",    "/run",  "/run/user",  "/run/user/*", "/srv",     "/Users",
	"/Users/*", "/var",  "/var/cache", "/var/lib",	  "/var/log", NULL,
};

/* Whoever reaches one of these controls the machine, or the user's whole session. */
static const char *const master_sockets[] = {
	"docker.sock", "containerd.sock", "podman.sock", "crio.sock", "system_bus_socket",
	"bus",	       "private",	  NULL,
};

/* After a shortage, a place that holds credentials may have passed for fit. */
static char *make(int *shortage, const char *key, const char *value, const char *suffix)
{
	char *grant;

	if (asprintf(&grant, "%s=%s%s", key, value, suffix) < 0)
		*shortage = ENOMEM;
	else if (!*shortage)
		return grant;
	else
		free(grant);
	return NULL;
}

static bool within_any(const char *const *trees, const char *path)
{
	for (; *trees; trees++)
		if (glob_covers(*trees + 1, path + 1))
			return true;
	return false;
}

static bool is_folder(int *shortage, const char *path)
{
	struct stat st;

	return shortage_unless(shortage, stat(path, &st) == 0) && S_ISDIR(st.st_mode);
}

/* Any folder on the way may be some user's home. A project's own .npmrc does not make it one. */
static bool touches_in_any_home(int *shortage, const char *name, const char *path)
{
	char home[PATH_MAX], secret[PATH_MAX];

	for (bool more = path_join_into(home, "/", path); more; more = path_up(home))
		if (path_join_into(secret, home, name) &&
		    (path_within(path, secret) ||
		     (path_within(secret, path) && is_folder(shortage, secret))))
			return true;
	return false;
}

static bool touches_credentials(int *shortage, const char *home, const char *path)
{
	struct resolved secret;

	for (const char *const *name = rule_secret_paths; *name; name++) {
		if (**name == '/' && glob_covers(*name + 1, path + 1))
			return true;
		if (**name == '~' && touches_in_any_home(shortage, *name + 2, path))
			return true;
		if ((**name == '/' || home) &&
		    !shortage_note(shortage,
				   resolve(home ? home : "/", *name + (**name == '~' ? 2 : 0), NULL,
					   &secret)) &&
		    (path_within(path, secret.path) ||
		     (!secret.missing && path_within(secret.path, path))))
			return true;
	}
	return false;
}

static bool is_fit(int *shortage, const struct plan *plan, const char *path)
{
	struct resolved home;
	bool has_home =
		plan->home && !shortage_note(shortage, resolve("/", plan->home, NULL, &home));

	for (const char *const *folder = shared_folders; *folder; folder++)
		if (fnmatch(*folder, path, FNM_PATHNAME) == 0)
			return false;
	return strings_find(system_trees, path) < 0 &&
	       !(has_home && path_within(home.path, path)) &&
	       !touches_credentials(shortage, has_home ? home.path : NULL, path);
}

static bool commit_would_do(const struct plan *plan, const struct view *view,
			    const struct rule *rule, const char *path)
{
	const struct node *repository = view_find(view, path);

	while (repository->parent && repository->parent->write_by == rule)
		repository = repository->parent;
	return plan->broker && plan->git == GIT_READ_ONLY && repository->is_dir &&
	       strcmp(path_last(repository->path), "hooks") != 0 &&
	       strcmp(path, repository->path) != 0 && !git_steers(path + strlen(repository->path));
}

static char *grant_write(int *shortage, const struct plan *plan, const struct view *view,
			 enum act act, const char *path)
{
	char folder[PATH_MAX];

	if (within_any(system_trees, path) && !path_within(path, view->workspace))
		return NULL;
	if (act >= ACT_CREATE && path_join_into(folder, "/", path) && path_up(folder) &&
	    is_fit(shortage, plan, folder) && !touches_credentials(shortage, NULL, path))
		return make(shortage, "write", folder, "/");
	/* Second best: the retry finds the folder made, which a plain mkdir takes as an error. */
	if ((act < ACT_CREATE || act == ACT_MKDIR) && is_fit(shortage, plan, path))
		return make(shortage, "write", path,
			    act == ACT_MKDIR || is_folder(shortage, path) ? "/" : "");
	return NULL;
}

char *grant_for_path(const struct plan *plan, const struct view *view, enum act act,
		     const char *path, const struct verdict *verdict, int *shortage)
{
	const struct rule *rule = verdict->rule;

	if (rule && rule->source == FROM_GIT && rule->kind == RULE_PROTECT)
		return make(shortage, "git",
			    commit_would_do(plan, view, rule, path) ? "commit" : "write", "");
	if (verdict->builtin || (rule && (rule->kind == RULE_PROTECT || rule->kind == RULE_DENY)))
		return NULL;
	if (act == ACT_CONNECT)
		return strings_find(master_sockets, path_last(path)) < 0 &&
				       is_fit(shortage, plan, path)
			       ? make(shortage, "unix_sockets", path, "")
			       : NULL;
	if (act > ACT_EXEC)
		return grant_write(shortage, plan, view, act, path);
	if (within_any(rule_system_paths, path) && !touches_credentials(shortage, NULL, path))
		return make(shortage, "read", ":system", "");
	return is_fit(shortage, plan, path)
		       ? make(shortage, "read", path, is_folder(shortage, path) ? "/" : "")
		       : NULL;
}
