/* What a policy's relative paths and inherited variables refer to, captured at one moment. */
#pragma once

#include "policy/policy.h"

struct host {
	struct strv env;
	char *home;	       /* NULL if the user has none */
	char *account_home;    /* from the user database, if it differs and the user owns it */
	char *workspace;       /* absolute */
	char *helper;	       /* NULL if it was not found */
	char *proxy;	       /* beside the helper, whether or not it is there */
	char *audit;	       /* absolute, or NULL */
	struct strv own_files; /* of libsbx itself, which no command may change */
	/* NAME=VALUE for `credentials`. Not among host_fields, which other processes are sent. */
	struct strv secrets;
};

extern const struct field host_fields[];

/* Leaves helper and own_files to the caller. Clear the host even on failure. */
int host_capture(const sbx_policy *policy, struct host *host, sbx_error **err);
/* Gives a new string with ~ expanded, which is absolute if there is a base. */
int host_expand(const struct host *host, const sbx_policy *policy, enum key key,
		const struct value *value, const char *base, char **path, sbx_error **err);
/* Expands a key that names one file, against the current directory. */
int host_locate(const struct host *host, const sbx_policy *policy, enum key key, char **path,
		sbx_error **err);
bool host_copy(const struct host *from, struct host *to);
void host_clear(struct host *host);
