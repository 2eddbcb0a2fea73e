/* SPDX-License-Identifier: MIT */
/* Tools that keep files under fixed names in a temporary folder, beside those of the host's. */
#include <stdlib.h>
#include <sys/stat.h>

#include "support/expect.h"
#include "support/home.h"

static void need(const char *script)
{
	if (run_command(UNCONFINED, "", SHELL(script)).status != 0 && !in_ci())
		skip("this fails here: %s", script);
}

static void set_up(void)
{
	set_home("home");
	make_dir("../tmp");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
}

static void assert_quiet_success(struct ran ran)
{
	ck_assert_msg(ran.status == 0, "status %d: %s%s", ran.status, ran.out, ran.err);
	for (size_t i = 0; sbx_result_denial(ran.result, i); i++)
		ck_assert_msg(sbx_denial_routine(sbx_result_denial(ran.result, i)), "denied: %s",
			      sbx_denial_target(sbx_result_denial(ran.result, i)));
}

/* pytest numbers its folders in pytest-of-USER, and prunes the older ones. */
START_TEST(pytest_runs_after_the_hosts)
{
	const char *const *pytest = ARGV("/usr/bin/python3", "-m", "pytest", "-q");
	const char *const list = "find ../tmp/pytest-of-* | sort";

	need("/usr/bin/python3 -c 'import pytest'");
	set_up();
	write_file("test_one.py", "def test_one(tmp_path):\n"
				  "    assert (tmp_path / 'file').write_text('x') == 1\n");
	assert_succeeded(run_command(UNCONFINED, "", pytest));

	const char *hosts = run_command(UNCONFINED, "", SHELL(list)).out;

	assert_contains(hosts, "/file\n");
	assert_quiet_success(run_command(VIA_RUN, "", pytest));
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL(list)).out, hosts);
}

/* A JVM locks /tmp/hsperfdata_USER/PID, and warns on its standard output if another has. */
START_TEST(two_jvms_run_at_once_beside_the_hosts)
{
	static const char three[] =
		"meet='java -XX:TieredStopAtLevel=1 -cp . Meet'\n"
		"run=\"$0 run $(for s in ${SBX_TEST_SET:-}; do echo --set $s; done) --\"\n"
		"$meet host & host=$!\n"
		"until [ -e host ] || ! kill -0 $host; do sleep 0.1; done\n"
		"$run $meet first & first=$!\n"
		"$run $meet second && wait $first && wait $host";

	need("command -v java && command -v javac");
	set_up();
	write_file("Meet.java",
		   "import java.io.File;\n"
		   "class Meet { public static void main(String[] args) throws Exception {\n"
		   "  File.createTempFile(\"meet\", null).deleteOnExit();\n"
		   "  new File(args[0]).createNewFile();\n"
		   "  for (int i = 0; !(new File(\"first\").exists() && "
		   "new File(\"second\").exists()); i++) {\n"
		   "    if (i == 400) System.exit(1);\n"
		   "    Thread.sleep(100);\n"
		   "} } }\n");
	assert_succeeded(run_command(UNCONFINED, "",
				     ARGV("javac", "-J-XX:TieredStopAtLevel=1", "Meet.java")));

	const struct ran ran =
		run_command(UNCONFINED, "", ARGV("/bin/sh", "-c", three, built("bin/sbx")));

	ck_assert_msg(ran.status == 0, "status %d: %s", ran.status, ran.err);
	ck_assert_str_eq(ran.out, "");
	ck_assert_str_eq(ran.err, "");
}

/* The broker takes a shorter way for the file that it has just made, as tar needs. */
START_TEST(new_file_lends_no_right_to_the_hosts)
{
	const char *const *perl =
		ARGV("perl", "-e",
		     "open HOSTS, '<', '../tmp/file' and open NEW, '>', $$ or die;"
		     "print chmod(0640, *NEW), chown(-1, -1, *NEW), "
		     "chmod(0600, *HOSTS), chown(-1, -1, *HOSTS), "
		     "sprintf(' %o', (stat NEW)[2] & 0777)");
	struct stat status;

	set_up();
	write_file("../tmp/file", "the host's");
	MUST(chmod("../tmp/file", 0644) == 0);
	ck_assert_str_eq(run_command(VIA_RUN, "", perl).out, "1100 640");
	MUST(stat("../tmp/file", &status) == 0);
	ck_assert_int_eq(status.st_mode & 0777, 0644);
	ck_assert_str_eq(run_command(UNCONFINED, "", perl).out, "1111 640");
}

START_TEST(tmpdir_is_made_without_caches)
{
	const char *const *script =
		SHELL("echo kept > \"$TMPDIR/file\" && printf %s \"$TMPDIR/file\"");
	struct stat status;

	set_up();

	const struct ran ran = run_command(VIA_RUN, "caches: none", script);

	assert_succeeded(ran);
	/* The file is in the workspace's own folder, below the host's TMPDIR. */
	assert_contains(ran.out, scratch("tmp"));
	ck_assert_int_eq(stat(ran.out, &status), 0);
	ck_assert_int_eq(stat("../tmp/file", &status), -1);
}

TEST_MAIN(ONCE(pytest_runs_after_the_hosts), ONCE(two_jvms_run_at_once_beside_the_hosts),
	  ONCE(new_file_lends_no_right_to_the_hosts), ONCE(tmpdir_is_made_without_caches))
