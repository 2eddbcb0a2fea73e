/* SPDX-License-Identifier: MIT */
/* Inferring a denial from output. The addresses here are only ever text. */
#include "support/owned.h"

/* In the output, @ stands for the scratch folder. */
struct sample {
	const char *policy, *output;
};

static const struct sample denials[] = {
	{"", "touch: cannot touch '@/outside/x': Read-only file system\n"},
	{"", "touch: cannot touch '../outside/x': Permission denied\n"},
	{"", "mkdir: cannot create directory \xe2\x80\x98@/outside/a b\xe2\x80\x99: Read-only file "
	     "system\n"},
	{"", "sh: 1: cannot create @/outside/x: Read-only file system\n"},
	{"", "bash: line 1: @/outside/x: Permission denied"},
	{"",
	 "Traceback:\n  File \"a.py\"\nOSError: [Errno 30] Read-only file system: '@/outside/x'\n"},
	{"", "Error: EROFS: read-only file system, open '@/outside/x'\n"},
	{"", "open @/outside/x: permission denied\r\n"},
	{"", "chmod: changing permissions of '@/outside': Operation not permitted\n"},
	{"", "fatal: Unable to create '@/ws/.git/index.lock': Read-only file system\n"},
	{"mode: read-only", "touch: cannot touch 'x': Read-only file system\n"},
	{"deny: [.env]", "cat: .env: Permission denied\n"},
	{"", "dial tcp 192.0.2.1:443: connect: network is unreachable\n"},
	{"", "Error: connect ENETUNREACH 192.0.2.1:443\n"},
	{"", "curl: (6) Could not resolve host: example.org\n"},
};

static const struct sample innocents[] = {
	{"", ""},
	{"", "sh: 1: ./script: Permission denied\n"},
	{"", "touch: cannot touch '@/ws/x': Permission denied\n"},
	{"", "/usr/bin/touch: cannot touch '@/ws/a b': Permission denied\n"},
	{"", "/bin/sh: 1: cannot create x: Permission denied\n"},
	{"write: [../outside]", "touch: cannot touch '@/outside/x': Permission denied\n"},
	{"", "git@example.org: Permission denied (publickey).\n"},
	{"", "Permission denied\n"},
	{"", "FAIL: test_sandbox: the sandbox blocked seccomp and landlock\n"},
	{"", "cat: @/outside/x: No such file or directory\n"},
	{"", "reading @/outside/x\nsh: 1: ./script: Permission denied\n"},
	{"network: on", "dial tcp 192.0.2.1:443: connect: network is unreachable\n"},
	{"network: on", "curl: (6) Could not resolve host: example.org\n"},
	{"backend: ulimit", "touch: cannot touch '@/outside/x': Permission denied\n"},
	{"backend: none", "curl: (6) Could not resolve host: example.org\n"},
};

static bool judge(struct sample sample, int exit_code)
{
	const char *mark = strstr(sample.output, "@/"), *output = sample.output;

	if (mark)
		output = format("%.*s%s", (int)(mark - output), output, scratch(mark + 2));
	make_dir(".git");
	write_file(".env", "");
	write_file("script", "");
	return sbx_likely_denied(owned_env(sample.policy, owned_spec(ARGV("true"))), exit_code,
				 output, strlen(output));
}

START_TEST(a_refused_target_is_a_denial)
{
	ck_assert_msg(judge(denials[_i], 1), "missed: %s", denials[_i].output);
}
END_TEST

START_TEST(anything_else_is_not)
{
	ck_assert_msg(!judge(innocents[_i], 1), "blamed: %s", innocents[_i].output);
}
END_TEST

START_TEST(success_is_no_denial)
{
	ck_assert(!judge(denials[0], 0));
}
END_TEST

START_TEST(the_output_is_bytes_and_a_length)
{
	static const char output[] =
		"\xff\0\0\nsh: 1: cannot create ../outside/x: Read-only file system";
	const sbx_exec_env *env = owned_env("", owned_spec(ARGV("true")));

	ck_assert(sbx_likely_denied(env, 1, output, sizeof(output) - 1));
	ck_assert(!sbx_likely_denied(env, 1, output, sizeof(output) - sizeof("file system")));
	ck_assert(!sbx_likely_denied(env, 1, NULL, 0));
	ck_assert(!sbx_likely_denied(NULL, 1, output, sizeof(output) - 1));
}
END_TEST

START_TEST(a_huge_line_hides_nothing_after_it)
{
	const char *output = format(
		"%01000000d: Permission denied\nsh: ../outside/x: Read-only file system\n", 0);

	ck_assert(sbx_likely_denied(owned_env("", owned_spec(ARGV("true"))), 1, output,
				    strlen(output)));
}
END_TEST

static const struct {
	const char *script;
	bool denied;
} commands[] = {
	{"echo x >../outside/x", true},
	{"mkdir ../outside/x", true},
	{"cat .env", true},
	{"./script", false},
	{"cat absent", false},
};

START_TEST(real_output_is_judged_alike_by_host_and_library)
{
	write_file(".env", "");
	write_file("script", "");

	const sbx_exec_env *env =
		owned_env("{deny: [.env], denials: infer}", owned_spec(SHELL(commands[_i].script)));
	struct ran ran = run_env(VIA_SPAWN, env);

	ck_assert_int_ne(ran.status, 0);
	ck_assert_msg(sbx_likely_denied(env, ran.status, ran.err, strlen(ran.err)) ==
			      commands[_i].denied,
		      "misjudged: %s", ran.err);
	ran = run_env(VIA_RUN, env);
	ck_assert_int_eq(sbx_result_denied(ran.result), commands[_i].denied);
	ck_assert(!sbx_result_denials_observed(ran.result));
}
END_TEST

TEST_MAIN(EACH(a_refused_target_is_a_denial, denials), EACH(anything_else_is_not, innocents),
	  ONCE(success_is_no_denial), ONCE(the_output_is_bytes_and_a_length),
	  ONCE(a_huge_line_hides_nothing_after_it),
	  EACH(real_output_is_judged_alike_by_host_and_library, commands))
