/*
 * In a grantable sandbox the broker holds every path rule, so a grant only has to replace the rule
 * tree. The new one is resolved as for a new run, which distrusts what a command may have planted.
 */
#include "supervisor/grant.h"

#include <errno.h>
#include <stdlib.h>

#include "access/decide.h"
#include "events/audit.h"
#include "supervisor/backend_ops.h"
#include "supervisor/staging.h"

struct rules {
	struct access_plan plan;
	struct rule_tree tree;
};

static bool changes_rules(const struct widening *widening)
{
	return widening->rule.count || widening->lifts || widening->git;
}

/* The copy shares all but its list of rules with the plan. */
static bool widen_plan(const struct widening *widening, struct access_plan *plan)
{
	const struct strv rules = plan->rule;

	plan->rule = (struct strv){0};
	plan->autorun &= !(widening->lifts & WIDEN_AUTORUN);
	plan->copy_links &= !(widening->lifts & WIDEN_HARD_LINKS);
	if (widening->lifts & WIDEN_SECRETS)
		plan->secrets = SECRETS_EXPOSED;
	if (widening->lifts & WIDEN_TMP)
		plan->tmp_name = NULL;
	if (widening->git && widening->git >= plan->git) {
		plan->git = widening->git;
		plan->git_stated = true;
	}
	return strv_add_all(&plan->rule, strv_items(&rules)) &&
	       strv_add_all(&plan->rule, strv_items(&widening->rule));
}

/* A policy gets a warning for a rule that has no effect, but a grant is refused. */
static int require_effect(const struct run *run, const struct rule_tree *tree, const char *word,
			  const struct strv *warnings, sbx_error **err)
{
	struct prediction found;
	AUTO_BUF text = {0};
	struct rule rule;

	if (!rule_parse(word, &rule) || rule.source == FROM_APPROVED_SYSTEM)
		return 0;
	rule_describe(tree->plan, &rule, &text);
	buf_addf(&text, ": ");
	for (const char *const *warning = strv_items(warnings); *warning; warning++)
		if (strncmp(*warning, buf_text(&text), text.length) == 0)
			return error_set(err, SBX_EINVAL, "%s", *warning);
	const enum act act = rule.kind == RULE_WRITE	? ACT_WRITE
			     : rule.kind == RULE_SOCKET ? ACT_CONNECT
							: ACT_READ;

	if ((errno = access_predict(tree, act, rule.path, &found, &(int){0})))
		return error_errno(err, SBX_EINVAL, "%s", rule.path);
	if (!found.verdict.allowed && (found.verdict.rule || found.verdict.builtin)) {
		buf_addf(&text, "no grant overrides ");
		access_describe(tree->plan, act, &found.verdict, &text);
		return error_set(err, SBX_EREFUSED, "%s", buf_text(&text));
	}
	if (tree->plan->namespaces && !access_decide(&run->tree, act, found.place.path).allowed &&
	    (tree_find(&run->tree, found.place.path)->cover ||
	     tree_in_dev_or_proc(found.place.path)))
		return error_set(
			err, SBX_EUNSUPPORTED,
			"%sthat takes a mount, which a sandbox cannot be given once it has "
			"started",
			buf_text(&text));
	return 0;
}

static int resolve_wider(const struct run *run, const struct widening *widening,
			 enum tree_purpose purpose, struct rules *wider, sbx_error **err)
{
	AUTO_STRV warnings = {0};

	*wider = (struct rules){.plan = run->plan.access};
	if (!widen_plan(widening, &wider->plan) ||
	    !tree_keep_restrictions(&run->tree, &wider->plan))
		return error_nomem(err);
	if (!wider->plan.grantable)
		return error_set(err, SBX_EUNSUPPORTED,
				 "%s: %s cannot change its path rules here once it has started",
				 widening->grant, run->backend_name);
	TRY(tree_resolve(&wider->plan, purpose, &wider->tree, &warnings, err));
	for (const char *const *word = strv_items(&widening->rule); *word; word++)
		TRY(require_effect(run, &wider->tree, *word, &warnings, err));
	return run_is_staged(run) ? staging_require_cover(run, &wider->tree, err) : 0;
}

static void rules_clear(struct rules *rules)
{
	tree_clear(&rules->tree);
	strv_clear(&rules->plan.rule);
}

static void swap_rules(struct run *run, struct rules *other)
{
	const struct rules own = {run->plan.access, run->tree};

	run->plan.access = other->plan;
	run->tree = other->tree;
	run->tree.plan = &run->plan.access;
	*other = own;
}

int grant_audit(const struct run *run, const struct widening *widening, sbx_error **err)
{
	return widening->answer ? 0 : audit_grant(&run->plan, widening->grant, NULL, err);
}

int grant_apply(struct run *run, const struct widening *widening, sbx_error **err)
{
	CLEANUP(rules_clear) struct rules rules = {0};

	if (widening->hosts.count || widening->ports.count)
		return grant_network(run, widening, err);
	if (!run->ops->isolates || !changes_rules(widening))
		return grant_audit(run, widening, err);
	/* A folder that no overlay covers must not be made on the host. */
	if (run_is_staged(run)) {
		TRY(resolve_wider(run, widening, TREE_INSPECT, &rules, err));
		rules_clear(&rules);
	}
	TRY(resolve_wider(run, widening, TREE_LAUNCH, &rules, err));
	TRY(grant_audit(run, widening, err));
	swap_rules(run, &rules);
	if (!run->plan.access.tmp_name)
		free(rules.plan.tmp_name);
	return 0;
}

int grant_during(struct run *run, const struct widening *widening, void (*step)(void *context),
		 void *context, sbx_error **err)
{
	CLEANUP(rules_clear) struct rules rules = {0};

	TRY(resolve_wider(run, widening, TREE_INSPECT, &rules, err));
	swap_rules(run, &rules);
	step(context);
	swap_rules(run, &rules);
	return 0;
}
