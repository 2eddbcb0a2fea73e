#include "protocol/report_json.h"

static json_t *number_if(bool present, int64_t number)
{
	return present ? json_integer(number) : json_null();
}

bool report_put_ending(json_t *object, const struct report *report, const char *time_key)
{
	return json_put_text(object, "outcome", outcome_names[report->outcome]) &&
	       json_put(object, "exit_code",
			number_if(report->exit_code >= 0, report->exit_code)) &&
	       json_put(object, "signal", number_if(report->signal, report->signal)) &&
	       json_put_text(object, "limit", report->limit) &&
	       json_put(object, time_key, json_real((double)report->wall_us / 1000)) &&
	       json_put(object, "cpu_ms", json_real((double)report->cpu_us / 1000)) &&
	       json_put(object, "max_rss_kb", json_integer(report->max_rss_kb)) &&
	       json_put(object, "leftovers_killed", json_integer(report->leftovers));
}

static bool put_denial(json_t *object, const struct sbx_denial *denial)
{
	return json_put_text(object, "op", op_names[denial->op]) &&
	       json_put_text(object, "target", denial->target) &&
	       json_put_text(object, "program", denial->program) &&
	       json_put(object, "count", json_integer(denial->count)) &&
	       json_put(object, "routine", json_boolean(denial->routine)) &&
	       json_put_text(object, "grant", denial->grant) &&
	       json_put_text(object, "advice", denial->advice) &&
	       json_put_text(object, "rule", denial->rule);
}

bool report_put_event(json_t *object, const struct sbx_event *event)
{
	if (!json_put_text(object, "type", event_names[event->type]))
		return false;
	if (event->type == SBX_EVENT_ASK && !json_put(object, "id", json_integer(event->id)))
		return false;
	if (event->type != SBX_EVENT_LISTEN)
		return put_denial(object, &event->denial);
	return json_put(object, "port", json_integer(event->port)) &&
	       json_put(object, "host_port", number_if(event->host_port, event->host_port)) &&
	       json_put_text(object, "grant", event->denial.grant);
}

bool report_put_denials(json_t *object, const struct report *report)
{
	bool ok =
		json_put(object, "denied", json_boolean(report_denied(report))) &&
		json_put_text(object, "denial_mode", report->observed ? "observed" : "inferred") &&
		json_put(object, "denials", json_array());

	for (size_t i = 0; ok && i < report->denial_count; i++) {
		json_t *item = json_object();

		ok = json_array_append_new(json_object_get(object, "denials"), item) == 0 &&
		     put_denial(item, &report->denials[i]);
	}
	return ok;
}

bool report_put_changes(json_t *object, const struct report *report, size_t count)
{
	bool ok = json_put_text(object, "changes_id", report->changes_id) &&
		  json_put(object, "changes", json_array());

	for (size_t i = 0; ok && i < count; i++) {
		const char *change = report->change.items[i];
		json_t *item = json_object();

		ok = json_array_append_new(json_object_get(object, "changes"), item) == 0 &&
		     json_put_text(item, "path", change + 1) &&
		     json_put_text(item, "kind", change_kind_names[*change - '0']);
	}
	return ok;
}
