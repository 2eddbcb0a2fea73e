/* The policy's answer to one access, from the rule tree that a sandbox would be built from. */
#pragma once

#include "access/decide.h"
#include "api/prepare.h"

struct sbx_verdict {
	sbx_op op;
	bool allowed;
	char *target;
	struct buf rule;
	char *grant;
	const char *advice;

	/* For the audit log. */
	char *cwd;     /* absolute */
	char *entry;   /* of a temporary folder, which the tool may make or replace; or NULL */
	char *subject; /* what was asked about, or NULL if the target will do */
};

/* The caller sets the first four, and clears the plan and the tree afterwards. */
struct checker {
	sbx_manager *manager;
	bool confines; /* see select_confines() */
	sbx_verdict *verdict;
	sbx_error **err;
	struct sandbox_plan plan;
	struct rule_tree tree;
	struct prediction last; /* for the last path that was checked */
	int resource_error;
};

/* Refuses a grant that reaches into a denied path. */
int check_grant(sbx_manager *manager, const char *grant, sbx_error **err);
/* Makes the rule tree, which check_path() needs. */
int check_resolve_rules(struct checker *c);
bool check_network_is_open(const struct checker *c);
/* The part of a path after "~/", or NULL if the path does not start in a home folder. */
const char *check_after_home(const struct checker *c, const char *path);

/* Each function below replaces the verdict's answer. Without memory its target is left NULL. */
void check_answer(sbx_verdict *verdict, bool allowed, const char *target, const char *rule);
void check_deny_command(struct checker *c, const char *target, const struct value *entry);
void check_destination(struct checker *c, const char *target);
int check_path(struct checker *c, enum act act, const char *target);
/* For a command in the sandbox. */
int check_command(struct checker *c, const char *target);
/* For a tool of the host's, in check_tool.c and check_files.c. */
int check_tool(struct checker *c, sbx_tool tool, const char *target);
int check_host_files(struct checker *c, sbx_tool tool, const char *target);
