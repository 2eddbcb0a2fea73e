/* A report's fields in JSON. */
#pragma once

#include "protocol/report.h"
#include "util/json.h"

/* How the run ended, and what it used. */
bool report_put_ending(json_t *object, const struct report *report, const char *time_key);
bool report_put_denials(json_t *object, const struct report *report);
bool report_put_event(json_t *object, const struct sbx_event *event);
/* "changes_id", and as "changes" the first so many of them. */
bool report_put_changes(json_t *object, const struct report *report, size_t count);
