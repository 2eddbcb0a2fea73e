/* The spellings that other programs' configuration files use in their `sandbox:` section. */
#pragma once

#include "policy/policy.h"

/* What the aliases in one section add up to. */
struct aliases {
	bool under_execution;
	unsigned int seen;	 /* the traits of the aliases that were seen */
	bool spelled[KEY_COUNT]; /* the key was set through an alias */
	bool disabled;
};

struct alias;

/* Gives NULL if the name is no alias. value is NULL unless the entry is plain text. */
const struct alias *alias_find(const char *name, const char *value);
bool alias_is_section(const char *name);
/* Stores that the section holds the alias. Gives the key that it sets, or -1. */
int alias_mark_seen(struct aliases *aliases, const struct alias *alias);
int alias_put(sbx_policy *policy, struct aliases *aliases, const struct alias *alias,
	      const char *value, int line, sbx_error **err);
/* Applies what only holds once the whole section has been read. */
int alias_finish(sbx_policy *policy, const struct aliases *aliases, sbx_error **err);
