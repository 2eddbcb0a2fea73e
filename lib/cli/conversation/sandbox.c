/* The conversation's sandbox. Its name holds a digest of its policy, so no other policy finds it.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/conversation/conversation.h"

/* The agent may never say that the conversation has ended. */
static const char default_idle_timeout[] = "1h";
/* The command of a sample ExecEnv, which never runs. */
static const char *const sample_argv[] = {"sbx-conversation", NULL};

/* Why the command has a sandbox of its own, if it has. */
static sbx_error *not_kept;

static uint64_t digest_file(uint64_t digest, const char *path)
{
	FILE *file = fopen(path, "re");
	AUTO_TEXT *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0)
		digest = conversation_digest(digest, line);
	if (!file || !feof(file))
		cli_fail(SBX_ESYSTEM, "cannot read %s: %s", path, strerror(errno));
	fclose(file);
	return digest;
}

/* The helper's arguments hold the rules as they are on this host, but not those for variables. */
static char *name_sandbox(const char *id, const json_t *sample)
{
	AUTO_TEXT *start = conversation_name(id);
	AUTO_TEXT *plan = cli_need(json_dumps(json_object_get(sample, "argv"), 0));
	struct stat st = {0};

	/* A workspace that was made anew is another folder to the kernel. */
	stat(text_member(sample, "cwd", ""), &st);
	AUTO_TEXT *folder = text_format("%ju", (uintmax_t)st.st_ino);
	uint64_t digest = conversation_digest(conversation_digest(DIGEST_START, plan), folder);

	for (const struct cli_option *option = cli.options; option->name; option++) {
		if (!option->describes_policy)
			continue;
		digest = conversation_digest(digest, option->name);
		digest = conversation_digest(digest, option->argument);
		if (cli_is(option, "policy"))
			digest = digest_file(digest, option->argument);
	}
	return text_format("%s-%016" PRIx64, start, digest);
}

/* Gives false, and keeps the reason, if the call has failed. */
static bool succeeds(int rc)
{
	sbx_error_free(not_kept);
	not_kept = rc < 0 ? cli.error : NULL;
	cli.error = NULL;
	return rc == 0;
}

static sbx_sandbox *start(const char *id, const char *name, sbx_policy *policy)
{
	sbx_sandbox *sandbox = NULL;

	/* First, since the old sandbox may hold a port. */
	if (conversation_stop(id, name))
		fputs("sbx: the policy has changed, so what ran in the background was stopped\n",
		      stderr);
	sbx_manager *manager = cli_manager_of(policy);
	const int rc = sbx_sandbox_start(manager, name, &sandbox, &cli.error);

	sbx_manager_free(manager);
	/* Another command may have been starting one meanwhile, under this policy or the last. */
	if (succeeds(rc))
		conversation_stop(id, name);
	else if (sbx_sandbox_open(name, &sandbox, NULL) == 0)
		succeeds(0);
	return sandbox;
}

/* NULL if none can be kept. */
static sbx_sandbox *open_or_start(sbx_policy *policy, const sbx_exec_env *sample)
{
	const char *id = cli_find("conversation")->argument;
	sbx_sandbox *sandbox = NULL;
	sbx_backend usual;
	char *text = NULL;

	CALL(sbx_exec_env_json, sample, &text);
	json_auto_t *json = cli_need(json_loads(text, 0, NULL));
	AUTO_TEXT *name = name_sandbox(id, json);

	sbx_string_free(text);
	if (sbx_sandbox_open(name, &sandbox, NULL) == 0)
		return sandbox;
	if (!json_integer_value(json_object_get(json, "idle_timeout_ms")))
		CALL(sbx_policy_set, policy, "limits.idle_timeout", default_idle_timeout);
	/* The commands' risk may call for another back end than the policy alone does. */
	if (sbx_select(cli.manager, NULL, &usual, NULL) < 0 ||
	    usual != sbx_exec_env_backend(sample))
		CALL(sbx_policy_set, policy, "backend",
		     sbx_backend_name(sbx_exec_env_backend(sample)));
	return start(id, name, policy);
}

/* Sets or unsets each variable of from that to lacks, or has with another value. */
static void change_variables(sbx_spec *spec, const char *const *from, const char *const *to,
			     bool set)
{
	for (; *from; from++) {
		const size_t length = strcspn(*from, "=");
		const char *const *same = to;

		while (*same && strcmp(*same, *from) != 0)
			same++;
		AUTO_TEXT *name = *same ? NULL : text_format("%.*s", (int)length, *from);
		if (name)
			CALL(sbx_spec_set_env, spec, name, set ? *from + length + 1 : NULL);
	}
}

/* A sandbox has the variables of the command that started it, and the agent's may have changed. */
static void take_variables(sbx_spec *spec, const sbx_spec *sample_spec, const sbx_exec_env *sample)
{
	sbx_exec_env *inside = NULL;

	CALL(sbx_sandbox_transform, cli.sandbox, sample_spec, &inside);
	const char *const *then = sbx_exec_env_command_env(inside);
	const char *const *now = sbx_exec_env_command_env(sample);

	change_variables(spec, then, now, false);
	change_variables(spec, now, then, true);
	sbx_exec_env_free(inside);
}

void conversation_join(sbx_spec *spec)
{
	sbx_policy *policy = cli_new_policy();
	sbx_exec_env *sample = NULL;
	sbx_spec *sample_spec = NULL;

	if (cli_find("ask") || cli_find("approver") || cli_find("dry-run"))
		cli_fail(SBX_EINVAL,
			 "--conversation goes with none of --ask, --approver and --dry-run");
	/* The name and the sandbox must come from one reading of the policy. */
	sbx_manager_free(cli.manager);
	cli.manager = cli_manager_of(policy);
	CALL(sbx_spec_new, sample_argv, &sample_spec);
	if (cli_find("risk"))
		CALL(sbx_spec_set_risk, sample_spec, sbx_spec_risk(spec));
	CALL(sbx_transform, cli.manager, sample_spec, &sample);
	cli.sandbox = open_or_start(policy, sample);
	if (cli.sandbox)
		take_variables(spec, sample_spec, sample);
	directory_prepare(spec, sample);
	sbx_exec_env_free(sample);
	sbx_spec_free(sample_spec);
	sbx_policy_free(policy);
}

void conversation_conclude(const sbx_result *result)
{
	if (not_kept && sbx_result_leftovers_killed(result))
		cli_say(stderr, "sbx: warning: no sandbox can be kept between commands here: %s",
			sbx_error_message(not_kept));
	sbx_error_free(not_kept);
	directory_save(result);
}
