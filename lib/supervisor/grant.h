/* Widening a sandbox while its commands run. */
#pragma once

#include "protocol/widening.h"
#include "supervisor/run.h"

/* Audits the grant and applies it. After a failure the sandbox is as it was. */
int grant_apply(struct run *run, const struct widening *widening, sbx_error **err);
/* The same for one entry of `hosts` or `ports`. */
int grant_network(struct run *run, const struct widening *widening, sbx_error **err);
