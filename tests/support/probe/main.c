/* SPDX-License-Identifier: MIT */
/*
 * probe CALL ARGUMENT...
 *
 * Makes one attempt, with none of the fallbacks that ordinary tools have. Prints "errno=N" and
 * exits with 0 or 1; wrong usage exits with 2.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"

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

static const struct call *find_call(const char *name)
{
	const struct call *const tables[] = {file_calls, socket_calls, process_calls, NULL};

	for (const struct call *const *table = tables; *table; table++)
		for (const struct call *call = *table; call->name; call++)
			if (strcmp(call->name, name) == 0)
				return call;
	return NULL;
}

int main(int argc, char **argv)
{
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
