/* Reading the head of a request. Whatever two programs could read differently is refused. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proxy/proxy.h"
#include "util/base64.h"

#define TOKEN "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

size_t request_head_length(const char *bytes, size_t length)
{
	for (const char *at = bytes, *end = bytes + length;
	     (at = memchr(at, '\n', (size_t)(end - at)));) {
		at++;
		if (at < end && *at == '\r')
			at++;
		if (at < end && *at == '\n')
			return (size_t)(at + 1 - bytes);
	}
	return 0;
}

/* Cuts off the next line. NULL if it holds a control character. */
static char *take_line(char **rest, const char *end)
{
	char *line = *rest, *stop = memchr(line, '\n', (size_t)(end - line));

	if (!stop)
		return NULL;
	*rest = stop + 1;
	stop -= stop > line && stop[-1] == '\r';
	for (const char *at = line; at < stop; at++)
		if (((unsigned char)*at < ' ' && *at != '\t') || *at == '\177')
			return NULL;
	*stop = '\0';
	return line;
}

static bool is_token(const char *text)
{
	return *text && !text[strspn(text, TOKEN)];
}

static bool parse_target(char *target, struct request *request)
{
	const size_t scheme = strlen("http://");

	if (!request->is_connect) {
		if (strncasecmp(target, "http://", scheme) != 0)
			return false;
		/* The host moves down over the scheme, to make room for its NUL. */
		const size_t length = strcspn(target + scheme, "/?");

		memmove(target, target + scheme, length);
		target[length] = '\0';
		request->path = target + scheme + length;
	}
	if (!destination_parse(target, &request->to) || request->to.is_wildcard ||
	    (target[0] != '[' && strchr(target, ':') != strrchr(target, ':')))
		return false;
	if (!request->to.port && !request->is_connect)
		request->to.port = 80;
	return request->to.port;
}

static bool parse_first_line(char *line, struct request *request)
{
	if (!line || strchr(line, '\t'))
		return false;
	request->method = strsep(&line, " ");
	char *target = strsep(&line, " ");

	request->version = line;
	request->is_connect = strcmp(request->method, "CONNECT") == 0;
	return line && is_token(request->method) &&
	       (strcmp(line, "HTTP/1.1") == 0 || strcmp(line, "HTTP/1.0") == 0) &&
	       parse_target(target, request);
}

static bool parse_header(char *line, struct request *request, bool *framed)
{
	const char *name = strsep(&line, ":");

	if (!line || !is_token(name))
		return false;
	line += strspn(line, " \t");
	const size_t digits = strspn(line, "0123456789");

	if (strcasecmp(name, "Content-Length") == 0) {
		if (*framed || !digits || digits > 15 ||
		    line[digits + strspn(line + digits, " \t")])
			return false;
		request->body = strtoll(line, NULL, 10);
		*framed = true;
	} else if (strcasecmp(name, "Transfer-Encoding") == 0) {
		if (*framed)
			return false;
		request->body = CHUNKED;
		*framed = true;
	}
	request->upgrades |= strcasecmp(name, "Upgrade") == 0;
	if (strings_find_any_case(WORDS("Host", "Connection", "Keep-Alive"), name) < 0 &&
	    strncasecmp(name, "Proxy-", strlen("Proxy-")) != 0)
		buf_addf(&request->headers, "%s: %s\r\n", name, line);
	return true;
}

int request_parse(char *head, size_t length, struct request *request)
{
	const char *end = head + length;
	bool framed = false;
	char *line;

	*request = (struct request){0};
	if (!parse_first_line(take_line(&head, end), request))
		return 400;
	while ((line = take_line(&head, end)) && *line)
		if (!parse_header(line, request, &framed))
			return 400;
	if (!line)
		return 400;
	return request->headers.failed ? 503 : 0;
}

void request_spell(const struct request *request, const struct upstream *upstream, struct buf *head)
{
	struct destination to = request->to;

	if (!request->is_connect && to.port == 80)
		to.port = 0;
	const struct destination_text host = destination_spell(&to);

	if (request->is_connect)
		buf_addf(head, "CONNECT %s HTTP/1.1\r\n", host.text);
	else
		/* One request to a connection, since the next could be for another host. */
		buf_addf(head, "%s %s%s%s%s %s\r\nConnection: %s\r\n", request->method,
			 upstream ? "http://" : "", upstream ? host.text : "",
			 request->path[0] == '/' ? "" : "/", request->path, request->version,
			 request->upgrades && !upstream ? "Upgrade, close" : "close");
	buf_addf(head, "Host: %s\r\n%s", host.text,
		 request->is_connect ? "" : buf_text(&request->headers));
	if (upstream && upstream->credentials[0]) {
		buf_addf(head, "Proxy-Authorization: Basic ");
		base64_encode(upstream->credentials, strlen(upstream->credentials), head);
		buf_addf(head, "\r\n");
	}
	buf_addf(head, "\r\n");
}

static bool is_header(const char *line, const char *end, const char *name)
{
	return (size_t)(end - line) > strlen(name) && strncasecmp(line, name, strlen(name)) == 0;
}

size_t response_close(char *head, size_t length, bool *is_interim)
{
	const size_t code = strlen("HTTP/1.1 ");
	char *end = head + length, *kept = head;

	*is_interim = false;
	if (length < code + 3 || strncmp(head, "HTTP/", strlen("HTTP/")) != 0)
		return length;
	if (head[code] == '1') {
		*is_interim = strncmp(head + code, "101", 3) != 0;
		return length;
	}
	for (char *line = head, *next;
	     (next = (char *)memchr(line, '\n', (size_t)(end - line)) + 1) < end; line = next)
		if (!is_header(line, next, "Connection:") &&
		    !is_header(line, next, "Keep-Alive:") &&
		    !is_header(line, next, "Proxy-Connection:"))
			kept = (char *)memmove(kept, line, (size_t)(next - line)) + (next - line);
	return (size_t)(stpcpy(kept, CLOSING "\r\n") - head);
}
