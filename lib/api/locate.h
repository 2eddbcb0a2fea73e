/* Finding sbx-helper. Never on PATH, where a command could have put its own. */
#pragma once

#include "policy/host.h"

/* Fills in the host's helper, proxy and own_files. A missing helper is no failure yet. */
int locate_helper(const sbx_policy *policy, struct host *host, sbx_error **err);
int locate_require_helper(const struct host *host, sbx_error **err);
