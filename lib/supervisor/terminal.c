#include "supervisor/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysmacros.h>
#endif

#include "supervisor/backend_ops.h"

void terminal_attach(struct run *run)
{
	bool shares = run->command.plan.inherit;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		shares = shares || tcgetpgrp(fd) >= 0;
	if (shares && !run->command.plan.pty)
		run->command.terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
	/* Whatever kills the host's whole group must leave the helper to clean up. */
	if (run->command.terminal < 0 && run->command.control >= 0)
		setsid();
}

/* A real terminal would be hung up for the host too when the session ends. */
bool terminal_take(int fd)
{
#ifdef __linux__
	const unsigned int first_slave = 136, last_slave = 143;
	struct stat st;

	if (fstat(fd, &st) < 0 || major(st.st_rdev) < first_slave || major(st.st_rdev) > last_slave)
		return false;
#endif
	return isatty(fd) && ioctl(fd, TIOCSCTTY, 0) == 0;
}

static bool may_be_led(const struct run *run)
{
	return run->plan.setting[KEY_ASK] && !plan_is_live(&run->plan) && !run->ops->monitor &&
	       run->command.terminal < 0 && !run->command.plan.pty;
}

bool terminal_lead(const struct run *run)
{
	for (int fd = 0; may_be_led(run) && fd <= STDERR_FILENO; fd++)
		if (isatty(fd) && (setsid() > 0 || errno == EPERM) && terminal_take(fd))
			return true;
	return false;
}

bool terminal_join(const struct run *run)
{
	for (int fd = 0; may_be_led(run) && fd <= STDERR_FILENO; fd++)
		if (tcgetsid(fd) == getppid() && setpgid(0, 0) == 0)
			return tcsetpgrp(fd, getpid()) == 0;
	return false;
}

void terminal_pass_through(void)
{
	struct termios modes;

	if (tcgetattr(STDIN_FILENO, &modes) < 0)
		return;
	cfmakeraw(&modes);
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

bool terminal_take_back(const struct run *run)
{
	return tcsetpgrp(run->command.terminal, getpgrp()) == 0;
}

void terminal_restore(const struct run *run)
{
	pid_t holder = run->command.terminal >= 0 ? tcgetpgrp(run->command.terminal) : -1;

	if (holder > 1 && kill(-holder, 0) < 0 && errno == ESRCH)
		terminal_take_back(run);
}
