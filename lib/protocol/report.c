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

static const struct field denial_fields[] = {
	FIELD(sbx_denial, op, NUMBER),
	FIELD(sbx_denial, count, NUMBER),
	FIELD(sbx_denial, routine, NUMBER),
	FIELD(sbx_denial, target, TEXT),
	FIELD(sbx_denial, program, TEXT),
	FIELD(sbx_denial, grant, TEXT),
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
	switch (report->outcome) {
	case SBX_OUTCOME_TIMEOUT:
		return 124;
	case SBX_OUTCOME_NOT_EXECUTABLE:
		return 126;
	case SBX_OUTCOME_NOT_FOUND:
		return 127;
	default:
		return (int)(report->signal ? 128 + report->signal : report->exit_code);
	}
}

bool report_denied(const struct report *report)
{
	for (size_t i = 0; i < report->denial_count; i++)
		if (!report->denials[i].routine)
			return report_status(report) != 0;
	return false;
}

bool report_send(int fd, const struct report *report)
{
	bool ok = true;

	for (int i = 0; ok && i < 2; i++)
		ok = !report->output[i].length ||
		     wire_send(fd, i ? FRAME_STDERR : FRAME_STDOUT, 0, report->output[i].data,
			       report->output[i].length);
	for (size_t i = 0; ok && i < report->denial_count; i++)
		ok = wire_send_fields(fd, FRAME_DENIAL, denial_fields, &report->denials[i]);
	return ok && wire_send_fields(fd, FRAME_REPORT, report_fields, report);
}

static int take_denial(const struct buf *bytes, struct report *report, sbx_error **err)
{
	struct sbx_denial *denial = report_new_denial(report);
	int rc = denial ? wire_decode_fields(bytes, denial_fields, denial, err) : error_nomem(err);

	if (rc == 0 && (!denial->target || denial->op < 0 || denial->op > SBX_OP_SYSCALL))
		return error_set(err, SBX_EHELPER, "sbx-helper sent a malformed denial");
	return rc;
}

static int take_report(const struct buf *bytes, struct report *report, sbx_error **err)
{
	int rc = wire_decode_fields(bytes, report_fields, report, err);

	if (rc == 0 && report->error < 0 && report->error >= SBX_EAGAIN && report->message)
		return error_set(err, (int)report->error, "%s", report->message);
	if (rc == 0 &&
	    (report->error || report->outcome < 0 || report->outcome > SBX_OUTCOME_NOT_EXECUTABLE))
		return error_set(err, SBX_EHELPER, "sbx-helper sent a malformed report");
	return rc;
}

int report_receive(int fd, struct report *report, sbx_error **err)
{
	struct frame frame = {0};
	struct buf bytes = {0};
	int rc = 0;

	while (rc == 0 && frame.type != FRAME_REPORT) {
		if (!wire_receive(fd, &frame, &bytes)) {
			rc = errno == ENOMEM ? error_nomem(err)
					     : error_set(err, SBX_EHELPER,
							 "sbx-helper ended without a report");
		} else if (frame.type == FRAME_STDOUT || frame.type == FRAME_STDERR) {
			buf_clear(&report->output[frame.type - FRAME_STDOUT]);
			report->output[frame.type - FRAME_STDOUT] = bytes;
			bytes = (struct buf){0};
		} else if (frame.type == FRAME_STEP) {
			buf_clear(&report->step);
			report->step = bytes;
			return REPORT_STEP;
		} else if (frame.type == FRAME_DENIAL) {
			rc = take_denial(&bytes, report, err);
		} else if (frame.type == FRAME_REPORT) {
			rc = take_report(&bytes, report, err);
		} else if (frame.type == FRAME_STARTED || frame.type == FRAME_STOPPED) {
			report->stopped_by = frame.value;
			rc = 1;
		} else {
			rc = error_set(err, SBX_EHELPER, "sbx-helper sent an unknown message");
		}
	}
	buf_clear(&bytes);
	return rc;
}

void report_clear(struct report *report)
{
	for (size_t i = 0; i < report->denial_count; i++)
		fields_clear(denial_fields, &report->denials[i]);
	free(report->denials);
	buf_clear(&report->step);
	buf_clear(&report->output[0]);
	buf_clear(&report->output[1]);
	fields_clear(report_fields, report);
	*report = (struct report){0};
}
