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
	char *grant;	/* KEY=VALUE, for the audit log and for messages */
	int64_t answer; /* an sbx_answer, if the grant answers a question */
	struct strv rule;
	int64_t lifts;
	int64_t git; /* an enum git_mode */
	struct strv hosts, ports;
};

extern const struct field widening_fields[];

/* Adds the path rules of another. False without memory. */
bool widening_merge(struct widening *widening, const struct widening *more);
/* Whether a grant that a denial suggests can be given to a sandbox that has started. */
bool widening_is_possible(const char *grant);
void widening_clear(struct widening *widening);
