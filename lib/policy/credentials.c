#include "policy/credentials.h"

#include <stdlib.h>
#include <unistd.h>

#include "access/hosts.h"
#include "policy/stand_in.h"
#include "util/env.h"
#include "util/path.h"

#define KEY_NAME "credentials"

/* An entry is NAME@HOST. */
static char *name_of(const struct value *entry)
{
	return strndup(entry->text, strcspn(entry->text, "@"));
}

static const char *host_of(const struct value *entry)
{
	return strchr(entry->text, '@') + 1;
}

/* Gives why a variable's value cannot be used, or NULL. No cause quotes the value. */
static const char *find_fault(const char *value)
{
	if (!value || !*value)
		return value ? "is empty" : "is not set";
	const size_t length = strlen(value);

	if (length < CREDENTIAL_SHORTEST)
		return "has fewer than 8 characters, and so cannot be told from other text";
	if (length > CREDENTIAL_LONGEST)
		return "has more than 8192 characters";
	for (const char *at = value; *at; at++)
		if (*at < ' ' || *at > '~')
			return "holds a line break or another character that a header cannot";
	return *value == ' ' || value[length - 1] == ' ' ? "starts or ends with a space" : NULL;
}

static void overwrite(char *text, const char *value, const char *stand_in)
{
	const size_t length = strlen(value);

	for (; (text = strstr(text, value)); text += length)
		memmove(text, stand_in, length);
}

static const char *value_of(const char *assignment)
{
	return strchr(assignment, '=') + 1;
}

static int longest_first(const void *a, const void *b)
{
	return (int)strlen(value_of(*(char *const *)b)) - (int)strlen(value_of(*(char *const *)a));
}

/* One value may hold another, so the longer has to be concealed first. */
static bool collect(const sbx_policy *policy, const char *const *env, struct strv *secrets)
{
	const struct setting *entries = &policy->settings[KEY_CREDENTIALS];

	for (size_t i = 0; i < entries->count; i++) {
		AUTO_FREE char *name = name_of(&entries->values[i]);

		if (!name || (!find_fault(env_get(env, name)) &&
			      !env_set(secrets, name, env_get(env, name))))
			return false;
	}
	if (secrets->count)
		qsort(secrets->items, secrets->count, sizeof(*secrets->items), longest_first);
	return true;
}

int credentials_capture(const sbx_policy *policy, struct host *host, sbx_error **err)
{
	if (!collect(policy, strv_items(&host->env), &host->secrets))
		return error_nomem(err);
	for (const char *const *secret = strv_items(&host->secrets); *secret; secret++) {
		AUTO_FREE char *stand_in = strdup(value_of(*secret));

		if (!stand_in)
			return error_nomem(err);
		if (!stand_in_make(stand_in))
			return error_errno(err, SBX_ESYSTEM, KEY_NAME ": cannot get random bytes");
		for (size_t i = 0; i < host->env.count; i++)
			overwrite(host->env.items[i] + strcspn(host->env.items[i], "="),
				  value_of(*secret), stand_in);
	}
	return 0;
}

bool credentials_recapture(const sbx_policy *policy, struct host *host)
{
	if (!collect(policy, env_current(), &host->secrets))
		return false;
	for (size_t i = host->secrets.count; i-- > 0;) {
		const char *stand_in = env_get(strv_items(&host->env), host->secrets.items[i]);

		if (!stand_in || strlen(stand_in) != strlen(value_of(host->secrets.items[i])))
			strv_remove(&host->secrets, i);
	}
	return true;
}

void credentials_conceal(const struct host *host, char *text)
{
	for (const char *const *secret = strv_items(&host->secrets); text && *secret; secret++)
		overwrite(text, value_of(*secret), env_get(strv_items(&host->env), *secret));
}

static bool is_listed(const struct setting *hosts, const char *text)
{
	for (size_t i = 0; i < hosts->count; i++)
		if (strcmp(hosts->values[i].text, text) == 0)
			return true;
	return false;
}

int credentials_compile(sbx_policy *policy, const struct host *host, sbx_error **err)
{
	const struct setting *entries = &policy->settings[KEY_CREDENTIALS];
	const struct setting *set = &policy->settings[KEY_ENV_SET];

	if (entries->count && policy_number(policy, KEY_NETWORK))
		return policy_error(policy, policy_line(policy, KEY_CREDENTIALS), KEY_NAME,
				    "with network: on, requests would not pass the proxy that "
				    "fills them in. Leave the network off, and list hosts",
				    err);
	for (size_t i = 0; i < set->count; i++)
		credentials_conceal(host, set->values[i].text);
	for (const struct value *at = entries->values; at && at < entries->values + entries->count;
	     at++) {
		struct destination to;

		if (destination_parse(host_of(at), &to) && !to.port && destination_is_loopback(&to))
			return policy_errorf(policy, at->line, KEY_NAME, err,
					     "%s needs a port, or a server of the command's own "
					     "could be sent the value",
					     host_of(at));
		if (!is_listed(&policy->settings[KEY_HOSTS], host_of(at)))
			TRY(policy_put(policy, KEY_HOSTS, host_of(at), at->line, err));
	}
	return 0;
}

int credentials_require(const sbx_policy *policy, const struct host *host, sbx_error **err)
{
	const struct setting *entries = &policy->settings[KEY_CREDENTIALS];

	for (size_t i = 0; i < entries->count; i++) {
		AUTO_FREE char *name = name_of(&entries->values[i]);

		if (!name)
			return error_nomem(err);
		if (!env_get(strv_items(&host->secrets), name))
			return policy_errorf(policy, entries->values[i].line, KEY_NAME, err,
					     "the variable %s %s", name,
					     find_fault(env_get(strv_items(&host->env), name)));
	}
	return 0;
}

bool credentials_set_variables(const struct host *host, struct strv *env, struct strv *dropped)
{
	for (const char *const *secret = strv_items(&host->secrets); *secret; secret++) {
		AUTO_FREE char *name = env_name(*secret);

		if (!name || ((dropped || !env_get(strv_items(env), name)) &&
			      !env_set(env, name, env_get(strv_items(&host->env), name))))
			return false;
		const int at = dropped ? strings_find(strv_items(dropped), name) : -1;

		if (at >= 0)
			strv_remove(dropped, (size_t)at);
	}
	return true;
}

/* The proxy has another current directory. */
static bool describe_trust(const struct host *host, const struct strv *env,
			   struct secrets_message *message)
{
	const char *file = env_get(strv_items(&host->env), "SSL_CERT_FILE");
	const char *folders = env_get(strv_items(&host->env), "SSL_CERT_DIR");
	AUTO_FREE char *copy = strdup(folders ? folders : "");
	char cwd[PATH_MAX];
	const char *base = getcwd(cwd, sizeof(cwd)) ? cwd : host->workspace;
	bool ok = copy && (!file || !*file || (message->cert_file = path_join(base, file)));

	for (char *rest = copy, *folder; ok && (folder = strsep(&rest, ":"));)
		ok = !*folder || strv_take(&message->cert_folders, path_join(base, folder));
	for (const char *const *name = trust_variables; ok && *name; name++)
		if ((file = env_get(strv_items(env), *name)) && *file)
			ok = strv_take(&message->client_files, path_join(host->workspace, file));
	return ok;
}

bool credentials_describe(const sbx_policy *policy, const struct host *host, const struct strv *env,
			  struct secrets_message *message)
{
	const struct setting *entries = &policy->settings[KEY_CREDENTIALS];

	for (size_t i = 0; i < entries->count; i++) {
		AUTO_FREE char *name = name_of(&entries->values[i]);

		if (!name || !strv_add_all(&message->entries,
					   WORDS(host_of(&entries->values[i]),
						 env_get(strv_items(&host->env), name),
						 env_get(strv_items(&host->secrets), name))))
			return false;
	}
	return describe_trust(host, env, message);
}
