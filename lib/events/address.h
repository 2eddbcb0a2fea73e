/* Network denials: whether a server listens at an address, and which grant would reach it. */
#pragma once

#include "access/hosts.h"
#include "events/log.h"

enum {
	DNS_PORT = 53
};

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
/* For a TCP connection, or with port 0 a look-up, that was seen as it was made. */
void denial_log_destination(struct denial_log *log, const struct attempt *attempt,
			    const struct destination *to);
void denial_log_network(struct denial_log *log, const struct attempt *attempt, const char *target);
/* For a host that the command has named in a message. The second only narrows the grant of the
 * look-ups that were refused. */
void denial_log_host(struct denial_log *log, const struct destination *to);
void denial_log_explain_lookups(struct denial_log *log, const struct destination *to);

struct network_grant {
	char text[sizeof("hosts=") + sizeof(struct destination_text)];
};

/* That one host if it can be listed under `hosts`, or else the whole network. */
struct network_grant grant_for_host(const struct destination *to, bool can_be_listed);
