/* SPDX-License-Identifier: MIT */
/* Commands in a container, on the engine and the image that SBX_TEST_SET names. */
#ifndef TESTS_CONTAINER_H
#define TESTS_CONTAINER_H

#include "owned.h"

/* Unlike make_policy(), this leaves the container its own paths. Skips without an image. */
sbx_policy *container_policy(const char *text);
sbx_exec_env *container_env(const char *policy, const sbx_spec *spec);
struct ran container_script(const char *policy, const char *script);
sbx_process *container_spawn(const char *policy, const sbx_spec *spec);

/* The engine's own answer: a line for each labelled container of the image. */
const char *containers_left(void);

#endif
