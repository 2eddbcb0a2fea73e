/* SPDX-License-Identifier: MIT */
/* Assertions about denials and verdicts. What is returned lasts until the test ends. */
#ifndef TESTS_DENIALS_H
#define TESTS_DENIALS_H

#include "owned.h"

/* Skips the test where denials can only be inferred. */
struct ran run_observed(const char *policy, const char *const *argv);

/* Every denial that is not routine, as lines of "OP TARGET". */
const char *serious_denials(const sbx_result *result);
/* The result must have this denial, and no other but routine ones. */
const sbx_denial *only_denial(const sbx_result *result, sbx_op op, const char *target);
/* Not even a routine one. */
void assert_no_denial(const sbx_result *result);

const sbx_verdict *ask(sbx_manager *manager, sbx_op op, const char *target);

/* Builds "./NAME" from the body of a main(). Skips the test if the host cannot link that way. */
const char *compile_main(const char *name, const char *link_flag, const char *body);
/* Makes a folder a git repository with one commit, of "file". */
void make_repository(const char *folder);

#endif
