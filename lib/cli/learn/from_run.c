/* Learning from the answers that a command's questions get. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/learn/learn.h"
#include "cli/run/questions.h"
#include "cli/run/run.h"
#include "cli/run/terminal.h"

static struct need need_of(const sbx_denial *denial)
{
	return (struct need){sbx_denial_op(denial), sbx_denial_target(denial),
			     sbx_denial_program(denial) ? sbx_denial_program(denial)
							: cli.operands[0],
			     sbx_denial_grant(denial), sbx_denial_advice(denial)};
}

static bool say_yes(const struct question *question, struct answer *answer)
{
	const struct need need = need_of(question->denial);

	if (need.advice)
		cli_say(stderr, "sbx: --yes refuses %s (%s): %s", need.grant, need.program,
			need.advice);
	answer->kind = need.advice ? SBX_ANSWER_NO : SBX_ANSWER_ALWAYS;
	return true;
}

/* The command will make the call again in its next run, so `once` needs a rule too. */
static void hear(const struct question *question, const struct answer *answer)
{
	struct need need = need_of(question->denial);

	if (answer->grant && strcmp(answer->grant, need.grant) != 0)
		need = (struct need){need.op, need.target, need.program, answer->grant, NULL};
	if (answer->kind != SBX_ANSWER_NO)
		rules_add(&need);
}

/* The list has room for two more: the subcommand's name and the command are no options. */
static void add_option(struct cli_option option)
{
	struct cli_option *end = cli.options;

	while (end->name)
		end++;
	*end = option;
	sbx_manager_free(cli.manager);
	cli.manager = cli_new_manager(NULL);
}

static void choose_answerer(void)
{
	questions_hook(&(struct question_hooks){cli_find("yes") ? say_yes : NULL, hear});
	if (cli_find("yes"))
		add_option((struct cli_option){"set", "ask=true", true});
	if (cli_find("yes") || cli_find("approver") || cli_find("ask"))
		return;
	const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

	if (terminal < 0)
		cli_fail(SBX_EINVAL, "there is no terminal to ask on; give --approver or --yes");
	close(terminal);
	add_option((struct cli_option){"ask", NULL, false});
}

/* The file that gets the policy often lies in the workspace, where the command could add to it. */
static void protect_output(void)
{
	static char *entry;
	char path[PATH_MAX];
	struct stat st;

#ifdef F_GETPATH
	const bool has_name = fcntl(STDOUT_FILENO, F_GETPATH, path) == 0;
#else
	const bool has_name = realpath("/dev/fd/1", path);
#endif
	if (!has_name || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return;
	entry = text_format("/.%s", path);
	add_option((struct cli_option){"protect", entry, true});
}

/* Where no call can wait, denials are inferred from the output, which must then be captured. */
static void capture_if_needed(sbx_spec *spec)
{
	sbx_exec_env *env = NULL;

	CALL(sbx_transform, cli.manager, spec, &env);
	if (!sbx_exec_env_asks(env)) {
		CALL(sbx_spec_set_stream, spec, SBX_STDOUT, SBX_STREAM_CAPTURE);
		CALL(sbx_spec_set_stream, spec, SBX_STDERR, SBX_STREAM_CAPTURE);
	}
	if (sbx_backend_level(sbx_exec_env_backend(env)) < sbx_backend_level(SBX_BACKEND_SECCOMP))
		cli_fail(SBX_EINVAL,
			 "the back end %s refuses nothing, so there is nothing to learn",
			 sbx_backend_name(sbx_exec_env_backend(env)));
	sbx_exec_env_free(env);
}

static void note_omissions(const sbx_result *result)
{
	const sbx_denial *denial;

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		const struct need need = need_of(denial);
		AUTO_TEXT *why = text_format("it was refused%s%s", need.advice ? ". " : "",
					     need.advice ? need.advice : "");

		if (sbx_denial_routine(denial))
			continue;
		if (need.grant)
			rules_omit(&need, why);
		else
			rules_omit_ungrantable(&need, sbx_denial_rule(denial));
	}
	if (sbx_result_status(result))
		rules_note(text_format("the command ended with status %d, and may need more",
				       sbx_result_status(result)));
}

static void need_descriptor(int fd)
{
	if (fd < 0)
		cli_fail(SBX_ESYSTEM, "cannot turn the command's output to standard error: %s",
			 strerror(errno));
}

bool learn_from_run(void)
{
	const int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	need_descriptor(output);
	protect_output();
	need_descriptor(dup2(STDERR_FILENO, STDOUT_FILENO));
	choose_answerer();
	sbx_spec *spec = command_make_spec();

	capture_if_needed(spec);
	sbx_result *result = command_run_to_result(spec);
	const bool was_interrupted = relay_interrupted() && sbx_result_signal(result) == SIGINT;

	note_omissions(result);
	sbx_result_free(result);
	sbx_spec_free(spec);
	terminal_close();
	need_descriptor(dup2(output, STDOUT_FILENO));
	close(output);
	return was_interrupted;
}
