/* SPDX-License-Identifier: MIT */
/* The standard streams: captured, piped, given, or on a terminal. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"

enum {
	LARGE = 4 << 20
};

/* Every byte value, with a period that no buffer size is a multiple of. */
static char *pattern(size_t length)
{
	char *bytes = defer(free, malloc(length));

	for (size_t i = 0; i < length; i++)
		bytes[i] = (char)(i % 257);
	return bytes;
}

static sbx_spec *fed(const char *script, const char *input, size_t length)
{
	sbx_spec *spec = owned_spec(SHELL(script));

	OK(sbx_spec_set_input(spec, input, length, &err));
	return spec;
}

static void assert_bytes(const char *(*stream)(const sbx_result *, size_t *),
			 const sbx_result *result, const char *expected, size_t expected_length)
{
	size_t length = 0;
	const char *bytes = stream(result, &length);

	ck_assert_uint_eq(length, expected_length);
	ck_assert(memcmp(bytes, expected, length) == 0 && bytes[length] == '\0');
}

START_TEST(large_binary_streams_flow_at_once)
{
	const char *input = pattern(LARGE);
	const sbx_result *result = owned_run(on_backend(_i, "limits: {output: 4M}"),
					     fed("tee /dev/stderr", input, LARGE));

	assert_exited(result, 0);
	assert_bytes(sbx_result_stdout, result, input, LARGE);
	assert_bytes(sbx_result_stderr, result, input, LARGE);
	ck_assert(!sbx_result_truncated(result));
}
END_TEST

START_TEST(input_that_is_never_read_does_no_harm)
{
	MUST(signal(SIGPIPE, SIG_DFL) != SIG_ERR);

	const sbx_result *result =
		owned_run(on_backend(_i, ""), fed("exec <&-; seq 50000", pattern(LARGE), LARGE));

	assert_exited(result, 0);
	assert_contains(sbx_result_stdout(result, NULL), "\n50000\n");
}
END_TEST

START_TEST(input_is_empty_unless_given)
{
	write_file("typed", "for the host");
	MUST(dup2(open("typed", O_RDONLY | O_CLOEXEC), STDIN_FILENO) == STDIN_FILENO);

	const sbx_result *result = owned_script(on_backend(_i, ""), "cat");

	assert_exited(result, 0);
	assert_bytes(sbx_result_stdout, result, "", 0);
	assert_bytes(sbx_result_stderr, result, "", 0);
	assert_bytes(sbx_result_stdout, owned_run(on_backend(_i, ""), fed("cat", "", 0)), "", 0);
}
END_TEST

static const struct {
	const char *policy;
	size_t cap, printed;
} floods[] = {
	{"limits: {output: 1000}", 1000, 1001},
	{"limits: {output: 1001}", 1001, 300000},
	{"limits: {output: 100K}", 100 << 10, LARGE},
	{"", 64 << 20, 65 << 20},
};

START_TEST(a_flood_keeps_its_head_and_tail)
{
	size_t cap = floods[_i].cap, printed = floods[_i].printed, length = 0;
	const char *input = pattern(printed);
	const sbx_result *result =
		owned_run(floods[_i].policy, fed("cat; echo whole >&2", input, printed));
	const char *kept = sbx_result_stdout(result, &length);
	const size_t dropped = (size_t)sbx_result_stdout_dropped(result);
	const char *mark = format("\n[sbx: %zu bytes dropped]\n", dropped);
	const char *cut = memmem(kept, length, mark, strlen(mark));

	assert_exited(result, 0);
	ck_assert(sbx_result_truncated(result));
	ck_assert_uint_le(length, cap);
	ck_assert_ptr_nonnull(cut);

	const size_t head = (size_t)(cut - kept), tail = length - head - strlen(mark);

	ck_assert(head > cap / 3 && tail > cap / 3);
	ck_assert_uint_eq(head + dropped + tail, printed);
	ck_assert(memcmp(kept, input, head) == 0);
	ck_assert(memcmp(kept + length - tail, input + printed - tail, tail) == 0);
	assert_stderr(result, "whole\n");
	ck_assert_int_eq(sbx_result_stderr_dropped(result), 0);
}
END_TEST

static const char *const small_caps[][2] = {
	{"0", "\n[sbx: 6 bytes dropped]\n"}, {"5", "\n[sbx: 6 bytes dropped]\n"}, {"6", "whole\n"}};

START_TEST(a_cut_is_marked_however_small_the_cap)
{
	assert_stdout(owned_script(format("limits: {output: %s}", small_caps[_i][0]), "echo whole"),
		      small_caps[_i][1]);
}
END_TEST

START_TEST(standard_error_is_capped_too)
{
	const sbx_result *result = owned_script("limits: {output: 1K}", "seq 10000 >&2");
	size_t length = 0;

	assert_contains(sbx_result_stderr(result, &length), "\n10000\n");
	ck_assert_uint_le(length, 1024);
	ck_assert(sbx_result_stderr_dropped(result) > 0 && !sbx_result_stdout_dropped(result));
	ck_assert(sbx_result_truncated(result));
}
END_TEST

#define INTERLEAVE "echo 1; echo 2 >&2; echo 3; echo 4 >&2"

START_TEST(merging_keeps_the_order)
{
	sbx_spec *spec = owned_spec(SHELL(INTERLEAVE));

	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &err));

	const sbx_result *result = owned_run(on_backend(_i, ""), spec);

	assert_stdout(result, "1\n2\n3\n4\n");
	assert_stderr(result, "");
	ck_assert_str_eq(read_to_end(sbx_process_stream_fd(owned_spawn(on_backend(_i, ""), spec),
							   SBX_STDOUT)),
			 "1\n2\n3\n4\n");
}
END_TEST

START_TEST(a_stream_can_be_discarded)
{
	sbx_spec *spec = owned_spec(SHELL("set -e; cat; " INTERLEAVE));

	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_NULL, &err));
	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_NULL, &err));

	const sbx_result *result = owned_run(on_backend(_i, ""), spec);

	assert_exited(result, 0);
	assert_stdout(result, "");
	assert_stderr(result, "2\n4\n");
}
END_TEST

static int open_outside(const char *name, int flags)
{
	int fd = open(format("../outside/%s", name), flags | O_CLOEXEC, 0644);

	MUST(fd >= 0);
	return fd;
}

START_TEST(given_descriptors_work_outside_the_workspace)
{
	sbx_spec *spec = owned_spec(SHELL("cat; " INTERLEAVE));

	write_file("../outside/0", "in\n");
	for (int stream = SBX_STDIN; stream <= SBX_STDERR; stream++) {
		int fd = open_outside(format("%d", stream), O_RDWR | O_CREAT);

		OK(sbx_spec_set_stream_fd(spec, stream, fd, &err));
		close(fd);
	}
	assert_stdout(owned_run(on_backend(_i, ""), spec), "");
	ck_assert_str_eq(read_file("../outside/1"), "in\n1\n3\n");
	ck_assert_str_eq(read_file("../outside/2"), "2\n4\n");
}
END_TEST

START_TEST(the_hosts_streams_can_be_inherited)
{
	sbx_spec *spec = owned_spec(ARGV("cat"));
	int saved = dup(STDOUT_FILENO);

	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_INHERIT, &err));
	OK(sbx_spec_set_stream(spec, SBX_STDOUT, SBX_STREAM_INHERIT, &err));

	const sbx_exec_env *env = owned_env(on_backend(_i, ""), spec);

	write_file("../outside/in", "through");
	MUST(dup2(open_outside("in", O_RDONLY), STDIN_FILENO) >= 0);
	MUST(dup2(open_outside("out", O_WRONLY | O_CREAT), STDOUT_FILENO) >= 0);
	ck_assert_str_eq(run_env(VIA_RUN, env).out, "");
	MUST(saved >= 0 && dup2(saved, STDOUT_FILENO) >= 0);
	ck_assert_str_eq(read_file("../outside/out"), "through");
}
END_TEST

static sbx_process *converse(int backend, const char *script)
{
	sbx_spec *spec = owned_spec(SHELL(script));

	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_PIPE, &err));
	return owned_spawn(on_backend(backend, ""), spec);
}

START_TEST(pipes_carry_a_conversation)
{
	sbx_process *process =
		converse(_i, "while read word; do echo \"<$word>\"; done; echo bye >&2");
	int in = sbx_process_stream_fd(process, SBX_STDIN);
	int out = sbx_process_stream_fd(process, SBX_STDOUT);

	send_text(in, "one\n");
	ck_assert_str_eq(read_through(out, "\n"), "<one>\n");
	send_text(in, "two\n");
	ck_assert_str_eq(read_through(out, "\n"), "<two>\n");
	sbx_process_close_stream(process, SBX_STDIN);
	ck_assert_int_eq(sbx_process_stream_fd(process, SBX_STDIN), -1);

	const sbx_result *result = owned_wait(process);

	assert_exited(result, 0);
	assert_stderr(result, "");
	ck_assert_str_eq(read_to_end(sbx_process_stream_fd(process, SBX_STDERR)), "bye\n");
}
END_TEST

START_TEST(closing_the_output_gives_the_command_sigpipe)
{
	sbx_process *process = converse(_i, "exec seq 100000000");

	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "\n");
	sbx_process_close_stream(process, SBX_STDOUT);
	assert_killed(owned_wait(process), SBX_OUTCOME_SIGNALED, SIGPIPE);
}
END_TEST

START_TEST(the_host_sees_the_command_close_its_output)
{
	sbx_process *process = converse(_i, "echo last; exec >&-; read word");

	ck_assert_str_eq(read_to_end(sbx_process_stream_fd(process, SBX_STDOUT)), "last\n");
	send_text(sbx_process_stream_fd(process, SBX_STDIN), "go\n");
	assert_exited(owned_wait(process), 0);
}
END_TEST

START_TEST(only_pipes_have_an_end_and_only_terminals_a_size)
{
	sbx_spec *spec = owned_spec(SHELL(LINGER));

	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_CAPTURE, &err));

	sbx_process *process = owned_spawn("", spec);

	ck_assert_int_eq(sbx_process_stream_fd(process, SBX_STDIN), -1);
	ck_assert_int_eq(sbx_process_stream_fd(process, SBX_STDERR), -1);
	ck_assert_int_eq(sbx_process_stream_fd(process, (sbx_stream)3), -1);
	ck_assert(fcntl(sbx_process_stream_fd(process, SBX_STDOUT), F_GETFD) == FD_CLOEXEC);
	ck_assert(fcntl(sbx_process_fd(process), F_GETFD) == FD_CLOEXEC);
	FAILS(sbx_process_resize(process, 24, 80, &err), SBX_EINVAL, "terminal");
}
END_TEST

static sbx_spec *on_terminal(const char *script)
{
	sbx_spec *spec = owned_spec(SHELL(script));

	OK(sbx_spec_set_pty(spec, 30, 100, &err));
	return spec;
}

START_TEST(a_terminals_output_is_captured)
{
	const sbx_result *result = owned_run(
		on_backend(_i, ""),
		on_terminal("test -t 0 -a -t 1 -a -t 2 && stty size >&2 && echo mine >/dev/tty"));

	assert_stdout(result, "30 100\r\nmine\r\n");
	assert_stderr(result, "");
	assert_exited(result, 0);
}
END_TEST

START_TEST(a_terminal_loses_no_output_at_the_end)
{
	const sbx_result *result = owned_run(on_backend(_i, ""), on_terminal("printf %0100000d 7"));

	assert_bytes(sbx_result_stdout, result, format("%0100000d", 7), 100000);
}
END_TEST

START_TEST(a_terminal_takes_keys_and_a_new_size)
{
	sbx_process *process = owned_spawn(
		on_backend(_i, ""), on_terminal("trap 'stty size; exec " LINGER
						"' WINCH; read word; echo \"<$word>\"; " AWAIT_GO));
	int in = sbx_process_stream_fd(process, SBX_STDIN);
	int out = sbx_process_stream_fd(process, SBX_STDOUT);

	send_text(in, "typed\n");
	read_through(out, "<typed>");
	OK(sbx_process_resize(process, 50, 132, &err));
	read_through(out, "50 132");
	send_text(in, "\003");
	assert_killed(owned_wait(process), SBX_OUTCOME_SIGNALED, SIGINT);
}
END_TEST

TEST_MAIN(TIMES(large_binary_streams_flow_at_once, BACKENDS),
	  TIMES(input_that_is_never_read_does_no_harm, BACKENDS),
	  TIMES(input_is_empty_unless_given, BACKENDS),
	  EACH(a_flood_keeps_its_head_and_tail, floods),
	  EACH(a_cut_is_marked_however_small_the_cap, small_caps),
	  ONCE(standard_error_is_capped_too), TIMES(merging_keeps_the_order, BACKENDS),
	  TIMES(a_stream_can_be_discarded, BACKENDS),
	  TIMES(given_descriptors_work_outside_the_workspace, BACKENDS),
	  TIMES(the_hosts_streams_can_be_inherited, BACKENDS),
	  TIMES(pipes_carry_a_conversation, BACKENDS),
	  TIMES(closing_the_output_gives_the_command_sigpipe, BACKENDS),
	  TIMES(the_host_sees_the_command_close_its_output, BACKENDS),
	  ONCE(only_pipes_have_an_end_and_only_terminals_a_size),
	  TIMES(a_terminals_output_is_captured, BACKENDS),
	  TIMES(a_terminal_loses_no_output_at_the_end, BACKENDS),
	  TIMES(a_terminal_takes_keys_and_a_new_size, BACKENDS))
