/* Which of a spec's descriptors a sandbox can confine, and what that takes. */
#pragma once

#include "backend/backend.h"

/* Adds a descriptor to plans that have their back end, or refuses it. */
int descriptors_add(struct sandbox_plan *plan, struct command_plan *command,
		    const struct passed *passed, sbx_error **err);
