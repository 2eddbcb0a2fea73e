/* The part of sbx_explain() that depends on which files the host has. */
#include "access/tree.h"
#include "api/explain.h"
#include "util/path.h"

static bool is_hidden(const struct node *node)
{
	return node->exists && rule_hides(node->read_by) && !tree_redacts(node) &&
	       node->parent->readable;
}

static bool is_redacted(const struct node *node)
{
	return node->exists && tree_redacts(node);
}

static bool is_guarded(const struct node *node)
{
	return node->exists && node->write_by && node->write_by->kind == RULE_GUARD &&
	       node->parent->writable;
}

static void put_places(struct buf *out, const struct sandbox_plan *plan,
		       const struct rule_tree *tree, bool (*is_meant)(const struct node *node),
		       const char *lead)
{
	bool any = false;

	for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		const char *path = node->path;

		if (!is_meant(node))
			continue;
		buf_addf(out, any ? ", " : "- %s: ", lead);
		any = true;
		if (tree->workspace[1] && path_within(path, tree->workspace)) {
			path += strlen(tree->workspace) + 1;
		} else if (plan->access.home && plan->access.home[1] &&
			   path_within(path, plan->access.home)) {
			buf_addf(out, "~");
			path += strlen(plan->access.home);
		}
		explain_put_name(out, path);
	}
	if (any)
		buf_addf(out, "\n");
}

static void put_sentences(struct buf *out, const struct sandbox_plan *plan,
			  const struct selection *selection)
{
	const bool writes = selection->gives & BIT(GUARANTEE_PROTECT) && plan->access.autorun;

	if (plan->access.secrets == SECRETS_HIDDEN)
		buf_addf(out, "- Credentials, browser profiles and shell histories are hidden.\n");
	if (writes)
		buf_addf(out, "- What other programs run unasked is read-only: agents' settings, "
			      "hooks and MCP files, "
			      "editors' existing tasks and settings, and shell start-up files.\n");
	if (writes && selection->features->broker && plan->access.git != GIT_WRITE)
		buf_addf(out, "- No repository outside the temporary folders can be given a hook, "
			      "or a setting that runs a program.\n");
}

int explain_builtin(struct buf *out, const sbx_manager *manager, const struct selection *selection,
		    sbx_error **err)
{
	const bool copies = selection->backend == SBX_BACKEND_SECCOMP;
	struct sandbox_plan plan = {0};
	struct rule_tree tree = {0};
	int rc = fields_copy(sandbox_plan_fields, &manager->plan, &plan) &&
				 (selection->backend != SBX_BACKEND_DOCKER ||
				  policy_fit_container(manager->policy, &plan))
			 ? 0
			 : error_nomem(err);

	plan.access.waived = BIT(GUARANTEE_PROTECT);
	put_sentences(out, &plan, selection);
	if (rc == 0 && (rc = tree_resolve(&plan.access, TREE_INSPECT, &tree, NULL, err)) == 0) {
		put_places(out, &plan, &tree, is_hidden, "Hidden on this machine");
		put_places(out, &plan, &tree, is_redacted,
			   copies ? "Shown without their credentials"
				  : "Hidden with their settings");
		put_places(out, &plan, &tree, is_guarded, "Read-only because they are run");
	}
	tree_clear(&tree);
	plan_clear(&plan);
	return rc;
}
