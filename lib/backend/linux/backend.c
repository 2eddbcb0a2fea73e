/* The Linux back end: namespaces, Landlock and seccomp, applied by the helper. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/backend.h"
#include "backend/linux/resident.h"
#include "supervisor/cgroup_path.h"

/* Builds a whole sandbox, since on some hosts the namespaces appear and a later step fails. */
static int probe_sandbox(const sbx_policy *policy, const struct host *host, bool namespaces,
			 struct features *features, sbx_error **err)
{
	const struct sandbox_plan plan = {
		.backend = SBX_BACKEND_SECCOMP,
		.access.namespaces = namespaces,
		.access.broker = BROKER_CALLS,
		.access.traits = TRAIT_NO_REOWNING,
		.access.landlock_abi = policy_number(policy, KEY_LANDLOCK_ABI),
	};

	return backend_probe_sandbox(host, plan, 0, features, err);
}

static int probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err)
{
	TRY(cgroup_probe(&features->cgroups, err));
	if (policy_number(policy, KEY_NAMESPACES) == NAMESPACES_OFF)
		snprintf(features->lack, sizeof(features->lack), "linux.namespaces is off");
	else
		TRY(probe_sandbox(policy, host, true, features, err));
	if (!features->available)
		TRY(probe_sandbox(policy, host, false, features, err));
	if (features->available && policy_number(policy, KEY_RESIDENT) &&
	    !(features->state = calloc(1, sizeof(struct residents))))
		return error_nomem(err);
	return 0;
}

static bool describe(const struct features *features, json_t *object)
{
	return json_put(object, "namespaces", json_boolean(features->namespaces)) &&
	       json_put(object, "broker", json_boolean(features->broker)) &&
	       json_put(object, "landlock_abi", json_integer(features->landlock_abi));
}

/* What the kernel holds by itself. */
static int64_t without_broker(const sbx_policy *policy, const struct features *features)
{
	int abi = features->landlock_abi;
	int64_t set = BIT(GUARANTEE_NETWORK);

	if (features->namespaces)
		set |= BIT(GUARANTEE_METADATA) | BIT(GUARANTEE_PROCESS) | BIT(GUARANTEE_CLEANUP);
	if (features->namespaces && policy_number(policy, KEY_GIT) != GIT_COMMIT)
		set |= BIT(GUARANTEE_PROTECT);
	/* A read-only mount lets a named pipe be written, so Landlock is needed either way. */
	if (abi >= (features->namespaces ? 1 : ABI_TRUNCATE))
		set |= BIT(GUARANTEE_WRITE);
	if ((abi > 0 || !policy_states(policy, KEY_READ)) &&
	    (features->namespaces || (abi > 0 && !policy->settings[KEY_DENY].count)))
		set |= BIT(GUARANTEE_READ);
	if (abi >= ABI_SOCKETS)
		set |= BIT(GUARANTEE_SOCKETS);
	return set;
}

static bool has_private_loopback(const struct features *features)
{
	return features->namespaces || features->broker & BROKER_PORTS;
}

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	int64_t set = features->broker ? GUARANTEE_ISOLATION : without_broker(policy, features);

	if (features->namespaces)
		set |= BIT(GUARANTEE_MOUNTS);
	if (features->namespaces || features->broker)
		set |= BIT(GUARANTEE_COMMANDS);
	if (policy_states(policy, KEY_LOOPBACK) &&
	    policy_number(policy, KEY_LOOPBACK) == LOOPBACK_PRIVATE &&
	    !has_private_loopback(features))
		set &= ~BIT(GUARANTEE_NETWORK);
	return set | backend_process_limits() | backend_tree_limits(features);
}

static void remedy(enum guarantee guarantee, const struct features *features, struct buf *text)
{
	if (guarantee == GUARANTEE_CPUS)
		buf_addf(text, BACKEND_NEEDS_CGROUP);
	else if (guarantee == GUARANTEE_MOUNTS)
		buf_addf(text, "needs user namespaces (%s); allow them for sbx-helper",
			 features->lack);
	else if (guarantee == GUARANTEE_NETWORK)
		buf_addf(text, "a private loopback needs user namespaces, or the broker and the "
			       "kernel's sock_diag; set loopback to none");
	else if (!features->namespaces && !features->landlock_abi)
		buf_addf(text,
			 "needs a seccomp listener, and user namespaces (%s) or Landlock (Linux "
			 "5.13, enabled at boot); inside another sandbox, use mode: "
			 "external-sandbox",
			 features->lack);
	else
		buf_addf(text,
			 "needs the broker, but this host has no seccomp listener to spare, or "
			 "forbids reading a child's memory; on WSL2 turn mirrored networking off, "
			 "and inside another sandbox use mode: external-sandbox");
}

static bool fit_rules(const sbx_policy *policy, struct sandbox_plan *plan)
{
	return !plan->access.namespaces || policy_fit_namespaces(policy, plan);
}

static int transform(const sbx_policy *policy, const struct features *features,
		     struct sandbox_plan *plan, struct command_plan *command, struct strv *warnings,
		     sbx_error **err)
{
	const char *hostname = policy_text(policy, KEY_HOSTNAME);

	(void)command;
	if (!features->broker && policy_asks(policy, KEY_HARD_LINKS))
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: seccomp cannot enforce hard_links: copy, since this "
				 "host has no broker; leave the key out, or set it to shared");
	if (!features->broker && plan->setting[KEY_CHANGES])
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: seccomp cannot enforce changes, since this host has "
				 "no broker");
	if (!features->namespaces && plan->setting[KEY_CHANGES] == CHANGES_STAGE)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: seccomp cannot enforce changes: stage, which needs "
				 "user namespaces (%s); use changes: record",
				 features->lack);
	/* The broker has to see every change, whatever rules the policy lifts. */
	if (plan->setting[KEY_CHANGES])
		plan->access.by_name |= BY_NAME_WRITES | BY_NAME_METADATA | BY_NAME_TIMES;
	if (features->namespaces && hostname && !(plan->hostname = strdup(hostname)))
		return error_nomem(err);
	plan->tree_limits = backend_tree_limits(features);
	plan->access.observe = policy_number(policy, KEY_DENIALS) == DENIALS_OBSERVE;
	plan->network = policy_number(policy, KEY_NETWORK);
	plan->loopback = policy_number(policy, KEY_LOOPBACK);
	if (!plan->network && !has_private_loopback(features) &&
	    plan->loopback == LOOPBACK_PRIVATE) {
		plan->loopback = LOOPBACK_NONE;
		if (!strv_add(warnings,
			      "loopback: none is in force, since this host has no private one"))
			return error_nomem(err);
	}
	if ((plan->hosts.count || plan->ports.count) && plan->loopback != LOOPBACK_PRIVATE)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: %s needs a private loopback, which this host "
				 "lacks; see sbx-seccomp(7)",
				 plan->hosts.count ? "hosts" : "ports");
	return 0;
}

static const char *nearest(enum builtin rule, const struct features *features)
{
	static const char *const with_mounts[BUILTIN_COUNT] = {
		("in a writable folder, " BACKEND_ONLY_EXISTING),
		BACKEND_ONLY_EXISTING,
		BACKEND_ONLY_TOP_GIT,
		BACKEND_ONLY_TMPDIR,
		BACKEND_SHARED_LINKS,
		BACKEND_COLD_CACHES};

	if (features->broker)
		return NULL;
	if (!features->namespaces && rule == BUILTIN_SECRETS && features->landlock_abi)
		return "those below a writable, huge or unlistable folder can be read";
	return features->namespaces || rule > BUILTIN_GIT ? with_mounts[rule]
							  : "nothing is covered";
}

static const enum key keys[] = {BACKEND_LIMIT_KEYS, KEY_MODE,	  KEY_READ,  KEY_WRITE,
				KEY_PROTECT,	    KEY_DENY,	  KEY_GIT,   KEY_TMP,
				KEY_NETWORK,	    KEY_LOOPBACK, KEY_HOSTS, KEY_UNIX_SOCKETS,
				KEY_DEVICES,	    KEY_MOUNTS,	  KEY_TMPFS, KEY_HERMETIC,
				KEY_HOSTNAME,	    KEY_UID,	  KEY_GID,   KEY_COMMANDS_DENY,
				KEY_HARD_LINKS,	    KEY_CACHES,	  KEY_PORTS, KEY_CHANGES,
				KEY_CREDENTIALS,    KEY_COUNT};

const struct backend backend_seccomp = {
	.level = LEVEL_ISOLATION,
	.system = "Linux",
	.keys = keys,
	.usual_broker = BROKER_CALLS,
	.arg0 = LAUNCH_NAME,
	.probe = probe,
	.describe = describe,
	.guarantees = guarantees,
	.remedy = remedy,
	.nearest = nearest,
	.reach = backend_tree_reach,
	.fit_rules = fit_rules,
	.transform = transform,
#ifdef __linux__
	.launch = residents_launch,
	.release = residents_free,
#endif
};
