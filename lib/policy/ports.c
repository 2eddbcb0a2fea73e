/* Compiling the key `ports` into the list that the helper publishes. */
#include "protocol/ports.h"

#include "policy/compile.h"

/* Why an entry cannot join those in the plan, or NULL. */
static const char *find_conflict(const sbx_policy *policy, const struct sandbox_plan *plan,
				 const struct published_port *port)
{
	if (policy_number(policy, KEY_NETWORK))
		return port->host == port->sandbox
			       ? NULL
			       : "with network: on, a server has the host's port of its own number";
	if (policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		return "a server is reached on the loopback, which is none";
	return published_port_conflict(plan, port);
}

int policy_compile_ports(const sbx_policy *policy, struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *ports = &policy->settings[KEY_PORTS];
	struct published_port port;

	for (size_t i = 0; i < ports->count; i++) {
		const struct value *entry = &ports->values[i];

		if (!published_port_parse(entry->text, &port) ||
		    published_port_is_listed(plan, &port))
			continue;
		const char *conflict = find_conflict(policy, plan, &port);

		if (conflict)
			return policy_errorf(policy, entry->line, "ports", err, "%s: %s",
					     entry->text, conflict);
		if (!policy_number(policy, KEY_NETWORK) && !strv_add(&plan->ports, entry->text))
			return error_nomem(err);
	}
	return 0;
}
