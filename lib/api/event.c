#include "api/event.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "api/export.h"
#include "api/widening.h"
#include "protocol/report_json.h"
#include "protocol/wire.h"

int event_source_receive(struct event_source *source, int control, struct report *report,
			 sbx_error **err)
{
	const int news = report_receive(control, report, err);

	source->asked &= news != REPORT_EVENT;
	source->echoing &= news != REPORT_ECHO;
	return news;
}

/* A request that fails is made again by the next call, unless the helper has gone. */
static bool request(const struct event_source *source, enum frame_type type)
{
	return wire_send(source->socket, type, 0, NULL, 0) || errno == EPIPE || errno == ECONNRESET;
}

void event_source_remind(struct event_source *source, const struct report *report)
{
	if (event_queue_size(&report->events) && !source->echoing && !source->ended)
		source->echoing = request(source, FRAME_ECHO);
}

static bool comes_during_run(uint32_t type)
{
	return type == FRAME_EVENT || type == FRAME_ECHO || type == FRAME_STOPPED ||
	       type == FRAME_STEP;
}

/* Reads up to the next event. The report, or the lack of one, is left for sbx_process_wait(). */
static int fetch(struct event_source *source, int control, struct report *report, sbx_error **err)
{
	struct frame frame;
	int rc = 0;

	while (!source->ended && !event_queue_size(&report->events)) {
		const ssize_t got = recv(control, &frame, sizeof(frame), MSG_PEEK | MSG_DONTWAIT);

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (got < 0 && errno != ECONNRESET)
			return error_errno(err, SBX_ESYSTEM, "cannot read from sbx-helper");
		source->ended = got != sizeof(frame) || !comes_during_run(frame.type);
		if (!source->ended)
			rc = event_source_receive(source, control, report, err);
		else if (got == sizeof(frame) && frame.type == FRAME_LAST_EVENTS)
			rc = report_receive_last_events(control, report, err);
		if (rc < 0) {
			/* Nothing can be read after half a frame, so the run has to end. */
			shutdown(control, SHUT_RDWR);
			source->ended = true;
			return rc;
		}
	}
	return 0;
}

int event_source_next(struct event_source *source, int control, struct report *report,
		      sbx_event **event, sbx_error **err)
{
	struct event_queue *queue = report ? &report->events : &source->unread;

	if (report)
		TRY(fetch(source, control, report, err));
	const bool goes_on = report && !source->ended;

	/* The next is asked for before this one is given, so that the host is woken for it. */
	if (goes_on && !source->asked && !(source->asked = request(source, FRAME_NEXT)))
		return error_errno(err, SBX_ESYSTEM, "cannot ask sbx-helper for events");
	if (!event_queue_size(queue) && goes_on)
		return error_set(err, SBX_EAGAIN, "no event is waiting");
	if (!event_queue_size(queue)) {
		*event = NULL;
		return 0;
	}
	sbx_event *made = calloc(1, sizeof(*made));
	const struct buf oldest = event_queue_peek(queue);
	int rc = made ? event_decode(&oldest, made, err) : error_nomem(err);

	if (rc == 0 && made->type == SBX_EVENT_ASK &&
	    !strv_addf(&source->questions, "%" PRId64 " %s", made->id, made->denial.grant))
		rc = error_nomem(err);
	if (rc < 0) {
		sbx_event_free(made);
		return rc;
	}
	event_queue_drop(queue);
	*event = made;
	return 0;
}

static int compile_answer(const sbx_manager *manager, const char *suggested, sbx_answer answer,
			  const char *grant, struct buf *bytes, sbx_error **err)
{
	CLEANUP(widening_clear) struct widening widening = {.answer = answer};

	if ((unsigned int)answer > SBX_ANSWER_ALWAYS)
		return error_set(err, SBX_EINVAL, "there is no answer %d", (int)answer);
	if (grant && answer != SBX_ANSWER_ALWAYS)
		return error_set(err, SBX_EINVAL, "only the answer \"always\" takes a grant");
	if (answer != SBX_ANSWER_NO)
		TRY(widening_compile(manager, grant ? grant : suggested, &widening, err));
	return wire_encode_fields(widening_fields, &widening, bytes) ? 0 : error_nomem(err);
}

static int decline(const struct event_source *source, sbx_error **err)
{
	if (wire_send(source->socket, FRAME_ANSWER, EVERY_QUESTION, NULL, 0) || errno == EPIPE ||
	    errno == ECONNRESET)
		return 0;
	return error_errno(err, SBX_ESYSTEM, "cannot reach sbx-helper");
}

int event_source_answer(struct event_source *source, const sbx_manager *manager, int64_t id,
			sbx_answer answer, const char *grant, sbx_error **err)
{
	struct strv *questions = &source->questions;
	AUTO_BUF bytes = {0};
	char *suggested = NULL;
	size_t at = 0;

	if (id == EVERY_QUESTION && answer == SBX_ANSWER_NO && !grant)
		return decline(source, err);
	while (at < questions->count && strtoll(questions->items[at], &suggested, 10) != id)
		at++;
	if (at == questions->count)
		return error_set(err, SBX_EINVAL, "no question with the id %" PRId64 " is open",
				 id);
	const int rc = compile_answer(manager, suggested + 1, answer, grant, &bytes, err);

	strv_remove(questions, at);
	/* An empty answer is a no. */
	if (wire_send_fds(source->socket, FRAME_ANSWER, (int)id, NULL, rc < 0 ? NULL : &bytes) ||
	    rc < 0 || errno == EPIPE || errno == ECONNRESET)
		return rc;
	return error_errno(err, SBX_ESYSTEM, "cannot reach sbx-helper");
}

#define EVENT_GETTER(type, name, value) GETTER(type, name, const sbx_event *event, value)

EVENT_GETTER(sbx_event_kind, sbx_event_type, (sbx_event_kind)event->type)
EVENT_GETTER(const sbx_denial *, sbx_event_denial, event->denial.target ? &event->denial : NULL)
EVENT_GETTER(int64_t, sbx_event_id, event->id)
EVENT_GETTER(unsigned int, sbx_event_port, (unsigned int)event->port)
EVENT_GETTER(unsigned int, sbx_event_host_port, (unsigned int)event->host_port)
EVENT_GETTER(const char *, sbx_event_grant, event->denial.grant)

SBX_EXPORT int sbx_event_json(const sbx_event *event, char **json, sbx_error **err)
{
	REQUIRE(event, json);
	json_t *object = json_object();

	return json_finish(object, report_put_event(object, event), json, err);
}

SBX_EXPORT void sbx_event_free(sbx_event *event)
{
	if (event)
		fields_clear(event_fields, event);
	free(event);
}
