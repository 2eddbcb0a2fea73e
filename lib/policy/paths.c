/* From the policy's path keys to the plan's rules. */
#include <errno.h>
#include <stdlib.h>

#include "access/builtin.h"
#include "access/tree.h"
#include "policy/compile.h"
#include "policy/slip.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"
#include "workspace/changes/recorder.h"

/* The most paths that all the braces in a policy may stand for. */
static const size_t most_alternatives = 20000;

struct compiler {
	const sbx_policy *policy;
	const struct host *host;
	struct sandbox_plan *plan;
	sbx_error **err;
	size_t alternatives_left;
};

static int fail(struct compiler *c, enum key key, const struct value *value, const char *cause)
{
	return policy_error(c->policy, value->line, key_table[key].name, cause, c->err);
}

/* No listing holds these names, so such a pattern would quietly match nothing. */
static bool has_dots(const char *pattern)
{
	for (const char *dot = pattern; (dot = strstr(dot, "/.")); dot++)
		if (strchr("/", dot[dot[2] == '.' ? 3 : 2]))
			return true;
	return false;
}

/* fixed is where a pattern begins in the value's text, or -1. */
static int add_value(struct compiler *c, enum key key, struct rule rule, const struct value *value,
		     int fixed)
{
	AUTO_FREE char *path = NULL;

	TRY(host_expand(c->host, c->policy, key, value, NULL, &path, c->err));
	rule.path = path;
	rule.line = value->line;
	/* The offset is counted from the end, since the home folder's own name is no pattern. */
	rule.glob_at = fixed < 0 ? -1 : (int)(strlen(path) - strlen(value->text + fixed));
	if (value->approved)
		rule.source = rule.source == FROM_SYSTEM ? FROM_APPROVED_SYSTEM : FROM_APPROVAL;
	if (strlen(path) >= PATH_MAX)
		return fail(c, key, value, "path too long");
	if (rule.glob_at >= 0 && has_dots(path + rule.glob_at))
		return fail(c, key, value, "a pattern cannot go on through \".\" or \"..\"");
	return rule_add(&c->plan->access, &rule) ? 0 : error_nomem(c->err);
}

static int add_set(struct compiler *c, enum key key, const struct value *name)
{
	const struct rule rule = {.kind = RULE_READ, .source = FROM_SYSTEM};
	struct sandbox_plan *plan = c->plan;
	struct value value = *name;

	if (key == KEY_WRITE)
		plan->access.autorun = false;
	if (key == KEY_EXPOSE && plan->access.secrets != SECRETS_DENIED)
		plan->access.secrets = SECRETS_EXPOSED;
	if (key == KEY_DENY) {
		plan->access.secrets = SECRETS_DENIED;
		plan->access.secrets_line = name->line;
	}
	for (size_t i = 0; key == KEY_READ && (value.text = (char *)rule_system_paths[i]); i++)
		TRY(add_value(c, key, rule, &value, glob_fixed_length(value.text)));
	return 0;
}

static int add_restriction(struct compiler *c, enum key key, enum rule_kind kind,
			   const struct value *value)
{
	const char *brace = braces_find(value->text);
	AUTO_STRV words = {0};

	if (!braces_expand(value->text, brace ? c->alternatives_left : 1, &words))
		return errno == ENOMEM ? error_nomem(c->err)
				       : fail(c, key, value, "the braces stand for too many paths");
	for (size_t i = 0; i < words.count; i++) {
		const struct value word = {.text = words.items[i], .line = value->line};

		if (!*word.text)
			return fail(c, key, value, "the braces stand for an empty path");
		TRY(add_value(c, key, (struct rule){.kind = kind}, &word,
			      glob_fixed_length(word.text)));
	}
	if (!brace)
		return 0;
	c->alternatives_left -= words.count;
	return add_value(c, key, (struct rule){.kind = kind, .source = FROM_BRACES}, value, -1);
}

static int add_stated(struct compiler *c, enum key key, enum rule_kind kind,
		      const struct value *value)
{
	AUTO_BUF why = {0};

	if (value->text[0] == ':')
		return add_set(c, key, value);
	if (slip_find_on_disk(key, value->text, c->host->workspace, c->host->home, &why))
		return why.failed ? error_nomem(c->err) : fail(c, key, value, why.data);
	if (kind == RULE_PROTECT || kind == RULE_DENY)
		return add_restriction(c, key, kind, value);
	return add_value(c, key, (struct rule){.kind = kind}, value, -1);
}

static bool add_implied(const sbx_policy *policy, const struct host *host,
			struct sandbox_plan *plan)
{
	bool ok = (policy_states(policy, KEY_READ) ||
		   policy_add_rule(plan, RULE_READ, FROM_DEFAULT, "/")) &&
		  (!policy->file || policy_add_rule(plan, RULE_PROTECT, FROM_SELF, policy->file)) &&
		  (!host->audit || policy_add_rule(plan, RULE_PROTECT, FROM_SELF, host->audit));

	for (size_t i = 0; ok && i < host->own_files.count; i++)
		ok = policy_add_rule(plan, RULE_PROTECT, FROM_SELF, host->own_files.items[i]);
	if (!ok || policy_number(policy, KEY_MODE) != MODE_WORKSPACE_WRITE)
		return ok;
	return policy_add_rule(plan, RULE_WRITE, FROM_WORKSPACE, ".") &&
	       policy_compile_tmp(policy, host, plan);
}

/* A command that could write there could stand in for a live sandbox. */
static int protect_addresses(const struct host *host, struct sandbox_plan *plan, sbx_error **err)
{
	AUTO_FREE char *folder = NULL;

	TRY(policy_locate_addresses(host, &folder, err));
	return !folder || policy_add_rule(plan, RULE_PROTECT, FROM_SELF, folder) ? 0
										 : error_nomem(err);
}

/* Undo trusts the change sets, so a run that keeps none may not reach them either. */
static int close_state(const sbx_policy *policy, const struct host *host, struct sandbox_plan *plan,
		       sbx_error **err)
{
	AUTO_FREE char *state = NULL;
	char sets[PATH_MAX];
	struct stat st;

	TRY(policy_locate_state(policy, host, &state, err));
	const bool has_sets = state && path_join_into(sets, state, CHANGES_ROOT) &&
			      (policy_asks(policy, KEY_CHANGES) || lstat(sets, &st) == 0);
	if (has_sets && !policy_add_rule(plan, RULE_PROTECT, FROM_SELF, sets))
		return error_nomem(err);
	if (has_sets || plan->access.secrets != SECRETS_EXPOSED ||
	    policy_caches(policy) != CACHES_NONE) {
		plan->access.state = state;
		state = NULL;
	}
	return 0;
}

static bool is_same_folder(const struct stat *st, const char *path, int *resource_error)
{
	struct stat other;

	return path && resource_error_unless(resource_error, stat(path, &other) == 0) &&
	       other.st_dev == st->st_dev && other.st_ino == st->st_ino;
}

static int check_workspace(struct compiler *c, struct strv *warnings)
{
	const char *workspace = c->host->workspace;
	struct stat st;
	int resource_error = 0;

	errno = ENOTDIR;
	if (stat(workspace, &st) < 0 || !S_ISDIR(st.st_mode))
		return policy_errorf(c->policy, policy_line(c->policy, KEY_WORKSPACE), "workspace",
				     c->err, "%s: %s", workspace, strerror(errno));
	if (policy_number(c->policy, KEY_MODE) == MODE_WORKSPACE_WRITE &&
	    (is_same_folder(&st, "/", &resource_error) ||
	     is_same_folder(&st, c->host->home, &resource_error)) &&
	    !strv_addf(warnings,
		       "workspace: %s is the root or a home folder, and all of it is writable",
		       workspace))
		return error_nomem(c->err);
	return resource_error_report(0, resource_error, "workspace", c->err);
}

/* The log is written from outside, so a link that a command planted must not choose the file. */
static int locate_audit_log(struct compiler *c)
{
	struct sandbox_plan lenient = *c->plan;
	AUTO_STRV links = {0};
	CLEANUP(tree_clear) struct rule_tree tree = {0};
	struct resolved log;

	lenient.access.waived = BIT(GUARANTEE_PROTECT);
	errno = resolve("/", c->host->audit, &(struct resolve_options){.links = &links}, &log);
	if (errno)
		return error_errno(c->err, SBX_EPOLICY, "audit: cannot open %s", c->host->audit);
	if (links.count)
		TRY(tree_resolve(&lenient.access, TREE_PREVIEW, &tree, NULL, c->err));
	for (size_t i = 0; i < links.count; i++)
		if ((tree_movable(&tree, links.items[i]) ||
		     path_within(links.items[i], tree.workspace)) &&
		    !tree_movable(&tree, log.path))
			return error_set(c->err, SBX_EPOLICY,
					 "audit: %s is a link that a command could have planted; "
					 "name the file itself",
					 links.items[i]);
	return (c->plan->audit = strdup(log.path)) ? 0 : error_nomem(c->err);
}

int policy_compile_paths(const sbx_policy *policy, const struct host *host,
			 struct sandbox_plan *plan, struct strv *warnings, sbx_error **err)
{
	static const enum key keys[] = {KEY_READ, KEY_WRITE,	    KEY_PROTECT,
					KEY_DENY, KEY_UNIX_SOCKETS, KEY_EXPOSE};
	struct compiler c = {policy, host, plan, err, most_alternatives};

	TRY(check_workspace(&c, warnings));
	plan->access.autorun = true;
	plan->access.secrets = SECRETS_HIDDEN;
	plan->access.holds_times =
		policy_asks(policy, KEY_HARD_LINKS) ||
		(policy_states(policy, KEY_TMP) && policy_number(policy, KEY_TMP) == TMP_OWN);
	plan->access.copy_links = policy_number(policy, KEY_HARD_LINKS) == HARD_LINKS_COPY;
	plan->access.git = policy_number(policy, KEY_GIT);
	plan->access.git_stated =
		policy_states(policy, KEY_GIT) &&
		!(policy->origin.format == FORMAT_RUNTIME && plan->access.git == GIT_COMMIT);
	if (!(plan->access.workspace = strdup(host->workspace)) ||
	    (host->home && !(plan->access.home = strdup(host->home))) ||
	    (host->account_home && !(plan->access.account_home = strdup(host->account_home))) ||
	    !builtin_capture(strv_items(&host->env), &plan->access) ||
	    (policy->file && !(plan->access.policy_file = strdup(policy->file))))
		return error_nomem(err);
	TRY(policy_compile_mounts(policy, host, plan, err));
	if (!add_implied(policy, host, plan))
		return error_nomem(err);
	for (enum rule_kind kind = 0; kind <= RULE_EXPOSE; kind++)
		for (size_t i = 0; i < policy->settings[keys[kind]].count; i++)
			TRY(add_stated(&c, keys[kind], kind,
				       &policy->settings[keys[kind]].values[i]));
	TRY(close_state(policy, host, plan, err));
	TRY(protect_addresses(host, plan, err));
	TRY(policy_fit_origin(policy, plan, warnings, err));
	return host->audit ? locate_audit_log(&c) : 0;
}
