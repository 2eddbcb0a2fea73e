/* Network denials: whether a server listens at an address, and which grant would reach it. */
#pragma once

#include "access/hosts.h"
#include "events/log.h"

/* An IPv4 address is held in its mapped form. */
struct endpoint {
	struct in6_addr address;
	unsigned int port;
	bool datagram;
};

/* Whether something listens there, going by the tables in a folder such as /proc/net. */
bool endpoint_is_served(const struct endpoint *endpoint, const char *tables);
void denial_log_endpoint(struct denial_log *log, const struct attempt *attempt,
			 const struct endpoint *endpoint);
void denial_log_network(struct denial_log *log, const struct attempt *attempt, const char *target);
