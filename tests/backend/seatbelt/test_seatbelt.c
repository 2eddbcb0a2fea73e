/* SPDX-License-Identifier: MIT */
/* What the Seatbelt back end claims, and what its profile decides. No sandbox-exec is started. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "support/home.h"
#include "support/profile.h"
#include "support/server.h"

static sbx_manager *manager_for(const char *policy)
{
	return owned_manager(owned_policy(on_backend(SBX_BACKEND_SEATBELT, policy)));
}

static const sbx_exec_env *preview(const char *policy)
{
	return owned_transform(manager_for(policy), owned_spec(ARGV("true")));
}

static struct profile profile_for(const char *policy)
{
	return profile_of(preview(policy));
}

static const char *real(const char *path)
{
	return defer(free, realpath(path, NULL));
}

static const struct {
	const char *policy;
	bool workspace, tmp, outside;
} modes[] = {
	{"", true, false, false},
	{"tmp: shared", true, true, false},
	{"mode: read-only", false, false, false},
	{"mode: read-only\nwrite: [../outside]", false, false, true},
	{"tmp: none", true, false, false},
	{"write: [../outside]", true, false, true},
};

START_TEST(the_built_in_rules_hold_as_far_as_they_can)
{
	set_home("home");
	write_file("../home/.cargo/config.toml", "[build]\njobs = 2\n");
	write_file("../home/.gradle/gradle.properties", "password=" TOKEN "\n");

	const sbx_exec_env *env = preview("");
	struct profile profile = profile_of(env);
	const char *tmpdir = value_in(sbx_exec_env_command_env(env), "TMPDIR");

	assert_contains(tmpdir, "/tmp/sbx-");
	ck_assert(!profile_allows(profile, "file-read-data", scratch("home/.aws/credentials")));
	ck_assert(!profile_allows(profile, "file-read-data",
				  scratch("home/.gradle/gradle.properties")));
	ck_assert(profile_allows(profile, "file-read-data", scratch("home/.cargo/config.toml")));
	ck_assert(!profile_allows(profile, "file-write-create", scratch("ws/.mcp.json")));
	ck_assert(!profile_allows(profile, "file-write-create", scratch("ws/.vscode/mcp.json")));
	ck_assert(profile_allows(profile, "file-write-create", scratch("ws/.vscode")));
}

START_TEST(each_mode_writes_only_where_it_says)
{
	struct profile profile = profile_for(modes[_i].policy);

	ck_assert_int_eq(profile_allows(profile, "file-write-create", scratch("ws/new")),
			 modes[_i].workspace);
	ck_assert_int_eq(
		profile_allows(profile, "file-write-create", format("%s/new", real("/tmp"))),
		modes[_i].tmp);
	ck_assert_int_eq(profile_allows(profile, "file-write-create", scratch("outside/new")),
			 modes[_i].outside);
	ck_assert(!profile_allows(profile, "file-write-create", scratch("ws-too")));
	ck_assert(!profile_allows(profile, "file-write-unlink", scratch("ws")));
	ck_assert(!profile_allows(profile, "file-write-setugid", scratch("ws/new")));
	ck_assert(profile_allows(profile, "file-read-data", scratch("outside")));
	ck_assert(profile_allows(profile, "file-write-data", "/dev/null"));
	ck_assert(!profile_allows(profile, "file-write-mode", "/dev/null"));
}

static const char *const unconfined[] = {"mode: danger-full-access", "mode: external-sandbox"};

START_TEST(an_unconfined_mode_is_never_half_applied)
{
	sbx_policy *policy = owned_policy(unconfined[_i]);
	sbx_exec_env *env = NULL;

	ck_assert_int_eq(sbx_exec_env_backend(
				 owned_transform(owned_manager(policy), owned_spec(ARGV("true")))),
			 SBX_BACKEND_NONE);
	OK(sbx_policy_set(policy, "backend", "seatbelt", &err));
	FAILS(try_transform(policy, owned_spec(ARGV("true")), &env, &err), SBX_EPOLICY, "mode");
}

START_TEST(no_path_reaches_the_text)
{
	const char *name = "a\") (allow default) ; \\ =\n'é";
	sbx_policy *policy = owned_policy("backend: seatbelt");

	write_file(name, "");
	OK(sbx_policy_set(policy, "deny", format("./%s", name), &err));

	struct profile profile =
		profile_of(owned_transform(owned_manager(policy), owned_spec(ARGV("true"))));

	write_file("a", "");
	ck_assert_str_eq(profile.text, profile_for("deny: [a]").text);
	assert_lacks(profile.text, "/");
	ck_assert(!profile_allows(profile, "file-read-data", scratch(format("ws/%s", name))));
	ck_assert(profile_allows(profile, "file-read-data", scratch("ws/a")));
}

static const char *const restrictions[] = {"protect", "deny"};

START_TEST(a_missing_path_cannot_be_made_or_moved_into_place)
{
	const sbx_exec_env *env = preview(format("%s: [new/kept]", restrictions[_i]));
	struct profile profile = profile_of(env);

	assert_lacks(as_lines(sbx_exec_env_warnings(env)), "does not exist");
	ck_assert(!profile_allows(profile, "file-write-create", scratch("ws/new/kept")));
	ck_assert(!profile_allows(profile, "file-write-create", scratch("ws/new")));
	ck_assert(profile_allows(profile, "file-write-create", scratch("ws/other")));
}

START_TEST(a_link_on_the_way_to_a_rule_stays_put)
{
	write_file("real/kept", "");
	make_link("../real", "links/alias");
	make_link("real", "free");

	struct profile profile = profile_for(format("%s: [links/alias/kept]", restrictions[_i]));

	ck_assert(!profile_allows(profile, "file-write-unlink", scratch("ws/links/alias")));
	ck_assert(!profile_allows(profile, "file-write-unlink", scratch("ws/links")));
	ck_assert(profile_allows(profile, "file-write-unlink", scratch("ws/free")));
}

START_TEST(a_denied_folder_shows_only_its_name)
{
	write_file("vault/secret", "");

	struct profile profile = profile_for("deny: [vault, 'absent/*.key']");

	ck_assert(profile_allows(profile, "file-read-metadata", scratch("ws/vault")));
	ck_assert(!profile_allows(profile, "file-read-metadata", scratch("ws/vault/secret")));
	ck_assert(profile_refusal(profile, "file-clone",
				  ARGV(format("path=%s", scratch("ws")), "vnode-type=DIRECTORY")));
	ck_assert(profile_allows(profile, "file-write-create", scratch("ws/absent")));
}

START_TEST(a_denied_command_cannot_be_started)
{
	copy_program(built("tests/probe"), "../outside/tool");

	struct profile profile =
		profile_for(format("commands: {deny: ['%s']}", scratch("outside/tool")));

	ck_assert(!profile_allows(profile, "process-exec", scratch("outside/tool")));
	ck_assert(!profile_allows(profile, "file-read-data", scratch("outside/tool")));
}

START_TEST(the_helper_can_start_and_cannot_be_changed)
{
	struct profile profile = profile_for(format("read: [.]\nwrite: ['%s']", built(".")));

	ck_assert_str_eq(profile.inside[0], built("libexec/sbx-helper"));
	ck_assert(!profile_allows(profile, "file-write-data", profile.inside[0]));
	profile = profile_for("read: [.]");
	ck_assert(profile_allows(profile, "process-exec", profile.inside[0]));
	ck_assert(!profile_allows(profile, "file-read-data", built("tests/probe")));
}

static const struct {
	const char *policy;
	bool online, warns;
} networks[] = {
	{"", false, true},
	{"network: off", false, true},
	{"loopback: none", false, false},
	{"network: on", true, false},
};

START_TEST(the_network_is_all_or_nothing)
{
	MUST(setenv("HOME", scratch("outside"), 1) == 0);
	MUST(unsetenv("SANDBOX_NETWORK_DISABLED") == 0);
	make_dir("../outside/Library/Keychains");

	const sbx_exec_env *env = preview(format("%s\nexpose: ':secrets'", networks[_i].policy));
	struct profile profile = profile_of(env);
	bool online = networks[_i].online;

	ck_assert_int_eq(!profile_refusal(profile, "network-outbound", ARGV("remote=ip")), online);
	ck_assert_int_eq(!profile_refusal(profile, "network-bind", ARGV("local=ip")), online);
	ck_assert_int_eq(!profile_refusal(profile, "network-inbound", ARGV("local=ip")), online);
	ck_assert_int_eq(profile_connects(profile, "/private/var/run/mDNSResponder"), online);
	ck_assert_int_eq(!profile_refusal(profile, "mach-lookup",
					  ARGV("global-name=com.apple.SecurityServer")),
			 online);
	ck_assert_int_eq(
		profile_allows(profile, "file-read-data", scratch("outside/Library/Keychains/a")),
		!online);
	ck_assert_int_eq(!value_in(sbx_exec_env_command_env(env), "SANDBOX_NETWORK_DISABLED"),
			 online);
	ck_assert_int_eq(strstr(as_lines(sbx_exec_env_warnings(env)), "loopback: none") != NULL,
			 networks[_i].warns);
}

START_TEST(only_listed_sockets_are_reached)
{
	unix_server("../outside/listed", SOCK_STREAM);
	make_dir("run/denied");

	struct profile profile =
		profile_for(format("unix_sockets: [../outside/listed, run]\ndeny: [run/denied]\n%s",
				   networks[_i].policy));

	ck_assert(profile_connects(profile, scratch("outside/listed")));
	ck_assert(profile_connects(profile, scratch("ws/run/own")));
	ck_assert(!profile_connects(profile, scratch("ws/run/denied/socket")));
	ck_assert(!profile_connects(profile, scratch("outside/listed2")));
	ck_assert(!profile_connects(profile, scratch("ws/socket")));
	ck_assert(!profile_allows(profile, "file-write-unlink", scratch("outside/listed")));
	ck_assert(profile_binds(profile, scratch("ws/socket")));
	ck_assert(!profile_binds(profile, scratch("outside/socket")));
}

START_TEST(no_policy_opens_the_sockets_of_live_sandboxes)
{
	set_home("home");
	make_dir("../outside/state/sbx/sandboxes");
	MUST(setenv("XDG_STATE_HOME", scratch("outside/state"), 1) == 0);

	struct profile profile = profile_for(
		format("unix_sockets: [../outside]\nwrite: [../outside]\nstate: ../home/state\n%s",
		       networks[_i].policy));
	const char *address = scratch("outside/state/sbx/sandboxes/dev");

	ck_assert(profile_connects(profile, scratch("outside/other")));
	ck_assert(!profile_connects(profile, address));
	ck_assert(!profile_binds(profile, address));
	ck_assert(!profile_allows(profile, "file-link", address));
	ck_assert(!profile_allows(profile, "file-write-unlink", scratch("outside/state/sbx")));
}

#define OWN_TERMINAL "extension=com.apple.sandbox.pty"

static const struct {
	bool allowed;
	const char *operation;
	const char *facts[3];
} fixed[] = {
	{true, "process-fork", {""}},
	{true, "signal", {"target=same-sandbox"}},
	{true, "process-info-pidinfo", {"target=same-sandbox"}},
	{true, "sysctl-read", {"sysctl-name=hw.ncpu"}},
	{true, "sysctl-read", {"sysctl-name=kern.osversion"}},
	{true, "sysctl-write", {"sysctl-name=kern.grade_cputype"}},
	{true, "ipc-posix-sem", {""}},
	{true, "mach-lookup", {"global-name=com.apple.system.opendirectoryd.libinfo"}},
	{true, "file-write-data", {"path=/dev/ptmx"}},
	{true, "file-write-data", {"path=/dev/fd/1"}},
	{true, "file-write-data", {"path=/dev/ttys004", OWN_TERMINAL}},
	{true, "file-ioctl", {"path=/dev/ttys004", "ioctl-command=TIOCSETA"}},
	{false, "signal", {"target=others"}},
	{false, "process-info-pidinfo", {"target=others"}},
	{false, "mach-priv-task-port", {"target=others"}},
	{false, "sysctl-read", {"sysctl-name=kern.procargs2"}},
	{false, "sysctl-write", {"sysctl-name=kern.hostname"}},
	{false, "mach-lookup", {"global-name=com.apple.coreservices.launchservicesd"}},
	{false, "appleevent-send", {""}},
	{false, "user-preference-read", {"preference-domain=com.apple.mail"}},
	{false, "user-preference-write", {"preference-domain=kCFPreferencesAnyApplication"}},
	{false, "file-read-data", {"path=/dev/ttys004"}},
	{false, "file-write-data", {"path=/dev/ttys004"}},
	{false, "file-ioctl", {"path=/dev/tty", "ioctl-command=TIOCSTI"}},
	{false, "system-fcntl", {"fcntl-command=80"}},
	{false, "system-fcntl", {"fcntl-command=110"}},
	{false, "file-mount", {""}},
};

START_TEST(programs_get_what_they_need_and_no_way_out)
{
	const char *const *policies = ARGV("", "read: [':system']", "network: on\nwrite: [/]");

	for (; *policies; policies++)
		ck_assert_msg(!profile_refusal(profile_for(*policies), fixed[_i].operation,
					       fixed[_i].facts) == fixed[_i].allowed,
			      "{%s} %s %s", *policies, fixed[_i].operation, fixed[_i].facts[0]);
}

START_TEST(a_standard_device_can_be_denied)
{
	ck_assert(!profile_allows(profile_for("deny: [/dev/zero]"), "file-read-data", "/dev/zero"));
}

static const struct {
	const char *policy;
	const char *guarantee;
} beyond[] = {
	{"loopback: private", "network"},
	{"hostname: box", "mounts"},
	{"limits: {memory: 1G}", "limits.memory"},
	{"limits: {preset: low, memory: 1G}", "limits.memory"},
	{"limits: {cpus: 1}", "limits.cpus"},
	{"limits: {cpu_time: 5}", "limits.cpu_time"},
	{"limits: {processes: 50}", "limits.processes"},
};

START_TEST(what_cannot_be_given_is_refused_unless_waived)
{
	const char *guarantee = beyond[_i].guarantee;
	sbx_exec_env *env = NULL;

	FAILS(sbx_transform(manager_for(beyond[_i].policy), owned_spec(ARGV("true")), &env, &err),
	      SBX_EUNSUPPORTED, "seatbelt cannot guarantee", guarantee);
	ck_assert(listed(sbx_exec_env_waived(
				 preview(format("%s\nwaive: [%s]", beyond[_i].policy, guarantee))),
			 guarantee));
}

START_TEST(a_preset_runs_with_warnings)
{
	const sbx_exec_env *env = preview("limits: {preset: low}");
	const char *warnings = as_lines(sbx_exec_env_warnings(env));

	assert_contains(warnings, "cleanup: ");
	assert_contains(warnings, "limits.memory: ");
	assert_contains(warnings, "limits.cpus: ");
	assert_contains(warnings, "unix_sockets: ");
	ck_assert_int_eq(sbx_exec_env_timeout(env), 30000);
}

/* Starts what follows "--" with the variables that sandbox-exec would pass on. */
static struct ran run_inside(struct profile profile, const char *const *line)
{
	const char *argv[256] = {"/usr/bin/env", "-i"}, *name;
	size_t count = 2;
	json_t *value;

	json_object_foreach (member(profile.exec_env, "env"), name, value) {
		ck_assert_msg(strstr(name, "SBX_ENV_") == name || strstr(name, "SANDBOX") == name,
			      "%s is not wrapped", name);
		argv[count++] = format("%s=%s", name, json_string_value(value));
	}
	while (*line)
		argv[count++] = *line++;
	return run_command(UNCONFINED, "", argv);
}

START_TEST(the_command_is_restored_inside)
{
	sbx_spec *spec =
		owned_spec(ARGV("sh", "-c", "echo $0 $DYLD_WORD $SANDBOX; pwd; ulimit -n"));

	OK(sbx_spec_set_env(spec, "DYLD_WORD", "swordfish", &err));
	OK(sbx_spec_set_env(spec, "PATH", "/bin", &err));
	OK(sbx_spec_set_arg0(spec, "other", &err));
	OK(sbx_spec_set_cwd(spec, scratch("outside"), &err));

	struct profile profile = profile_of(owned_transform(
		manager_for("env: {inherit: none}\nlimits: {open_files: 50}"), spec));
	struct ran ran = run_inside(profile, profile.inside);

	assert_lacks(as_lines(profile.line), "swordfish");
	assert_succeeded(ran);
	assert_contains(ran.out, "other ");
	assert_contains(ran.out, format("seatbelt\n%s\n50\n", scratch("outside")));
	/* macOS drops DYLD_* as it starts one of its own programs. */
	if (!ON_MACOS)
		assert_contains(ran.out, "swordfish");
}

START_TEST(the_helper_refuses_the_other_systems_plan)
{
	const sbx_exec_env *env = owned_env("backend: ulimit", owned_spec(ARGV("touch", "ran")));
	const char *const *exported, *const *envp, *argv[64] = {0};
	sbx_backend foreign = ON_MACOS ? SBX_BACKEND_SECCOMP : SBX_BACKEND_SEATBELT;

	OK(sbx_exec_env_export(env, &exported, &envp, &err));
	for (size_t i = 0; exported[i] && i + 1 < COUNT(argv); i++)
		argv[i] = strcmp(exported[i], "backend=1") == 0 ? format("backend=%d", foreign)
								: exported[i];

	struct ran ran = run_command(UNCONFINED, "", argv);

	ck_assert_int_eq(ran.status, 125);
	assert_contains(ran.err, "another system");
	ck_assert(!exists("ran"));
}

START_TEST(a_dry_run_shows_the_line_and_changes_nothing)
{
	struct ran ran =
		run_command(UNCONFINED, "",
			    ARGV(built("bin/sbx"), "run", "--dry-run", "--set", "backend=seatbelt",
				 "--write", "../made/", "--", "touch", "ran"));

	assert_succeeded(ran);
	ck_assert_str_eq(member_text(parse_object(ran.out), "backend"), "seatbelt");
	assert_contains(member_json(parse_object(ran.out), "inner"),
			format("=%s\"", scratch("made")));
	ck_assert(!exists("ran") && !exists("../made"));
}

TEST_MAIN(ONCE(the_built_in_rules_hold_as_far_as_they_can),
	  EACH(each_mode_writes_only_where_it_says, modes),
	  EACH(an_unconfined_mode_is_never_half_applied, unconfined),
	  ONCE(no_path_reaches_the_text),
	  EACH(a_missing_path_cannot_be_made_or_moved_into_place, restrictions),
	  EACH(a_link_on_the_way_to_a_rule_stays_put, restrictions),
	  ONCE(a_denied_folder_shows_only_its_name), ONCE(a_denied_command_cannot_be_started),
	  ONCE(the_helper_can_start_and_cannot_be_changed),
	  EACH(the_network_is_all_or_nothing, networks),
	  EACH(only_listed_sockets_are_reached, networks),
	  EACH(no_policy_opens_the_sockets_of_live_sandboxes, networks),
	  EACH(programs_get_what_they_need_and_no_way_out, fixed),
	  ONCE(a_standard_device_can_be_denied),
	  EACH(what_cannot_be_given_is_refused_unless_waived, beyond),
	  ONCE(a_preset_runs_with_warnings), ONCE(the_command_is_restored_inside),
	  ONCE(the_helper_refuses_the_other_systems_plan),
	  ONCE(a_dry_run_shows_the_line_and_changes_nothing))
