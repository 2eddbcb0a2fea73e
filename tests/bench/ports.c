/* SPDX-License-Identifier: MIT */
/* What a published port costs a download from the command's server. */
#include "harness.h"

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	MIB = 1 << 20,
	DOWNLOAD_MIB = 1024,
	CHUNK = 128 * 1024,
	SANDBOX_PORT = 3000,
	PATIENCE_SECONDS = 30,
};

static struct sockaddr_in loopback(unsigned int port)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons((uint16_t)port),
				    .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* Stores the port that the kernel picks for 0. */
static int listen_on(unsigned int *port)
{
	struct sockaddr_in address = loopback(*port);
	socklen_t length = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, 1) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &length) < 0)
		err(EXIT_FAILURE, "start the server");
	*port = ntohs(address.sin_port);
	return fd;
}

static void *serve(void *listener)
{
	static const char zeros[CHUNK];

	for (int fd; (fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
		for (int i = 0; i < DOWNLOAD_MIB * (MIB / CHUNK); i++)
			if (send(fd, zeros, CHUNK, MSG_NOSIGNAL) != CHUNK)
				err(EXIT_FAILURE, "send");
	err(EXIT_FAILURE, "accept");
}

static void download(void *port)
{
	static char chunk[CHUNK];
	const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	struct sockaddr_in address = loopback(*(unsigned int *)port);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	long long total = 0;

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		err(EXIT_FAILURE, "connect");
	for (ssize_t got; (got = recv(fd, chunk, sizeof(chunk), 0)) > 0;)
		total += got;
	if (total != (long long)DOWNLOAD_MIB * MIB)
		errx(EXIT_FAILURE, "the download ended after %lld bytes", total);
	close(fd);
}

/* Starts this program as a confined server, and gives the host's port for it. */
static unsigned int publish(sbx_manager *manager, const char *self, sbx_process **process)
{
	sbx_error *error = NULL;
	sbx_exec_env *env = NULL;
	sbx_event *event = NULL;
	sbx_spec *spec = NULL;
	unsigned int port = 0;

	sbx_spec_new((const char *const[]){self, "serve", NULL}, &spec, &error);
	bench_check(error);
	sbx_transform(manager, spec, &env, &error);
	bench_check(error);
	sbx_spawn(env, process, &error);
	bench_check(error);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	while (sbx_process_next_event(*process, &event, NULL) == SBX_EAGAIN &&
	       poll(&(struct pollfd){sbx_process_fd(*process), POLLIN, 0}, 1,
		    PATIENCE_SECONDS * 1000) > 0)
		;
	if (!event || !(port = sbx_event_host_port(event)))
		errx(EXIT_FAILURE, "the server did not start");
	sbx_event_free(event);
	return port;
}

int main(int argc, char **argv)
{
	static int listener;
	unsigned int direct = argc > 1 ? SANDBOX_PORT : 0;
	sbx_process *process = NULL;
	pthread_t thread;
	char text[64];

	listener = listen_on(&direct);
	if (argc > 1)
		serve(&listener);
	if (pthread_create(&thread, NULL, serve, &listener) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	snprintf(text, sizeof(text), "ports: '0:%d'", SANDBOX_PORT);

	sbx_manager *manager = bench_manager(text);
	unsigned int published = publish(manager, argv[0], &process);
	struct contender contenders[] = {
		{.name = "direct", .run = download, .context = &direct},
		{.name = "published", .run = download, .context = &published},
	};

	bench_keep_children(true);
	snprintf(text, sizeof(text), "Downloading %d MiB from a server", DOWNLOAD_MIB);
	bench_compare(text, contenders, COUNT(contenders), 11);
	printf("  A published port has %.2f of the direct throughput\n",
	       contenders[0].wall_ms / contenders[1].wall_ms);
	sbx_process_free(process);
	sbx_manager_free(manager);
	return 0;
}
