#include "backend/docker/probe.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/docker/container.h"
#include "util/clock.h"
#include "util/glob.h"
#include "util/json.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resource_error.h"

static const int answer_ms = 5000;

struct prober {
	struct features *features;
	struct engine *engine;
	const char *name;
	struct rule_tree tree;
	struct docker_call call; /* the last one */
	int64_t deadline;
	int resource_error;
};

/* Stores why there is no engine, and yields false. */
#define UNAVAILABLE(p, ...)                                                                        \
	(snprintf((p)->features->lack, sizeof((p)->features->lack), __VA_ARGS__), false)

/* The host's variables that the engine's program gets. */
static const char *const *const engine_variables =
	WORDS("HOME=*", "USER=*", "LOGNAME=*", "DOCKER_*", "CONTAINER_*", "CONTAINERS_*", "XDG_*",
	      "REGISTRY_AUTH*", "DBUS_SESSION_BUS_ADDRESS=*", "SSL_CERT_*", "HTTP*_PROXY=*",
	      "http*_proxy=*", "NO_PROXY=*", "no_proxy=*");

static const char *variable(const struct prober *p, const char *name)
{
	return env_get(strv_items(&p->engine->env), name);
}

static bool set_variable(struct prober *p, const char *name, const char *value)
{
	if (!env_set(&p->engine->env, name, value))
		p->resource_error = ENOMEM;
	return !p->resource_error;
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
	AUTO_STRV links = {0};
	const struct resolve_options options = {.links = &links};
	struct resolved found;

	if (path[0] != '/' ||
	    resource_error_save(&p->resource_error, resolve("/", path, &options, &found)))
		return false;
	for (size_t i = 0; i < links.count; i++)
		if (is_exposed(&p->tree, links.items[i]))
			return false;
	return !is_exposed(&p->tree, found.path);
}

/* The engine starts programs of its own, so its PATH also loses the untrusted folders. */
static bool find_program(struct prober *p, const char *search)
{
	char kept[PATH_MAX], folder[PATH_MAX];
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
		return set_variable(p, "PATH", kept);
	return UNAVAILABLE(p, "there is no %s on PATH, outside the writable paths", p->name);
}

static bool check_file(struct prober *p, const char *path)
{
	return is_trusted(p, path) ||
	       UNAVAILABLE(p,
			   "a command could change %s's configuration; list %.150s under protect",
			   p->name, path);
}

/* The configuration names plug-ins and other programs, which run unconfined. */
static bool check_configuration(struct prober *p)
{
	const bool podman = p->engine->podman;
	const char *stated = variable(p, podman ? "XDG_CONFIG_HOME" : "DOCKER_CONFIG");
	const char *home = variable(p, "HOME");
	AUTO_STRV entries = {0};
	char folder[PATH_MAX];

	for (const char *const *name = WORDS("CONTAINERS_CONF", "CONTAINERS_CONF_OVERRIDE",
					     "CONTAINERS_STORAGE_CONF");
	     podman && *name; name++)
		if (variable(p, *name) && !check_file(p, variable(p, *name)))
			return false;
	if (stated && *stated)
		snprintf(folder, sizeof(folder), "%s%s", stated, podman ? "/containers" : "");
	else if (home && *home)
		snprintf(folder, sizeof(folder), "%s/%s", home,
			 podman ? ".config/containers" : ".docker");
	else
		return true;
	if (!check_file(p, folder))
		return false;
	/* What lies in the folder may be a link to somewhere writable, or have a grant. */
	if (!resource_error_unless(&p->resource_error,
				   glob_expand(folder, "*", &entries) &&
					   glob_expand(folder, "*/*", &entries)))
		return UNAVAILABLE(p, "cannot list %.150s", folder);
	for (size_t i = 0; i < entries.count; i++)
		if (!check_file(p, entries.items[i]))
			return false;
	return true;
}

static bool ask(struct prober *p, const char *const *argv)
{
	docker_call_clear(&p->call);
	p->call = (struct docker_call){
		.argv = argv, .env = strv_items(&p->engine->env), .deadline = p->deadline};
	if (docker_call(&p->call) && p->call.output[0].length)
		return true;
	resource_error_save(&p->resource_error, p->call.resource_error);
	return UNAVAILABLE(p, "%.250s", docker_complaint(&p->call));
}

static bool is_remote(struct prober *p, const char *where)
{
	return UNAVAILABLE(p, "the engine is remote (%.150s), and cannot see this machine's paths",
			   where);
}

/* This comes before the engine is asked anything, so that a remote one is never contacted. */
static bool find_endpoint(struct prober *p)
{
	const char *host = variable(p, "DOCKER_HOST");
	char endpoint[PATH_MAX];

	if (p->engine->podman)
		return !variable(p, "CONTAINER_HOST") || is_remote(p, "CONTAINER_HOST is set");
	if (!host || !*host) {
		if (!ask(p, WORDS(p->engine->program, "context", "inspect",
				  "--format={{.Endpoints.docker.Host}}")))
			return false;
		host = buf_text(&p->call.output[0]);
	}
	snprintf(endpoint, PATH_MAX, "%.*s", (int)strcspn(host, "\n"), host);
	if (strncmp(endpoint, DOCKER_LOCAL, strlen(DOCKER_LOCAL)) != 0)
		return is_remote(p, endpoint);
	/* Runs go to the engine that was examined, even if the current context changes. */
	env_unset(&p->engine->env, "DOCKER_CONTEXT");
	return set_variable(p, "DOCKER_HOST", endpoint);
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
		return UNAVAILABLE(p, "%.250s",
				   error ? error
					 : "it is no Docker engine for Linux; see docker.engine");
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

static bool examine(struct prober *p)
{
	if (!ask(p, WORDS(p->engine->program, "info", "--format={{json .}}")))
		return false;
	json_t *info =
		json_parse(p->call.output[0].data, p->call.output[0].length, 0, &(json_error_t){0});
	resource_error_unless(&p->resource_error, info);
	const bool ok = p->engine->podman ? read_podman(p, info) : read_docker(p, info);
	json_decref(info);
	return ok &&
	       (p->engine->cpus > 0 || UNAVAILABLE(p, "%s: its answer makes no sense", p->name));
}

static int find_engine(struct prober *p, const sbx_policy *policy, const struct host *host,
		       sbx_error **err)
{
	CLEANUP(plan_clear) struct sandbox_plan plan = {.access.waived = BIT(GUARANTEE_PROTECT)};
	AUTO_STRV warnings = {0};

	TRY(policy_compile_paths(policy, host, &plan, &warnings, err));
	for (const char *const *entry = strv_items(&host->env); *entry; entry++)
		if (strings_match(engine_variables, *entry, 0) &&
		    !strv_add(&p->engine->env, *entry))
			return error_nomem(err);
	if (!policy_grant_mounts(&plan, true))
		return error_nomem(err);
	TRY(tree_resolve(&plan.access, TREE_PREVIEW, &p->tree, NULL, err));
	p->features->available = find_program(p, env_get(strv_items(&host->env), "PATH")) &&
				 check_configuration(p) && !p->resource_error && find_endpoint(p) &&
				 examine(p);
	/* The manager remembers the answer, so a resource error must not count as "no engine". */
	return resource_error_report(0, p->resource_error, "cannot examine the container engine",
				     err);
}

int docker_probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err)
{
	const int64_t choice = policy_number(policy, KEY_DOCKER_ENGINE);
	struct prober p = {.features = features,
			   .engine = calloc(1, sizeof(struct engine)),
			   .name = key_table[KEY_DOCKER_ENGINE].choices[choice],
			   .deadline = clock_after(answer_ms)};

	if (!p.engine)
		return error_nomem(err);
	p.engine->podman = choice == ENGINE_PODMAN;
	const int rc = find_engine(&p, policy, host, err);
	docker_call_clear(&p.call);
	tree_clear(&p.tree);
	if (rc == 0 && features->available)
		features->state = p.engine;
	else
		docker_release(p.engine);
	return rc;
}

void docker_release(void *engine)
{
	if (engine)
		strv_clear(&((struct engine *)engine)->env);
	free(engine);
}
