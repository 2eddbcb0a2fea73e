/* From a policy to the parts of a plan that do not depend on the command. */
#pragma once

#include "policy/host.h"
#include "protocol/plan.h"

/* Sets of guarantees. */
struct needs {
	int64_t all;
	int64_t stated;	  /* spelled out by the policy, so that only `waive` gives them up */
	int64_t optional; /* best effort, with a warning */
	int64_t waived;
};

/* Whether the mode leaves isolation to someone else, or to no one. */
bool policy_is_unconfined(const sbx_policy *policy);
/* Whether the policy puts other files in the sandbox than the host has there. */
bool policy_rearranges(const sbx_policy *policy);
/* Whether a key is stated with a value that takes a back end to bring about. */
bool policy_asks(const sbx_policy *policy, enum key key);
/* The guarantees that a key rests on. Without any, no waiver covers the key. */
int64_t policy_key_guarantees(const sbx_policy *policy, enum key key);
struct needs policy_needs(const sbx_policy *policy);
/* Adds a rule that no line of the policy states. False without memory. */
#define policy_add_rule(plan, kind, source, path)                                                  \
	rule_add(&(plan)->access, &(struct rule){kind, source, 0, -1, path})
int policy_compile_paths(const sbx_policy *policy, const struct host *host,
			 struct sandbox_plan *plan, struct strv *warnings, sbx_error **err);
/* These two are false without memory. The second is for a plan that has its back end. */
bool policy_compile_tmp(const sbx_policy *policy, const struct host *host,
			struct sandbox_plan *plan);
bool policy_fit_tmp(struct sandbox_plan *plan);
/* The value of `caches` that is in force. */
int64_t policy_caches(const sbx_policy *policy);
/* A new absolute path, or NULL if the host has no place for one. */
int policy_locate_state(const sbx_policy *policy, const struct host *host, char **state,
			sbx_error **err);
/* The same for the folder of the sockets of live sandboxes. */
int policy_locate_addresses(const struct host *host, char **folder, sbx_error **err);
/* For a plan that has its back end. The spec's own variables, env and warnings may be NULL. */
bool policy_fit_caches(const sbx_policy *policy, const struct host *host, const struct strv *own,
		       struct sandbox_plan *plan, struct strv *env, struct strv *warnings);
/* Makes the rules of an imported policy mean no more than they did where it came from. */
int policy_fit_origin(const sbx_policy *policy, struct sandbox_plan *plan, struct strv *warnings,
		      sbx_error **err);
int policy_compile_hosts(const sbx_policy *policy, struct sandbox_plan *plan, sbx_error **err);
/* For a plan that has its hosts. */
int policy_compile_ports(const sbx_policy *policy, struct sandbox_plan *plan, sbx_error **err);
/* Sets the timeouts, limits and SENT keys, except those that rest on a guarantee in skipped. */
void policy_compile_limits(const sbx_policy *policy, int64_t skipped, struct sandbox_plan *plan);
/* Whether env.inherit and env.drop would let one of the core variables through. */
bool policy_may_add_variable(const sbx_policy *policy, const char *name);
/* Whether env.set names the variable. */
bool policy_sets_variable(const sbx_policy *policy, const char *name);
/*
 * Filters the host's variables and applies env.set. dropped, or NULL, gets the secrets' names.
 * A container inherits none unless the policy says so.
 */
bool policy_compile_env(const sbx_policy *policy, const struct host *host, bool for_container,
			struct strv *env, struct strv *dropped);

int policy_compile_mounts(const sbx_policy *policy, const struct host *host,
			  struct sandbox_plan *plan, sbx_error **err);
/* Adds a rule for the source of each of the policy's writable mounts. False without memory. */
bool policy_grant_mounts(struct sandbox_plan *plan, bool for_reading_too);
/* Grants the mounts, and sets what else takes namespaces. */
bool policy_fit_namespaces(const sbx_policy *policy, struct sandbox_plan *plan);

/* Adds a rule for each place where a program under commands.deny may be; search may be NULL. */
int policy_compile_commands(const sbx_policy *policy, const struct host *host, const char *search,
			    const char *cwd, struct sandbox_plan *plan, sbx_error **err);
/* Sets *entry to the one under commands.deny that covers a program, or to NULL. */
int policy_find_command(const sbx_policy *policy, const struct host *host, const char *search,
			const char *cwd, const char *program, const struct value **entry,
			sbx_error **err);

struct markers {
	const char *backend; /* NULL for none */
	const char *mode;
	bool network_disabled;
};

/* Sets the markers in env over whatever it holds, and also lists them in plain. */
bool policy_set_markers(const sbx_policy *policy, const struct host *host,
			const struct markers *markers, struct strv *env, struct strv *plain);
