/* What one grant adds to the plan of a sandbox that stands already. All zeroes adds nothing. */
#pragma once

#include "protocol/fields.h"

/* The built-in rules that a grant can set aside as a whole. */
enum {
	WIDEN_AUTORUN = 1 << 0,
	WIDEN_SECRETS = 1 << 1,
	WIDEN_TMP = 1 << 2,
	WIDEN_HARD_LINKS = 1 << 3,
};

struct widening {
	char *grant; /* KEY=VALUE, for the audit log and for messages */
	struct strv rule;
	int64_t lifts;
	int64_t git; /* an enum git_mode */
	struct strv hosts, ports;
};

extern const struct field widening_fields[];

void widening_clear(struct widening *widening);
