/* SPDX-License-Identifier: MIT */
#include "killing.h"

#include <signal.h>
#include <unistd.h>

const struct killing killings[KILLINGS] = {
	{FIRST_HELPER, HOST_WAITS},
	{FIRST_HELPER, HOST_ONLY_FREES},
	{FIRST_HELPER, HOST_DIES},
	{FIRST_HELPER, HOST_EXPORTED},
	{LAST_HELPER, HOST_WAITS},
	{LAST_HELPER, HOST_DIES},
	{LAST_HELPER, HOST_EXPORTED},
	{WATCHDOG, HOST_WAITS},
	{WATCHDOG, HOST_DIES},
	{BY_NAME, HOST_WAITS},
	{BY_NAME, HOST_ONLY_FREES},
	{BY_NAME, HOST_DIES},
	{BY_NAME, HOST_EXPORTED},
	{EVERY_PROCESS, HOST_WAITS},
	{EVERY_PROCESS, HOST_ONLY_FREES},
};

static bool is_named(pid_t pid, const char *start)
{
	const char *name = read_file(format("/proc/%d/comm", pid));

	return name && strncmp(name, start, strlen(start)) == 0;
}

void kill_helpers(pid_t ancestor, enum victims victims)
{
	const char *name = victims == WATCHDOG ? "sbx-watchdog" : "sbx-helper";
	const struct family family = family_of(ancestor);
	pid_t chosen[COUNT(family.pids)];
	size_t first = 0, count = 0;

	for (size_t i = 0; i < family.count; i++)
		if (is_named(family.pids[i], victims == EVERY_PROCESS ? "sbx-" : name))
			chosen[count++] = family.pids[i];
	ck_assert_uint_gt(count, 0);
	if (victims == FIRST_HELPER)
		count = 1;
	else if (victims == LAST_HELPER)
		first = count - 1;
	/* Stopped first, so that none can act on the death of another, nor its id be used again. */
	for (size_t i = first; i < count; i++)
		kill(chosen[i], SIGSTOP);
	for (size_t i = count; i-- > first;)
		kill(chosen[i], SIGKILL);
}

static _Noreturn void be_host(const sbx_exec_env *env, bool waits)
{
	sbx_process *process = NULL;
	sbx_result *result = NULL;

	if (sbx_spawn(env, &process, NULL) < 0)
		_exit(1);
	if (waits)
		sbx_process_wait(process, -1, &result, NULL);
	else
		await_path("go");
	sbx_process_free(process);
	_exit(0);
}

void run_and_kill(const sbx_exec_env *env, const struct killing *killing)
{
	const pid_t child = killing->host == HOST_EXPORTED ? start_exported(env) : fork();

	MUST(child >= 0);
	if (child == 0)
		be_host(env, killing->host != HOST_ONLY_FREES);
	await_path("ready");

	const struct family family = family_of(getpid());

	if (killing->host == HOST_DIES)
		MUST(kill(child, SIGSTOP) == 0);
	kill_helpers(getpid(), killing->victims);
	if (killing->host == HOST_DIES)
		MUST(kill(child, SIGKILL) == 0);
	write_file("go", "");
	wait_status(child);
	await_gone(&family);
}

void assert_one_line(const char *log)
{
	const char *text = read_file(log), *end = text ? strchr(text, '\n') : NULL;

	ck_assert_msg(end && !end[1], "the log is not one line: %s", text);
	parse_object(text);
}
