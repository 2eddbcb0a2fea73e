#include "supervisor/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/signalfd.h>
#include <sys/syscall.h>
#endif

#include "util/array.h"
#include "util/fd.h"

/* The handler writes a struct caught to this pipe. */
static int ends[2] = {-1, -1};

static void on_signal(int number, siginfo_t *info, void *context)
{
	const int saved = errno;
#ifdef SI_KERNEL
	const struct caught caught = {number, info->si_code == SI_KERNEL};
#else
	const struct caught caught = {number, info->si_pid == 0};
#endif

	(void)context;
	/* A full pipe wakes the reader anyway. */
	(void)!write(ends[1], &caught, sizeof(caught));
	errno = saved;
}

void signals_block_all(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
}

void signals_let_through(int number, const struct sigaction *action)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	sigaction(number, action, NULL);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
}

int signals_catch(bool for_command)
{
	static const int numbers[] = {SIGCHLD, SIGHUP,	SIGINT,	 SIGQUIT, SIGTERM,
				      SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};
	struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};

	if (!fd_pipe(ends) || !fd_set_nonblocking(ends[0]) || !fd_set_nonblocking(ends[1]))
		return -1;
	for (size_t i = 0; i < (for_command ? ARRAY_SIZE(numbers) : 1); i++)
		signals_let_through(numbers[i], &action);
	return ends[0];
}

void signals_catch_also(int number)
{
	signals_let_through(number,
			    &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO});
}

void signals_allow_stop(void)
{
	sigset_t before;

	sigprocmask(SIG_BLOCK, NULL, &before);
	/* Not SIGTTIN, which a command can bring about to escape its timeout. */
	signals_let_through(SIGTSTP, NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

bool signals_next(int fd, struct caught *caught)
{
	return fd_read(fd, caught, sizeof(*caught)) == sizeof(*caught);
}

int signals_watch_children(void)
{
#ifdef __linux__
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, SIGCHLD);
	return signalfd(-1, &one, SFD_NONBLOCK | SFD_CLOEXEC);
#else
	return signals_catch(false);
#endif
}

void signals_drain(int fd)
{
	char unwanted[1024];

	while (fd_read(fd, unwanted, sizeof(unwanted)) == sizeof(unwanted))
		;
}

void signals_reset(void)
{
	for (int number = 1; number < NSIG; number++) {
#ifdef __linux__
		/* posix_spawn() leaves the C library's two private signals ignored. */
		static const uint64_t by_default[8];

		syscall(SYS_rt_sigaction, number, by_default, NULL, NSIG / 8);
#else
		signal(number, SIG_DFL);
#endif
	}
}

void signals_unblock_all(void)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

void signals_die_of(int number)
{
	signals_block_all();
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	signals_let_through(number, &(struct sigaction){.sa_handler = SIG_DFL});
	raise(number);
}
