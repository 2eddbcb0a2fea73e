/* Choosing a back end: what the policy needs must be among what the back end gives. */
#pragma once

#include "api/manager.h"

struct selection {
	sbx_backend backend;
	const struct features *features;
	bool for_risk; /* require_for applies */
	int64_t gives;
	int64_t waived;	      /* needed, and not given */
	int64_t skipped;      /* best effort, and not given */
	int64_t missing;      /* needed, not given, and in the way */
	const char *unlisted; /* a key that is asked for and not enforced, or NULL */
};

/* spec may be NULL. With preview, may choose a back end that can be shown here and not run. */
int select_backend(sbx_manager *manager, const sbx_spec *spec, bool preview,
		   struct selection *selection, sbx_error **err);
/* Refuses a spec that cannot run in a live sandbox of that policy and back end. */
int select_within(const sbx_policy *policy, const sbx_spec *spec, sbx_backend backend,
		  sbx_error **err);
/* Whether the policy lets an isolating back end be chosen. */
bool select_confines(const sbx_policy *policy);
/* The isolating back end that the policy leads to, as far as that is known without a probe. */
sbx_backend select_expected(const sbx_policy *policy);
