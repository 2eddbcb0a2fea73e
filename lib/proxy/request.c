/* Reading where a request leads, and spelling its head, with the credentials that may go there. */
#include <stdio.h>
#include <strings.h>

#include "proxy/exchange.h"
#include "util/base64.h"

#define BASIC "Basic "

static bool read_host(const char *text, unsigned int default_port, struct destination *host)
{
	if (!destination_parse(text, host) || host->is_wildcard ||
	    (text[0] != '[' && strchr(text, ':') != strrchr(text, ':')))
		return false;
	if (!host->port)
		host->port = default_port;
	return host->port;
}

static bool read_url(struct exchange *exchange, const char *authority, unsigned int default_port)
{
	const size_t length = strcspn(authority, "/?#");
	char text[sizeof(exchange->user)];
	struct upstream login;

	if (length >= sizeof(text))
		return false;
	snprintf(text, sizeof(text), "%.*s", (int)length, authority);
	const char *at = strrchr(text, '@');

	if (at && !upstream_parse(text, &login))
		return false;
	if (at)
		memcpy(exchange->user, login.credentials, sizeof(exchange->user));
	exchange->is_absolute = true;
	exchange->resource = authority + length;
	return read_host(at ? at + 1 : text, default_port, &exchange->named);
}

int request_read_target(struct exchange *exchange, bool is_in_tunnel, bool is_tls)
{
	const struct parser *parser = &exchange->request.parser;
	const char *target = buf_text(&parser->first), *host;
	bool is_valid;

	exchange->is_connect = parser->llhttp.method == HTTP_CONNECT;
	exchange->default_port = is_tls ? 443 : 80;
	exchange->resource = target;
	if (exchange->is_connect)
		is_valid = !is_in_tunnel && read_host(target, 0, &exchange->named);
	else if (strncasecmp(target, "http://", strlen("http://")) == 0)
		is_valid = read_url(exchange, target + strlen("http://"), 80);
	else if (is_tls && strncasecmp(target, "https://", strlen("https://")) == 0)
		is_valid = read_url(exchange, target + strlen("https://"), 443);
	else
		is_valid = is_in_tunnel && (target[0] == '/' || strcmp(target, "*") == 0);
	if (!is_valid || headers_find(&parser->headers, "Host", &host) > 1)
		return exchange_refuse(exchange, 400, NULL);
	return 0;
}

static bool is_same_host(const struct destination *a, const struct destination *b)
{
	return hosts_find(WORDS(destination_spell(a).text), b);
}

/* A server that has many names goes by the request's, and not by the connection's. */
static bool names_only(const struct exchange *exchange, const struct destination *to)
{
	struct destination host;
	const char *text;

	if (exchange->is_absolute && !is_same_host(&exchange->named, to))
		return false;
	return !headers_find(&exchange->request.parser.headers, "Host", &text) ||
	       (read_host(text, exchange->default_port, &host) && is_same_host(&host, to));
}

/*
 * Gives whether there was a stand-in from that offset on. There is one pass for all, since a value
 * that was read again could complete another stand-in, and with one end overwritten its echo would
 * not be found.
 */
static bool put_values(struct path *path, struct buf *text, size_t offset)
{
	bool found = false;

	for (size_t at = offset; !text->failed && at < text->length; at++)
		for (size_t i = 0; i < path->credentials->count; i++) {
			const struct credential *credential = &path->credentials->list[i];
			const size_t length = strlen(credential->stand_in);

			if (length > text->length - at ||
			    memcmp(text->data + at, credential->stand_in, length) != 0 ||
			    !credential_is_for(credential, path->to))
				continue;
			memcpy(text->data + at, credential->value, length);
			at += length - 1;
			found = true;
			break;
		}
	path->has_carried_value |= found;
	return found;
}

static void add_basic(struct buf *head, const char *name, const char *login, size_t length)
{
	buf_addf(head, "%s: " BASIC, name);
	base64_encode(login, length, head);
	buf_addf(head, "\r\n");
}

static void add_with_values(struct path *path, const struct header *header, struct buf *head)
{
	const size_t start = head->length;
	AUTO_BUF login = {0};

	if (header_is(header, "Authorization") &&
	    strncasecmp(header->value, BASIC, strlen(BASIC)) == 0) {
		const char *encoded = header->value + strlen(BASIC);

		if (base64_decode(encoded + strspn(encoded, " "), &login) &&
		    put_values(path, &login, 0)) {
			add_basic(head, header->name, login.data, login.length);
			return;
		}
	}
	head->failed |= login.failed;
	header_spell(header, head);
	put_values(path, head, start + strlen(header->name));
}

static bool is_passed_on(const struct exchange *exchange, const struct header *header)
{
	if (header_is(header, "Host") || strncasecmp(header->name, "Proxy-", strlen("Proxy-")) == 0)
		return false;
	if (header_is_hop_by_hop(header))
		return exchange->may_upgrade && !header_is(header, "Transfer-Encoding");
	/* The answer has to come whole and as it is, for a value in it to be found. */
	return !exchange->echoes.count ||
	       strings_find_any_case(WORDS("Accept-Encoding", "Accept-Charset", "Range", "If-Range",
					   "Request-Range"),
				     header->name) < 0;
}

static void add_headers(struct exchange *exchange, struct path *path, struct buf *head)
{
	const struct buf *headers = &exchange->request.parser.headers;
	const bool puts_values =
		path->is_private && !path->upstream && names_only(exchange, path->to);
	const char *given;

	for (struct header header = {0}; header_next(headers, &header);) {
		if (!is_passed_on(exchange, &header))
			continue;
		if (puts_values && !header_is(&header, "Content-Length"))
			add_with_values(path, &header, head);
		else
			header_spell(&header, head);
	}
	if (exchange->user[0] && !headers_find(headers, "Authorization", &given)) {
		AUTO_BUF login = {0};

		buf_addf(&login, "%s", exchange->user);
		if (puts_values)
			put_values(path, &login, 0);
		add_basic(head, "Authorization", login.data, login.length);
		head->failed |= login.failed;
	}
}

static void end_head(const struct upstream *upstream, struct buf *head)
{
	if (upstream && upstream->credentials[0])
		add_basic(head, "Proxy-Authorization", upstream->credentials,
			  strlen(upstream->credentials));
	buf_addf(head, "\r\n");
}

static void add_first_lines(const struct exchange *exchange, const struct path *path,
			    struct buf *head)
{
	const struct parser *parser = &exchange->request.parser;
	struct destination to = exchange->is_absolute ? exchange->named : *path->to;
	const char *host;

	if (to.port == exchange->default_port)
		to.port = 0;
	const struct destination_text spelled = destination_spell(&to);

	if (exchange->is_absolute || !headers_find(&parser->headers, "Host", &host))
		host = spelled.text;
	buf_addf(head, "%s %s%s%s%s HTTP/1.%d\r\nHost: %s\r\n",
		 llhttp_method_name(parser->llhttp.method), path->upstream ? "http://" : "",
		 path->upstream ? host : "",
		 exchange->is_absolute && exchange->resource[0] != '/' ? "/" : "",
		 exchange->resource, parser->llhttp.http_minor, host);
}

int request_begin(struct exchange *exchange, struct path *path)
{
	struct transfer *request = &exchange->request;
	const struct parser *parser = &request->parser;
	struct buf *head = &request->out;
	const char *protocol;

	for (size_t i = 0; i < path->credentials->count; i++)
		if (credential_is_for(&path->credentials->list[i], path->to) &&
		    !echoes_add(&exchange->echoes, &path->credentials->list[i]))
			return exchange_refuse(exchange, 503, NULL);
	const bool inspects = exchange->echoes.count;

	if (parser->llhttp.method == HTTP_TRACE && (inspects || path->upstream))
		return exchange_refuse(exchange, 405, NULL);
	/*
	 * The host's proxy might pass on a 101 and go on reading requests, unchecked. A client that
	 * offers HTTP/2 does as well without.
	 */
	headers_find(&parser->headers, "Upgrade", &protocol);
	exchange->may_upgrade = parser->upgrades && !path->upstream &&
				!(inspects && strcasecmp(protocol, "h2c") == 0);
	add_first_lines(exchange, path, head);
	add_headers(exchange, path, head);
	if (exchange->may_upgrade && path->has_carried_value)
		return exchange_refuse(exchange, 501, NULL);
	if (inspects)
		buf_addf(head, "Accept-Encoding: identity\r\n");
	if ((request->sends_chunks = parser->is_chunked))
		buf_addf(head, "Transfer-Encoding: chunked\r\n");
	if (!exchange->may_upgrade && (!parser->keeps_alive || !parser->llhttp.http_minor))
		buf_addf(head, "Connection: %s\r\n", parser->keeps_alive ? "keep-alive" : "close");
	end_head(path->upstream, head);
	request->has_begun = true;
	return head->failed ? exchange_refuse(exchange, 503, NULL) : 0;
}

void request_spell_connect(const struct destination *to, const struct upstream *upstream,
			   struct buf *head)
{
	const struct destination_text host = destination_spell(to);

	buf_addf(head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", host.text, host.text);
	end_head(upstream, head);
}
