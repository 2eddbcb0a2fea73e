/* SPDX-License-Identifier: MIT */
/*
 * How often a watched call fails with EINTR, which should be never, and how many calls fit between
 * so many signals. The handler has no SA_RESTART.
 */
#include "harness.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SIGNALS = 1000,
	PERIOD_US = 1000,
};

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
	(void)number;
	signals++;
}

/* Reaps the last child, if there was one, and starts another that will soon exit. */
static void replace_child(void)
{
	pid_t child;

	wait(NULL);
	child = fork();
	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (child == 0) {
		usleep(PERIOD_US);
		_exit(EXIT_SUCCESS);
	}
}

static void measure(const char *source)
{
	const struct sigaction action = {.sa_handler = count_signal};
	const struct itimerval timer = {{.tv_usec = PERIOD_US}, {.tv_usec = PERIOD_US}};
	bool children = strcmp(source, "SIGCHLD") == 0;
	long calls = 0, failures = 0;

	if (sigaction(children ? SIGCHLD : SIGALRM, &action, NULL) < 0 ||
	    (!children && setitimer(ITIMER_REAL, &timer, NULL) < 0))
		err(EXIT_FAILURE, "%s", source);
	for (int started = 0; signals < SIGNALS; calls++) {
		if (children && started == signals) {
			replace_child();
			started++;
		}

		int fd = open("interrupted", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

		if (fd >= 0)
			close(fd);
		else if (errno == EINTR)
			failures++;
		else
			err(EXIT_FAILURE, "open");
	}
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	unlink("interrupted");
	printf(" %10ld %8d %8ld\n", calls, (int)signals, failures);
}

int main(int argc, char **argv)
{
	static const char *const sources[] = {"SIGALRM", "SIGCHLD"};
	static const struct {
		const char *name, *denials, *policy;
	} cases[] = {
		{"not watched", "infer", ""},
		{"observed", "observe", ""},
		{"brokered", "observe", "linux: {namespaces: off}"},
	};

	if (argc == 2) {
		measure(argv[1]);
		return 0;
	}
	printf("\nA loop of open(O_CREAT), with a signal about every millisecond\n");
	printf("  %-12s %-8s %10s %8s %8s\n", "open", "signal", "calls", "signals", "EINTR");
	for (size_t i = 0; i < COUNT(cases); i++) {
		for (size_t j = 0; j < COUNT(sources); j++) {
			printf("  %-12s %-8s", cases[i].name, sources[j]);
			fflush(stdout);
			bench_confine(cases[i].denials, cases[i].policy,
				      (const char *[]){argv[0], sources[j], NULL});
		}
	}
	return 0;
}
