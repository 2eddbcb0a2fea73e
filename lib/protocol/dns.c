#include "protocol/dns.h"

#include <arpa/inet.h>
#include <string.h>

/* 198.18.0.0/15 is set aside for benchmarks, so it is no host on the internet. */
#define FIRST_STAND_IN 0xc6120000U

enum {
	HEADER = 12,
	TYPE_AND_CLASS = 4,
	LONGEST_LABEL = 63, /* a greater length is a pointer, which no question needs */
	INTERNET = 1,
	SECONDS_TO_LIVE = 5,
	/* In the third byte of the header, and in the fourth. */
	IS_ANSWER = 0x80,
	OPERATION = 0x78,
	WANTS_RECURSION = 0x01,
	HAS_RECURSION = 0x80
};

static unsigned int number_at(const unsigned char *bytes)
{
	return (unsigned int)bytes[0] << 8 | bytes[1];
}

struct in6_addr dns_stand_in(uint32_t number)
{
	return address_of_ipv4(&(uint32_t){htonl(FIRST_STAND_IN + number)});
}

uint32_t dns_stand_in_number(const struct in6_addr *address)
{
	const uint32_t ipv4 =
		number_at(address->s6_addr + 12) << 16 | number_at(address->s6_addr + 14);

	return IN6_IS_ADDR_V4MAPPED(address) ? ipv4 - FIRST_STAND_IN : DNS_STAND_INS;
}

bool dns_parse(const unsigned char *message, size_t length, struct dns_query *query)
{
	char name[sizeof(query->host.name)];
	size_t at = HEADER, used = 0;

	if (length < HEADER || (message[2] & (IS_ANSWER | OPERATION)) ||
	    number_at(message + 4) != 1)
		return false;
	while (at < length && message[at]) {
		size_t label = message[at++];

		if (label > LONGEST_LABEL || label > length - at || label >= sizeof(name) - used)
			return false;
		for (; label--; at++) {
			/* These would mean something else in the text. So would a NUL. */
			if (strchr(".:*[", message[at]))
				return false;
			name[used++] = (char)message[at];
		}
		name[used++] = '.';
	}
	query->length = at + 1 + TYPE_AND_CLASS;
	if (!used || query->length > length || number_at(message + at + 3) != INTERNET)
		return false;
	name[used - 1] = '\0';
	query->type = number_at(message + at + 1);
	return destination_parse(name, &query->host) && !query->host.is_literal;
}

size_t dns_answer(unsigned char *message, const struct dns_query *query, enum dns_code code,
		  const struct in6_addr *ipv4)
{
	/* It starts with a pointer to the question's name, and ends with the address's length. */
	static const unsigned char record[] = {0xc0, HEADER, 0, DNS_A,		 0, INTERNET,
					       0,    0,	     0, SECONDS_TO_LIVE, 0, 4};

	message[2] = IS_ANSWER | (message[2] & WANTS_RECURSION);
	message[3] = (unsigned char)(HAS_RECURSION | code);
	memset(message + 6, 0, HEADER - 6);
	if (!ipv4 || query->type != DNS_A)
		return query->length;
	message[7] = 1;
	memcpy(message + query->length, record, sizeof(record));
	memcpy(message + query->length + sizeof(record), ipv4->s6_addr + 12, 4);
	return query->length + sizeof(record) + 4;
}
