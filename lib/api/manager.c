#include <stdlib.h>

#include "api/api.h"

static int check_agreement(const sbx_policy *policy, sbx_error **err)
{
	if (policy_is_unconfined(policy) &&
	    policy_number(policy, KEY_BACKEND) > CHOOSE_NAMED + SBX_BACKEND_ULIMIT)
		return policy_error(policy, policy_line(policy, KEY_BACKEND), "backend",
				    "an isolating back end contradicts a mode that asks for none",
				    err);
	if (policy_number(policy, KEY_NETWORK) && policy_states(policy, KEY_LOOPBACK) &&
	    policy_number(policy, KEY_LOOPBACK) != LOOPBACK_HOST)
		return policy_error(policy, policy_line(policy, KEY_LOOPBACK), "loopback",
				    "with network: on, the loopback is the host's", err);
	return 0;
}

static int compile(sbx_manager *manager, sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	int rc = check_agreement(policy, err);

	/* With all of the host readable, the key would mean nothing. */
	if (rc == 0 && policy_number(policy, KEY_HERMETIC) && !policy_states(policy, KEY_READ))
		rc = policy_put(manager->policy, KEY_READ, ":system",
				policy_line(policy, KEY_HERMETIC), err);
	if (rc < 0)
		return rc;
	if (!strv_add_all(&manager->warnings, strv_items(&policy->warnings)) ||
	    !policy_compile_env(policy, &manager->host, &manager->env, &manager->env_dropped))
		return error_nomem(err);
	rc = policy_compile_hosts(policy, &manager->plan, &manager->warnings, err);
	return rc < 0 ? rc
		      : policy_compile_paths(policy, &manager->host, &manager->plan,
					     &manager->warnings, err);
}

static sbx_manager *manager_alloc(const sbx_policy *policy)
{
	sbx_manager *manager = calloc(1, sizeof(*manager));

	if (!manager)
		return NULL;
	atomic_init(&manager->users, 1);
	manager->policy = policy_copy(policy);
	if (manager->policy)
		return manager;
	free(manager);
	return NULL;
}

static int finish(int rc, sbx_manager *made, sbx_manager **manager, sbx_error **err)
{
	if (rc == 0)
		rc = compile(made, err);
	if (rc < 0)
		sbx_manager_free(made);
	else
		*manager = made;
	return rc;
}

SBX_EXPORT int sbx_manager_new(const sbx_policy *policy, sbx_manager **manager, sbx_error **err)
{
	sbx_manager *made;
	int rc;

	REQUIRE(policy);
	REQUIRE(manager);
	made = manager_alloc(policy);
	rc = made ? host_capture(policy, &made->host, err) : error_nomem(err);
	if (rc == 0)
		rc = locate_helper(policy, &made->host, err);
	return finish(rc, made, manager, err);
}

int manager_widen(const sbx_manager *manager, const char *const *grants, sbx_manager **wider,
		  sbx_error **err)
{
	sbx_manager *made = manager_alloc(manager->policy);
	int rc = made && host_copy(&manager->host, &made->host) ? 0 : error_nomem(err);

	for (; rc == 0 && *grants; grants++)
		rc = policy_widen(made->policy, *grants, err);
	return finish(rc, made, wider, err);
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

void manager_log(const sbx_manager *manager, const char *line)
{
	if (manager->logger)
		manager->logger(manager->logger_context, line);
}

SBX_EXPORT const char *sbx_manager_audit_path(const sbx_manager *manager)
{
	return manager->host.audit;
}

SBX_EXPORT void sbx_manager_free(sbx_manager *manager)
{
	if (!manager || atomic_fetch_sub(&manager->users, 1) > 1)
		return;
	residents_clear(&manager->residents);
	for (int i = 0; i < BACKEND_COUNT; i++)
		free(manager->features[i]);
	strv_clear(&manager->warnings);
	strv_clear(&manager->env);
	strv_clear(&manager->env_dropped);
	plan_clear(&manager->plan);
	host_clear(&manager->host);
	policy_free(manager->policy);
	free(manager);
}

static int probe(const sbx_manager *manager, sbx_backend backend, struct features *features,
		 sbx_error **err)
{
	int rc = backend == SBX_BACKEND_NONE ? 0 : manager_need_helper(manager, err);

	features->available = !backends[backend]->probe;
	return rc < 0 || features->available
		       ? rc
		       : backend_get(backend)->probe(manager->policy, &manager->host, features,
						     err);
}

int manager_features(sbx_manager *manager, sbx_backend backend, const struct features **features,
		     sbx_error **err)
{
	struct features *known = manager->features[backend], *found;
	int rc;

	if (!known) {
		found = calloc(1, sizeof(*found));
		rc = found ? probe(manager, backend, found, err) : error_nomem(err);
		if (rc == 0 &&
		    atomic_compare_exchange_strong(&manager->features[backend], &known, found))
			known = found;
		else
			free(found);
		if (rc < 0)
			return rc;
	}
	*features = known;
	return 0;
}
