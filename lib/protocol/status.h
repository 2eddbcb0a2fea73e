/* What a live sandbox says about itself. All zeroes is an empty status. */
#pragma once

#include "protocol/fields.h"

struct sandbox_status {
	char *version;
	int64_t pid;	    /* of its supervisor */
	int64_t started;    /* in seconds since 1970 */
	int64_t commands;   /* that are running */
	int64_t background; /* commands that have ended, and whose processes go on */
	struct strv ports;  /* as HOST:SANDBOX */
	struct strv grants; /* since it started */
	/* From the library that started it, for any that opens it. The helper reads none of it. */
	struct strv description;
};

extern const struct field status_fields[];

void status_clear(struct sandbox_status *status);
/* Tells a sandbox from a later one of the same name. */
int64_t status_id(const struct sandbox_status *status);
