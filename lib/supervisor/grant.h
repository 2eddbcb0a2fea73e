/* Widening a sandbox while its commands run. */
#pragma once

#include "protocol/widening.h"
#include "supervisor/run.h"

/* Audits the grant and applies it. After a failure the sandbox is as it was. */
int grant_apply(struct run *run, const struct widening *widening, sbx_error **err);
/* The same for one entry of `hosts` or `ports`. */
int grant_network(struct run *run, const struct widening *widening, sbx_error **err);
/* Records a grant that is about to be given, unless it is an answer, which has its own record. */
int grant_audit(const struct run *run, const struct widening *widening, sbx_error **err);
/* Makes one step under the grant's path rules. No folder is created for them. */
int grant_during(struct run *run, const struct widening *widening, void (*step)(void *context),
		 void *context, sbx_error **err);
