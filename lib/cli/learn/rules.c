/* Collecting what a command needs, and what it was refused. */
#include <stdlib.h>
#include <string.h>

#include "cli/learn/learn.h"

struct learned learned;

sbx_verdict *rules_judge(sbx_manager *manager, sbx_op op, const char *target)
{
	sbx_verdict *verdict = NULL;
	sbx_error *error = NULL;

	if (!target)
		return NULL;
	const int rc = sbx_check(manager, op, target, &verdict, &error);
	if (rc < 0 && rc != SBX_EINVAL)
		cli_fail(rc, "%s", sbx_error_message(error));
	sbx_error_free(error);
	return verdict;
}

bool rules_allow(sbx_manager *manager, sbx_op op, const char *target)
{
	sbx_verdict *verdict = rules_judge(manager, op, target);
	const bool allowed = verdict && sbx_verdict_allowed(verdict);

	sbx_verdict_free(verdict);
	return allowed;
}

const char *rules_path_of(const char *grant)
{
	const char *value = strchr(grant, '=') + 1;

	return *value == '/' ? value : NULL;
}

const char *rules_below(const char *name, const char *path)
{
	sbx_verdict *verdict = rules_judge(cli.manager, SBX_OP_READ, name);
	const char *folder = verdict ? sbx_verdict_target(verdict) : "/";
	const char *rest = folder[1] ? text_after(path, folder) : NULL;

	sbx_verdict_free(verdict);
	return rest && *rest == '/' ? rest + 1 : NULL;
}

struct learned_rule *rules_find(const char *grant)
{
	for (size_t i = 0; i < learned.count; i++)
		if (strcmp(learned.rules[i].grant, grant) == 0)
			return &learned.rules[i];
	return NULL;
}

static char *copy(const char *text)
{
	return text ? cli_need(strdup(text)) : NULL;
}

static void add_to_set(json_t *set, const char *member)
{
	cli_need(json_object_set_nocheck(set, member, json_null()) == 0 ? set : NULL);
}

/* A log, like an approver, may name any key. */
static bool is_grant(const char *grant)
{
	sbx_spec *spec = NULL;

	CALL(sbx_spec_new, (const char *const[]){"true", NULL}, &spec);
	const int rc = sbx_spec_request_grant(spec, grant, NULL);

	sbx_spec_free(spec);
	cli_need(rc == SBX_ENOMEM ? NULL : &learned);
	return rc == 0;
}

/*
 * The grant as a policy has to state it, or NULL if it adds nothing. A first entry under `read`
 * would close everything else, so without such a list it can only mean a hidden secret.
 */
static char *as_stated(const char *grant)
{
	const char *path = text_after(grant, "read=");

	if (!path || !rules_allow(cli.manager, SBX_OP_READ, "/"))
		return copy(grant);
	if (*path == ':' || rules_allow(cli.manager, SBX_OP_READ, path))
		return NULL;
	return text_format("expose=%s", path);
}

/* An entry on a longer path would undo what the options deny or protect. */
static bool undoes_restriction(const char *grant)
{
	const bool writes = text_after(grant, "write=");
	const bool is_path = writes || text_after(grant, "read=") || text_after(grant, "expose=");
	sbx_verdict *verdict = rules_judge(cli.manager, writes ? SBX_OP_WRITE : SBX_OP_READ,
					   is_path ? strchr(grant, '=') + 1 : NULL);
	const char *rule = verdict && !sbx_verdict_allowed(verdict) && !sbx_verdict_grant(verdict)
				   ? sbx_verdict_rule(verdict)
				   : "";
	const bool undoes = strstr(rule, "deny: ") || strstr(rule, "protect: ");

	sbx_verdict_free(verdict);
	return undoes;
}

static const char *find_fault(const char *grant)
{
	if (!is_grant(grant))
		return "it is not a grant";
	return undoes_restriction(grant) ? "the policy denies or protects that path" : NULL;
}

void rules_add(const struct need *need)
{
	const char *fault = rules_find(need->grant) ? NULL : find_fault(need->grant);

	if (fault) {
		rules_omit(need, fault);
		return;
	}
	AUTO_TEXT *grant = as_stated(need->grant);
	if (!grant)
		return;
	struct learned_rule *rule = rules_find(grant);

	if (!rule) {
		learned.rules =
			cli_need(realloc(learned.rules, (learned.count + 1) * sizeof(*rule)));
		rule = &learned.rules[learned.count++];
		*rule = (struct learned_rule){copy(grant), cli_need(json_object()), need->op,
					      copy(need->target), copy(need->advice)};
	}
	if (need->program)
		add_to_set(rule->programs, need->program);
}

static void clear_rule(struct learned_rule *rule)
{
	free(rule->grant);
	free(rule->target);
	free(rule->advice);
	json_decref(rule->programs);
}

void rules_fold(struct learned_rule *rule, struct learned_rule *heir)
{
	const char *program;
	json_t *unused;

	json_object_foreach (rule->programs, program, unused)
		add_to_set(heir->programs, program);
	clear_rule(rule);
	*rule = learned.rules[--learned.count];
}

void rules_note(char *sentence)
{
	if (!learned.omissions)
		learned.omissions = cli_need(json_object());
	add_to_set(learned.omissions, sentence);
	free(sentence);
}

void rules_omit(const struct need *need, const char *why)
{
	AUTO_TEXT *access =
		need->target ? text_format("%s %s", sbx_op_name(need->op), need->target) : NULL;
	const char *subject = need->grant ? need->grant : access;

	rules_note(text_format("%s%s%s%s: %s", subject ? subject : "an access",
			       need->program ? " (" : "", need->program ? need->program : "",
			       need->program ? ")" : "", why));
}

void rules_omit_ungrantable(const struct need *need, const char *rule)
{
	AUTO_TEXT *why = text_format("it has no grant%s%s", rule ? "; " : "", rule ? rule : "");

	rules_omit(need, why);
}

void rules_clear(void)
{
	while (learned.count)
		clear_rule(&learned.rules[--learned.count]);
	free(learned.rules);
	json_decref(learned.omissions);
	learned = (struct learned){0};
}
