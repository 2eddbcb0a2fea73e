/* Compiling the key `hosts` into the list that the proxy allows. */
#include "policy/compile.h"
#include "policy/import/import.h"
#include "protocol/proxy.h"

int policy_compile_hosts(const sbx_policy *policy, struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *hosts = &policy->settings[KEY_HOSTS];
	const bool network = policy_number(policy, KEY_NETWORK);
	struct destination entry;

	TRY(import_check_domains(policy, err));
	if (!hosts->count || (network && policy_needs(policy).waived & BIT(GUARANTEE_NETWORK)))
		return 0;
	const int line = policy_line(policy, KEY_HOSTS);
	if (network)
		return policy_errorf(policy, line, "hosts", err,
				     "network: on allows every host, so the list would not hold. "
				     "Leave the network off, or list network under waive");
	if (policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		return policy_errorf(policy, line, "hosts", err,
				     "the proxy is reached on the loopback, which is none");
	for (size_t i = 0; i < hosts->count; i++) {
		const char *text = hosts->values[i].text;

		if (!destination_parse(text, &entry) || !strv_add(&plan->hosts, text))
			return error_nomem(err);
		if (entry.port == PROXY_PORT && destination_is_loopback(&entry))
			return policy_error(policy, hosts->values[i].line, "hosts",
					    "that port of the loopback is the proxy's", err);
	}
	return 0;
}
