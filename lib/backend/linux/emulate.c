/* Ordinary calls that the sandbox would break, made to behave as they do outside it. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/platform.h"
#include "supervisor/terminal.h"

/* An id that the namespace lacks gives EINVAL, and programs such as fakeroot only expect EPERM. */
static int refuse_other_ids(const struct trap *trap)
{
	for (const char *letter = trap->call->args; *letter; letter++) {
		const uint32_t id = (uint32_t)trap->request.data.args[letter - trap->call->args];

		if (id != UINT32_MAX && ((*letter == 'u' && id != userns_user()) ||
					 (*letter == 'g' && id != userns_group())))
			return EPERM;
	}
	return ANSWER_CONTINUE;
}

/*
 * Inside, the host's process group reads as 0, so that is what a shell hands the terminal back
 * to.
 */
static int hand_terminal_back(const struct trap *trap)
{
	pid_t group;

	/* With SIGTTOU blocked, as it is now, a background job could take the terminal. */
	if (trap->deferring)
		return tracee_find((pid_t)trap->request.pid)->deferred.si_signo == SIGTTOU
			       ? RESTART_UNLESS_HANDLED
			       : RESTART_ALWAYS;
	if (!trap_read(trap, trap_arg(trap, 'a'), &group, sizeof(group)) || group != 0)
		return ANSWER_CONTINUE;
	return terminal_take_back(trap->run) ? ANSWER_DONE : errno;
}

/*
 * A namespace hides the user's other processes, and without one they give EPERM. Shells and
 * PostgreSQL take either for a stale lock. No signal is sent here, and the kernel judges the rest.
 */
static int find_outside(const struct trap *trap)
{
	const pid_t pid = (pid_t)trap_arg(trap, 'i');
	int used;

	/* Unlike kill(), this passes over threads. */
	if (syscall(SYS_tgkill, pid, pid, 0) < 0)
		return ANSWER_CONTINUE;
	/* A script that waits for its own process to end must not wait for the host's namesake. */
	used = trap->run->plan.namespaces ? supervise_ask_if_used(pid) : 0;
	if (used < 0)
		return errno;
	return used ? ANSWER_CONTINUE : ANSWER_DONE;
}

int mend_call(struct trap *trap)
{
	switch (trap->call->action) {
	case MEND_IDS:
		return refuse_other_ids(trap);
	case MEND_PTRACE:
		return tracer_hand_over(trap);
	case MEND_WAIT:
		platform_serve_stops();
		return ANSWER_CONTINUE;
	case MEND_LIVENESS:
		return find_outside(trap);
	default:
		return hand_terminal_back(trap);
	}
}
