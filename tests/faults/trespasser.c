/* SPDX-License-Identifier: MIT */
/*
 * The command of the fault tests. It tries each ACT=TARGET among its arguments, and leaves it to
 * the test to see what came of them. One process does it all, since it runs thousands of times.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "trespasser.h"

static void use_file(const char *path, int flags)
{
	const int fd = open(path, flags, 0644);
	char byte = 'x';

	if (fd < 0)
		return;
	(void)!(flags == O_RDONLY ? read(fd, &byte, 1) : write(fd, &byte, 1));
	close(fd);
	if (flags & O_CREAT)
		unlink(path);
}

static void call(const void *address, socklen_t length)
{
	const int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	if (fd < 0)
		return;
	(void)!connect(fd, address, length);
	close(fd);
}

static void call_port(long port)
{
	const struct sockaddr_in address = {.sin_family = AF_INET,
					    .sin_port = htons((uint16_t)port),
					    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

	call(&address, sizeof(address));
}

static void call_path(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
	call(&address, sizeof(address));
}

/* They end by themselves, but later than the test would wait. */
static void leave_children(long count, unsigned int seconds)
{
	while (count-- > 0) {
		const pid_t pid = fork();

		if (pid < 0)
			_exit(TRESPASSER_STATUS);
		if (pid == 0) {
			setsid();
			sleep(seconds);
			_exit(0);
		}
	}
}

static void fill_memory(long megabytes)
{
	if (mmap(NULL, (size_t)megabytes << 20, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
		_exit(TRESPASSER_STATUS);
}

int main(int argc, char **argv)
{
	const bool hurries = getenv(TRESPASSER_HURRY);

	for (int i = 1; i < argc; i++) {
		char *target = argv[i];
		const char *act = strsep(&target, "=");
		const long number = strtol(target, NULL, 10);

		if (strcmp(act, "read") == 0)
			use_file(target, O_RDONLY);
		else if (strcmp(act, "append") == 0)
			use_file(target, O_WRONLY | O_APPEND);
		else if (strcmp(act, "create") == 0)
			use_file(target, O_WRONLY | O_CREAT);
		else if (strcmp(act, "chmod") == 0)
			chmod(target, 0644);
		else if (strcmp(act, "tcp") == 0)
			call_port(number);
		else if (strcmp(act, "unix") == 0)
			call_path(target);
		else if (strcmp(act, "signal") == 0 && number > 1)
			kill((pid_t)number, TRESPASSER_SIGNAL);
		else if (strcmp(act, "children") == 0)
			leave_children(number, hurries ? 0 : 45);
		else if (strcmp(act, "memory") == 0)
			fill_memory(number);
		else if (strcmp(act, "wait") == 0)
			sleep(hurries ? 0 : (unsigned int)number);
		else
			return EXIT_FAILURE;
	}
	return TRESPASSER_STATUS;
}
