/* The container back end: Docker or Podman, whose own program the helper drives. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/docker/container.h"
#include "backend/docker/probe.h"
#include "util/path.h"
#include "util/resolve.h"

#define CGROUP_LIMITS (BIT(GUARANTEE_MEMORY) | BIT(GUARANTEE_CPUS) | BIT(GUARANTEE_PROCESSES))

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	const struct engine *engine = features->state;
	int64_t set = BIT(GUARANTEE_WRITE) | BIT(GUARANTEE_PROTECT) | BIT(GUARANTEE_READ) |
		      BIT(GUARANTEE_CLEANUP) | BIT(GUARANTEE_MOUNTS) |
		      (GUARANTEE_LIMITS & ~CGROUP_LIMITS) | features->cgroups;

	if (policy_number(policy, KEY_GIT) == GIT_COMMIT)
		set &= ~BIT(GUARANTEE_PROTECT);
	/* Setuid bits, keyrings and sockets to a hypervisor are all left to the filter. */
	if (engine && engine->filters)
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
	const struct engine *engine = features->state;

	if (!plan->memory && features->cgroups & BIT(GUARANTEE_MEMORY))
		plan->memory = 2 * BIT(30);
	if (!plan->millicpus && features->cgroups & BIT(GUARANTEE_CPUS))
		plan->millicpus = 2000;
	if (plan->millicpus > engine->cpus * 1000)
		plan->millicpus = engine->cpus * 1000;
	if (!plan->memory)
		return strv_add(warnings, "limits.memory: the engine cannot limit memory here");
	return !engine->swaps ||
	       strv_add(warnings, "limits.memory: the engine cannot count swap against it");
}

/* Grants the mounts, and drops the rules that an image and a private /tmp replace. */
static bool fit_rules(const sbx_policy *policy, struct sandbox_plan *plan)
{
	bool tmp_stated = policy_number(policy, KEY_TMP) != TMP_OWN;
	struct rule rule;

	plan->access.private_tmp =
		tmp_stated ? policy_number(policy, KEY_TMP) == TMP_PRIVATE
			   : policy_number(policy, KEY_MODE) == MODE_WORKSPACE_WRITE;
	free(plan->access.tmp_name);
	plan->access.tmp_name = NULL;
	for (size_t i = plan->access.rule.count; i-- > 0;)
		if (rule_parse(plan->access.rule.items[i], &rule) &&
		    (rule.source == FROM_DEFAULT || rule.source == FROM_SYSTEM ||
		     rule.source == FROM_APPROVED_SYSTEM ||
		     (rule.source == FROM_TMP && !tmp_stated)))
			strv_remove(&plan->access.rule, i);
	return policy_grant_mounts(plan, true) &&
	       (policy_states(policy, KEY_READ) ||
		policy_add_rule(plan, RULE_READ, FROM_WORKSPACE, "."));
}

static const char *text_or(const sbx_policy *policy, enum key key, const char *fallback)
{
	return policy_states(policy, key) ? policy_text(policy, key) : fallback;
}

/* Writes what docker_settings() reads. */
static bool store_settings(const sbx_policy *policy, const struct engine *engine,
			   struct sandbox_plan *plan)
{
	struct strv *words = &plan->backend_word;

	return strv_add_all(&plan->backend_env, strv_items(&engine->env)) &&
	       env_set(words, "engine", engine->program) &&
	       env_set(words, "image", text_or(policy, KEY_DOCKER_IMAGE, "ubuntu:22.04")) &&
	       env_set(words, "inside", text_or(policy, KEY_DOCKER_WORKSPACE, "/workspace")) &&
	       (!engine->podman || env_set(words, "podman", "1")) &&
	       (!engine->rootless || env_set(words, "rootless", "1")) &&
	       (policy_number(policy, KEY_DOCKER_PULL) != PULL_MISSING ||
		env_set(words, "pull", "1"));
}

/* The engine's socket controls the machine, so a mounted folder must not bring it along. */
static int hide_socket(const sbx_policy *policy, const struct engine *engine,
		       struct sandbox_plan *plan, sbx_error **err)
{
	const char *runtime = env_get(strv_items(&engine->env), "XDG_RUNTIME_DIR");
	const char *endpoint = env_get(strv_items(&engine->env), "DOCKER_HOST");
	CLEANUP(tree_clear) struct rule_tree tree = {0};
	struct resolved real;
	char path[PATH_MAX];

	if (!engine->rootless || !runtime || *runtime != '/')
		runtime = "/run";
	if (engine->podman ? !path_join_into(path, runtime, "podman/podman.sock")
			   : !path_join_into(path, "/", endpoint + strlen(DOCKER_LOCAL)))
		return error_errno(err, SBX_ESYSTEM, "cannot name the engine's socket");
	/* unix_sockets may list this very socket. The rule tree ignores a link that was planted. */
	if (policy->settings[KEY_UNIX_SOCKETS].count && resolve("/", path, NULL, &real) == 0) {
		TRY(tree_resolve(&plan->access, TREE_PREVIEW, &tree, NULL, err));
		const struct node *node = tree_find(&tree, real.path);
		if (strcmp(node->path, real.path) == 0 && node->rules[RULE_SOCKET])
			return 0;
	}
	return policy_add_rule(plan, RULE_DENY, FROM_SELF, path) ? 0 : error_nomem(err);
}

/* Appends the engine's line, with patterns for the names that a launch makes up. */
static int preview(const struct sandbox_plan *plan, const struct command_plan *command,
		   enum tree_purpose purpose, struct docker_layout *layout, struct strv *argv,
		   sbx_error **err)
{
	const struct docker_launch launch = {.name = "sbx-XXXXXX", .masks = "/var/tmp/sbx-XXXXXX"};
	CLEANUP(docker_line_clear) struct docker_line line = {0};
	CLEANUP(tree_clear) struct rule_tree tree = {0};

	TRY(tree_resolve(&plan->access, purpose, &tree, NULL, err));
	TRY(docker_lay_out(plan, command, &tree, layout, err));
	TRY(docker_spell(plan, command, layout, &launch, &line, err));
	return !argv || strv_add_all(argv, strv_items(&line.argv)) ? 0 : error_nomem(err);
}

static int inner(const struct sandbox_plan *plan, const struct command_plan *command,
		 struct strv *argv, sbx_error **err)
{
	CLEANUP(docker_layout_clear) struct docker_layout layout = {0};

	return preview(plan, command, TREE_INSPECT, &layout, argv, err);
}

static int transform(const sbx_policy *policy, const struct features *features,
		     struct sandbox_plan *plan, struct command_plan *command, struct strv *warnings,
		     sbx_error **err)
{
	const struct engine *engine = features->state;
	CLEANUP(docker_layout_clear) struct docker_layout layout = {0};
	char own_name[257] = "";
	const char *hostname = text_or(policy, KEY_HOSTNAME, own_name);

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
	plan->network = policy_number(policy, KEY_NETWORK);
	plan->loopback = policy_number(policy, KEY_LOOPBACK);
	if (gethostname(own_name, sizeof(own_name) - 1) < 0)
		return error_errno(err, SBX_ESYSTEM, "cannot read the host's name");
	if ((*hostname && !(plan->hostname = strdup(hostname))) ||
	    !store_settings(policy, engine, plan) || !set_limits(features, plan, warnings))
		return error_nomem(err);
	/* The policy leaves them out with network: on, where a server usually has the host's port.
	 */
	for (size_t i = 0; plan->network && i < policy->settings[KEY_PORTS].count; i++) {
		const char *entry = policy->settings[KEY_PORTS].values[i].text;

		if (!strv_addf(&plan->ports, "%s",
			       strchr(entry, ':') ? strchr(entry, ':') + 1 : entry))
			return error_nomem(err);
	}
	if (plan->network)
		strv_sort_unique(&plan->ports);
	/* The host's own network would bring its abstract sockets along. */
	if (plan->network &&
	    !strv_add(warnings, "loopback: the container has its own, even with network: on"))
		return error_nomem(err);
	TRY(hide_socket(policy, engine, plan, err));
	/* This refuses now what a launch would, and learns where the command will find itself. */
	TRY(preview(plan, command, TREE_PREVIEW, &layout, NULL, err));
	if (strings_equal(env_get(strv_items(&command->env), "PWD"), command->cwd) &&
	    !env_set(&command->env, "PWD", layout.cwd))
		return error_nomem(err);
	return 0;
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
				KEY_HOSTNAME,	    KEY_PORTS,	  KEY_COUNT};

const struct backend backend_docker = {
	.level = LEVEL_CONTAINER,
	.keys = keys,
	.traits = TRAIT_NO_REDACTION | TRAIT_NO_LINK_PINS,
	.probe = docker_probe,
	.release = docker_release,
	.guarantees = guarantees,
	.remedy = remedy,
	.nearest = nearest,
	.fit_rules = fit_rules,
	.transform = transform,
	.reach = reach,
	.inner = inner,
	.path_to_host = docker_path_to_host,
	.best_effort = best_effort,
};
