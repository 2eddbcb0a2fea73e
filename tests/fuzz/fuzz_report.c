/* What the helper tells of a run: its report's frames, or else lines of the audit log. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/audit/audit.h"
#include "fuzz.h"
#include "protocol/report_json.h"
#include "protocol/wire.h"

static char *show(const struct report *report)
{
	json_t *object = json_object(), *again;
	char *text = NULL;
	bool ok = report_put_ending(object, report, "wall_ms") &&
		  json_put_list(object, "warnings", strv_items(&report->warning)) &&
		  json_put_bytes(object, "stdout", buf_text(&report->output[0]),
				 report->output[0].length) &&
		  json_put_bytes(object, "stderr", buf_text(&report->output[1]),
				 report->output[1].length) &&
		  json_put(object, "status", json_integer(report_status(report))) &&
		  report_put_denials(object, report);

	EXPECT(json_finish(object, ok, &text, NULL) == 0 && !strchr(text, '\n'));
	EXPECT((again = json_loads(text, JSON_ALLOW_NUL, NULL)) != NULL);
	json_decref(again);
	return text;
}

static bool receive(int fd, struct report *report)
{
	sbx_error *err = NULL;
	int rc;

	while ((rc = report_receive(fd, report, &err)) > 0)
		;
	/* The helper's own words are passed on, and may be none. */
	if (rc < 0 && report->message && !*report->message) {
		error_free(err);
		return false;
	}
	return fuzz_succeeded(rc, &err);
}

static void check_round_trip(const struct report *report)
{
	char *shown = show(report), *shown_again;
	struct report again = {0};
	int ends[2];

	EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	/* No one reads meanwhile, so a report of many frames may not fit. */
	if (report_send(ends[0], report)) {
		EXPECT(receive(ends[1], &again));
		shown_again = show(&again);
		EXPECT(strcmp(shown, shown_again) == 0);
		free(shown_again);
	} else {
		EXPECT(errno == EAGAIN);
	}
	close(ends[0]);
	close(ends[1]);
	report_clear(&again);
	free(shown);
}

/* A mutation seldom keeps a length right, so each line is also tried as a type and its bytes. */
static void frame_lines(const char *input, size_t size, struct buf *frames)
{
	for (const char *at = input, *end = input + size, *stop; at < end; at = stop + 1) {
		stop = memchr(at + 1, '\n', (size_t)(end - at - 1));
		stop = stop ? stop : end;
		buf_add(frames, &(struct frame){*at & 0xf, 0, (uint64_t)(stop - at - 1)},
			sizeof(struct frame));
		buf_add(frames, at + 1, (size_t)(stop - at - 1));
	}
}

static void try_stream(const char *bytes, size_t size)
{
	struct report report = {0};

	if (receive(fuzz_feed(bytes, size), &report))
		check_round_trip(&report);
	report_clear(&report);
}

static void read_log(void *unused)
{
	const struct cli_option options[] = {
		{"command", "a b", false}, {"risk", "low", false}, {0}};
	struct audit_filter filter = {.options = options};
	struct audit_log *log = audit_log_open("-", false);
	struct audit_summary *summary = audit_summary_new();
	const json_t *record;
	const char *line;

	(void)unused;
	EXPECT(audit_filter_set_since(&filter, "2020-01-01"));
	while ((record = audit_log_next(log, &line))) {
		audit_filter_matches(&filter, record);
		audit_summary_add(summary, record);
		audit_print(record);
		cli_put_json(line);
	}
	audit_summary_finish(summary);
	audit_log_report_skipped(log);
	audit_log_close(log);
}

void fuzz_one(char *input, size_t size)
{
	struct buf frames = {0};

	if (*input == '{') {
		fuzz_feed(input, size);
		/* A damaged log is no error, and a command may have chosen much of its text. */
		cli.json = size % 2;
		EXPECT(run_to_exit(read_log, NULL) == 0);
		fuzz_expect_printable(printed_output);
		return;
	}
	/* The first byte of a real frame is its type, which is no letter. */
	if (*input < ' ') {
		try_stream(input, size);
		return;
	}
	frame_lines(input, size, &frames);
	try_stream(frames.data, frames.length);
	buf_clear(&frames);
}
