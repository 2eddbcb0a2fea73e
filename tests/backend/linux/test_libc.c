/* SPDX-License-Identifier: MIT */
/* What must not depend on the helper's C library. `make cross-linux` runs these against musl. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "support/effects.h"

START_TEST(a_script_with_no_first_line_goes_to_the_shell)
{
	write_file("bare", "echo \"${0##*/}:$#:$1:$2\"\n");
	MUST(chmod("bare", 0755) == 0);
	ck_assert_str_eq(run_command(ROUTE, "", ARGV("./bare", "a b", "c")).out, "bare:2:a b:c\n");
	ck_assert_str_eq(run_command(ROUTE, "", ARGV("./bare")).out, "bare:0::\n");
}

START_TEST(the_broker_refuses_both_access_bits)
{
	const char *const *argv = ARGV("perl", "-e", "sysopen(F, 'file', $ARGV[0]) or exit $!",
				       format("%d", O_WRONLY | O_RDWR));

	write_file("file", "");
	assert_succeeded(run_command(UNCONFINED, "", argv));
	ck_assert_int_eq(run_command(ROUTE, "linux: {namespaces: off}", argv).status, EINVAL);
}

TEST_MAIN(EACH_ROUTE(a_script_with_no_first_line_goes_to_the_shell),
	  EACH_ROUTE(the_broker_refuses_both_access_bits))
