/*
 * Making cd outlast a command. The agent's own shell is never moved, since the agent runs git and
 * other programs there unconfined. The directory that a command reports is only ever where the
 * next one starts, inside the sandbox.
 *
 * The record is a symbolic link, which is replaced and read in one step. It holds a digest of the
 * agent's directory, and then the shell's.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/conversation/conversation.h"

enum {
	/* Between those that bash takes for itself, from 10 up and from 63 down. */
	REPORT_FD = 41,
	SCRIPT_FD = 42,
	RECORD_LIFE_S = 30 * 24 * 3600
};

static char *agent_directory, *started_in, *workspace;
static int report = -1;

/* Gives -1 with errno. */
static int open_records(bool make)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	const bool is_moved = state && *state == '/';

	errno = ENOENT;
	if (!is_moved && !(home && *home == '/'))
		return -1;
	AUTO_TEXT *path = text_format("%s%s/sbx/conversations/", is_moved ? state : home,
				      is_moved ? "" : "/.local/state");
	for (char *slash = path; make && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, S_IRWXU);
	}
	path[strlen(path) - 1] = '\0';
	return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void directory_forget(const char *id)
{
	AUTO_TEXT *name = conversation_name(id);
	const int records = open_records(false);

	if (records < 0)
		return;
	unlinkat(records, name, 0);
	close(records);
}

/* Those of conversations whose end was never told. Closes the folder. */
static void remove_old_records(int records)
{
	DIR *folder = cli_need(fdopendir(records));
	struct stat st;

	for (const struct dirent *entry; (entry = readdir(folder));)
		if (fstatat(records, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISLNK(st.st_mode) && time(NULL) - st.st_mtime > RECORD_LIFE_S)
			unlinkat(records, entry->d_name, 0);
	closedir(folder);
}

static char *record_of(const char *directory)
{
	return text_format("%016" PRIx64 "%s", conversation_digest(DIGEST_START, agent_directory),
			   directory);
}

static bool write_record(const char *id, const char *directory)
{
	AUTO_TEXT *name = conversation_name(id), *text = record_of(directory);
	AUTO_TEXT *draft = text_format("%s.%d", name, (int)getpid());
	const int records = open_records(true);

	if (records < 0)
		return false;
	const bool written = symlinkat(text, records, draft) == 0 &&
			     renameat(records, draft, records, name) == 0;
	const int cause = errno;

	remove_old_records(records);
	errno = cause;
	return written;
}

/* NULL if there is none. Once the agent has moved by itself, its own directory counts again. */
static char *read_record(const char *id)
{
	AUTO_TEXT *name = conversation_name(id), *start = record_of("");
	const int records = open_records(false);
	char text[PATH_MAX] = "";

	if (records < 0)
		return NULL;
	const bool found = readlinkat(records, name, text, sizeof(text) - 1) > 0;
	const char *directory = text_after(text, start);

	if (found && !directory)
		unlinkat(records, name, 0);
	close(records);
	return directory ? text_format("%s", directory) : NULL;
}

static bool is_within(const char *path, const char *folder)
{
	AUTO_TEXT *real = realpath(folder, NULL);
	const char *rest = real ? text_after(path, real) : NULL;

	return rest && (!*rest || *rest == '/' || !real[1]);
}

/* Claude Code too takes its shell back from a directory outside the project. */
static bool is_fit(const char *directory)
{
	AUTO_TEXT *real = realpath(directory, NULL);
	sbx_verdict *verdict = NULL;
	struct stat st;

	if (!real || strcmp(real, directory) != 0 || stat(real, &st) < 0 || !S_ISDIR(st.st_mode) ||
	    access(real, X_OK) < 0 ||
	    !(is_within(real, ".") || is_within(real, workspace) ||
	      is_within(real, agent_directory)))
		return false;
	CALL(sbx_check, cli.manager, SBX_OP_READ, real, &verdict);
	const bool allowed = sbx_verdict_allowed(verdict);

	sbx_verdict_free(verdict);
	return allowed;
}

/* A command that was meant for one directory could do harm in another. */
static void resume(sbx_spec *spec, const char *id)
{
	if (!(started_in = read_record(id)))
		return;
	if (!is_fit(started_in)) {
		directory_forget(id);
		cli_fail(SBX_EINVAL,
			 "the command did not run, since %s can no longer be entered; the next one "
			 "starts in %s",
			 started_in, agent_directory);
	}
	CALL(sbx_spec_set_cwd, spec, started_in);
}

/* Passes one end of a new pipe, and gives the other, which never blocks. */
static int pass_pipe(sbx_spec *spec, int end, int number)
{
	int ends[2];

	if (pipe(ends) < 0 || fcntl(ends[!end], F_SETFD, FD_CLOEXEC) < 0 ||
	    fcntl(ends[!end], F_SETFL, O_NONBLOCK) < 0)
		cli_fail(SBX_ESYSTEM, "cannot make a pipe: %s", strerror(errno));
	CALL(sbx_spec_add_fd, spec, ends[end], number);
	close(ends[end]);
	return ends[!end];
}

/* bash reads the trap from BASH_ENV, so the command's text stays as it is. */
static void ask_for_report(sbx_spec *spec, const char *const *variables)
{
	const char *own = NULL;

	for (; *variables && !own; variables++)
		own = text_after(*variables, "BASH_ENV=");
	AUTO_TEXT *quoted = text_quoted(own ? own : "");
	AUTO_TEXT *restore =
		own ? text_format("BASH_ENV=%s; ! [ -f %s ] || . %s", quoted, quoted, quoted)
		    : text_format("unset BASH_ENV");
	AUTO_TEXT *script = text_format(
		"exec %d<&-; trap '{ builtin pwd -P >&%d || :; } 2>/dev/null' EXIT; %s\n",
		SCRIPT_FD, REPORT_FD, restore);
	AUTO_TEXT *path = text_format("/dev/fd/%d", SCRIPT_FD);
	const int feed = pass_pipe(spec, 0, SCRIPT_FD);

	if (write(feed, script, strlen(script)) != (ssize_t)strlen(script))
		cli_fail(SBX_EINVAL, "BASH_ENV is too long");
	close(feed);
	report = pass_pipe(spec, 1, REPORT_FD);
	CALL(sbx_spec_set_env, spec, "BASH_ENV", path);
}

void directory_prepare(sbx_spec *spec, const sbx_exec_env *sample)
{
	const char *cwd = sbx_spec_cwd(spec);

	workspace = text_format("%s", sbx_exec_env_cwd(sample));
	agent_directory = cwd && *cwd == '/' ? text_format("%s", cwd)
					     : text_join_path(workspace, cwd ? cwd : "");
	if (cli_find("resume-dir"))
		resume(spec, cli_find("conversation")->argument);
	if (!started_in)
		started_in = realpath(agent_directory, NULL);
	/* A container cannot be given descriptors. */
	if (cli_find("save-dir") && sbx_exec_env_backend(sample) != SBX_BACKEND_DOCKER)
		ask_for_report(spec, sbx_exec_env_command_env(sample));
}

void directory_save(const sbx_result *result)
{
	const char *id = cli_find("conversation")->argument;
	char directory[PATH_MAX] = "";
	const ssize_t length = report < 0 ? 0 : read(report, directory, sizeof(directory) - 1);

	if (length <= 0 || sbx_result_outcome(result) != SBX_OUTCOME_EXITED)
		return;
	directory[length - 1] = '\0';
	if (started_in && strcmp(directory, started_in) == 0)
		return;
	if (!is_fit(directory))
		cli_say(stderr,
			"sbx: cd lasts only inside the project; the next command starts in %s",
			agent_directory);
	else if (write_record(id, directory))
		return;
	else
		cli_say(stderr,
			"sbx: cannot save the directory (%s); the next command starts in %s",
			strerror(errno), agent_directory);
	directory_forget(id);
}
