#include "events/address.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The kernel prints an address as one or four 32-bit words, each in the machine's byte order. */
static struct in6_addr read_hex_address(const char *hex, size_t words)
{
	struct in6_addr address = {0};

	for (size_t i = 0; i < words; i++) {
		char word[9] = {0};
		const uint32_t value = (uint32_t)strtoul(memcpy(word, hex + 8 * i, 8), NULL, 16);

		memcpy(address.s6_addr + i * sizeof(value), &value, sizeof(value));
	}
	return words == 1 ? address_of_ipv4(&address) : address;
}

static bool table_lists(const struct endpoint *wanted, const char *tables, bool ipv6)
{
	const size_t words = ipv6 ? 4 : 1;
	char path[PATH_MAX], line[256], local[48], state[4];
	bool found = false;

	snprintf(path, sizeof(path), "%s/%s%s", tables, wanted->datagram ? "udp" : "tcp",
		 ipv6 ? "6" : "");
	FILE *table = fopen(path, "re");
	while (table && !found && fgets(line, sizeof(line), table)) {
		/* Only the heading starts with no number. */
		if (sscanf(line, " %*[0-9]: %47s %*s %3s", local, state) != 2 ||
		    strlen(local) != 8 * words + strlen(":PORT"))
			continue;
		/* Listeners come first, and the rest can be very many. */
		if (!wanted->datagram && strcmp(state, "0A") != 0)
			break;
		const struct in6_addr bound = read_hex_address(local, words);
		found = strtoul(local + 8 * words + 1, NULL, 16) == wanted->port &&
			(address_is_wildcard(&bound) || address_is_wildcard(&wanted->address) ||
			 IN6_ARE_ADDR_EQUAL(&bound, &wanted->address));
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

struct network_grant grant_for_host(const struct destination *to, bool can_be_listed)
{
	struct network_grant grant = {"network=on"};

	if (can_be_listed && !to->is_wildcard &&
	    !(to->is_literal && address_classify(&to->address) == ADDRESS_LINK_LOCAL))
		snprintf(grant.text, sizeof(grant.text), "hosts=%s", destination_spell(to).text);
	return grant;
}

/* Where the command has a proxy, what is refused without a name is beyond `hosts`. */
static bool proxy_would_help(const struct sandbox_plan *plan)
{
	return plan->takes_hosts && !plan->hosts.count && !plan->access.grantable;
}

void denial_log_network(struct denial_log *log, const struct attempt *attempt, const char *target)
{
	denial_log_other(log, attempt, SBX_OP_NETWORK, target,
			 proxy_would_help(log->plan)
				 ? "network: off; a TCP client needs only hosts=NAME:PORT"
				 : "network: off",
			 "network=on");
}

void denial_log_destination(struct denial_log *log, const struct attempt *attempt,
			    const struct destination *to)
{
	const struct sandbox_plan *plan = log->plan;
	struct attempt seen = *attempt;

	seen.is_lookup = !to->port;
	/* Without the broker only a client that heeds the proxy's variables gets through. */
	denial_log_other(log, &seen, SBX_OP_NETWORK, destination_spell(to).text,
			 plan->hosts.count ? "hosts: no entry covers it" : "network: off",
			 grant_for_host(to, plan->takes_hosts && plan->access.broker).text);
}

void denial_log_host(struct denial_log *log, const struct destination *to)
{
	denial_log_other(log, &(struct attempt){0}, SBX_OP_NETWORK, destination_spell(to).text,
			 "network: off", grant_for_host(to, proxy_would_help(log->plan)).text);
}

void denial_log_explain_lookups(struct denial_log *log, const struct destination *to)
{
	const struct network_grant grant = grant_for_host(to, true);
	struct report *report = log->report;
	char *copy;

	for (size_t i = 0; proxy_would_help(log->plan) && !destination_is_loopback(to) &&
			   i < report->denial_count;
	     i++) {
		struct sbx_denial *denial = &report->denials[i];

		if (!strings_equal(denial->grant, "network=on") ||
		    !strings_match(WORDS("*:53"), denial->target, 0) ||
		    !(copy = strdup(grant.text)))
			continue;
		free(denial->grant);
		free(denial->advice);
		denial->grant = copy;
		denial->advice = NULL;
	}
}

void denial_log_endpoint(struct denial_log *log, const struct attempt *attempt,
			 const struct endpoint *endpoint)
{
	const struct destination to = destination_of(&endpoint->address, endpoint->port);
	const struct destination_text target = destination_spell(&to);

	if (!endpoint->datagram && endpoint->port != DNS_PORT && destination_is_loopback(&to) &&
	    log->plan->loopback == LOOPBACK_PRIVATE)
		denial_log_other(log, attempt, SBX_OP_NETWORK, target.text,
				 "loopback: private, so the host's servers are out of reach",
				 grant_for_host(&to, true).text);
	else
		denial_log_network(log, attempt, target.text);
}
