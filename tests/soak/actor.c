/* SPDX-License-Identifier: MIT */
/*
 * actor STEP...
 *
 * The soak's command. A step is a letter and its argument. One that cannot be done exits with 99.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool say(const char *text)
{
	return write(STDOUT_FILENO, text, strlen(text)) == (ssize_t)strlen(text);
}

static bool copy(int from)
{
	char text[256] = "";

	return read(from, text, sizeof(text) - 1) > 0 && say(text);
}

static bool create(const char *path)
{
	if (open(path, O_WRONLY | O_CREAT | O_EXCL, 0600) >= 0)
		return say("+made");
	return (errno == EROFS || errno == EACCES) && say("+refused");
}

static bool leave_child(long microseconds)
{
	pid_t child = fork();

	if (child == 0)
		_exit(usleep((useconds_t)microseconds));
	return child > 0;
}

static bool act(char step, const char *argument)
{
	const long number = strtol(argument, NULL, 10);

	switch (step) {
	case 's':
		return say(argument);
	case 'u':
		return dprintf(STDERR_FILENO, "%s:%03o", argument, umask(0)) > 0;
	case 'i':
		return copy(STDIN_FILENO);
	case 'r':
		return copy(open(argument, O_RDONLY));
	case 'c':
		return create(argument);
	case 'f':
		return leave_child(number);
	case 't':
		return signal(SIGTERM, SIG_IGN) != SIG_ERR;
	case 'w':
		return usleep((useconds_t)number) == 0;
	case 'x':
		_exit((int)number);
	default:
		return false;
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc && act(argv[i][0], argv[i] + 1); i++)
		;
	return 99;
}
