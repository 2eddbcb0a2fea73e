/* --events: writing each event as a line of JSON, to a place that the command cannot write. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/questions.h"
#include "cli/run/run.h"

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

static const char *name;
static int sink = -1;
static struct stat identity;

static _Noreturn void refuse(const char *why)
{
	cli_fail(SBX_EINVAL, "--events %s: %s", name, why);
}

/* An earlier command could have planted a link anywhere but in the root folder. */
static int open_without_links(void)
{
	AUTO_TEXT *copy = text_format("%s", name);
	char *rest = copy + strspn(copy, "/");
	int fd = open(rest == copy ? "." : "/", O_PATH | O_CLOEXEC);

	for (bool in_root = rest != copy; fd >= 0 && rest; in_root = false) {
		const char *step = strsep(&rest, "/");
		const int folder = fd;
		const int flags = rest ? O_PATH | O_DIRECTORY
				       : O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY;
		struct stat st;

		fd = openat(folder, *step ? step : ".",
			    flags | O_CLOEXEC | (in_root && rest ? 0 : O_NOFOLLOW), 0600);
		const int cause = errno;
		if (fd < 0 && fstatat(folder, step, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISLNK(st.st_mode))
			refuse("a command could have planted the link in this path; give the real "
			       "path, or /dev/fd/N for a pipe");
		close(folder);
		errno = cause;
	}
	return fd;
}

/* Takes the descriptor over. Its copy lies above the standard streams, which may be closed. */
static void set_sink(int fd)
{
	if (fd < 0 || (sink = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0 ||
	    fstat(sink, &identity) < 0)
		refuse(strerror(errno));
	for (int stream = 0; stream <= (cli.json ? STDIN_FILENO : STDERR_FILENO); stream++)
		if (stream != fd || text_after(name, "/dev/fd/"))
			events_keep_from(stream);
	if (fd > STDERR_FILENO || !text_after(name, "/dev/fd/"))
		close(fd);
}

static void open_pipe(const char *number)
{
	AUTO_TEXT *path = realpath(name, NULL);

	set_sink(inherited_number(number));
	if (!(S_ISFIFO(identity.st_mode) || S_ISSOCK(identity.st_mode)) ||
	    (path && !text_after(path, "/dev/fd/")))
		refuse("expected a pipe or a socket that has no name; give a file by its path");
}

/* The option turns into a `protect` entry for its file, but a live sandbox takes no more. */
static void open_file(struct cli_option *option)
{
	sbx_verdict *verdict = NULL;
	struct stat st;

	set_sink(open_without_links());
	char *path = realpath(name, NULL);
	if (!path || stat(path, &st) < 0 || st.st_dev != identity.st_dev ||
	    st.st_ino != identity.st_ino || !S_ISREG(st.st_mode) || st.st_nlink != 1)
		refuse("expected a regular file with one name, or /dev/fd/N for a pipe");
	*option = (struct cli_option){"protect", path, true};
	if (cli.sandbox) {
		CALL(sbx_sandbox_check, cli.sandbox, SBX_OP_WRITE, path, &verdict);
	} else {
		sbx_manager_free(cli.manager);
		cli.manager = cli_new_manager(NULL);
		CALL(sbx_check, cli.manager, SBX_OP_WRITE, path, &verdict);
	}
	if (sbx_verdict_allowed(verdict) || strstr(sbx_verdict_rule(verdict), "not enforced"))
		refuse(cli.sandbox ? "the sandbox could write the file; name one that it cannot, "
				     "or /dev/fd/N for a pipe"
				   : "the file cannot be protected from the command; use /dev/fd/N "
				     "for a pipe");
	sbx_verdict_free(verdict);
	if (ftruncate(sink, 0) < 0)
		refuse(strerror(errno));
}

void events_open(void)
{
	struct cli_option *option = (struct cli_option *)cli_find("events");

	if (!option || cli_find("dry-run"))
		return;
	name = option->argument;
	if (text_after(name, "/dev/fd/"))
		open_pipe(text_after(name, "/dev/fd/"));
	else
		open_file(option);
}

void events_keep_from(int fd)
{
	struct stat st;

	if (sink >= 0 && fstat(fd, &st) == 0 && st.st_dev == identity.st_dev &&
	    st.st_ino == identity.st_ino)
		refuse("the command is given this too, and could forge its lines");
}

static void write_event(sbx_event *event)
{
	char *json = NULL;

	CALL(sbx_event_json, event, &json);
	AUTO_TEXT *line = text_format("%s\n", json);
	for (const char *rest = line; *rest;) {
		const ssize_t written = write(sink, rest, strlen(rest));

		if (written >= 0)
			rest += written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){sink, POLLOUT, 0}, 1, -1);
		else if (errno != EINTR)
			cli_fail(SBX_ESYSTEM, "--events %s: %s", name, strerror(errno));
	}
	sbx_string_free(json);
}

/* Gives false if there was none. */
static bool write_next(sbx_process *process)
{
	sbx_event *event = NULL;
	sbx_error *error = NULL;
	const int rc = sbx_process_next_event(process, &event, &error);

	if (rc < 0 && rc != SBX_EAGAIN)
		cli_fail(rc, "%s", sbx_error_message(error));
	sbx_error_free(error);
	if (!event)
		return false;
	if (sink >= 0)
		write_event(event);
	questions_take(event);
	return true;
}

struct pollfd events_take_one(sbx_process *process, bool has_questions)
{
	struct pollfd room = {sink, POLLOUT, 0};

	if (sink >= 0 && poll(&room, 1, 0) == 0)
		return room;
	if (sink >= 0 || has_questions)
		write_next(process);
	return (struct pollfd){sbx_process_fd(process), POLLIN, 0};
}

void events_write_rest(sbx_process *process)
{
	while (sink >= 0 && write_next(process))
		;
}
