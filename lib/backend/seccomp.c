/* The Linux back end: namespaces, Landlock and seccomp, applied by the helper. */
#include <stdio.h>
#include <string.h>

#include "backend/backend.h"
#include "plan/cgroup.h"

/* The first Landlock ABI that can refuse truncation, and connections to named sockets. */
enum {
	ABI_TRUNCATE = 3,
	ABI_SOCKETS = 9
};

/* Builds a whole sandbox, since on some hosts the namespaces appear and a later step fails. */
static int rehearse(const sbx_policy *policy, const struct host *host, bool namespaces,
		    struct features *features, sbx_error **err)
{
	const struct plan plan = {
		.backend = SBX_BACKEND_SECCOMP,
		.namespaces = namespaces,
		.landlock_abi = policy_number(policy, KEY_LANDLOCK_ABI),
	};

	return backend_rehearse(host, plan, features, err);
}

static int probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err)
{
	int rc = 0;

	features->cgroups = cgroup_probe();
	if (policy_number(policy, KEY_NAMESPACES) == NAMESPACES_OFF)
		snprintf(features->lack, sizeof(features->lack), "linux.namespaces is off");
	else
		rc = rehearse(policy, host, true, features, err);
	return rc < 0 || features->available ? rc : rehearse(policy, host, false, features, err);
}

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	bool wants_private = policy_states(policy, KEY_LOOPBACK) &&
			     policy_number(policy, KEY_LOOPBACK) == LOOPBACK_PRIVATE;
	int64_t set = backend_process_limits() | backend_tree_limits(features);
	int abi = features->landlock_abi;

	if (features->namespaces)
		set |= BIT(GUARANTEE_METADATA) | BIT(GUARANTEE_PROTECT) | BIT(GUARANTEE_PROCESS) |
		       BIT(GUARANTEE_CLEANUP);
	if (features->namespaces && !policy->settings[KEY_MOUNTS].count)
		set |= BIT(GUARANTEE_MOUNTS);
	/* A read-only mount lets a named pipe be written, so Landlock is needed either way. */
	if (abi >= (features->namespaces ? 1 : ABI_TRUNCATE))
		set |= BIT(GUARANTEE_WRITE);
	if ((abi > 0 || !policy_states(policy, KEY_READ)) &&
	    (features->namespaces || (abi > 0 && !policy->settings[KEY_DENY].count)))
		set |= BIT(GUARANTEE_READ);
	if (features->namespaces || !wants_private)
		set |= BIT(GUARANTEE_NETWORK);
	if (abi >= ABI_SOCKETS)
		set |= BIT(GUARANTEE_SOCKETS);
	return set;
}

static void remedy(enum guarantee guarantee, const struct features *features, struct buf *text)
{
	bool by_landlock = guarantee == GUARANTEE_WRITE ||
			   (guarantee == GUARANTEE_READ && !features->landlock_abi);

	if (guarantee == GUARANTEE_CPUS)
		backend_tree_remedy(text);
	else if (guarantee == GUARANTEE_MOUNTS && features->namespaces)
		buf_addf(text, "this release gives it only a hostname, and no mounts");
	else if (guarantee == GUARANTEE_SOCKETS)
		buf_addf(text, "needs Landlock ABI %d (Linux 7.1), and ABI %d is in use",
			 ABI_SOCKETS, features->landlock_abi);
	else if (by_landlock)
		buf_addf(text, "needs Landlock ABI %s enabled at boot, and ABI %d is in use",
			 features->namespaces ? "1 (Linux 5.13)" : "3 (Linux 6.2)",
			 features->landlock_abi);
	else
		buf_addf(text, "needs user namespaces (%s); allow them for sbx-helper",
			 features->lack);
}

static int transform(const sbx_policy *policy, const struct features *features, struct plan *plan,
		     struct strv *warnings, sbx_error **err)
{
	const char *hostname = policy_text(policy, KEY_HOSTNAME);

	if (hostname && features->namespaces && !(plan->hostname = strdup(hostname)))
		return error_nomem(err);
	plan->tree_limits = backend_tree_limits(features);
	plan->observe = policy_number(policy, KEY_DENIALS) == DENIALS_OBSERVE;
	plan->namespaces = features->namespaces;
	plan->landlock_abi = features->landlock_abi;
	plan->network = policy_number(policy, KEY_NETWORK);
	plan->loopback = policy_number(policy, KEY_LOOPBACK);
	if (plan->network || plan->namespaces || plan->loopback != LOOPBACK_PRIVATE)
		return 0;
	plan->loopback = LOOPBACK_NONE;
	if (!strv_add(warnings, "loopback: none is in force, since a private one needs namespaces"))
		return error_nomem(err);
	return 0;
}

const struct backend backend_seccomp = {
	.probe = probe,
	.guarantees = guarantees,
	.remedy = remedy,
	.reach = backend_tree_reach,
	.transform = transform,
};
