/* sbx_doctor_json(): every back end against every guarantee. */
#include "api/select.h"
#include "api/transform.h"

/* The parent owns the new object. NULL without memory, and then every json_put() fails. */
static json_t *add_object(json_t *parent, const char *key)
{
	json_t *object = json_object();

	return json_put(parent, key, object) ? object : NULL;
}

static bool describe_guarantee(json_t *object, sbx_backend id, const struct features *features,
			       enum guarantee guarantee, bool given)
{
	AUTO_BUF remedy = {0};

	if (!given)
		backend_remedy(id, guarantee, features, &remedy);
	return json_put(object, "given", json_boolean(given)) && !remedy.failed &&
	       json_put(object, "remedy", json_lossy(remedy.data)) &&
	       (!(BIT(guarantee) & GUARANTEE_LIMITS) ||
		json_put_text(object, "reach",
			      given ? backends[id]->reach(guarantee, features) : NULL));
}

static bool describe_backend(json_t *object, const sbx_manager *manager, sbx_backend id)
{
	static const char *const names[BUILTIN_COUNT] = {":secrets",	     ":autorun",
							 "git hooks",	     "tmp: own",
							 "hard_links: copy", "caches: private"};
	const struct backend *backend = backends[id];
	const struct features *features = manager->features[id];
	const bool available = features->available;
	const int64_t gives = available && backend->guarantees
				      ? backend->guarantees(manager->policy, features)
				      : 0;
	json_t *built_in = NULL, *table = NULL;
	bool ok = json_put_text(object, "name", backend_names[id]) &&
		  json_put(object, "available", json_boolean(available)) &&
		  json_put(object, "reason", json_lossy(available ? NULL : features->lack)) &&
		  (!backend->describe || backend->describe(features, object)) &&
		  (built_in = add_object(object, "built_in")) &&
		  (table = add_object(object, "guarantees"));

	for (int i = 0; ok && available && backend->nearest && i < BUILTIN_COUNT; i++)
		ok = json_put_text(built_in, names[i], backend->nearest((enum builtin)i, features));
	for (int i = 0; ok && available && i < GUARANTEE_COUNT; i++)
		ok = describe_guarantee(add_object(table, guarantee_names[i]), id, features,
					(enum guarantee)i, gives & BIT(i));
	return ok;
}

/* A back end may refuse a mode as late as in its transform, so the plans are made in full. */
static int try_changes(const sbx_manager *manager, const char *mode, sbx_error **err)
{
	sbx_policy *policy = policy_copy(manager->policy);
	sbx_manager *trial = NULL;
	struct job *job = NULL;
	int rc = policy ? policy_put(policy, KEY_CHANGES, mode, 0, err) : error_nomem(err);

	if (rc == 0)
		rc = manager_new(policy, &manager->host, NULL, &trial, err);
	if (rc == 0)
		rc = transform_live(trial, NULL, &job, err);
	if (rc == 0)
		rc = job_require_backend(job, err);
	job_release(job);
	sbx_manager_free(trial);
	policy_free(policy);
	return rc;
}

static int describe_changes(json_t *modes, const sbx_manager *manager, sbx_error **err)
{
	for (const char *const *mode = key_table[KEY_CHANGES].choices + CHANGES_RECORD; *mode;
	     mode++) {
		json_t *object = add_object(modes, *mode);
		sbx_error *refusal = NULL;
		const int rc = try_changes(manager, *mode, &refusal);

		/* These say nothing of what the host can give. */
		if (rc == SBX_ENOMEM || rc == SBX_ESYSTEM)
			return error_pass(refusal, err);
		const bool ok =
			json_put(object, "given", json_boolean(rc == 0)) &&
			json_put(object, "remedy", json_lossy(rc == 0 ? NULL : refusal->message));
		error_free(refusal);
		if (!ok)
			return error_nomem(err);
	}
	return 0;
}

SBX_EXPORT int sbx_doctor_json(sbx_manager *manager, char **json, sbx_error **err)
{
	const struct features *features;
	sbx_error *refusal = NULL;
	struct selection selection;

	REQUIRE(manager, json);
	for (int i = 0; i < backend_count; i++)
		TRY(manager_features(manager, (sbx_backend)i, &features, err));
	AUTO_JSON modes = json_object();
	TRY(describe_changes(modes, manager, err));
	const bool selected = select_backend(manager, NULL, false, &selection, &refusal) == 0;
	json_t *object = json_object();
	bool ok = json_put_text(object, "version", sbx_version()) &&
		  json_put_text(object, "helper", manager->host.helper) &&
		  json_put_text(object, "selected",
				selected ? backend_names[selection.backend] : NULL) &&
		  json_put(object, "refusal", json_lossy(selected ? NULL : refusal->message)) &&
		  json_put(object, "changes", json_incref(modes)) &&
		  json_put(object, "backends", json_array());
	json_t *list = json_object_get(object, "backends");
	for (int i = 0; ok && i < backend_count; i++)
		ok = json_array_append_new(list, json_object()) == 0 &&
		     describe_backend(json_array_get(list, i), manager, (sbx_backend)i);
	error_free(refusal);
	return json_finish(object, ok, json, err);
}
