/* docker_spell(): the engine's line that creates the container. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/docker/container.h"
#include "backend/docker/link.h"
#include "util/json.h"

enum {
	USUAL_PID_MAX = 1 << 15,
	USUAL_NR_OPEN = 1 << 20,
	LONGEST_LINE = 60000 /* in a file of variables */
};

static bool add_isolation(const struct sandbox_plan *plan, bool own_init, struct strv *argv)
{
	const struct docker_settings settings = docker_settings(plan);
	const bool as_root = settings.rootless; /* such an engine maps the caller to root */

	if (!strv_add_all(argv, WORDS(own_init ? "--init=false" : "--init", "--read-only",
				      "--cap-drop=ALL", "--ipc=private",
				      "--security-opt=no-new-privileges", "--log-driver=none",
				      "--userns=host", "--no-healthcheck", "--entrypoint=")) ||
	    !strv_addf(argv, "--security-opt=seccomp=/dev/fd/%d", DOCKER_PROFILE_FD) ||
	    !strv_addf(argv, "--user=%u:%u", as_root ? 0 : geteuid(), as_root ? 0 : getegid()) ||
	    (!plan->network && !strv_add(argv, "--network=none")) ||
	    (plan->hostname && !strv_addf(argv, "--hostname=%s", plan->hostname)))
		return false;
	/* Podman's configuration files can change each of these defaults. */
	return !settings.podman ||
	       strv_add_all(argv, WORDS("--pid=private", "--uts=private", "--env-host=false",
					"--http-proxy=false", "--read-only-tmpfs=false",
					"--image-volume=ignore", "--systemd=false",
					plan->network ? "--network=private" : NULL));
}

/* Podman would ask for its own large defaults, and fail where the caller may not have them. */
static bool keep_limit(const char *name, int resource, rlim_t most, struct strv *argv)
{
	struct rlimit own;

	return getrlimit(resource, &own) == 0 &&
	       strv_addf(argv, "--ulimit=%s=%" PRIu64, name,
			 (uint64_t)(own.rlim_max < most ? own.rlim_max : most));
}

static bool add_limits(const struct sandbox_plan *plan, bool own_init, struct strv *argv)
{
	int64_t seconds = (plan->cpu_time_ms + 999) / 1000;
	/* Init, and in a live sandbox the spawner and one reaper. */
	const int own_processes = plan_is_live(plan) ? 3 : 1;

	if (docker_settings(plan).podman &&
	    !(keep_limit("nproc", RLIMIT_NPROC, USUAL_PID_MAX, argv) &&
	      (plan->open_files || keep_limit("nofile", RLIMIT_NOFILE, USUAL_NR_OPEN, argv))))
		return false;
	/* Only our init reads core_pattern. A limit of 1 keeps a dump from a piped handler. */
	if (!own_init && !keep_limit("core", RLIMIT_CORE, 1, argv))
		return false;
	/* A second's grace, so that SIGXCPU comes first. */
	return (!plan->memory || (strv_addf(argv, "--memory=%" PRId64, plan->memory) &&
				  strv_addf(argv, "--memory-swap=%" PRId64, plan->memory))) &&
	       (!plan->millicpus || strv_addf(argv, "--cpus=%" PRId64 ".%03" PRId64,
					      plan->millicpus / 1000, plan->millicpus % 1000)) &&
	       (!plan->processes ||
		strv_addf(argv, "--pids-limit=%" PRId64, plan->processes + own_processes)) &&
	       (!seconds ||
		strv_addf(argv, "--ulimit=cpu=%" PRId64 ":%" PRId64, seconds, seconds + 1)) &&
	       (!plan->file_size || strv_addf(argv, "--ulimit=fsize=%" PRId64, plan->file_size)) &&
	       (!plan->open_files || strv_addf(argv, "--ulimit=nofile=%" PRId64, plan->open_files));
}

/* The value of --mount is a line of CSV, in which only a whole field can be quoted. */
static void add_field(struct buf *text, const char *key, const char *value)
{
	buf_addf(text, ",\"%s=", key);
	for (; *value; value++)
		buf_add(text, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
	buf_addf(text, "\"");
}

static bool add_bind(const char *source, const char *target, bool writable, struct strv *argv)
{
	AUTO_BUF text = {0};

	buf_addf(&text, "--mount=type=bind");
	add_field(&text, "src", source);
	add_field(&text, "dst", target);
	if (!writable)
		buf_addf(&text, ",readonly");
	return !text.failed && strv_add(argv, text.data);
}

static int add_mounts(const struct sandbox_plan *plan, const struct docker_layout *layout,
		      const struct docker_launch *launch, struct strv *argv, sbx_error **err)
{
	bool needs_tmp = plan->access.private_tmp;
	char link[PATH_MAX];

	for (size_t i = 0; i < layout->count; i++) {
		const struct docker_mount *mount = &layout->mounts[i];
		char mask[PATH_MAX];

		/* A CSV reader drops the carriage return, and would mount another path. */
		if (strstr(mount->source, "\r\n") || strstr(mount->target, "\r\n"))
			return error_set(err, SBX_EUNSUPPORTED,
					 "fail-closed: docker cannot be given the path %s",
					 mount->source);
		snprintf(mask, sizeof(mask), "%s/%zu", launch->masks, i);
		if (!add_bind(mount->access == DOCKER_MASKED ? mask : mount->source, mount->target,
			      mount->access == DOCKER_WRITABLE, argv))
			return error_nomem(err);
		needs_tmp &= strcmp(mount->target, "/tmp") != 0;
	}
	snprintf(link, sizeof(link), "%s/" DOCKER_LINK_NAME, launch->masks);
	if ((launch->helper && !add_bind(launch->helper, DOCKER_INIT, false, argv)) ||
	    (launch->token && !add_bind(link, DOCKER_LINK, false, argv)) ||
	    (needs_tmp && !strv_add(argv, "--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777")) ||
	    !strv_addf(argv, "--workdir=%s", layout->cwd))
		return error_nomem(err);
	return 0;
}

/*
 * No variable of the command's may be one of the engine's own, so they go in a file. What a line
 * cannot hold goes under another name, and script gets the shell's words to restore it.
 */
static int add_variable(const char *entry, struct docker_line *line, struct buf *script,
			sbx_error **err)
{
	static const char letters[] =
		"0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	bool fits = !strpbrk(entry, "\r\n") && strlen(entry) < LONGEST_LINE;
	size_t name = strcspn(entry, "="), number = line->env.count;
	bool starts_well = strchr(letters + (fits ? 0 : 10), entry[0]);

	if (!json_is_utf8(entry, strlen(entry)) || !starts_well ||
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
	const char *const *proxies =
		WORDS("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "FTP_PROXY",
		      "ftp_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy");

	/* Docker adds these from its configuration, unless they are named. A name alone unsets. */
	for (; !docker_settings(plan).podman && *proxies; proxies++) {
		env_unset(&line->env, *proxies);
		if (!env_get(strv_items(&command->env), *proxies) &&
		    !strv_addf(&line->argv, "--env=%s", *proxies))
			return error_nomem(err);
	}
	for (size_t i = 0; i < command->env.count; i++)
		TRY(add_variable(command->env.items[i], line, script, err));
	if (script->length)
		buf_addf(script, "exec \"$@\"");
	if (script->failed || line->variables.failed ||
	    !strv_addf(&line->argv, "--env-file=/dev/fd/%d", DOCKER_VARIABLES_FD))
		return error_nomem(err);
	return 0;
}

static bool add_init(const struct sandbox_plan *plan, struct strv *argv)
{
	const struct sandbox_plan part = {.lifetime = plan_is_live(plan) ? plan->lifetime : 0,
					  .ports = plan->ports,
					  .setting[KEY_LINGER] = plan->setting[KEY_LINGER],
					  .setting[KEY_KILL_DELAY] = plan->setting[KEY_KILL_DELAY]};

	return strv_add(argv, DOCKER_INIT) && fields_encode(sandbox_plan_fields, &part, argv) &&
	       strv_add(argv, "--");
}

int docker_spell(const struct sandbox_plan *plan, const struct command_plan *command,
		 const struct docker_layout *layout, const struct docker_launch *launch,
		 struct docker_line *line, sbx_error **err)
{
	const struct docker_settings settings = docker_settings(plan);
	struct strv *argv = &line->argv;
	AUTO_BUF script = {0};

	if (!strv_add_all(&line->env, strv_items(&plan->backend_env)) ||
	    !strv_add_all(argv, WORDS(settings.engine, "create", "--interactive",
				      settings.pull ? "--pull=missing" : "--pull=never")) ||
	    !strv_addf(argv, "--name=%s", launch->name) ||
	    !strv_addf(argv, "--label=libsbx=%s", plan->version) ||
	    (launch->terminal && !strv_add(argv, "--tty")) ||
	    !add_isolation(plan, launch->helper, argv) || !add_limits(plan, launch->helper, argv))
		return error_nomem(err);
	TRY(add_mounts(plan, layout, launch, argv, err));
	if (launch->token)
		buf_addf(&line->variables, DOCKER_TOKEN "=%s\n", launch->token);
	/* Each command of a live sandbox brings its own. */
	TRY(add_variables(plan, plan_is_live(plan) ? &(struct command_plan){0} : command, line,
			  &script, err));
	if (!strv_add_all(argv, WORDS("--", settings.image)) ||
	    (launch->helper && !add_init(plan, argv)) ||
	    (script.length && !strv_add_all(argv, WORDS("/bin/sh", "-c", script.data, "sbx"))) ||
	    !strv_add_all(argv, strv_items(&command->arg)))
		return error_nomem(err);
	/* An engine passes everything as JSON, and silently replaces what is not UTF-8. */
	for (size_t i = 1; i < argv->count; i++)
		if (!json_is_utf8(argv->items[i], strlen(argv->items[i])))
			return error_set(
				err, SBX_EUNSUPPORTED,
				"fail-closed: docker takes only UTF-8, and this is not: %.200s",
				argv->items[i]);
	return 0;
}

void docker_line_clear(struct docker_line *line)
{
	strv_clear(&line->argv);
	strv_clear(&line->env);
	buf_clear(&line->variables);
}
