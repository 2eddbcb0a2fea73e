/*
 * linux.resident: a helper that is started before it is needed. It builds its sandbox as far as the
 * execve(), and waits for one request. It declines if the sandbox is no longer what a new one would
 * be, and the library then starts an ordinary helper.
 */
#include <unistd.h>

#include "supervisor/child.h"
#include "supervisor/request.h"
#include "supervisor/supervisor.h"
#include "util/array.h"

/* A signal that came before the request was not meant for its command. */
static bool has_signal(struct pollfd caught)
{
	sigset_t pending;
	bool any = sigpending(&pending) < 0;

	for (int number = 1; number < NSIG; number++)
		any |= sigismember(&pending, number) == 1;
	/* A handler may have run only after poll() had found the request. */
	return any || poll(&caught, 1, 0) != 0;
}

static bool accept_request(struct supervisor *s)
{
	struct run *run = s->run;
	struct command *command = &run->command;
	struct pollfd polled[] = {{command->control, POLLIN, 0},
				  {run->host, POLLIN, 0},
				  {command->channel, POLLIN, 0},
				  {s->signals, POLLIN, 0}};

	/* If there is time, a first check brings in the memory that the second will need. */
	if (run->ahead && poll(polled, 1, 0) == 0 && !run->ops->is_fresh(run))
		return false;
	return poll(polled, ARRAY_SIZE(polled), -1) == 1 && polled[0].revents &&
	       request_receive(command->control, command, NULL) == 0 && !has_signal(polled[3]) &&
	       streams_place(command) && (!run->ahead || run->ops->is_fresh(run));
}

void resident_await(struct supervisor *s)
{
	struct run *run = s->run;

	setsid();
	run->ahead = run->ops->take_snapshot && run->ops->take_snapshot(run);
	if ((!run->ahead || supervise_ahead(s)) && accept_request(s))
		return;
	wire_send(run->command.control, FRAME_DECLINED, 0, NULL, 0);
	close(run->command.control);
	lifecycle_end(s);
	child_dismiss(&run->watchdog);
	_exit(0);
}
