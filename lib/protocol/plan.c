#include "protocol/plan.h"

#include <string.h>

#define ACCESS_FIELD(member, type)                                                                 \
	{                                                                                          \
#member, FIELD_##type, offsetof(struct sandbox_plan, access.member)                \
	}

const char *const guarantee_names[] = {
	"write",
	"metadata",
	"protect",
	"read",
	"network",
	"sockets",
	"process",
	"cleanup",
	"mounts",
	"commands",
	"limits.memory",
	"limits.cpus",
	"limits.cpu_time",
	"limits.file_size",
	"limits.processes",
	"limits.open_files",
	"limits",
	NULL,
};

const struct field sandbox_plan_fields[] = {
	FIELD(sandbox_plan, version, TEXT),
	FIELD(sandbox_plan, backend, NUMBER),
	FIELD(sandbox_plan, is_probe, NUMBER),
	FIELD(sandbox_plan, resident, NUMBER),
	FIELD(sandbox_plan, debug, NUMBER),
	FIELD(sandbox_plan, audit, TEXT),
	ACCESS_FIELD(workspace, TEXT),
	ACCESS_FIELD(home, TEXT),
	ACCESS_FIELD(account_home, TEXT),
	ACCESS_FIELD(place, LIST),
	ACCESS_FIELD(policy_file, TEXT),
	ACCESS_FIELD(rule, LIST),
	ACCESS_FIELD(mount, LIST),
	ACCESS_FIELD(tmpfs, LIST),
	ACCESS_FIELD(device, LIST),
	ACCESS_FIELD(hermetic, NUMBER),
	ACCESS_FIELD(native_mounts, NUMBER),
	ACCESS_FIELD(private_tmp, NUMBER),
	ACCESS_FIELD(tmp_name, TEXT),
	ACCESS_FIELD(holds_times, NUMBER),
	ACCESS_FIELD(state, TEXT),
	ACCESS_FIELD(cache, TEXT),
	ACCESS_FIELD(secrets, NUMBER),
	ACCESS_FIELD(secrets_line, NUMBER),
	ACCESS_FIELD(git, NUMBER),
	ACCESS_FIELD(git_stated, NUMBER),
	ACCESS_FIELD(autorun, NUMBER),
	ACCESS_FIELD(copy_links, NUMBER),
	ACCESS_FIELD(by_name, NUMBER),
	ACCESS_FIELD(traits, NUMBER),
	ACCESS_FIELD(namespaces, NUMBER),
	ACCESS_FIELD(landlock_abi, NUMBER),
	ACCESS_FIELD(broker, NUMBER),
	ACCESS_FIELD(observe, NUMBER),
	ACCESS_FIELD(waived, NUMBER),
	ACCESS_FIELD(unenforced, NUMBER),
	FIELD(sandbox_plan, tmpdir, TEXT),
	FIELD(sandbox_plan, mirror, LIST),
	FIELD(sandbox_plan, network, NUMBER),
	FIELD(sandbox_plan, loopback, NUMBER),
	FIELD(sandbox_plan, hosts, LIST),
	FIELD(sandbox_plan, proxy, TEXT),
	FIELD(sandbox_plan, proxy_port, NUMBER),
	FIELD(sandbox_plan, upstream, LIST),
	FIELD(sandbox_plan, hostname, TEXT),
	FIELD(sandbox_plan, uid, NUMBER),
	FIELD(sandbox_plan, gid, NUMBER),
	FIELD(sandbox_plan, helper, TEXT),
	FIELD(sandbox_plan, engine, TEXT),
	FIELD(sandbox_plan, engine_env, LIST),
	FIELD(sandbox_plan, podman, NUMBER),
	FIELD(sandbox_plan, rootless, NUMBER),
	FIELD(sandbox_plan, image, TEXT),
	FIELD(sandbox_plan, pull, NUMBER),
	FIELD(sandbox_plan, inside, TEXT),
	FIELD(sandbox_plan, max_timeout_ms, NUMBER),
	FIELD(sandbox_plan, kill_delay_ms, NUMBER),
	FIELD(sandbox_plan, linger_ms, NUMBER),
	FIELD(sandbox_plan, output, NUMBER),
	FIELD(sandbox_plan, memory, NUMBER),
	FIELD(sandbox_plan, millicpus, NUMBER),
	FIELD(sandbox_plan, cpu_time_ms, NUMBER),
	FIELD(sandbox_plan, file_size, NUMBER),
	FIELD(sandbox_plan, processes, NUMBER),
	FIELD(sandbox_plan, open_files, NUMBER),
	FIELD(sandbox_plan, tree_limits, NUMBER),
	FIELD(sandbox_plan, implied, NUMBER),
	{0},
};

const struct field command_plan_fields[] = {
	FIELD(command_plan, arg, LIST),	      FIELD(command_plan, arg0, TEXT),
	FIELD(command_plan, env, LIST),	      FIELD(command_plan, cwd, TEXT),
	FIELD(command_plan, passed, LIST),    FIELD(command_plan, timeout_ms, NUMBER),
	FIELD(command_plan, risk, TEXT),      FIELD(command_plan, justification, TEXT),
	FIELD(command_plan, grant, LIST),     FIELD(command_plan, capture, NUMBER),
	FIELD(command_plan, merge, NUMBER),   FIELD(command_plan, pty, NUMBER),
	FIELD(command_plan, inherit, NUMBER), {0},
};

int plan_decode_word(const char *word, struct sandbox_plan *plan, struct command_plan *command,
		     sbx_error **err)
{
	return fields_find(command_plan_fields, word)
		       ? fields_decode_word(command_plan_fields, word, command, err)
		       : fields_decode_word(sandbox_plan_fields, word, plan, err);
}

static bool wrap(const struct strv *variables, const char *prefix, struct strv *env)
{
	for (size_t i = 0; i < variables->count; i++)
		if (!strv_addf(env, "%s%s", prefix, variables->items[i]))
			return false;
	return true;
}

static bool unwrap(const char *const *env, const char *prefix, struct strv *variables)
{
	for (; *env; env++)
		if (strncmp(*env, prefix, strlen(prefix)) == 0 &&
		    !strv_add(variables, *env + strlen(prefix)))
			return false;
	return true;
}

bool plan_export(const struct sandbox_plan *plan, const struct command_plan *command,
		 struct strv *args, struct strv *env)
{
	struct sandbox_plan plan_words = *plan;
	struct command_plan command_words = *command;

	/* Values stay out of argv, which other users can read, and the command stays legible. */
	command_words.arg = command_words.env = (struct strv){0};
	plan_words.engine_env = plan_words.upstream = (struct strv){0};
	command_words.capture = command_words.merge = command_words.pty = command_words.inherit = 0;
	return wrap(&command->env, PLAN_ENV_PREFIX, env) &&
	       wrap(&plan->engine_env, PLAN_ENGINE_PREFIX, env) &&
	       wrap(&plan->upstream, PLAN_UPSTREAM_PREFIX, env) &&
	       fields_encode(sandbox_plan_fields, &plan_words, args) &&
	       fields_encode(command_plan_fields, &command_words, args) && strv_add(args, "--") &&
	       strv_add_all(args, strv_items(&command->arg));
}

int plan_import(const char *const *args, const char *const *env, struct sandbox_plan *plan,
		struct command_plan *command, sbx_error **err)
{
	int end = strings_find(args, "--"), rc = 0;

	if (end < 0)
		return error_set(err, SBX_EINVAL, "this program is started by libsbx; see sbx(1)");
	for (int i = 0; rc == 0 && i < end; i++)
		rc = plan_decode_word(args[i], plan, command, err);
	if (rc == 0 && !(unwrap(env, PLAN_ENV_PREFIX, &command->env) &&
			 unwrap(env, PLAN_ENGINE_PREFIX, &plan->engine_env) &&
			 unwrap(env, PLAN_UPSTREAM_PREFIX, &plan->upstream) &&
			 strv_add_all(&command->arg, args + end + 1)))
		rc = error_nomem(err);
	return rc;
}

void plan_clear(struct sandbox_plan *plan)
{
	fields_clear(sandbox_plan_fields, plan);
}

void command_plan_clear(struct command_plan *command)
{
	fields_clear(command_plan_fields, command);
}
