/* SPDX-License-Identifier: MIT */
/* Building a CommandSpec. */
#include <fcntl.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"

START_TEST(a_spec_needs_a_program)
{
	const char *const empty[] = {NULL};
	sbx_spec *spec = NULL;

	FAILS(sbx_spec_new(NULL, &spec, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_new(empty, &spec, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_new(ARGV(""), &spec, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_new(ARGV("true"), NULL, &err), SBX_EINVAL, "");
	ck_assert_ptr_null(spec);
}
END_TEST

START_TEST(setters_refuse_a_null_spec)
{
	FAILS(sbx_spec_set_arg0(NULL, "x", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_cwd(NULL, ".", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_env(NULL, "A", "b", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_timeout(NULL, 1, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_input(NULL, "x", 1, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream(NULL, SBX_STDIN, SBX_STREAM_NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream_fd(NULL, SBX_STDOUT, STDOUT_FILENO, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_pty(NULL, 24, 80, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_preference(NULL, SBX_PREFERENCE_AUTO, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_risk(NULL, SBX_RISK_LOW, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_justification(NULL, "x", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_request_grant(NULL, "network=on", &err), SBX_EINVAL, "");
}
END_TEST

START_TEST(bad_values_are_refused_and_change_nothing)
{
	sbx_spec *spec = owned_spec(ARGV("echo", "unchanged"));

	FAILS(sbx_spec_set_cwd(spec, "", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_env(spec, NULL, "b", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_env(spec, "", "b", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_env(spec, "A=B", "c", &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_timeout(spec, -1, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_input(spec, NULL, 1, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_pty(spec, 24, 1 << 16, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_preference(spec, (sbx_preference)3, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_risk(spec, (sbx_risk)5, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_request_grant(spec, NULL, &err), SBX_EINVAL, "");
	assert_stdout(owned_run("", spec), "unchanged\n");
}
END_TEST

START_TEST(a_mode_must_suit_its_stream)
{
	sbx_spec *spec = owned_spec(ARGV("true"));

	FAILS(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_CAPTURE, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_MERGE, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_MERGE, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream(spec, SBX_STDOUT, (sbx_stream_mode)6, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream(spec, (sbx_stream)3, SBX_STREAM_NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream(spec, (sbx_stream)-1, SBX_STREAM_NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_spec_set_stream_fd(spec, (sbx_stream)3, STDOUT_FILENO, &err), SBX_EINVAL, "");
}
END_TEST

START_TEST(a_descriptor_must_be_open)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	int closed = dup(STDOUT_FILENO);

	MUST(closed >= 0 && close(closed) == 0);
	ck_assert_int_lt(sbx_spec_set_stream_fd(spec, SBX_STDIN, closed, NULL), 0);
	ck_assert_int_lt(sbx_spec_set_stream_fd(spec, SBX_STDIN, -1, NULL), 0);
}
END_TEST

START_TEST(a_descriptor_is_held_until_replaced_or_freed)
{
	sbx_spec *spec = make_spec(ARGV("true"));
	int first[2] = {-1, -1}, second[2] = {-1, -1};

	MUST(pipe2(first, O_CLOEXEC) == 0 && pipe2(second, O_CLOEXEC) == 0);
	OK(sbx_spec_set_stream_fd(spec, SBX_STDOUT, first[1], &err));
	close(first[1]);
	ck_assert(!readable_within(first[0], 0));
	OK(sbx_spec_set_stream_fd(spec, SBX_STDOUT, second[1], &err));
	close(second[1]);
	ck_assert(readable_within(first[0], 0));
	sbx_spec_free(spec);
	ck_assert(readable_within(second[0], 0));
}
END_TEST

START_TEST(inputs_are_copied)
{
	char script[] = "cat; echo \" $NAME ${PWD##*/}\"", input[] = "input", name[] = "NAME";
	char value[] = "value", cwd[] = "sub";
	sbx_spec *spec = owned_spec(SHELL(script));

	make_dir(cwd);
	OK(sbx_spec_set_input(spec, input, strlen(input), &err));
	OK(sbx_spec_set_env(spec, name, value, &err));
	OK(sbx_spec_set_cwd(spec, cwd, &err));
	*script = *input = *name = *value = *cwd = '#';
	assert_stdout(owned_run("", spec), "input value sub\n");
}
END_TEST

START_TEST(empty_arguments_are_kept)
{
	assert_stdout(owned_run("", owned_spec(ARGV("printf", "[%s]", "", "a b", ""))),
		      "[][a b][]");
}
END_TEST

TEST_MAIN(ONCE(a_spec_needs_a_program), ONCE(setters_refuse_a_null_spec),
	  ONCE(bad_values_are_refused_and_change_nothing), ONCE(a_mode_must_suit_its_stream),
	  ONCE(a_descriptor_must_be_open), ONCE(a_descriptor_is_held_until_replaced_or_freed),
	  ONCE(inputs_are_copied), ONCE(empty_arguments_are_kept))
