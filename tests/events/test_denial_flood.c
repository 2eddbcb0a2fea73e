/* SPDX-License-Identifier: MIT */
/* However many denials there are, the result and the helper stay small. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/live.h"

enum {
	MOST_LISTED = 1000,
	MOST_JSON_BYTES = 256 * 1024,
	MOST_GROWTH_KB = 512,
	BATCH = 10000,
	BATCHES = 100,
	SAMPLE_BATCHES = 6, /* enough to show a leak of the smallest block for each denial */
};

/* For each line of input, tries one old name and one new name argv[1] times, and then answers. */
static const char *make_flooder(void)
{
	return compile_main(
		"flood", "",
		"char name[64]; int next = 0;"
		"while (getchar() == '\\n') {"
		"  for (int i = atoi(argv[1]); i > 0; i--) {"
		"    snprintf(name, sizeof(name), \"../outside/%d\", next++);"
		"    if (creat(\"../outside/same\", 0644) >= 0 || creat(name, 0644) >= 0)"
		"      return 2;"
		"  }"
		"  puts(\"done\"); fflush(stdout);"
		"}"
		"return 1;");
}

static sbx_process *start_flood(void)
{
	sbx_spec *spec = owned_spec(ARGV(make_flooder(), format("%d", BATCH / 2)));

	run_observed("", ARGV("true"));
	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_PIPE, &err));
	return owned_spawn("", spec);
}

static void run_batch(sbx_process *process)
{
	send_text(sbx_process_stream_fd(process, SBX_STDIN), "\n");
	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "done\n");
}

static void assert_small_and_complete(sbx_process *process, int64_t attempts)
{
	char *json = NULL;
	size_t listed = 0;

	sbx_process_close_stream(process, SBX_STDIN);

	const sbx_result *result = owned_wait(process);

	assert_exited(result, 1);
	ck_assert(sbx_result_denied(result));
	while (sbx_result_denial(result, listed))
		listed++;
	ck_assert(listed > 1 && listed <= MOST_LISTED);
	ck_assert_str_eq(sbx_denial_target(sbx_result_denial(result, 0)), scratch("outside/same"));
	ck_assert_int_eq(sbx_denial_count(sbx_result_denial(result, 0)), attempts / 2);
	ck_assert_str_eq(sbx_denial_target(sbx_result_denial(result, 1)), scratch("outside/0"));
	ck_assert_str_eq(sbx_denial_target(sbx_result_denial(result, listed - 1)),
			 scratch(format("outside/%d", (int)(attempts / 2 - 1))));
	ck_assert_ptr_nonnull(sbx_denial_grant(sbx_result_denial(result, listed - 1)));
	assert_contains(as_lines(sbx_result_warnings(result)),
			format(" %zu more", (size_t)attempts / 2 - (listed - 1)));
	OK(sbx_result_json(result, &json, &err));
	ck_assert_uint_le(strlen(json), MOST_JSON_BYTES);
	sbx_string_free(json);
}

START_TEST(what_is_not_listed_is_counted)
{
	sbx_process *process = start_flood();

	run_batch(process);
	assert_small_and_complete(process, BATCH);
}

static long status_kb(long pid, const char *label)
{
	const char *status = read_file(format("/proc/%ld/status", pid));
	const char *field = status ? strstr(status, label) : NULL;

	ck_assert_ptr_nonnull(field);
	return strtol(field + strlen(label), NULL, 10);
}

/* The helper is this process's only child. */
static long helper_peak_kb(void)
{
	glob_t found;
	long helper = 0;

	MUST(glob("/proc/[0-9]*/status", 0, NULL, &found) == 0);
	for (size_t i = 0; !helper && i < found.gl_pathc; i++) {
		const char *status = read_file(found.gl_pathv[i]);

		if (status && strstr(status, format("\nPPid:\t%d\n", getpid())))
			helper = strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	}
	globfree(&found);
	return status_kb(helper, "VmHWM:");
}

START_TEST(many_denials_do_not_grow_the_helper)
{
	/* A sanitizer's shadow shows as terabytes of address space. */
	if (status_kb(getpid(), "VmSize:") > 1L << 30)
		skip("a sanitizer holds on to freed memory");

	const int batches = test_stride() > 1 ? SAMPLE_BATCHES : BATCHES;
	sbx_process *process = start_flood();

	run_batch(process);

	long before = helper_peak_kb();

	for (int i = 1; i < batches; i++)
		run_batch(process);
	ck_assert_int_le(helper_peak_kb(), before + MOST_GROWTH_KB);
	assert_small_and_complete(process, (int64_t)BATCH * batches);
}

START_TEST(routine_denials_do_not_crowd_out_the_rest)
{
	make_dir("../outside/__pycache__");

	struct ran ran = run_observed(
		"",
		SHELL("i=0; while [ $((i += 1)) -le 2000 ]; do true >../outside/__pycache__/$i; "
		      "done 2>/dev/null; true >../outside/new"));

	only_denial(ran.result, SBX_OP_WRITE, scratch("outside/new"));
	ck_assert_ptr_null(sbx_result_denial(ran.result, MOST_LISTED));
}

int main(void)
{
	const struct test tests[] = {ONCE(what_is_not_listed_is_counted),
				     ONCE(many_denials_do_not_grow_the_helper),
				     ONCE(routine_denials_do_not_crowd_out_the_rest)};

	/* A million round trips can take minutes on a busy machine. */
	setenv("CK_TIMEOUT_MULTIPLIER", "10", 0);
	return run_tests(tests, COUNT(tests));
}
