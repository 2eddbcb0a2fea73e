/* Ordinary calls that the sandbox would break, made to behave as they do outside it. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/broker/net/net.h"
#include "backend/linux/linux.h"
#include "backend/linux/nested.h"
#include "backend/linux/tracer/tracer.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"

/* An id that the namespace lacks gives EINVAL, and programs such as fakeroot only expect EPERM. */
static int refuse_other_ids(const struct notification *notif)
{
	for (const char *letter = notif->call->args; *letter; letter++) {
		const uint32_t id = (uint32_t)notif->request.data.args[letter - notif->call->args];

		if (id != UINT32_MAX && ((*letter == 'u' && id != userns_user(notif->run)) ||
					 (*letter == 'g' && id != userns_group(notif->run))))
			return EPERM;
	}
	return ANSWER_CONTINUE;
}

/* Inside, the host's process group reads as 0, so a shell hands the terminal back to 0. */
static int hand_terminal_back(const struct notification *notif)
{
	pid_t group;

	/* The namespace is an outer sandbox's, whose supervisor comes next. */
	if (nested_is_inner(notif->run))
		return ANSWER_CONTINUE;
	/* With SIGTTOU blocked, as it is now, a background job could take the terminal. */
	if (notif->deferring) {
		const struct tracee *tracee = tracee_find(notif->run, (pid_t)notif->request.pid);

		return tracee->deferred.si_signo == SIGTTOU ? RESTART_UNLESS_HANDLED
							    : RESTART_ALWAYS;
	}
	if (!notif_read(notif, notif_arg(notif, 'a'), &group, sizeof(group)) || group != 0)
		return ANSWER_CONTINUE;
	return terminal_take_back(notif->run) ? ANSWER_DONE : errno;
}

/*
 * A namespace hides the user's other processes, and without one they give EPERM. Shells and
 * PostgreSQL take either for a stale lock. No signal is sent here, and the kernel judges the rest.
 */
static int find_outside(const struct notification *notif)
{
	const pid_t pid = (pid_t)notif_arg(notif, 'i');

	/* Unlike kill(), this passes over threads. */
	if (syscall(SYS_tgkill, pid, pid, 0) < 0)
		return ANSWER_CONTINUE;
	/* A script that waits for its own process to end must not wait for the host's namesake. */
	const int used = notif->run->plan.access.namespaces ? loop_ask_if_used(notif->run, pid) : 0;
	if (used < 0)
		return errno;
	return used ? ANSWER_CONTINUE : ANSWER_DONE;
}

int emulate_call(struct notification *notif)
{
	switch (notif->call->action) {
	case EMULATE_IDS:
		return refuse_other_ids(notif);
	case EMULATE_PTRACE:
		return tracer_hand_over(notif);
	case EMULATE_WAIT:
		tracer_serve_stops(notif->run);
		return ANSWER_CONTINUE;
	case EMULATE_LIVENESS:
		return find_outside(notif);
	case EMULATE_LANDLOCK:
		return openat2_track_landlock(notif->run);
	case EMULATE_DNS_CONNECT:
	case EMULATE_DNS_SEND:
		return name_server_intercept(notif);
	case EMULATE_OWN_NAME:
	case EMULATE_PEER_NAME:
		return apparent_name(notif);
	case EMULATE_SENDER:
		return apparent_sender(notif);
	default:
		return hand_terminal_back(notif);
	}
}
