#include "protocol/plan.h"

#include <string.h>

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

const struct field plan_fields[] = {
	FIELD(plan, version, TEXT),
	FIELD(plan, backend, NUMBER),
	FIELD(plan, is_probe, NUMBER),
	FIELD(plan, arg, LIST),
	FIELD(plan, arg0, TEXT),
	FIELD(plan, env, LIST),
	FIELD(plan, cwd, TEXT),
	FIELD(plan, passed, LIST),
	FIELD(plan, by_name, NUMBER),
	FIELD(plan, workspace, TEXT),
	FIELD(plan, home, TEXT),
	FIELD(plan, account_home, TEXT),
	FIELD(plan, place, LIST),
	FIELD(plan, tmp_name, TEXT),
	FIELD(plan, tmpdir, TEXT),
	FIELD(plan, state, TEXT),
	FIELD(plan, cache, TEXT),
	FIELD(plan, mirror, LIST),
	FIELD(plan, holds_times, NUMBER),
	FIELD(plan, secrets, NUMBER),
	FIELD(plan, secrets_line, NUMBER),
	FIELD(plan, policy_file, TEXT),
	FIELD(plan, rule, LIST),
	FIELD(plan, git, NUMBER),
	FIELD(plan, git_stated, NUMBER),
	FIELD(plan, autorun, NUMBER),
	FIELD(plan, copy_links, NUMBER),
	FIELD(plan, network, NUMBER),
	FIELD(plan, loopback, NUMBER),
	FIELD(plan, hostname, TEXT),
	FIELD(plan, waived, NUMBER),
	FIELD(plan, unenforced, NUMBER),
	FIELD(plan, audit, TEXT),
	FIELD(plan, risk, TEXT),
	FIELD(plan, justification, TEXT),
	FIELD(plan, grant, LIST),
	FIELD(plan, observe, NUMBER),
	FIELD(plan, namespaces, NUMBER),
	FIELD(plan, landlock_abi, NUMBER),
	FIELD(plan, timeout_ms, NUMBER),
	FIELD(plan, kill_delay_ms, NUMBER),
	FIELD(plan, linger_ms, NUMBER),
	FIELD(plan, output, NUMBER),
	FIELD(plan, memory, NUMBER),
	FIELD(plan, millicpus, NUMBER),
	FIELD(plan, cpu_time_ms, NUMBER),
	FIELD(plan, file_size, NUMBER),
	FIELD(plan, processes, NUMBER),
	FIELD(plan, open_files, NUMBER),
	FIELD(plan, tree_limits, NUMBER),
	FIELD(plan, implied, NUMBER),
	FIELD(plan, capture, NUMBER),
	FIELD(plan, merge, NUMBER),
	FIELD(plan, pty, NUMBER),
	FIELD(plan, inherit, NUMBER),
	FIELD(plan, helper, TEXT),
	FIELD(plan, mount, LIST),
	FIELD(plan, private_tmp, NUMBER),
	FIELD(plan, engine, TEXT),
	FIELD(plan, engine_env, LIST),
	FIELD(plan, podman, NUMBER),
	FIELD(plan, rootless, NUMBER),
	FIELD(plan, image, TEXT),
	FIELD(plan, pull, NUMBER),
	FIELD(plan, inside, TEXT),
	FIELD(plan, broker, NUMBER),
	FIELD(plan, hosts, LIST),
	FIELD(plan, proxy, TEXT),
	FIELD(plan, proxy_port, NUMBER),
	FIELD(plan, upstream, LIST),
	FIELD(plan, tmpfs, LIST),
	FIELD(plan, device, LIST),
	FIELD(plan, hermetic, NUMBER),
	FIELD(plan, native_mounts, NUMBER),
	FIELD(plan, uid, NUMBER),
	FIELD(plan, gid, NUMBER),
	FIELD(plan, debug, NUMBER),
	FIELD(plan, resident, NUMBER),
	{0},
};

const struct field plan_run_fields[] = {
	FIELD(plan, env, LIST),		  FIELD(plan, arg, LIST),
	FIELD(plan, arg0, TEXT),	  FIELD(plan, cwd, TEXT),
	FIELD(plan, timeout_ms, NUMBER),  FIELD(plan, capture, NUMBER),
	FIELD(plan, merge, NUMBER),	  FIELD(plan, risk, TEXT),
	FIELD(plan, justification, TEXT), {0},
};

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

bool plan_export(const struct plan *plan, struct strv *args, struct strv *env)
{
	struct plan words = *plan;

	/* Values stay out of argv, which other users can read, and the command stays legible. */
	words.arg = words.env = words.engine_env = words.upstream = (struct strv){0};
	words.capture = words.merge = words.pty = words.inherit = 0;
	return wrap(&plan->env, PLAN_ENV_PREFIX, env) &&
	       wrap(&plan->engine_env, PLAN_ENGINE_PREFIX, env) &&
	       wrap(&plan->upstream, PLAN_UPSTREAM_PREFIX, env) &&
	       fields_encode(plan_fields, &words, args) && strv_add(args, "--") &&
	       strv_add_all(args, strv_items(&plan->arg));
}

int plan_import(const char *const *args, const char *const *env, struct plan *plan, sbx_error **err)
{
	int end = strings_find(args, "--"), rc = 0;

	if (end < 0)
		return error_set(err, SBX_EINVAL, "this program is started by libsbx; see sbx(1)");
	for (int i = 0; rc == 0 && i < end; i++)
		rc = fields_decode(plan_fields, (const char *const[]){args[i], NULL}, plan, err);
	if (rc == 0 && !(unwrap(env, PLAN_ENV_PREFIX, &plan->env) &&
			 unwrap(env, PLAN_ENGINE_PREFIX, &plan->engine_env) &&
			 unwrap(env, PLAN_UPSTREAM_PREFIX, &plan->upstream) &&
			 strv_add_all(&plan->arg, args + end + 1)))
		rc = error_nomem(err);
	return rc;
}

void plan_clear(struct plan *plan)
{
	fields_clear(plan_fields, plan);
}
