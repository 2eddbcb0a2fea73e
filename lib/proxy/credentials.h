/* The proxy's table of credentials. It is filled before the first connection, and then only read.
 */
#pragma once

#include "access/hosts.h"
#include "util/error.h"

/*
 * A variable with several hosts has a row for each. The two texts are printable ASCII of the same
 * length, at least CREDENTIAL_SHORTEST and at most CREDENTIAL_LONGEST (protocol/secrets.h).
 */
struct credential {
	struct destination host; /* perhaps a wildcard, and with port 0 for any */
	const char *stand_in, *value;
};

/* All zeroes is an empty table. */
struct credentials {
	struct credential *list;
	size_t count;
	struct tls *tls; /* see tls.h; set if there are any */
};

/* Fills the table from the socket of a MESSAGE_SECRETS, and answers the supervisor, or exits. */
void credentials_load(struct credentials *credentials, int socket);
/* Whether the value may go there. The caller sees to it that the way is TLS or the loopback. */
bool credential_is_for(const struct credential *credential, const struct destination *to);
/* Whether any may. TLS is opened for no other destination. */
bool credentials_cover(const struct credentials *credentials, const struct destination *to);
