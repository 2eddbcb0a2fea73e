#include "protocol/proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/array.h"
#include "util/env.h"

#define LOOPBACK_NAMES "localhost,127.0.0.1,::1"

enum {
	HTTP,
	HTTPS,
	ALL,
	NO
};

static const char *const variables[][2] = {{"http_proxy", "HTTP_PROXY"},
					   {"https_proxy", "HTTPS_PROXY"},
					   {"all_proxy", "ALL_PROXY"},
					   {"no_proxy", "NO_PROXY"}};

bool proxy_set_variables(struct strv *env, unsigned int port, bool has_hosts)
{
	const char *direct = has_hosts ? LOOPBACK_NAMES : LOOPBACK_NAMES ",0.0.0.0,127.0.0.0/8";
	char url[32];
	bool ok = true;

	snprintf(url, sizeof(url), "http://127.0.0.1:%u", port);
	for (size_t i = 0; ok && i < 2 * ARRAY_SIZE(variables); i++)
		ok = env_set(env, variables[i / 2][i % 2], i / 2 == NO ? direct : url);
	return ok;
}

static void unescape(char *text)
{
	for (const char *at = text; (*text = *at); text++, at++) {
		if (*at != '%' || strspn(at + 1, "0123456789abcdefABCDEF") < 2)
			continue;
		*text = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
		at += 2;
	}
}

bool upstream_parse(const char *url, struct upstream *upstream)
{
	char text[sizeof(upstream->credentials)];

	if (strncasecmp(url, "http://", strlen("http://")) == 0)
		url += strlen("http://");
	if (strstr(url, "://") || snprintf(text, sizeof(text), "%s", url) >= (int)sizeof(text))
		return false;
	char *host = strrchr(text, '@');
	*upstream = (struct upstream){0};
	if (host) {
		memcpy(upstream->credentials, text, (size_t)(host - text));
		if (!strchr(upstream->credentials, ':'))
			upstream->credentials[host - text] = ':';
		unescape(upstream->credentials);
	}
	host = host ? host + 1 : text;
	host[strcspn(host, "/")] = '\0';
	if (!destination_parse(host, &upstream->at) || upstream->at.is_wildcard)
		return false;
	if (!upstream->at.port)
		upstream->at.port = 80;
	return true;
}

static const char *setting_of(const char *const *env, int which)
{
	for (int i = 0; i < 2; i++) {
		const char *value = env_get(env, variables[which][i]);

		if (value && *value)
			return value;
	}
	return NULL;
}

int upstream_capture(const char *const *host_env, struct strv *settings, sbx_error **err)
{
	const char *value = setting_of(host_env, NO);
	struct upstream upstream;

	if (value && !env_set(settings, variables[NO][0], value))
		return error_nomem(err);
	for (int scheme = HTTP; scheme <= HTTPS; scheme++) {
		int which = setting_of(host_env, scheme) ? scheme : ALL;

		value = setting_of(host_env, which);
		/* The value may hold a password, so the message leaves it out. */
		if (value && !upstream_parse(value, &upstream))
			return error_set(
				err, SBX_EUNSUPPORTED,
				"hosts: the host's %s is not of the form "
				"http://[USER:PASSWORD@]HOST[:PORT], and no other can be used",
				variables[which][0]);
		if (value && !env_set(settings, variables[scheme][0], value))
			return error_nomem(err);
	}
	return 0;
}

static bool shares_prefix(const struct destination *network, const struct destination *to,
			  long bits)
{
	bits += bits < 128 && IN6_IS_ADDR_V4MAPPED(&network->address) ? 96 : 0;
	for (long i = 0; i < bits && i < 128; i++)
		if ((network->address.s6_addr[i / 8] ^ to->address.s6_addr[i / 8]) & 0x80 >> i % 8)
			return false;
	return true;
}

/* As in curl, a name covers the names below it, and an address may have a prefix length. */
static bool covers(char *item, const struct destination *to)
{
	char *slash = strchr(item, '/');
	size_t whole = strlen(to->name);
	struct destination entry;

	if (strcmp(item, "*") == 0)
		return true;
	if (slash && (!slash[1] || slash[1 + strspn(slash + 1, "0123456789")]))
		return false;
	if (slash)
		*slash = '\0';
	if (!destination_parse(item + strspn(item, "*."), &entry) ||
	    entry.is_literal != to->is_literal || (entry.port && entry.port != to->port))
		return false;
	if (entry.is_literal)
		return shares_prefix(&entry, to, slash ? strtol(slash + 1, NULL, 10) : 128);
	const size_t tail = strlen(entry.name);
	return whole >= tail && strcmp(to->name + whole - tail, entry.name) == 0 &&
	       (whole == tail || to->name[whole - tail - 1] == '.');
}

bool upstream_is_bypassed(const char *list, const struct destination *to)
{
	char item[sizeof(struct destination_text)];

	for (size_t length; list && *(list += strspn(list, ", ")); list += length) {
		length = strcspn(list, ", ");
		snprintf(item, sizeof(item), "%.*s", (int)length, list);
		if (covers(item, to))
			return true;
	}
	return false;
}
