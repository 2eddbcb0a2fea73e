/* sbx_doctor_json(): every back end against every guarantee. */
#include "api/api.h"
#include "util/json.h"

static json_t *checked(json_t *object, bool ok)
{
	if (ok)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *describe_guarantee(const struct backend *backend, const struct features *features,
				  enum guarantee guarantee, bool given)
{
	json_t *object = json_object();
	struct buf remedy = {0};
	bool ok = json_put(object, "given", json_boolean(given));

	if (!given)
		backend->remedy ? backend->remedy(guarantee, features, &remedy)
				: buf_addf(&remedy, BACKEND_TOO_WEAK);
	ok = ok && !remedy.failed && json_put(object, "remedy", json_lossy(remedy.data));
	if (BIT(guarantee) & GUARANTEE_LIMITS)
		ok = ok && json_put(object, "reach",
				    json_lossy(given ? backend->reach(guarantee, features) : NULL));
	buf_clear(&remedy);
	return checked(object, ok);
}

static json_t *describe_builtin(const struct backend *backend, const struct features *features)
{
	static const char *const names[BUILTIN_COUNT] = {":secrets",	     ":autorun",
							 "git hooks",	     "tmp: own",
							 "hard_links: copy", "caches: private"};
	json_t *object = json_object();
	bool ok = true;

	for (int i = 0; ok && backend->nearest && features->available && i < BUILTIN_COUNT; i++)
		ok = json_put_text(object, names[i], backend->nearest((enum builtin)i, features));
	return checked(object, ok);
}

static json_t *describe_backend(const sbx_policy *policy, sbx_backend id,
				const struct features *features)
{
	const struct backend *backend = backend_get(id);
	int64_t gives = features->available && backend->guarantees
				? backend->guarantees(policy, features)
				: 0;
	json_t *object = json_object(), *table = json_object();
	bool ok =
		json_put(object, "name", json_string(sbx_backend_name(id))) &&
		json_put(object, "available", json_boolean(features->available)) &&
		json_put(object, "reason", json_lossy(features->available ? NULL : features->lack));

	if (id == SBX_BACKEND_SECCOMP)
		ok = ok && json_put(object, "namespaces", json_boolean(features->namespaces)) &&
		     json_put(object, "broker", json_boolean(features->broker)) &&
		     json_put(object, "landlock_abi", json_integer(features->landlock_abi));
	ok = ok && json_put(object, "built_in", describe_builtin(backend, features));
	for (int i = 0; ok && features->available && i < GUARANTEE_COUNT; i++)
		ok = json_put(
			table, guarantee_names[i],
			describe_guarantee(backend, features, (enum guarantee)i, gives & BIT(i)));
	return checked(object, json_put(object, "guarantees", table) && ok);
}

SBX_EXPORT int sbx_doctor_json(sbx_manager *manager, char **json, sbx_error **err)
{
	const struct features *features[BACKEND_COUNT];
	sbx_error *refusal = NULL;
	struct selection selection;
	json_t *object, *list;
	bool ok, selected;
	int rc = 0;

	REQUIRE(manager);
	REQUIRE(json);
	for (int i = 0; rc == 0 && i < BACKEND_COUNT; i++)
		rc = manager_features(manager, (sbx_backend)i, &features[i], err);
	if (rc < 0)
		return rc;
	selected = select_backend(manager, NULL, false, &selection, &refusal) == 0;
	object = json_object();
	list = json_array();
	ok = json_put(object, "version", json_string(sbx_version())) &&
	     json_put_text(object, "helper", manager->host.helper) &&
	     json_put_text(object, "selected",
			   selected ? sbx_backend_name(selection.backend) : NULL) &&
	     json_put(object, "refusal", json_lossy(selected ? NULL : refusal->message));
	for (int i = 0; ok && i < BACKEND_COUNT; i++)
		ok = json_array_append_new(list, describe_backend(manager->policy, (sbx_backend)i,
								  features[i])) == 0;
	ok = json_put(object, "backends", list) && ok;
	error_free(refusal);
	return json_finish(object, ok, json, err);
}
