#include "events/grant.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "access/builtin.h"
#include "access/drafts.h"
#include "access/git/guard.h"
#include "access/git/repository.h"
#include "access/tmp.h"
#include "events/tool_folder.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

/* Nothing in these folders is suggested for writing. */
static const char *const system_folders[] = {
	"/bin",	   "/boot",    "/dev",	       "/etc",	     "/lib", "/lib32",
	"/lib64",  "/nix",     "/proc",	       "/sbin",	     "/sys", "/usr",
	"/System", "/Library", "/private/etc", "/var/spool", NULL,
};

/* Whoever reaches one of these sockets controls the machine, or the user's whole session. */
static const char *const master_sockets[] = {
	"docker.sock", "containerd.sock", "podman.sock", "crio.sock", "system_bus_socket",
	"bus",	       "private",	  NULL,
};

/* An agent's socket lies among the keys, and lets a command sign without reading any. */
static const char *const signing_agents[] = {"*/S.gpg-agent*", "*/S.keyboxd", "*/.ssh/*agent*",
					     NULL};

struct advisor {
	const struct rule_tree *tree;
	int *resource_error;
	const struct shared_folders *shared;
};

/* After a resource error, a place that holds credentials may have passed for fit. */
static char *make(const struct advisor *advisor, const char *key, const char *value)
{
	char *grant = NULL;

	if (!*advisor->resource_error && asprintf(&grant, "%s=%s", key, value) < 0)
		*advisor->resource_error = ENOMEM;
	return *advisor->resource_error ? NULL : grant;
}

/* A final slash makes the grant a folder's. */
static char *make_path(const struct advisor *advisor, const char *key, const char *path,
		       bool is_dir)
{
	char value[PATH_MAX + 1];

	snprintf(value, sizeof(value), "%s%s", path, is_dir ? "/" : "");
	return make(advisor, key, value);
}

static bool within_any(const char *const *folders, const char *path)
{
	for (; *folders; folders++)
		if (glob_covers(*folders + 1, path + 1))
			return true;
	return false;
}

static bool is_folder(const struct advisor *advisor, const char *path)
{
	struct stat st;

	return resource_error_unless(advisor->resource_error, stat(path, &st) == 0) &&
	       S_ISDIR(st.st_mode);
}

/* Any folder on the way may be some user's home. A project's own .npmrc does not make it one. */
static bool touches_in_any_home(const struct advisor *advisor, const struct builtin_entry *entry,
				const char *path)
{
	char home[PATH_MAX], secret[PATH_MAX];

	for (bool more = path_join_into(home, "/", path); more; more = path_up(home))
		if (builtin_in_home(entry, home, secret) &&
		    (path_within(path, secret) ||
		     (path_within(secret, path) && is_folder(advisor, secret))))
			return true;
	return false;
}

static bool touches_credentials(const struct advisor *advisor, const char *path)
{
	struct builtin_entry entry;

	for (const char *const *text = builtin_secrets; *text; text++)
		if (builtin_parse(advisor->tree->plan, *text, &entry) &&
		    entry.mark != MARK_EXCEPTION &&
		    (*entry.path == '/' ? glob_covers(entry.rest, path + 1)
					: touches_in_any_home(advisor, &entry, path)))
			return true;
	return false;
}

/* The rule tree also has the secrets that links and variables lead to. */
static bool touches_secret(const struct rule_tree *tree, const char *path)
{
	for (const struct node *node = NULL; (node = tree_next(tree, path, node));)
		if (node->exists && node->hidden_by)
			return true;
	return tree_find(tree, path)->hidden_by;
}

static bool holds_home(const struct advisor *advisor, const char *path, bool exactly)
{
	const char *name = advisor->tree->plan->home;
	struct resolved home;

	return name &&
	       !resource_error_save(advisor->resource_error, resolve("/", name, NULL, &home)) &&
	       (exactly ? strcmp(home.path, path) == 0 : path_within(home.path, path));
}

static bool is_fit(const struct advisor *advisor, const char *path)
{
	return !shared_folders_have(advisor->shared, path) &&
	       strings_find(system_folders, path) < 0 && !holds_home(advisor, path, false) &&
	       !touches_credentials(advisor, path) && !touches_secret(advisor->tree, path);
}

/*
 * The file or folder of the user's that belongs to the tool. It may hold a built-in secret, which
 * stays hidden, or be one, for which there is advice.
 */
static bool find_tools_own(const struct advisor *advisor, const char *path, char *entry)
{
	const struct rule_tree *tree = advisor->tree;
	const struct rule *hidden_by = tree_find(tree, path)->hidden_by;
	char folder[PATH_MAX];

	if ((hidden_by && hidden_by->source != FROM_BUILTIN) ||
	    !tool_folder_find(advisor->shared, path, entry) || !path_parent(entry, folder) ||
	    path_within(tree->workspace, entry))
		return false;
	/* No rule hides another user's secrets. */
	if (!hidden_by && touches_credentials(advisor, path) &&
	    tree->plan->secrets != SECRETS_EXPOSED && !tree_next(tree, entry, NULL))
		return false;
	return holds_home(advisor, folder, true) ||
	       shared_folder_is_of_tools(advisor->shared, folder);
}

/* A grant above a built-in rule does not lift it, so this moves entry down to the rule's path. */
static void narrow_to_builtin(const struct advisor *advisor, const char *path, char *entry)
{
	const struct node *node = tree_find(advisor->tree, path);
	AUTO_STRV autorun = {0};

	if (advisor->tree->plan->autorun &&
	    !builtin_places(advisor->tree, builtin_autorun, NULL, &autorun, NULL))
		*advisor->resource_error = ENOMEM;
	size_t length = paths_closest(&autorun, path);

	while (node->hidden_by && node->parent && node->parent->hidden_by)
		node = node->parent;
	if (node->hidden_by && strlen(node->path) > length)
		length = strlen(node->path);
	if (length > strlen(entry))
		snprintf(entry, PATH_MAX, "%.*s", (int)length, path);
}

/* A folder's own grant also covers what has yet to be made in it. */
static char *grant_builtin(const struct advisor *advisor, const struct rule *rule, const char *path)
{
	const char *key = rule->kind == RULE_GUARD ? "write" : "expose";
	const struct node *node = tree_find(advisor->tree, path);
	char host[PATH_MAX];

	if (rule->kind == RULE_GUARD || !node->exists) {
		while (node->parent && node->rules[rule->kind] != rule)
			node = node->parent;
		path = node->parent ? node->path : NULL;
	}
	/* A tool such as gh reads several files of its folder. */
	if (rule->kind == RULE_HIDE && path && find_tools_own(advisor, path, host) &&
	    *path_last(host) != '.' && tree_find(advisor->tree, host)->hidden_by &&
	    !tree_replaces(advisor->tree, path))
		return make(advisor, key, host);
	/* A refusal to move a folder may be for a rule below it. */
	if (!path || !tree_to_host(advisor->tree, path, host))
		return make(advisor, key, rule->kind == RULE_GUARD ? ":autorun" : ":secrets");
	return make(advisor, key, host);
}

static char *grant_in_tmp(const struct advisor *advisor, const struct node *root, enum act act,
			  const char *path)
{
	char entry[PATH_MAX];

	/* Removing a name takes a grant on its folder. */
	if (!tmp_entry(root, path, entry) || (act == ACT_REMOVE && strcmp(entry, path) == 0))
		return make(advisor, "tmp", "shared");
	return make_path(advisor, "write", entry, is_folder(advisor, entry));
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

static bool is_named_after_file(const char *draft)
{
	char file[PATH_MAX];

	if (!path_join_into(file, "/", draft))
		return false;
	draft_to_file(file);
	return strcmp(file, draft) != 0;
}

/* For a file whose folder cannot be suggested. Only the broker holds a grant on the name alone. */
static char *grant_file(const struct advisor *advisor, enum act act, const char *path)
{
	const struct rule_tree *tree = advisor->tree;
	char file[PATH_MAX];
	struct stat st;

	if (act < ACT_CREATE)
		return make(advisor, "write", path);
	if (!tree->plan->broker || tree_find(tree, path)->cover ||
	    !path_join_into(file, "/", path) ||
	    (act == ACT_REMOVE
		     ? lstat(path, &st) < 0 || !S_ISREG(st.st_mode)
		     : draft_is_named(path_last(path), NULL, true) && !is_named_after_file(path)))
		return NULL;
	if (act == ACT_CREATE)
		draft_to_file(file);
	/* A lock may stand beside a folder, or a name may only look like a draft's. */
	if (is_folder(advisor, file) || tree_find(tree, file)->write_by ||
	    shared_folders_have(advisor->shared, file))
		return tree_find(tree, path)->write_by ? NULL : make(advisor, "write", path);
	return make(advisor, "write", file);
}

static char *grant_write(const struct advisor *advisor, enum act act, const char *path)
{
	char folder[PATH_MAX];

	if (within_any(system_folders, path) && !path_within(path, advisor->tree->workspace))
		return NULL;
	if (find_tools_own(advisor, path, folder) && !tree_find(advisor->tree, folder)->writable) {
		narrow_to_builtin(advisor, path, folder);
		if (strcmp(folder, path) == 0 && act != ACT_MKDIR && !is_folder(advisor, path))
			return grant_file(advisor, act, path);
		return act == ACT_REMOVE && strcmp(folder, path) == 0
			       ? NULL
			       : make_path(advisor, "write", folder, true);
	}
	/* A grant in a repository would open its hooks. One on the working tree keeps them shut. */
	if (git_working_tree(path, folder))
		return !tree_find(advisor->tree, folder)->writable && is_fit(advisor, folder)
			       ? make_path(advisor, "write", folder, true)
			       : NULL;
	if (tool_folder_of_hashed(path, folder) && is_fit(advisor, folder))
		return make_path(advisor, "write", folder, true);
	if (act >= ACT_CREATE && path_join_into(folder, "/", path) && path_up(folder) &&
	    is_fit(advisor, folder) && !touches_credentials(advisor, path))
		return make_path(advisor, "write", folder, true);
	/* Second best: the retry finds the folder made, which a plain mkdir takes as an error. */
	if ((act < ACT_CREATE || act == ACT_MKDIR) && is_fit(advisor, path))
		return make_path(advisor, "write", path,
				 act == ACT_MKDIR || is_folder(advisor, path));
	return act != ACT_MKDIR && path_parent(path, folder) && holds_home(advisor, folder, true) &&
			       is_fit(advisor, path)
		       ? grant_file(advisor, act, path)
		       : NULL;
}

static char *grant_read(const struct advisor *advisor, const char *path)
{
	char entry[PATH_MAX];

	if (within_any(rule_system_paths, path) && !touches_credentials(advisor, path))
		return make(advisor, "read", ":system");
	if (find_tools_own(advisor, path, entry) && is_fit(advisor, entry))
		path = entry;
	return is_fit(advisor, path) ? make_path(advisor, "read", path, is_folder(advisor, path))
				     : NULL;
}

static char *choose(const struct advisor *advisor, enum act act, const char *path,
		    const struct verdict *verdict)
{
	const struct rule_tree *tree = advisor->tree;
	const struct rule *rule = verdict->rule;
	char lift[PATH_MAX];

	if (rule == &git_guard_rule && git_guard_lift(tree, path, lift, advisor->resource_error))
		return make(advisor, "write", lift);
	if (rule == &git_guard_rule)
		return tree->plan->git == GIT_COMMIT ? make(advisor, "git", "write")
						     : make(advisor, "write", rule->path);
	if (rule && rule->source == FROM_GIT && rule->kind == RULE_PROTECT)
		return make(advisor, "git", commit_would_do(tree, rule, path) ? "commit" : "write");
	if (verdict->builtin || tree_is_denied_secret(rule) ||
	    (rule && (rule->kind == RULE_PROTECT || rule->kind == RULE_DENY)))
		return NULL;
	if (act == ACT_CONNECT) {
		const bool fit = strings_find(master_sockets, path_last(path)) < 0 &&
				 (strings_match(signing_agents, path, 0) || is_fit(advisor, path));
		return fit ? make(advisor, "unix_sockets", path) : NULL;
	}
	if (rule && rule->source == FROM_BUILTIN)
		return grant_builtin(advisor, rule, path);
	if (act > ACT_EXEC && tmp_root(tree, path))
		return grant_in_tmp(advisor, tmp_root(tree, path), act, path);
	return act > ACT_EXEC ? grant_write(advisor, act, path) : grant_read(advisor, path);
}

char *grant_for_path(const struct rule_tree *tree, enum act act, const char *path,
		     const struct verdict *verdict, int *resource_error)
{
	CLEANUP(shared_folders_clear) struct shared_folders shared = {0};

	if (!shared_folders_find(tree, &shared))
		*resource_error = ENOMEM;
	return choose(&(struct advisor){tree, resource_error, &shared}, act, path, verdict);
}

void grant_describe_lack(const struct rule_tree *tree, enum act act, const char *path,
			 const struct verdict *verdict, struct buf *text)
{
	const char *key = act <= ACT_EXEC ? "read" : act == ACT_CONNECT ? "unix_sockets" : "write";
	char folder[PATH_MAX];

	if (verdict->rule || verdict->builtin)
		return;
	if (act == ACT_MKDIR && builtin_is_standard_folder(tree, path))
		buf_addf(text,
			 "; many tools share this folder, so grant this tool's own, as in "
			 "write=%s/NAME/, which makes both, or set ask to be told its name",
			 path);
	else if (act == ACT_CONNECT)
		buf_addf(text, "; this socket gives control outside the sandbox, so run that step "
			       "outside, or list it under unix_sockets yourself");
	else if (act > ACT_EXEC && within_any(system_folders, path))
		buf_addf(text,
			 "; this is a system folder, so have the program write in the workspace, "
			 "as with a prefix or a virtual environment");
	else if (act == ACT_CREATE && path_parent(path, folder) && folder_is_shared(tree, folder))
		buf_addf(text,
			 "; its folder is shared, so create the file that is to be saved, and "
			 "grant that, as in write=%s/NAME",
			 folder[1] ? folder : "");
	else
		buf_addf(text,
			 "; a grant would open a shared folder or credentials, so use a path in "
			 "the workspace, or list just what is needed under %s",
			 key);
}

bool grant_cut_to_new_folder(const struct rule_tree *tree, struct resolved *place)
{
	char *end = place->path + place->known + 1 + strcspn(place->path + place->known + 1, "/");
	const char next = *end;

	*end = '\0';
	if (!builtin_is_standard_folder(tree, place->path))
		return true;
	*end = next;
	return false;
}
