/* SPDX-License-Identifier: MIT */
/* What the built-in rules cost a launch and a search, for a user with a furnished home folder. */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define OLDER "linux: {landlock_abi: 6}"
#define NO_NAMESPACES "linux: {namespaces: off, landlock_abi: 4}"

/* The home folder lies beside the workspace, and not in it. */
static const char furnish[] =
	"set -e; mkdir project home; cd home\n"
	"mkdir -p .ssh .aws .config/gh .config/google-chrome .local/share/keyrings .cargo .cache\n"
	"touch .ssh/id_ed25519 .ssh/id_ed25519.pub .ssh/known_hosts .ssh/config .aws/credentials\n"
	"touch .config/gh/hosts.yml .netrc .bash_history .bashrc .gitconfig\n"
	"echo '//example.org/:_authToken=x' >.npmrc\n"
	"for i in $(seq 40); do mkdir folder$i; done\n"
	"for i in $(seq 20); do mkdir .config/tool$i .local/share/tool$i; done\n";

/* A command under nothing but Landlock, to show what the kernel takes for its part. */
struct landlocked {
	const char *const *argv;
	const char *const *folders; /* whose entries get a rule each, beside one for the root */
};

enum {
	CALL_CREATE = 444,
	CALL_ADD_RULE,
	CALL_RESTRICT,
	READ_FILE = 1 << 2
};

static void allow_reading(int ruleset, int folder, const char *name)
{
	const struct __attribute__((packed)) {
		uint64_t rights;
		int32_t fd;
	} rule = {READ_FILE, openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)};

	syscall(CALL_ADD_RULE, ruleset, 1, &rule, 0);
	close(rule.fd);
}

static _Noreturn void exec_landlocked(const struct landlocked *job)
{
	const int ruleset = (int)syscall(CALL_CREATE, &(uint64_t){READ_FILE}, sizeof(uint64_t), 0);

	allow_reading(ruleset, AT_FDCWD, "/");
	for (const char *const *folder = job->folders; folder && *folder; folder++) {
		DIR *dir = opendir(*folder);

		for (const struct dirent *entry; dir && (entry = readdir(dir));)
			allow_reading(ruleset, dirfd(dir), entry->d_name);
	}
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(CALL_RESTRICT, ruleset, 0) == 0)
		execv(job->argv[0], (char *const *)job->argv);
	_exit(1);
}

static void run_landlocked(void *job)
{
	const pid_t pid = fork();
	int status;

	if (pid == 0)
		exec_landlocked(job);
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
		errx(EXIT_FAILURE, "a command under Landlock alone failed");
}

static void compare_rules(void)
{
	const char *const argv[] = {"/bin/true", NULL};
	const char *const above_secrets[] = {"/", "../home", "../home/.config",
					     "../home/.local/share", NULL};
	struct contender contenders[] = {
		{.name = "one rule", .context = &(struct landlocked){argv, NULL}},
		{.name = "the neighbours", .context = &(struct landlocked){argv, above_secrets}},
	};

	for (size_t i = 0; i < COUNT(contenders); i++)
		contenders[i].run = run_landlocked;
	bench_compare("Launch under Landlock alone", contenders, COUNT(contenders), 500);
}

static void launch(void *manager)
{
	bench_run_true(manager, SBX_BACKEND_SECCOMP);
}

static void compare_launches(void)
{
	struct contender contenders[] = {
		{.name = "default", .context = bench_manager("")},
		{.name = "no caches", .context = bench_manager("caches: none")},
		{.name = "nor secrets",
		 .context = bench_manager("{caches: none, expose: ':secrets'}")},
		{.name = "no built-in rule",
		 .context = bench_manager("{expose: ':secrets', write: ':autorun', tmp: shared, "
					  "hard_links: shared, caches: none}")},
	};

	for (size_t i = 0; i < COUNT(contenders); i++)
		contenders[i].run = launch;
	bench_compare("Launch with a furnished home folder", contenders, COUNT(contenders), 500);
	for (size_t i = 0; i < COUNT(contenders); i++)
		sbx_manager_free(contenders[i].context);
}

static void run_on_new(void *argv)
{
	bench_confine("observe", "", argv);
}

static void run_on_older(void *argv)
{
	bench_confine("observe", OLDER, argv);
}

static void run_without_namespaces(void *argv)
{
	bench_confine("observe", NO_NAMESPACES, argv);
}

static void compare_searches(const char *title, const char *folder)
{
	const char *argv[] = {"/bin/sh", "-c", "! grep -rqs 'is in no file' \"$0\"", folder, NULL};
	struct contender contenders[] = {
		{.name = "unconfined", .run = bench_spawn, .context = argv},
		{.name = "Landlock alone",
		 .run = run_landlocked,
		 .context = &(struct landlocked){argv, NULL}},
		{.name = "default", .run = run_on_new, .context = argv},
		{.name = "ABI 6", .run = run_on_older, .context = argv},
		{.name = "no namespaces", .run = run_without_namespaces, .context = argv},
	};

	bench_compare(title, contenders, COUNT(contenders), 11);
}

int main(void)
{
	bench_spawn(SHELL(furnish));
	bench_enter_project();
	compare_launches();
	compare_rules();
	bench_make_files();
	compare_searches("grep -r over 100,000 files in the workspace", ".");
	compare_searches("grep -r over /usr/include", "/usr/include");
	bench_spawn(SHELL("cd .. && rm -rf project home"));
	return 0;
}
