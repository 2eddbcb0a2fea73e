#include "events/address.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "access/hosts.h"

enum {
	IPV4_AT = 12
};

void endpoint_set_ipv4(struct endpoint *endpoint, const struct in_addr *address)
{
	endpoint->address = (struct in6_addr){0};
	memset(&endpoint->address.s6_addr[IPV4_AT - 2], 0xff, 2);
	memcpy(&endpoint->address.s6_addr[IPV4_AT], address, sizeof(*address));
}

bool endpoint_parse(const char *host, struct endpoint *endpoint)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host, &ipv4) != 1)
		return inet_pton(AF_INET6, host, &endpoint->address) == 1;
	endpoint_set_ipv4(endpoint, &ipv4);
	return true;
}

static bool is_wildcard(const struct in6_addr *address)
{
	return IN6_IS_ADDR_UNSPECIFIED(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) &&
		memcmp(&address->s6_addr[IPV4_AT], "\0\0\0", 4) == 0);
}

bool endpoint_is_local(const struct endpoint *endpoint)
{
	const struct in6_addr *address = &endpoint->address;

	return is_wildcard(address) || IN6_IS_ADDR_LOOPBACK(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[IPV4_AT] == 127);
}

/* The kernel prints an address as one or four 32-bit words, each in the machine's byte order. */
static void read_hex_address(const char *hex, size_t words, struct endpoint *endpoint)
{
	uint32_t values[4] = {0};

	for (size_t i = 0; i < words; i++) {
		char word[9] = {0};

		memcpy(word, hex + 8 * i, 8);
		values[i] = (uint32_t)strtoul(word, NULL, 16);
	}
	if (words == 1)
		endpoint_set_ipv4(endpoint, &(struct in_addr){values[0]});
	else
		memcpy(&endpoint->address, values, sizeof(values));
}

static bool table_lists(const struct endpoint *wanted, const char *tables, bool ipv6)
{
	const size_t words = ipv6 ? 4 : 1;
	char path[PATH_MAX], line[256], local[48], state[4];
	bool found = false;
	FILE *table;

	snprintf(path, sizeof(path), "%s/%s%s", tables, wanted->datagram ? "udp" : "tcp",
		 ipv6 ? "6" : "");
	table = fopen(path, "re");
	while (table && !found && fgets(line, sizeof(line), table)) {
		struct endpoint bound;

		/* Only the heading starts with no number. */
		if (sscanf(line, " %*[0-9]: %47s %*s %3s", local, state) != 2 ||
		    strlen(local) != 8 * words + strlen(":PORT"))
			continue;
		/* Listeners come first, and the rest can be very many. */
		if (!wanted->datagram && strcmp(state, "0A") != 0)
			break;
		read_hex_address(local, words, &bound);
		found = strtoul(local + 8 * words + 1, NULL, 16) == wanted->port &&
			(is_wildcard(&bound.address) || is_wildcard(&wanted->address) ||
			 IN6_ARE_ADDR_EQUAL(&bound.address, &wanted->address));
	}
	if (table)
		fclose(table);
	return found;
}

bool endpoint_is_served(const struct endpoint *endpoint, const char *tables)
{
	return (IN6_IS_ADDR_V4MAPPED(&endpoint->address) && table_lists(endpoint, tables, false)) ||
	       table_lists(endpoint, tables, true);
}

void denial_log_network(struct denial_log *log, const struct attempt *attempt, const char *target)
{
	denial_log_other(log, attempt, SBX_OP_NETWORK, target, "network=on");
}

void denial_log_endpoint(struct denial_log *log, const struct attempt *attempt,
			 const struct endpoint *endpoint)
{
	const struct destination to = destination_of(&endpoint->address, endpoint->port);
	const struct destination_text target = destination_spell(&to);
	char grant[sizeof(target) + sizeof("hosts=")];

	snprintf(grant, sizeof(grant), "hosts=%s", target.text);
	/* Elsewhere a program that connects by itself would not use the proxy either. */
	if (!endpoint->datagram && destination_is_loopback(&to) &&
	    log->plan->loopback == LOOPBACK_PRIVATE)
		denial_log_other(log, attempt, SBX_OP_NETWORK, target.text, grant);
	else
		denial_log_network(log, attempt, target.text);
}
