/* sbx_event: taking a run's events from its helper, which sends one for each request. */
#pragma once

#include "api/manager.h"
#include "protocol/report.h"

struct event_source {
	int socket;		   /* for requests, or -1 under sbx_run() */
	bool asked;		   /* FRAME_NEXT has no answer yet */
	bool echoing;		   /* nor has FRAME_ECHO */
	bool ended;		   /* the helper has no more to send */
	struct strv questions;	   /* that the host has had and not answered, each as "ID GRANT" */
	struct event_queue unread; /* once the host has the report that held them */
};

/* As report_receive(), and notes which requests have been answered. */
int event_source_receive(struct event_source *source, int control, struct report *report,
			 sbx_error **err);
/* Makes the control socket readable again, if a wait has taken an event from it. */
void event_source_remind(struct event_source *source, const struct report *report);
/* As sbx_process_next_event(). report is NULL once the run has been waited for. */
int event_source_next(struct event_source *source, int control, struct report *report,
		      sbx_event **event, sbx_error **err);
/* As sbx_process_answer(). */
int event_source_answer(struct event_source *source, const sbx_manager *manager, int64_t id,
			sbx_answer answer, const char *grant, sbx_error **err);
