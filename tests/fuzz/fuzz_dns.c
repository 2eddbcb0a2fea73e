/* What a command sends to its name server, or in a datagram that the observer reads. */
#include <string.h>

#include "fuzz.h"
#include "protocol/dns.h"

void fuzz_one(char *input, size_t size)
{
	const struct in6_addr address = address_of_ipv4((const unsigned char[]){198, 18, 0, 1});
	unsigned char message[DNS_MOST_MESSAGE];
	struct dns_query query, again;
	struct destination entry;

	if (!dns_parse((const unsigned char *)input, size, &query))
		return;
	/* The name becomes a grant, which must list that one name. */
	fuzz_expect_printable(query.host.name);
	EXPECT(destination_parse(query.host.name, &entry));
	EXPECT(!entry.is_literal && !entry.is_wildcard && !entry.port);
	EXPECT(strcmp(entry.name, query.host.name) == 0);
	EXPECT(query.length <= size && query.length == strlen(entry.name) + 18);
	memcpy(message, input, query.length);
	const size_t length = dns_answer(message, &query, DNS_NO_ERROR, &address);

	EXPECT(length == query.length + (query.type == DNS_A ? 16 : 0));
	EXPECT(memcmp(message, input, 2) == 0 && !dns_parse(message, length, &again));
}
