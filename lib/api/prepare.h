/* The sandbox plan for a back end, which a run, a check and an explanation all start from. */
#pragma once

#include "access/tree.h"
#include "api/select.h"

/*
 * Fills an empty plan, to be cleared even on failure. The last three belong to a run, and are
 * otherwise NULL. env gets the variables that lead to the temporary folder and the caches.
 */
int prepare_plan(const sbx_manager *manager, const struct selection *selection,
		 struct sandbox_plan *plan, const sbx_spec *spec, struct strv *env,
		 struct strv *warnings, sbx_error **err);
/* Resolves a plan's rules in order to answer questions, which a missing path does not prevent. */
int prepare_tree(struct sandbox_plan *plan, struct rule_tree *tree, sbx_error **err);
