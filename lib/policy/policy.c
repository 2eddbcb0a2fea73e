#include "policy/policy.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/plan.h"
#include "util/array.h"

int policy_error(const sbx_policy *policy, int line, const char *key, const char *cause,
		 sbx_error **err)
{
	struct buf text = {0};
	int rc;

	if (line && policy->file)
		buf_addf(&text, "%s: ", policy->file);
	if (line)
		buf_addf(&text, "line %d: ", line);
	if (key)
		buf_addf(&text, "%.100s: ", key);
	rc = text.failed ? error_nomem(err)
			 : error_set(err, SBX_EPOLICY, "%s%s", buf_text(&text), cause);
	buf_clear(&text);
	return rc;
}

static int fail_with(const sbx_policy *policy, int line, const char *key, struct buf *why,
		     sbx_error **err)
{
	int rc = why->failed ? error_nomem(err) : policy_error(policy, line, key, why->data, err);

	buf_clear(why);
	return rc;
}

int policy_find_key(const sbx_policy *policy, int line, const char *name, sbx_error **err)
{
	int key = key_find(name);
	struct buf why = {0};

	if (key >= 0)
		return key;
	if (key_is_section(name))
		buf_addf(&why, "a section, which holds keys and takes no value of its own");
	else
		buf_addf(&why, "unknown key; did you mean \"%s\"?", key_nearest(name));
	return fail_with(policy, line, name, &why, err);
}

static bool store(struct setting *setting, bool append, struct value value)
{
	struct value *values = array_grow(setting->values, setting->count, sizeof(*values));

	if (!values)
		return false;
	setting->values = values;
	value.text = strdup(value.text);
	if (!value.text)
		return false;
	if (!append && setting->count)
		free(values[--setting->count].text);
	values[setting->count++] = value;
	setting->stated = true;
	return true;
}

void policy_unset(sbx_policy *policy, enum key key)
{
	struct setting *setting = &policy->settings[key];

	for (size_t i = 0; i < setting->count; i++)
		free(setting->values[i].text);
	free(setting->values);
	*setting = (struct setting){0};
}

int policy_put(sbx_policy *policy, enum key key, const char *text, int line, sbx_error **err)
{
	struct value value = {.text = (char *)text, .line = line};
	struct buf why = {0};

	if (!key_parse(key, text, &value.number, &why))
		return fail_with(policy, line, key_table[key].name, &why, err);
	if (!store(&policy->settings[key], key_table[key].list, value))
		return error_nomem(err);
	/* As a grant on top of a file, it brings the host's loopback with it. */
	if (key == KEY_NETWORK && value.number && !line)
		policy_unset(policy, KEY_LOOPBACK);
	/* Whoever sets it by our own name means it. */
	if (key == KEY_CPUS)
		policy->best_effort &= ~BIT(GUARANTEE_CPUS);
	if (key == KEY_BACKEND)
		policy->origin.switched_off = false;
	if (key == KEY_TMP)
		policy->origin.no_slash_tmp = policy->origin.no_tmpdir = false;
	return 0;
}

int policy_key_of(const sbx_policy *policy, const char *assignment, sbx_error **err)
{
	size_t length = strcspn(assignment, "=");
	char *name;
	int key;

	if (!assignment[length])
		return policy_error(policy, 0, assignment, "expected KEY=VALUE", err);
	name = strndup(assignment, length);
	key = name ? policy_find_key(policy, 0, name, err) : error_nomem(err);
	free(name);
	return key;
}

int policy_widen(sbx_policy *policy, const char *grant, sbx_error **err)
{
	int key = policy_key_of(policy, grant, err), rc;
	struct setting *setting;

	/* The first entry under `read` or `hosts` would take away all the rest. */
	if (key < 0 || (key == KEY_READ && !policy_states(policy, KEY_READ)) ||
	    (key == KEY_HOSTS && policy_number(policy, KEY_NETWORK)))
		return key < 0 ? key : 0;
	rc = policy_put(policy, (enum key)key, strchr(grant, '=') + 1, 0, err);
	if (rc < 0)
		return rc;
	setting = &policy->settings[key];
	setting->values[setting->count - 1].approved = true;
	/* Whoever approves the whole network lifts the list. */
	if (key == KEY_NETWORK && policy_number(policy, KEY_NETWORK))
		policy_unset(policy, KEY_HOSTS);
	return 0;
}

int policy_check_grant(const char *grant, sbx_error **err)
{
	static const enum key grantable[] = {KEY_READ,	   KEY_WRITE, KEY_GIT,		KEY_NETWORK,
					     KEY_LOOPBACK, KEY_HOSTS, KEY_UNIX_SOCKETS, KEY_DEVICES,
					     KEY_EXPOSE,   KEY_TMP,   KEY_HARD_LINKS};
	static const sbx_policy unnamed;
	int key = policy_key_of(&unnamed, grant, err);
	struct buf why = {0};
	int64_t number;

	if (key < 0)
		return key;
	for (size_t i = 0; i < ARRAY_SIZE(grantable); i++)
		if ((int)grantable[i] == key)
			return key_parse(grantable[i], strchr(grant, '=') + 1, &number, &why)
				       ? 0
				       : fail_with(&unnamed, 0, key_table[key].name, &why, err);
	return policy_error(&unnamed, 0, grant,
			    "not a grant: expected read, write, expose, git, tmp, hard_links, "
			    "network, loopback, hosts, "
			    "unix_sockets or devices",
			    err);
}

sbx_policy *policy_copy(const sbx_policy *policy)
{
	sbx_policy *copy = calloc(1, sizeof(*copy));
	bool ok = copy && (!policy->file || (copy->file = strdup(policy->file))) &&
		  strv_add_all(&copy->warnings, strv_items(&policy->warnings));

	for (int key = 0; ok && key < KEY_COUNT; key++) {
		const struct setting *setting = &policy->settings[key];

		copy->settings[key].stated = setting->stated;
		for (size_t i = 0; ok && i < setting->count; i++)
			ok = store(&copy->settings[key], true, setting->values[i]);
	}
	if (ok) {
		copy->best_effort = policy->best_effort;
		copy->origin = policy->origin;
		copy->origin.denied_hosts = (struct strv){0};
		if (strv_add_all(&copy->origin.denied_hosts,
				 strv_items(&policy->origin.denied_hosts)))
			return copy;
	}
	policy_free(copy);
	return NULL;
}

void policy_free(sbx_policy *policy)
{
	if (!policy)
		return;
	for (int key = 0; key < KEY_COUNT; key++)
		policy_unset(policy, (enum key)key);
	strv_clear(&policy->origin.denied_hosts);
	strv_clear(&policy->warnings);
	free(policy->file);
	free(policy);
}

bool policy_states(const sbx_policy *policy, enum key key)
{
	return policy->settings[key].stated;
}

int64_t policy_number(const sbx_policy *policy, enum key key)
{
	const struct setting *setting = &policy->settings[key];

	return setting->count ? setting->values[0].number : key_table[key].fallback;
}

const char *policy_text(const sbx_policy *policy, enum key key)
{
	return policy->settings[key].count ? policy->settings[key].values[0].text : NULL;
}

int policy_line(const sbx_policy *policy, enum key key)
{
	return policy->settings[key].count ? policy->settings[key].values[0].line : 0;
}

int64_t policy_choices(const sbx_policy *policy, enum key key)
{
	int64_t set = 0;

	for (size_t i = 0; i < policy->settings[key].count; i++)
		set |= BIT(policy->settings[key].values[i].number);
	return set;
}
