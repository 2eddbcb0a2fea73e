/* A sandbox's own certificate authority, which can vouch only for the hosts of `credentials`. */
#pragma once

#include "access/hosts.h"
#include "protocol/secrets.h"
#include "proxy/linux/openssl.h"
#include "util/buf.h"

/* Both keys exist only in this process's memory. */
struct authority {
	const struct openssl *openssl;
	EVP_PKEY *key, *server_key;
	X509 *certificate;
};

/* Takes the entries of a secrets_message, and appends the authority's certificate to pem. */
bool authority_make(struct authority *authority, const struct strv *entries, struct buf *pem);
/* A new certificate for server_key under that name, or NULL. */
X509 *authority_issue(const struct authority *authority, const struct destination *name);
