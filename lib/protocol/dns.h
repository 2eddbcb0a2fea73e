/* The little of DNS that the sandbox's name server needs: one question, and one IPv4 address. */
#pragma once

#include <stddef.h>

#include "access/hosts.h"

enum {
	DNS_MOST_MESSAGE = 512,
	DNS_STAND_INS = 1 << 17
};

enum dns_type {
	DNS_A = 1,
	DNS_PTR = 12,
	DNS_AAAA = 28,
	DNS_HTTPS = 65
};

enum dns_code {
	DNS_NO_ERROR = 0,
	DNS_NO_SUCH_NAME = 3
};

struct dns_query {
	struct destination host; /* a name that `hosts` could list */
	unsigned int type;
	size_t length; /* of the header and the question */
};

/* The addresses that stand for names. Any other has a number of DNS_STAND_INS or more. */
struct in6_addr dns_stand_in(uint32_t number);
uint32_t dns_stand_in_number(const struct in6_addr *address);

/* False for anything but an ordinary query about such a name. */
bool dns_parse(const unsigned char *message, size_t length, struct dns_query *query);
/*
 * Turns a query, in DNS_MOST_MESSAGE bytes, into its answer, and gives the length. The address may
 * be NULL, and counts only for the type A.
 */
size_t dns_answer(unsigned char *message, const struct dns_query *query, enum dns_code code,
		  const struct in6_addr *ipv4);
