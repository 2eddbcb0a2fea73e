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

SBX_EXPORT sbx_backend sbx_result_backend(const sbx_result *result)
{
	return result->backend;
}

SBX_EXPORT sbx_outcome sbx_result_outcome(const sbx_result *result)
{
	return (sbx_outcome)result->report.outcome;
}

SBX_EXPORT int sbx_result_exit_code(const sbx_result *result)
{
	return (int)result->report.exit_code;
}

SBX_EXPORT int sbx_result_signal(const sbx_result *result)
{
	return (int)result->report.signal;
}

SBX_EXPORT int sbx_result_status(const sbx_result *result)
{
	return report_status(&result->report);
}

SBX_EXPORT const char *sbx_result_limit(const sbx_result *result)
{
	return result->report.limit;
}

SBX_EXPORT bool sbx_result_truncated(const sbx_result *result)
{
	return result->report.stdout_dropped || result->report.stderr_dropped;
}

SBX_EXPORT int64_t sbx_result_stdout_dropped(const sbx_result *result)
{
	return result->report.stdout_dropped;
}

SBX_EXPORT int64_t sbx_result_stderr_dropped(const sbx_result *result)
{
	return result->report.stderr_dropped;
}

SBX_EXPORT double sbx_result_wall_ms(const sbx_result *result)
{
	return (double)result->report.wall_us / 1000;
}

SBX_EXPORT double sbx_result_cpu_ms(const sbx_result *result)
{
	return (double)result->report.cpu_us / 1000;
}

SBX_EXPORT int64_t sbx_result_max_rss_kb(const sbx_result *result)
{
	return result->report.max_rss_kb;
}

SBX_EXPORT int64_t sbx_result_leftovers_killed(const sbx_result *result)
{
	return result->report.leftovers;
}

SBX_EXPORT const char *const *sbx_result_waived(const sbx_result *result)
{
	return strv_items(&result->waived);
}

SBX_EXPORT const char *const *sbx_result_warnings(const sbx_result *result)
{
	return strv_items(&result->warnings);
}

SBX_EXPORT const char *const *sbx_result_env_dropped(const sbx_result *result)
{
	return strv_items(&result->env_dropped);
}

SBX_EXPORT bool sbx_result_denied(const sbx_result *result)
{
	return report_denied(&result->report);
}

SBX_EXPORT bool sbx_result_denials_observed(const sbx_result *result)
{
	return result->report.observed;
}

SBX_EXPORT sbx_op sbx_denial_op(const sbx_denial *denial)
{
	return (sbx_op)denial->op;
}

SBX_EXPORT const char *sbx_denial_target(const sbx_denial *denial)
{
	return denial->target;
}

SBX_EXPORT const char *sbx_denial_program(const sbx_denial *denial)
{
	return denial->program;
}

SBX_EXPORT int64_t sbx_denial_count(const sbx_denial *denial)
{
	return denial->count;
}

SBX_EXPORT bool sbx_denial_routine(const sbx_denial *denial)
{
	return denial->routine;
}

SBX_EXPORT const char *sbx_denial_grant(const sbx_denial *denial)
{
	return denial->grant;
}

SBX_EXPORT const sbx_denial *sbx_result_denial(const sbx_result *result, size_t index)
{
	return index < result->report.denial_count ? &result->report.denials[index] : NULL;
}

SBX_EXPORT int sbx_result_json(const sbx_result *result, char **json, sbx_error **err)
{
	const struct buf *output;
	json_t *object;
	bool ok;

	REQUIRE(result, json);
	output = result->report.output;
	object = json_object();
	ok = json_put_text(object, "backend", sbx_backend_name(result->backend)) &&
	     report_put_ending(object, &result->report, "wall_ms") &&
	     json_put_list(object, "waived", strv_items(&result->waived)) &&
	     json_put_list(object, "warnings", strv_items(&result->warnings)) &&
	     json_put_list(object, "env_dropped", strv_items(&result->env_dropped)) &&
	     json_put_bytes(object, "stdout", buf_text(&output[0]), output[0].length) &&
	     json_put_bytes(object, "stderr", buf_text(&output[1]), output[1].length) &&
	     json_put(object, "truncated", json_boolean(sbx_result_truncated(result))) &&
	     json_put(object, "stdout_dropped", json_integer(result->report.stdout_dropped)) &&
	     json_put(object, "stderr_dropped", json_integer(result->report.stderr_dropped)) &&
	     report_put_denials(object, &result->report);
	return json_finish(object, ok, json, err);
}
