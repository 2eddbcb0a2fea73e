/* sbx_verdict: asking the policy about one access, and reading its answer. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "access/tmp.h"
#include "api/check.h"
#include "api/sandbox.h"
#include "events/advice.h"
#include "events/audit.h"
#include "util/array.h"
#include "util/path.h"
#include "util/resource_error.h"

/* tool is NULL for a command in the sandbox. */
static int verdict_new(sbx_manager *manager, sbx_op op, const sbx_tool *tool, const char *cwd,
		       const char *target, sbx_verdict **verdict, sbx_error **err)
{
	sbx_verdict *made = calloc(1, sizeof(*made));
	struct checker c = {manager, select_confines(manager->policy), made, .err = err};
	const char *workspace = manager->host.workspace;

	if (!made || !(made->cwd = cwd ? path_join(workspace, cwd) : strdup(workspace))) {
		free(made);
		return error_nomem(err);
	}
	made->op = op;
	int rc = tool ? check_tool(&c, *tool, target) : check_command(&c, target);
	made->advice = grant_advice(&c.tree, made->grant);
	if (made->advice == advice_unchecked)
		c.resource_error = ENOMEM;
	tree_clear(&c.tree);
	plan_clear(&c.plan);
	rc = resource_error_report(rc, c.resource_error, "cannot check it", err);
	if (rc == 0 && (!made->target || made->rule.failed))
		rc = error_nomem(err);
	if (rc < 0)
		sbx_verdict_free(made);
	else
		*verdict = made;
	return rc;
}

SBX_EXPORT int sbx_check(sbx_manager *manager, sbx_op op, const char *target, sbx_verdict **verdict,
			 sbx_error **err)
{
	REQUIRE(manager, target, verdict);
	if (!*target)
		return error_set(err, SBX_EINVAL, "the target is empty");
	if ((unsigned int)op >= SBX_OP_SYSCALL)
		return error_set(err, SBX_EINVAL, "that operation cannot be checked");
	return verdict_new(manager, op, NULL, NULL, target, verdict, err);
}

SBX_EXPORT int sbx_sandbox_check(const sbx_sandbox *sandbox, sbx_op op, const char *target,
				 sbx_verdict **verdict, sbx_error **err)
{
	CLEANUP(status_clear) struct sandbox_status status = {0};
	sbx_manager *granted = NULL;

	REQUIRE(sandbox);
	TRY(sandbox_ask_status(sandbox, &status, err));
	int rc = manager_new(sandbox->manager->policy, &sandbox->manager->host,
			     strv_items(&status.grants), &granted, err);

	if (rc == 0)
		rc = sbx_check(granted, op, target, verdict, err);
	sbx_manager_free(granted);
	return rc;
}

SBX_EXPORT int sbx_check_tool(sbx_manager *manager, sbx_tool tool, const char *cwd,
			      const char *target, sbx_verdict **verdict, sbx_error **err)
{
	static const sbx_op ops[] = {
		[SBX_TOOL_READ] = SBX_OP_READ,	 [SBX_TOOL_WRITE] = SBX_OP_WRITE,
		[SBX_TOOL_SEARCH] = SBX_OP_READ, [SBX_TOOL_FETCH] = SBX_OP_NETWORK,
		[SBX_TOOL_SHELL] = SBX_OP_EXEC,
	};

	REQUIRE(manager, target, verdict);
	if ((unsigned int)tool >= ARRAY_SIZE(ops))
		return error_set(err, SBX_EINVAL, "there is no such kind of tool");
	if (!*target && tool != SBX_TOOL_SHELL)
		return error_set(err, SBX_EINVAL, "the target is empty");
	return verdict_new(manager, ops[tool], &tool, cwd, target, verdict, err);
}

#define VERDICT_GETTER(type, name, value) GETTER(type, name, const sbx_verdict *verdict, value)

VERDICT_GETTER(bool, sbx_verdict_allowed, verdict->allowed)
VERDICT_GETTER(const char *, sbx_verdict_target, verdict->target)
VERDICT_GETTER(const char *, sbx_verdict_rule, buf_text(&verdict->rule))
VERDICT_GETTER(const char *, sbx_verdict_grant, verdict->grant)
VERDICT_GETTER(const char *, sbx_verdict_advice, verdict->advice)

SBX_EXPORT int sbx_verdict_json(const sbx_verdict *verdict, char **json, sbx_error **err)
{
	REQUIRE(verdict, json);
	json_t *object = json_object();
	const bool ok = json_put(object, "allowed", json_boolean(verdict->allowed)) &&
			json_put_text(object, "op", op_names[verdict->op]) &&
			json_put_text(object, "target", verdict->target) &&
			json_put_text(object, "rule", sbx_verdict_rule(verdict)) &&
			json_put_text(object, "grant", verdict->grant) &&
			json_put_text(object, "advice", verdict->advice);
	return json_finish(object, ok, json, err);
}

SBX_EXPORT int sbx_audit_verdict(sbx_manager *manager, const sbx_verdict *verdict, const char *name,
				 sbx_error **err)
{
	REQUIRE(manager, verdict, name);
	char *words[] = {(char *)name, verdict->subject ? verdict->subject : verdict->target, NULL};
	const struct sandbox_plan plan = {.backend = -1, .audit = manager->plan.audit};
	const struct command_plan command = {.arg = {words, 2}, .cwd = verdict->cwd};
	struct sbx_denial access = {.op = verdict->op,
				    .count = 1,
				    .target = verdict->target,
				    .grant = verdict->grant,
				    .advice = (char *)verdict->advice,
				    .rule = verdict->rule.data};
	const struct audit_entry entry = {
		&plan, &command, .outcome = verdict->allowed ? "allowed" : "refused",
		.rule = sbx_verdict_rule(verdict), .refused = verdict->allowed ? NULL : &access};

	return audit_record(&entry, err);
}

SBX_EXPORT int sbx_claim_verdict(sbx_manager *manager, const sbx_verdict *verdict, sbx_error **err)
{
	REQUIRE(manager, verdict);
	if (!verdict->allowed || !verdict->entry || !manager->plan.access.tmp_name ||
	    tmp_claim(&manager->plan.access, verdict->entry))
		return 0;
	return error_errno(err, SBX_ESYSTEM, "tmp: cannot record %s", verdict->entry);
}

SBX_EXPORT void sbx_verdict_free(sbx_verdict *verdict)
{
	if (!verdict)
		return;
	buf_clear(&verdict->rule);
	free(verdict->target);
	free(verdict->grant);
	free(verdict->cwd);
	free(verdict->subject);
	free(verdict->entry);
	free(verdict);
}
