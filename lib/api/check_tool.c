/* The policy's answer for what a tool of the host's does itself, with no sandbox around it. */
#include <stdio.h>

#include "access/hosts.h"
#include "access/tmp.h"
#include "api/check.h"
#include "api/script.h"
#include "util/array.h"
#include "util/env.h"

/* NULL for an unknown scheme. Otherwise *port is the scheme's default. */
static const char *after_scheme(const char *url, int *port)
{
	static const struct {
		const char *start;
		int port;
	} schemes[] = {{"http://", 80}, {"https://", 443}, {"ws://", 80}, {"wss://", 443}};

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (strncasecmp(url, schemes[i].start, strlen(schemes[i].start)) == 0) {
			*port = schemes[i].port;
			return url + strlen(schemes[i].start);
		}
	return NULL;
}

/* Parsers disagree about odd URLs, so only the plain form is understood. */
static int check_url(struct checker *c, const char *url)
{
	int port = 0;
	const char *host = after_scheme(url, &port);
	size_t length = host ? strcspn(host, "/?#") : 0;
	struct destination_text text;
	struct destination wanted;

	if (!host)
		return error_set(c->err, SBX_EINVAL,
				 "the URL is not http://, https://, ws:// or wss://");
	const char *at = memchr(host, '@', length);
	bool is_plain = length && !(at && memchr(at + 1, '@', (size_t)(host + length - at - 1)));
	for (size_t i = 0; is_plain && i < length; i++)
		is_plain = (unsigned char)host[i] > ' ' && host[i] != '\\';
	if (!is_plain)
		return error_set(c->err, SBX_EINVAL, "the URL's host is missing or ambiguous");
	if (at) {
		length -= (size_t)(at + 1 - host);
		host = at + 1;
	}
	if (!length || length >= sizeof(text.text))
		return error_set(c->err, SBX_EINVAL, "the URL's host is missing or too long");
	snprintf(text.text, sizeof(text.text), "%.*s", (int)length, host);
	if (destination_parse(text.text, &wanted) && !wanted.is_wildcard) {
		if (!wanted.port)
			wanted.port = port;
		text = destination_spell(&wanted);
	} else if (!check_network_is_open(c)) {
		return error_set(c->err, SBX_EINVAL, "%s: expected a host's ASCII name or address",
				 text.text);
	}
	check_destination(c, text.text);
	return 0;
}

static int check_script(struct checker *c, const char *script)
{
	const sbx_manager *manager = c->manager;
	const char *search = env_get(strv_items(&manager->env), "PATH");
	const struct value *entry = NULL;
	AUTO_STRV programs = {0};

	if (!script_list_programs(script, &programs))
		return error_nomem(c->err);
	check_answer(c->verdict, true, script, "commands.deny: no entry covers it");
	for (size_t i = 0; !entry && i < programs.count; i++) {
		TRY(policy_find_command(manager->policy, &manager->host, search, c->verdict->cwd,
					programs.items[i], &entry, c->err));
		if (entry)
			check_deny_command(c, programs.items[i], entry);
	}
	return 0;
}

/* Finds what sbx_claim_verdict() has to claim. A folder that exists has its owner already. */
static int find_tmp_entry(struct checker *c)
{
	const char *path = c->verdict->target;
	const struct node *root = path ? tmp_root(&c->tree, path) : NULL;
	char entry[PATH_MAX];
	struct stat st;

	if (!root || !c->confines || !tmp_entry(root, path, entry) ||
	    (lstat(entry, &st) == 0 && S_ISDIR(st.st_mode)))
		return 0;
	return (c->verdict->entry = strdup(entry)) ? 0 : error_nomem(c->err);
}

int check_tool(struct checker *c, sbx_tool tool, const char *target)
{
	/* A URL is kept out of the log, since it may hold a password or a token. */
	if (tool == SBX_TOOL_FETCH)
		return check_url(c, target);
	if (!(c->verdict->subject = strdup(target)))
		return error_nomem(c->err);
	if (tool == SBX_TOOL_SHELL)
		return check_script(c, target);
	TRY(check_host_files(c, tool, target));
	return tool == SBX_TOOL_WRITE && c->verdict->allowed ? find_tmp_entry(c) : 0;
}
