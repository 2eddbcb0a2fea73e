/* Lists of NAME=VALUE entries. */
#pragma once

#include "util/strv.h"

/* The process's own environment. Never NULL. */
const char *const *env_current(void);
/* For the helper alone. The list is not copied. */
void env_replace(const char *const *env);
/* A copy of what stands before the "=", or NULL without memory. */
char *env_name(const char *entry);
const char *env_get(const char *const *env, const char *name);
/* Whether a list of changes, as for env_apply(), sets or removes the variable. */
bool env_names(const struct strv *changes, const char *name);
void env_unset(struct strv *env, const char *name);
/* NAME=VALUE sets, and a lone NAME removes. False without memory. */
bool env_apply(struct strv *env, const char *entry);
bool env_set(struct strv *env, const char *name, const char *value);
