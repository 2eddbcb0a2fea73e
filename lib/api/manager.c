#include "api/manager.h"

#include <stdlib.h>

#include "api/locate.h"
#include "policy/credentials.h"

static int compile(sbx_manager *manager, sbx_error **err)
{
	sbx_policy *policy = manager->policy;
	const int64_t named = policy_number(policy, KEY_BACKEND) - CHOOSE_NAMED;

	if (policy_is_unconfined(policy) && named >= 0 && backend_isolates(named))
		return policy_error(policy, policy_line(policy, KEY_BACKEND), "backend",
				    "an isolating back end contradicts a mode that asks for none",
				    err);
	if (policy_number(policy, KEY_NETWORK) && policy_states(policy, KEY_LOOPBACK) &&
	    policy_number(policy, KEY_LOOPBACK) != LOOPBACK_HOST)
		return policy_error(policy, policy_line(policy, KEY_LOOPBACK), "loopback",
				    "with network: on, the loopback is the host's", err);
	/* With all of the host readable, hermetic would mean nothing. */
	if (policy_number(policy, KEY_HERMETIC) && !policy_states(policy, KEY_READ))
		TRY(policy_put(policy, KEY_READ, ":system", policy_line(policy, KEY_HERMETIC),
			       err));
	TRY(credentials_compile(policy, &manager->host, err));
	if (!strv_add_all(&manager->warnings, strv_items(&policy->warnings)) ||
	    !policy_compile_env(policy, &manager->host, false, &manager->env,
				&manager->env_dropped) ||
	    !credentials_set_variables(&manager->host, &manager->env, &manager->env_dropped))
		return error_nomem(err);
	TRY(policy_compile_hosts(policy, &manager->plan, err));
	TRY(policy_compile_ports(policy, &manager->plan, err));
	return policy_compile_paths(policy, &manager->host, &manager->plan, &manager->warnings,
				    err);
}

static int fill(sbx_manager *manager, const struct host *host, const char *const *grants,
		sbx_error **err)
{
	if (!manager->policy || (host && !host_copy(host, &manager->host)))
		return error_nomem(err);
	if (!host) {
		TRY(host_capture(manager->policy, &manager->host, err));
		TRY(credentials_capture(manager->policy, &manager->host, err));
		TRY(locate_helper(manager->policy, &manager->host, err));
	}
	for (; grants && *grants; grants++)
		TRY(policy_widen(manager->policy, *grants, err));
	return compile(manager, err);
}

sbx_manager *manager_alloc(const sbx_policy *policy)
{
	sbx_manager *made = calloc(1, sizeof(*made) + backend_count * sizeof(made->features[0]));

	if (made) {
		atomic_init(&made->users, 1);
		made->policy = policy_copy(policy);
	}
	return made;
}

int manager_new(const sbx_policy *policy, const struct host *host, const char *const *grants,
		sbx_manager **manager, sbx_error **err)
{
	sbx_manager *made = manager_alloc(policy);

	if (!made)
		return error_nomem(err);
	const int rc = fill(made, host, grants, err);
	if (rc < 0)
		sbx_manager_free(made);
	else
		*manager = made;
	return rc;
}

SBX_EXPORT int sbx_manager_new(const sbx_policy *policy, sbx_manager **manager, sbx_error **err)
{
	REQUIRE(policy, manager);
	return manager_new(policy, NULL, NULL, manager, err);
}

SBX_EXPORT int sbx_manager_set_approver(sbx_manager *manager, sbx_approver *approver, void *context,
					sbx_error **err)
{
	REQUIRE(manager);
	manager->approver = approver;
	manager->approver_context = context;
	return 0;
}

SBX_EXPORT int sbx_manager_set_logger(sbx_manager *manager, sbx_logger *logger, void *context,
				      sbx_error **err)
{
	REQUIRE(manager);
	manager->logger = logger;
	manager->logger_context = context;
	return 0;
}

SBX_EXPORT const char *sbx_manager_workspace(const sbx_manager *manager)
{
	return manager->host.workspace;
}

SBX_EXPORT const char *sbx_manager_audit_path(const sbx_manager *manager)
{
	return manager->host.audit;
}

static void features_free(int backend, struct features *features)
{
	if (features && features->state)
		backends[backend]->release(features->state);
	free(features);
}

SBX_EXPORT void sbx_manager_free(sbx_manager *manager)
{
	if (!manager || atomic_fetch_sub(&manager->users, 1) > 1)
		return;
	for (int i = 0; i < backend_count; i++)
		features_free(i, manager->features[i]);
	strv_clear(&manager->warnings);
	strv_clear(&manager->env);
	strv_clear(&manager->env_dropped);
	plan_clear(&manager->plan);
	host_clear(&manager->host);
	policy_free(manager->policy);
	free(manager);
}

static int probe(const sbx_manager *manager, const struct backend *backend,
		 struct features *features, sbx_error **err)
{
	if (backend->level != LEVEL_NONE)
		TRY(locate_require_helper(&manager->host, err));
	features->available = !backend->probe;
	return backend->probe ? backend->probe(manager->policy, &manager->host, features, err) : 0;
}

int manager_features(sbx_manager *manager, sbx_backend backend, const struct features **features,
		     sbx_error **err)
{
	struct features *_Atomic *slot = &manager->features[backend];
	int rc = 0;

	if (!*slot) {
		struct features *found = calloc(1, sizeof(*found));

		rc = found ? probe(manager, backends[backend], found, err) : error_nomem(err);
		if (rc < 0 ||
		    !atomic_compare_exchange_strong(slot, &(struct features *){NULL}, found))
			features_free(backend, found);
	}
	*features = *slot;
	return rc;
}
