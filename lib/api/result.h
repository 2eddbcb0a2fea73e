/* sbx_result: the helper's report, with what the host is told about the job. */
#pragma once

#include "api/transform.h"
#include "protocol/report.h"

struct sbx_result {
	sbx_backend backend;
	struct strv waived;
	struct strv warnings;
	struct strv env_dropped;
	struct report report;
};

/* The report is empty. NULL without memory. */
sbx_result *result_new(const struct job *job);
