/* A policy as words, by which another process of this release gets exactly the same one. */
#pragma once

#include "policy/policy.h"

/* False without memory. */
bool policy_encode(const sbx_policy *policy, struct strv *words);
/* Takes the words in their order, into an empty policy. */
int policy_decode_word(const char *word, sbx_policy *policy, sbx_error **err);
