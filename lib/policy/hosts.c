/* The key `hosts`. */
#include "policy/compile.h"
#include "policy/import/import.h"
#include "protocol/proxy.h"

int policy_compile_hosts(const sbx_policy *policy, struct sandbox_plan *plan, struct strv *warnings,
			 sbx_error **err)
{
	const struct setting *hosts = &policy->settings[KEY_HOSTS];
	struct destination entry;
	int rc = import_check_domains(policy, err);
	bool ok = true;

	if (rc < 0)
		return rc;
	if (hosts->count && policy_number(policy, KEY_NETWORK))
		return policy_needs(policy).waived & BIT(GUARANTEE_NETWORK)
			       ? 0
			       : policy_error(policy, policy_line(policy, KEY_HOSTS), "hosts",
					      "network: on allows every host, so the list would "
					      "not hold. "
					      "Leave the network off, or list network under waive",
					      err);
	if (hosts->count && policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		return policy_error(policy, policy_line(policy, KEY_HOSTS), "hosts",
				    "the proxy is reached on the loopback, which is none", err);
	for (size_t i = 0; ok && i < hosts->count; i++) {
		const char *text = hosts->values[i].text;

		ok = destination_parse(text, &entry) && strv_add(&plan->hosts, text);
		if (ok && entry.port == PROXY_PORT && destination_is_loopback(&entry))
			return policy_error(policy, hosts->values[i].line, "hosts",
					    "that port of the loopback is the proxy's", err);
		if (ok && !entry.port && destination_is_loopback(&entry))
			ok = strv_addf(warnings,
				       "hosts: %s has no port, so it counts only for requests that "
				       "are sent to the proxy",
				       text);
	}
	return ok ? 0 : error_nomem(err);
}
