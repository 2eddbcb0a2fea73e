#include "protocol/plan.h"

#include "util/ascii.h"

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
#define MEMBER(type, name) FIELD_AT(#name, sandbox_plan, name),
#include "protocol/sandbox_plan.def"
#undef MEMBER
#define MEMBER(type, name) FIELD_AT(#name, sandbox_plan, access.name),
#include "access/plan.def"
#undef MEMBER
#define KEY(id, name, ...) FIELD_AT("key." name, sandbox_plan, setting[KEY_##id]),
#include "protocol/keys.def"
	{0},
};

const struct field command_plan_fields[] = {
#define MEMBER(type, name) FIELD_AT(#name, command_plan, name),
#include "protocol/command_plan.def"
	{0},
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
		if (string_starts(*env, prefix) && !strv_add(variables, *env + strlen(prefix)))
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
	plan_words.backend_env = plan_words.upstream = (struct strv){0};
	command_words.capture = command_words.merge = command_words.pty = command_words.inherit = 0;
	return wrap(&command->env, PLAN_ENV_PREFIX, env) &&
	       wrap(&plan->backend_env, PLAN_BACKEND_PREFIX, env) &&
	       wrap(&plan->upstream, PLAN_UPSTREAM_PREFIX, env) &&
	       fields_encode(sandbox_plan_fields, &plan_words, args) &&
	       fields_encode(command_plan_fields, &command_words, args) && strv_add(args, "--") &&
	       strv_add_all(args, strv_items(&command->arg));
}

int plan_import(const char *const *args, const char *const *env, struct sandbox_plan *plan,
		struct command_plan *command, sbx_error **err)
{
	const int end = strings_find(args, "--");

	if (end < 0)
		return error_set(err, SBX_EINVAL, "this program is started by libsbx; see sbx(1)");
	for (int i = 0; i < end; i++)
		TRY(plan_decode_word(args[i], plan, command, err));
	const bool ok = unwrap(env, PLAN_ENV_PREFIX, &command->env) &&
			unwrap(env, PLAN_BACKEND_PREFIX, &plan->backend_env) &&
			unwrap(env, PLAN_UPSTREAM_PREFIX, &plan->upstream) &&
			strv_add_all(&command->arg, args + end + 1);
	return ok ? 0 : error_nomem(err);
}

void plan_clear(struct sandbox_plan *plan)
{
	fields_clear(sandbox_plan_fields, plan);
}

void command_plan_clear(struct command_plan *command)
{
	fields_clear(command_plan_fields, command);
}
