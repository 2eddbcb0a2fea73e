/* Compiling the key `ports` into the list that the helper publishes. */
#include "protocol/ports.h"

#include "policy/compile.h"
#include "protocol/proxy.h"

/* Why an entry cannot join those in the plan, or NULL. */
static const char *find_conflict(const sbx_policy *policy, const struct sandbox_plan *plan,
				 const struct published_port *port)
{
	struct published_port other;

	if (policy_number(policy, KEY_NETWORK))
		return port->host == port->sandbox
			       ? NULL
			       : "with network: on, a server has the host's port of its own number";
	if (policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		return "a server is reached on the loopback, which is none";
	/* Publishing these would lend what `hosts` allows to every user of the machine. */
	if (plan->hosts.count && port->sandbox == PROXY_PORT)
		return "that port of the loopback is the proxy's";
	if (hosts_forwards_port(strv_items(&plan->hosts), port->sandbox))
		return "hosts puts a service of the host's on that port";
	for (const char *const *text = strv_items(&plan->ports); port->host && *text; text++)
		if (published_port_parse(*text, &other) && other.host == port->host)
			return "another entry has that port of the host's";
	return plan->ports.count < MOST_PUBLISHED ? NULL : "there are too many entries";
}

static bool is_listed(const struct sandbox_plan *plan, const struct published_port *port)
{
	struct published_port other;

	for (const char *const *text = strv_items(&plan->ports); *text; text++)
		if (published_port_parse(*text, &other) && other.host == port->host &&
		    other.sandbox == port->sandbox)
			return true;
	return false;
}

int policy_compile_ports(const sbx_policy *policy, struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *ports = &policy->settings[KEY_PORTS];
	struct published_port port;

	for (size_t i = 0; i < ports->count; i++) {
		const struct value *entry = &ports->values[i];

		if (!published_port_parse(entry->text, &port) || is_listed(plan, &port))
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
