/* docker_spell(): the engine's line that creates the container. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/docker/container.h"
#include "backend/docker/container_init.h"
#include "util/env.h"
#include "util/json.h"

static bool add_isolation(const struct sandbox_plan *plan, struct strv *argv)
{
	/* A rootless engine maps the caller to root. */
	bool as_root = plan->rootless;

	if (!strv_add_all(argv, WORDS(plan->helper ? "--init=false" : "--init", "--read-only",
				      "--cap-drop=ALL", "--ipc=private",
				      "--security-opt=no-new-privileges", "--log-driver=none",
				      "--userns=host", "--no-healthcheck", "--entrypoint=")) ||
	    !strv_addf(argv, "--security-opt=seccomp=/dev/fd/%d", DOCKER_PROFILE_FD) ||
	    !strv_addf(argv, "--user=%u:%u", as_root ? 0 : geteuid(), as_root ? 0 : getegid()) ||
	    (!plan->network && !strv_add(argv, "--network=none")) ||
	    (plan->hostname && !strv_addf(argv, "--hostname=%s", plan->hostname)))
		return false;
	/* Its configuration files can change each of these defaults. */
	return !plan->podman ||
	       (strv_add_all(argv, WORDS("--pid=private", "--uts=private", "--env-host=false",
					 "--http-proxy=false", "--read-only-tmpfs=false",
					 "--image-volume=ignore", "--systemd=false")) &&
		(!plan->network || strv_add(argv, "--network=private")));
}

/* Podman would ask for its own large defaults, and fail where the caller may not have them. */
static bool keep_limit(const char *name, int resource, rlim_t most, struct strv *argv)
{
	struct rlimit own;

	return getrlimit(resource, &own) == 0 &&
	       strv_addf(argv, "--ulimit=%s=%" PRIu64, name,
			 (uint64_t)(own.rlim_max < most ? own.rlim_max : most));
}

static bool add_limits(const struct sandbox_plan *plan, struct strv *argv)
{
	enum {
		USUAL_PID_MAX = 1 << 15,
		USUAL_NR_OPEN = 1 << 20
	};
	int64_t seconds = (plan->cpu_time_ms + 999) / 1000;

	if (plan->podman &&
	    !(keep_limit("nproc", RLIMIT_NPROC, USUAL_PID_MAX, argv) &&
	      (plan->open_files || keep_limit("nofile", RLIMIT_NOFILE, USUAL_NR_OPEN, argv))))
		return false;
	/* Our init reads core_pattern. Without it, this limit keeps a dump from a piped handler. */
	if (!plan->helper && !keep_limit("core", RLIMIT_CORE, 1, argv))
		return false;
	/* One more process for the init, and a second's grace so that SIGXCPU comes first. */
	return (!plan->memory || (strv_addf(argv, "--memory=%" PRId64, plan->memory) &&
				  strv_addf(argv, "--memory-swap=%" PRId64, plan->memory))) &&
	       (!plan->millicpus || strv_addf(argv, "--cpus=%" PRId64 ".%03" PRId64,
					      plan->millicpus / 1000, plan->millicpus % 1000)) &&
	       (!plan->processes ||
		strv_addf(argv, "--pids-limit=%" PRId64, plan->processes + 1)) &&
	       (!seconds ||
		strv_addf(argv, "--ulimit=cpu=%" PRId64 ":%" PRId64, seconds, seconds + 1)) &&
	       (!plan->file_size || strv_addf(argv, "--ulimit=fsize=%" PRId64, plan->file_size)) &&
	       (!plan->open_files || strv_addf(argv, "--ulimit=nofile=%" PRId64, plan->open_files));
}

/* The value of --mount is a CSV record, in which only a whole field can be quoted. */
static void add_field(struct buf *record, const char *key, const char *value)
{
	buf_addf(record, ",\"%s=", key);
	for (; *value; value++)
		buf_add(record, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
	buf_addf(record, "\"");
}

static bool add_bind(const char *source, const char *target, bool writable, struct strv *argv)
{
	struct buf record = {0};
	bool ok;

	buf_addf(&record, "--mount=type=bind");
	add_field(&record, "src", source);
	add_field(&record, "dst", target);
	if (!writable)
		buf_addf(&record, ",readonly");
	ok = !record.failed && strv_add(argv, record.data);
	buf_clear(&record);
	return ok;
}

static int add_mounts(const struct sandbox_plan *plan, const struct docker_layout *layout,
		      const char *masks, struct strv *argv, sbx_error **err)
{
	bool needs_tmp = plan->access.private_tmp, ok = true;

	for (size_t i = 0; ok && i < layout->count; i++) {
		const struct docker_mount *mount = &layout->mounts[i];
		char mask[PATH_MAX];

		/* A CSV reader drops the first of these, and would mount another path. */
		if (strstr(mount->source, "\r\n") || strstr(mount->target, "\r\n"))
			return error_set(err, SBX_EUNSUPPORTED,
					 "fail-closed: docker cannot be given the path %s",
					 mount->source);
		snprintf(mask, sizeof(mask), "%s/%zu", masks, i);
		ok = add_bind(mount->access == DOCKER_MASKED ? mask : mount->source, mount->target,
			      mount->access == DOCKER_WRITABLE, argv);
		needs_tmp &= strcmp(mount->target, "/tmp") != 0;
	}
	if (ok && plan->helper)
		ok = add_bind(plan->helper, CONTAINER_INIT_PATH, false, argv);
	if (ok && needs_tmp)
		ok = strv_add(argv, "--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777");
	return ok && strv_addf(argv, "--workdir=%s", layout->cwd) ? 0 : error_nomem(err);
}

/* An engine passes everything as JSON, and silently replaces what is not UTF-8. */
static bool survives(const char *text)
{
	json_t *string = json_string(text);

	json_decref(string);
	return string != NULL;
}

/*
 * No variable of the command's may be one of the engine's own, so they go in a file. What a line
 * cannot hold goes under another name, and script gets the shell's words to restore it.
 */
static int add_variable(const char *entry, struct docker_line *line, struct buf *script,
			sbx_error **err)
{
	enum {
		LONGEST_LINE = 60000
	};
	static const char letters[] =
		"0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	bool fits = !strpbrk(entry, "\r\n") && strlen(entry) < LONGEST_LINE;
	size_t name = strcspn(entry, "="), number = line->env.count;
	bool starts_well = strchr(letters + (fits ? 0 : 10), entry[0]);

	if (!survives(entry) || !starts_well ||
	    (!fits && strncmp(entry, PLAN_ENV_PREFIX, strlen(PLAN_ENV_PREFIX)) == 0) ||
	    (fits ? strcspn(entry, " \t") : strspn(entry, letters)) < name)
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: docker cannot be given the variable %.*s", (int)name,
				 entry);
	if (fits) {
		buf_addf(&line->variables, "%s\n", entry);
		return 0;
	}
	buf_addf(script, "export \"$%s%zu\"; unset %s%zu; ", PLAN_ENV_PREFIX, number,
		 PLAN_ENV_PREFIX, number);
	if (!strv_addf(&line->env, PLAN_ENV_PREFIX "%zu=%s", number, entry) ||
	    !strv_addf(&line->argv, "--env=" PLAN_ENV_PREFIX "%zu", number))
		return error_nomem(err);
	return 0;
}

static int add_variables(const struct sandbox_plan *plan, const struct command_plan *command,
			 struct docker_line *line, struct buf *script, sbx_error **err)
{
	static const char *const proxies[] = {
		"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "FTP_PROXY", "ftp_proxy",
		"ALL_PROXY",  "all_proxy",  "NO_PROXY",	   "no_proxy",	  NULL};
	int rc = 0;

	/* Docker adds these from its configuration, unless they are named. A bare name unsets. */
	for (const char *const *name = proxies; !plan->podman && *name; name++) {
		env_unset(&line->env, *name);
		if (!env_get(strv_items(&command->env), *name) &&
		    !strv_addf(&line->argv, "--env=%s", *name))
			return error_nomem(err);
	}
	for (size_t i = 0; rc == 0 && i < command->env.count; i++)
		rc = add_variable(command->env.items[i], line, script, err);
	if (rc == 0 && (line->variables.failed ||
			!strv_addf(&line->argv, "--env-file=/dev/fd/%d", DOCKER_VARIABLES_FD)))
		rc = error_nomem(err);
	return rc;
}

static bool add_command(const struct sandbox_plan *plan, const struct command_plan *command,
			struct buf *script, struct strv *argv)
{
	if (script->length)
		buf_addf(script, "exec \"$@\"");
	return !script->failed && strv_add_all(argv, WORDS("--", plan->image)) &&
	       (!plan->helper ||
		(strv_add(argv, CONTAINER_INIT_PATH) &&
		 fields_encode(sandbox_plan_fields,
			       &(struct sandbox_plan){
				       .setting[KEY_LINGER] = plan->setting[KEY_LINGER],
				       .setting[KEY_KILL_DELAY] = plan->setting[KEY_KILL_DELAY]},
			       argv) &&
		 strv_add(argv, "--"))) &&
	       (!script->length ||
		strv_add_all(argv, WORDS("/bin/sh", "-c", script->data, "sbx"))) &&
	       strv_add_all(argv, strv_items(&command->arg));
}

int docker_spell(const struct sandbox_plan *plan, const struct command_plan *command,
		 const struct docker_layout *layout, const struct docker_launch *launch,
		 struct docker_line *line, sbx_error **err)
{
	struct strv *argv = &line->argv;
	struct buf script = {0};
	int rc;

	*line = (struct docker_line){0};
	if (!strv_add_all(&line->env, strv_items(&plan->engine_env)) ||
	    !strv_add_all(argv, WORDS(plan->engine, "create", "--interactive",
				      plan->pull ? "--pull=missing" : "--pull=never")) ||
	    !strv_addf(argv, "--name=%s", launch->name) ||
	    !strv_addf(argv, "--label=libsbx=%s", plan->version) ||
	    (launch->terminal && !strv_add(argv, "--tty")) || !add_isolation(plan, argv) ||
	    !add_limits(plan, argv))
		return error_nomem(err);
	rc = add_mounts(plan, layout, launch->masks, argv, err);
	if (rc == 0)
		rc = add_variables(plan, command, line, &script, err);
	if (rc == 0 && !add_command(plan, command, &script, argv))
		rc = error_nomem(err);
	buf_clear(&script);
	for (size_t i = 1; rc == 0 && i < argv->count; i++)
		if (!survives(argv->items[i]))
			rc = error_set(
				err, SBX_EUNSUPPORTED,
				"fail-closed: docker takes only UTF-8, and this is not: %.200s",
				argv->items[i]);
	return rc;
}

void docker_line_clear(struct docker_line *line)
{
	strv_clear(&line->argv);
	strv_clear(&line->env);
	buf_clear(&line->variables);
}
