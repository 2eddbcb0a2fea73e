#include "protocol/ports.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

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
	if (*text == ':')
		text = take_number(text + 1, &port->sandbox);
	return text && !*text && port->sandbox;
}
