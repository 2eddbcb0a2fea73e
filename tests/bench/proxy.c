/* SPDX-License-Identifier: MIT */
/* What the proxy of `hosts` costs a download, and whether it holds many connections at once. */
#include "harness.h"

#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	MIB = 1 << 20,
	DOWNLOAD_MIB = 1024,
	CHUNK = 128 * 1024,
	CONNECTIONS = 500,
	PROXY_PORT = 61128,
	PATIENCE_SECONDS = 30,
};

/* What a client asks of the server, in its first byte. */
enum {
	DOWNLOAD = 'd',
	HOLD = 'h',
};

static char chunk[CHUNK];

static void put(int fd, const void *bytes, size_t length)
{
	if (send(fd, bytes, length, MSG_NOSIGNAL) != (ssize_t)length)
		err(EXIT_FAILURE, "send");
}

static char get(int fd)
{
	char byte;

	if (recv(fd, &byte, 1, 0) != 1)
		errx(EXIT_FAILURE, "a connection ended early, or stalled");
	return byte;
}

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons((uint16_t)port),
				    .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* No held connection is answered before all of them are open. */
static void *serve(void *listener)
{
	static const char zeros[CHUNK];
	int held[CONNECTIONS], count = 0;

	for (;;) {
		int fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0)
			err(EXIT_FAILURE, "accept");
		if (get(fd) == DOWNLOAD) {
			for (int i = 0; i < DOWNLOAD_MIB * (MIB / CHUNK); i++)
				put(fd, zeros, CHUNK);
			close(fd);
			continue;
		}
		held[count++] = fd;
		if (count < CONNECTIONS)
			continue;
		while (count > 0) {
			put(held[--count], zeros, 1);
			close(held[count]);
		}
	}
	return NULL;
}

static int start_server(void)
{
	static int listener;
	struct sockaddr_in address = loopback(0);
	socklen_t length = sizeof(address);
	pthread_t thread;

	listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) < 0 ||
	    listen(listener, CONNECTIONS) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &length) < 0 ||
	    pthread_create(&thread, NULL, serve, &listener) != 0)
		err(EXIT_FAILURE, "start the server");
	return ntohs(address.sin_port);
}

static int dial(int port, bool proxied, char request)
{
	const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	struct sockaddr_in address = loopback(proxied ? PROXY_PORT : port);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		err(EXIT_FAILURE, "connect");
	if (proxied) {
		char head[256] = "";

		dprintf(fd, "CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n", port);
		for (size_t i = 0; i + 1 < sizeof(head) && !strstr(head, "\r\n\r\n"); i++)
			head[i] = get(fd);
		if (!strstr(head, " 200 "))
			errx(EXIT_FAILURE, "the proxy answered: %s", head);
	}
	put(fd, &request, 1);
	return fd;
}

static void download(int port, bool proxied)
{
	int fd = dial(port, proxied, DOWNLOAD);
	long long total = 0;

	for (ssize_t got; (got = recv(fd, chunk, sizeof(chunk), 0)) > 0;)
		total += got;
	if (total != (long long)DOWNLOAD_MIB * MIB)
		errx(EXIT_FAILURE, "the download ended after %lld bytes", total);
	close(fd);
}

static void hold(int port, bool proxied)
{
	int fds[CONNECTIONS];

	for (int i = 0; i < CONNECTIONS; i++)
		fds[i] = dial(port, proxied, HOLD);
	for (int i = 0; i < CONNECTIONS; i++) {
		get(fds[i]);
		close(fds[i]);
	}
}

struct job {
	const char *policy;
	const char *argv[5];
};

static void confine(void *context)
{
	const struct job *job = context;

	bench_confine("observe", job->policy, job->argv);
}

/* Returns the direct time as a share of the proxied one. */
static double compare(const char *title, const char *self, const char *task, int port)
{
	char number[16], policy[64];

	snprintf(number, sizeof(number), "%d", port);
	snprintf(policy, sizeof(policy), "hosts: ['127.0.0.1:%d']", port);

	const char *direct[] = {self, task, number, "direct", NULL};
	struct job proxied = {policy, {self, task, number, "proxied", NULL}};
	struct contender contenders[] = {
		{.name = "direct", .run = bench_spawn, .context = (void *)direct},
		{.name = "CONNECT", .run = confine, .context = &proxied},
	};

	bench_compare(title, contenders, COUNT(contenders), 11);
	return contenders[0].wall_ms / contenders[1].wall_ms;
}

int main(int argc, char **argv)
{
	static const char *const upstreams[] = {"http_proxy", "https_proxy", "all_proxy",
						"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"};
	char title[64];

	if (argc == 4) {
		(strcmp(argv[1], "hold") == 0 ? hold : download)((int)strtol(argv[2], NULL, 10),
								 strcmp(argv[3], "proxied") == 0);
		return 0;
	}
	for (size_t i = 0; i < COUNT(upstreams); i++)
		unsetenv(upstreams[i]);

	int port = start_server();

	snprintf(title, sizeof(title), "Downloading %d MiB over the loopback", DOWNLOAD_MIB);
	printf("  CONNECT has %.2f of the direct throughput\n",
	       compare(title, argv[0], "download", port));
	snprintf(title, sizeof(title), "Holding %d connections open at once", CONNECTIONS);
	compare(title, argv[0], "hold", port);
	return 0;
}
