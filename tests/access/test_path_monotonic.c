/* SPDX-License-Identifier: MIT */
/* Adding a restriction never allows anything more, over random trees and policies. */
#include <stdlib.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/random.h"

enum {
	ROUNDS = 60,
	PATHS = 40,
	ADDITIONS = 3,
};

static const char *drawn[PATHS];
static size_t drawn_count;

/* Most lie in, above or beside an earlier one, and many do not exist. */
static const char *draw_path(void)
{
	static const char *const secrets[] = {".ssh",	 ".ssh/authorized_keys", ".aws/credentials",
					      ".config", ".config/gh/hosts.yml", ".netrc"};
	const char *earlier = drawn_count ? drawn[below(drawn_count)] : any_entry(), *path;

	switch (below(5)) {
	case 0:
		path = format("../ws/%s", secrets[below(COUNT(secrets))]);
		break;
	case 1:
		path = format("%s/%s", type_of(earlier) == S_IFREG ? any_folder() : earlier,
			      any_name());
		break;
	case 2:
		path = earlier;
		break;
	case 3:
		path = format("%s/%s", any_folder(), any_name());
		break;
	default:
		path = any_entry();
	}
	return drawn[drawn_count++] = path;
}

static void add_restriction(sbx_policy *policy)
{
	static const char *const patterns[] = {"*.key", "**/{a,b}", "*/b", "a*"};
	const char *key = below(2) ? "deny" : "protect";

	if (!below(4))
		set_and_tell(policy, "deny", ":secrets");
	else if (!below(4))
		set_and_tell(policy, key,
			     format("./%s/%s", any_folder(), patterns[below(COUNT(patterns))]));
	else
		set_and_tell(policy, key, format("./%s", drawn[below(drawn_count)]));
}

/* Two characters for each path: whether it could be read, and written or created. */
static const char *try_in_sandbox(sbx_manager *manager)
{
	static const char script[] =
		"for p; do true <\"$p\" && printf 1 || printf 0; "
		"{ [ -e \"${p%/*}\" ] || mkdir -p \"${p%/*}\"; } && true >>\"$p\" && printf 1 || "
		"printf 0; done";
	const char *argv[PATHS + 5] = {"/bin/sh", "-c", script, "sh"};

	for (size_t i = 0; i < PATHS; i++)
		argv[4 + i] = scratch(drawn[i] + strlen("../"));

	sbx_spec *spec = owned_spec(argv);

	/* The workspace itself may be denied. */
	OK(sbx_spec_set_cwd(spec, "/", &err));

	const struct ran ran = run_env(VIA_RUN, owned_transform(manager, spec));

	ck_assert_msg(strlen(ran.out) == 2UL * PATHS, "%s\n%s", ran.err, story());
	return ran.out;
}

static const char *ask_about_all(sbx_manager *manager)
{
	const char *answers = "";

	for (size_t i = 0; i < PATHS; i++)
		answers = format("%s%d%d", answers,
				 sbx_verdict_allowed(ask(manager, SBX_OP_READ, drawn[i])),
				 sbx_verdict_allowed(ask(manager, SBX_OP_WRITE, drawn[i])));
	return answers;
}

static void assert_no_more(const char *before, const char *after, const char *who)
{
	for (size_t i = 0; before && before[i]; i++)
		ck_assert_msg(after[i] <= before[i], "the last line made %s allow %s %s\n%s", who,
			      i % 2 ? "write" : "read", drawn[i / 2], story());
}

static void shell(const char *script)
{
	assert_succeeded(run_command(UNCONFINED, "", ARGV("/bin/sh", "-ec", script)));
}

START_TEST(a_restriction_allows_nothing_more)
{
	const char *checked = NULL, *done = NULL;

	grow_tree(_i);
	MUST(setenv("HOME", scratch("ws"), 1) == 0);
	if (below(2))
		write_file(".ssh/authorized_keys", "text");
	while (drawn_count < PATHS)
		draw_path();
	shell("mkdir ../kept; cp -a ../ws ../outside ../kept");

	sbx_policy *policy = random_policy();

	add_test_settings(policy);
	add_restriction(policy);
	for (int i = 0; i < ADDITIONS; i++) {
		add_restriction(policy);

		sbx_manager *manager = owned_manager(policy);
		const char *now_checked = ask_about_all(manager),
			   *now_done = try_in_sandbox(manager);

		assert_no_more(checked, now_checked, "sbx_check()");
		/* Whether a path can be read also depends on what was created before it. */
		assert_no_more(done, now_done, "the sandbox");
		checked = now_checked;
		done = now_done;
		shell("find ../ws ../outside -mindepth 1 -delete; cp -a ../kept/. ..");
	}
}

START_TEST(secrets_do_not_cancel_a_missing_protected_file)
{
	const char *const *argv = SHELL("mkdir .ssh; echo key >.ssh/authorized_keys");

	MUST(setenv("HOME", scratch("ws"), 1) == 0);
	run_command(VIA_RUN, "{protect: [.ssh/authorized_keys], deny: [':secrets']}", argv);
	ck_assert(!exists(".ssh/authorized_keys"));
	run_command(UNCONFINED, "", argv);
	ck_assert(exists(".ssh/authorized_keys"));
}

TEST_MAIN(TIMES(a_restriction_allows_nothing_more, ROUNDS),
	  ONCE(secrets_do_not_cancel_a_missing_protected_file))
