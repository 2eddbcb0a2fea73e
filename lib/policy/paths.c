/* From the policy's path keys to the plan's rules. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "access/builtin.h"
#include "access/tree.h"
#include "policy/compile.h"
#include "policy/slip.h"
#include "util/braces.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

enum {
	MOST_ALTERNATIVES = 20000 /* that all the braces in a policy stand for */
};

struct compiler {
	const sbx_policy *policy;
	const struct host *host;
	struct sandbox_plan *plan;
	sbx_error **err;
	size_t alternatives_left;
};

static int add_plain(struct compiler *c, enum rule_kind kind, enum rule_source source,
		     const char *path)
{
	return rule_add(&c->plan->access, &(struct rule){kind, source, 0, -1, path})
		       ? 0
		       : error_nomem(c->err);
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
	char *path;
	int rc;

	rc = host_expand(c->host, c->policy, key, value, NULL, &path, c->err);
	if (rc < 0)
		return rc;
	rule.path = path;
	rule.line = value->line;

	rule.glob_at = -1;
	/* Counted from the end: the home folder's own name is no pattern. */
	if (fixed >= 0)
		rule.glob_at = (int)(strlen(path) - strlen(value->text + fixed));
	if (value->approved)
		rule.source = rule.source == FROM_SYSTEM ? FROM_APPROVED_SYSTEM : FROM_APPROVAL;
	if (strlen(path) >= PATH_MAX)
		rc = policy_error(c->policy, rule.line, key_table[key].name, "path too long",
				  c->err);
	else if (rule.glob_at >= 0 && has_dots(path + rule.glob_at))
		rc = policy_error(c->policy, rule.line, key_table[key].name,
				  "a pattern cannot go on through \".\" or \"..\"", c->err);
	else if (!rule_add(&c->plan->access, &rule))
		rc = error_nomem(c->err);
	free(path);
	return rc;
}

static int add_set(struct compiler *c, enum key key, const struct value *name)
{
	const struct rule rule = {.kind = RULE_READ, .source = FROM_SYSTEM};
	struct sandbox_plan *plan = c->plan;
	int rc = 0;

	if (key == KEY_WRITE)
		plan->access.autorun = false;
	if (key == KEY_EXPOSE && plan->access.secrets != SECRETS_DENIED)
		plan->access.secrets = SECRETS_EXPOSED;
	if (key == KEY_DENY) {
		plan->access.secrets = SECRETS_DENIED;
		plan->access.secrets_line = name->line;
	}
	for (const char *const *path = rule_system_paths; key == KEY_READ && rc == 0 && *path;
	     path++)
		rc = add_value(c, key, rule,
			       &(struct value){.text = (char *)*path,
					       .line = name->line,
					       .approved = name->approved},
			       glob_fixed_length(*path));
	return rc;
}

static int add_restriction(struct compiler *c, enum key key, enum rule_kind kind,
			   const struct value *value)
{
	const char *brace = braces_find(value->text);
	struct strv words = {0};
	int rc = 0;

	if (!braces_expand(value->text, brace ? c->alternatives_left : 1, &words))
		rc = errno == ENOMEM ? error_nomem(c->err)
				     : policy_error(c->policy, value->line, key_table[key].name,
						    "the braces stand for too many paths", c->err);
	for (size_t i = 0; rc == 0 && i < words.count; i++)
		rc = *words.items[i] ? add_value(c, key, (struct rule){.kind = kind},
						 &(struct value){.text = words.items[i],
								 .line = value->line},
						 glob_fixed_length(words.items[i]))
				     : policy_error(c->policy, value->line, key_table[key].name,
						    "the braces stand for an empty path", c->err);
	if (rc == 0 && brace) {
		c->alternatives_left -= words.count;
		rc = add_value(c, key, (struct rule){.kind = kind, .source = FROM_BRACES}, value,
			       -1);
	}
	strv_clear(&words);
	return rc;
}

static int refuse_slip(struct compiler *c, enum key key, const struct value *value)
{
	struct buf why = {0};
	int rc = 0;

	if (slip_find_on_disk(key, value->text, c->host->workspace, c->host->home, &why))
		rc = why.failed ? error_nomem(c->err)
				: policy_error(c->policy, value->line, key_table[key].name,
					       why.data, c->err);
	buf_clear(&why);
	return rc;
}

static int add_key(struct compiler *c, enum key key, enum rule_kind kind)
{
	const struct setting *setting = &c->policy->settings[key];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < setting->count; i++) {
		const struct value *value = &setting->values[i];

		if (value->text[0] == ':')
			rc = add_set(c, key, value);
		else if ((rc = refuse_slip(c, key, value)) < 0)
			break;
		else if (kind == RULE_PROTECT || kind == RULE_DENY)
			rc = add_restriction(c, key, kind, value);
		else
			rc = add_value(c, key, (struct rule){.kind = kind}, value, -1);
	}
	return rc;
}

static int add_implied(struct compiler *c)
{
	int rc = 0;

	if (!policy_states(c->policy, KEY_READ))
		rc = add_plain(c, RULE_READ, FROM_DEFAULT, "/");
	if (rc == 0 && c->policy->file)
		rc = add_plain(c, RULE_PROTECT, FROM_SELF, c->policy->file);
	if (rc == 0 && c->host->audit)
		rc = add_plain(c, RULE_PROTECT, FROM_SELF, c->host->audit);
	for (size_t i = 0; rc == 0 && i < c->host->own_files.count; i++)
		rc = add_plain(c, RULE_PROTECT, FROM_SELF, c->host->own_files.items[i]);
	if (rc < 0 || policy_number(c->policy, KEY_MODE) != MODE_WORKSPACE_WRITE)
		return rc;
	rc = add_plain(c, RULE_WRITE, FROM_WORKSPACE, ".");
	return rc < 0 || policy_compile_tmp(c->policy, c->host, c->plan) ? rc : error_nomem(c->err);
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
	struct buf cause = {0};
	struct stat st;
	int rc, resource_error = 0;

	errno = ENOTDIR;
	if (stat(workspace, &st) < 0 || !S_ISDIR(st.st_mode)) {
		buf_addf(&cause, "%s: %s", workspace, strerror(errno));
		rc = policy_error(c->policy, policy_line(c->policy, KEY_WORKSPACE), "workspace",
				  buf_text(&cause), c->err);
		buf_clear(&cause);
		return rc;
	}
	if (policy_number(c->policy, KEY_MODE) == MODE_WORKSPACE_WRITE &&
	    (is_same_folder(&st, "/", &resource_error) ||
	     is_same_folder(&st, c->host->home, &resource_error)) &&
	    !strv_addf(warnings,
		       "workspace: %s is the root or a home folder, and all of it is writable",
		       workspace))
		return error_nomem(c->err);
	return resource_error_report(0, resource_error, "workspace", c->err);
}

/* We write there from outside, so a link that a command planted must not choose the file. */
static int locate_audit_log(struct compiler *c)
{
	struct sandbox_plan lenient = *c->plan;
	struct strv links = {0};
	struct rule_tree tree = {0};
	struct resolved log;
	int rc = 0;

	lenient.access.waived = BIT(GUARANTEE_PROTECT);
	errno = resolve("/", c->host->audit, &(struct resolve_options){.links = &links}, &log);
	if (errno)
		rc = error_errno(c->err, SBX_EPOLICY, "audit: cannot open %s", c->host->audit);
	else if (links.count)
		rc = tree_resolve(&lenient.access, TREE_PREVIEW, &tree, NULL, c->err);
	for (size_t i = 0; rc == 0 && i < links.count; i++)
		if ((tree_movable(&tree, links.items[i]) ||
		     path_within(links.items[i], tree.workspace)) &&
		    !tree_movable(&tree, log.path))
			rc = error_set(
				c->err, SBX_EPOLICY,
				"audit: %s is a link that a command could have planted; name "
				"the file itself",
				links.items[i]);
	if (rc == 0 && !(c->plan->audit = strdup(log.path)))
		rc = error_nomem(c->err);
	tree_clear(&tree);
	strv_clear(&links);
	return rc;
}

int policy_compile_paths(const sbx_policy *policy, const struct host *host,
			 struct sandbox_plan *plan, struct strv *warnings, sbx_error **err)
{
	static const enum key keys[] = {KEY_READ, KEY_WRITE,	    KEY_PROTECT,
					KEY_DENY, KEY_UNIX_SOCKETS, KEY_EXPOSE};
	struct compiler c = {policy, host, plan, err, MOST_ALTERNATIVES};
	int rc = check_workspace(&c, warnings);

	if (rc < 0)
		return rc;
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
	rc = policy_compile_mounts(policy, host, plan, err);
	if (rc == 0)
		rc = add_implied(&c);
	for (int kind = 0; rc == 0 && kind <= RULE_EXPOSE; kind++)
		rc = add_key(&c, keys[kind], (enum rule_kind)kind);
	if (rc == 0 &&
	    (plan->access.secrets != SECRETS_EXPOSED || policy_caches(policy) != CACHES_NONE))
		rc = policy_locate_state(policy, host, &plan->access.state, err);
	if (rc == 0)
		rc = policy_fit_origin(policy, plan, warnings, err);
	return rc < 0 || !host->audit ? rc : locate_audit_log(&c);
}
