/* Where a URL leads. Parsers disagree about odd ones, so only the plain form is understood. */
#include <stdio.h>
#include <strings.h>

#include "core/check.h"
#include "plan/hosts.h"

static const char *after(const char *text, const char *start)
{
	return strncasecmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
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
	const char *secure = after(url, "https://"),
		   *host = secure ? secure : after(url, "http://");
	size_t length = host ? strcspn(host, "/?#") : 0;
	struct destination_text text;
	struct destination wanted;
	const char *at;

	if (!host)
		return error_set(c->err, SBX_EINVAL, "the URL is neither http:// nor https://");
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
			wanted.port = secure ? 443 : 80;
		text = destination_spell(&wanted);
	} else if (!check_network_is_open(c->manager->policy)) {
		return error_set(c->err, SBX_EINVAL, "%s: expected a host's ASCII name or address",
				 text.text);
	}
	check_destination(c, text.text);
	return 0;
}
