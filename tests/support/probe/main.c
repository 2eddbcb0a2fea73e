/* SPDX-License-Identifier: MIT */
/*
 * probe [--undumpable] CALL ARGUMENT...
 *
 * Makes one attempt, with none of the fallbacks that ordinary tools have. Prints "errno=N" and
 * exits with 0 or 1; wrong usage exits with 2.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "probe.h"

enum {
	LIFE_SECONDS = 30
};

long lacking(char **arguments)
{
	(void)arguments;
	errno = ENOSYS;
	return -1;
}

long number(const char *text)
{
	return strtol(text, NULL, 0);
}

long show(const char *bytes, long length)
{
	/* Tests take the output as a string. */
	for (long i = 0; i < length; i++)
		putchar(bytes[i] ? bytes[i] : '\n');
	return length;
}

long unmet(const char *step)
{
	int error = errno ? errno : EPROTO;

	fprintf(stderr, "probe: not so: %s\n", step);
	errno = error;
	return -1;
}

bool is(const char *text, const char *word)
{
	return strcmp(text, word) == 0;
}

/* An emulated machine asks for more time, as it does of Check. */
static void limit_life(void)
{
	const char *times = getenv("CK_TIMEOUT_MULTIPLIER");

	alarm(LIFE_SECONDS * (times ? (unsigned int)strtoul(times, NULL, 10) : 1));
}

pid_t fork_bounded(void)
{
	fflush(stdout);

	pid_t child = fork();

	if (child == 0)
		limit_life();
	return child;
}

bool exits_well(pid_t child)
{
	int status;

	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool carries(int from, int to)
{
	char byte = 0;

	return write(from, "!", 1) == 1 && read(to, &byte, 1) == 1 && byte == '!';
}

const char *consult(const char *line)
{
	static char answer[256];

	puts(line);
	fflush(stdout);
	if (!fgets(answer, sizeof(answer), stdin))
		return NULL;
	answer[strcspn(answer, "\n")] = '\0';
	return answer;
}

static const struct call *find_call(const char *name)
{
	const struct call *const tables[] = {file_calls,     socket_calls, process_calls,
					     blocking_calls, ipc_calls,	   kin_calls,
					     loopback_calls, path_calls,   race_calls,
					     unix_calls,     signal_calls, credential_calls,
					     resolve_calls,  i386_calls,   nested_calls,
					     scramble_calls, NULL};

	for (const struct call *const *table = tables; *table; table++)
		for (const struct call *call = *table; call->name; call++)
			if (strcmp(call->name, name) == 0)
				return call;
	return NULL;
}

int main(int argc, char **argv)
{
#ifdef __linux__
	limit_life();
	if (argc > 1 && is(argv[1], "--undumpable")) {
		if (prctl(PR_SET_DUMPABLE, 0) < 0)
			return 2;
		argc--;
		argv++;
	}
#endif

	const struct call *call = argc > 1 ? find_call(argv[1]) : NULL;

	if (!call || call->arguments != argc - 2) {
		fputs("probe: unknown call, or wrong number of arguments\n", stderr);
		return 2;
	}

	int error = call->make(argv + 2) < 0 ? errno : 0;

	if (error)
		fprintf(stderr, "probe: %s: %s\n", argv[argc - 1], strerror(error));
	printf("errno=%d\n", error);
	return error != 0;
}
