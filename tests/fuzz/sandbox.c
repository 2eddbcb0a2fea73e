#include "backend/docker/container.h"
#include "backend/seatbelt/seatbelt.h"
#include "fuzz.h"
#include "util/path.h"

/* Everything that reads a view relies on these. */
static void check_view(const struct view *view)
{
	EXPECT(view->count && strcmp(view->nodes[0].path, "/") == 0);
	for (const struct node *node = view->nodes + 1; node < view->nodes + view->count; node++) {
		EXPECT(path_is_tidy(node->path) && path_compare(node[-1].path, node->path) < 0);
		EXPECT(node->parent && node->parent < node);
		EXPECT(path_within(node->path, node->parent->path));
		EXPECT(view_find(view, node->path) == node);
		EXPECT(!node->denied || (!node->readable && !node->writable));
	}
}

/* Paths go in parameters, so that none can add to the profile or unbalance it. */
static void describe_profile(const struct plan *plan, const struct view *view)
{
	struct strv parameters = {0};
	struct buf text = {0};

	EXPECT(seatbelt_profile(plan, view, &text, &parameters));
	fuzz_expect_printable(buf_text(&text));
	strv_clear(&parameters);
	buf_clear(&text);
}

static void describe_container(const struct plan *plan, const struct view *view)
{
	const struct docker_launch launch = {.name = "name", .masks = "/masks"};
	struct docker_layout layout;
	struct docker_line line = {0};
	sbx_error *err = NULL;

	if (fuzz_succeeded(docker_lay_out(plan, view, &layout, &err), &err) &&
	    fuzz_succeeded(docker_spell(plan, &layout, &launch, &line, &err), &err))
		EXPECT(strings_find(strv_items(&line.argv), "--read-only") > 0);
	docker_line_clear(&line);
	docker_layout_clear(&layout);
}

void sandbox_describe(const struct plan *plan)
{
	struct strv warnings = {0};
	sbx_error *err = NULL;
	struct view view;

	if (fuzz_succeeded(view_bind(plan, VIEW_INSPECT, &view, &warnings, &err), &err)) {
		check_view(&view);
		if (plan->backend == SBX_BACKEND_SEATBELT)
			describe_profile(plan, &view);
		if (plan->backend == SBX_BACKEND_DOCKER && plan->version && plan->engine &&
		    plan->image && plan->inside)
			describe_container(plan, &view);
	}
	view_clear(&view);
	strv_clear(&warnings);
}
