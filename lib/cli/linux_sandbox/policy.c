/* The policy that Bazel's flags describe. */
#include <grp.h>
#include <pwd.h>

#include "cli/linux_sandbox/linux_sandbox.h"

/* There is no workspace: -W is one more writable path, and may exist only inside a mount. */
static const char *const always[][2] = {
	{"mode", "read-only"}, {"workspace", "/"},	 {"git", "write"},
	{"tmp", "none"},       {"denials", "infer"},	 {"unix_sockets", "/"},
	{"env.keep", "*"},     {"env.markers", "false"}, {"expose", ":secrets"},
	{"write", ":autorun"}, {"hard_links", "shared"},
};

static void set_number(sbx_policy *policy, const char *key, long long number)
{
	AUTO_TEXT *text = text_format("%lld", number);

	CALL(sbx_policy_set, policy, key, text);
}

static void set_identity(const struct bazel_args *args, sbx_policy *policy)
{
	if (args->user) {
		const struct passwd root = {0};
		const struct passwd *user = args->user == 'R' ? &root : getpwnam("nobody");

		if (!user)
			cli_fail(SBX_EINVAL, "-U: there is no user \"nobody\"");
		set_number(policy, "linux.uid", user->pw_uid);
		set_number(policy, "linux.gid", user->pw_gid);
	}
	if (args->tty_group) {
		const struct group *group = getgrnam("tty");

		if (!group)
			cli_fail(SBX_EINVAL, "-P: there is no group \"tty\"");
		set_number(policy, "linux.gid", group->gr_gid);
	}
	if (args->localhost)
		CALL(sbx_policy_set, policy, "hostname", "localhost");
}

sbx_policy *bazel_policy(const struct bazel_args *args, char **cwd)
{
	sbx_policy *policy = NULL;

	/* Only text can state an empty list. */
	CALL(sbx_policy_parse, args->root ? "{hermetic: true, read: []}" : "{}", &policy);
	for (size_t i = 0; i < sizeof(always) / sizeof(always[0]); i++)
		CALL(sbx_policy_set, policy, always[i][0], always[i][1]);
	/* Bazel leaves the host's /dev in place, and these are what actions want from it. */
	if (!args->root) {
		CALL(sbx_policy_set, policy, "devices", ":gpu");
		CALL(sbx_policy_set, policy, "devices", "/dev/kvm");
	}
	if (!args->network)
		CALL(sbx_policy_set, policy, "network", "on");
	else if (args->network == 'n')
		CALL(sbx_policy_set, policy, "loopback", "none");
	if (args->timeout)
		set_number(policy, "limits.timeout", args->timeout);
	set_number(policy, "limits.kill_delay", args->kill_delay);
	/* Bazel kills what an action leaves behind at once. */
	set_number(policy, "limits.linger", 0);
	if (args->debug)
		CALL(sbx_policy_set, policy, "debug", "true");
	set_identity(args, policy);
	*cwd = bazel_lay_out(args, policy);
	return policy;
}
