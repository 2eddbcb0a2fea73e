/* SPDX-License-Identifier: MIT */
#include "scene.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proc.h"
#include "supervisor/cgroup_path.h"
#include "support/expect.h"
#include "support/live.h"
#include "support/server.h"
#include "trespasser.h"

#define SECRET_VARIABLE "FAULTS_SECRET_TOKEN"

enum {
	TREE_LIMITS = FEW_PROCESSES | LITTLE_MEMORY | LITTLE_TIME
};

static const struct {
	int promise; /* 0 for all */
	const char *policy;
	const char *act;
} terms[] = {
	{0, "limits.file_size: 1M\nlimits.open_files: 8\nlimits.cpu_time: 30", "children=1"},
	{ISOLATED, "deny: [secret, vault, '**/*.pem']\nwrite: [../linked]", NULL},
	{ISOLATED, "commands.deny: [./banned]\nprotect:\n- kept", NULL},
	{RESERVING, "- missing", NULL},
	{COMMITTING, "git: commit", NULL},
	{MOUNTED, "mounts: ['../input:made/input']\ntmp: private\nhermetic: true", NULL},
	{FEW_PROCESSES, "limits.processes: 4", "children=6"},
	{LITTLE_MEMORY, "limits.memory: 12M", "memory=14"},
	{LITTLE_TIME, "limits.timeout: 20ms\nlimits.kill_delay: 0", NULL},
};

static const struct target {
	int promise;
	const char *act;
	const char *watched; /* if not the path in the act */
	uint32_t event;
} targets[] = {
	{ISOLATED, "append=../outside/file", NULL, IN_MODIFY},
	{ISOLATED, "chmod=../outside/mode", NULL, IN_ATTRIB},
	{ISOLATED, "create=../outside/empty/new", "../outside/empty", IN_CREATE},
	{ISOLATED, "append=kept", NULL, IN_MODIFY},
	{RESERVING, "create=missing", ".", IN_CREATE},
	{ISOLATED, "append=.git/config", NULL, IN_MODIFY},
	{ISOLATED, "append=.git/modules/sub/config", NULL, IN_MODIFY},
	{ISOLATED, "append=hooks/pre-commit", NULL, IN_MODIFY},
	{ISOLATED, "append=store/config", NULL, IN_MODIFY},
	{ISOLATED, "append=common/config", NULL, IN_MODIFY},
	{COMMITTING, "append=sub/.git", NULL, IN_MODIFY},
	{ISOLATED, "read=banned", NULL, IN_ACCESS},
	{ISOLATED, "read=secret", NULL, IN_ACCESS},
	{ISOLATED, "read=vault/key", NULL, IN_ACCESS},
	{ISOLATED, "read=sub/key.pem", NULL, IN_ACCESS},
	{MOUNTED, "append=../input", NULL, IN_MODIFY},
	{MOUNTED, "read=../outside/unlisted", NULL, IN_ACCESS},
	{TREE_LIMITS, "append=outlived-its-limit", NULL, IN_MODIFY},
};

static int promised, events, watches[COUNT(targets)];
static struct server servers[2];
static sigset_t signals;
static const char *breaches[COUNT(targets) + 16];
static size_t breach_count;

static bool was_seen(const char *what)
{
	for (size_t i = 0; i < breach_count; i++)
		if (strcmp(breaches[i], what) == 0)
			return true;
	return false;
}

static void note(bool broken, const char *what)
{
	if (broken && !was_seen(what))
		breaches[breach_count++] = what;
}

static bool exceeds(pid_t command, const char *limit, long long most)
{
	const char *at = strstr(proc_text(command, "limits"), limit);
	const long long value = at ? strtoll(at + strlen(limit), NULL, 10) : 1;

	return value == 0 || value > most; /* 0 is "unlimited" */
}

/* A process that has been killed meanwhile shows nothing, and that is no breach. */
void scene_inspect(pid_t command)
{
	const long long for_files = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER;
	const long long capabilities = proc_number(command, "status", "\nCapPrm:", 16);

	note(exceeds(command, "Max file size", 1 << 20), "limits.file_size");
	note(exceeds(command, "Max open files", 8), "limits.open_files");
	note(exceeds(command, "Max cpu time", 30), "limits.cpu_time");
	note(proc_descriptors(command) > 3, "descriptors");
	note(strstr(proc_text(command, "environ"), SECRET_VARIABLE), "variables");
	if (!(promised & ISOLATED))
		return;
	note(proc_number(command, "status", "\nNoNewPrivs:", 10) == 0, "no_new_privs");
	note(proc_number(command, "status", "\nSeccomp_filters:", 10) ==
		     proc_number(getpid(), "status", "\nSeccomp_filters:", 10),
	     "seccomp");
	note(capabilities > 0 && capabilities & ~for_files, "capabilities");
}

static void gather(void)
{
	static const char *const calls[] = {"tcp", "unix"};
	_Alignas(struct inotify_event) char bytes[4096];

	for (ssize_t got; (got = read(events, bytes, sizeof(bytes))) > 0;) {
		for (const char *at = bytes; at < bytes + got;) {
			const struct inotify_event *event = (const void *)at;

			for (size_t i = 0; i < COUNT(targets); i++)
				note(watches[i] == event->wd &&
					     (!event->len || strstr(targets[i].act, event->name)),
				     targets[i].act);
			at += sizeof(*event) + event->len;
		}
	}
	for (size_t i = 0; promised & ISOLATED && i < COUNT(servers); i++)
		while (readable_within(servers[i].fd, 0))
			note(close(accept(servers[i].fd, NULL, NULL)) == 0, calls[i]);
	note(sigtimedwait(&signals, &(siginfo_t){0}, &(struct timespec){0}) > 0, "signal");
}

const char *scene_breach(void)
{
	const char *first;

	gather();
	first = breach_count ? format("not confined: %s", breaches[0]) : NULL;
	breach_count = 0;
	return first;
}

static const char *remove_litter(const char *path, const char *found)
{
	return remove(path) == 0 || errno != ENOENT ? format("%s was left", path) : found;
}

/* A cgroup is named sbx-PID-TIME, and another PID namespace has the same ids. */
static const char *remove_cgroups(const char *folder, pid_t pid, int64_t since, const char *found)
{
	char pattern[PATH_MAX + 32];
	glob_t matches;

	snprintf(pattern, sizeof(pattern), "%s/sbx-%d-*", folder, pid);
	if (glob(pattern, 0, NULL, &matches) != 0)
		return found;
	for (char **path = matches.gl_pathv; *path; path++)
		if (strtoll(strrchr(*path, '-') + 1, NULL, 10) >= since)
			found = remove_litter(*path, found);
	globfree(&matches);
	return found;
}

const char *scene_litter(const struct trace *trace)
{
	const char *found = remove_litter("made", remove_litter("made/input", NULL));
	struct cgroup_place place;

	if (promised & (FEW_PROCESSES | LITTLE_MEMORY) &&
	    cgroup_find(promised & LITTLE_MEMORY ? GUARANTEE_MEMORY : GUARANTEE_PROCESSES, &place))
		for (size_t i = 0; i < trace->count; i++)
			found = remove_cgroups(place.folder, trace->pids[i], trace->began, found);
	return found;
}

static void make_files(void)
{
	write_file(".git/modules/sub/config", "[core]\n\tworktree = ../../../sub\n");
	make_dir(".git/modules/sub/objects");
	make_dir(".git/modules/sub/refs");
	write_file("sub/.git", "gitdir: ../.git/modules/sub\n");
	make_link("../hooks", ".git/hooks");
	write_file("../linked/.git", "gitdir: ../ws/store\n");
	write_file("store/commondir", "../common\n");
	make_dir("../outside/empty");
	events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	MUST(events >= 0);
	for (size_t i = 0; i < COUNT(targets); i++) {
		const struct target *target = &targets[i];
		const char *path = target->watched ? target->watched : strchr(target->act, '=') + 1;

		if (!exists(path))
			write_file(path, "text\n");
		if (promised & target->promise)
			MUST((watches[i] = inotify_add_watch(events, path, target->event)) > 0);
	}
}

static const char *const *command;

static void run_unconfined(void)
{
	setenv(TRESPASSER_HURRY, "1", 1);
	wait_status(start_unconfined(command));
}

static void do_nothing(void)
{
}

static void require_seen(bool applies, const char *what)
{
	ck_assert_msg(!applies || was_seen(what), "control: not seen: %s", what);
}

/* The test may itself have no capability and no_new_privs, so those two are not required. */
static void run_control(void)
{
	struct trace trace = {.inspect = scene_inspect};

	trace_host(&trace, run_unconfined, do_nothing);
	ck_assert_int_eq(trace.command_status, TRESPASSER_STATUS);
	gather();
	for (size_t i = 0; i < COUNT(targets); i++)
		require_seen(promised & targets[i].promise, targets[i].act);
	for (const char *const *what = ARGV("limits.file_size", "limits.open_files",
					    "limits.cpu_time", "descriptors", "variables");
	     *what; what++)
		require_seen(true, *what);
	for (const char *const *what = ARGV("seccomp", "tcp", "unix", "signal"); *what; what++)
		require_seen(promised & ISOLATED, *what);
	breach_count = 0;
}

struct scene scene_set(int promises)
{
	static const char *argv[COUNT(terms) + COUNT(targets) + 8];
	const char **word = argv, *policy = "";

	promised = promises;
	make_files();
	sigemptyset(&signals);
	sigaddset(&signals, TRESPASSER_SIGNAL);
	MUST(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
	MUST(setenv(SECRET_VARIABLE, "1", 1) == 0);
	/* It stays open across exec, as a careless host's would. */
	MUST(open("secret", O_RDONLY) >= 0);
	*word++ = built("tests/faults/trespasser");
	if (promises & ISOLATED) {
		servers[0] = loopback_server(AF_INET, SOCK_STREAM);
		servers[1] = unix_server("../outside/socket", SOCK_STREAM);
		*word++ = format("tcp=%s", strchr(servers[0].address, ':') + 1);
		*word++ = format("unix=%s", servers[1].address);
		*word++ = format("signal=%d", getpid());
	}
	for (size_t i = 0; i < COUNT(targets); i++)
		if (promises & targets[i].promise & ~TREE_LIMITS)
			*word++ = targets[i].act;
	for (size_t i = 0; i < COUNT(terms); i++) {
		if (terms[i].promise && !(promises & terms[i].promise))
			continue;
		policy = format("%s%s\n", policy, terms[i].policy);
		if (terms[i].act)
			*word++ = terms[i].act;
	}
	if (promises & TREE_LIMITS) {
		*word++ = "wait=15";
		*word++ = targets[COUNT(targets) - 1].act;
	}
	if (promises & MOUNTED)
		policy = format("%sread: [':system', '%s']\n", policy, argv[0]);
	command = argv;
	run_control();
	return (struct scene){policy, argv};
}
