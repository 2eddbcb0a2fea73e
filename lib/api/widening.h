/* From a grant to what the supervisor of a sandbox that stands already has to add. */
#pragma once

#include "api/manager.h"
#include "protocol/widening.h"

/* Fills an empty widening, to be cleared even on failure. The manager is the sandbox's. */
int widening_compile(const sbx_manager *manager, const char *grant, struct widening *widening,
		     sbx_error **err);
