/* The gate in front of every ExecEnv: approval, and the record of what was refused. */
#include <limits.h>
#include <stdlib.h>

#include "api/api.h"
#include "events/audit.h"
#include "util/path.h"

enum {
	MOST_RETRIES = 5
};

static void record_refusal(const sbx_manager *manager, const sbx_spec *spec, const sbx_error *error)
{
	const struct sandbox_plan plan = {.backend = -1, .audit = manager->plan.audit};
	struct command_plan command = {
		.arg = spec->argv,
		.risk = (char *)sbx_risk_name(sbx_spec_risk(spec)),
		.justification = spec->justification,
	};
	char cwd[PATH_MAX];

	if (!plan.audit)
		return;
	command.cwd = spec->cwd && path_join_into(cwd, manager->host.workspace, spec->cwd)
			      ? cwd
			      : manager->host.workspace;
	spec_list_requests(spec, &command.grant);
	/* Nothing runs, so a log that fails here has nothing more to stop. */
	audit_record(
		&(struct audit_entry){&plan, &command, NULL, "refused", error, true, NULL, NULL},
		NULL);
	strv_clear(&command.grant);
}

static int ask(const sbx_manager *manager, const sbx_spec *spec, const char *const *grants,
	       const sbx_result *denied, sbx_error **err)
{
	if (!manager->approver)
		return error_set(err, SBX_EREFUSED, "%s needs approval, and there is no approver",
				 grants[0]);
	if (!manager->approver(manager->approver_context, spec, grants, denied))
		return error_set(err, SBX_EREFUSED, "the approver refused %s%s", grants[0],
				 grants[1] ? " and more" : "");
	return 0;
}

/* The first `approved` of the spec's requests have been agreed to already. */
static int admit(sbx_manager *manager, const sbx_spec *spec, size_t approved,
		 const sbx_result *denied, sbx_exec_env **env, sbx_error **err)
{
	sbx_exec_env *made = NULL;
	sbx_error *error = NULL;
	/* First, so that no one is asked to approve what could not run anyway. */
	int rc = transform(manager, spec, &made, &error);

	if (rc == 0 && made->command.grant.count > approved)
		rc = ask(manager, spec, strv_items(&made->command.grant) + approved, denied,
			 &error);
	if (rc == 0) {
		*env = made;
		return 0;
	}
	sbx_exec_env_free(made);
	record_refusal(manager, spec, error);
	error_pass(error, err);
	return rc;
}

SBX_EXPORT int sbx_transform(sbx_manager *manager, const sbx_spec *spec, sbx_exec_env **env,
			     sbx_error **err)
{
	REQUIRE(manager);
	REQUIRE(spec);
	REQUIRE(env);
	return admit(manager, spec, 0, NULL, env, err);
}

static int propose(sbx_spec *spec, const struct report *report, sbx_error **err)
{
	for (size_t i = 0; i < report->denial_count; i++) {
		const struct sbx_denial *denial = &report->denials[i];

		/* One that this release cannot enforce is left out, and the others may still do. */
		if (!denial->routine && denial->grant &&
		    sbx_spec_request_grant(spec, denial->grant, NULL) == SBX_ENOMEM)
			return error_nomem(err);
	}
	return 0;
}

SBX_EXPORT int sbx_escalate(const sbx_exec_env *env, const sbx_result *denied, sbx_exec_env **retry,
			    sbx_error **err)
{
	sbx_spec *spec = NULL;
	int rc;

	REQUIRE(env);
	REQUIRE(denied);
	REQUIRE(retry);
	if (!sbx_result_denied(denied) || sbx_result_outcome(denied) == SBX_OUTCOME_CANCELLED)
		return error_set(err, SBX_EREFUSED, "the run was not stopped by a denial");
	if (!env->manager->approver)
		return error_set(err, SBX_EREFUSED, "there is no approver to ask");
	if (env->retries >= MOST_RETRIES)
		return error_set(err, SBX_EREFUSED, "still denied after %d retries", MOST_RETRIES);
	rc = spec_copy(env->spec, &spec, err);
	if (rc == 0)
		rc = propose(spec, &denied->report, err);
	if (rc == 0 && spec->grants.count == env->spec->grants.count)
		rc = error_set(err, SBX_EREFUSED, "no grant would allow what was denied");
	if (rc == 0)
		rc = admit(env->manager, spec, env->spec->grants.count, denied, retry, err);
	if (rc == 0)
		(*retry)->retries = env->retries + 1;
	sbx_spec_free(spec);
	return rc;
}

SBX_EXPORT int sbx_run_escalating(sbx_manager *manager, const sbx_spec *spec, sbx_result **result,
				  sbx_error **err)
{
	sbx_exec_env *env = NULL, *retry = NULL;
	sbx_result *last = NULL;
	sbx_error *error = NULL;
	int rc;

	REQUIRE(result);
	rc = sbx_transform(manager, spec, &env, err);
	while (rc == 0 && (rc = sbx_run(env, &last, err)) == 0 &&
	       sbx_escalate(env, last, &retry, &error) == 0) {
		sbx_result_free(last);
		sbx_exec_env_free(env);
		env = retry;
	}
	/* The denied run is still the answer, and says why it was the last. */
	if (error && sbx_result_denied(last))
		strv_addf(&last->warnings, "not retried: %s", error->message);
	if (rc == 0)
		*result = last;
	error_free(error);
	sbx_exec_env_free(env);
	return rc;
}
