/* Running the command again, with the grants that no waiting call could get. */
#include <stdlib.h>
#include <string.h>

#include "cli/run/questions.h"
#include "cli/run/run.h"

enum {
	MOST_RERUNS = 16
};

struct offer {
	sbx_spec *spec;
	size_t agreed; /* the number of grants */
};

/* The denial as the event that would have asked about it. */
static char *describe(const json_t *denial)
{
	json_auto_t *event =
		cli_need(json_pack("{s:s,s:i,s:b}", "type", "ask", "id", 0, "rerun", true));

	json_object_update(event, (json_t *)denial);
	return cli_need(json_dumps(event, 0));
}

static bool suggests(const sbx_denial *denial, const char *grant)
{
	return !sbx_denial_routine(denial) && sbx_denial_grant(denial) &&
	       strcmp(sbx_denial_grant(denial), grant) == 0;
}

static struct answer ask(const sbx_result *denied, const json_t *denials, const char *grant)
{
	const sbx_denial *denial;
	size_t at = 0;

	while ((denial = sbx_result_denial(denied, at)) && !suggests(denial, grant))
		at++;
	if (!denial)
		return (struct answer){SBX_ANSWER_NO, NULL};
	AUTO_TEXT *json = describe(json_array_get(denials, at));
	return questions_put(&(struct question){denial, json, true});
}

static bool give(const struct offer *offer, const char *grant)
{
	sbx_error *error = NULL;
	const int rc = cli.sandbox ? sbx_sandbox_grant(cli.sandbox, grant, &error)
				   : sbx_spec_request_grant(offer->spec, grant, &error);

	if (rc < 0)
		cli_say(stderr, "sbx: warning: the answer is taken as a no: %s",
			sbx_error_message(error));
	sbx_error_free(error);
	return rc == 0;
}

/* An sbx_approver, which agrees only if each grant was agreed to as it stands. */
static bool ask_each(void *context, const sbx_spec *spec, const char *const *grants,
		     const sbx_result *denied)
{
	struct offer *offer = context;
	char *json = NULL;
	bool all = true;

	(void)spec;
	/* The spec holds only grants that have been agreed to. */
	if (!denied)
		return true;
	CALL(sbx_result_json, denied, &json);
	json_auto_t *result = cli_need(json_loads(json, JSON_ALLOW_NUL, NULL));

	sbx_string_free(json);
	for (; *grants && !relay_interrupted(); grants++) {
		const struct answer answer =
			ask(denied, json_object_get(result, "denials"), *grants);
		const bool yes = answer.kind != SBX_ANSWER_NO &&
				 give(offer, answer.grant ? answer.grant : *grants);

		offer->agreed += yes;
		all = all && yes && !answer.grant;
		free(answer.grant);
	}
	if (relay_interrupted())
		offer->agreed = 0;
	return all && offer->agreed;
}

/* If calls could wait, only a program to run is left that a live sandbox can still be granted. */
static void offer_live(struct offer *offer, const sbx_exec_env *env, const sbx_result *denied)
{
	const sbx_denial *denial;

	for (size_t i = 0; (denial = sbx_result_denial(denied, i)); i++)
		if (sbx_denial_grant(denial) &&
		    (!sbx_exec_env_asks(env) || sbx_denial_op(denial) == SBX_OP_EXEC))
			ask_each(offer, NULL, (const char *[]){sbx_denial_grant(denial), NULL},
				 denied);
}

static void offer_anew(struct offer *offer, sbx_exec_env **env, const sbx_result *denied)
{
	sbx_exec_env *retry = NULL;

	CALL(sbx_manager_set_approver, cli.manager, ask_each, offer);
	if (sbx_escalate(*env, denied, &retry, NULL) < 0 && offer->agreed)
		CALL(sbx_transform, cli.manager, offer->spec, &retry);
	if (!retry)
		return;
	sbx_exec_env_free(*env);
	*env = retry;
}

bool rerun_offer(sbx_spec *spec, sbx_exec_env **env, const sbx_result *denied)
{
	static struct offer offer;
	static int reruns;

	offer = (struct offer){spec, 0};
	if (!questions_are_answered() || !sbx_result_denied(denied) ||
	    sbx_result_outcome(denied) == SBX_OUTCOME_CANCELLED || reruns++ >= MOST_RERUNS)
		return false;
	if (cli.sandbox)
		offer_live(&offer, *env, denied);
	else
		offer_anew(&offer, env, denied);
	if (offer.agreed)
		fputs("sbx: no call could wait for that grant, so the whole command runs again\n",
		      stderr);
	return offer.agreed;
}
