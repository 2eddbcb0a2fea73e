/* The container back end: Docker or Podman, whose own program the helper drives. */
#include "backend/docker/backend.h"

#include <string.h>
#include <unistd.h>

#include "backend/docker/container.h"
#include "util/env.h"
#include "util/path.h"
#include "util/resolve.h"

#define CGROUP_LIMITS (BIT(GUARANTEE_MEMORY) | BIT(GUARANTEE_CPUS) | BIT(GUARANTEE_PROCESSES))

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	int64_t set = BIT(GUARANTEE_WRITE) | BIT(GUARANTEE_PROTECT) | BIT(GUARANTEE_READ) |
		      BIT(GUARANTEE_CLEANUP) | BIT(GUARANTEE_MOUNTS) |
		      (GUARANTEE_LIMITS & ~CGROUP_LIMITS) | features->cgroups;

	if (policy_number(policy, KEY_GIT) == GIT_COMMIT)
		set &= ~BIT(GUARANTEE_PROTECT);
	/* Setuid bits, keyrings and sockets to a hypervisor are all left to the filter. */
	if (features->engine.filters)
		set |= BIT(GUARANTEE_METADATA) | BIT(GUARANTEE_PROCESS) | BIT(GUARANTEE_NETWORK);
	return set;
}

static int64_t best_effort(const sbx_policy *policy)
{
	return BIT(GUARANTEE_SOCKETS) & ~policy_needs(policy).stated;
}

static void remedy(enum guarantee guarantee, const struct features *features, struct buf *text)
{
	(void)features;
	if (guarantee == GUARANTEE_SOCKETS)
		buf_addf(text, "a host's socket inside a mounted path can be reached");
	else if (guarantee == GUARANTEE_PROTECT)
		buf_addf(text, BACKEND_NO_COMMIT);
	else if (guarantee == GUARANTEE_COMMANDS)
		buf_addf(text, "an image's programs cannot be hidden; leave them out of it");
	else if (BIT(guarantee) & CGROUP_LIMITS)
		buf_addf(text, "the engine has no cgroup for it, and would drop it");
	else
		buf_addf(text, "needs an engine that supports seccomp");
}

static const char *reach(enum guarantee limit, const struct features *features)
{
	(void)features;
	return BIT(limit) & CGROUP_LIMITS ? "tree" : "process";
}

static bool set_limits(const struct features *features, struct sandbox_plan *plan,
		       struct strv *warnings)
{
	int64_t most_millicpus = features->engine.cpus * 1000;

	if (!plan->memory && features->cgroups & BIT(GUARANTEE_MEMORY))
		plan->memory = 2 * BIT(30);
	if (!plan->millicpus && features->cgroups & BIT(GUARANTEE_CPUS))
		plan->millicpus = 2000;
	if (plan->millicpus > most_millicpus)
		plan->millicpus = most_millicpus;
	if (!plan->memory)
		return strv_add(warnings, "limits.memory: the engine cannot limit memory here");
	return !features->engine.swaps ||
	       strv_add(warnings, "limits.memory: the engine cannot count swap against it");
}

static bool set_text(char **field, const sbx_policy *policy, enum key key, const char *fallback)
{
	const char *text = policy_states(policy, key) ? policy_text(policy, key) : fallback;

	return !text || (*field = strdup(text));
}

/*
 * Whether a rule under unix_sockets is on this very socket, by whatever name. The rule tree is
 * asked, since it passes over a link that a command could have planted.
 */
static int is_listed(const struct sandbox_plan *plan, const char *path, bool *listed,
		     sbx_error **err)
{
	struct resolved real;
	struct rule_tree tree;
	int rc = tree_resolve(&plan->access, TREE_PREVIEW, &tree, NULL, err);

	if (rc == 0 && resolve("/", path, NULL, &real) == 0) {
		const struct node *node = tree_find(&tree, real.path);

		*listed = strcmp(node->path, real.path) == 0 && node->rules[RULE_SOCKET];
	}
	tree_clear(&tree);
	return rc;
}

/* Whoever reaches it has the whole machine, so a mounted folder must not bring it along. */
static int hide_engine_socket(const sbx_policy *policy, const struct engine *engine,
			      struct sandbox_plan *plan, sbx_error **err)
{
	const char *runtime = env_get(strv_items(engine->host_env), "XDG_RUNTIME_DIR");
	char path[PATH_MAX];
	bool listed = false;
	int rc = 0;

	if (engine->endpoint[0]
		    ? !path_join_into(path, "/", engine->endpoint + strlen(DOCKER_LOCAL))
		    : !path_join_into(path,
				      engine->rootless && runtime && *runtime == '/' ? runtime
										     : "/run",
				      "podman/podman.sock"))
		return error_errno(err, SBX_ESYSTEM, "cannot name the engine's socket");
	if (policy->settings[KEY_UNIX_SOCKETS].count)
		rc = is_listed(plan, path, &listed, err);
	if (rc < 0 || listed)
		return rc;
	return rule_add(&plan->access, &(struct rule){RULE_DENY, FROM_SELF, 0, -1, path})
		       ? 0
		       : error_nomem(err);
}

/* The names that a launch makes up are shown as patterns. */
static int preview(const struct sandbox_plan *plan, const struct command_plan *command,
		   enum tree_purpose purpose, struct docker_layout *layout,
		   struct docker_line *line, sbx_error **err)
{
	static const struct docker_launch launch = {.name = "sbx-XXXXXX",
						    .masks = "/var/tmp/sbx-XXXXXX"};
	struct rule_tree tree;
	int rc = tree_resolve(&plan->access, purpose, &tree, NULL, err);

	if (rc == 0)
		rc = docker_lay_out(plan, command, &tree, layout, err);
	if (rc == 0)
		rc = docker_spell(plan, command, layout, &launch, line, err);
	tree_clear(&tree);
	return rc;
}

static int inner(const struct sandbox_plan *plan, const struct command_plan *command,
		 struct strv *argv, sbx_error **err)
{
	struct docker_layout layout = {0};
	struct docker_line line = {0};
	int rc = preview(plan, command, TREE_INSPECT, &layout, &line, err);

	if (rc == 0 && !strv_add_all(argv, strv_items(&line.argv)))
		rc = error_nomem(err);
	docker_line_clear(&line);
	docker_layout_clear(&layout);
	return rc;
}

/* Refuses now what a launch would, and learns where the command will find itself. */
static int try_out(struct sandbox_plan *plan, struct command_plan *command, sbx_error **err)
{
	const char *pwd = env_get(strv_items(&command->env), "PWD");
	struct docker_layout layout = {0};
	struct docker_line line = {0};
	int rc = preview(plan, command, TREE_PREVIEW, &layout, &line, err);

	if (rc == 0 && pwd && strcmp(pwd, command->cwd) == 0 &&
	    !env_set(&command->env, "PWD", layout.cwd))
		rc = error_nomem(err);
	docker_line_clear(&line);
	docker_layout_clear(&layout);
	return rc;
}

static int transform(const sbx_policy *policy, const struct features *features,
		     struct sandbox_plan *plan, struct command_plan *command, struct strv *warnings,
		     sbx_error **err)
{
	const struct engine *engine = &features->engine;
	char own_name[257] = "";
	int rc;

	if (policy_states(policy, KEY_TMP) && policy_number(policy, KEY_TMP) == TMP_OWN)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot tell whose files in /tmp are whose; "
				 "set tmp to private, shared or none");
	if (command->arg0)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot give a command another arg0");
	if (engine->swaps && plan->memory && policy_states(policy, KEY_MEMORY) &&
	    !(plan->access.waived & BIT(GUARANTEE_MEMORY)))
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot guarantee limits.memory: the engine "
				 "cannot count swap against it. To limit only what is not swapped "
				 "out, list it under waive");
	plan->podman = policy_number(policy, KEY_DOCKER_ENGINE) == ENGINE_PODMAN;
	plan->pull = policy_number(policy, KEY_DOCKER_PULL) == PULL_MISSING;
	plan->rootless = engine->rootless;
	plan->network = policy_number(policy, KEY_NETWORK);
	plan->loopback = policy_number(policy, KEY_LOOPBACK);
	if (gethostname(own_name, sizeof(own_name) - 1) < 0)
		return error_errno(err, SBX_ESYSTEM, "cannot read the host's name");
	if (!(plan->engine = strdup(engine->program)) ||
	    !docker_engine_env(engine, &plan->engine_env) ||
	    !set_text(&plan->image, policy, KEY_DOCKER_IMAGE, "ubuntu:22.04") ||
	    !set_text(&plan->inside, policy, KEY_DOCKER_WORKSPACE, "/workspace") ||
	    !set_text(&plan->hostname, policy, KEY_HOSTNAME, *own_name ? own_name : NULL) ||
	    !set_limits(features, plan, warnings))
		return error_nomem(err);
	/* The host's own network would bring its abstract sockets along. */
	if (plan->network &&
	    !strv_add(warnings, "loopback: the container has its own, even with network: on"))
		return error_nomem(err);
	rc = hide_engine_socket(policy, engine, plan, err);
	return rc < 0 ? rc : try_out(plan, command, err);
}

static const char *nearest(enum builtin rule, const struct features *features)
{
	static const char *const table[BUILTIN_COUNT] = {
		("in a mounted folder, " BACKEND_ONLY_EXISTING),
		BACKEND_ONLY_EXISTING,
		BACKEND_ONLY_TOP_GIT,
		"/tmp is the container's own",
		BACKEND_SHARED_LINKS,
		"none are kept"};

	(void)features;
	return table[rule];
}

static const enum key keys[] = {BACKEND_LIMIT_KEYS, KEY_MODE,	  KEY_READ,   KEY_WRITE,
				KEY_PROTECT,	    KEY_DENY,	  KEY_GIT,    KEY_TMP,
				KEY_NETWORK,	    KEY_LOOPBACK, KEY_MOUNTS, KEY_HERMETIC,
				KEY_HOSTNAME,	    KEY_COUNT};

const struct backend backend_docker = {
	.level = LEVEL_CONTAINER,
	.keys = keys,
	.traits = TRAIT_NO_REDACTION | TRAIT_NO_LINK_PINS,
	.probe = docker_probe,
	.guarantees = guarantees,
	.remedy = remedy,
	.nearest = nearest,
	.fit_rules = policy_fit_container,
	.transform = transform,
	.reach = reach,
	.inner = inner,
	.path_to_host = docker_path_to_host,
	.best_effort = best_effort,
};
