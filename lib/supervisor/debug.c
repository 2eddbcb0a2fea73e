#include "supervisor/debug.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "protocol/wire.h"

static bool wanted;
static int to_host = -1, to_supervisor = -1;

void debug_start(const struct run *run, int channel)
{
	wanted = run->plan.setting[KEY_DEBUG];
	to_host = run->control;
	to_supervisor = channel;
}

void debug_step(const char *format, ...)
{
	const int saved = errno;
	struct message message;
	va_list args;

	if (!wanted)
		return;
	message = (struct message){.type = MESSAGE_STEP};
	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	/* A name in the workspace may hold anything, and this may go to a terminal. */
	for (char *at = message.text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\177')
			*at = '?';
	if (to_supervisor >= 0)
		channel_send(to_supervisor, &message);
	else if (to_host >= 0)
		wire_send(to_host, FRAME_STEP, 0, message.text, strlen(message.text));
	else
		dprintf(STDERR_FILENO, "sbx-helper: debug: %s\n", message.text);
	errno = saved;
}
