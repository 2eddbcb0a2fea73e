/* infer_from_address(): messages about the network. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "events/address.h"
#include "events/infer.h"

/* With the network off these are the sandbox's doing, whatever the address. */
const char *const infer_cut_off[] = {
	"network is unreachable",      "ENETUNREACH",
	"could not resolve",	       "couldn't resolve",
	"unable to resolve",	       "temporary failure in name resolution",
	"temporary failure resolving", "EAI_AGAIN",
	"UnknownHostException",	       NULL,
};

/* These may just as well come from a server of the command's own that is not running. */
const char *const infer_no_answer[] = {
	"connection refused", "ECONNREFUSED",	   "failed to connect",
	"couldn't connect",   "could not connect", NULL,
};

struct mention {
	char host[256];
	unsigned long port;
};

static bool is_host(const char *name)
{
	const char *dot = strrchr(name, '.');
	struct endpoint endpoint;

	return endpoint_parse(name, &endpoint) || (dot && islower((unsigned char)dot[1]) &&
						   !strpbrk(name, ":_ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
}

/* Takes HOST:PORT, "HOST port PORT" or /dev/tcp/HOST/PORT, or else the last thing like a host. */
static bool find_mention(const char *line, struct mention *found)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
	char host[sizeof(found->host)];

	*found = (struct mention){0};
	for (const char *at = line; *at && !found->port;) {
		bool bracketed = *at == '[';
		size_t length =
			bracketed ? strspn(at + 1, "0123456789abcdef:") : strspn(at, letters);
		const char *port;

		snprintf(host, sizeof(host), "%.*s", (int)length, at + bracketed);
		at += length + bracketed;
		if (!length || !is_host(host)) {
			at += !length && !bracketed;
			continue;
		}
		memcpy(found->host, host, sizeof(host));
		port = at + strspn(at, "]:/', ");
		if (strncmp(port, "port", strlen("port")) == 0)
			port += strlen("port") + strspn(port + strlen("port"), " =");
		if (isdigit((unsigned char)*port))
			found->port = strtoul(port, NULL, 10) & 0xffff;
	}
	return found->host[0];
}

void infer_from_address(struct denial_log *log, const char *line)
{
	bool certain = infer_find_phrase(line, infer_cut_off);
	struct endpoint endpoint = {0};
	struct mention mention;
	char target[sizeof(mention.host) + 32];

	if (!certain && !infer_find_phrase(line, infer_no_answer))
		return;
	if (!find_mention(line, &mention)) {
		if (certain)
			denial_log_network(log, &(struct attempt){0}, "(unknown address)");
		return;
	}
	endpoint.port = (unsigned int)mention.port;
	if (!certain && (!mention.port ||
			 (endpoint_parse(mention.host, &endpoint) && endpoint_is_local(&endpoint) &&
			  !endpoint_is_served(&endpoint, "/proc/net"))))
		return;
	if (mention.port)
		snprintf(target, sizeof(target), strchr(mention.host, ':') ? "[%s]:%lu" : "%s:%lu",
			 mention.host, mention.port);
	denial_log_network(log, &(struct attempt){0}, mention.port ? target : mention.host);
}
