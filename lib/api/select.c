#include "api/select.h"

#include <string.h>

#include "api/spec.h"

SBX_EXPORT const char *sbx_backend_name(sbx_backend backend)
{
	return (unsigned int)backend < (unsigned int)backend_count ? backend_names[backend] : NULL;
}

SBX_EXPORT int sbx_backend_parse(const char *name, sbx_backend *backend, sbx_error **err)
{
	AUTO_BUF names = {0};

	REQUIRE(name, backend);
	const int at = key_find_choice(backend_choices, name);
	if (at >= CHOOSE_NAMED) {
		*backend = (sbx_backend)(at - CHOOSE_NAMED);
		return 0;
	}
	for (int i = 0; i < backend_count - 1; i++)
		buf_addf(&names, "%s%s", i ? ", " : "", backend_names[i]);
	return error_set(err, SBX_EINVAL, "\"%s\" is no back end: expected %s or %s", name,
			 buf_text(&names), backend_names[backend_count - 1]);
}

SBX_EXPORT int sbx_backend_level(sbx_backend backend)
{
	return sbx_backend_name(backend) ? (int)backends[backend]->level : -1;
}

SBX_EXPORT int sbx_detect(sbx_manager *manager, sbx_backend *backend, sbx_error **err)
{
	const struct features *features;
	sbx_backend best = backend_default(LEVEL_NONE);

	REQUIRE(manager, backend);
	/* The strongest are listed last, so few need a probe. */
	for (int i = backend_count - 1; i >= 0; i--) {
		if (backends[i]->level <= backends[best]->level)
			continue;
		TRY(manager_features(manager, (sbx_backend)i, &features, err));
		if (features->available)
			best = (sbx_backend)i;
	}
	*backend = best;
	return 0;
}

bool select_confines(const sbx_policy *policy)
{
	const int64_t named = policy_number(policy, KEY_BACKEND) - CHOOSE_NAMED;

	return !policy_is_unconfined(policy) && (named < 0 || backend_isolates(named));
}

sbx_backend select_expected(const sbx_policy *policy)
{
	const int64_t choice = policy_number(policy, KEY_BACKEND);
	const bool has_image = choice == CHOOSE_AUTO && policy_states(policy, KEY_DOCKER_IMAGE);

	if (choice >= CHOOSE_NAMED && select_confines(policy))
		return (sbx_backend)(choice - CHOOSE_NAMED);
	return backend_default(has_image && select_confines(policy) ? LEVEL_CONTAINER
								    : LEVEL_ISOLATION);
}

/* least is the lowest level that the spec's risk allows. */
static int pick(sbx_manager *manager, const struct needs *needs, enum level least,
		sbx_backend *backend, sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	const int64_t choice = policy_number(policy, KEY_BACKEND);
	const bool has_limits = needs->all & GUARANTEE_LIMITS || policy_states(policy, KEY_TIMEOUT);

	if (choice >= CHOOSE_NAMED)
		*backend = (sbx_backend)(choice - CHOOSE_NAMED);
	else if (policy_is_unconfined(policy))
		*backend = backend_default(least || has_limits ? LEVEL_LIMITS : LEVEL_NONE);
	else if (choice == CHOOSE_STRONGEST)
		return sbx_detect(manager, backend, err);
	else if (least == LEVEL_CONTAINER)
		*backend = backend_default(least);
	else
		*backend = select_expected(policy);
	return 0;
}

/* Fills in the selection, with whatever keeps the back end from being used. */
static int assess(sbx_manager *manager, const struct needs *needs, sbx_backend backend, bool named,
		  struct selection *selection, sbx_error **err)
{
	const struct backend *table = backends[backend];
	int64_t accepted = needs->waived, optional = needs->optional;

	*selection = (struct selection){.backend = backend};
	TRY(manager_features(manager, backend, &selection->features, err));
	if (table->guarantees && (selection->features->available || table->previews))
		selection->gives = table->guarantees(manager->policy, selection->features);
	if (policy_number(manager->policy, KEY_NETWORK))
		selection->gives &= ~BIT(GUARANTEE_NETWORK);
	if (table->best_effort)
		optional |= table->best_effort(manager->policy);
	if (named && !backend_isolates(backend))
		accepted |= ~needs->stated;
	const int64_t lacking = needs->all & ~selection->gives;
	selection->skipped = lacking & optional & ~needs->waived;
	selection->waived = lacking & accepted & ~selection->skipped;
	selection->missing = lacking & ~selection->waived & ~selection->skipped;
	/* A key whose guarantee is lacking is refused or waived under the guarantee's name. */
	for (enum key key = 0; !selection->unlisted && key < KEY_COUNT; key++)
		if (policy_asks(manager->policy, key) && !backend_enforces(backend, key) &&
		    !(policy_key_guarantees(manager->policy, key) & ~selection->gives))
			selection->unlisted = key_table[key].name;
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
	AUTO_BUF text = {0};
	struct selection other;

	buf_addf(&text, "fail-closed: %s", backend_names[selection->backend]);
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
	for (int i = 0; i < backend_count; i++)
		if (backends[i]->level != LEVEL_NONE &&
		    assess(manager, needs, (sbx_backend)i, false, &other, NULL) == 0 &&
		    other.features->available && !other.missing && !other.unlisted)
			buf_addf(&text, ". Back end %s would do", backend_names[i]);
	return text.failed ? error_nomem(err) : error_set(err, SBX_EUNSUPPORTED, "%s", text.data);
}

static int check_risk(sbx_manager *manager, sbx_risk risk, enum level least,
		      const struct selection *selection, sbx_error **err)
{
	const char *lack = selection->features->available ? "" : selection->features->lack;
	sbx_backend found = selection->backend;

	if (*lack && backends[found]->level == least)
		TRY(sbx_detect(manager, &found, err));
	if (backends[found]->level >= least)
		return 0;
	return error_set(
		err, SBX_EUNSUPPORTED,
		"fail-closed: risk %s requires %s isolation, but only %s is available (%s)",
		sbx_risk_name(risk), backend_names[backend_default(least)], backend_names[found],
		*lack ? lack : "the policy selects it");
}

/* Gives the lowest level that a spec's risk allows. spec may be NULL. */
static int least_level(const sbx_policy *policy, const sbx_spec *spec, sbx_error **err)
{
	const int64_t risks = spec ? policy_choices(policy, KEY_REQUIRE_FOR) : 0;

	if (risks && !spec->risk)
		return error_set(
			err, SBX_EREFUSED,
			"fail-closed: the policy sets require_for, so a spec must state its risk");
	if (risks && risks & BIT(spec->risk - SBX_RISK_LOW))
		return spec->risk == SBX_RISK_CRITICAL ? LEVEL_CONTAINER : LEVEL_LIMITS;
	return LEVEL_NONE;
}

static int check_preference(int64_t preference, sbx_backend backend, sbx_error **err)
{
	if (preference == SBX_PREFERENCE_REQUIRE && !backend_isolates(backend))
		return error_set(
			err, SBX_EUNSUPPORTED,
			"fail-closed: the spec requires a sandbox, and %s isolates nothing",
			backend_names[backend]);
	return 0;
}

int select_within(const sbx_policy *policy, const sbx_spec *spec, sbx_backend backend,
		  sbx_error **err)
{
	const int least = least_level(policy, spec, err);

	TRY(least);
	if ((int)backends[backend]->level < least)
		return error_set(
			err, SBX_EUNSUPPORTED,
			"fail-closed: risk %s requires %s isolation, but this sandbox has %s",
			sbx_risk_name(sbx_spec_risk(spec)),
			backend_names[backend_default((enum level)least)], backend_names[backend]);
	if (spec->grants.count)
		return error_set(
			err, SBX_EUNSUPPORTED,
			"%s: the commands of a live sandbox share its policy; grant it to the "
			"sandbox",
			spec->grants.items[0]);
	if (spec->mounts.count)
		return error_set(
			err, SBX_EUNSUPPORTED,
			"mounts: the commands of a live sandbox share those of its policy");
	if (spec->preference == SBX_PREFERENCE_FORBID)
		return error_set(err, SBX_EREFUSED, "the spec forbids a sandbox");
	return check_preference(spec->preference, backend, err);
}

int select_backend(sbx_manager *manager, const sbx_spec *spec, bool preview,
		   struct selection *selection, sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	const int64_t preference = spec ? spec->preference : SBX_PREFERENCE_AUTO;
	const bool named = policy_number(policy, KEY_BACKEND) >= CHOOSE_NAMED;
	struct needs needs = policy_needs(policy);
	sbx_backend backend = backend_default(LEVEL_NONE);
	const int level = least_level(policy, spec, err);

	TRY(level);
	const enum level least = (enum level)level;

	if (spec && spec->mounts.count) {
		needs.all |= BIT(GUARANTEE_MOUNTS);
		needs.stated |= BIT(GUARANTEE_MOUNTS);
	}
	if (preference != SBX_PREFERENCE_FORBID)
		TRY(pick(manager, &needs, least, &backend, err));
	else if (least || policy->settings[KEY_DENY].count)
		return error_set(
			err, SBX_EREFUSED,
			"the spec forbids a sandbox, and nothing overrides the policy's %s",
			least ? "require_for" : "deny");
	else
		needs.waived = needs.all;
	TRY(assess(manager, &needs, backend, named, selection, err));
	if (least)
		TRY(check_risk(manager, sbx_spec_risk(spec), least, selection, err));
	selection->for_risk = least;
	if (!selection->features->available && !preview)
		selection->gives = 0;
	if (selection->missing || selection->unlisted ||
	    (!selection->features->available && !selection->gives))
		return refuse(manager, &needs, selection, err);
	return check_preference(preference, backend, err);
}

SBX_EXPORT int sbx_select(sbx_manager *manager, const sbx_spec *spec, sbx_backend *backend,
			  sbx_error **err)
{
	struct selection selection;

	REQUIRE(manager, backend);
	TRY(select_backend(manager, spec, false, &selection, err));
	*backend = selection.backend;
	return 0;
}
