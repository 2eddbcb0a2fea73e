/*
 * What sbx-proxy needs for `credentials`. The library writes it into a socket, which the helper
 * hands to the proxy unread. So the values are never in the helper, or in its forks inside.
 */
#pragma once

#include "protocol/fields.h"

enum {
	/* A shorter value could not be told from other text, in a variable or in an answer. */
	CREDENTIAL_SHORTEST = 8,
	CREDENTIAL_LONGEST = 8192
};

/* The words of each entry of `credentials`. */
enum {
	SECRET_HOST,
	SECRET_STAND_IN,
	SECRET_VALUE,
	SECRET_WORDS
};

struct secrets_message {
	struct strv entries;
	char *cert_file;	  /* the host's SSL_CERT_FILE, or NULL; all paths are absolute */
	struct strv cert_folders; /* its SSL_CERT_DIR */
	struct strv client_files; /* what its other trust_variables name */
};

extern const struct field secrets_fields[];
/* The variables by which clients find the certificates to trust. */
extern const char *const trust_variables[];

/* Sends the helper a socket that holds the message. Sets errno. */
bool secrets_send(int control, const struct secrets_message *message);
void secrets_clear(struct secrets_message *message);
