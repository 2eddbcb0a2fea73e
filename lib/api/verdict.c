#include <stdlib.h>

#include "access/tmp.h"
#include "api/check.h"
#include "events/audit.h"
#include "util/json.h"

void check_forget(sbx_verdict *verdict)
{
	free(verdict->target);
	free(verdict->grant);
	buf_clear(&verdict->rule);
	verdict->target = verdict->grant = NULL;
	verdict->allowed = false;
}

SBX_EXPORT bool sbx_verdict_allowed(const sbx_verdict *verdict)
{
	return verdict->allowed;
}

SBX_EXPORT const char *sbx_verdict_target(const sbx_verdict *verdict)
{
	return verdict->target;
}

SBX_EXPORT const char *sbx_verdict_rule(const sbx_verdict *verdict)
{
	return buf_text(&verdict->rule);
}

SBX_EXPORT const char *sbx_verdict_grant(const sbx_verdict *verdict)
{
	return verdict->grant;
}

SBX_EXPORT int sbx_verdict_json(const sbx_verdict *verdict, char **json, sbx_error **err)
{
	json_t *object;
	bool ok;

	REQUIRE(verdict);
	REQUIRE(json);
	object = json_object();
	ok = json_put(object, "allowed", json_boolean(verdict->allowed)) &&
	     json_put_text(object, "op", op_names[verdict->op]) &&
	     json_put_text(object, "target", verdict->target) &&
	     json_put_text(object, "rule", sbx_verdict_rule(verdict)) &&
	     json_put_text(object, "grant", verdict->grant);
	return json_finish(object, ok, json, err);
}

SBX_EXPORT int sbx_audit_verdict(sbx_manager *manager, const sbx_verdict *verdict, const char *name,
				 sbx_error **err)
{
	struct sandbox_plan plan = {.backend = -1};
	struct command_plan command = {0};
	struct sbx_denial access;
	int rc;

	REQUIRE(manager);
	REQUIRE(verdict);
	REQUIRE(name);
	access = (struct sbx_denial){
		.op = verdict->op, .count = 1, .target = verdict->target, .grant = verdict->grant};
	plan.audit = manager->plan.audit;
	command.cwd = verdict->cwd;
	if (strv_add(&command.arg, name) &&
	    strv_add(&command.arg, verdict->subject ? verdict->subject : verdict->target))
		rc = audit_record(
			&(struct audit_entry){.plan = &plan,
					      .command = &command,
					      .outcome = verdict->allowed ? "allowed" : "refused",
					      .rule = sbx_verdict_rule(verdict),
					      .refused = verdict->allowed ? NULL : &access},
			err);
	else
		rc = error_nomem(err);
	strv_clear(&command.arg);
	return rc;
}

SBX_EXPORT int sbx_claim_verdict(sbx_manager *manager, const sbx_verdict *verdict, sbx_error **err)
{
	REQUIRE(manager);
	REQUIRE(verdict);
	if (!verdict->allowed || !verdict->entry || !manager->plan.access.tmp_name ||
	    tmp_claim(&manager->plan.access, verdict->entry))
		return 0;
	return error_errno(err, SBX_ESYSTEM, "tmp: cannot record %s", verdict->entry);
}

SBX_EXPORT void sbx_verdict_free(sbx_verdict *verdict)
{
	if (!verdict)
		return;
	check_forget(verdict);
	free(verdict->cwd);
	free(verdict->subject);
	free(verdict->entry);
	free(verdict);
}
