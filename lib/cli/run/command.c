/* What sbx run and sbx exec share: from the arguments to the exit status. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/conversation/conversation.h"
#include "cli/run/run.h"
#include "cli/run/terminal.h"

/* started_in is NULL, with errno's value in cause, if that folder has no name. */
static sbx_spec *make_spec(const char *started_in, int cause, bool detach)
{
	sbx_spec *spec = NULL;
	sbx_risk risk;

	questions_open();
	events_open();
	CALL(sbx_spec_new, (const char *const *)cli.operands, &spec);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (cli.json && fd)
			CALL(sbx_spec_set_stream, spec, (sbx_stream)fd, SBX_STREAM_CAPTURE);
		else if (detach)
			CALL(sbx_spec_set_stream_fd, spec, (sbx_stream)fd, fd);
		else
			CALL(sbx_spec_set_stream, spec, (sbx_stream)fd, SBX_STREAM_INHERIT);
	terminal_give(spec);
	for (const struct cli_option *option = cli.options; option->name; option++) {
		if (cli_is(option, "same-dir") && !started_in)
			cli_fail(SBX_ESYSTEM, "--same-dir: cannot tell where sbx runs: %s",
				 strerror(cause));
		if (cli_is(option, "cwd") || cli_is(option, "same-dir"))
			CALL(sbx_spec_set_cwd, spec,
			     option->argument ? option->argument : started_in);
		if (cli_is(option, "keep-fd"))
			inherited_keep(spec, option->argument);
		if (cli_is(option, "risk")) {
			CALL(sbx_risk_parse, option->argument, &risk);
			CALL(sbx_spec_set_risk, spec, risk);
		}
	}
	inherited_pass_named(spec);
	return spec;
}

sbx_spec *command_make_spec(void)
{
	return make_spec(NULL, ENOENT, relay_detach());
}

sbx_spec *command_read(int argc, char **argv, const char *usage, const char *const *options,
		       unsigned int takes)
{
	char directory[PATH_MAX];
	const char *started_in = getcwd(directory, sizeof(directory));
	const int cause = errno;
	const bool detach = relay_detach();

	cli_read(argc, argv, usage, options, takes);
	if (!cli.operands[0])
		cli_fail(SBX_EINVAL, "no command to run; see sbx %s --help", argv[0]);
	if (cli.name)
		CALL(sbx_sandbox_open, cli.name, &cli.sandbox);
	return make_spec(started_in, cause, detach);
}

static int transform(const sbx_spec *spec, sbx_exec_env **env)
{
	return cli.sandbox ? sbx_sandbox_transform(cli.sandbox, spec, env, &cli.error)
			   : sbx_transform(cli.manager, spec, env, &cli.error);
}

/* If the jobserver cannot be passed, the command's make says so, and runs one job at a time. */
static void add_jobserver(sbx_spec *spec, sbx_exec_env **env)
{
	sbx_exec_env *joined = NULL;

	if (!inherited_pass_jobserver(spec, *env))
		return;
	const int rc = transform(spec, &joined);
	if (rc == SBX_EUNSUPPORTED) {
		sbx_error_free(cli.error);
		return;
	}
	cli_check(rc);
	sbx_exec_env_free(*env);
	*env = joined;
}

static void print_warnings(const char *const *warnings, size_t from)
{
	for (; warnings[from]; from++)
		cli_say(stderr, "sbx: warning: %s", warnings[from]);
}

/* Output that was captured only to infer denials from it. */
static void print_captured(const sbx_result *result)
{
	size_t length;
	const char *bytes = sbx_result_stdout(result, &length);

	fwrite(bytes, 1, length, stderr);
	bytes = sbx_result_stderr(result, &length);
	fwrite(bytes, 1, length, stderr);
}

static sbx_result *run_once(const sbx_exec_env *env)
{
	const char *const *known = sbx_exec_env_warnings(env);
	size_t shown = 0;

	while (known[shown])
		shown++;
	/* Those of a named sandbox's ExecEnv are the sandbox's, which sbx start has printed. */
	if (!cli.json && !cli.name)
		print_warnings(known, 0);
	sbx_result *result = relay_run(env, !cli.json && !questions_are_answered());

	if (cli.json)
		return result;
	print_captured(result);
	print_warnings(sbx_result_warnings(result), shown);
	if (sbx_result_limit(result))
		fprintf(stderr, "sbx: the command reached %s\n", sbx_result_limit(result));
	changes_print_hint(env, result);
	return result;
}

static void print_dropped(const char *const *names)
{
	const size_t most = 8;
	size_t count = 0;

	if (!*names)
		return;
	for (; names[count]; count++)
		if (count < most) {
			fputs(count ? ", " : "sbx: secrets withheld from ", stderr);
			cli_put_escaped(stderr, names[count]);
		}
	if (count > most)
		fprintf(stderr, " and %zu more (see --dry-run)", count - most);
	fprintf(stderr, "; to pass one: %s", cli.name ? "--env " : "--set env.keep=");
	cli_put_word(stderr, count == 1 ? names[0] : "NAME");
	fputc('\n', stderr);
}

/* Only the start of a live sandbox decides whether its calls wait. */
static void note_no_waiting(const sbx_exec_env *env)
{
	if (cli.name && questions_are_answered() && !sbx_exec_env_asks(env))
		cli_say(stderr,
			"sbx: warning: no call can wait in %s, so a grant takes a rerun of the "
			"whole "
			"command; calls wait in a sandbox from sbx start %s --ask, if its back end "
			"can",
			cli.name, cli.name);
}

static sbx_result *run_and_retry(sbx_spec *spec, sbx_exec_env **env)
{
	sbx_result *result;

	note_no_waiting(*env);
	for (;;) {
		result = run_once(*env);
		if (relay_interrupted() || !rerun_offer(spec, env, result))
			break;
		sbx_result_free(result);
	}
	if (!cli.json)
		denials_print(stderr, result);
	/* Ctrl-C and a closed pipe are no failure of the command's, and so get no hint. */
	if (!cli.json && sbx_result_status(result) && !relay_interrupted() &&
	    sbx_result_signal(result) != SIGPIPE)
		print_dropped(sbx_result_env_dropped(result));
	return result;
}

sbx_result *command_run_to_result(sbx_spec *spec)
{
	sbx_exec_env *env = NULL;

	cli_check(transform(spec, &env));
	add_jobserver(spec, &env);
	sbx_result *result = run_and_retry(spec, &env);

	sbx_exec_env_free(env);
	return result;
}

int command_run(sbx_spec *spec)
{
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	char *json = NULL;

	cli_check(transform(spec, &env));
	add_jobserver(spec, &env);
	if (cli_find("dry-run"))
		CALL(sbx_exec_env_json, env, &json);
	else
		result = run_and_retry(spec, &env);
	if (cli_find("conversation"))
		conversation_conclude(result);
	if (result && cli.json)
		CALL(sbx_result_json, result, &json);
	if (json)
		cli_print_json(json);
	const int status = result ? sbx_result_status(result) : 0;
	/* A shell ends its loop on Ctrl-C only if the program died of it. */
	if (result && relay_interrupted() && sbx_result_signal(result) == SIGINT)
		raise(SIGINT);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	terminal_close();
	return status;
}
