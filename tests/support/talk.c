/* SPDX-License-Identifier: MIT */
#include "talk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "effects.h"
#include "live.h"
#include "owned.h"

void assert_works(const char *policy, const char *const *call)
{
	/* In a folder of its own, so that what it leaves is not in the way. */
	static int controls;
	const char *folder = scratch(format("control%d", controls++));

	make_dir(folder);
	MUST(chdir(folder) == 0);
	control(call);
	MUST(chdir(scratch("ws")) == 0);
	assert_succeeded(run_command(VIA_RUN, policy, probe_argv(call)));
}

void need_datagrams(void)
{
#ifdef __linux__
	int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
	int copy = self < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, self, self, 0);

	if (copy < 0)
		skip("datagram sockets need pidfd_getfd: %s", strerror(errno));
	close(copy);
	close(self);
#endif
}

/* Puts one end of a new pipe in a standard stream's place, and returns the other. */
static int divert(int stream)
{
	int ends[2];

	MUST(pipe(ends) == 0 && dup2(ends[stream], stream) == stream);
	MUST(fcntl(ends[!stream], F_SETFD, FD_CLOEXEC) == 0);
	close(ends[stream]);
	return ends[!stream];
}

struct talk start_talk(enum route route, const char *policy, const char *const *call,
		       const char **line)
{
	sbx_spec *spec = owned_spec(probe_argv(call));

	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_INHERIT, &err));

	const sbx_exec_env *env = route == UNCONFINED ? NULL : owned_env(policy, spec);
	int saved[3];
	struct talk talk;

	for (int fd = 0; fd < 3; fd++)
		MUST((saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 3)) >= 0);
	talk.to = divert(STDIN_FILENO);
	talk.from = divert(STDOUT_FILENO);
	MUST(dup2(STDOUT_FILENO, STDERR_FILENO) >= 0);
	talk.pid = env ? start_exported(env) : start_unconfined(probe_argv(call));
	for (int fd = 0; fd < 3; fd++)
		MUST(dup2(saved[fd], fd) == fd && close(saved[fd]) == 0);

	const char *first = read_through(talk.from, "\n");

	ck_assert_msg(!strstr(first, "probe:"), "%s", first);
	if (line)
		*line = format("%.*s", (int)strlen(first) - 1, first);
	return talk;
}

struct ran end_talk(struct talk talk, const char *answer)
{
	if (answer)
		send_text(talk.to, format("%s\n", answer));
	close(talk.to);

	const char *output = read_to_end(talk.from);

	close(talk.from);
	return (struct ran){wait_status(talk.pid), output, output, "", NULL};
}
