/* SPDX-License-Identifier: MIT */
/*
 * How often a trapped call fails with EINTR. A signal can interrupt it until the helper has picked
 * it up, and a handler without SA_RESTART then turns that into a failure.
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

static void measure(const char *source, bool restart)
{
	const struct sigaction action = {.sa_handler = count_signal,
					 .sa_flags = restart ? SA_RESTART : 0};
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
	static const char *const cases[][3] = {
		{"infer", "SIGALRM", "plain"},	      {"infer", "SIGCHLD", "plain"},
		{"observe", "SIGALRM", "plain"},      {"observe", "SIGCHLD", "plain"},
		{"observe", "SIGALRM", "SA_RESTART"}, {"observe", "SIGCHLD", "SA_RESTART"},
	};

	if (argc == 3) {
		measure(argv[1], strcmp(argv[2], "SA_RESTART") == 0);
		return 0;
	}
	printf("\nA loop of open(O_CREAT), with a signal about every millisecond\n");
	printf("  %-8s %-8s %-10s %10s %8s %8s\n", "denials", "signal", "handler", "calls",
	       "signals", "EINTR");
	for (size_t i = 0; i < COUNT(cases); i++) {
		printf("  %-8s %-8s %-10s", cases[i][0], cases[i][1], cases[i][2]);
		fflush(stdout);
		bench_confine(cases[i][0], "",
			      (const char *[]){argv[0], cases[i][1], cases[i][2], NULL});
	}
	return 0;
}
