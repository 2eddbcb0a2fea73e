/* A policy: the checked values of its keys, as they were stated. */
#pragma once

#include "policy/keys.h"
#include "util/strv.h"

struct value {
	char *text;
	int64_t number;
	int line;      /* in the policy's text, or 0 */
	bool approved; /* for one command, and not part of the policy */
};

struct setting {
	bool stated; /* an empty list can be stated too */
	struct value *values;
	size_t count;
};

enum format {
	FORMAT_OURS,
	FORMAT_CODEX,
	FORMAT_RUNTIME, /* sandbox-runtime */
};

/* What an imported policy says and no key can. */
struct origin {
	enum format format;
	bool no_slash_tmp; /* these two each leave half of `tmp: shared` out */
	bool no_tmpdir;
	bool switched_off;	  /* `enabled: false` chose the back end */
	int search_depth;	  /* in the workspace, for the names that are always read-only */
	struct strv denied_hosts; /* which no later setting may allow */
};

struct sbx_policy {
	struct setting settings[KEY_COUNT];
	char *file;	     /* absolute, or NULL */
	int64_t best_effort; /* stated guarantees that the file's own format only hopes for */
	struct origin origin;
	struct strv warnings;
};

/* An error about a key that also names the file and the line, where there is one. */
int policy_errorf(const sbx_policy *policy, int line, const char *key, sbx_error **err,
		  const char *format, ...) PRINTF(5);
#define policy_error(policy, line, key, cause, err)                                                \
	policy_errorf(policy, line, key, err, "%s", cause)
#define policy_warn(policy, err, ...)                                                              \
	(strv_addf(&(policy)->warnings, __VA_ARGS__) ? 0 : error_nomem(err))
/* Fails with a suggestion if there is no such key. */
int policy_find_key(const sbx_policy *policy, int line, const char *name, sbx_error **err);
int policy_put(sbx_policy *policy, enum key key, const char *text, int line, sbx_error **err);
void policy_unset(sbx_policy *policy, enum key key);
/* Gives the key of KEY=VALUE. */
int policy_key_of(const sbx_policy *policy, const char *assignment, sbx_error **err);
/* Applies an approved KEY=VALUE, unless that would narrow the policy. */
int policy_widen(sbx_policy *policy, const char *grant, sbx_error **err);
/* Whether KEY=VALUE is good, and of a key that a single command may ask for. */
int policy_check_grant(const char *grant, sbx_error **err);
sbx_policy *policy_copy(const sbx_policy *policy);
void policy_free(sbx_policy *policy);

bool policy_states(const sbx_policy *policy, enum key key);
int64_t policy_number(const sbx_policy *policy, enum key key);
/* NULL unless stated. */
const char *policy_text(const sbx_policy *policy, enum key key);
int policy_line(const sbx_policy *policy, enum key key);
/* The choices in a list, as a set. */
int64_t policy_choices(const sbx_policy *policy, enum key key);

/* Reads YAML or JSON into an empty policy. */
int policy_read(sbx_policy *policy, const char *text, size_t length, sbx_error **err);
