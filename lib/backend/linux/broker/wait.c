/* Calls that block. The broker must go on answering, so each waits in a process of its own. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "backend/linux/broker/broker.h"
#include "supervisor/child.h"
#include "supervisor/signals.h"
#include "util/array.h"
#include "util/clock.h"

enum {
	FIRST_TRY_MS = 1,
	TICK_MS = 20
};

/* Tells a waiter that its caller has a stop pending. Linux itself never sends this signal. */
#define STOP_PENDING SIGSTKFLT

static void ignore(int number)
{
	(void)number;
}

/* Interrupts this process's system calls at that interval. 0 ends it. */
static bool interrupt_every(const struct run *run, long milliseconds)
{
	struct broker_state *state = broker_state(run);
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
	const struct timespec interval = {0, milliseconds * 1000000};

	if (state->timer_owner != getpid()) {
		if (timer_create(CLOCK_MONOTONIC, &event, &state->timer) < 0)
			return false;
		state->timer_owner = getpid();
		signals_let_through(SIGURG, &(struct sigaction){.sa_handler = ignore});
	}
	return timer_settime(state->timer, 0, &(struct itimerspec){interval, interval}, NULL) == 0;
}

void wait_close(const struct run *run, int fd)
{
	interrupt_every(run, FIRST_TRY_MS);
	close(fd);
	interrupt_every(run, 0);
}

static int by_number(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* A copy of some pipe or socket would keep it open for as long as we wait. */
static void close_all_but_held(struct notification *notif)
{
	unsigned int first = 0;

	notif->held[notif->held_count++] = notif->listener;
	qsort(notif->held, notif->held_count, sizeof(int), by_number);
	for (size_t i = 0; i < notif->held_count; first = (unsigned int)notif->held[i++] + 1)
		if ((unsigned int)notif->held[i] > first)
			syscall(SYS_close_range, first, notif->held[i] - 1, 0);
	syscall(SYS_close_range, first, ~0U, 0);
	notif->listener = dup(notif->listener);
}

/* The caller runs no handler until we answer, so we have to end the call for it. */
int wait_interruption(const struct notification *notif, uint64_t signals, int *ticks)
{
	/* A traced task is sent even the signals that it ignores. */
	const int64_t open =
		(int64_t)signals & ~(caller_number(notif, "status", "\nSigBlk:", 16) |
				     (int64_t)task_signals((pid_t)notif->request.pid).ignored);
	bool shared = caller_number(notif, "status", "\nShdPnd:", 16) & open;
	sigset_t ours;

	if ((sigpending(&ours) == 0 && sigismember(&ours, STOP_PENDING) == 1) ||
	    (caller_number(notif, "status", "\nSigPnd:", 16) & open) ||
	    (shared && caller_number(notif, "status", "\nThreads:", 10) == 1))
		return RESTART_UNLESS_HANDLED;
	/*
	 * If another thread takes the signal, a restart would reach the program as an errno. So we
	 * give the others time, and then go by the kernel's preference for the first thread.
	 */
	*ticks = shared ? *ticks + 1 : 0;
	if (*ticks < 2)
		return 0;
	return caller_process(notif) == (pid_t)notif->request.pid ? RESTART_UNLESS_HANDLED : EINTR;
}

static int keep_trying(struct notification *notif, wait_step *step, void *job, int sock)
{
	struct timeval limit = {0};
	int answer, ticks = 0, domain = AF_UNIX;

	getsockopt(sock, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)});
	getsockopt(sock, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof(limit)});
	const int64_t deadline = clock_after(limit.tv_sec * 1000 + limit.tv_usec / 1000);
	if (!interrupt_every(notif->run, TICK_MS))
		return ENOBUFS;
	while ((answer = step(notif, job)) == EINTR && notif_is_live(notif)) {
		answer = wait_interruption(notif, UINT64_MAX, &ticks);
		if (!answer && timerisset(&limit) && clock_now() >= deadline)
			answer = notif->call->action == DO_CONNECT && domain != AF_UNIX
					 ? EINPROGRESS
					 : EAGAIN;
		/* What has been sent must be reported. */
		if (answer)
			return notif->value > 0 ? ANSWER_DONE : answer;
	}
	return answer;
}

static void reap_waiters(struct broker_state *state)
{
	for (size_t i = state->waiter_count; i-- > 0;)
		if (waitpid(state->waiters[i].pid, NULL, WNOHANG) != 0)
			state->waiters[i] = state->waiters[--state->waiter_count];
}

void wait_interrupt(const struct run *run, bool (*interrupt)(pid_t caller, pid_t context),
		    pid_t context)
{
	struct broker_state *state = broker_state(run);

	reap_waiters(state);
	for (size_t i = 0; i < state->waiter_count; i++)
		if (interrupt(state->waiters[i].caller, context))
			kill(state->waiters[i].pid, STOP_PENDING);
}

int wait_answer(pid_t child)
{
	int status = child_wait(&child);

	return WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
}

void wait_stop(const struct run *run)
{
	struct broker_state *state = broker_state(run);

	for (size_t i = 0; i < state->waiter_count; i++)
		kill(state->waiters[i].pid, SIGKILL);
	while (state->waiter_count)
		wait_answer(state->waiters[--state->waiter_count].pid);
}

static int try_briefly(struct notification *notif, wait_step *step, void *job)
{
	int answer = interrupt_every(notif->run, FIRST_TRY_MS) ? step(notif, job) : ENOBUFS;

	interrupt_every(notif->run, 0);
	return answer;
}

static int start_waiter(struct notification *notif, wait_step *step, void *job, int sock)
{
	struct broker_state *state = broker_state(notif->run);

	if (notif->deferring)
		return notif->value > 0 ? ANSWER_DONE : RESTART_UNLESS_HANDLED;
	reap_waiters(state);
	/* Yama lets only an ancestor open this, and the waiter is none. */
	if (notif->memory < 0)
		notif->memory = caller_open(notif, "mem", O_RDWR);
	const pid_t pid = state->waiter_count < ARRAY_SIZE(state->waiters) ? fork() : -1;
	if (pid < 0)
		return notif->value > 0 ? ANSWER_DONE : ENOBUFS;
	if (pid == 0) {
		signals_block_all();
		platform_die_with_parent();
		close_all_but_held(notif);
		const int answer = keep_trying(notif, step, job, sock);
		interrupt_every(notif->run, 0);
		notif_answer(notif, answer);
		_exit(0);
	}
	state->waiters[state->waiter_count++] = (struct waiter){pid, (pid_t)notif->request.pid};
	return ANSWER_GIVEN;
}

int wait_for(struct notification *notif, wait_step *step, void *job, int sock)
{
	int answer = try_briefly(notif, step, job);

	return answer == EINTR ? start_waiter(notif, step, job, sock) : answer;
}

int wait_apart(struct notification *notif, wait_step *step, void *job, int sock, pid_t *maker)
{
	const struct broker_state *state = broker_state(notif->run);
	const pid_t pid = fork();

	*maker = 0;
	if (pid < 0)
		return ENOBUFS;
	if (pid == 0) {
		signals_block_all();
		_exit(try_briefly(notif, step, job));
	}
	int answer = wait_answer(pid);
	if (answer == EINTR)
		answer = start_waiter(notif, step, job, sock);
	*maker = answer == ANSWER_GIVEN ? state->waiters[state->waiter_count - 1].pid : pid;
	return answer;
}
