#include "policy/policy.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/array.h"

int policy_errorf(const sbx_policy *policy, int line, const char *key, sbx_error **err,
		  const char *format, ...)
{
	AUTO_BUF text = {0};
	va_list arguments;

	if (line && policy->file)
		buf_addf(&text, "%s: ", policy->file);
	if (line)
		buf_addf(&text, "line %d: ", line);
	if (key)
		buf_addf(&text, "%.100s: ", key);
	va_start(arguments, format);
	buf_vaddf(&text, format, arguments);
	va_end(arguments);
	return text.failed ? error_nomem(err) : error_set(err, SBX_EPOLICY, "%s", buf_text(&text));
}

int policy_find_key(const sbx_policy *policy, int line, const char *name, sbx_error **err)
{
	const int key = key_find(name);

	if (key >= 0)
		return key;
	if (key_is_section(name))
		return policy_errorf(policy, line, name, err,
				     "a section, which holds keys and takes no value of its own");
	if (!key_nearest(name))
		return policy_errorf(policy, line, name, err,
				     "unknown key; sbx-policy(5) lists them");
	return policy_errorf(policy, line, name, err, "unknown key; did you mean \"%s\"?",
			     key_nearest(name));
}

static int parse(const sbx_policy *policy, enum key key, struct value *value, sbx_error **err)
{
	AUTO_BUF why = {0};

	if (key_parse(key, value->text, &value->number, &why))
		return 0;
	return why.failed ? error_nomem(err)
			  : policy_error(policy, value->line, key_table[key].name, why.data, err);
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

	TRY(parse(policy, key, &value, err));
	if (!store(&policy->settings[key], key_table[key].list, value))
		return error_nomem(err);
	/* As a grant on top of a file, the network brings the host's loopback with it. */
	if (key == KEY_NETWORK && value.number && !line)
		policy_unset(policy, KEY_LOOPBACK);
	/* A CPU limit that is set by its own key is no longer best effort. */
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
	const size_t length = strcspn(assignment, "=");
	char name[128];

	if (!assignment[length])
		return policy_error(policy, 0, assignment, "expected KEY=VALUE", err);
	snprintf(name, sizeof(name), "%.*s", (int)length, assignment);
	return policy_find_key(policy, 0, name, err);
}

int policy_widen(sbx_policy *policy, const char *grant, sbx_error **err)
{
	const int key = policy_key_of(policy, grant, err);

	TRY(key);
	/* The first entry under `read` or `hosts` would take away all the rest. */
	if ((key == KEY_READ && !policy_states(policy, KEY_READ)) ||
	    (key == KEY_HOSTS && policy_number(policy, KEY_NETWORK)))
		return 0;
	TRY(policy_put(policy, (enum key)key, strchr(grant, '=') + 1, 0, err));
	policy->settings[key].values[policy->settings[key].count - 1].approved = true;
	/* Whoever approves the whole network lifts the list. */
	if (key == KEY_NETWORK && policy_number(policy, KEY_NETWORK))
		policy_unset(policy, KEY_HOSTS);
	return 0;
}

int policy_check_grant(const char *grant, sbx_error **err)
{
	static const sbx_policy unnamed;
	const int key = policy_key_of(&unnamed, grant, err);

	TRY(key);
	if (key_table[key].grantable)
		return parse(&unnamed, key, &(struct value){.text = strchr(grant, '=') + 1}, err);
	return policy_errorf(&unnamed, 0, grant, err,
			     "not a grant: expected read, write, expose, git, tmp, hard_links, "
			     "network, loopback, hosts, ports, unix_sockets or devices");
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
	}
	if (ok &&
	    strv_add_all(&copy->origin.denied_hosts, strv_items(&policy->origin.denied_hosts)))
		return copy;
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
