/* Which variables a command gets. */
#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "policy/compile.h"
#include "util/array.h"
#include "util/env.h"

static const char *const core_names[] = {
	"HOME",	 "LANG", "LANGUAGE", "LC_*", "LOGNAME", "PATH",
	"SHELL", "TERM", "TMPDIR",   "TZ",   "USER",	NULL,
};

/* Whole words and endings, so that KEYBOARD and TOKENIZERS_PARALLELISM pass. */
static bool is_secret_word(const char *word, size_t length)
{
	static const char *const wholes[] = {"KEY", "KEYS", "PASS", "PAT", "JWT", "CREDS"};
	static const char *const endings[] = {"TOKEN",	"SECRET",     "SECRETS",    "PASSWORD",
					      "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS",
					      "APIKEY", "ACCESSKEY",  "SECRETKEY",  "PRIVATEKEY"};

	for (size_t i = 0; i < ARRAY_SIZE(wholes); i++)
		if (strlen(wholes[i]) == length && strncasecmp(word, wholes[i], length) == 0)
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		size_t tail = strlen(endings[i]);

		if (tail <= length && strncasecmp(word + length - tail, endings[i], tail) == 0)
			return true;
	}
	return false;
}

static bool looks_secret(const char *name)
{
	const char *last = strrchr(name, '_');

	/* These name settings, and git fails if one of the series is missing. */
	if (fnmatch("GIT_CONFIG_KEY_*", name, 0) == 0)
		return false;
	if (last && (strcasecmp(last, "_PWD") == 0 || strcasecmp(last, "_AUTH") == 0))
		return true;
	for (const char *word = name; *word; word += strspn(word, "_")) {
		size_t length = strcspn(word, "_");

		if (is_secret_word(word, length))
			return true;
		word += length;
	}
	return false;
}

enum match {
	NO_MATCH,
	BY_PATTERN,
	BY_NAME
};

static enum match listed(const struct setting *list, const char *name)
{
	enum match match = NO_MATCH;

	for (size_t i = 0; i < list->count; i++) {
		if (strcmp(list->values[i].text, name) == 0)
			return BY_NAME;
		if (fnmatch(list->values[i].text, name, 0) == 0)
			match = BY_PATTERN;
	}
	return match;
}

static bool is_inherited(const sbx_policy *policy, int64_t inherit, const char *name)
{
	enum match keep = listed(&policy->settings[KEY_ENV_KEEP], name);
	enum match drop = listed(&policy->settings[KEY_ENV_DROP], name);

	/* The closer match wins, and on a tie the variable goes. */
	if (keep || drop)
		return keep > drop;
	for (const char *const *core = core_names; inherit == INHERIT_CORE && *core; core++)
		if (fnmatch(*core, name, 0) == 0)
			return true;
	return inherit == INHERIT_ALL && !looks_secret(name);
}

static char *name_of(const char *entry)
{
	return strndup(entry, strcspn(entry, "="));
}

/* Maps each name in env.set to the position of its last entry, which is the one that counts. */
static json_t *index_names(const struct setting *set)
{
	json_t *last = json_object();

	for (size_t i = 0; last && i < set->count; i++) {
		char *name = name_of(set->values[i].text);

		if (!name ||
		    json_object_set_new_nocheck(last, name, json_integer((json_int_t)i)) < 0) {
			json_decref(last);
			last = NULL;
		}
		free(name);
	}
	return last;
}

static bool compile(const sbx_policy *policy, const struct host *host, int64_t inherit,
		    struct strv *env)
{
	const struct setting *set = &policy->settings[KEY_ENV_SET];
	json_t *last = index_names(set);
	bool ok = last;

	for (size_t i = 0; ok && i < host->env.count; i++) {
		const char *entry = host->env.items[i];
		char *name = name_of(entry);

		ok = name && (!strchr(entry, '=') || json_object_get(last, name) ||
			      !is_inherited(policy, inherit, name) || strv_add(env, entry));
		free(name);
	}
	for (size_t i = 0; ok && i < set->count; i++) {
		char *name = name_of(set->values[i].text);

		ok = name && (json_integer_value(json_object_get(last, name)) != (json_int_t)i ||
			      strv_add(env, set->values[i].text));
		free(name);
	}
	json_decref(last);
	return ok;
}

bool policy_compile_env(const sbx_policy *policy, const struct host *host, struct strv *env)
{
	return compile(policy, host, policy_number(policy, KEY_ENV_INHERIT), env);
}

bool policy_compile_container_env(const sbx_policy *policy, const struct host *host,
				  struct strv *env)
{
	return policy_states(policy, KEY_ENV_INHERIT) ? policy_compile_env(policy, host, env)
						      : compile(policy, host, INHERIT_NONE, env);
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
	bool ok = true;

	for (size_t i = 0; ok && i < ARRAY_SIZE(names); i++) {
		struct buf name = {0};

		ok = set_marker(host, names[i],
				policy_number(policy, KEY_MARKERS) ? values[i] : NULL, env, plain);
		if (!ok || !prefix)
			continue;
		buf_addf(&name, "%s%s", prefix, names[i]);
		ok = !name.failed &&
		     set_marker(host, name.data, env_get(strv_items(plain), names[i]), env, plain);
		buf_clear(&name);
	}
	return ok;
}
