#include "api/widening.h"

#include <stdlib.h>

#include "access/rule.h"

static void manager_release(sbx_manager **manager)
{
	sbx_manager_free(*manager);
}

/* The other keys decide how the sandbox is built. */
static bool can_be_added(const sbx_policy *policy, const sbx_policy *wider, enum key key)
{
	const int64_t was = policy_number(policy, key), now = policy_number(wider, key);

	if (key == KEY_TMP)
		return now == TMP_SHARED && (was == TMP_OWN || was == TMP_SHARED);
	return key != KEY_NETWORK && key != KEY_LOOPBACK && key != KEY_DEVICES;
}

static bool add_rules(const struct access_plan *wider, struct widening *widening)
{
	struct rule rule;

	for (const char *const *word = strv_items(&wider->rule); *word; word++)
		if (rule_parse(*word, &rule) &&
		    (rule.source == FROM_APPROVAL || rule.source == FROM_APPROVED_SYSTEM) &&
		    !strv_add(&widening->rule, *word))
			return false;
	return true;
}

/* A grant's entry is the last of its list, unless the policy had it already. */
static bool add_entry(const struct strv *had, const struct strv *has, struct strv *added)
{
	return has->count <= had->count || strv_add(added, has->items[has->count - 1]);
}

static bool take_difference(const struct sandbox_plan *plan, const struct sandbox_plan *wider,
			    struct widening *widening)
{
	const struct access_plan *was = &plan->access, *now = &wider->access;

	widening->lifts = (was->autorun && !now->autorun ? WIDEN_AUTORUN : 0) |
			  (now->secrets < was->secrets ? WIDEN_SECRETS : 0) |
			  (was->tmp_name && !now->tmp_name ? WIDEN_TMP : 0) |
			  (was->copy_links && !now->copy_links ? WIDEN_HARD_LINKS : 0);
	widening->git = strncmp(widening->grant, "git=", strlen("git=")) == 0 ? now->git : 0;
	return add_rules(now, widening) &&
	       add_entry(&plan->hosts, &wider->hosts, &widening->hosts) &&
	       add_entry(&plan->ports, &wider->ports, &widening->ports);
}

int widening_compile(const sbx_manager *manager, const char *grant, struct widening *widening,
		     sbx_error **err)
{
	CLEANUP(manager_release) sbx_manager *plain = NULL, *wider = NULL;
	AUTO_BUF meant = {0};

	TRY(policy_check_grant(grant, err));
	const enum key key = (enum key)policy_key_of(manager->policy, grant, err);
	const char *value = strchr(grant, '=') + 1;
	/* Where all else may be read, whoever grants reading a path means a hidden secret. */
	const bool exposes =
		key == KEY_READ && !policy_states(manager->policy, KEY_READ) && *value != ':';

	buf_addf(&meant, "%s=%s", key_table[exposes ? KEY_EXPOSE : key].name, value);
	if (meant.failed || !(widening->grant = strdup(grant)))
		return error_nomem(err);
	/* The manager of a sandbox that was opened by name has no plan. */
	TRY(manager_new(manager->policy, &manager->host, NULL, &plain, err));
	TRY(manager_new(manager->policy, &manager->host, WORDS(meant.data), &wider, err));
	if (!can_be_added(plain->policy, wider->policy, key))
		return error_set(err, SBX_EUNSUPPORTED,
				 "%s: a sandbox cannot be given this once it has started", grant);
	if (key == KEY_EXPOSE && *value == ':' && wider->plan.access.secrets == SECRETS_DENIED)
		return error_set(err, SBX_EREFUSED, "%s: nothing overrides the policy's deny",
				 grant);
	/* A policy leaves these out with network: on, but a container has a network of its own. */
	if (key == KEY_PORTS && policy_number(wider->policy, KEY_NETWORK) &&
	    !strv_add(&widening->ports, value))
		return error_nomem(err);
	return take_difference(&plain->plan, &wider->plan, widening) ? 0 : error_nomem(err);
}
