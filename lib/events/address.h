/* Judging network addresses. */
#ifndef EVENTS_ADDRESS_H
#define EVENTS_ADDRESS_H

#include <netinet/in.h>

#include "events/log.h"

/* An IPv4 address is held in its mapped form. */
struct endpoint {
	struct in6_addr address;
	unsigned int port;
	bool datagram;
};

/* Reads a literal address, or "localhost". */
bool endpoint_parse(const char *host, struct endpoint *endpoint);
void endpoint_set_ipv4(struct endpoint *endpoint, const struct in_addr *address);
/* Whether it means this machine, whichever that is. */
bool endpoint_is_local(const struct endpoint *endpoint);
/* Whether something listens there, going by the tables in a folder such as /proc/net. */
bool endpoint_is_served(const struct endpoint *endpoint, const char *tables);
void denial_log_endpoint(struct denial_log *log, const struct attempt *attempt,
			 const struct endpoint *endpoint);
void denial_log_network(struct denial_log *log, const struct attempt *attempt, const char *target);

#endif
