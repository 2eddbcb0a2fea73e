#include "protocol/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/wire.h"
#include "util/array.h"

const char *const outcome_names[] = {
	"exited", "signaled", "timeout", "limit", "cancelled", "not_found", "not_executable", NULL,
};

const char *const op_names[] = {"read", "write", "exec", "network", "socket", "syscall", NULL};

const char *const change_kind_names[] = {"added", "modified", "deleted", NULL};

const struct field denial_fields[] = {
	FIELD(sbx_denial, op, NUMBER),
	FIELD(sbx_denial, count, NUMBER),
	FIELD(sbx_denial, routine, NUMBER),
	FIELD(sbx_denial, target, TEXT),
	FIELD(sbx_denial, program, TEXT),
	FIELD(sbx_denial, grant, TEXT),
	FIELD(sbx_denial, rule, TEXT),
	FIELD(sbx_denial, advice, TEXT),
	{0},
};

static const struct field report_fields[] = {
	FIELD(report, error, NUMBER),
	FIELD(report, cause, NUMBER),
	FIELD(report, message, TEXT),
	FIELD(report, outcome, NUMBER),
	FIELD(report, exit_code, NUMBER),
	FIELD(report, signal, NUMBER),
	FIELD(report, limit, TEXT),
	FIELD(report, wall_us, NUMBER),
	FIELD(report, cpu_us, NUMBER),
	FIELD(report, max_rss_kb, NUMBER),
	FIELD(report, leftovers, NUMBER),
	FIELD(report, stdout_dropped, NUMBER),
	FIELD(report, stderr_dropped, NUMBER),
	FIELD(report, observed, NUMBER),
	FIELD(report, landlock_abi, NUMBER),
	FIELD(report, broker, NUMBER),
	FIELD(report, warning, LIST),
	FIELD(report, changes_id, TEXT),
	FIELD(report, change, LIST),
	{0},
};

struct sbx_denial *report_new_denial(struct report *report)
{
	struct sbx_denial *denials =
		array_grow(report->denials, report->denial_count, sizeof(*denials));

	if (!denials)
		return NULL;
	report->denials = denials;
	denials[report->denial_count] = (struct sbx_denial){0};
	return &denials[report->denial_count++];
}

void report_remove_denial(struct report *report, size_t index)
{
	struct sbx_denial *denial = &report->denials[index];

	fields_clear(denial_fields, denial);
	memmove(denial, denial + 1, (--report->denial_count - index) * sizeof(*denial));
}

int report_status(const struct report *report)
{
	if (report->outcome == SBX_OUTCOME_TIMEOUT)
		return 124;
	if (report->outcome == SBX_OUTCOME_NOT_EXECUTABLE)
		return 126;
	if (report->outcome == SBX_OUTCOME_NOT_FOUND)
		return 127;
	return (int)(report->signal ? 128 + report->signal : report->exit_code);
}

bool report_denied(const struct report *report)
{
	for (size_t i = 0; i < report->denial_count; i++)
		if (!report->denials[i].routine)
			return report_status(report) != 0;
	return false;
}

/* A frame goes to a socket, or if that is -1 to the end of a buffer. */
static bool put(int fd, struct buf *all, enum frame_type type, const char *bytes, size_t length)
{
	if (fd >= 0)
		return wire_send(fd, type, 0, bytes, length);
	buf_add(all, &(struct frame){type, 0, length}, sizeof(struct frame));
	buf_add(all, bytes, length);
	return !all->failed;
}

static bool put_fields(int fd, struct buf *all, enum frame_type type, const struct field *fields,
		       const void *object)
{
	AUTO_BUF bytes = {0};

	return wire_encode_fields(fields, object, &bytes) &&
	       put(fd, all, type, buf_text(&bytes), bytes.length);
}

static bool put_report(int fd, struct buf *all, const struct report *report)
{
	const struct event_queue *events = &report->events;
	const struct buf *output = report->output;
	bool ok = !event_queue_size(events) || events->bytes.failed ||
		  put(fd, all, FRAME_LAST_EVENTS, events->bytes.data + events->first,
		      event_queue_size(events));

	for (int i = 0; ok && i < 2; i++)
		ok = !output[i].length || put(fd, all, i ? FRAME_STDERR : FRAME_STDOUT,
					      output[i].data, output[i].length);
	for (size_t i = 0; ok && i < report->denial_count; i++)
		ok = put_fields(fd, all, FRAME_DENIAL, denial_fields, &report->denials[i]);
	return ok && put_fields(fd, all, FRAME_REPORT, report_fields, report);
}

bool report_send(int fd, const struct report *report)
{
	return put_report(fd, NULL, report);
}

bool report_encode(const struct report *report, struct buf *frames)
{
	return put_report(-1, frames, report);
}

static int take_denial(const struct buf *bytes, struct report *report, sbx_error **err)
{
	struct sbx_denial *denial = report_new_denial(report);

	TRY(denial ? wire_decode_fields(bytes, denial_fields, denial, err) : error_nomem(err));
	if (!denial->target || denial->op < 0 || denial->op > SBX_OP_SYSCALL)
		return error_set(err, SBX_EHELPER, "sbx-helper sent a malformed denial");
	return 0;
}

static int take_report(const struct buf *bytes, struct report *report, sbx_error **err)
{
	TRY(wire_decode_fields(bytes, report_fields, report, err));
	if (report->error < 0 && report->error >= SBX_EAGAIN && report->message)
		return error_set(err, (int)report->error, "%s", report->message);
	if (report->error || report->outcome < 0 || report->outcome > SBX_OUTCOME_NOT_EXECUTABLE)
		return error_set(err, SBX_EHELPER, "sbx-helper sent a malformed report");
	for (const char *const *change = strv_items(&report->change); *change; change++)
		if (**change < '0' || **change > '0' + SBX_CHANGE_DELETED)
			return error_set(err, SBX_EHELPER, "sbx-helper sent a malformed change");
	return 0;
}

static void take_bytes(struct buf *bytes, struct buf *into)
{
	buf_clear(into);
	*into = *bytes;
	*bytes = (struct buf){0};
}

static int take_events(const struct buf *bytes, struct report *report, sbx_error **err)
{
	buf_add(&report->events.bytes, bytes->data, bytes->length);
	return report->events.bytes.failed ? error_nomem(err) : 0;
}

static int fail_to_receive(sbx_error **err)
{
	return errno == ENOMEM ? error_nomem(err)
			       : error_set(err, SBX_EHELPER, "sbx-helper ended without a report");
}

int report_receive_last_events(int fd, struct report *report, sbx_error **err)
{
	AUTO_BUF bytes = {0};

	return wire_receive(fd, &(struct frame){0}, &bytes) ? take_events(&bytes, report, err)
							    : fail_to_receive(err);
}

int report_receive(int fd, struct report *report, sbx_error **err)
{
	AUTO_BUF bytes = {0};
	struct frame frame;

	while (wire_receive(fd, &frame, &bytes)) {
		if (frame.type == FRAME_STDOUT || frame.type == FRAME_STDERR) {
			take_bytes(&bytes, &report->output[frame.type - FRAME_STDOUT]);
		} else if (frame.type == FRAME_DENIAL) {
			TRY(take_denial(&bytes, report, err));
		} else if (frame.type == FRAME_LAST_EVENTS) {
			TRY(take_events(&bytes, report, err));
		} else if (frame.type == FRAME_EVENT) {
			TRY(take_events(&bytes, report, err));
			return REPORT_EVENT;
		} else if (frame.type == FRAME_ECHO) {
			return REPORT_ECHO;
		} else if (frame.type == FRAME_STEP) {
			take_bytes(&bytes, &report->step);
			return REPORT_STEP;
		} else if (frame.type == FRAME_STARTED || frame.type == FRAME_STOPPED) {
			report->stopped_by = frame.value;
			return 1;
		} else if (frame.type == FRAME_REPORT) {
			return take_report(&bytes, report, err);
		} else {
			return error_set(err, SBX_EHELPER, "sbx-helper sent an unknown message");
		}
	}
	return fail_to_receive(err);
}

void report_clear(struct report *report)
{
	for (size_t i = 0; i < report->denial_count; i++)
		fields_clear(denial_fields, &report->denials[i]);
	free(report->denials);
	buf_clear(&report->step);
	buf_clear(&report->events.bytes);
	buf_clear(&report->output[0]);
	buf_clear(&report->output[1]);
	fields_clear(report_fields, report);
	*report = (struct report){0};
}
