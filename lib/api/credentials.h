/* The library's side of `credentials`, once a manager has captured them. */
#pragma once

#include "api/manager.h"

/* Refuses a plan under which a command could get at a value, or a value that is missing. */
int credentials_fit(const sbx_manager *manager, struct sandbox_plan *plan, sbx_error **err);
/* A host may have put a real value into a command line or a variable. */
void credentials_conceal_spec(const struct host *host, sbx_spec *spec);
/* Follows launch_start(), and does nothing for a plan without credentials. */
int credentials_send(const sbx_manager *manager, const struct sandbox_plan *plan, int control,
		     sbx_error **err);
