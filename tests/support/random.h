/* SPDX-License-Identifier: MIT */
/*
 * Random trees and policies. Round N uses the seed plus N, so SBX_TEST_SEED set to the seed in a
 * failure's message makes that round the first. All paths are relative to the workspace.
 */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include "owned.h"

/* Comes first. Fills the scratch folder with folders, programs and links. */
void grow_tree(int round);
sbx_policy *random_policy(void);
void set_and_tell(sbx_policy *policy, const char *key, const char *value);
/* The seed, the tree and the policy, for a failure's message. */
const char *story(void);

size_t below(size_t bound);
const char *any_entry(void);
const char *any_folder(void);
const char *any_name(void);
/* It may pass through links and "..", and need not exist. */
const char *random_path(void);
/* What a path leads to, or 0. */
mode_t type_of(const char *path);

#endif
