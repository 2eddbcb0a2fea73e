/* sbx run */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/run/run.h"

enum {
	OPTION_CWD = OPTION_OWN,
	OPTION_SAME_DIR,
	OPTION_KEEP_FD,
	OPTION_RISK,
	OPTION_DRY_RUN,
	OPTION_ASK
};

static const char usage[] =
	"usage: sbx run [OPTION]... [--] COMMAND [ARGUMENT]...\n\n"
	"  --cwd DIR          start there, and not in the workspace\n"
	"  --same-dir         start where sbx was started, whatever --directory says\n"
	"  --keep-fd N        pass that descriptor on; may be repeated\n"
	"  --risk LEVEL       low, medium, high or critical\n"
	"  --ask              after a denial, offer to run it again with just that allowed\n"
	"  --json             capture the output, and print the result as JSON\n"
	"  --dry-run          print the ExecEnv as JSON, and run nothing\n";

static const struct option options[] = {
	{"cwd", required_argument, NULL, OPTION_CWD},
	{"same-dir", no_argument, NULL, OPTION_SAME_DIR},
	{"keep-fd", required_argument, NULL, OPTION_KEEP_FD},
	{"risk", required_argument, NULL, OPTION_RISK},
	{"ask", no_argument, NULL, OPTION_ASK},
	{"dry-run", no_argument, NULL, OPTION_DRY_RUN},
	{0},
};

struct request {
	struct cli cli;
	const char *cwd;
	const char *started_in; /* or NULL, and then started_errno says why */
	int started_errno;
	const char **kept; /* the arguments of --keep-fd */
	size_t kept_count;
	sbx_risk risk;
	bool dry_run;
	bool ask;
};

static void note_kept(struct request *request, const char *argument)
{
	const size_t size = (request->kept_count + 1) * sizeof(*request->kept);

	request->kept = cli_need(&request->cli, realloc(request->kept, size));
	request->kept[request->kept_count++] = argument;
}

static void take_option(void *context, int option, const char *argument)
{
	struct request *request = context;
	sbx_error *err = NULL;

	if (option == OPTION_SAME_DIR && !request->started_in)
		cli_fail(&request->cli, SBX_ESYSTEM, "--same-dir: cannot tell where sbx runs: %s",
			 strerror(request->started_errno));
	if (option == OPTION_CWD)
		request->cwd = argument;
	else if (option == OPTION_SAME_DIR)
		request->cwd = request->started_in;
	else if (option == OPTION_KEEP_FD)
		note_kept(request, argument);
	else if (option == OPTION_RISK)
		cli_check(&request->cli, sbx_risk_parse(argument, &request->risk, &err), &err);
	else if (option == OPTION_ASK)
		request->ask = true;
	else
		request->dry_run = true;
}

static sbx_spec *make_spec(const struct request *request)
{
	const struct cli *cli = &request->cli;
	bool detach = relay_detach();
	sbx_spec *spec = NULL;
	sbx_error *err = NULL;

	if (!cli->operands[0])
		cli_fail(cli, SBX_EINVAL, "no command to run; see sbx run --help");
	cli_check(cli, sbx_spec_new((const char *const *)cli->operands, &spec, &err), &err);
	cli_check(cli, sbx_spec_set_risk(spec, request->risk, &err), &err);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		sbx_stream_mode mode = cli->json && fd ? SBX_STREAM_CAPTURE : SBX_STREAM_INHERIT;

		cli_check(cli,
			  detach && mode == SBX_STREAM_INHERIT
				  ? sbx_spec_set_stream_fd(spec, (sbx_stream)fd, fd, &err)
				  : sbx_spec_set_stream(spec, (sbx_stream)fd, mode, &err),
			  &err);
	}
	if (request->cwd)
		cli_check(cli, sbx_spec_set_cwd(spec, request->cwd, &err), &err);
	for (size_t i = 0; i < request->kept_count; i++)
		inherited_keep(cli, spec, request->kept[i]);
	inherited_pass_named(cli, spec);
	return spec;
}

/* Where it cannot be passed, the command's make says so itself, and runs one job at a time. */
static void add_jobserver(const struct cli *cli, sbx_spec *spec, sbx_exec_env **env)
{
	sbx_exec_env *joined = NULL;
	sbx_error *err = NULL;
	int rc;

	if (!inherited_pass_jobserver(cli, spec, *env))
		return;
	rc = sbx_transform(cli->manager, spec, &joined, &err);
	if (rc == SBX_EUNSUPPORTED) {
		sbx_error_free(err);
		return;
	}
	cli_check(cli, rc, &err);
	sbx_exec_env_free(*env);
	*env = joined;
}

static size_t print_warnings(const char *const *warnings, size_t from)
{
	for (; warnings[from]; from++) {
		fputs("sbx: warning: ", stderr);
		cli_put_escaped(stderr, warnings[from]);
		fputc('\n', stderr);
	}
	return from;
}

static sbx_result *run_once(const struct request *request, const sbx_exec_env *env)
{
	const struct cli *cli = &request->cli;
	size_t shown = cli->json ? 0 : print_warnings(sbx_exec_env_warnings(env), 0);
	sbx_process *process = NULL;
	sbx_error *err = NULL;
	sbx_result *result;

	relay_begin(cli);
	cli_check(cli, sbx_spawn(env, &process, &err), &err);
	/* So that a pipeline sees the command close them. */
	if (!cli->json && !request->ask) {
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
	}
	result = relay_wait(cli, process);
	sbx_process_free(process);
	if (cli->json)
		return result;
	print_warnings(sbx_result_warnings(result), shown);
	if (sbx_result_limit(result))
		fprintf(stderr, "sbx: the command reached %s\n", sbx_result_limit(result));
	return result;
}

static void print_dropped(const char *const *names)
{
	enum {
		MOST_NAMES = 8
	};
	size_t count = 0;

	if (!*names)
		return;
	fputs("sbx: secrets withheld from ", stderr);
	for (; names[count]; count++)
		if (count < MOST_NAMES) {
			fputs(count ? ", " : "", stderr);
			cli_put_escaped(stderr, names[count]);
		}
	if (count > MOST_NAMES)
		fprintf(stderr, " and %zu more (see --dry-run)", count - MOST_NAMES);
	fputs("; to pass one: --set env.keep=", stderr);
	cli_put_word(stderr, count == 1 ? names[0] : "NAME");
	fputc('\n', stderr);
}

/* Replaces *env with each wider one that is approved. */
static sbx_result *run_and_retry(const struct request *request, sbx_exec_env **env)
{
	const struct cli *cli = &request->cli;
	FILE *terminal = request->ask ? fopen("/dev/tty", "r+e") : NULL;
	sbx_exec_env *retry = NULL;
	sbx_error *err = NULL;
	sbx_result *result;

	if (request->ask && !terminal)
		cli_fail(cli, SBX_EINVAL, "--ask needs a terminal to ask on");
	if (terminal)
		cli_check(cli, sbx_manager_set_approver(cli->manager, denials_ask, terminal, &err),
			  &err);
	for (;;) {
		result = run_once(request, *env);
		if (relay_interrupted() || sbx_escalate(*env, result, &retry, NULL) < 0)
			break;
		sbx_result_free(result);
		sbx_exec_env_free(*env);
		*env = retry;
	}
	if (terminal)
		fclose(terminal);
	if (!cli->json)
		denials_print(stderr, result, true);
	/* Not after Ctrl-C or a closed pipe, which are no failure of the command's. */
	if (!cli->json && sbx_result_status(result) && !relay_interrupted() &&
	    sbx_result_signal(result) != SIGPIPE)
		print_dropped(sbx_result_env_dropped(result));
	return result;
}

int run_main(int argc, char **argv)
{
	struct request request = {.cli = {.usage = usage}};
	const struct cli *cli = &request.cli;
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;
	sbx_result *result = NULL;
	char *json = NULL, directory[PATH_MAX];
	sbx_spec *spec;
	int status = 0;

	request.started_in = getcwd(directory, sizeof(directory));
	request.started_errno = errno;
	cli_start(&request.cli, argc, argv, options, take_option, &request);
	spec = make_spec(&request);
	cli_check(cli, sbx_transform(cli->manager, spec, &env, &err), &err);
	add_jobserver(cli, spec, &env);
	if (request.dry_run)
		cli_check(cli, sbx_exec_env_json(env, &json, &err), &err);
	else
		result = run_and_retry(&request, &env);
	if (result && cli->json)
		cli_check(cli, sbx_result_json(result, &json, &err), &err);
	if (json)
		cli_print_json(cli, json);
	if (result) {
		status = sbx_result_status(result);
		/* A shell ends its loop on Ctrl-C only if the program died of it. */
		if (relay_interrupted() && sbx_result_signal(result) == SIGINT)
			raise(SIGINT);
	}
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	free(request.kept);
	sbx_manager_free(cli->manager);
	return status;
}
