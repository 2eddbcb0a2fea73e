/* --approver: a program that answers from outside the sandbox, and that the command cannot change.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/run/questions.h"
#include "cli/run/run.h"

enum {
	LONGEST_ANSWER = 8192,
	LOOK_MS = 10, /* nothing portable lets poll() wait for a process */
	RERUN_TIMEOUT_MS = 300000
};

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS has none */

static const char *name;
static char *path, *search_path;
static bool has_open_folder;
static struct stat identity;

/* The approver that is running. */
static struct {
	pid_t pid;
	int output;
	char said[LONGEST_ANSWER + 1];
	size_t length;
	int64_t deadline;  /* or 0, if the sandbox keeps the time */
	const char *fault; /* why the answer is no, whatever it says */
} asked;

static _Noreturn void refuse(const char *why)
{
	cli_fail(SBX_EINVAL, "--approver %s: %s", name, why);
}

static bool command_can_write(const char *target)
{
	sbx_verdict *verdict = NULL;
	const int rc =
		cli.sandbox ? sbx_sandbox_check(cli.sandbox, SBX_OP_WRITE, target, &verdict, NULL)
			    : sbx_check(cli.manager, SBX_OP_WRITE, target, &verdict, NULL);
	const bool can = rc < 0 || sbx_verdict_allowed(verdict) ||
			 strstr(sbx_verdict_rule(verdict), "not enforced");

	sbx_verdict_free(verdict);
	return can;
}

/* A link on the way could be swapped, so each folder counts. Anyone may add a name to /tmp. */
static bool command_can_swap(const char *target)
{
	AUTO_TEXT *step = text_format("%s", target);
	struct stat st;

	if (*step != '/' || command_can_write(step))
		return true;
	for (char *slash; (slash = strrchr(step, '/')) > step;) {
		const bool is_link = lstat(step, &st) == 0 && S_ISLNK(st.st_mode);

		*slash = '\0';
		if (is_link && command_can_write(step))
			return true;
	}
	return false;
}

static char *find_program(void)
{
	AUTO_TEXT *folders = text_format("%s", getenv("PATH") ? getenv("PATH") : "");

	if (strchr(name, '/'))
		return realpath(name, NULL);
	for (char *rest = folders; rest;) {
		AUTO_TEXT *candidate = text_join_path(strsep(&rest, ":"), name);

		if (access(candidate, X_OK) == 0)
			return realpath(candidate, NULL);
	}
	refuse("not found in PATH; write ./NAME for a file in this folder");
}

static void check_interpreter(void)
{
	FILE *file = fopen(path, "re");
	char line[512] = "";

	if (file && fgets(line, sizeof(line), file) && text_after(line, "#!")) {
		char *interpreter = line + 2 + strspn(line + 2, " \t");

		if (strchr(line, '\r'))
			refuse("its #! line ends in a carriage return; save it with LF line ends");
		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		if (command_can_swap(interpreter))
			refuse("the command could replace the interpreter in its #! line");
	}
	if (file)
		fclose(file);
}

/* The approver must not find a program that the command has put into a folder of PATH. */
static void choose_search_path(void)
{
	AUTO_TEXT *folders = text_format("%s", getenv("PATH") ? getenv("PATH") : "");

	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");

		if (command_can_swap(folder))
			continue;
		text_append(&search_path, search_path ? ":" : "PATH=");
		text_append(&search_path, folder);
	}
	if (!search_path)
		search_path = text_format("PATH=/usr/bin:/bin");
}

/* The caller frees the list, and not its strings. */
static char **make_environment(void)
{
	size_t count = 0;

	while (environ[count])
		count++;
	char **list = cli_need(calloc(count + 3, sizeof(*list))), **end = list;

	*end++ = search_path;
	/* Python would look for each module beside the script first. */
	if (has_open_folder)
		*end++ = (char *)"PYTHONSAFEPATH=1";
	for (char **entry = environ; *entry; entry++)
		if (!text_after(*entry, "PATH="))
			*end++ = *entry;
	return list;
}

/* A live sandbox cannot be given a `protect` rule, so a grant may have opened the file since. */
static bool is_untouched(const struct question *question)
{
	const char *below = text_after(path, sbx_denial_target(question->denial));
	struct stat st;

	if (cli.sandbox &&
	    (command_can_write(path) || (sbx_denial_op(question->denial) == SBX_OP_WRITE && below &&
					 (!*below || *below == '/'))))
		return false;
	return lstat(path, &st) == 0 && st.st_dev == identity.st_dev &&
	       st.st_ino == identity.st_ino && st.st_ctime == identity.st_ctime;
}

/* Gives 0 or an errno. It has a process group of its own, so that its children end with it. */
static int spawn(int input, int output)
{
	char **environment = make_environment();
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
	    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
	    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP))
		cli_need(NULL);
	const int cause = posix_spawn(&asked.pid, path, &actions, &attributes,
				      (char *[]){path, NULL}, environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	free((void *)environment);
	return cause;
}

static void begin(const struct question *question)
{
	AUTO_TEXT *line = text_format("%s\n", question->json);
	int input[2], output[2], cause;

	memset(&asked, 0, sizeof(asked));
	asked.deadline = question->is_rerun ? waiting_now() + RERUN_TIMEOUT_MS : 0;
	relay_make_pipe(input);
	relay_make_pipe(output);
	asked.output = output[0];
	fcntl(input[1], F_SETFL, O_NONBLOCK);
	fcntl(output[0], F_SETFL, O_NONBLOCK);
	if (!is_untouched(question))
		asked.fault = "it has changed since the start, or the command could change it";
	else if (write(input[1], line, strlen(line)) != (ssize_t)strlen(line))
		asked.fault = "the question is too long";
	else if ((cause = spawn(input[0], output[1])))
		asked.fault = strerror(cause);
	close(input[0]);
	close(input[1]);
	close(output[1]);
}

static bool parse(char *said, struct answer *answer)
{
	said += text_after(said, TEXT_BOM) ? strlen(TEXT_BOM) : 0;
	said += text_leading_space(said);
	said[strlen(said) - text_trailing_space(said)] = '\0';
	const char *rest = text_after(said, "always");

	if (strpbrk(said, "\r\n") || (rest && *rest && !text_leading_space(rest)))
		return false;
	if (rest && *rest)
		answer->grant = text_format("%s", rest + text_leading_space(rest));
	if (rest || strcmp(said, "once") == 0)
		answer->kind = rest ? SBX_ANSWER_ALWAYS : SBX_ANSWER_ONCE;
	return answer->kind != SBX_ANSWER_NO || strcmp(said, "no") == 0;
}

/* Gives false while it runs. */
static bool follow(struct waiting *waiting)
{
	int status = 0;
	const pid_t ended = waitpid(asked.pid, &status, WNOHANG);
	ssize_t got;

	while ((got = read(asked.output, asked.said + asked.length,
			   LONGEST_ANSWER - asked.length)) > 0)
		asked.length += (size_t)got;
	if (ended)
		asked.pid = 0;
	if (asked.length == LONGEST_ANSWER || strlen(asked.said) != asked.length)
		asked.fault = "its output is no answer";
	else if (ended < 0 || status)
		asked.fault = "it failed";
	else if (!ended && asked.deadline && waiting_now() >= asked.deadline)
		asked.fault = "it gave no answer in time";
	if (ended || asked.fault)
		return true;
	if (got < 0)
		waiting_add(waiting, asked.output, POLLIN);
	waiting_limit(waiting, got < 0 ? LOOK_MS : 1);
	return false;
}

static bool step(struct answer *answer, struct waiting *waiting)
{
	if (!asked.fault && !follow(waiting))
		return false;
	if (!asked.fault && !parse(asked.said, answer))
		asked.fault = "expected once, always, always KEY=VALUE or no";
	if (asked.fault)
		cli_say(stderr, "sbx: warning: --approver %s: taken as a no: %s", name,
			asked.fault);
	return true;
}

static void end(void)
{
	if (asked.pid > 0 && kill(-asked.pid, SIGKILL) == 0)
		waitpid(asked.pid, NULL, 0);
	close(asked.output);
}

const struct answerer *approver_open(const char *program)
{
	static const struct answerer answerer = {begin, step, end};

	name = program;
	/* The real path is the one that is run, so swapping a link gains nothing. */
	if (!(path = find_program()) || stat(path, &identity) < 0)
		refuse(strerror(errno));
	if (!S_ISREG(identity.st_mode) || access(path, X_OK) < 0)
		refuse("expected a file that can be run");
	if (identity.st_nlink > 1 && identity.st_uid == geteuid())
		refuse("the file has a second name, by which the command might change it");
	if (!cli.sandbox) {
		*(struct cli_option *)cli_find("approver") =
			(struct cli_option){"approver", path, true};
		sbx_manager_free(cli.manager);
		cli.manager = cli_new_manager(NULL);
	}
	if (command_can_write(path))
		refuse(cli.sandbox ? "the sandbox could change the program; keep it where the "
				     "sandbox cannot write"
				   : "the program cannot be protected from the command");
	AUTO_TEXT *folder = text_format("%.*s", (int)(strrchr(path, '/') - path + 1), path);

	has_open_folder = command_can_write(folder);
	check_interpreter();
	choose_search_path();
	/* An inherited SIG_IGN would hide how the approver ended. */
	signal(SIGCHLD, SIG_DFL);
	return &answerer;
}
