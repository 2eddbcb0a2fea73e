/*
 * Rules that have to hold by name. A mount stays with one file: it cannot cover a name that does
 * not exist yet, and it falls away when the host replaces the file. Only the broker and Seatbelt
 * judge the name at the time of each access.
 */
#include "access/resolver.h"
#include "util/path.h"

static bool is_stated_path(const struct rule *rule)
{
	return rule && rule->source == FROM_POLICY && rule->glob_at < 0;
}

static int refuse_unless_waived(struct resolver *r, const struct rule *rule, const char *why)
{
	const int64_t needs =
		BIT(GUARANTEE_PROTECT) | (rule->kind == RULE_DENY ? BIT(GUARANTEE_READ) : 0);
	const bool waived = r->plan->waived & needs;

	return resolver_complain(r, rule, !waived, why,
				 waived ? "" : "; create it first, or waive protect");
}

static bool meets_writable(const struct rule_tree *tree, const char *folder)
{
	for (const struct node *node = NULL; (node = tree_next(tree, folder, node));)
		if (node->writable)
			return true;
	return tree_find(tree, folder)->writable;
}

static int refuse_what_mounts_miss(struct resolver *r)
{
	const struct rule_tree *tree = r->tree;

	for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		if (node->exists)
			continue;
		if (is_stated_path(node->rules[RULE_PROTECT]) &&
		    tree_existing_parent(node)->writable)
			TRY(refuse_unless_waived(r, node->rules[RULE_PROTECT],
						 "it does not exist, and nothing here can keep a "
						 "command from creating it"));
		if (is_stated_path(node->rules[RULE_DENY]) && tree_existing_parent(node)->readable)
			TRY(refuse_unless_waived(r, node->rules[RULE_DENY],
						 "it does not exist, and nothing here can hide it "
						 "if it appears"));
	}
	for (size_t i = 0; i < tree->pattern_count; i++) {
		const struct rule *rule = tree->patterns[i].rule;

		if (rule->kind != RULE_PROTECT || !meets_writable(tree, tree->patterns[i].base) ||
		    r->plan->waived & BIT(GUARANTEE_PROTECT))
			continue;
		/* A name such as "app/[id]" may be meant as it stands. */
		if (resolver_follow(r, tree->workspace, rule->path, NULL) != 0 || r->found.missing)
			return resolver_complain(
				r, rule, true,
				"nothing here can keep a command from creating a match; ",
				"list the paths, or waive protect");
	}
	return 0;
}

/* Git's folders and a spec's mounts are part of every run, so the faster mounts hold them. */
static bool holds_by_name(const struct rule *rule)
{
	return rule && rule->source != FROM_GIT && rule->source != FROM_MOUNT;
}

static bool reserves(const struct node *node, const struct rule *rule)
{
	return node->exists ? holds_by_name(rule) : rule_is_plain(rule);
}

static void hand_to_broker(struct rule_tree *tree)
{
	for (struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		const struct rule *deny = node->rules[RULE_DENY],
				  *protect = node->rules[RULE_PROTECT];
		const struct node *parent = tree_existing_parent(node);
		const bool is_closed = node->stated.writable && !node->writable && parent->writable;

		node->reserved = is_closed || (parent->stated.writable &&
					       (reserves(node, deny) || reserves(node, protect)));
		if (node->reserved)
			tree->by_name |= BY_NAME_WRITES;
		if (is_closed)
			tree->by_name |= BY_NAME_METADATA;
		if (parent->stated.writable && (holds_by_name(deny) || holds_by_name(protect)))
			tree->by_name |= BY_NAME_WRITES | BY_NAME_METADATA | BY_NAME_TIMES;
		if (deny && deny->source != FROM_COMMANDS)
			tree->by_name |= BY_NAME_READS;
	}
	for (size_t i = 0; i < tree->pattern_count; i++) {
		if (meets_writable(tree, tree->patterns[i].base))
			tree->by_name |= BY_NAME_WRITES | BY_NAME_METADATA | BY_NAME_TIMES;
		if (tree->patterns[i].rule->kind == RULE_DENY)
			tree->by_name |= BY_NAME_READS;
	}
}

/*
 * A denied file that the broker refuses to open can stay in sight, so git and tar see it as it is.
 * A folder is masked as well, unless it lies in the workspace, where git may track its files.
 */
static bool needs_mask(const struct rule_tree *tree, const struct node *node)
{
	if (node->parent->denied &&
	    (node->parent->masked || !node->stated.denied || node->parent->stated.denied))
		return node->parent->masked;
	if (rule_hides(node->read_by))
		return tree->mounts_builtin
			       ? !tree_redacts(node)
			       : tree_is_denied_secret(node->read_by) && node->is_dir &&
					 !path_within(node->path, tree->workspace);
	return !(tree->by_name & BY_NAME_READS) || node->read_by->source == FROM_COMMANDS ||
	       tree_in_dev_or_proc(node->path) ||
	       (node->is_dir && !path_within(node->path, tree->workspace));
}

static bool has_several_writable_mounts(const struct rule_tree *tree)
{
	size_t count = 0;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		count += node->stated.writable && node->is_dir && !node->is_scratch &&
			 (!node->parent || !node->parent->stated.writable || node->source);
	return count > 1;
}

static bool is_users(const struct rule *rule)
{
	return rule && rule->source <= FROM_APPROVAL;
}

static bool is_file_grant(const struct node *node)
{
	return (node->exists || node->rules[RULE_WRITE]) && !node->is_dir && node->readable &&
	       !node->cover && !node->parent->writable && !tree_in_dev_or_proc(node->path) &&
	       (is_users(node->rules[RULE_READ]) || is_users(node->rules[RULE_WRITE]));
}

/* Above a secret, Landlock grants each entry of a folder by itself. */
static bool is_read_by_own_grant(const struct rule_tree *tree, const struct node *node)
{
	char folder[PATH_MAX];

	return !node->parent->readable ||
	       (path_parent(node->path, folder) && paths_any_within(&tree->exclusions, folder));
}

/* Editors save a file by renaming another over it, which has neither its mount nor its grant. */
static void hold_file_grants(struct rule_tree *tree)
{
	for (struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		if (!is_file_grant(node))
			continue;
		if (is_read_by_own_grant(tree, node))
			tree->by_name |= BY_NAME_READS;
		node->by_name = node->writable || node->parent->denied;
		if (node->by_name)
			tree->by_name |= BY_NAME_FILES | BY_NAME_WRITES | BY_NAME_METADATA;
		if (node->by_name && !node->writable)
			tree->by_name |= BY_NAME_TIMES;
	}
}

int resolve_names(struct resolver *r)
{
	const struct access_plan *plan = r->plan;
	const bool guards_writes = plan->autorun || plan->tmp_name || plan->copy_links;
	struct rule_tree *tree = r->tree;

	if (plan->broker)
		hand_to_broker(tree);
	if (plan->broker && (guards_writes || plan->cache) && meets_writable(tree, "/"))
		tree->by_name |=
			BY_NAME_WRITES | BY_NAME_METADATA | (plan->holds_times ? BY_NAME_TIMES : 0);
	tree->by_name |= (unsigned int)plan->by_name;
	if (plan->grantable)
		tree->by_name |= BY_NAME_WRITES | BY_NAME_METADATA | BY_NAME_TIMES | BY_NAME_READS;
	tree->mounts_builtin = !plan->broker;
	TRY(resolve_exclusions(r));
	/* A policy that lifts every built-in rule and infers its denials wants no round trips. */
	if (plan->broker && (tree->by_name || plan->observe || guards_writes)) {
		tree->spans_mounts = plan->namespaces && has_several_writable_mounts(tree);
		hold_file_grants(tree);
	}
	/* No exclusions are needed if the broker judges the reads. */
	if (tree->by_name & BY_NAME_READS) {
		strv_clear(&tree->exclusions);
		tree->exclusions_stamp = 0;
	}
	TRY(resolve_owners(r));
	for (struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		node->masked = node->denied && (plan->namespaces || !plan->broker) &&
			       (!node->parent || needs_mask(tree, node));
	return tree_judges_names(plan) ? 0 : refuse_what_mounts_miss(r);
}
