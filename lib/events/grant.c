#include "events/grant.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "access/builtin.h"
#include "access/git/guard.h"
#include "access/git/repository.h"
#include "access/tmp.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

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

/* These lie among the keys, and let a command sign without reading any. */
static bool is_signing_agent(const char *path)
{
	return fnmatch("*/S.gpg-agent*", path, 0) == 0 || fnmatch("*/S.keyboxd", path, 0) == 0 ||
	       fnmatch("*/.ssh/*agent*", path, 0) == 0;
}

/* After a resource error, a place that holds credentials may have passed for fit. */
static char *make(int *resource_error, const char *key, const char *value, const char *suffix)
{
	char *grant;

	if (asprintf(&grant, "%s=%s%s", key, value, suffix) < 0)
		*resource_error = ENOMEM;
	else if (!*resource_error)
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

static bool is_folder(int *resource_error, const char *path)
{
	struct stat st;

	return resource_error_unless(resource_error, stat(path, &st) == 0) && S_ISDIR(st.st_mode);
}

/* Any folder on the way may be some user's home. A project's own .npmrc does not make it one. */
static bool touches_in_any_home(int *resource_error, const struct builtin_entry *entry,
				const char *path)
{
	char home[PATH_MAX], secret[PATH_MAX];

	for (bool more = path_join_into(home, "/", path); more; more = path_up(home))
		if (builtin_in_home(entry, home, secret) &&
		    (path_within(path, secret) ||
		     (path_within(secret, path) && is_folder(resource_error, secret))))
			return true;
	return false;
}

static bool touches_credentials(int *resource_error, const struct access_plan *plan,
				const char *path)
{
	struct builtin_entry entry;

	for (const char *const *text = builtin_secrets; *text; text++)
		if (builtin_parse(plan, *text, &entry) && entry.mark != MARK_EXCEPTION &&
		    (*entry.path == '/' ? glob_covers(entry.rest, path + 1)
					: touches_in_any_home(resource_error, &entry, path)))
			return true;
	return false;
}

/* Those that links and variables lead to, too. */
static bool touches_secret(const struct rule_tree *tree, const char *path)
{
	for (const struct node *node = tree_first_from(tree, path);
	     node < tree->nodes + tree->count && path_within(node->path, path); node++)
		if (node->exists && node->hidden_by)
			return true;
	return tree_find(tree, path)->hidden_by;
}

static bool is_fit(int *resource_error, const struct rule_tree *tree, const char *path)
{
	struct resolved home;
	bool has_home =
		tree->plan->home &&
		!resource_error_save(resource_error, resolve("/", tree->plan->home, NULL, &home));

	for (const char *const *folder = shared_folders; *folder; folder++)
		if (fnmatch(*folder, path, FNM_PATHNAME) == 0)
			return false;
	return strings_find(system_trees, path) < 0 &&
	       !(has_home && path_within(home.path, path)) &&
	       !touches_credentials(resource_error, tree->plan, path) &&
	       !touches_secret(tree, path);
}

/* A folder's own grant also covers what has yet to be made in it. */
static char *grant_builtin(int *resource_error, const struct rule_tree *tree,
			   const struct rule *rule, const char *path)
{
	const char *key = rule->kind == RULE_GUARD ? "write" : "expose";
	const struct node *node = tree_find(tree, path);
	char host[PATH_MAX];

	if (rule->kind == RULE_GUARD || !node->exists) {
		while (node->parent && node->rules[rule->kind] != rule)
			node = node->parent;
		path = node->parent ? node->path : NULL;
	}
	/* A refusal to move a folder may be for a rule below it. */
	if (!path || !tree_to_host(tree, path, host))
		return make(resource_error, key, rule->kind == RULE_GUARD ? ":autorun" : ":secrets",
			    "");
	return make(resource_error, key, host, "");
}

static char *grant_in_tmp(int *resource_error, const struct node *root, enum act act,
			  const char *path)
{
	char entry[PATH_MAX];

	/* Only its folder can let a name go. */
	if (!tmp_entry(root, path, entry) || (act == ACT_REMOVE && strcmp(entry, path) == 0))
		return make(resource_error, "tmp", "shared", "");
	return make(resource_error, "write", entry, is_folder(resource_error, entry) ? "/" : "");
}

static bool commit_would_do(const struct rule_tree *tree, const struct rule *rule, const char *path)
{
	const struct node *repository = tree_find(tree, path);

	while (repository->parent && repository->parent->write_by == rule)
		repository = repository->parent;
	return tree->plan->broker && tree->plan->git == GIT_READ_ONLY && repository->is_dir &&
	       strcmp(path_last(repository->path), "hooks") != 0 &&
	       strcmp(path, repository->path) != 0 && !git_steers(path + strlen(repository->path));
}

static char *grant_write(int *resource_error, const struct rule_tree *tree, enum act act,
			 const char *path)
{
	char folder[PATH_MAX];

	if (within_any(system_trees, path) && !path_within(path, tree->workspace))
		return NULL;
	/* A grant inside a repository would open its hooks. Its working tree leaves that to `git`.
	 */
	if (git_working_tree(path, folder))
		return !tree_find(tree, folder)->writable && is_fit(resource_error, tree, folder)
			       ? make(resource_error, "write", folder, "/")
			       : NULL;
	if (act >= ACT_CREATE && path_join_into(folder, "/", path) && path_up(folder) &&
	    is_fit(resource_error, tree, folder) &&
	    !touches_credentials(resource_error, tree->plan, path))
		return make(resource_error, "write", folder, "/");
	/* Second best: the retry finds the folder made, which a plain mkdir takes as an error. */
	if ((act < ACT_CREATE || act == ACT_MKDIR) && is_fit(resource_error, tree, path))
		return make(resource_error, "write", path,
			    act == ACT_MKDIR || is_folder(resource_error, path) ? "/" : "");
	return NULL;
}

char *grant_for_path(const struct rule_tree *tree, enum act act, const char *path,
		     const struct verdict *verdict, int *resource_error)
{
	const struct rule *rule = verdict->rule;
	char lift[PATH_MAX];

	if (rule == &git_guard_rule)
		return git_guard_lift(tree, path, lift, resource_error)
			       ? make(resource_error, "write", lift, "")
		       : tree->plan->git == GIT_COMMIT
			       ? make(resource_error, "git", "write", "")
			       : make(resource_error, "write", rule->path, "");
	if (rule && rule->source == FROM_GIT && rule->kind == RULE_PROTECT)
		return make(resource_error, "git",
			    commit_would_do(tree, rule, path) ? "commit" : "write", "");
	if (verdict->builtin || tree_is_denied_secret(rule) ||
	    (rule && (rule->kind == RULE_PROTECT || rule->kind == RULE_DENY)))
		return NULL;
	if (rule && rule->source == FROM_BUILTIN && act != ACT_CONNECT)
		return grant_builtin(resource_error, tree, rule, path);
	if (act > ACT_EXEC && act != ACT_CONNECT && tmp_root(tree, path))
		return grant_in_tmp(resource_error, tmp_root(tree, path), act, path);
	if (act == ACT_CONNECT)
		return strings_find(master_sockets, path_last(path)) < 0 &&
				       (is_signing_agent(path) ||
					is_fit(resource_error, tree, path))
			       ? make(resource_error, "unix_sockets", path, "")
			       : NULL;
	if (act > ACT_EXEC)
		return grant_write(resource_error, tree, act, path);
	if (within_any(rule_system_paths, path) &&
	    !touches_credentials(resource_error, tree->plan, path))
		return make(resource_error, "read", ":system", "");
	return is_fit(resource_error, tree, path) ? make(resource_error, "read", path,
							 is_folder(resource_error, path) ? "/" : "")
						  : NULL;
}
