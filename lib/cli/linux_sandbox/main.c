/* sbx linux-sandbox: the process around the run. */
#include "cli/linux_sandbox/linux_sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

static const char usage[] = "usage: linux-sandbox [FLAG | @FILE]... -- COMMAND [ARGUMENT]...\n\n"
			    "  -W DIR           start there, and make it writable\n"
			    "  -w PATH          make it writable\n"
			    "  -e DIR           put an empty tmpfs there\n"
			    "  -M PATH [-m TO]  mount it read-only, at its own path or at TO\n"
			    "  -h DIR           make it the root; -W lies inside\n"
			    "  -T SECS, -t SECS the timeout; the time from SIGTERM to SIGKILL\n"
			    "  -i               treat SIGINT as SIGTERM\n"
			    "  -l FILE, -L FILE standard output; standard error\n"
			    "  -S FILE          resource usage, as ExecutionStatistics\n"
			    "  -n, -N           no network; only a loopback\n"
			    "  -R, -U, -P       appear as root; as nobody; in group tty\n"
			    "  -H               the host name is localhost\n"
			    "  -p               outlive the parent\n"
			    "  -C DIR           join that cgroup\n"
			    "  -D [FILE]        print each set-up step\n\n"
			    "See sbx-linux-sandbox(1).\n";

static int wake[2];

static void print_line(void *out, const char *line)
{
	cli_say(out, "linux-sandbox: %s", line);
	fflush(out);
}

static char *read_arguments(const char *name)
{
	FILE *file = fopen(name, "re");
	char *text = NULL;
	size_t room = 0;
	int error = 0;

	if (!file)
		return NULL;
	const ssize_t length = getdelim(&text, &room, '\0', file);
	/* Stopping at a NUL would drop the flags after it. */
	if (length > 0 && !text[length - 1])
		error = EILSEQ;
	else if (ferror(file) || !feof(file))
		error = errno;
	fclose(file);
	if (length > 0 && !error)
		return text;
	free(text);
	errno = error;
	return error ? NULL : strdup("");
}

/* The file is appended to, so that -l and -L can name one file. */
static FILE *create(char flag, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "a");

	if (!file)
		cli_fail(SBX_EINVAL, "-%c %s: %s", flag, path, strerror(errno));
	return file;
}

static void finish(char flag, const char *path, FILE *file)
{
	if (ferror(file) || fclose(file) != 0)
		cli_fail(SBX_EINVAL, "-%c %s: %s", flag, path, strerror(errno));
}

static void redirect(char flag, const char *path, int stream)
{
	if (!path)
		return;
	FILE *file = create(flag, path);
	if (dup2(fileno(file), stream) < 0)
		cli_fail(SBX_EINVAL, "-%c %s: %s", flag, path, strerror(errno));
	fclose(file);
}

static void on_signal(int number)
{
	const int saved = errno;

	(void)number;
	(void)!write(wake[1], "", 1);
	errno = saved;
}

/* Any other signal ends this process as usual, and the helper then kills the command. */
static void catch_signals(bool sigint_too)
{
	const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
	const int numbers[] = {SIGTERM, SIGALRM, sigint_too ? SIGINT : 0, 0};
	bool ok = pipe(wake) == 0;
	sigset_t none;

	for (int i = 0; ok && i < 2; i++)
		ok = fcntl(wake[i], F_SETFD, FD_CLOEXEC) == 0 &&
		     fcntl(wake[i], F_SETFL, O_NONBLOCK) == 0;
	if (!ok)
		cli_fail(SBX_EINVAL, "cannot make a pipe: %s", strerror(errno));
	for (const int *number = numbers; *number; number++)
		sigaction(*number, &action, NULL);
	/* Were SIGCHLD ignored, the children's resource usage would be lost. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static sbx_exec_env *prepare(const struct bazel_args *args, FILE *debug)
{
	AUTO_TEXT *cwd = NULL;
	sbx_policy *policy = bazel_policy(args, &cwd);
	sbx_manager *manager = NULL;
	sbx_exec_env *env = NULL;
	sbx_spec *spec = NULL;

	CALL(sbx_manager_new, policy, &manager);
	if (debug)
		CALL(sbx_manager_set_logger, manager, print_line, debug);
	CALL(sbx_spec_new, args->command.items, &spec);
	CALL(sbx_spec_set_cwd, spec, cwd);
	/* The library would otherwise set PWD to the new directory. */
	CALL(sbx_spec_set_env, spec, "PWD", getenv("PWD"));
	/* Unlike inheriting, this keeps the command off a terminal that none of them is on. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		CALL(sbx_spec_set_stream_fd, spec, (sbx_stream)fd, fd);
	CALL(sbx_transform, manager, spec, &env);
	sbx_spec_free(spec);
	sbx_manager_free(manager);
	sbx_policy_free(policy);
	return env;
}

/* NULL if a second signal comes first. */
static sbx_result *await(sbx_process *process)
{
	struct pollfd polled[] = {{sbx_process_fd(process), POLLIN, 0}, {wake[0], POLLIN, 0}};
	sbx_result *result = NULL;
	bool cancelled = false;
	char byte;
	int rc;

	while ((rc = sbx_process_wait(process, 0, &result, &cli.error)) == SBX_EAGAIN) {
		sbx_error_free(cli.error);
		if (poll(polled, 2, -1) < 0 && errno != EINTR)
			cli_fail(SBX_EINVAL, "cannot wait: %s", strerror(errno));
		if (read(wake[0], &byte, 1) != 1)
			continue;
		if (cancelled)
			return NULL;
		cancelled = sbx_process_cancel(process, NULL) == 0;
	}
	cli_check(rc);
	return result;
}

static int run(const struct bazel_args *args, FILE *debug, FILE *stats)
{
	sbx_exec_env *env = prepare(args, debug);
	sbx_process *process = NULL;
	struct rusage before, after;

	getrusage(RUSAGE_CHILDREN, &before);
	CALL(sbx_spawn, env, &process);
	sbx_exec_env_free(env);
	sbx_result *result = await(process);
	/* This kills whatever is left. */
	sbx_process_free(process);
	if (stats) {
		unsigned char bytes[STATS_MAX_BYTES];

		getrusage(RUSAGE_CHILDREN, &after);
		const int64_t peak = result ? sbx_result_max_rss_kb(result) : after.ru_maxrss;
		fwrite(bytes, 1, bazel_encode_stats(&before, &after, peak, bytes), stats);
	}
	/* Warnings are printed only on request, since standard error is the action's. */
	if (debug && result)
		for (const char *const *line = sbx_result_warnings(result); *line; line++)
			print_line(debug, *line);
	/* Even after a timeout, the status is that of the command's own ending. */
	const int number = result ? sbx_result_signal(result) : SIGKILL;
	const int status = number ? 128 + number : sbx_result_exit_code(result);
	sbx_result_free(result);
	return status < 0 ? EXIT_FAILURE : status;
}

int linux_sandbox_main(int argc, char **argv)
{
	const pid_t parent = getppid();
	struct bazel_args args;

	/* Bazel's program exits with 1 on any failure of its own. */
	cli.program = "linux-sandbox";
	cli.failure = EXIT_FAILURE;
	if (argc == 2 && strcmp(argv[1], "--help") == 0)
		return fputs(usage, stdout) < 0;
	/* A file that is opened later must not take the place of a closed stream. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			cli_fail(SBX_EINVAL, "cannot open /dev/null: %s", strerror(errno));
	cli.usage = usage;
	bazel_parse((const char *const *)argv + 1, read_arguments, &args);
	cli.usage = NULL;
#ifdef __linux__
	if (!args.outlive_parent && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		cli_fail(SBX_EINVAL, "cannot watch the parent: %s", strerror(errno));
#endif
	if (!args.outlive_parent && getppid() != parent)
		cli_fail(SBX_EINVAL, "the parent is gone");
	catch_signals(args.sigint_terminates);
	redirect('l', args.stdout_file, STDOUT_FILENO);
	redirect('L', args.stderr_file, STDERR_FILENO);
	FILE *debug = args.debug ? stderr : NULL;
	if (args.debug_file)
		debug = create('D', args.debug_file);
	/* The file is made now, before the command can put a link in its place. */
	FILE *stats = args.stats_file ? create('S', args.stats_file) : NULL;
	if (args.cgroup) {
		AUTO_TEXT *path = text_format("%s/cgroup.procs", args.cgroup);
		FILE *members = create('C', path);

		fprintf(members, "%d\n", (int)getpid());
		finish('C', path, members);
	}
	umask(022);
	const int status = run(&args, debug, stats);
	if (stats)
		finish('S', args.stats_file, stats);
	if (args.debug_file)
		fclose(debug);
	bazel_args_clear(&args);
	return status;
}
