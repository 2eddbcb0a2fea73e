/* SPDX-License-Identifier: MIT */
/*
 * Evaluating a generated Seatbelt profile on any host. This is a model of the language, built from
 * public descriptions: it shows that a profile says what the policy means, and not that macOS
 * accepts or enforces it.
 */
#ifndef TESTS_PROFILE_H
#define TESTS_PROFILE_H

#include "owned.h"

struct profile {
	const char *const *line; /* the ExecEnv's "inner" */
	const char *text;
	const char *const *inside; /* what sandbox-exec is to start */
	const json_t *exec_env;
	const json_t *rules;
};

/* It lasts until the test ends. */
struct profile profile_of(const sbx_exec_env *env);

/*
 * 0 if the operation is allowed, and otherwise its errno. Facts describe it, as in "path=/etc",
 * "remote=unix-socket" or "sysctl-name=hw.ncpu". The last rule that matches wins; the test fails if
 * the answer would differ should a rule on the very operation outrank any wildcard.
 */
int profile_refusal(struct profile profile, const char *operation, const char *const *facts);
bool profile_allows(struct profile profile, const char *operation, const char *path);
bool profile_connects(struct profile profile, const char *path);
bool profile_binds(struct profile profile, const char *path);

#endif
