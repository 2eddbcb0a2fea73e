/* SPDX-License-Identifier: MIT */
/* Holds sbx_check() against the kernel, over random trees and policies. */
#include <sys/stat.h>

#include "support/denials.h"
#include "support/random.h"

enum {
	ROUNDS = 100,
	QUESTIONS = 90,
};

struct question {
	sbx_op op;
	const char *path;
	const sbx_verdict *verdict;
};

/* Only what would succeed with no sandbox, so that a failure is the sandbox's doing. */
static const char *possible_path(sbx_op op)
{
	for (;;) {
		const char *path = random_path();
		mode_t type = type_of(path);

		if (op == SBX_OP_WRITE	? type != S_IFDIR
		    : op == SBX_OP_READ ? type != 0
					: type == S_IFREG)
			return path;
		if (op == SBX_OP_EXEC && !below(50))
			return "/bin/true"; /* the tree may hold no file */
	}
}

START_TEST(check_agrees_with_the_kernel)
{
	/* Writes come last, since they create files. */
	static const sbx_op ops[] = {SBX_OP_READ,  SBX_OP_READ,	 SBX_OP_EXEC,
				     SBX_OP_WRITE, SBX_OP_WRITE, SBX_OP_WRITE};
	static const char *const verbs[] = {
		[SBX_OP_READ] = "true <", [SBX_OP_WRITE] = "true >>", [SBX_OP_EXEC] = ""};
	struct question questions[QUESTIONS];
	const char *script = "";

	grow_tree(_i);

	sbx_policy *policy = random_policy();

	add_test_settings(policy);

	sbx_manager *manager = owned_manager(policy);

	for (size_t i = 0; i < QUESTIONS; i++) {
		struct question *question = &questions[i];

		question->op = ops[i * COUNT(ops) / QUESTIONS];
		question->path = possible_path(question->op);
		if (question->path[0] != '/')
			question->path = scratch(question->path + strlen("../"));
		question->verdict = ask(manager, question->op, question->path);
		script = format("%s%s'%s' && printf 1 || printf 0\n", script, verbs[question->op],
				question->path);
	}

	sbx_spec *spec = owned_spec(SHELL(script));

	/* The workspace itself may be denied. */
	OK(sbx_spec_set_cwd(spec, "/", &err));

	struct ran ran = run_env(VIA_RUN, owned_transform(manager, spec));

	ck_assert_msg(strlen(ran.out) == QUESTIONS, "%s\n%s", ran.err, story());
	for (size_t i = 0; i < QUESTIONS; i++) {
		const struct question *question = &questions[i];
		bool happened = ran.out[i] == '1';

		/* An empty .git is harmless, but sbx_check() cannot know what will be written. */
		if (strstr(sbx_verdict_rule(question->verdict), "git's hooks and settings"))
			continue;
		ck_assert_msg(happened == sbx_verdict_allowed(question->verdict),
			      "the kernel %s %s %s, against \"%s\"\n%s",
			      happened ? "allowed" : "refused", sbx_op_name(question->op),
			      question->path, sbx_verdict_rule(question->verdict), story());
	}
}

int main(void)
{
	return run_tests(&TIMES(check_agrees_with_the_kernel, ROUNDS), 1);
}
