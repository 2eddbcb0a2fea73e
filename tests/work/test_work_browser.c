/* SPDX-License-Identifier: MIT */
/* Chromium, and tools that want a user namespace of their own. */
#include <stdlib.h>

#include "support/home.h"
#include "support/network.h"

START_TEST(chromium_renders_a_page_and_its_probes_are_routine)
{
	static const char *const unset[] = {
		"XDG_CONFIG_HOME",	    "XDG_CACHE_HOME", "XDG_DATA_HOME",	"XDG_RUNTIME_DIR",
		"DBUS_SESSION_BUS_ADDRESS", "DISPLAY",	      "WAYLAND_DISPLAY"};
	struct ran ran;

	need_program("chromium");
	enter_private_network();
	set_home("home");
	for (size_t i = 0; i < COUNT(unset); i++)
		MUST(unsetenv(unset[i]) == 0);
	MUST(setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent", 1) == 0);
	write_file("page.html", "<script>document.write('sum ' + (40 + 2))</script>");
	ran = run_observed("",
			   SHELL("exec chromium --headless --no-sandbox --disable-gpu "
				 "--disable-background-networking --user-data-dir=\"$PWD/profile\" "
				 "--dump-dom \"file://$PWD/page.html\""));
	assert_succeeded(ran);
	assert_contains(ran.out, "sum 42");
	ck_assert_str_eq(serious_denials(ran.result), "");
}
END_TEST

START_TEST(the_same_attempt_by_another_program_is_not_routine)
{
	set_home("home");
	only_denial(run_observed("", SHELL("mkdir \"$HOME/.pki\"")).result, SBX_OP_WRITE,
		    scratch("home/.pki"));
}
END_TEST

static const struct {
	const char *argv[7], *target;
} tools[] = {
	{{"bwrap", "--unshare-user", "--dev-bind", "/", "/", "true"}, "clone(CLONE_NEWUSER)"},
	{{"unshare", "--user", "true"}, "unshare(CLONE_NEWUSER)"},
};

START_TEST(a_tool_that_wants_a_user_namespace_is_told_what_to_do)
{
	const sbx_result *result;

	need_program(tools[_i].argv[0]);
	result = run_observed("", tools[_i].argv).result;
	ck_assert(sbx_result_denied(result));
	assert_contains(serious_denials(result), tools[_i].target);
	assert_contains(as_lines(sbx_result_warnings(result)), "turn its own sandbox off");
}
END_TEST

TEST_MAIN(ONCE(chromium_renders_a_page_and_its_probes_are_routine),
	  ONCE(the_same_attempt_by_another_program_is_not_routine),
	  EACH(a_tool_that_wants_a_user_namespace_is_told_what_to_do, tools))
