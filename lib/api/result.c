#include "api/result.h"

#include <stdlib.h>

#include "protocol/report_json.h"

sbx_result *result_new(const struct job *job)
{
	sbx_result *result = calloc(1, sizeof(*result));

	if (result && strv_add_all(&result->waived, strv_items(&job->waived)) &&
	    strv_add_all(&result->env_dropped, strv_items(&job->env_dropped)) &&
	    strv_add_all(&result->warnings, strv_items(&job->warnings))) {
		result->backend = (sbx_backend)job->plan.backend;
		return result;
	}
	sbx_result_free(result);
	return NULL;
}

SBX_EXPORT void sbx_result_free(sbx_result *result)
{
	if (!result)
		return;
	report_clear(&result->report);
	strv_clear(&result->warnings);
	strv_clear(&result->waived);
	strv_clear(&result->env_dropped);
	free(result);
}

SBX_EXPORT const char *sbx_outcome_name(sbx_outcome outcome)
{
	return (unsigned int)outcome <= SBX_OUTCOME_NOT_EXECUTABLE ? outcome_names[outcome] : NULL;
}

SBX_EXPORT const char *sbx_op_name(sbx_op op)
{
	return (unsigned int)op <= SBX_OP_SYSCALL ? op_names[op] : NULL;
}

SBX_EXPORT const char *sbx_change_kind_name(sbx_change_kind kind)
{
	return (unsigned int)kind <= SBX_CHANGE_DELETED ? change_kind_names[kind] : NULL;
}

static const char *output_of(const struct buf *output, size_t *length)
{
	if (length)
		*length = output->length;
	return buf_text(output);
}

SBX_EXPORT const char *sbx_result_stdout(const sbx_result *result, size_t *length)
{
	return output_of(&result->report.output[0], length);
}

SBX_EXPORT const char *sbx_result_stderr(const sbx_result *result, size_t *length)
{
	return output_of(&result->report.output[1], length);
}

#define RESULT_GETTER(type, name, value) GETTER(type, name, const sbx_result *result, value)
#define DENIAL_GETTER(type, name, value) GETTER(type, name, const sbx_denial *denial, value)

RESULT_GETTER(sbx_backend, sbx_result_backend, result->backend)
RESULT_GETTER(sbx_outcome, sbx_result_outcome, (sbx_outcome)result->report.outcome)
RESULT_GETTER(int, sbx_result_exit_code, (int)result->report.exit_code)
RESULT_GETTER(int, sbx_result_signal, (int)result->report.signal)
RESULT_GETTER(int, sbx_result_status, report_status(&result->report))
RESULT_GETTER(const char *, sbx_result_limit, result->report.limit)
RESULT_GETTER(bool, sbx_result_truncated,
	      result->report.stdout_dropped || result->report.stderr_dropped)
RESULT_GETTER(int64_t, sbx_result_stdout_dropped, result->report.stdout_dropped)
RESULT_GETTER(int64_t, sbx_result_stderr_dropped, result->report.stderr_dropped)
RESULT_GETTER(double, sbx_result_wall_ms, (double)result->report.wall_us / 1000)
RESULT_GETTER(double, sbx_result_cpu_ms, (double)result->report.cpu_us / 1000)
RESULT_GETTER(int64_t, sbx_result_max_rss_kb, result->report.max_rss_kb)
RESULT_GETTER(int64_t, sbx_result_leftovers_killed, result->report.leftovers)
RESULT_GETTER(const char *const *, sbx_result_waived, strv_items(&result->waived))
RESULT_GETTER(const char *const *, sbx_result_warnings, strv_items(&result->warnings))
RESULT_GETTER(const char *const *, sbx_result_env_dropped, strv_items(&result->env_dropped))
RESULT_GETTER(const char *, sbx_result_changes_id, result->report.changes_id)
RESULT_GETTER(bool, sbx_result_denied, report_denied(&result->report))
RESULT_GETTER(bool, sbx_result_denials_observed, result->report.observed)

DENIAL_GETTER(sbx_op, sbx_denial_op, (sbx_op)denial->op)
DENIAL_GETTER(const char *, sbx_denial_target, denial->target)
DENIAL_GETTER(const char *, sbx_denial_program, denial->program)
DENIAL_GETTER(int64_t, sbx_denial_count, denial->count)
DENIAL_GETTER(bool, sbx_denial_routine, denial->routine)
DENIAL_GETTER(const char *, sbx_denial_grant, denial->grant)
DENIAL_GETTER(const char *, sbx_denial_advice, denial->advice)
DENIAL_GETTER(const char *, sbx_denial_rule, denial->rule ? denial->rule : "")

SBX_EXPORT const sbx_denial *sbx_result_denial(const sbx_result *result, size_t index)
{
	return index < result->report.denial_count ? &result->report.denials[index] : NULL;
}

SBX_EXPORT const char *sbx_result_change(const sbx_result *result, size_t index,
					 sbx_change_kind *kind)
{
	if (index >= result->report.change.count)
		return NULL;
	const char *change = result->report.change.items[index];

	if (kind)
		*kind = (sbx_change_kind)(*change - '0');
	return change + 1;
}

SBX_EXPORT int sbx_result_json(const sbx_result *result, char **json, sbx_error **err)
{
	REQUIRE(result, json);
	const struct buf *output = result->report.output;
	json_t *object = json_object();
	const bool ok =
		json_put_text(object, "backend", sbx_backend_name(result->backend)) &&
		report_put_ending(object, &result->report, "wall_ms") &&
		json_put_list(object, "waived", strv_items(&result->waived)) &&
		json_put_list(object, "warnings", strv_items(&result->warnings)) &&
		json_put_list(object, "env_dropped", strv_items(&result->env_dropped)) &&
		json_put_bytes(object, "stdout", buf_text(&output[0]), output[0].length) &&
		json_put_bytes(object, "stderr", buf_text(&output[1]), output[1].length) &&
		json_put(object, "truncated", json_boolean(sbx_result_truncated(result))) &&
		json_put(object, "stdout_dropped", json_integer(result->report.stdout_dropped)) &&
		json_put(object, "stderr_dropped", json_integer(result->report.stderr_dropped)) &&
		report_put_denials(object, &result->report) &&
		report_put_changes(object, &result->report, result->report.change.count);
	return json_finish(object, ok, json, err);
}
