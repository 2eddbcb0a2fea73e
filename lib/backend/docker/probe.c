/* Finding a container engine that can be trusted, and asking what it can do. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "backend/docker/backend.h"
#include "backend/docker/container.h"
#include "policy/import/import.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resource_error.h"

enum {
	PATIENCE_MS = 5000
};

struct prober {
	const sbx_policy *policy;
	struct features *features;
	struct engine *engine;
	const char *name;
	bool podman;
	struct rule_tree tree;
	struct strv env;
	int64_t deadline;
	int resource_error;
};

#define LACKS(p, ...)                                                                              \
	(snprintf((p)->features->lack, sizeof((p)->features->lack), __VA_ARGS__), false)

bool docker_engine_env(const struct engine *engine, struct strv *env)
{
	static const char *const patterns[] = {
		"HOME=*",     "USER=*",		"LOGNAME=*",
		"DOCKER_*",   "CONTAINER_*",	"CONTAINERS_*",
		"XDG_*",      "REGISTRY_AUTH*", "DBUS_SESSION_BUS_ADDRESS=*",
		"SSL_CERT_*", "HTTP*_PROXY=*",	"http*_proxy=*",
		"NO_PROXY=*", "no_proxy=*",	NULL};
	bool ok = true;

	for (const char *const *entry = strv_items(engine->host_env); ok && *entry; entry++) {
		const char *const *pattern = patterns;

		while (*pattern && fnmatch(*pattern, *entry, 0) != 0)
			pattern++;
		ok = !*pattern || strv_add(env, *entry);
	}
	/* Runs go to the engine that was examined, even if the current context changes. */
	if (engine->endpoint[0])
		env_unset(env, "DOCKER_CONTEXT");
	return ok && env_set(env, "PATH", engine->search) &&
	       (!engine->endpoint[0] || env_set(env, "DOCKER_HOST", engine->endpoint));
}

/* Under another policy, a run may have had the workspace and /tmp to write in. */
static bool is_exposed(const struct rule_tree *tree, const char *path)
{
	const struct node *node = tree_find(tree, path);

	if (node->write_by)
		return node->writable;
	return path_within(path, "/tmp") ||
	       (tree->workspace[1] && path_within(path, tree->workspace));
}

/* Whether no command can have had a say in what the path leads to. */
static bool is_trusted(struct prober *p, const char *path)
{
	struct strv links = {0};
	const struct resolve_options options = {.links = &links};
	struct resolved found;
	bool trusted = path[0] == '/' &&
		       resource_error_save(&p->resource_error,
					   resolve("/", path, &options, &found)) == 0 &&
		       !is_exposed(&p->tree, found.path);

	for (size_t i = 0; trusted && i < links.count; i++)
		trusted = !is_exposed(&p->tree, links.items[i]);
	strv_clear(&links);
	return trusted;
}

/* The engine starts programs of its own, so it gets the same shortened PATH. */
static bool find_program(struct prober *p)
{
	const char *search = env_get(strv_items(p->engine->host_env), "PATH");
	char *kept = p->engine->search, folder[PATH_MAX];
	size_t used = 0;

	for (search = search ? search : "/usr/local/bin:/usr/bin:/bin"; *search;) {
		size_t length = strcspn(search, ":");

		snprintf(folder, sizeof(folder), "%.*s", (int)length, search);
		if (used + length + 2 <= PATH_MAX && is_trusted(p, folder))
			used += (size_t)snprintf(kept + used, PATH_MAX - used, "%s%s",
						 used ? ":" : "", folder);
		search += length + (search[length] == ':');
	}
	if (used && program_find(p->name, kept, "/", p->engine->program, &p->resource_error) &&
	    is_trusted(p, p->engine->program))
		return true;
	return LACKS(p, "there is no %s on PATH, outside the writable paths", p->name);
}

static bool check_file(struct prober *p, const char *path)
{
	return is_trusted(p, path) ||
	       LACKS(p, "a command could change %s's configuration; list %.150s under protect",
		     p->name, path);
}

/* What lies in the folder may be a link to somewhere writable, or have a grant of its own. */
static bool check_folder(struct prober *p, const char *folder)
{
	struct strv entries = {0};
	bool ok = check_file(p, folder);

	if (ok && !resource_error_unless(&p->resource_error,
					 glob_expand(folder, "*", &entries) &&
						 glob_expand(folder, "*/*", &entries)))
		ok = LACKS(p, "cannot list %.150s", folder);
	for (size_t i = 0; ok && i < entries.count; i++)
		ok = check_file(p, entries.items[i]);
	strv_clear(&entries);
	return ok;
}

/* The configuration names plug-ins and other programs, which run unconfined. */
static bool check_configuration(struct prober *p)
{
	const char *const *env = strv_items(p->engine->host_env);
	const char *stated = env_get(env, p->podman ? "XDG_CONFIG_HOME" : "DOCKER_CONFIG");
	const char *home = env_get(env, "HOME");
	char folder[PATH_MAX];

	for (const char *const *name = WORDS("CONTAINERS_CONF", "CONTAINERS_CONF_OVERRIDE",
					     "CONTAINERS_STORAGE_CONF");
	     p->podman && *name; name++)
		if (env_get(env, *name) && !check_file(p, env_get(env, *name)))
			return false;
	if (stated && *stated)
		snprintf(folder, sizeof(folder), "%s%s", stated, p->podman ? "/containers" : "");
	else if (home && *home)
		snprintf(folder, sizeof(folder), "%s/%s", home,
			 p->podman ? ".config/containers" : ".docker");
	else
		return true;
	return check_folder(p, folder);
}

static bool ask(struct prober *p, struct docker_call *call, const char *const *argv)
{
	*call = (struct docker_call){
		.argv = argv, .env = strv_items(&p->env), .deadline = p->deadline};
	if (docker_call(call) && call->output[0].length)
		return true;
	resource_error_save(&p->resource_error, call->resource_error);
	return LACKS(p, "%.250s", docker_complaint(call));
}

static bool is_remote(struct prober *p, const char *where)
{
	return LACKS(p, "the engine is remote (%.150s), and cannot see this machine's paths",
		     where);
}

/* Before the engine is asked anything, so that a remote one is never contacted. */
static bool find_endpoint(struct prober *p)
{
	const char *const argv[] = {p->engine->program, "context", "inspect",
				    "--format={{.Endpoints.docker.Host}}", NULL};
	const char *host =
		env_get(strv_items(&p->env), p->podman ? "CONTAINER_HOST" : "DOCKER_HOST");
	char *endpoint = p->engine->endpoint;
	struct docker_call call = {0};
	bool ok = true;

	if (p->podman)
		return !host || is_remote(p, "CONTAINER_HOST is set");
	if (!host || !*host) {
		ok = ask(p, &call, argv);
		host = buf_text(&call.output[0]);
	}
	snprintf(endpoint, PATH_MAX, "%.*s", (int)strcspn(host, "\n"), host);
	docker_call_clear(&call);
	return ok && (strncmp(endpoint, DOCKER_LOCAL, strlen(DOCKER_LOCAL)) == 0 ||
		      is_remote(p, endpoint));
}

static bool lists(const json_t *list, const char *pattern)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = json_string_value(json_array_get(list, i));

		if (text && fnmatch(pattern, text, 0) == 0)
			return true;
	}
	return false;
}

static bool says(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static int64_t limits_of(bool memory, bool cpus, bool processes)
{
	return (memory ? BIT(GUARANTEE_MEMORY) : 0) | (cpus ? BIT(GUARANTEE_CPUS) : 0) |
	       (processes ? BIT(GUARANTEE_PROCESSES) : 0);
}

static bool read_docker(struct prober *p, const json_t *info)
{
	const json_t *options = json_object_get(info, "SecurityOptions");
	const char *error =
		json_string_value(json_array_get(json_object_get(info, "ServerErrors"), 0));
	const char *system = json_string_value(json_object_get(info, "OSType"));

	if (error || !system || strcmp(system, "linux") != 0)
		return LACKS(p, "%.250s",
			     error ? error : "it is no Docker engine for Linux; see docker.engine");
	p->engine->cpus = json_integer_value(json_object_get(info, "NCPU"));
	p->engine->rootless = lists(options, "name=rootless*");
	p->engine->filters = lists(options, "name=seccomp*");
	p->engine->swaps = !says(info, "SwapLimit");
	p->features->cgroups = limits_of(says(info, "MemoryLimit"), says(info, "CpuCfsQuota"),
					 says(info, "PidsLimit"));
	return true;
}

static bool read_podman(struct prober *p, const json_t *info)
{
	const json_t *host = json_object_get(info, "host");
	const json_t *security = json_object_get(host, "security");
	const json_t *controllers = json_object_get(host, "cgroupControllers");
	const char *cgroups = json_string_value(json_object_get(host, "cgroupVersion"));

	if (says(host, "serviceIsRemote"))
		return is_remote(p, "a Podman service");
	p->engine->cpus = json_integer_value(json_object_get(host, "cpus"));
	p->engine->rootless = says(security, "rootless");
	p->engine->filters = says(security, "seccompEnabled");
	if (!p->engine->rootless || (cgroups && strcmp(cgroups, "v2") == 0))
		p->features->cgroups =
			limits_of(lists(controllers, "memory"), lists(controllers, "cpu"),
				  lists(controllers, "pids"));
	return true;
}

/* As a policy is read: short of memory, Jansson's own parser drops bytes or overruns its buffer. */
static json_t *parse_answer(struct prober *p, const struct buf *text)
{
	struct document doc = {.policy = p->policy};
	json_t *answer = NULL;
	int rc = document_load(&doc, text->data, text->length);

	if (rc == 0 && document_root(&doc))
		rc = import_json(&doc, &answer);
	document_clear(&doc);
	if (rc == 0)
		return answer;
	if (rc == SBX_ENOMEM)
		p->resource_error = ENOMEM;
	json_decref(answer);
	return NULL;
}

static bool examine(struct prober *p)
{
	const char *const argv[] = {p->engine->program, "info", "--format={{json .}}", NULL};
	struct docker_call call;
	bool ok = ask(p, &call, argv);
	json_t *info = ok ? parse_answer(p, &call.output[0]) : NULL;

	ok = ok && (p->podman ? read_podman(p, info) : read_docker(p, info)) &&
	     (p->engine->cpus > 0 || LACKS(p, "%s: its answer makes no sense", p->name));
	json_decref(info);
	docker_call_clear(&call);
	return ok;
}

int docker_probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err)
{
	int64_t choice = policy_number(policy, KEY_DOCKER_ENGINE);
	struct prober p = {.policy = policy,
			   .features = features,
			   .engine = &features->engine,
			   .name = key_table[KEY_DOCKER_ENGINE].choices[choice],
			   .podman = choice == ENGINE_PODMAN,
			   .deadline = clock_after(PATIENCE_MS)};
	struct sandbox_plan plan = {.access.waived = BIT(GUARANTEE_PROTECT)};
	struct strv warnings = {0};
	sbx_error *error = NULL;
	int rc = policy_compile_paths(policy, host, &plan, &warnings, &error);

	p.engine->host_env = &host->env;
	if (rc == 0 && !policy_grant_mounts(&plan, true))
		rc = error_nomem(&error);
	if (rc == 0)
		rc = tree_resolve(&plan.access, TREE_PREVIEW, &p.tree, NULL, &error);
	if (rc == 0 && find_program(&p) && check_configuration(&p) && !p.resource_error) {
		if (docker_engine_env(p.engine, &p.env))
			features->available = find_endpoint(&p) && examine(&p);
		else
			rc = error_nomem(&error);
	}
	/* What is found is remembered, which a resource error must not be. */
	rc = resource_error_report(rc, p.resource_error, "cannot examine the container engine",
				   &error);
	strv_clear(&p.env);
	tree_clear(&p.tree);
	strv_clear(&warnings);
	plan_clear(&plan);
	return rc < 0 ? error_pass(error, err) : 0;
}
