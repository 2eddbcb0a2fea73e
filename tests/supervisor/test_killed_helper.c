/* SPDX-License-Identifier: MIT */
/* Whichever processes of a run are killed, it has one line in the log and leaves nothing behind. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/killing.h"

#define AUDITED "audit: ../outside/log\n"
#define STAY ": >ready; " AWAIT_GO

static const char *const hosts[] = {
	"",
	"linux: {namespaces: off, landlock_abi: 4}",
	"linux: {resident: true}\nlimits: {processes: 50}",
	"hosts: [127.0.0.1:9]",
	"backend: ulimit",
};

START_TEST(the_run_has_one_line)
{
	const struct killing *killing = &killings[_i % KILLINGS];

	run_and_kill(owned_env(format(AUDITED "%s", hosts[_i / KILLINGS]), owned_spec(SHELL(STAY))),
		     killing);
	assert_one_line("../outside/log");
}

/* The host has yet to ask how the run went, or never does. */
START_TEST(a_run_that_has_ended_gets_no_second_line)
{
	sbx_spec *spec = owned_spec(ARGV("head", "-c", "4000000", "/dev/zero"));
	sbx_process *process = NULL;
	sbx_result *result = NULL;

	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_CAPTURE, &err));
	OK(sbx_spawn(owned_env(AUDITED, spec), &process, &err));
	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	kill_helpers(getpid(), EVERY_PROCESS);
	if (_i)
		FAILS(sbx_process_wait(process, -1, &result, &err), SBX_EHELPER, "sbx-helper");
	sbx_process_free(process);
	assert_one_line("../outside/log");
	assert_contains(read_file("../outside/log"), "\"exited\"");
}

START_TEST(mount_targets_are_removed)
{
	write_file("../outside/file", "text");
	run_and_kill(owned_env("mounts: ['../outside/file:new/folder/file']",
			       owned_spec(SHELL("test -s new/folder/file && " STAY))),
		     &killings[_i]);
	ck_assert(!exists("new"));
}

START_TEST(cgroups_are_removed)
{
	const char *script = "grep -o 'sbx-[0-9-]*' /proc/self/cgroup | head -n1 >group; " STAY;
	glob_t found;

	run_and_kill(
		owned_env(format("%s\nlimits: {processes: 50, memory: 1G}", hosts[_i / LITTERING]),
			  owned_spec(SHELL(script))),
		&killings[_i % LITTERING]);

	const char *name = read_file("group"), *folders = "";

	if (!*name)
		skip("this user cannot make a cgroup");
	for (int depth = 0; depth < 6; depth++, folders = format("%s*/", folders)) {
		const char *pattern =
			format("/sys/fs/cgroup/%s%.*s", folders, (int)strcspn(name, "\n"), name);

		ck_assert_msg(glob(pattern, 0, NULL, &found) == GLOB_NOMATCH, "%s is left",
			      pattern);
	}
}

START_TEST(shared_memory_is_removed)
{
	const char *file = format("/dev/shm/sbx-test-%d", getpid());
	const char *script =
		format("mkdir %s && : >%s/file && { ipcmk -M 4096 && ipcmk -Q && ipcmk -S 1; } | "
		       "sed 's/.*: //' >ids && " STAY,
		       file, file);

	run_and_kill(owned_env(hosts[1], owned_spec(SHELL(script))), &killings[_i]);

	char *ids = format("%s", read_file("ids"));
	const int segment = (int)strtol(ids, &ids, 10), queue = (int)strtol(ids, &ids, 10);
	const char *last = ids;
	const int set = (int)strtol(ids, &ids, 10);

	ck_assert_msg(ids > last, "ipcmk made fewer than three objects");
	ck_assert(!exists(file));
	ck_assert_int_lt(shmctl(segment, IPC_STAT, &(struct shmid_ds){0}), 0);
	ck_assert_int_lt(msgctl(queue, IPC_STAT, &(struct msqid_ds){0}), 0);
	ck_assert_int_lt(semctl(set, 0, GETVAL), 0);
}

/* As in `server & exec sbx-helper ...`. With init killed, it is the helper that ends the tree. */
START_TEST(a_child_that_the_helper_inherited_is_left_alone)
{
	const sbx_exec_env *env = owned_env(
		"backend: ulimit", owned_spec(SHELL(HOLD_LIVENESS_FIFO LINGER " & " STAY)));
	const int liveness = make_liveness_fifo();
	const char *const *argv, *const *envp;
	int line[2];
	char byte;

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) == 0);

	const pid_t helper = fork();

	MUST(helper >= 0);
	if (helper == 0) {
		close(line[0]);
		if (fork() == 0)
			_exit(read(line[1], &byte, 1) != 1 || write(line[1], &byte, 1) != 1);
		execve(argv[0], (char *const *)argv, (char *const *)envp);
		_exit(1);
	}
	close(line[1]);
	await_path("ready");
	kill_helpers(getpid(), LAST_HELPER);
	wait_status(helper);
	ck_assert(readable_within(liveness, 0));
	ck_assert_msg(send(line[0], "!", 1, MSG_NOSIGNAL) == 1 && read(line[0], &byte, 1) == 1,
		      "it was killed");
}

/*
 * With the /proc of an outer PID namespace, in which each of the first forty processes is the
 * parent of the next. The bystander has one of those numbers in the inner namespace.
 */
START_TEST(another_namespaces_proc_does_not_lead_to_a_bystander)
{
	if (run_command(UNCONFINED, "", SHELL("unshare -Urpf --mount-proc unshare -pf true"))
		    .status)
		skip("this user cannot make a PID namespace");
	write_file("outer", "if [ $1 -gt 0 ]; then sh outer $(($1 - 1)) \"$2\"; "
			    "else unshare -pf sh inner \"$2\"; fi; exit\n");
	write_file("command", LINGER " & read go <gate\n");
	write_file("inner", "mkfifo gate\n"
			    "\"$1\" run --set backend=ulimit sh command & run=$!\n"
			    "exec 3>gate\n" LINGER " & bystander=$!\n"
			    "echo >&3; wait $run\n"
			    "kill -USR1 $bystander; wait $bystander; kill -l $?\n");

	const struct ran ran = run_command(
		UNCONFINED, "",
		ARGV("unshare", "-Urpf", "--mount-proc", "sh", "outer", "40", built("bin/sbx")));

	ck_assert_str_eq(ran.out, "USR1\n");
	assert_contains(ran.err, "ended 1 idle process that the command left running: sleep\n");
}

TEST_MAIN(TIMES(the_run_has_one_line, COUNT(hosts) * KILLINGS),
	  TIMES(a_run_that_has_ended_gets_no_second_line, 2),
	  TIMES(mount_targets_are_removed, LITTERING), TIMES(cgroups_are_removed, 2 * LITTERING),
	  TIMES(shared_memory_is_removed, LITTERING),
	  ONCE(a_child_that_the_helper_inherited_is_left_alone),
	  ONCE(another_namespaces_proc_does_not_lead_to_a_bystander))
