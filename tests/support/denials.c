/* SPDX-License-Identifier: MIT */
#include "denials.h"

#include <stdlib.h>

struct ran run_observed(const char *policy, const char *const *argv)
{
	struct ran ran = run_command(VIA_RUN, policy, argv);
	const char *settings = getenv("SBX_TEST_SET");

	if (!sbx_result_denials_observed(ran.result)) {
		ck_assert_msg(!getenv("CI") || (settings && *settings), "nothing was observed");
		skip("denials cannot be observed here");
	}
	return ran;
}

static const char *spell(sbx_op op, const char *target)
{
	return format("%s %s\n", sbx_op_name(op), target);
}

static const char *list_denials(const sbx_result *result, bool with_routine)
{
	const sbx_denial *denial;
	const char *text = "";

	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++)
		if (with_routine || !sbx_denial_routine(denial))
			text = format("%s%s", text,
				      spell(sbx_denial_op(denial), sbx_denial_target(denial)));
	return text;
}

const char *serious_denials(const sbx_result *result)
{
	return list_denials(result, false);
}

const sbx_denial *only_denial(const sbx_result *result, sbx_op op, const char *target)
{
	size_t i = 0;

	ck_assert_msg(strcmp(serious_denials(result), spell(op, target)) == 0,
		      "expected %sgot %s%s", spell(op, target), serious_denials(result),
		      sbx_result_stderr(result, NULL));
	while (sbx_denial_routine(sbx_result_denial(result, i)))
		i++;
	return sbx_result_denial(result, i);
}

void assert_no_denial(const sbx_result *result)
{
	ck_assert_str_eq(list_denials(result, true), "");
	ck_assert(!sbx_result_denied(result));
}

static void release_verdict(void *verdict)
{
	sbx_verdict_free(verdict);
}

const sbx_verdict *ask(sbx_manager *manager, sbx_op op, const char *target)
{
	sbx_verdict *verdict = NULL;

	OK(sbx_check(manager, op, target, &verdict, &err));
	return defer(release_verdict, verdict);
}

static void need_shell(const char *script, const char *purpose)
{
	if (run_command(UNCONFINED, "", SHELL(script)).status != 0)
		skip("this host cannot %s", purpose);
}

const char *compile_main(const char *name, const char *link_flag, const char *body)
{
	static const char headers[] = "#include <fcntl.h>\n#include <resolv.h>\n"
				      "#include <stdio.h>\n#include <stdlib.h>\n"
				      "#include <unistd.h>\n";
	const char *command = format("cc -o %s main.c %s", name, link_flag);

	/* An empty program first, so that a mistake in the body is a failure and not a skip. */
	write_file("main.c", "int main(void) { return 0; }\n");
	need_shell(command, command);
	write_file("main.c", format("%sint main(int argc, char **argv) { %s }\n", headers, body));
	assert_succeeded(run_command(UNCONFINED, "", SHELL(command)));
	return format("./%s", name);
}

void make_repository(const char *folder)
{
	static const char script[] = "cd \"$0\" && git init -q && git config user.name test && "
				     "git config user.email test@example.invalid && "
				     "git add file && git commit -qm first";

	need_shell("command -v git", "run git");
	MUST(setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1) == 0);
	write_file(format("%s/file", folder), "text");
	assert_succeeded(run_command(UNCONFINED, "", ARGV("/bin/sh", "-c", script, folder)));
}
