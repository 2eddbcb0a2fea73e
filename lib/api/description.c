/* Each word starts with a letter for the object that it belongs to. */
#include <stdlib.h>

#include "api/sandbox.h"
#include "policy/credentials.h"
#include "policy/words.h"

#define POLICY_LETTER 'p'

struct part {
	char letter;
	const struct field *fields;
	void *object;
};

static const struct field job_fields[] = {
	FIELD(job, env_dropped, LIST), FIELD(job, waived, LIST), FIELD(job, warnings, LIST), {0}};

/* clang-format off */
#define PARTS(sandbox)                                                                             \
	{{'h', host_fields, &(sandbox)->manager->host},                                            \
	 {'s', sandbox_plan_fields, &(sandbox)->job->plan},                                        \
	 {'c', command_plan_fields, &(sandbox)->job->command},                                     \
	 {'j', job_fields, (sandbox)->job},                                                        \
	 {0}}
/* clang-format on */

/* Empties the list. */
static bool add_with_letter(char letter, struct strv *list, struct strv *words)
{
	bool ok = true;

	for (size_t i = 0; ok && i < list->count; i++)
		ok = strv_addf(words, "%c%s", letter, list->items[i]);
	strv_clear(list);
	return ok;
}

bool description_write(const sbx_sandbox *sandbox, struct strv *words)
{
	const struct part parts[] = PARTS(sandbox);
	AUTO_STRV list = {0};
	bool ok = policy_encode(sandbox->manager->policy, &list) &&
		  add_with_letter(POLICY_LETTER, &list, words);

	for (const struct part *part = parts; ok && part->letter; part++)
		ok = fields_encode(part->fields, part->object, &list) &&
		     add_with_letter(part->letter, &list, words);
	return ok;
}

static int read_word(const char *word, sbx_sandbox *sandbox, sbx_error **err)
{
	const struct part parts[] = PARTS(sandbox);

	if (*word == POLICY_LETTER)
		return policy_decode_word(word + 1, sandbox->manager->policy, err);
	for (const struct part *part = parts; part->letter; part++)
		if (*word == part->letter)
			return fields_decode_word(part->fields, word + 1, part->object, err);
	return error_set(err, SBX_EHELPER, "the sandbox's description is garbled");
}

/* The policy is not compiled again, so a sandbox can be stopped after its workspace has gone. */
int description_read(const struct strv *words, sbx_sandbox *sandbox, sbx_error **err)
{
	if (!(sandbox->manager = manager_alloc(&(sbx_policy){0})) || !sandbox->manager->policy ||
	    !(sandbox->job = job_new()))
		return error_nomem(err);
	const struct sandbox_plan *plan = &sandbox->job->plan;

	for (size_t i = 0; i < words->count; i++)
		TRY(read_word(words->items[i], sandbox, err));
	if (!plan_is_live(plan) || !sbx_backend_name((sbx_backend)plan->backend) ||
	    !plan->access.workspace || !sandbox->manager->host.workspace)
		return error_set(err, SBX_EHELPER, "the sandbox's description is garbled");
	if ((plan->audit && !(sandbox->manager->plan.audit = strdup(plan->audit))) ||
	    !credentials_recapture(sandbox->manager->policy, &sandbox->manager->host))
		return error_nomem(err);
	return 0;
}
