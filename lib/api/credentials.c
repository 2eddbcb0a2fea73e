#include "api/credentials.h"

#include <errno.h>

#include "api/spec.h"
#include "policy/credentials.h"

int credentials_fit(const sbx_manager *manager, struct sandbox_plan *plan, sbx_error **err)
{
	/* Without the second, the host's own environment could be read. */
	static const enum guarantee needed[] = {GUARANTEE_NETWORK, GUARANTEE_PROCESS};

	plan->has_credentials = manager->policy->settings[KEY_CREDENTIALS].count > 0;
	for (size_t i = 0; plan->has_credentials && i < sizeof(needed) / sizeof(*needed); i++)
		if ((plan->access.unenforced | plan->access.waived) & BIT(needed[i]))
			return error_set(err, SBX_EUNSUPPORTED,
					 "fail-closed: credentials needs the guarantee %s, which "
					 "cannot be waived with it",
					 guarantee_names[needed[i]]);
	return credentials_require(manager->policy, &manager->host, err);
}

void credentials_conceal_spec(const struct host *host, sbx_spec *spec)
{
	for (size_t i = 0; i < spec->argv.count; i++)
		credentials_conceal(host, spec->argv.items[i]);
	for (size_t i = 0; i < spec->env.count; i++)
		credentials_conceal(host, spec->env.items[i]);
	credentials_conceal(host, spec->arg0);
	credentials_conceal(host, spec->justification);
}

int credentials_send(const sbx_manager *manager, const struct sandbox_plan *plan, int control,
		     sbx_error **err)
{
	CLEANUP(secrets_clear) struct secrets_message message = {0};

	if (!plan->has_credentials)
		return 0;
	if (!credentials_describe(manager->policy, &manager->host, &manager->env, &message))
		return error_nomem(err);
	if (secrets_send(control, &message))
		return 0;
	if (errno == E2BIG)
		return error_set(
			err, SBX_ETOOBIG,
			"credentials: the values are too long, counting each for every host");
	return error_errno(err, SBX_EHELPER, "credentials: sbx-helper did not take them");
}
