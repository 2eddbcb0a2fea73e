#include "supervisor/run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "protocol/wire.h"
#include "util/clock.h"

#ifndef O_PATH
#define O_PATH 0
#endif

void run_init_command(struct run *run, struct command *command)
{
	*command = (struct command){
		.standard = {-1, -1, -1},
		.terminal = -1,
		.channel = -1,
		.request = -1,
		.control = -1,
		.event_requests = -1,
		.log = -1,
		.denials = {&run->plan, &command->plan, &run->tree, &command->report,
			    .path_to_host = run->command.denials.path_to_host},
		.streams = {.fds = {-1, -1, -1},
			    .master = -1,
			    .slave = -1,
			    .relays = {RELAY_NONE, RELAY_NONE},
			    .input_relay = RELAY_NONE},
		.deadline = CLOCK_NEVER,
	};
}

struct command *run_find_command(struct run *run, int64_t serial)
{
	for (struct command *command = run->command.next; command; command = command->next)
		if (command->serial == serial && !command->concluded)
			return command;
	return &run->command;
}

struct denial_log *run_denials(struct run *run, const struct attempt *attempt)
{
	return &run_find_command(run, attempt->command)->denials;
}

bool run_was_given(const struct run *run, const struct stat *st, int unless_mode, bool or_ended)
{
	for (const struct command *command = &run->command; command; command = command->next)
		for (int i = 0; i < STANDARD_STREAMS + command->passed_count; i++)
			if ((or_ended || !command->concluded) &&
			    command->given[i].st_ino == st->st_ino &&
			    command->given[i].st_dev == st->st_dev &&
			    !(command->given_flags[i] & O_PATH) &&
			    (command->given_flags[i] & O_ACCMODE) != unless_mode)
				return true;
	return false;
}

int64_t run_tree_limits(const struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;

	return plan->tree_limits & ((plan->memory ? BIT(GUARANTEE_MEMORY) : 0) |
				    (plan->millicpus ? BIT(GUARANTEE_CPUS) : 0) |
				    (plan->processes ? BIT(GUARANTEE_PROCESSES) : 0));
}

int64_t run_most_processes(const struct run *run)
{
	return run->plan.processes + (plan_is_live(&run->plan) ? 2 : 0);
}

int64_t run_cpu_seconds(const struct run *run)
{
	return (run->plan.cpu_time_ms + 999) / 1000;
}

void command_warn(struct command *command, const char *text)
{
	strv_add(&command->report.warning, text);
	if (command->control < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", text);
}

void run_warn(struct run *run, const char *text)
{
	command_warn(&run->command, text);
}

void run_event_listen(struct command *command, unsigned int port, unsigned int host_port)
{
	char grant[sizeof("ports=4294967295")];
	const struct sbx_event event = {.type = SBX_EVENT_LISTEN,
					.denial.grant = host_port ? NULL : grant,
					.port = port,
					.host_port = host_port};

	snprintf(grant, sizeof(grant), "ports=%u", port);
	/* The denials of a live sandbox's background processes are no command's events. */
	if (command->serial || !plan_is_live(command->denials.plan))
		denial_log_queue(&command->denials, MOST_EVENT_BYTES);
	/* Denials fill only half of this, and so cannot crowd out a server. */
	if (event_queue_size(&command->report.events) < 2 * (size_t)MOST_EVENT_BYTES)
		event_queue_add(&command->report.events, &event);
}

void run_debug(const struct run *run, const char *format, ...)
{
	const int saved = errno;
	struct message message = {.type = MESSAGE_STEP};
	va_list args;

	if (!run->plan.setting[KEY_DEBUG])
		return;
	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	/* A name in the workspace may hold anything, and this may go to a terminal. */
	for (char *at = message.text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\177')
			*at = '?';
	if (run->inside)
		channel_send(run->command.channel, &message);
	else if (run->command.control >= 0)
		wire_send(run->command.control, FRAME_STEP, 0, message.text, strlen(message.text));
	else
		dprintf(STDERR_FILENO, "sbx-helper: debug: %s\n", message.text);
	errno = saved;
}
