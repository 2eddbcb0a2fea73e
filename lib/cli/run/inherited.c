#include "cli/run/run.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Gives -1 unless the text starts with a number. */
static int read_number(const char *text, char **end)
{
	const long number = strtol(text, end, 10);

	return isdigit((unsigned char)*text) && number <= INT_MAX ? (int)number : -1;
}

/* Those that sbx and the library open all close on exec. */
static bool is_inherited(int fd)
{
	return fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0;
}

static void pass(const struct cli *cli, sbx_spec *spec, int fd)
{
	sbx_error *err = NULL;

	cli_check(cli, sbx_spec_add_fd(spec, fd, fd, &err), &err);
}

void inherited_keep(const struct cli *cli, sbx_spec *spec, const char *number)
{
	char *end;
	const int fd = read_number(number, &end);

	if (*end || !is_inherited(fd))
		cli_fail(cli, SBX_EINVAL, "--keep-fd %s: expected an open descriptor above 2",
			 number);
	pass(cli, spec, fd);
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
	static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/", NULL};
	const char *path = strchr(word, '/');
	char *end;

	if (!path || !may_precede_path(word, (size_t)(path - word)))
		return -1;
	for (const char *const *folder = folders; *folder; folder++)
		if (strncmp(path, *folder, strlen(*folder)) == 0) {
			const int fd = read_number(path + strlen(*folder), &end);

			return *end && *end != '/' ? -1 : fd;
		}
	return -1;
}

void inherited_pass_named(const struct cli *cli, sbx_spec *spec)
{
	for (char **word = cli->operands; *word; word++)
		if (is_inherited(named_by(*word)))
			pass(cli, spec, named_by(*word));
}

/* The value of the last such option, as make reads it. Variables follow a "--". */
static const char *find_jobserver(const char *flags)
{
	static const char *const options[] = {"--jobserver-auth=", "--jobserver-fds=", NULL};
	const char *found = NULL;

	for (; *flags && strncmp(flags, "-- ", 3) != 0; flags += strspn(flags, " ")) {
		for (const char *const *option = options; *option; option++)
			if (strncmp(flags, *option, strlen(*option)) == 0)
				found = flags + strlen(*option);
		flags += strcspn(flags, " ");
	}
	return found;
}

/* For most recipes make closes the pipe and still names it, so the numbers may mean anything. */
static bool pass_pipe(const struct cli *cli, sbx_spec *spec, const char *value)
{
	char *end;
	const int in = read_number(value, &end);
	const int out = *end == ',' ? read_number(end + 1, &end) : -1;
	struct stat one, other;

	if (!is_inherited(in) || !is_inherited(out) || fstat(in, &one) < 0 ||
	    fstat(out, &other) < 0 || !S_ISFIFO(one.st_mode) || !S_ISFIFO(other.st_mode))
		return false;
	pass(cli, spec, in);
	pass(cli, spec, out);
	return true;
}

static bool is_fifo_of_user(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISFIFO(st.st_mode) && st.st_uid == geteuid();
}

/* The policy may close or hide make's own name for it, so the command is told another. */
static bool pass_fifo(const struct cli *cli, sbx_spec *spec, const char *flags, const char *name)
{
	/* Above those that shells and most programs pick for themselves. */
	enum {
		FIRST_NUMBER = 100
	};
	const size_t length = strcspn(name, " ");
	char *path = cli_need(cli, strndup(name, length)), *renamed = NULL;
	const bool is_own_fifo = is_fifo_of_user(path);
	const int fd = is_own_fifo ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
	sbx_error *err = NULL;
	int number = FIRST_NUMBER;

	if (is_own_fifo && fd < 0)
		cli_fail(cli, SBX_ESYSTEM, "MAKEFLAGS: cannot open %s: %s", path, strerror(errno));
	free(path);
	if (fd < 0)
		return false;
	while (is_inherited(number))
		number++;
	if (asprintf(&renamed, "%.*s/dev/fd/%d%s", (int)(name - flags), flags, number,
		     name + length) < 0)
		cli_fail(cli, SBX_ENOMEM, "out of memory");
	cli_check(cli, sbx_spec_add_fd(spec, fd, number, &err), &err);
	cli_check(cli, sbx_spec_set_env(spec, "MAKEFLAGS", renamed, &err), &err);
	free(renamed);
	close(fd);
	return true;
}

static bool gets_flags(const sbx_exec_env *env, const char *flags)
{
	static const char start[] = "MAKEFLAGS=";

	for (const char *const *entry = sbx_exec_env_command_env(env); *entry; entry++)
		if (strncmp(*entry, start, strlen(start)) == 0)
			return strcmp(*entry + strlen(start), flags) == 0;
	return false;
}

bool inherited_pass_jobserver(const struct cli *cli, sbx_spec *spec, const sbx_exec_env *env)
{
	static const char fifo[] = "fifo:";
	const char *flags = getenv("MAKEFLAGS"), *value = flags ? find_jobserver(flags) : NULL;

	if (!value || !gets_flags(env, flags))
		return false;
	return strncmp(value, fifo, strlen(fifo)) == 0
		       ? pass_fifo(cli, spec, flags, value + strlen(fifo))
		       : pass_pipe(cli, spec, value);
}
