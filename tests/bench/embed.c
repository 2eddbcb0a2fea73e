/* SPDX-License-Identifier: MIT */
/*
 * What the host's language and size add to a launch. Each program in hosts/ makes one for a
 * line.
 */
#include "harness.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOSTS "../bench/hosts/"

struct host {
	const char *name;
	const char *argv[4];
	pid_t pid;
	int to, from;
};

static void start(struct host *host)
{
	posix_spawn_file_actions_t actions;
	int in[2], out[2];

	if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0)
		err(EXIT_FAILURE, "pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
	errno = posix_spawn(&host->pid, host->argv[0], &actions, NULL, (char *const *)host->argv,
			    environ);
	if (errno)
		err(EXIT_FAILURE, "%s", host->argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	close(in[0]);
	close(out[1]);
	host->to = in[1];
	host->from = out[0];
}

static void launch(void *context)
{
	const struct host *host = context;
	char line = '\n';

	if (write(host->to, &line, 1) != 1 || read(host->from, &line, 1) != 1)
		errx(EXIT_FAILURE, "%s failed", host->name);
}

static void stop(const struct host *host)
{
	int status;

	close(host->to);
	if (waitpid(host->pid, &status, 0) < 0 || status)
		errx(EXIT_FAILURE, "%s failed", host->name);
	close(host->from);
}

static void pause_briefly(void)
{
	usleep(10000);
}

static void compare(const char *title, struct host *hosts, size_t count, void (*reset)(void))
{
	struct contender contenders[8];
	size_t present = 0;

	for (struct host *host = hosts; host < hosts + count; host++) {
		if (access(host->argv[0], X_OK) < 0) {
			printf("\nSkipped %s: its toolchain is missing\n", host->name);
			continue;
		}
		start(host);
		contenders[present++] = (struct contender){
			.name = host->name, .run = launch, .context = host, .reset = reset};
	}
	bench_compare(title, contenders, present, 500);
	for (size_t i = 0; i < present; i++) {
		if (i)
			printf("  %s adds %.3f ms\n", contenders[i].name,
			       contenders[i].wall_ms - contenders[0].wall_ms);
		stop(contenders[i].context);
	}
}

static void compare_heaps(const char *title, const char *policy, void (*reset)(void))
{
	const char *mebibytes = bench_is_brief() ? "64" : "4096";
	struct host hosts[] = {{.name = "small", .argv = {HOSTS "c", policy}},
			       {.name = "large", .argv = {HOSTS "c", policy, mebibytes}}};
	char text[80];

	snprintf(text, sizeof(text), "%s from a host with %s MiB of heap", title, mebibytes);
	if (bench_is_brief() || bench_proc_number("/proc/meminfo", "MemAvailable:") > 6L << 20)
		compare(text, hosts, COUNT(hosts), reset);
	else
		printf("\n%s: skipped, since under 6 GiB are free\n", text);
}

int main(void)
{
	struct host hosts[] = {
		{.name = "C", .argv = {HOSTS "c"}},
		{.name = "C++", .argv = {HOSTS "cpp"}},
		{.name = "Rust", .argv = {HOSTS "rust"}},
		{.name = "Go", .argv = {HOSTS "go"}},
		{.name = "Python", .argv = {HOSTS "python"}},
	};

	bench_keep_children(true);
	compare("Launch through each binding", hosts, COUNT(hosts), NULL);
	compare_heaps("One-shot launch", "{}", NULL);
	compare_heaps("Resident launch", "linux: {resident: true}", pause_briefly);
	return 0;
}
