#include "protocol/within.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysmacros.h>
#endif

#include "protocol/wire.h"
#include "util/clock.h"
#include "util/fd.h"

static bool is_own_terminal(int fd)
{
	const pid_t session = fd < 0 ? -1 : tcgetsid(fd);

	return session >= 0 && session == getsid(0);
}

bool within_is_foreground(int terminal)
{
	const pid_t group = tcgetpgrp(terminal);

	return group < 0 || group == getpgrp();
}

static int find_own_terminal(const struct launch_streams *streams)
{
	int found = 0;

	for (int i = 0; i < 3; i++)
		if (is_own_terminal(streams->standard[i] == LAUNCH_INHERIT ? i
									   : streams->standard[i]))
			found |= BIT(i);
	return found;
}

/* Under su -c or setsid, the user's terminal is inherited without being the controlling one. */
static int find_inherited_terminal(const struct launch_streams *streams)
{
	struct stat first = {0}, st;
	int found = 0;

	for (int i = 0; i < 3; i++)
		if (streams->standard[i] == LAUNCH_INHERIT && isatty(i) && fstat(i, &st) == 0 &&
		    (!found || st.st_rdev == first.st_rdev)) {
			first = st;
			found |= BIT(i);
		}
	return found;
}

static int open_terminal(const char *name, int flags)
{
	return fd_lift(open(name, O_RDWR | O_NOCTTY | O_CLOEXEC | flags));
}

#ifdef __linux__
/* A command may have taken over the spawner, so the wait is bounded and the answer is checked. */
static int ask_for_master(int sandbox)
{
	const int64_t deadline = clock_after(5000);
	const dev_t ptmx = makedev(5, 2);
	struct frame frame;
	struct stat st;
	int ends[2];

	if (sandbox < 0 || !fd_socketpair(SOCK_STREAM, ends))
		return -1;
	AUTO_FD ours = ends[0], master = -1;
	const bool asked = wire_send_fd(sandbox, FRAME_TERMINAL, ends[1], NULL);

	fd_close(&ends[1]);
	while (asked &&
	       poll(&(struct pollfd){ours, POLLIN, 0}, 1, clock_poll_timeout(deadline)) < 0 &&
	       errno == EINTR)
		;
	wire_recvmsg(ours, (struct iovec){&frame, sizeof(frame)}, &master, 1, MSG_DONTWAIT);
	if (fstat(master, &st) < 0 || !S_ISCHR(st.st_mode) || st.st_rdev != ptmx)
		return -1;
	return fd_lift(fd_take(&master));
}

/* Not by name, which here may be that of another terminal. */
static int open_slave(int master, int flags)
{
	return fd_lift(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC | flags));
}
#else
static int ask_for_master(int sandbox)
{
	(void)sandbox;
	return -1;
}

static int open_slave(int master, int flags)
{
	char name[128];

	return ptsname_r(master, name, sizeof(name)) == 0 ? open_terminal(name, flags) : -1;
}
#endif

bool within_make_pty(int sandbox, unsigned int rows, unsigned int columns, int ends[2])
{
	AUTO_FD master = ask_for_master(sandbox);

	if (master < 0)
		return fd_pty(rows, columns, ends);
	if (!fd_pty_resize(master, rows, columns) || (ends[1] = open_slave(master, 0)) < 0)
		return false;
	ends[0] = fd_take(&master);
	return true;
}

/* While the caller is in the background, the modes are those of the shell's line editor. */
static bool make_like(int socket, int terminal, int ends[2], struct termios *modes)
{
	struct winsize size;

	return ioctl(terminal, TIOCGWINSZ, &size) == 0 &&
	       within_make_pty(socket, size.ws_row, size.ws_col, ends) &&
	       (!within_is_foreground(terminal) ||
		(tcgetattr(terminal, modes) == 0 && tcsetattr(ends[1], TCSANOW, modes) == 0)) &&
	       tcgetattr(ends[1], modes) == 0;
}

static bool has_own_terminal(void)
{
	AUTO_FD terminal = open_terminal("/dev/tty", O_NONBLOCK);

	return terminal >= 0;
}

/* A copy of the preferred stream if that is relayed, and otherwise of another that is. */
static int copy_stream(int relayed, int from)
{
	for (int i = from; i < from + 3; i++)
		if (relayed & BIT(i % 3))
			return fd_dup(i % 3);
	return -1;
}

/* Stores the new terminal in ends, even on failure. */
static int start_relay(int socket, const char *helper, int relayed, bool is_own, int ends[2],
		       struct launch *launch, sbx_error **err)
{
	AUTO_FD keys =
		is_own ? open_terminal("/dev/tty", O_NONBLOCK) : copy_stream(relayed, STDIN_FILENO);
	AUTO_FD screen =
		is_own ? open_terminal("/dev/tty", 0) : copy_stream(relayed, STDOUT_FILENO);
	AUTO_FD slave = -1;
	struct termios modes = {0};

	if (keys < 0 || screen < 0 || !make_like(socket, screen, ends, &modes) ||
	    (slave = open_slave(ends[0], O_NONBLOCK)) < 0)
		return error_errno(err, SBX_ESYSTEM, "cannot make a terminal for the command");
	TRY(launch_helper(helper, WITHIN_RELAY_OPTION,
			  &(struct launch_streams){{keys, screen, slave}, .pty = ends[0]}, launch,
			  err));
	if (!wire_send(launch->control, FRAME_INPUT, relayed, &modes, sizeof(modes)))
		return error_errno(err, SBX_EHELPER, "%s did not take the terminal", helper);
	return 0;
}

static int relay_terminal(int socket, const char *helper, int relayed, int made[3],
			  struct launch_streams *streams, struct terminal_relay *relay,
			  sbx_error **err)
{
	int ends[2];

	TRY(start_relay(socket, helper, relayed, find_own_terminal(streams), made, &relay->launch,
			err));
	for (int i = 0; i < 3; i++)
		if (relayed & BIT(i))
			streams->standard[i] = made[1];
	streams->pty = made[0];
	if (streams->event_requests >= 0)
		return 0;
	if (!fd_socketpair(SOCK_STREAM, ends))
		return error_errno(err, SBX_ESYSTEM, "cannot make a socket for sbx-helper");
	relay->event_requests = ends[0];
	streams->event_requests = made[2] = ends[1];
	return 0;
}

int within_send(int socket, const char *helper, const struct command_plan *command,
		const struct launch_streams *streams, struct terminal_relay *relay, sbx_error **err)
{
	struct command_plan sent = *command; /* shallow: only a number changes */
	struct launch_streams theirs = *streams;
	int made[] = {-1, -1, -1}, relayed = find_own_terminal(streams);

	for (int i = 0; i < streams->passed_count; i++)
		if (is_own_terminal(streams->passed[i].fd))
			return error_set(
				err, SBX_EUNSUPPORTED,
				"fail-closed: descriptor %d is the host's terminal, which a "
				"live sandbox can have only as a standard stream",
				streams->passed[i].number);
	/* No shell is above the group of the session's leader, to continue it. */
	sent.job_control = relayed && getpgrp() != getsid(0);
	if (!relayed && (relayed = find_inherited_terminal(streams)) && has_own_terminal())
		relayed = 0;
	int rc = relayed ? relay_terminal(socket, helper, relayed, made, &theirs, relay, err) : 0;

	/* A sandbox that has not taken the request says why. */
	if (rc == 0 && !launch_send_request(socket, &sent, &theirs) && errno != EPIPE &&
	    errno != ECONNRESET)
		rc = errno == ENOMEM ? error_nomem(err)
				     : error_errno(err, SBX_ESYSTEM, "cannot reach the sandbox");
	for (int i = 0; i < 3; i++)
		fd_close(&made[i]);
	return rc;
}

void within_pause_relay(const struct terminal_relay *relay)
{
	char byte = 0;

	if (relay->launch.pid && fd_send_all(relay->launch.control, &byte, 1))
		fd_read(relay->launch.control, &byte, 1);
}

void within_end_relay(struct terminal_relay *relay)
{
	launch_close(&relay->launch);
	fd_close(&relay->launch.pidfd);
	fd_close(&relay->event_requests);
}
