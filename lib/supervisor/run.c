#include "supervisor/run.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "protocol/wire.h"

int64_t run_tree_limits(const struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;

	return plan->tree_limits & ((plan->memory ? BIT(GUARANTEE_MEMORY) : 0) |
				    (plan->millicpus ? BIT(GUARANTEE_CPUS) : 0) |
				    (plan->processes ? BIT(GUARANTEE_PROCESSES) : 0));
}

int64_t run_cpu_seconds(const struct run *run)
{
	return (run->plan.cpu_time_ms + 999) / 1000;
}

void run_warn(struct run *run, const char *text)
{
	strv_add(&run->report.warning, text);
	if (run->control < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", text);
}

void run_event_listen(struct run *run, unsigned int port, unsigned int host_port)
{
	char grant[sizeof("ports=4294967295")];
	const struct sbx_event event = {.type = SBX_EVENT_LISTEN,
					.denial.grant = host_port ? NULL : grant,
					.port = port,
					.host_port = host_port};

	snprintf(grant, sizeof(grant), "ports=%u", port);
	denial_log_queue(&run->denials, MOST_EVENT_BYTES);
	/* Denials fill only half of this, and so cannot crowd out a server. */
	if (event_queue_size(&run->report.events) < 2 * (size_t)MOST_EVENT_BYTES)
		event_queue_add(&run->report.events, &event);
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
		channel_send(run->channel, &message);
	else if (run->control >= 0)
		wire_send(run->control, FRAME_STEP, 0, message.text, strlen(message.text));
	else
		dprintf(STDERR_FILENO, "sbx-helper: debug: %s\n", message.text);
	errno = saved;
}
