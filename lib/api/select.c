/* Choosing a back end: what the policy needs must be among what it gives. */
#include <string.h>

#include "api/api.h"

SBX_EXPORT const char *sbx_backend_name(sbx_backend backend)
{
	return (unsigned int)backend < BACKEND_COUNT ? backend_choices[CHOOSE_NAMED + backend]
						     : NULL;
}

SBX_EXPORT int sbx_backend_parse(const char *name, sbx_backend *backend, sbx_error **err)
{
	int at;

	REQUIRE(name);
	REQUIRE(backend);
	at = key_find_choice(backend_choices, name);
	if (at < CHOOSE_NAMED)
		return error_set(
			err, SBX_EINVAL,
			"\"%s\" is no back end: expected none, ulimit, seccomp, seatbelt or "
			"docker",
			name);
	*backend = (sbx_backend)(at - CHOOSE_NAMED);
	return 0;
}

SBX_EXPORT int sbx_backend_level(sbx_backend backend)
{
	static const int levels[BACKEND_COUNT] = {0, 1, 2, 2, 3};

	return (unsigned int)backend < BACKEND_COUNT ? levels[backend] : -1;
}

SBX_EXPORT int sbx_detect(sbx_manager *manager, sbx_backend *backend, sbx_error **err)
{
	const struct features *features;
	int candidate = BACKEND_COUNT, rc;

	REQUIRE(manager);
	REQUIRE(backend);
	do
		rc = manager_features(manager, (sbx_backend)--candidate, &features, err);
	while (rc == 0 && !features->available);
	if (rc == 0)
		*backend = (sbx_backend)candidate;
	return rc;
}

/* least is the weakest back end that the spec's risk allows. */
static int pick(sbx_manager *manager, const struct needs *needs, sbx_backend least,
		sbx_backend *backend, sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	int64_t choice = policy_number(policy, KEY_BACKEND);

	if (choice >= CHOOSE_NAMED)
		*backend = (sbx_backend)(choice - CHOOSE_NAMED);
	else if (policy_is_unconfined(policy))
		*backend = least || (needs->all & GUARANTEE_LIMITS) ||
					   policy_states(policy, KEY_TIMEOUT)
				   ? SBX_BACKEND_ULIMIT
				   : SBX_BACKEND_NONE;
	else if (choice == CHOOSE_STRONGEST)
		return sbx_detect(manager, backend, err);
	else if (least == SBX_BACKEND_DOCKER || policy_states(policy, KEY_DOCKER_IMAGE))
		*backend = SBX_BACKEND_DOCKER;
	else
		*backend = NATIVE_BACKEND;
	return 0;
}

/* A key whose guarantee is lacking is refused or waived under the name of that. */
static const char *find_unlisted(const sbx_policy *policy, const struct selection *selection)
{
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (policy_asks(policy, key) && !backend_enforces(selection->backend, key) &&
		    !(policy_key_guarantees(policy, key) & ~selection->gives))
			return key_table[key].name;
	return NULL;
}

/* Fills in the selection, with what stands in its way. */
static int weigh(sbx_manager *manager, const struct needs *needs, sbx_backend backend, bool named,
		 struct selection *selection, sbx_error **err)
{
	const struct backend *offer = backend_get(backend);
	int64_t lacking, accepted = needs->waived, optional = needs->optional;
	int rc;

	*selection = (struct selection){.backend = backend};
	rc = manager_features(manager, backend, &selection->features, err);
	if (rc < 0)
		return rc;
	if (offer->guarantees && (selection->features->available || offer->previews))
		selection->gives = offer->guarantees(manager->policy, selection->features);
	if (policy_number(manager->policy, KEY_NETWORK))
		selection->gives &= ~BIT(GUARANTEE_NETWORK);
	if (offer->best_effort)
		optional |= offer->best_effort(manager->policy);
	if (named && backend <= SBX_BACKEND_ULIMIT)
		accepted |= ~needs->stated;
	lacking = needs->all & ~selection->gives;
	selection->skipped = lacking & optional & ~needs->waived;
	selection->waived = lacking & accepted & ~selection->skipped;
	selection->missing = lacking & ~selection->waived & ~selection->skipped;
	selection->unlisted = find_unlisted(manager->policy, selection);
	return 0;
}

/* Names each remedy once, after all the guarantees that it is for. */
static void list_gaps(const struct selection *selection, struct buf *text)
{
	int64_t missing = selection->missing;
	struct buf remedies[GUARANTEE_COUNT] = {{0}};

	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (missing & BIT(i))
			backend_remedy(selection->backend, (enum guarantee)i, selection->features,
				       &remedies[i]);
	for (int i = 0; i < GUARANTEE_COUNT; i++) {
		if (!(missing & BIT(i)))
			continue;
		for (int j = i; j < GUARANTEE_COUNT; j++)
			if (missing & BIT(j) &&
			    strcmp(buf_text(&remedies[i]), buf_text(&remedies[j])) == 0) {
				buf_addf(text, "%s %s", j == i ? "" : ",", guarantee_names[j]);
				missing &= ~BIT(j);
			}
		buf_addf(text, ": %s%s", buf_text(&remedies[i]), missing ? "; nor" : "");
	}
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		buf_clear(&remedies[i]);
}

static int refuse(sbx_manager *manager, const struct needs *needs,
		  const struct selection *selection, sbx_error **err)
{
	const char *name = sbx_backend_name(selection->backend);
	struct buf text = {0};
	int rc;

	buf_addf(&text, "fail-closed: %s", name);
	if (manager->policy->origin.switched_off)
		buf_addf(&text, ", which enabled: false selects,");
	if (!selection->gives && !selection->features->available) {
		buf_addf(&text, " is not available: %s", selection->features->lack);
	} else if (selection->unlisted) {
		buf_addf(&text, " cannot enforce %s", selection->unlisted);
	} else {
		buf_addf(&text, " cannot guarantee");
		list_gaps(selection, &text);
		buf_addf(&text, ". To go without a guarantee, list it under waive");
	}
	for (int i = SBX_BACKEND_ULIMIT; i < BACKEND_COUNT; i++) {
		struct selection other;

		if (weigh(manager, needs, (sbx_backend)i, false, &other, NULL) == 0 &&
		    other.features->available && !other.missing && !other.unlisted)
			buf_addf(&text, ". Back end %s would do", sbx_backend_name((sbx_backend)i));
	}
	rc = text.failed ? error_nomem(err) : error_set(err, SBX_EUNSUPPORTED, "%s", text.data);
	buf_clear(&text);
	return rc;
}

static int least_for_risk(const sbx_policy *policy, const sbx_spec *spec, sbx_backend *least,
			  sbx_error **err)
{
	int64_t risks = policy_choices(policy, KEY_REQUIRE_FOR);

	*least = SBX_BACKEND_NONE;
	if (!spec || !risks)
		return 0;
	if (!spec->risk)
		return error_set(
			err, SBX_EREFUSED,
			"fail-closed: the policy sets require_for, so a spec must state its risk");
	if (risks & BIT(spec->risk - SBX_RISK_LOW))
		*least = spec->risk == SBX_RISK_CRITICAL ? SBX_BACKEND_DOCKER : SBX_BACKEND_ULIMIT;
	return 0;
}

static int check_risk(sbx_manager *manager, const sbx_spec *spec, sbx_backend least,
		      const struct selection *selection, sbx_error **err)
{
	const char *lack = selection->features->available ? "" : selection->features->lack;
	sbx_backend found = selection->backend;
	int rc = *lack && found == least ? sbx_detect(manager, &found, err) : 0;

	if (rc < 0 || sbx_backend_level(found) >= sbx_backend_level(least))
		return rc;
	if (!*lack)
		lack = "the policy selects it";
	return error_set(
		err, SBX_EUNSUPPORTED,
		"fail-closed: risk %s requires %s isolation, but only %s is available (%s)",
		sbx_risk_name(sbx_spec_risk(spec)), sbx_backend_name(least),
		sbx_backend_name(found), lack);
}

int select_backend(sbx_manager *manager, const sbx_spec *spec, bool preview,
		   struct selection *selection, sbx_error **err)
{
	struct needs needs = policy_needs(manager->policy);
	bool named = policy_number(manager->policy, KEY_BACKEND) >= CHOOSE_NAMED;
	int64_t preference = spec ? spec->preference : SBX_PREFERENCE_AUTO;
	sbx_backend backend = SBX_BACKEND_NONE, least;
	int rc = least_for_risk(manager->policy, spec, &least, err);

	if (rc < 0)
		return rc;
	if (spec && spec->mounts.count) {
		needs.all |= BIT(GUARANTEE_MOUNTS);
		needs.stated |= BIT(GUARANTEE_MOUNTS);
	}
	if (preference != SBX_PREFERENCE_FORBID)
		rc = pick(manager, &needs, least, &backend, err);
	else if (least || manager->policy->settings[KEY_DENY].count)
		rc = error_set(err, SBX_EREFUSED,
			       "the spec forbids a sandbox, and nothing overrides the policy's %s",
			       least ? "require_for" : "deny");
	else
		needs.waived = needs.all;
	if (rc < 0 || (rc = weigh(manager, &needs, backend, named, selection, err)) < 0 ||
	    (least && (rc = check_risk(manager, spec, least, selection, err)) < 0))
		return rc;
	selection->for_risk = least;
	if (!selection->features->available && !(preview && selection->gives))
		selection->gives = 0;
	if (selection->missing || selection->unlisted ||
	    (!selection->features->available && !selection->gives))
		return refuse(manager, &needs, selection, err);
	if (preference == SBX_PREFERENCE_REQUIRE && backend <= SBX_BACKEND_ULIMIT)
		return error_set(
			err, SBX_EUNSUPPORTED,
			"fail-closed: the spec requires a sandbox, and %s isolates nothing",
			sbx_backend_name(backend));
	return 0;
}

SBX_EXPORT int sbx_select(sbx_manager *manager, const sbx_spec *spec, sbx_backend *backend,
			  sbx_error **err)
{
	struct selection selection;
	int rc;

	REQUIRE(manager);
	REQUIRE(backend);
	rc = select_backend(manager, spec, false, &selection, err);
	if (rc == 0)
		*backend = selection.backend;
	return rc;
}
