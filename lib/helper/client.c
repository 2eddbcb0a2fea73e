/* The process that stands in for a live sandbox's command, when a host starts that by itself. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "events/audit.h"
#include "helper/helper.h"
#include "protocol/wire.h"
#include "protocol/within.h"
#include "supervisor/descriptors.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "util/fd.h"
#include "workspace/address.h"

static int send_request(struct command *command, int socket, const char *helper,
			struct terminal_relay *relay, sbx_error **err)
{
	const struct launch_streams streams = {{LAUNCH_INHERIT, LAUNCH_INHERIT, LAUNCH_INHERIT},
					       .pty = -1,
					       .log = command->log,
					       .event_requests = -1,
					       .passed = command->passed,
					       .passed_count = command->passed_count};

	command->plan.inherit = true;
	TRY(within_send(socket, helper, &command->plan, &streams, relay, err));
	/* While this process holds them too, no one can see the command close them. */
	streams_release(true);
	descriptors_release(command);
	return 0;
}

/* What is typed reaches a relay too, which passes it on. */
static void pass_signals_on(int signals, int socket, bool is_relayed)
{
	for (struct caught caught; signals_next(signals, &caught);)
		if (caught.number != SIGCHLD &&
		    !(is_relayed && caught.from_terminal && caught.number != SIGHUP))
			wire_send(socket, FRAME_SIGNAL, caught.number, NULL, 0);
}

static int await_report(struct run *run, int socket, const struct terminal_relay *relay,
			sbx_error **err)
{
	struct pollfd polled[] = {
		{socket, POLLIN, 0}, {signals_catch(true), POLLIN, 0}, {run->host, POLLIN, 0}};
	struct report *report = &run->command.report;
	int rc = 1;

	if (polled[1].fd < 0)
		return error_errno(err, SBX_ESETUP, "cannot make a pipe");
	signals_catch_also(SIGTSTP);
	while (rc > 0) {
		if (poll(polled, 3, -1) < 0) {
			if (errno != EINTR)
				return error_errno(err, SBX_ESETUP, "cannot wait for the sandbox");
			continue;
		}
		if (polled[2].revents)
			return error_set(err, SBX_ESETUP, "the host is gone");
		pass_signals_on(polled[1].fd, socket, relay->launch.pid);
		if (polled[0].revents)
			rc = report_receive(socket, report, err);
		if (rc > 0 && report->stopped_by) {
			report->stopped_by = 0;
			within_pause_relay(relay);
			raise(SIGSTOP);
			if (!relay->launch.pid)
				wire_send(socket, FRAME_SIGNAL, SIGCONT, NULL, 0);
		}
	}
	return rc;
}

int client_run(struct run *run, const char *address, const char *helper, sbx_error **err)
{
	struct terminal_relay relay = TERMINAL_RELAY_NONE;
	struct command *command = &run->command;
	AUTO_STRV warnings = {0};
	sbx_error *error = NULL;

	if (run->plan.audit)
		TRY(command->log = audit_open(run->plan.audit, err));
	AUTO_FD socket = address_connect(address, &error);
	int rc = socket < 0 ? socket : send_request(command, socket, helper, &relay, &error);

	if (rc == 0)
		rc = await_report(run, socket, &relay, &error);
	within_end_relay(&relay);
	/* If only the host is gone, the sandbox records the command's end. */
	if (rc < 0 && rc != SBX_ESETUP && command->log >= 0)
		audit_append_once(command->log, &run->plan, &command->plan, error);
	if (rc < 0)
		return error_pass(error, err);
	warnings = command->report.warning;
	command->report.warning = (struct strv){0};
	for (size_t i = 0; i < warnings.count; i++)
		command_warn(command, warnings.items[i]);
	return 0;
}
