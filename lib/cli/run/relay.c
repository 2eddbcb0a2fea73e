/* Passing signals on, so that sbx stands in for the command. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/run/terminal.h"

enum {
	TYPED = 0x40 /* added to a signal's number in the pipe */
};

static const int relayed[] = {SIGHUP,  SIGINT,	SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
			      SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU, 0};
static volatile sig_atomic_t interrupted;
static bool hears_terminal; /* so what is typed reaches the command by itself */
static int ends[2] = {-1, -1};

static void on_signal(int number, siginfo_t *info, void *context)
{
	const int saved = errno;
#ifdef SI_KERNEL
	const bool typed = info->si_code == SI_KERNEL && number != SIGHUP;
#else
	const bool typed = info->si_pid == 0 && number != SIGHUP;
#endif
	const char byte = (char)(typed ? number | TYPED : number);

	(void)context;
	if (typed && number == SIGINT)
		interrupted = true;
	if (!typed || !hears_terminal)
		(void)!write(ends[1], &byte, 1);
	errno = saved;
}

void relay_make_pipe(int pair[2])
{
	int made[2];
	bool ok = pipe(made) == 0;

	/* Above the standard streams, which the command would inherit. */
	for (int i = 0; ok && i < 2; i++)
		ok = (pair[i] = fcntl(made[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0 &&
		     close(made[i]) == 0;
	if (!ok)
		cli_fail(SBX_ESYSTEM, "cannot make a pipe: %s", strerror(errno));
}

bool relay_detach(void)
{
	struct sigaction hangup;
	bool detached = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		detached = detached && !isatty(fd) && errno != EBADF;
	hears_terminal = !detached;
	return detached;
}

/* A live sandbox's command is no part of the job, and hears it only through a relayed stream. */
static bool has_relayed_stream(void)
{
	for (int fd = 0; fd <= (cli.json ? STDIN_FILENO : STDERR_FILENO); fd++)
		if (tcgetsid(fd) >= 0 && tcgetsid(fd) == getsid(0))
			return true;
	return false;
}

/* If sbx stopped before the command, the shell would take the terminal from that. */
static void stop_with(sbx_process *process)
{
	raise(SIGSTOP); /* SIGTSTP keeps its handler, for the next Ctrl-Z */
	if (cli.sandbox && !hears_terminal)
		sbx_process_signal(process, SIGCONT, NULL);
}

/* Under --ask the command is no part of the job, so sbx stops it and then itself. */
static void suspend(sbx_process *process)
{
	if (!terminal_signal(SIGSTOP))
		sbx_process_signal(process, SIGSTOP, NULL);
	terminal_flush();
	raise(SIGSTOP);
	if (!terminal_signal(SIGCONT))
		sbx_process_signal(process, SIGCONT, NULL);
}

/* Without a terminal only the first process gets the signal, so a second Ctrl-C ends them all. */
static void pass_typed(sbx_process *process, int number)
{
	static int interrupts;

	if (terminal_signal(number))
		return;
	if (number == SIGINT && interrupts++)
		sbx_process_cancel(process, NULL);
	else
		sbx_process_signal(process, number, NULL);
}

/* A bash that has an EXIT trap stays between us and its program, and can miss a signal. */
static void pass_on(sbx_process *process, int byte)
{
	const int number = byte & ~TYPED;

	if (cli_find("ask") && number == SIGTSTP)
		suspend(process);
	else if (cli_find("save-dir") &&
		 (number == SIGHUP || number == SIGINT || number == SIGTERM))
		sbx_process_cancel(process, NULL);
	else if (byte & TYPED && cli_find("ask"))
		pass_typed(process, number);
	else
		sbx_process_signal(process, number, NULL);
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

	if (cli_find("ask"))
		hears_terminal = false;
	else if (cli.sandbox)
		hears_terminal = has_relayed_stream();
	if (ends[0] < 0) {
		relay_make_pipe(ends);
		fcntl(ends[0], F_SETFL, O_NONBLOCK);
		fcntl(ends[1], F_SETFL, O_NONBLOCK);
	}
	for (size_t i = 0; relayed[i]; i++)
		if (sigaction(relayed[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
			sigaction(relayed[i], &action, NULL);
	CALL(sbx_spawn, env, &process);
	/* A no would be remembered, also for a later command that has someone to ask. */
	if (sbx_exec_env_asks(env) && !questions_are_answered())
		CALL(sbx_process_answer, process, -1, SBX_ANSWER_NO, NULL);
	/* While sbx holds the streams too, a pipeline cannot see the command close them. */
	if (close_streams) {
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
	}
	while ((rc = sbx_process_wait(process, 0, &result, &cli.error)) == SBX_EAGAIN) {
		sbx_error_free(cli.error);
		struct waiting waiting = {
			{events_take_one(process, sbx_exec_env_asks(env)), {ends[0], POLLIN, 0}},
			2,
			-1};

		if (sbx_process_take_stop(process))
			stop_with(process);
		questions_serve(process, &waiting);
		terminal_relay(&waiting);
		waiting_wait(&waiting);
		while (read(ends[0], &number, 1) == 1)
			pass_on(process, number);
	}
	for (size_t i = 0; relayed[i]; i++)
		sigaction(relayed[i], &before[i], NULL);
	events_write_rest(process);
	questions_drop();
	terminal_flush();
	cli_check(rc);
	sbx_process_free(process);
	return result;
}

void relay_interrupt(void)
{
	interrupted = true;
	(void)!write(ends[1], &(char){SIGINT | TYPED}, 1);
}

bool relay_interrupted(void)
{
	return interrupted;
}
