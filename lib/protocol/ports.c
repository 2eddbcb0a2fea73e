#include "protocol/ports.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/proxy.h"
#include "util/ascii.h"

/* Gives what follows the number, or NULL. YAML would read one with a leading zero as octal. */
static const char *take_number(const char *text, unsigned int *number)
{
	const size_t length = strspn(text, DIGITS);

	if (!length || length > strlen("65535") || (length > 1 && *text == '0'))
		return NULL;
	*number = (unsigned int)strtoul(text, NULL, 10);
	return *number <= UINT16_MAX ? text + length : NULL;
}

bool published_port_parse(const char *text, struct published_port *port)
{
	if (!(text = take_number(text, &port->host)))
		return false;
	port->sandbox = port->host;
	port->direct = 0;
	if (*text == ':')
		text = take_number(text + 1, &port->sandbox);
	return text && !*text && port->sandbox;
}

const char *published_port_conflict(const struct sandbox_plan *plan,
				    const struct published_port *port)
{
	struct published_port other;

	/* Publishing these would lend what `hosts` allows to every user of the machine. */
	if ((plan->hosts.count || plan->proxy_port) && port->sandbox == PROXY_PORT)
		return "that port of the loopback is the proxy's";
	if (hosts_forwards_port(strv_items(&plan->hosts), port->sandbox))
		return "hosts puts a service of the host's on that port";
	/* The command's server would stand in for that service, and be sent its credential. */
	if (port->host && hosts_forwards_port(strv_items(&plan->hosts), port->host))
		return "hosts lists a service of the host's on that port";
	for (const char *const *text = strv_items(&plan->ports); port->host && *text; text++)
		if (published_port_parse(*text, &other) && other.host == port->host)
			return "another entry has that port of the host's";
	return plan->ports.count < MOST_PUBLISHED ? NULL : "there are too many entries";
}

bool published_port_is_listed(const struct sandbox_plan *plan, const struct published_port *port)
{
	struct published_port other;

	for (const char *const *text = strv_items(&plan->ports); *text; text++)
		if (published_port_parse(*text, &other) && other.host == port->host &&
		    other.sandbox == port->sandbox)
			return true;
	return false;
}
