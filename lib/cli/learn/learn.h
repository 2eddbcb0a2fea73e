/* The parts of sbx learn. */
#pragma once

#include "cli/text.h"

/* An access that the options' policy refuses. Any of its strings may be NULL. */
struct need {
	sbx_op op;
	const char *target, *program, *grant, *advice;
};

/* A grant that the learned policy has. */
struct learned_rule {
	char *grant;
	json_t *programs; /* a set: the names are its keys */
	sbx_op op;	  /* with target, the first access that needed it */
	char *target, *advice;
};

/* rules.c */

extern struct learned {
	struct learned_rule *rules;
	size_t count;
	json_t *omissions; /* a set of sentences, each on something that the policy lacks */
} learned;

/* NULL if the library cannot judge the target. The caller frees it. */
sbx_verdict *rules_judge(sbx_manager *manager, sbx_op op, const char *target);
bool rules_allow(sbx_manager *manager, sbx_op op, const char *target);
/* The absolute path that a grant names, or NULL. */
const char *rules_path_of(const char *grant);
/* What follows a folder and its slash in path, or NULL. name is "~" or "." for the workspace. */
const char *rules_below(const char *name, const char *path);
struct learned_rule *rules_find(const char *grant);
void rules_add(const struct need *need);
/* Gives the heir the programs of a rule, and removes that. Pointers to rules do not last. */
void rules_fold(struct learned_rule *rule, struct learned_rule *heir);
/* Notes an access that the policy will not allow. */
void rules_omit(const struct need *need, const char *why);
/* The same for one that has no grant. rule may be NULL. */
void rules_omit_ungrantable(const struct need *need, const char *rule);
/* Notes any other flaw, and frees the sentence. */
void rules_note(char *sentence);
void rules_clear(void);

/* merge.c */

/* Removes each rule that another covers, and joins those that fill a folder. */
void merge_rules(void);

/* print.c */

/* Takes the policy that the options state, before any option is added for the run. */
void print_prepare(void);
/* Prints the options' policy with the learned rules. */
void print_policy(void);

/* from_audit.c */

void learn_from_audit(const char *path);

/* from_run.c */

/* Runs the command that the operands name. True if Ctrl-C ended it. */
bool learn_from_run(void);
