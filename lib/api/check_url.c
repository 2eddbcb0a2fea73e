/* Where a URL leads. Parsers disagree about odd ones, so only the plain form is understood. */
#include <stdio.h>
#include <strings.h>

#include "access/hosts.h"
#include "api/check.h"
#include "util/array.h"

/* NULL for an unknown scheme. Otherwise *port is the scheme's default. */
static const char *after_scheme(const char *url, int *port)
{
	static const struct {
		const char *start;
		int port;
	} schemes[] = {{"http://", 80}, {"https://", 443}, {"ws://", 80}, {"wss://", 443}};

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
		if (strncasecmp(url, schemes[i].start, strlen(schemes[i].start)) == 0) {
			*port = schemes[i].port;
			return url + strlen(schemes[i].start);
		}
	}
	return NULL;
}

static bool is_plain(const char *authority, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)authority[i] <= ' ' || authority[i] == '\\')
			return false;
	return length > 0;
}

int check_url(struct checker *c, const char *url)
{
	int port = 0;
	const char *host = after_scheme(url, &port);
	size_t length = host ? strcspn(host, "/?#") : 0;
	struct destination_text text;
	struct destination wanted;
	const char *at;

	if (!host)
		return error_set(c->err, SBX_EINVAL,
				 "the URL is not http://, https://, ws:// or wss://");
	at = memchr(host, '@', length);
	if (!is_plain(host, length) ||
	    (at && memchr(at + 1, '@', (size_t)(host + length - at - 1))))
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
	} else if (!check_network_is_open(c->manager->policy)) {
		return error_set(c->err, SBX_EINVAL, "%s: expected a host's ASCII name or address",
				 text.text);
	}
	check_destination(c, text.text);
	return 0;
}
