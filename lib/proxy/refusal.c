/* The answers that the proxy gives itself. */
#include <errno.h>
#include <stdio.h>

#include "proxy/proxy.h"
#include "util/clock.h"

enum {
	DRAIN_MS = 1000
};

void refusal_send(struct stream *client, int status, const char *why)
{
	static const struct {
		int status;
		const char *reason, *why;
	} texts[] = {
		{400, "Bad Request",
		 "expected CONNECT HOST:PORT, or a well-formed HTTP/1 request for an http:// URL"},
		{403, "Forbidden", ""},
		{405, "Method Not Allowed", "TRACE would echo a credential"},
		{408, "Request Timeout", "the request's head took too long"},
		{431, "Request Header Fields Too Large", "the request's head is too long"},
		{501, "Not Implemented",
		 "a connection that carries a credential cannot be upgraded, since what follows "
		 "could not be searched for its value"},
		{502, "Bad Gateway", "the host's proxy gave no usable answer"},
		{503, "Service Unavailable", "too many connections, or no memory"},
	};
	char reply[2048];
	size_t i = 0;

	while (texts[i].status != status && texts[i].status != 503)
		i++;
	why = why && *why ? why : texts[i].why;
	const int length =
		snprintf(reply, sizeof(reply),
			 "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			 "Connection: close\r\n\r\nsbx: %s\n",
			 status, texts[i].reason, strlen("sbx: \n") + strlen(why), why);

	stream_send_all(client, reply, (size_t)length);
	stream_finish(client);
}

void serve_refusal(int client, int status, const char *why)
{
	refusal_send(&(struct stream){.fd = client}, status, why);
}

void refusal_drain(struct stream *client)
{
	const int64_t deadline = clock_after(DRAIN_MS);
	char bytes[4096];

	for (ssize_t got;
	     clock_now() < deadline && (got = stream_read(client, bytes, sizeof(bytes)));)
		if (got < 0 && (errno != EAGAIN || !stream_await(client, deadline)))
			break;
}
