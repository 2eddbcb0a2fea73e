/*
 * What a live sandbox's processes do after their own command has had its result. It gathers in the
 * first command's report, and the next command tells the host.
 */
#include <stdlib.h>

#include "events/audit.h"
#include "supervisor/changes.h"
#include "supervisor/live.h"

enum {
	MOST_NAMED = 5
};

void background_pass_events(struct run *run, struct command *command)
{
	struct event_queue *queue = &run->command.report.events;

	if (!event_queue_size(queue))
		return;
	buf_add(&command->report.events.bytes, queue->bytes.data + queue->first,
		event_queue_size(queue));
	buf_clear(&queue->bytes);
	queue->first = 0;
}

static void warn_of_denials(const struct report *report, struct strv *warnings)
{
	size_t count = 0;

	for (const struct sbx_denial *denial = report->denials;
	     denial < report->denials + report->denial_count; denial++) {
		if (denial->routine || count++ >= MOST_NAMED ||
		    !strv_addf(warnings, "in the background, %s was denied: %s %s%s%s",
			       denial->program ? denial->program : "a process",
			       op_names[denial->op], denial->target,
			       denial->grant ? "; the grant is " : "",
			       denial->grant ? denial->grant : ""))
			continue;
		/* The process chose these names, and a warning may reach a terminal. */
		for (char *at = warnings->items[warnings->count - 1]; *at; at++)
			if ((unsigned char)*at < ' ' || *at == '\177')
				*at = '?';
	}
	if (count > MOST_NAMED)
		strv_addf(warnings, "in the background, %zu more accesses were denied",
			  count - MOST_NAMED);
}

void background_report(struct run *run, struct command *command)
{
	struct report *report = &run->command.report;
	struct denial_log *log = &run->command.denials;

	changes_conclude(run, &run->command);
	if (report->changes_id)
		strv_addf(&report->warning,
			  "in the background, %zu path%s changed; their change set is %s",
			  report->change.count, report->change.count == 1 ? "" : "s",
			  report->changes_id);
	if (report->denial_count || report->changes_id) {
		denial_log_close(log);
		const struct report denials = {.exit_code = -1,
					       .observed = report->observed,
					       .denials = report->denials,
					       .denial_count = report->denial_count,
					       .changes_id = report->changes_id,
					       .change = report->change};

		audit_record(&(struct audit_entry){&run->plan, &run->command.plan, &denials,
						   .outcome = "background"},
			     NULL);
		warn_of_denials(report, &report->warning);
		while (report->denial_count)
			report_remove_denial(report, report->denial_count - 1);
		free(report->changes_id);
		report->changes_id = NULL;
		strv_clear(&report->change);
		log->kept[0] = log->kept[1] = 0;
		log->dropped = 0;
		/* Closing the log has queued them as events, which are not this command's. */
		buf_clear(&report->events.bytes);
		report->events.first = 0;
	}
	if (command && strv_add_all(&command->report.warning, strv_items(&report->warning)))
		strv_clear(&report->warning);
}
