/* Deciding which environment variables a command gets. */
#include <fnmatch.h>
#include <stdlib.h>

#include "policy/compile.h"
#include "util/array.h"
#include "util/credential.h"
#include "util/env.h"
#include "util/json.h"

static const char *const *const core_names = WORDS("HOME", "LANG", "LANGUAGE", "LC_*", "LOGNAME",
						   "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER");

/* These names only seem to be secrets'. Git fails if one of its series is missing. */
static const char *const *const harmless_names =
	WORDS("*_PUBLIC_KEY", "BASH_FUNC_*", "GIT_CONFIG_KEY_*", "PWD", "STARSHIP_SESSION_KEY");

/* These variables hold code or sentences, in which "password=" is no sign of a password. */
static const char *const *const prose_names =
	WORDS("*_DESCRIPTION", "*_MESSAGE", "*_TITLE", "BASH_FUNC_*", "PROMPT*", "PS[0-4]");

/* Ordinary work needs the rest of these values, so only the credential is removed. */
static const char *const *const setting_names = WORDS(
	"*CHANNEL*", "*FIND_LINKS", "*FLAGS", "*INDEX*", "*MIRROR*", "*PROXY*", "*REGISTR*",
	"*REPOSITOR*", "*_ARGS", "*_OPTIONS", "*_OPTS", "GIT_CONFIG_*", "HF_ENDPOINT", "RUSTUP_*");

/* Adds what may pass of the variable, and lists its name in dropped if anything is removed. */
static bool add_without_secrets(const char *name, const char *entry, struct strv *env,
				struct strv *dropped)
{
	const char *value = entry + strlen(name) + 1;
	enum text_kind kind = strings_match(prose_names, name, 0) ? TEXT_PROSE : TEXT_VALUE;
	const bool by_name =
		(strcasestr(name, "WEBHOOK") && strstr(value, "://")) ||
		(credential_key(name, strlen(name)) && !strings_match(harmless_names, name, 0));
	AUTO_BUF rest = {0};

	if (!by_name && !credential_in(value, kind))
		return strv_add(env, entry);
	if (!by_name && strings_match(setting_names, name, FNM_CASEFOLD)) {
		buf_addf(&rest, "%s=", name);
		credential_strip(value, kind, &rest);
		if (rest.failed || !strv_add(env, rest.data))
			return false;
	}
	return !dropped || strv_add(dropped, name);
}

/* How closely a list names a variable: 2 by its name, 1 by a pattern, or 0. */
static int closeness(const struct setting *list, const char *name)
{
	int match = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (strcmp(list->values[i].text, name) == 0)
			return 2;
		match |= fnmatch(list->values[i].text, name, 0) == 0;
	}
	return match;
}

static bool inherit_variable(const sbx_policy *policy, int64_t inherit, const char *name,
			     const char *entry, struct strv *env, struct strv *dropped)
{
	const int keep = closeness(&policy->settings[KEY_ENV_KEEP], name);
	const int drop = closeness(&policy->settings[KEY_ENV_DROP], name);

	/* The closer match wins, and on a tie the variable goes. */
	if (keep || drop)
		return keep <= drop || strv_add(env, entry);
	if (inherit == INHERIT_NONE ||
	    (inherit == INHERIT_CORE && !strings_match(core_names, name, 0)))
		return true;
	return add_without_secrets(name, entry, env, dropped);
}

bool policy_may_add_variable(const sbx_policy *policy, const char *name)
{
	const int keep = closeness(&policy->settings[KEY_ENV_KEEP], name);
	const int drop = closeness(&policy->settings[KEY_ENV_DROP], name);

	return keep || drop ? keep > drop : policy_number(policy, KEY_ENV_INHERIT) != INHERIT_NONE;
}

bool policy_sets_variable(const sbx_policy *policy, const char *name)
{
	const struct setting *set = &policy->settings[KEY_ENV_SET];

	for (size_t i = 0; i < set->count; i++)
		if (env_get(WORDS(set->values[i].text), name))
			return true;
	return false;
}

bool policy_compile_env(const sbx_policy *policy, const struct host *host, bool for_container,
			struct strv *env, struct strv *dropped)
{
	const int64_t inherit = for_container && !policy_states(policy, KEY_ENV_INHERIT)
					? INHERIT_NONE
					: policy_number(policy, KEY_ENV_INHERIT);
	const struct setting *set = &policy->settings[KEY_ENV_SET];
	/* Maps each name in env.set to its last entry, which is the one that counts. */
	AUTO_JSON stated = json_object();
	const char *key;
	json_t *value;

	for (size_t i = 0; i < set->count; i++) {
		AUTO_FREE char *name = env_name(set->values[i].text);

		/* A name that is set again moves to the end. */
		if (name)
			json_object_del(stated, name);
		if (!name || json_object_set_new_nocheck(
				     stated, name, json_string_nocheck(set->values[i].text)) < 0)
			return false;
	}
	for (const char *const *entry = strv_items(&host->env); *entry; entry++) {
		AUTO_FREE char *name = env_name(*entry);

		if (!name || (strchr(*entry, '=') && !json_object_get(stated, name) &&
			      !inherit_variable(policy, inherit, name, *entry, env, dropped)))
			return false;
	}
	json_object_foreach (stated, key, value)
		if (!strv_add(env, json_string_value(value)))
			return false;
	if (dropped)
		strv_sort_unique(dropped);
	return true;
}

static bool set_marker(const struct host *host, const char *name, const char *value,
		       struct strv *env, struct strv *plain)
{
	/* An outer sandbox's marker stays true in here. */
	if (!value)
		value = env_get(strv_items(&host->env), name);
	env_unset(env, name);
	return !value || (env_set(env, name, value) && env_set(plain, name, value));
}

bool policy_set_markers(const sbx_policy *policy, const struct host *host,
			const struct markers *markers, struct strv *env, struct strv *plain)
{
	static const char *const names[] = {"SANDBOX", "SANDBOX_MODE", "SANDBOX_NETWORK_DISABLED"};
	const char *values[] = {markers->backend, markers->mode,
				markers->network_disabled ? "1" : NULL};
	const char *prefix = policy_text(policy, KEY_MARKER_PREFIX);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = policy_number(policy, KEY_MARKERS) ? values[i] : NULL;
		AUTO_BUF name = {0};

		if (!set_marker(host, names[i], value, env, plain))
			return false;
		if (!prefix)
			continue;
		buf_addf(&name, "%s%s", prefix, names[i]);
		if (name.failed ||
		    !set_marker(host, name.data, env_get(strv_items(plain), names[i]), env, plain))
			return false;
	}
	return true;
}
