#include "access/decide.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "access/git/guard.h"
#include "access/tmp.h"
#include "util/fd.h"
#include "util/glob.h"
#include "util/path.h"

/* Without namespaces it is the broker that keeps the host's part of /dev and /proc away. */
static bool has_own_dev(const struct access_plan *plan)
{
	return plan->namespaces || plan->broker;
}

bool access_is_private(const struct access_plan *plan, const char *path)
{
	return has_own_dev(plan) &&
	       (path_within(path, "/proc") || path_within(path, "/dev/shm") ||
		path_within(path, "/dev/pts") || path_within(path, "/dev/mqueue"));
}

static bool is_own_process_file(const char *path)
{
	const char *name = path + strlen("/proc");

	return path_within(path, "/proc/self") || path_within(path, "/proc/thread-self") ||
	       (name[0] && name[1] >= '0' && name[1] <= '9');
}

static bool is_standard_device(const char *path)
{
	return strncmp(path, "/dev/", strlen("/dev/")) == 0 &&
	       strings_find(rule_devices, path + strlen("/dev/")) >= 0;
}

bool access_shows_hosts_file(const struct rule_tree *tree, const char *path)
{
	if (!path_within(path, "/dev"))
		return !tree_replaces(tree, path);
	return is_standard_device(path) || tree_has_device(tree, path) ||
	       tree_overrides_private(tree_find(tree, path));
}

/* Sets builtin if the path is in a /dev or /proc that grants do not affect. */
static struct verdict decide_builtin(const struct rule_tree *tree, enum act act, const char *path)
{
	struct verdict verdict = {0};

	if (is_standard_device(path) || tree_has_device(tree, path)) {
		verdict.builtin = is_standard_device(path) ? "the standard devices" : "devices";
		verdict.allowed = act <= ACT_WRITE;
	} else if (has_own_dev(tree->plan) && path_within(path, "/proc")) {
		verdict.builtin = "the sandbox's own /proc";
		verdict.allowed = act <= ACT_EXEC || is_own_process_file(path);
	} else if (has_own_dev(tree->plan) && path_within(path, "/dev")) {
		verdict.builtin = "the sandbox's own /dev";
		verdict.allowed = access_is_private(tree->plan, path) ||
				  strings_find(WORDS("/dev/ptmx", "/dev/console"), path) >= 0 ||
				  (act == ACT_READ && strcmp(path, "/dev") == 0);
	}
	return verdict;
}

/* A restricted path below a folder holds the folder in place. */
static const struct node *restricted_below(const struct rule_tree *tree, const char *path)
{
	for (const struct node *node = NULL; (node = tree_next(tree, path, node));)
		if (node->exists && !node->writable)
			return node;
	return NULL;
}

static bool is_own_in_tmp(const struct rule_tree *tree, enum act act, const char *path)
{
	const struct node *root = tmp_root(tree, path);
	char entry[PATH_MAX];

	if (!root)
		return true;
	if (!tmp_entry(root, path, entry))
		return act == ACT_CREATE || act == ACT_WRITE;
	/* Other runs are using the workspace's own folder. */
	if (tmp_is_tmpdir(tree->plan, entry) && strcmp(entry, path) == 0 &&
	    (act == ACT_REMOVE || act == ACT_METADATA))
		return false;
	return tmp_is_own(tree->plan, entry);
}

static struct verdict decide_by_nodes(const struct rule_tree *tree, enum act act, const char *path)
{
	const struct access_plan *plan = tree->plan;
	const struct node *node = tree_find(tree, path), *below;
	struct verdict verdict = decide_builtin(tree, act, path);

	if (verdict.builtin && !tree_overrides_private(node))
		return verdict;
	verdict = (struct verdict){.unenforced = !node->exists && !tree_judges_names(plan) &&
						 tree_existing_parent(node)->writable};
	if (act == ACT_CONNECT) {
		verdict.allowed = node->socket_by;
		verdict.rule = node->denied ? node->read_by : node->socket_by;
		verdict.unenforced = plan->unenforced & BIT(GUARANTEE_SOCKETS);
		return verdict;
	}
	if (act <= ACT_EXEC) {
		/* `mkdir -p` opens each folder on its way to the caches. */
		const bool leads_to_caches = node->read_by && node->read_by->source == FROM_STATE &&
					     plan->cache && path_within(plan->cache, path);

		/* A hermetic rule tree has folders of its own on the way to what it shows. */
		verdict.allowed = node->readable || leads_to_caches ||
				  (node->cover == tree->nodes && tree_opens_below(tree, path));
		verdict.rule = node->read_by;
		/* Landlock cannot keep a folder from being listed if its parent may be. */
		verdict.listable = act == ACT_READ && rule_hides(node->read_by) &&
				   !tree_is_denied_secret(node->read_by);
		verdict.redacted = act == ACT_READ && tree_redacts(node) &&
				   strcmp(node->path, path) == 0 &&
				   (plan->namespaces || plan->broker);
		verdict.unenforced |= (plan->unenforced & BIT(GUARANTEE_READ)) != 0;
		return verdict;
	}
	/* A name belongs to its folder: a grant on one file does not let it be moved away. */
	if (act == ACT_REMOVE && node->writable && node->parent && strcmp(node->path, path) == 0)
		node = node->parent;
	if (act == ACT_MKDIR && node->by_name)
		node = node->parent;
	if (act == ACT_REMOVE && node->writable && (below = restricted_below(tree, path)))
		node = below;
	verdict.allowed = node->writable && is_own_in_tmp(tree, act, path);
	verdict.rule = node->write_by;
	if (act == ACT_METADATA)
		verdict.unenforced |= (plan->unenforced & BIT(GUARANTEE_METADATA)) != 0;
	if (node->parent && node->parent->writable)
		verdict.unenforced |= (plan->unenforced & BIT(GUARANTEE_PROTECT)) != 0;
	return verdict;
}

/* A mounted file matches by its name on the host too. Rules do not reach into a tmpfs. */
static bool patterns_apply(const struct rule_tree *tree, const char *path)
{
	const struct node *cover = tree->pattern_count ? tree_find(tree, path)->cover : NULL;

	return tree->pattern_count && (!cover || cover->source);
}

/* The strictest rule whose pattern covers a path, or NULL. */
static const struct rule *find_pattern(const struct rule_tree *tree, const char *path,
				       bool (*covers)(const char *pattern, const char *path))
{
	const struct rule *found = NULL;
	char host[PATH_MAX];

	if (!patterns_apply(tree, path))
		return NULL;
	const bool too_long = !tree_to_host(tree, path, host);
	for (size_t i = 0; i < tree->pattern_count; i++) {
		const struct pattern *pattern = &tree->patterns[i];

		if ((!found || pattern->rule->kind > found->kind) &&
		    (too_long || covers(pattern->glob, host) ||
		     (strcmp(path, host) != 0 && covers(pattern->glob, path))))
			found = pattern->rule;
	}
	return found;
}

bool access_bars_link(const struct rule_tree *tree, const char *path)
{
	return find_pattern(tree, path, glob_enters);
}

bool access_bars_move(const struct rule_tree *tree, const char *from, const char *to)
{
	char host_from[PATH_MAX], host_to[PATH_MAX];

	if (!patterns_apply(tree, from))
		return false;
	if (!tree_to_host(tree, from, host_from) || !tree_to_host(tree, to, host_to))
		return true;
	for (size_t i = 0; i < tree->pattern_count; i++)
		if (glob_tells_apart(tree->patterns[i].glob, host_from, host_from, host_to) ||
		    (strcmp(from, host_from) != 0 &&
		     glob_tells_apart(tree->patterns[i].glob, host_from, from, to)))
			return true;
	return false;
}

static bool forbids(const struct rule *rule, enum act act)
{
	return rule && (rule->kind == RULE_DENY || (act > ACT_EXEC && act != ACT_CONNECT));
}

struct verdict access_decide(const struct rule_tree *tree, enum act act, const char *path)
{
	const struct verdict verdict = decide_by_nodes(tree, act, path);
	const struct rule *pattern = verdict.builtin ? NULL : find_pattern(tree, path, glob_covers);

	if (!forbids(pattern, act))
		return verdict;
	return (struct verdict){.unenforced = verdict.allowed ? !tree_judges_names(tree->plan)
							      : verdict.unenforced,
				.rule = pattern};
}

const struct rule *access_decide_link(const struct rule_tree *tree, const char *path)
{
	const struct verdict verdict = access_decide(tree, ACT_READ, path);

	if (verdict.allowed || !verdict.rule || verdict.rule->kind != RULE_DENY ||
	    verdict.rule->source == FROM_COMMANDS ||
	    strings_find(strv_items(&tree->grant_links), path) >= 0)
		return NULL;
	return verdict.rule;
}

bool access_forbids_in_any_case(const struct rule_tree *tree, enum act act, const char *path)
{
	return forbids(find_pattern(tree, path, glob_covers_any_case), act);
}

bool access_is_denied(const struct rule_tree *tree, const char *path)
{
	return tree_is_denied(tree_find(tree, path)) ||
	       forbids(find_pattern(tree, path, glob_covers), ACT_READ);
}

struct lookup {
	const struct rule_tree *tree;
	const struct rule *barrier; /* denies a folder or a link on the way */
};

/* Sees a path as the sandbox would show it. */
static int look(void *context, const char *path, struct stat *st, char *target)
{
	struct lookup *lookup = context;
	const struct rule_tree *tree = lookup->tree;
	const struct node *node = tree_find(tree, path);
	char host[PATH_MAX];

	if (!lookup->barrier && node->masked && !tree_opens_below(tree, path))
		lookup->barrier = node->read_by;
	*st = (struct stat){.st_mode = S_IFDIR};
	if (tree_replaces(tree, path) && !node->cover->source)
		return tree_opens_below(tree, path) ? 0 : ENOENT;
	if (!path_within(path, "/proc/self") && !path_within(path, "/proc/thread-self")) {
		const int cause = tree_to_host(tree, path, host)
					  ? resolve_look_at(AT_FDCWD, host, st, target)
					  : errno;

		if (!lookup->barrier && !cause && S_ISLNK(st->st_mode))
			lookup->barrier = access_decide_link(tree, path);
		return cause;
	}
	/* Our own entry says nothing of the command's, of which only these two links are known. */
	if (strings_find(WORDS("root", "cwd"), path_last(path)) >= 0) {
		st->st_mode = S_IFLNK;
		path_join_into(target, "/", *path_last(path) == 'r' ? "/" : tree->workspace);
	}
	return 0;
}

int access_predict(const struct rule_tree *tree, enum act act, const char *path,
		   struct prediction *out, int *resource_error)
{
	struct lookup lookup = {.tree = tree};
	const struct resolve_options options = {.look = look, .context = &lookup};
	const int cause = resolve(tree->workspace, path, &options, &out->place);

	if (cause)
		return cause;
	if (act == ACT_WRITE && out->place.missing)
		act = out->place.missing > 1 && !tree_file_grant(tree, out->place.path)
			      ? ACT_MKDIR
			      : ACT_CREATE;
	out->act = act;
	out->verdict = access_decide(tree, act, out->place.path);
	if (lookup.barrier)
		out->verdict = (struct verdict){.rule = lookup.barrier};
	if (out->verdict.allowed && act > ACT_EXEC && act < ACT_REMOVE &&
	    git_guard_refuses(tree, out->place.path, resource_error))
		out->verdict = (struct verdict){.rule = &git_guard_rule};
	return 0;
}

static bool may(const char *path, int mode)
{
	return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0;
}

bool access_owns(const struct stat *st)
{
	return geteuid() == 0 || geteuid() == st->st_uid;
}

/* A datagram socket gets EPROTOTYPE from a live server of another type, which sees nothing. */
bool access_socket_is_live(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (strlen(path) >= sizeof(address.sun_path))
		return may(path, W_OK);
	memcpy(address.sun_path, path, strlen(path));
	AUTO_FD fd = fd_socket(AF_UNIX, SOCK_DGRAM);
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ||
	       errno == EPROTOTYPE;
}

/* Whether ordinary permissions would let this user do the act with no sandbox. */
static bool host_permits(enum act act, const char *path)
{
	struct stat st, folder_st;
	bool exists = lstat(path, &st) == 0;
	char folder[PATH_MAX];
	struct statvfs fs;

	if (exists == (act == ACT_CREATE || act == ACT_MKDIR) || (!exists && errno != ENOENT))
		return false;
	switch (act) {
	case ACT_READ:
		return may(path, R_OK);
	case ACT_EXEC:
		return S_ISREG(st.st_mode) && may(path, X_OK);
	case ACT_WRITE:
		return may(path, W_OK);
	case ACT_METADATA:
		return access_owns(&st) && (statvfs(path, &fs) < 0 || !(fs.f_flag & ST_RDONLY));
	case ACT_CONNECT:
		return S_ISSOCK(st.st_mode) && access_socket_is_live(path);
	default:
		break;
	}
	if (!path_parent(path, folder) || !may(folder, W_OK | X_OK) || stat(folder, &folder_st) < 0)
		return false;
	return !exists || !(folder_st.st_mode & S_ISVTX) || access_owns(&st) ||
	       access_owns(&folder_st);
}

bool access_is_denial(const struct rule_tree *tree, enum act act, const char *path)
{
	const struct verdict verdict = access_decide(tree, act, path);
	char host[PATH_MAX];
	struct stat st;

	if (verdict.allowed || verdict.unenforced || verdict.redacted ||
	    !tree_to_host(tree, path, host))
		return false;
	/* A mounted package store has read-only modes too, but its owner could change them. */
	if (act > ACT_EXEC && verdict.rule && verdict.rule->source == FROM_MOUNT)
		return (lstat(host, &st) == 0) != (act == ACT_CREATE || act == ACT_MKDIR);
	return host_permits(act, host);
}

void access_describe(const struct access_plan *plan, enum act act, const struct verdict *verdict,
		     struct buf *text)
{
	if (verdict->builtin)
		buf_addf(text, "%s", verdict->builtin);
	else if (verdict->rule)
		rule_describe(plan, verdict->rule, text);
	else
		buf_addf(text, "%s: no entry covers it",
			 act <= ACT_EXEC      ? "read"
			 : act == ACT_CONNECT ? "unix_sockets"
					      : "write");
}
