/* Passing on the descriptors that sbx was started with. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/run/terminal.h"

/* Gives -1 unless the text starts with a number. */
static int read_number(const char *text, char **end)
{
	const long number = strtol(text, end, 10);

	return isdigit((unsigned char)*text) && number <= INT_MAX ? (int)number : -1;
}

/* The descriptors that sbx and the library open all close on exec. */
static bool is_inherited(int fd)
{
	return fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0;
}

static void pass(sbx_spec *spec, int fd)
{
	events_keep_from(fd);
	terminal_keep_from(fd);
	CALL(sbx_spec_add_fd, spec, fd, fd);
}

int inherited_number(const char *text)
{
	char *end;
	const int fd = read_number(text, &end);

	if (!*end && fcntl(fd, F_GETFD) == 0)
		return fd;
	errno = EBADF;
	return -1;
}

void inherited_keep(sbx_spec *spec, const char *number)
{
	const int fd = inherited_number(number);

	if (!is_inherited(fd))
		cli_fail(SBX_EINVAL, "--keep-fd %s: expected an open descriptor above 2", number);
	pass(spec, fd);
}

/* As in -fPATH, --file=PATH, if=PATH and @PATH. A script has other characters, so names none. */
static bool may_precede_path(const char *word, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)word[i]) && !strchr("-_.=@:", word[i]))
			return false;
	return !length || word[0] == '-' || strchr("=@:", word[length - 1]);
}

static int named_by(const char *word)
{
	const char *path = strchr(word, '/');
	char *end;

	if (!path || !may_precede_path(word, (size_t)(path - word)) ||
	    !(text_after(path, "/dev/fd/") || text_after(path, "/proc/self/fd/")))
		return -1;
	const int fd = read_number(strstr(path, "/fd/") + strlen("/fd/"), &end);
	return *end && *end != '/' ? -1 : fd;
}

void inherited_pass_named(sbx_spec *spec)
{
	for (char **word = cli.operands; *word; word++)
		if (is_inherited(named_by(*word)))
			pass(spec, named_by(*word));
}

/* The value of the last jobserver option, as make reads it. Variables follow a "--". */
static const char *find_jobserver(const char *flags)
{
	const char *found = NULL;

	for (; *flags && !text_after(flags, "-- "); flags += strspn(flags, " ")) {
		if (text_after(flags, "--jobserver-auth=") || text_after(flags, "--jobserver-fds="))
			found = strchr(flags, '=') + 1;
		flags += strcspn(flags, " ");
	}
	return found;
}

/* For most recipes make closes the pipe and still names it, so the numbers may mean anything. */
static bool pass_pipe(sbx_spec *spec, const char *value)
{
	char *end;
	const int in = read_number(value, &end);
	const int out = *end == ',' ? read_number(end + 1, &end) : -1;
	struct stat one, other;

	if (!is_inherited(in) || !is_inherited(out) || fstat(in, &one) < 0 ||
	    fstat(out, &other) < 0 || !S_ISFIFO(one.st_mode) || !S_ISFIFO(other.st_mode))
		return false;
	pass(spec, in);
	pass(spec, out);
	return true;
}

/* The policy may close or hide make's own name for the FIFO, so the command is told another. */
static bool pass_fifo(sbx_spec *spec, const char *flags, const char *name)
{
	const size_t length = strcspn(name, " ");
	AUTO_TEXT *path = text_format("%.*s", (int)length, name);
	int number = 100; /* above those that shells and most programs pick for themselves */
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISFIFO(st.st_mode) || st.st_uid != geteuid())
		return false;
	const int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		cli_fail(SBX_ESYSTEM, "MAKEFLAGS: cannot open %s: %s", path, strerror(errno));
	while (is_inherited(number))
		number++;
	AUTO_TEXT *renamed =
		text_format("%.*s/dev/fd/%d%s", (int)(name - flags), flags, number, name + length);
	CALL(sbx_spec_add_fd, spec, fd, number);
	CALL(sbx_spec_set_env, spec, "MAKEFLAGS", renamed);
	close(fd);
	return true;
}

bool inherited_pass_jobserver(sbx_spec *spec, const sbx_exec_env *env)
{
	const char *flags = getenv("MAKEFLAGS"), *value = flags ? find_jobserver(flags) : NULL;
	const char *given = NULL;

	for (const char *const *entry = sbx_exec_env_command_env(env); *entry && !given; entry++)
		given = text_after(*entry, "MAKEFLAGS=");
	if (!value || !given || strcmp(given, flags) != 0)
		return false;
	const char *fifo = text_after(value, "fifo:");
	return fifo ? pass_fifo(spec, flags, fifo) : pass_pipe(spec, value);
}
