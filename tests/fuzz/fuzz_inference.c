/* A command's output, as it is searched for denials under several kinds of sandbox. */
#include "api/manager.h"
#include "backend/docker/container.h"
#include "events/infer.h"
#include "fuzz.h"
#include "util/path.h"

static struct sandbox {
	const char *policy;
	bool namespaces;
	const char *inside;
	sbx_manager *manager;
	struct sandbox_plan plan;
	struct command_plan command;
	struct rule_tree tree;
} sandboxes[] = {
	{.policy = "{deny: [':secrets', .env], protect: [src]}", .namespaces = true},
	{.policy = "{mode: read-only, read: [.]}"},
	{.policy = "{backend: docker, docker: {image: a}, mounts: ['~:/data:ro']}",
	 .inside = "/work"},
};

static void prepare(struct sandbox *sandbox)
{
	struct sandbox_plan *plan = &sandbox->plan;

	sandbox->manager = fuzz_manager(sandbox->policy);
	*plan = sandbox->manager->plan;
	plan->backend = sandbox->inside ? SBX_BACKEND_DOCKER : SBX_BACKEND_SECCOMP;
	plan->access.namespaces = sandbox->namespaces;
	EXPECT(!sandbox->inside || env_set(&plan->backend_word, "inside", sandbox->inside));
	sandbox->command.cwd = plan->access.workspace;
	EXPECT(tree_resolve(&plan->access, TREE_INSPECT, &sandbox->tree, NULL, NULL) == 0);
}

static void check_denial(const struct sandbox *sandbox, const struct sbx_denial *denial)
{
	EXPECT(denial->count > 0 && denial->target[0]);
	EXPECT(denial->op == SBX_OP_NETWORK || path_is_tidy(denial->target) ||
	       strcmp(denial->target, "/") == 0);
	/* Output can name any path, but cannot make a denial of what the policy allows. */
	if (denial->op == SBX_OP_READ)
		EXPECT(!tree_find(&sandbox->tree, denial->target)->readable);
	/* A suggestion must be one that can be taken up. */
	EXPECT(!denial->grant || policy_check_grant(denial->grant, NULL) == 0);
}

void fuzz_one(char *input, size_t size)
{
	for (struct sandbox *at = sandboxes; at < sandboxes + ARRAY_SIZE(sandboxes); at++) {
		struct report report = {0};
		struct denial_log log = {.plan = &at->plan,
					 .command = &at->command,
					 .tree = &at->tree,
					 .report = &report,
					 .path_to_host = docker_path_to_host};

		if (!at->manager)
			prepare(at);
		infer_denials(&log, input, size);
		denial_log_close(&log);
		for (size_t i = 0; i < report.denial_count; i++)
			check_denial(at, &report.denials[i]);
		report_clear(&report);
	}
}
