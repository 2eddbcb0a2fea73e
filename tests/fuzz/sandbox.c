#include "backend/docker/container.h"
#include "backend/seatbelt/seatbelt.h"
#include "fuzz.h"
#include "util/path.h"

/* Everything that reads a rule tree relies on these. */
static void check_view(const struct rule_tree *tree)
{
	EXPECT(tree->count && strcmp(tree->nodes[0].path, "/") == 0);
	for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
		EXPECT(path_is_tidy(node->path) && path_compare(node[-1].path, node->path) < 0);
		EXPECT(node->parent && node->parent < node);
		EXPECT(path_within(node->path, node->parent->path));
		EXPECT(tree_find(tree, node->path) == node);
		EXPECT(!node->denied || (!node->readable && !node->writable));
	}
}

/* Paths go in parameters, so that none can add to the profile or unbalance it. */
static void describe_profile(const struct sandbox_plan *plan, const struct rule_tree *tree)
{
	struct strv parameters = {0};
	struct buf text = {0};

	EXPECT(seatbelt_profile(plan, tree, &text, &parameters));
	fuzz_expect_printable(buf_text(&text));
	strv_clear(&parameters);
	buf_clear(&text);
}

static void describe_container(const struct sandbox_plan *plan, const struct command_plan *command,
			       const struct rule_tree *tree)
{
	const struct docker_launch launch = {.name = "name", .masks = "/masks"};
	struct docker_layout layout = {0};
	struct docker_line line = {0};
	sbx_error *err = NULL;

	if (fuzz_succeeded(docker_lay_out(plan, command, tree, &layout, &err), &err) &&
	    fuzz_succeeded(docker_spell(plan, command, &layout, &launch, &line, &err), &err))
		EXPECT(strings_find(strv_items(&line.argv), "--read-only") > 0);
	docker_line_clear(&line);
	docker_layout_clear(&layout);
}

void sandbox_describe(const struct sandbox_plan *plan, const struct command_plan *command)
{
	const struct docker_settings settings = docker_settings(plan);
	struct strv warnings = {0};
	sbx_error *err = NULL;
	struct rule_tree tree;

	if (fuzz_succeeded(tree_resolve(&plan->access, TREE_INSPECT, &tree, &warnings, &err),
			   &err)) {
		check_view(&tree);
		if (plan->backend == SBX_BACKEND_SEATBELT)
			describe_profile(plan, &tree);
		if (plan->backend == SBX_BACKEND_DOCKER && plan->version && settings.engine &&
		    settings.image && settings.inside)
			describe_container(plan, command, &tree);
	}
	tree_clear(&tree);
	strv_clear(&warnings);
}
