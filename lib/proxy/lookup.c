/* Finding the addresses of a name, with the system's resolver. */
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "proxy/proxy.h"
#include "util/fd.h"

enum {
	BRIEFLY_MS = 300,
	MOST_UNANSWERED = 256,
};

const char *look_up(const struct destination *to, struct addresses *found)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *answers;

	found->count = destination_addresses(to, found->list);
	if (found->count)
		return NULL;
	const int rc = getaddrinfo(to->name, NULL, &hints, &answers);

	if (rc != 0)
		return gai_strerror(rc);
	for (const struct addrinfo *at = answers; at && found->count < MOST_ADDRESSES;
	     at = at->ai_next)
		found->count += address_from_socket(at->ai_addr, &found->list[found->count]);
	freeaddrinfo(answers);
	return found->count ? NULL : "it has no address";
}

/* It belongs to its thread, which may outlive the connection. */
struct query {
	struct proxy *proxy;
	struct destination to;
	int reply;
};

static void *run_query(void *argument)
{
	AUTO_FREE struct query *query = argument;
	struct proxy *proxy = query->proxy;
	struct addresses found = {0};

	look_up(&query->to, &found);
	pthread_mutex_lock(&proxy->allowed_lock);
	fd_send_all(query->reply, &found, sizeof(found));
	const int at = strings_find(strv_items(&proxy->unanswered), query->to.name);

	/* A name that resolves, however slowly, is worth asking for again. */
	if (found.count && at >= 0)
		strv_remove(&proxy->unanswered, (size_t)at);
	pthread_mutex_unlock(&proxy->allowed_lock);
	fd_close(&query->reply);
	return NULL;
}

/* Gives the socket on which the addresses will come, or -1. */
static int start_query(struct proxy *proxy, const struct destination *to)
{
	struct query *query = malloc(sizeof(*query));
	int ends[2] = {-1, -1};
	pthread_t thread;

	if (query && fd_socketpair(SOCK_STREAM, ends)) {
		*query = (struct query){proxy, *to, ends[1]};
		if (pthread_create(&thread, NULL, run_query, query) == 0) {
			pthread_detach(thread);
			return ends[0];
		}
	}
	free(query);
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return -1;
}

const char *look_up_briefly(struct proxy *proxy, const struct destination *to,
			    struct addresses *found)
{
	static const char unanswered[] = "the resolver gave no address";

	if ((found->count = destination_addresses(to, found->list)))
		return NULL;
	pthread_mutex_lock(&proxy->allowed_lock);
	bool gives_up = strings_find(strv_items(&proxy->unanswered), to->name) >= 0;

	pthread_mutex_unlock(&proxy->allowed_lock);
	if (gives_up)
		return unanswered;
	AUTO_FD reply = start_query(proxy, to);
	struct pollfd polled = {reply, POLLIN, 0};

	if (reply >= 0 && poll(&polled, 1, BRIEFLY_MS) == 0) {
		/* The bound on the list is one on the threads that nobody waits for, too. */
		pthread_mutex_lock(&proxy->allowed_lock);
		gives_up = poll(&polled, 1, 0) == 0 && proxy->unanswered.count < MOST_UNANSWERED &&
			   strv_merge(&proxy->unanswered, WORDS(to->name));
		pthread_mutex_unlock(&proxy->allowed_lock);
	}
	if (gives_up)
		return unanswered;
	if (reply < 0 || !fd_read_all(reply, found, sizeof(*found)))
		return look_up(to, found);
	return found->count ? NULL : unanswered;
}
