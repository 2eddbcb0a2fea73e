/* Passing signals on, so that sbx stands in for the command. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/run/run.h"

static const int relayed[] = {SIGHUP,  SIGINT,	SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
			      SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU, 0};
static volatile sig_atomic_t interrupted;
static bool detached;
static int ends[2] = {-1, -1};

static void on_signal(int number, siginfo_t *info, void *context)
{
	const char byte = (char)number;
	const int saved = errno;
#ifdef SI_KERNEL
	const bool typed = info->si_code == SI_KERNEL && number != SIGHUP;
#else
	const bool typed = info->si_pid == 0 && number != SIGHUP;
#endif

	(void)context;
	/* What is typed reaches the command by itself, since it is in the same job. */
	if (typed && number == SIGINT)
		interrupted = true;
	if (!typed || detached || cli.sandbox)
		(void)!write(ends[1], &byte, 1);
	errno = saved;
}

static bool open_pipe(void)
{
	int made[2];
	bool ok = pipe(made) == 0;

	/* Above the standard streams, which the command would inherit. */
	for (int i = 0; ok && i < 2; i++) {
		ends[i] = fcntl(made[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		ok = close(made[i]) == 0 && fcntl(ends[i], F_SETFL, O_NONBLOCK) == 0;
	}
	return ok;
}

bool relay_detach(void)
{
	struct sigaction hangup;

	detached = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		detached = detached && !isatty(fd) && errno != EBADF;
	return detached;
}

sbx_result *relay_run(const sbx_exec_env *env, bool close_streams)
{
	const struct sigaction action = {.sa_sigaction = on_signal,
					 .sa_flags = SA_SIGINFO | SA_RESTART};
	struct sigaction before[sizeof(relayed) / sizeof(relayed[0])] = {0};
	sbx_process *process = NULL;
	sbx_result *result = NULL;
	char number;
	int rc;

	if (ends[0] < 0 && !open_pipe())
		cli_fail(SBX_ESYSTEM, "cannot make a pipe: %s", strerror(errno));
	for (size_t i = 0; relayed[i]; i++)
		if (sigaction(relayed[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
			sigaction(relayed[i], &action, NULL);
	CALL(sbx_spawn, env, &process);
	/* While sbx holds the streams too, a pipeline cannot see the command close them. */
	if (close_streams) {
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
	}
	while ((rc = sbx_process_wait(process, 0, &result, &cli.error)) == SBX_EAGAIN) {
		sbx_error_free(cli.error);
		struct pollfd polled[] = {events_write_one(process), {ends[0], POLLIN, 0}};

		/* If sbx stopped first, the shell would take the terminal from the command. */
		if (sbx_process_take_stop(process))
			raise(SIGSTOP); /* SIGTSTP keeps its handler, for the next Ctrl-Z */
		if (poll(polled, 2, -1) < 0 && errno != EINTR)
			cli_fail(SBX_ESYSTEM, "cannot wait: %s", strerror(errno));
		while (read(ends[0], &number, 1) == 1)
			sbx_process_signal(process, number, NULL);
	}
	for (size_t i = 0; relayed[i]; i++)
		sigaction(relayed[i], &before[i], NULL);
	events_write_rest(process);
	cli_check(rc);
	sbx_process_free(process);
	return result;
}

bool relay_interrupted(void)
{
	return interrupted;
}
