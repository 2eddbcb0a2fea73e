/* SPDX-License-Identifier: MIT */
#include "tracer.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocator.h"
#include "calls.h"
#include "proc.h"
#include "support/expect.h"
#include "support/live.h"
#include "util/clock.h"

#define SIGNAL_ACTED SIGUSR1

struct tracee {
	pid_t pid;
	char name[sizeof(((struct point *)0)->process)];
	int children;
	bool alive;
	bool is_command, is_in_command;
	bool is_spared; /* like all that the host starts while it is exempt */
	bool is_proxy;
	bool failing; /* between the entry and the exit of the call that fails */
	int calls[CALL_LIMIT];
};

static struct tracee tracees[MOST_PROCESSES];
static struct tracee *const host = tracees;
static struct trace *trace;
static size_t living;
static bool host_has_acted, host_is_held;
static volatile sig_atomic_t overdue;

#define TROUBLE(...)                                                                               \
	(void)(*trace->trouble || snprintf(trace->trouble, sizeof(trace->trouble), __VA_ARGS__))

#ifdef __x86_64__
static void cancel_call(pid_t pid)
{
	ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.orig_rax), -1L);
}

static void set_result(pid_t pid, long result)
{
	ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, regs.rax), result);
}
#else
#error "the tracer knows only the registers of x86-64"
#endif

static bool is_exempt(const struct tracee *tracee)
{
	return tracee == host && trace->host_is_exempt && *trace->host_is_exempt;
}

static struct tracee *find(pid_t pid)
{
	for (size_t i = 0; i < trace->count; i++)
		if (tracees[i].pid == pid)
			return &tracees[i];
	return NULL;
}

static struct tracee *add(pid_t pid, struct tracee *parent)
{
	struct tracee *tracee = &tracees[trace->count];

	if (trace->count == MOST_PROCESSES)
		ck_abort_msg("more than %d processes", MOST_PROCESSES);
	trace->pids[trace->count++] = pid;
	living++;
	*tracee = (struct tracee){.pid = pid, .alive = true, .name = "host"};
	if (parent) {
		char name[2 * sizeof(tracee->name)] = "";

		snprintf(name, sizeof(name), "%s.%d", parent->name, ++parent->children);
		memcpy(tracee->name, name, sizeof(tracee->name) - 1);
		tracee->is_in_command = parent->is_in_command;
		tracee->is_spared = parent->is_spared || is_exempt(parent);
	}
	return tracee;
}

/* A child may stop before its parent tells of it, and a parent that is killed never does. */
static struct tracee *add_early(pid_t pid)
{
	const pid_t leader = (pid_t)proc_number(pid, "status", "\nTgid:", 10);
	struct tracee *parent =
		find(leader != pid ? leader : (pid_t)proc_number(pid, "status", "\nPPid:", 10));

	return add(pid, parent ? parent : &(struct tracee){.name = "lost", .is_in_command = true});
}

static bool is_watched(const struct tracee *tracee)
{
	if (tracee->is_in_command || tracee->is_spared || (tracee == host && host_has_acted))
		return false;
	return trace->census || tracee->failing ||
	       (trace->fault && !trace->reached &&
		strcmp(tracee->name, trace->fault->at.process) == 0);
}

static void resume(const struct tracee *tracee, long signal_number)
{
	ptrace(is_watched(tracee) ? PTRACE_SYSCALL : PTRACE_CONT, tracee->pid, 0L, signal_number);
}

/* Only for the message, so any argument that looks like text will do. */
static void read_path(pid_t pid, const uint64_t *arguments)
{
	char *path = trace->path;

	for (int i = 0; i < 2 && !*path; i++) {
		size_t length = 0;

		for (size_t at = 0; at < sizeof(trace->path); at += sizeof(long)) {
			long word = ptrace(PTRACE_PEEKDATA, pid, arguments[i] + at, 0L);

			memcpy(path + at, &word, sizeof(word));
		}
		path[sizeof(trace->path) - 1] = '\0';
		while (isprint((unsigned char)path[length]))
			length++;
		if (path[length] || length < 2)
			*path = '\0';
	}
}

static void enter_call(struct tracee *tracee, int call, const uint64_t *arguments)
{
	const struct fault *fault = trace->fault;
	struct census *census = trace->census;
	const int nth = ++tracee->calls[call];

	if (census) {
		if (census->count == MOST_POINTS)
			ck_abort_msg("more than %d calls", MOST_POINTS);
		census->points[census->count] = (struct point){.call = call, .nth = nth};
		memcpy(census->points[census->count++].process, tracee->name, sizeof(tracee->name));
	} else if (call == fault->at.call && nth == fault->at.nth) {
		trace->reached = true;
		read_path(tracee->pid, arguments);
		tracee->failing = fault->error != 0;
		if (tracee->failing)
			cancel_call(tracee->pid);
		else
			kill(tracee->pid, SIGKILL);
	}
}

static void on_call(struct tracee *tracee)
{
	struct __ptrace_syscall_info info = {0};

	if (tracee->failing) {
		set_result(tracee->pid, -trace->fault->error);
		tracee->failing = false;
		return;
	}
	ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(info), &info);
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= CALL_ALLOCATE ||
	    is_exempt(tracee))
		return;
	if (info.entry.nr == SYS_getpid && info.entry.args[0] == ALLOCATION_MARK)
		info.entry.nr = CALL_ALLOCATE;
	enter_call(tracee, (int)info.entry.nr, info.entry.args);
}

static void on_exec(struct tracee *tracee)
{
	const char *program = proc_text(tracee->pid, "comm");

	tracee->is_proxy = strcmp(program, "sbx-proxy\n") == 0;
	/* What stands in for an engine is no part of libsbx either. */
	tracee->is_in_command |= strcmp(program, "docker\n") == 0;
	if (strcmp(program, "trespasser\n") != 0)
		return;
	tracee->is_command = tracee->is_in_command = true;
	trace->commands++;
	if (trace->inspect)
		trace->inspect(tracee->pid);
}

static void on_stop(struct tracee *tracee, int status)
{
	const int event = status >> 16, signal_number = WSTOPSIG(status);
	unsigned long child;

	if (signal_number == (SIGTRAP | 0x80)) {
		on_call(tracee);
	} else if (event == PTRACE_EVENT_EXEC) {
		on_exec(tracee);
	} else if (event && event != PTRACE_EVENT_STOP) {
		if (ptrace(PTRACE_GETEVENTMSG, tracee->pid, 0L, &child) == 0 && !find((pid_t)child))
			add((pid_t)child, tracee);
	} else if (!event && tracee == host && signal_number == SIGNAL_ACTED) {
		host_has_acted = host_is_held = true;
		return;
	} else if (!event) {
		resume(tracee, signal_number);
		return;
	}
	resume(tracee, 0);
}

static bool is_crash(const struct tracee *tracee, int signal_number)
{
	const struct point *at = trace->fault ? &trace->fault->at : NULL;

	/* glibc's dynamic loader does not check its first mapping. */
	if (tracee->is_proxy && at && at->call == SYS_mmap && at->nth == 1)
		return false;
	/* SIGPIPE: a command that could not start tells a supervisor that has gone. */
	return signal_number && signal_number != SIGKILL && signal_number != SIGPIPE &&
	       !tracee->is_in_command;
}

static void on_end(struct tracee *tracee, int status)
{
	const int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	tracee->alive = false;
	living--;
	if (tracee->is_command)
		trace->command_status = signal_number ? 128 + signal_number : WEXITSTATUS(status);
	if (tracee == host ? status != 0 || !host_has_acted : is_crash(tracee, signal_number))
		TROUBLE("%s crashed: %s", tracee->name, strsignal(signal_number));
}

static void give_up(void)
{
	for (struct tracee *tracee = tracees + trace->count; tracee-- > tracees;) {
		if (!tracee->alive)
			continue;
		if (host_has_acted)
			TROUBLE("%s was left running", tracee->name);
		else
			TROUBLE("the host hung, with %s running", tracee->name);
		kill(tracee->pid, SIGKILL);
	}
}

static void on_alarm(int unused)
{
	(void)unused;
	overdue = true;
}

static void follow(void)
{
	/* It repeats, in case it comes between two waits. */
	const struct itimerval patience = {{1, 0}, {PATIENCE_MS / 1000, 0}};

	overdue = false;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	setitimer(ITIMER_REAL, &patience, NULL);
	/* Orphans come to us, so this ends only when there is no process left at all. */
	for (;;) {
		int status;
		const pid_t pid = waitpid(-1, &status, __WALL);
		struct tracee *tracee = find(pid);

		if (pid < 0 && errno == ECHILD)
			break;
		if (pid > 0 && WIFSTOPPED(status))
			on_stop(tracee ? tracee : add_early(pid), status);
		else if (tracee && tracee->alive)
			on_end(tracee, status);
		else if (pid > 0 && !tracee)
			on_end(add(pid, &(struct tracee){.name = "lost"}), status);
		if (overdue)
			give_up();
		if (host_is_held && living == 1) {
			host_is_held = false;
			resume(host, 0);
		}
	}
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

void trace_host(struct trace *given, void (*act)(void), void (*finish)(void))
{
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
	int status;
	pid_t pid;

	/* A failed call could make libsbx signal the wrong process. */
	ck_assert_msg(getppid() == 1 && getpgrp() == getpid(),
		      "this needs a PID namespace of its own: start it with tests/faults/run");
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
	MUST((pid = fork()) >= 0);
	if (pid == 0) {
		kill(getpid(), SIGSTOP);
		act();
		kill(getpid(), SIGNAL_ACTED);
		finish();
		_exit(0);
	}
	MUST(waitpid(pid, &status, WUNTRACED) == pid);
	if (ptrace(PTRACE_SEIZE, pid, 0L, options) < 0) {
		kill(pid, SIGKILL);
		ck_abort_msg("this host forbids tracing a child: %s", strerror(errno));
	}
	MUST(kill(pid, SIGCONT) == 0);
	trace = given;
	trace->began = clock_now();
	living = 0;
	host_has_acted = host_is_held = false;
	add(pid, NULL);
	follow();
}
