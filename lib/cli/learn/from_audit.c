/* sbx learn --from-audit: what the runs in a log were given, and what they were denied. */
#include <string.h>
#include <unistd.h>

#include "cli/audit/audit.h"
#include "cli/learn/learn.h"

/* JSON has other bytes only in a second member, and YAML cannot hold them at all. */
static bool is_text(const json_t *denial)
{
	return !json_object_get(denial, "grant_base64");
}

static struct need need_of(const json_t *record, const json_t *denial)
{
	const char *command =
		json_string_value(json_array_get(json_object_get(record, "command"), 0));
	struct need need = {.program = text_member(denial, "program", command),
			    .grant = text_member(denial, "grant", NULL),
			    .advice = text_member(denial, "advice", NULL)};

	for (int op = 0; sbx_op_name((sbx_op)op); op++)
		if (strcmp(sbx_op_name((sbx_op)op), text_member(denial, "op", "")) == 0) {
			need.op = (sbx_op)op;
			need.target = text_member(denial, "target", NULL);
		}
	return need;
}

/* decisions has true for each grant that the log last shows as approved, and false if refused. */
static void read_decision(const json_t *record, json_t *decisions)
{
	const json_t *escalation = json_object_get(record, "escalation"), *grant;
	const bool approved = audit_flag(escalation, "approved");
	const char *answer = text_member(record, "answer", NULL);
	const json_t *question =
		answer ? json_array_get(json_object_get(record, "denials"), 0) : NULL;
	size_t i;

	json_array_foreach (json_object_get(escalation, "grants"), i, grant) {
		struct need need = need_of(record, question);

		if (!json_is_string(grant) || (answer && strcmp(answer, "none") == 0))
			continue;
		if (need.grant && strcmp(need.grant, json_string_value(grant)) != 0)
			need.advice = NULL;
		need.grant = json_string_value(grant);
		json_object_set(decisions, need.grant, json_boolean(approved));
		if (approved && json_object_get(escalation, "grants_base64"))
			rules_omit(&need, "its name is not UTF-8");
		else if (approved)
			rules_add(&need);
	}
}

static bool is_needless(const struct need *need, const sbx_verdict *verdict)
{
	const char *path = need->grant ? text_after(need->grant, "write=") : NULL;

	/* To write a file is not yet to remove it, which takes its folder. */
	return sbx_verdict_allowed(verdict) &&
	       (!path || rules_allow(cli.manager, SBX_OP_WRITE, path));
}

/* Whether a rule that was approved gives this access too. */
static bool is_approved(const struct need *need, const json_t *decisions)
{
	return need->grant && json_is_true(json_object_get(decisions, need->grant));
}

/* Outside the home folder a suggestion starts at the first missing folder, which may lie far up. */
static bool is_nearer(const char *logged, const char *suggested)
{
	const char *folder = logged && suggested ? rules_path_of(suggested) : NULL;

	return folder && text_after(logged, suggested) && !rules_below("~", folder) &&
	       access(folder, F_OK) < 0;
}

static void learn_denial(struct need need, const json_t *denial, const json_t *decisions)
{
	const bool is_judged = need.op != SBX_OP_SYSCALL && is_text(denial);
	sbx_verdict *verdict = is_judged ? rules_judge(cli.manager, need.op, need.target) : NULL;
	const bool is_refused = verdict && !sbx_verdict_allowed(verdict);
	const bool was_refused =
		need.grant && json_is_false(json_object_get(decisions, need.grant));
	/* A grant without that member was never weighed, and may be a folder of many tools. */
	const bool is_weighed = json_object_get(denial, "advice");

	if (is_approved(&need, decisions) || (verdict && is_needless(&need, verdict))) {
		sbx_verdict_free(verdict);
		return;
	}
	if (!is_weighed || (is_refused && !sbx_verdict_grant(verdict))) {
		const char *suggested = verdict ? sbx_verdict_grant(verdict) : NULL;

		need.grant = is_nearer(need.grant, suggested) ? need.grant : suggested;
		need.advice = verdict ? sbx_verdict_advice(verdict) : NULL;
	}
	if (!is_text(denial))
		rules_omit(&need, "its name is not UTF-8");
	else if (!need.grant)
		rules_omit_ungrantable(&need, is_refused ? sbx_verdict_rule(verdict)
							 : text_member(denial, "rule", NULL));
	else if (was_refused)
		rules_omit(&need, "it was refused");
	else if (need.advice)
		rules_omit(&need, need.advice);
	else
		rules_add(&need);
	sbx_verdict_free(verdict);
}

/* Keeps each denial once, by what sets it apart, with its program filled in. */
static void read_denials(const json_t *record, json_t *denials)
{
	json_t *denial;
	size_t i;

	json_array_foreach (json_object_get(record, "denials"), i, denial) {
		const char *program = need_of(record, denial).program;

		if (!json_is_object(denial) || audit_flag(denial, "routine"))
			continue;
		json_t *kept = cli_need(json_copy(denial));
		json_object_del(kept, "count");
		if (program)
			json_object_set_new(kept, "program", cli_need(json_string(program)));
		AUTO_TEXT *key = cli_need(json_dumps(kept, 0));
		cli_need(json_object_set_new(denials, key, kept) == 0 ? denials : NULL);
	}
}

/* The denials come last, since a later record may show an answer to one. */
void learn_from_audit(const char *path)
{
	json_auto_t *decisions = cli_need(json_object()), *denials = cli_need(json_object());
	struct audit_log *log = audit_log_open(path, false);
	const json_t *record;
	const char *line;
	bool has_records = false;

	while ((record = audit_log_next(log, &line))) {
		has_records = true;
		read_decision(record, decisions);
		if (!text_member(record, "answer", NULL) ||
		    !audit_flag(json_object_get(record, "escalation"), "approved"))
			read_denials(record, denials);
	}
	audit_log_report_skipped(log);
	audit_log_close(log);
	if (!has_records)
		cli_fail(SBX_EINVAL, "--from-audit %s: it holds no audit record", path);
	json_object_foreach (denials, line, record)
		learn_denial(need_of(NULL, record), record, decisions);
}
