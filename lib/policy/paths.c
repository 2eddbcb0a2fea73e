/* From the policy's path keys to the plan's rules. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "plan/view.h"
#include "policy/compile.h"
#include "util/env.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/shortage.h"

struct compiler {
	const sbx_policy *policy;
	const struct host *host;
	struct plan *plan;
	sbx_error **err;
};

static int add_plain(struct compiler *c, enum rule_kind kind, enum rule_source source,
		     const char *path)
{
	return rule_add(c->plan, &(struct rule){kind, source, 0, -1, path}) ? 0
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

static int add_value(struct compiler *c, enum key key, struct rule rule, const struct value *value)
{
	int fixed = glob_fixed_length(value->text), rc;
	char *path;

	rc = host_expand(c->host, c->policy, key, value, NULL, &path, c->err);
	if (rc < 0)
		return rc;
	rule.path = path;
	rule.line = value->line;

	rule.glob_at = -1;
	/* Counted from the end: the home folder's own name is no pattern. */
	if (fixed >= 0 && (key == KEY_DENY || rule.source == FROM_SYSTEM))
		rule.glob_at = (int)(strlen(path) - strlen(value->text + fixed));
	if (value->approved)
		rule.source = rule.source == FROM_SYSTEM ? FROM_APPROVED_SYSTEM : FROM_APPROVAL;
	if (strlen(path) >= PATH_MAX)
		rc = policy_error(c->policy, rule.line, key_table[key].name, "path too long",
				  c->err);
	else if (rule.glob_at >= 0 && has_dots(path + rule.glob_at))
		rc = policy_error(c->policy, rule.line, key_table[key].name,
				  "a pattern cannot go on through \".\" or \"..\"", c->err);
	else if (!rule_add(c->plan, &rule))
		rc = error_nomem(c->err);
	free(path);
	return rc;
}

static int add_set(struct compiler *c, enum key key, enum rule_kind kind, const struct value *name)
{
	const struct rule rule = {.kind = kind,
				  .source = key == KEY_READ ? FROM_SYSTEM : FROM_SECRETS};
	const char *const *path = key == KEY_READ ? rule_system_paths : rule_secret_paths;
	int rc = 0;

	for (; rc == 0 && *path; path++)
		if (**path != '~' || c->host->home)
			rc = add_value(c, key, rule,
				       &(struct value){.text = (char *)*path,
						       .line = name->line,
						       .approved = name->approved});
	return rc;
}

static int add_key(struct compiler *c, enum key key, enum rule_kind kind)
{
	const struct setting *setting = &c->policy->settings[key];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < setting->count; i++) {
		const struct value *value = &setting->values[i];

		rc = value->text[0] == ':' ? add_set(c, key, kind, value)
					   : add_value(c, key, (struct rule){.kind = kind}, value);
	}
	return rc;
}

static int add_implied(struct compiler *c)
{
	const char *tmpdir = env_get(strv_items(&c->host->env), "TMPDIR");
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
	if (rc < 0 || policy_number(c->policy, KEY_TMP) != TMP_SHARED)
		return rc;
	if (!c->policy->origin.no_slash_tmp)
		rc = add_plain(c, RULE_WRITE, FROM_TMP, "/tmp");
	if (rc == 0 && !c->policy->origin.no_tmpdir && tmpdir && tmpdir[0] == '/')
		rc = add_plain(c, RULE_WRITE, FROM_TMP, tmpdir);
	return rc;
}

static bool is_same_folder(const struct stat *st, const char *path, int *shortage)
{
	struct stat other;

	return path && shortage_unless(shortage, stat(path, &other) == 0) &&
	       other.st_dev == st->st_dev && other.st_ino == st->st_ino;
}

static int check_workspace(struct compiler *c, struct strv *warnings)
{
	const char *workspace = c->host->workspace;
	struct buf cause = {0};
	struct stat st;
	int rc, shortage = 0;

	errno = ENOTDIR;
	if (stat(workspace, &st) < 0 || !S_ISDIR(st.st_mode)) {
		buf_addf(&cause, "%s: %s", workspace, strerror(errno));
		rc = policy_error(c->policy, policy_line(c->policy, KEY_WORKSPACE), "workspace",
				  buf_text(&cause), c->err);
		buf_clear(&cause);
		return rc;
	}
	if (policy_number(c->policy, KEY_MODE) == MODE_WORKSPACE_WRITE &&
	    (is_same_folder(&st, "/", &shortage) ||
	     is_same_folder(&st, c->host->home, &shortage)) &&
	    !strv_addf(warnings,
		       "workspace: %s is the root or a home folder, and all of it is writable",
		       workspace))
		return error_nomem(c->err);
	return shortage_fail(0, shortage, "workspace", c->err);
}

/* We write there from outside, so a link that a command planted must not choose the file. */
static int locate_audit_log(struct compiler *c)
{
	struct plan lenient = *c->plan;
	struct strv links = {0};
	struct view view = {0};
	struct resolved log;
	int rc = 0;

	lenient.waived = BIT(GUARANTEE_PROTECT);
	errno = resolve("/", c->host->audit, &(struct resolve_options){.links = &links}, &log);
	if (errno)
		rc = error_errno(c->err, SBX_EPOLICY, "audit: cannot open %s", c->host->audit);
	else if (links.count)
		rc = view_bind(&lenient, VIEW_PREVIEW, &view, NULL, c->err);
	for (size_t i = 0; rc == 0 && i < links.count; i++)
		if ((view_movable(&view, links.items[i]) ||
		     path_within(links.items[i], view.workspace)) &&
		    !view_movable(&view, log.path))
			rc = error_set(
				c->err, SBX_EPOLICY,
				"audit: %s is a link that a command could have planted; name "
				"the file itself",
				links.items[i]);
	if (rc == 0 && !(c->plan->audit = strdup(log.path)))
		rc = error_nomem(c->err);
	view_clear(&view);
	strv_clear(&links);
	return rc;
}

int policy_compile_paths(const sbx_policy *policy, const struct host *host, struct plan *plan,
			 struct strv *warnings, sbx_error **err)
{
	static const enum key keys[RULE_KINDS] = {KEY_READ, KEY_WRITE, KEY_PROTECT, KEY_DENY,
						  KEY_UNIX_SOCKETS};
	struct compiler c = {policy, host, plan, err};
	int rc = check_workspace(&c, warnings);

	if (rc < 0)
		return rc;
	plan->git = policy_number(policy, KEY_GIT);
	if (!(plan->workspace = strdup(host->workspace)) ||
	    (host->home && !(plan->home = strdup(host->home))) ||

	    (policy->file && !(plan->policy_file = strdup(policy->file))))
		return error_nomem(err);
	rc = policy_compile_mounts(policy, host, plan, err);
	if (rc == 0)
		rc = add_implied(&c);
	for (int kind = 0; rc == 0 && kind < RULE_KINDS; kind++)
		rc = add_key(&c, keys[kind], (enum rule_kind)kind);
	if (rc == 0)
		rc = policy_fit_origin(policy, plan, warnings, err);
	return rc < 0 || !host->audit ? rc : locate_audit_log(&c);
}
