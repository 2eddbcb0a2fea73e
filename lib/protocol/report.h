/* What the helper says about a run. All zeroes is an empty report. */
#pragma once

#include "protocol/event.h"

struct report {
	/* If error is set, the run failed and only these three count. */
	int64_t error;
	int64_t cause; /* an errno value */
	char *message;

	int64_t outcome;
	int64_t exit_code; /* -1 unless it exited */
	int64_t signal;
	char *limit;
	int64_t wall_us;
	int64_t cpu_us;
	int64_t max_rss_kb;
	int64_t leftovers;
	int64_t stdout_dropped, stderr_dropped; /* bytes */
	int64_t observed;
	int64_t landlock_abi;
	int64_t broker; /* as a probe found it */
	struct strv warning;
	char *changes_id;
	struct strv change; /* each is an sbx_change_kind as a digit, and then a path */

	/* These travel in frames of their own. */
	int stopped_by;
	struct buf step;
	struct buf output[2];
	struct sbx_denial *denials;
	size_t denial_count;
	struct event_queue events;
};

/* What report_receive() gives for the frame of that name. */
enum {
	REPORT_STEP = 2,
	REPORT_EVENT,
	REPORT_ECHO
};

extern const struct field denial_fields[];
extern const char *const outcome_names[];
extern const char *const op_names[];
extern const char *const change_kind_names[];

/* A zeroed denial at the end of the list, or NULL without memory. */
struct sbx_denial *report_new_denial(struct report *report);
void report_remove_denial(struct report *report, size_t index);
/* The exit status, as a shell would give it. */
int report_status(const struct report *report);
bool report_denied(const struct report *report);
bool report_send(int fd, const struct report *report);
/* Appends what that would send. */
bool report_encode(const struct report *report, struct buf *frames);
/* Gives 1 at FRAME_STARTED or FRAME_STOPPED, one of the above, or 0 at the end. */
int report_receive(int fd, struct report *report, sbx_error **err);
/* Takes only the next frame, which is known to be FRAME_LAST_EVENTS. */
int report_receive_last_events(int fd, struct report *report, sbx_error **err);
void report_clear(struct report *report);
