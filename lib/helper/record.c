/* Seeing to it that a run has its line in the audit log. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/streams.h"
#include "helper/tree.h"
#include "plan/audit.h"
#include "util/array.h"
#include "util/fd.h"

/* Hosts end a command with SIGKILL, and to them the supervisor is the command. */
static _Noreturn void witness(const struct run *run, int log, int lifeline)
{
	enum {
		HOST_GRACE_MS = 200
	};
	static const sbx_error killed = {SBX_EHELPER, "sbx-helper was killed"};
	int kept[] = {log, lifeline, run->host};
	char byte;

	setsid();
	streams_release(false);
	/* No one would see the end of a socket or pipe of which we held a copy. */
	if (!tree_keep_only(kept, ARRAY_SIZE(kept)))
		_exit(1);
	fd_read(kept[1], &byte, 1);
	/* A library that is still there makes this record itself. */
	if (run->control < 0 || poll(&(struct pollfd){kept[2], POLLIN, 0}, 1, HOST_GRACE_MS) > 0)
		audit_append(kept[0],
			     &(struct audit_entry){&run->plan, NULL, "error", &killed, false},
			     NULL);
	_exit(0);
}

static int supervise_witnessed(struct run *run, int log, sbx_error **err)
{
	int lifeline[2], rc;
	pid_t pid;

	signal(SIGCHLD, SIG_DFL);
	if (!fd_pipe(lifeline) || (pid = fork()) < 0)
		return error_errno(err, SBX_ESETUP, "audit: cannot start a process");
	if (pid == 0) {
		fd_close(&lifeline[1]);
		witness(run, log, lifeline[0]);
	}
	rc = supervise(run, err);
	run->report.cause = errno;
	/* It has usually gone with the tree. */
	if (waitpid(pid, NULL, WNOHANG) == 0 && kill(pid, SIGKILL) == 0)
		waitpid(pid, NULL, 0);
	return rc;
}

int run_and_record(struct run *run, sbx_error **err)
{
	struct audit_entry entry = {.plan = &run->plan, .outcome = "error"};
	int log, rc;
	sbx_error *unwritten = NULL;

	if (!run->plan.audit) {
		rc = supervise(run, err);
		run->report.cause = errno;
		return rc;
	}
	log = audit_open(run->plan.audit, err);
	if (log < 0)
		return log;
	rc = supervise_witnessed(run, log, err);
	entry.report = rc == 0 ? &run->report : NULL;
	entry.error = *err;
	/* The library records the errors that it hears of. */
	if ((rc < 0 && run->control >= 0) || audit_append(log, &entry, &unwritten) == 0)
		return rc;
	strv_add(&run->report.warning, unwritten->message);
	if (run->control < 0)
		dprintf(STDERR_FILENO, "sbx-helper: %s\n", unwritten->message);
	error_free(unwritten);
	return rc;
}
