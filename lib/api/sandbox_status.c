/* Telling the host about live sandboxes. */
#include <stdlib.h>
#include <time.h>

#include "api/sandbox.h"
#include "protocol/ports.h"
#include "workspace/address.h"

static bool put_ports(json_t *object, const struct strv *entries)
{
	json_t *ports = json_array();
	bool ok = json_put(object, "ports", ports);
	struct published_port port;

	for (size_t i = 0; ok && i < entries->count; i++)
		ok = published_port_parse(entries->items[i], &port) &&
		     json_array_append_new(ports, json_pack("{sisi}", "port", (int)port.sandbox,
							    "host_port", (int)port.host)) == 0;
	return ok;
}

static bool put_start(json_t *object, time_t started)
{
	char text[32] = "";
	struct tm utc;

	if (gmtime_r(&started, &utc))
		strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &utc);
	return json_put_text(object, "started", text);
}

static int describe(const sbx_sandbox *sandbox, json_t *object, sbx_error **err)
{
	CLEANUP(status_clear) struct sandbox_status status = {0};
	const struct sandbox_plan *plan = &sandbox->job->plan;

	TRY(sandbox_ask_status(sandbox, &status, err));
	const bool ok = json_put_text(object, "name", plan->name) &&
			json_put_text(object, "backend", backend_names[plan->backend]) &&
			json_put_text(object, "workspace", plan->access.workspace) &&
			json_put(object, "pid", json_integer(status.pid)) &&
			put_start(object, (time_t)status.started) &&
			json_put(object, "commands", json_integer(status.commands)) &&
			json_put(object, "background", json_integer(status.background)) &&
			put_ports(object, &status.ports) &&
			json_put_list(object, "grants", strv_items(&status.grants)) &&
			json_put_list(object, "warnings", strv_items(&sandbox->job->warnings));

	return ok ? 0 : error_nomem(err);
}

SBX_EXPORT int sbx_sandbox_json(const sbx_sandbox *sandbox, char **json, sbx_error **err)
{
	REQUIRE(sandbox, json);
	AUTO_JSON object = json_object();

	TRY(describe(sandbox, object, err));
	return json_finish(json_incref(object), true, json, err);
}

SBX_EXPORT const char *sbx_sandbox_workspace(const sbx_sandbox *sandbox)
{
	return sandbox->manager->host.workspace;
}

SBX_EXPORT int sbx_sandbox_host_port(const sbx_sandbox *sandbox, unsigned int port,
				     unsigned int *host_port, sbx_error **err)
{
	CLEANUP(status_clear) struct sandbox_status status = {0};
	struct published_port published;

	REQUIRE(sandbox, host_port);
	TRY(sandbox_ask_status(sandbox, &status, err));
	for (size_t i = 0; i < status.ports.count; i++)
		if (published_port_parse(status.ports.items[i], &published) &&
		    published.sandbox == port) {
			*host_port = published.host;
			return 0;
		}
	return error_set(err, SBX_EINVAL, "port %u is not published; the grant is ports=%u", port,
			 port);
}

/* A sandbox that ends meanwhile is left out. One that cannot be used is listed with the reason. */
static int list_one(const char *name, json_t *list, sbx_error **err)
{
	AUTO_JSON object = json_object();
	sbx_sandbox *sandbox = NULL;
	sbx_error *error = NULL;
	int rc = sbx_sandbox_open(name, &sandbox, &error);

	if (rc == 0)
		rc = describe(sandbox, object, &error);
	sbx_sandbox_free(sandbox);
	if (rc == SBX_ENOMEM || rc == SBX_ESYSTEM)
		return error_pass(error, err);
	const bool ok = rc == SBX_EINVAL ||
			((rc == 0 || (json_put_text(object, "name", name) &&
				      json_put_text(object, "error", error->message))) &&
			 json_array_append(list, object) == 0);

	error_free(error);
	return ok ? 0 : error_nomem(err);
}

SBX_EXPORT int sbx_sandbox_list_json(char **json, sbx_error **err)
{
	AUTO_FREE char *folder = NULL;
	AUTO_STRV names = {0};

	REQUIRE(json);
	TRY(sandbox_locate(NULL, &folder, err));
	TRY(address_list(folder, &names, err));
	AUTO_JSON object = json_object();
	json_t *list = json_array();

	if (!json_put(object, "sandboxes", list))
		return error_nomem(err);
	for (size_t i = 0; i < names.count; i++)
		TRY(list_one(names.items[i], list, err));
	return json_finish(json_incref(object), true, json, err);
}
