#include "supervisor/watchdog.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "backend/docker/monitor.h"
#include "events/audit.h"
#include "supervisor/child.h"
#include "supervisor/platform.h"
#include "supervisor/signals.h"
#include "supervisor/streams.h"
#include "supervisor/targets.h"
#include "util/array.h"
#include "util/fd.h"

#define WATCHDOG_NAME "sbx-witness"

enum {
	INIT_PATIENCE_MS = 5000
};

/*
 * A fork has the same addresses. No process inside the sandbox holds the socket. With neither
 * address, a message asks for watchdog_clear_away().
 */
struct message {
	struct {
		void (*function)(const void *data);
		void *variable;
		size_t size;
	} head;
	union {
		uint64_t alignment;
		char bytes[2 * PATH_MAX];
	} data;
};

static pid_t watchdog, init;
static int to_watchdog = -1;

/* No command may reach into it, and killing every sbx-helper by name must leave it to clean up. */
static void set_apart(char **argv)
{
	for (char **word = argv; *word; word++)
		strncpy(*word, word == argv ? WATCHDOG_NAME : "", strlen(*word));
#ifdef __linux__
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	prctl(PR_SET_NAME, WATCHDOG_NAME, 0, 0, 0);
#endif
}

static bool clear_away(struct run *run)
{
	const bool removed = docker_clear_away(run);

	platform_clear_away();
	targets_remove(&run->report.warning);
	platform_release_tree(&(struct tree_usage){0});
	return removed;
}

/* True once every process that could tell it something is gone, and false if it cannot listen. */
static bool follow_messages(struct run *run, int socket)
{
	static struct message message;

	while (fd_read_all(socket, &message.head, sizeof(message.head)) &&
	       fd_read_all(socket, &message.data, message.head.size)) {
		if (message.head.function)
			message.head.function(&message.data);
		else if (message.head.variable)
			memcpy(message.head.variable, &message.data, message.head.size);
		else
			fd_send_all(socket, &(bool){clear_away(run)}, sizeof(bool));
	}
	return errno == ECONNRESET;
}

static _Noreturn void serve(struct run *run, int socket)
{
	static const sbx_error killed = {SBX_EHELPER, "sbx-helper was killed"};
	/* With the control socket, so that the library hears of the end only once we are done. */
	int kept[] = {socket, run->log, run->control};
	struct pollfd ending = {-1, POLLIN, 0};

	signals_block_all();
	set_apart(run->argv);
	setsid();
	streams_release(false);
	/* No one would see the end of a socket or pipe of which we held a copy. */
	if (!child_keep_only(kept, ARRAY_SIZE(kept)) || !follow_messages(run, kept[0]))
		_exit(1);
	if (kept[1] >= 0)
		audit_append_once(kept[1], &run->plan, &run->command, &killed);
	if (init > 0 && (ending.fd = fd_for_process(init)) >= 0)
		poll(&ending, 1, INIT_PATIENCE_MS);
	clear_away(run);
	_exit(0);
}

bool watchdog_start(struct run *run)
{
	int ends[2];

	if (to_watchdog >= 0)
		return true;
	if (!fd_socketpair(SOCK_STREAM, ends))
		return false;
	watchdog = fork();
	if (watchdog == 0)
		serve(run, ends[1]);
	fd_close(&ends[1]);
	if (watchdog < 0)
		fd_close(&ends[0]);
	to_watchdog = ends[0];
	return watchdog > 0;
}

bool watchdog_renew(struct run *run)
{
	if (to_watchdog < 0)
		return true;
	watchdog_dismiss();
	return watchdog_start(run);
}

void watchdog_dismiss(void)
{
	if (watchdog > 0 && waitpid(watchdog, NULL, WNOHANG) == 0 && kill(watchdog, SIGKILL) == 0)
		while (waitpid(watchdog, NULL, 0) < 0 && errno == EINTR)
			;
	watchdog = 0;
	fd_close(&to_watchdog);
}

int watchdog_fd(void)
{
	return to_watchdog;
}

void watchdog_set_fd(int fd)
{
	to_watchdog = fd;
}

/* A failure means that it was killed, and the run goes on without it. */
static bool tell(void (*function)(const void *data), void *variable, const void *data, size_t size)
{
	static struct message message;
	const int cause = errno;
	bool sent;

	if (to_watchdog < 0)
		return false;
	message.head.function = function;
	message.head.variable = variable;
	message.head.size = size;
	memcpy(&message.data, data, size);
	sent = fd_send_all(to_watchdog, &message, offsetof(struct message, data) + size);
	errno = cause;
	return sent;
}

void watchdog_copy(void *variable, size_t size)
{
	tell(NULL, variable, variable, size);
}

void watchdog_call(void (*function)(const void *data), const void *data, size_t size)
{
	tell(function, NULL, data, size);
}

void watchdog_follow(pid_t pid)
{
	init = pid;
	watchdog_copy(&init, sizeof(init));
}

bool watchdog_clear_away(void)
{
	bool removed = false;

	return tell(NULL, NULL, "", 0) && fd_read_all(to_watchdog, &removed, sizeof(removed)) &&
	       removed;
}
