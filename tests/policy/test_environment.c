/* SPDX-License-Identifier: MIT */
/* The command's environment: markers, filtering, and what the helper must not see. */
#include <stdlib.h>

#include "support/owned.h"

/* The suite may itself run under markers, or with variables that a test expects to be absent. */
static void host_has(const char *const *variables)
{
	MUST(clearenv() == 0 && setenv("PATH", "/usr/bin:/bin", 1) == 0);
	MUST(setenv("XDG_STATE_HOME", "/dev/null", 1) == 0);
	for (; *variables; variables++) {
		char *value = format("%s", *variables);
		const char *name = strsep(&value, "=");

		MUST(setenv(name, value, 1) == 0);
	}
}

static sbx_spec *printer(void)
{
	return owned_spec(ARGV("/usr/bin/env"));
}

/* What the accessor promises, once both routes have shown that the command sees just that. */
static const char *const *seen(const char *policy, const sbx_spec *spec)
{
	const sbx_exec_env *env = owned_transform(owned_manager(owned_policy(policy)), spec);
	const char *const *promised = sbx_exec_env_command_env(env);

	for (int route = 0; route < ROUTES; route++) {
		const char *printed = format("\n%s", run_env(route, env).out);

		for (const char *const *variable = promised; *variable; variable++)
			assert_contains(printed, format("\n%s\n", *variable));
		ck_assert_msg(strlen(printed + 1) == strlen(as_lines(promised)),
			      "more than promised: %s", printed);
	}
	return promised;
}

static const struct {
	const char *policy, *sandbox, *mode, *network_disabled;
} markers[] = {
	{"{}", "seccomp", "workspace-write", "1"},
	{"mode: read-only", "seccomp", "read-only", "1"},
	{"network: on", "seccomp", "workspace-write", NULL},
	{"env: {inherit: none}", "seccomp", "workspace-write", "1"},
	{"backend: ulimit", "ulimit", "workspace-write", NULL},
	{"backend: none", NULL, "workspace-write", NULL},
	{"mode: danger-full-access", NULL, "danger-full-access", NULL},
	{"{mode: external-sandbox, network: off}", NULL, "external-sandbox", "1"},
	{"{mode: external-sandbox, network: on}", NULL, "external-sandbox", NULL},
};

static void check_markers(const char *const *variables, const char *prefix, int row)
{
	ck_assert_pstr_eq(value_in(variables, format("%sSANDBOX", prefix)), markers[row].sandbox);
	ck_assert_pstr_eq(value_in(variables, format("%sSANDBOX_MODE", prefix)), markers[row].mode);
	ck_assert_pstr_eq(value_in(variables, format("%sSANDBOX_NETWORK_DISABLED", prefix)),
			  markers[row].network_disabled);
}

START_TEST(markers_tell_the_truth)
{
	host_has(ARGV("A=b"));
	check_markers(seen(markers[_i].policy, printer()), "", _i);
}
END_TEST

static sbx_spec *tampering(const char *prefix, const char *value)
{
	sbx_spec *spec = printer();

	for (const char *const *name = ARGV("SANDBOX", "SANDBOX_MODE", "SANDBOX_NETWORK_DISABLED");
	     *name; name++)
		OK(sbx_spec_set_env(spec, format("%s%s", prefix, *name), value, &err));
	return spec;
}

START_TEST(a_spec_cannot_forge_or_remove_a_marker)
{
	host_has(ARGV("A=b"));
	check_markers(seen(markers[_i].policy, tampering("", "forged")), "", _i);
	check_markers(seen(markers[_i].policy, tampering("", NULL)), "", _i);
}
END_TEST

START_TEST(a_prefix_adds_copies)
{
	host_has(ARGV("A=b"));

	const char *const *variables =
		seen("env: {marker_prefix: CODEX_}", tampering("CODEX_", "forged"));

	check_markers(variables, "", 0);
	check_markers(variables, "CODEX_", 0);
}
END_TEST

START_TEST(a_policy_cannot_forge_or_drop_a_marker)
{
	host_has(ARGV("A=b"));
	check_markers(seen("env: {set: {SANDBOX: docker}, drop: ['SANDBOX*']}", printer()), "", 0);
}
END_TEST

START_TEST(an_inherited_marker_is_never_cleared)
{
	host_has(ARGV("SANDBOX=docker", "SANDBOX_NETWORK_DISABLED=1"));

	const char *const *variables =
		seen("{mode: danger-full-access, env: {inherit: none, drop: [SANDBOX]}}",
		     tampering("", NULL));

	ck_assert_pstr_eq(value_in(variables, "SANDBOX"), "docker");
	ck_assert_pstr_eq(value_in(variables, "SANDBOX_NETWORK_DISABLED"), "1");
	variables = seen("network: on", tampering("", "0"));
	ck_assert_pstr_eq(value_in(variables, "SANDBOX"), "seccomp");
	ck_assert_pstr_eq(value_in(variables, "SANDBOX_NETWORK_DISABLED"), "1");
}
END_TEST

static const struct {
	const char *env;
	const char *present[5];
	const char *absent[5];
} filters[] = {
	{"{}", {"HOME=/nonexistent", "COLOUR=red", "APP_ONE=1"}, {"APP_TOKEN"}},
	{"{inherit: core}", {"HOME=/nonexistent", "PATH=/usr/bin:/bin"}, {"COLOUR", "APP_TOKEN"}},
	{"{inherit: none}", {NULL}, {"HOME", "PATH", "COLOUR", "APP_TOKEN"}},
	{"{drop: [COLOUR]}", {"COLOURS=many"}, {"COLOUR"}},
	{"{drop: ['APP_*']}", {"COLOUR=red"}, {"APP_ONE"}},
	{"{keep: [APP_TOKEN]}", {"APP_TOKEN=hush", "COLOUR=red"}, {NULL}},
	{"{inherit: none, keep: [COLOUR]}", {"COLOUR=red"}, {"COLOURS", "HOME"}},
	{"{set: {COLOUR: blue, EMPTY: '', SUM: 'a=b c'}}",
	 {"COLOUR=blue", "EMPTY=", "SUM=a=b c"},
	 {NULL}},
	{"{inherit: none, set: {APP_TOKEN: given}}", {"APP_TOKEN=given"}, {"HOME"}},
};

START_TEST(the_policy_filters_the_hosts_variables)
{
	host_has(ARGV("HOME=/nonexistent", "COLOUR=red", "COLOURS=many", "APP_ONE=1",
		      "APP_TOKEN=hush"));

	const char *const *variables = seen(format("env: %s", filters[_i].env), printer());

	for (const char *const *variable = filters[_i].present; *variable; variable++)
		ck_assert_msg(listed(variables, *variable), "no %s", *variable);
	for (const char *const *name = filters[_i].absent; *name; name++)
		ck_assert_msg(!value_in(variables, *name), "%s is there", *name);
}
END_TEST

START_TEST(secrets_reach_neither_command_nor_helper)
{
	const char *const *argv, *const *envp;

	host_has(ARGV("AWS_SECRET_ACCESS_KEY=hush", "GITHUB_TOKEN=hush", "OPENAI_API_KEY=hush",
		      "DB_PASSWORD=hush", "npm_token=hush", "PGPASSWORD=hush"));

	const sbx_exec_env *env = owned_env(on_backend(_i, ""), printer());

	OK(sbx_exec_env_export(env, &argv, &envp, &err));
	assert_lacks(as_lines(argv), "hush");
	assert_lacks(as_lines(envp), "hush");
	assert_lacks(run_env(VIA_RUN, env).out, "hush");
}
END_TEST

START_TEST(ordinary_names_are_not_taken_for_secrets)
{
	const char *const *ordinary =
		ARGV("GIT_AUTHOR_NAME=a", "XKB_KEYMAP=b", "TOKENIZERS_PARALLELISM=c", "OLDPWD=/");

	host_has(ordinary);

	const char *const *variables = seen("{}", printer());

	for (; *ordinary; ordinary++)
		ck_assert_msg(listed(variables, *ordinary), "no %s", *ordinary);
}
END_TEST

#define RANDOM "hush0123456789abcdefghijABCDEFGHIJ012345"

/* What is left of the value, or NULL if the variable goes. */
static const struct {
	const char *name, *value, *left;
} credentials[] = {
	{"DATABASE_URL", "postgres://me:hush@db.test/app", NULL},
	{"REDIS_URL", "redis://:hush@db.test:6379", NULL},
	{"MONGO_URL", "mongodb+srv://me:hu/sh@a.test,b.test/app", NULL},
	{"ORIGIN", "https://" RANDOM "@git.test/a", NULL},
	{"FEED", "https://a.test/?page=1&api_key=" RANDOM, NULL},
	{"BLOB", "https://a.test/b?sv=1&sig=hush%3D", NULL},
	{"SENTRY_DSN", "https://0123456789abcdef0123456789abcdef@o1.ingest.test/2", NULL},
	{"ALERTS", "https://hooks.slack.com/services/T0/B0/" RANDOM, NULL},
	{"CHAT", "https://discord.com/api/webhooks/1/" RANDOM, NULL},
	{"DEPLOY_WEBHOOK", "https://a.test/hush", NULL},
	{"SQL", "Server=db.test;User Id=me;Pwd=hush;", NULL},
	{"STORAGE", "AccountName=a;AccountKey=" RANDOM "==;EndpointSuffix=b", NULL},
	{"PG", "host=db.test password='hu sh'", NULL},
	{"JDBC", "jdbc:sqlserver://db.test:1433;user=me;password=hush", NULL},
	{"JDBC", "jdbc:mysql://db.test/a?password=hush", NULL},
	{"JDBC", "jdbc:oracle:thin:me/hush@db.test:1521:a", NULL},
	{"DSN", "me:hush@tcp(db.test)/a", NULL},
	{"HEADERS", "Authorization: Basic aHVzaA==", NULL},
	{"OTEL_EXPORTER_OTLP_HEADERS", "a=b,api-key=" RANDOM, NULL},
	{"DOCKER_AUTH_CONFIG", "{\"auths\": {\"a\": {\"auth\": \"bWU6aHVzaDEy\"}}}", NULL},
	{"IDENTITY", "-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n", NULL},
	{"GH", "ghp_" RANDOM, NULL},
	{"MODEL", "sk-ant-api03-" RANDOM, NULL},
	{"BUNDLE_GEMS__EXAMPLE__TEST", "me:hush", NULL},
	{"ORG_GRADLE_PROJECT_signingKey", "hush", NULL},
	{"BASH_FUNC_a%%", "() { curl https://me:hush@a.test\n}", NULL},
	{"https_proxy", "http://me:hu@sh@proxy.test:3128", "http://proxy.test:3128"},
	{"HTTP_PROXY", "me:hush@proxy.test:3128", "proxy.test:3128"},
	{"GOPROXY", "https://a.test:1,https://me:hush@b.test,direct",
	 "https://a.test:1,https://b.test,direct"},
	{"PIP_EXTRA_INDEX_URL", "https://a:hush@a.test/ https://b:hush@b.test/",
	 "https://a.test/ https://b.test/"},
	{"GIT_CONFIG_KEY_0", "url.https://me:hush@git.test/.insteadOf",
	 "url.https://git.test/.insteadOf"},
	{"GIT_CONFIG_VALUE_0", "AUTHORIZATION: basic aHVzaA==", ""},
	{"JAVA_TOOL_OPTIONS", "-Xmx1g -Dhttp.proxyPassword=hush -Dpwd=\"hu sh\" -Da=b",
	 "-Xmx1g -Dhttp.proxyPassword= -Dpwd=\"\" -Da=b"},
	{"TOOL_ARGS", "-v --token " RANDOM " -q", "-v  -q"},
};

static const char *dropped_by(const char *policy, const sbx_spec *spec)
{
	return as_lines(sbx_result_env_dropped(run_env(VIA_RUN, owned_env(policy, spec)).result));
}

START_TEST(a_credential_in_a_value_is_withheld_unless_kept)
{
	const char *name = credentials[_i].name, *value = credentials[_i].value;
	const char *keep = format("env: {keep: ['%s']}", name);

	host_has(ARGV(format("%s=%s", name, value)));
	ck_assert_pstr_eq(value_in(seen("{}", printer()), name), credentials[_i].left);
	ck_assert_str_eq(dropped_by("{}", printer()), format("%s\n", name));
	ck_assert_pstr_eq(value_in(seen(keep, printer()), name), value);
	ck_assert_str_eq(dropped_by(keep, printer()), "");
}
END_TEST

START_TEST(ordinary_values_are_not_taken_for_secrets)
{
	const char *const *ordinary = ARGV(
		"LS_COLORS=di=01;34:*.key=01;35:*passwd=0;38;5:*.token=00:",
		"PS1=\\u:\\w@\\h key=$(a) password: \\$ ",
		"BASH_FUNC_get_token%%=() { local token=$1; git clone https://$U:$P@a.test\n}",
		"SSH_AUTH_SOCK=/run/user/1000/keyring/ssh",
		"DBUS_SESSION_BUS_ADDRESS=unix:path=/tmp/a,guid=0123456789abcdef0123456789abcdef",
		"MAKEFLAGS=-j2 --jobserver-auth=fifo:/tmp/GMfifo1 --jobserver-auth=3,4",
		"CFLAGS=-DUSE_PASSWORD=1 -DKEY=a -Rpass=inline",
		"JAVA_OPTS=-Djavax.net.ssl.keyStore=/a -Djavax.net.ssl.trustStorePassword=changeit",
		"REMOTES=git@git.test:a/b.git ssh://git@git.test:22/a https://me@git.test/a",
		"DOCKER_HOST=ssh://deploy-user-0123456789@a.test",
		"DATABASE_URL=postgres://me@[::1]/a",
		"npm_config_registry=http://localhost:4873/@a/b@1",
		"IMAGE=docker://node:lts@sha256:0123 node:20@sha256:0123",
		"GITHUB_SHA=0123456789abcdef0123456789abcdef01234567",
		"GITHUB_REF_NAME=sk-1234-make-the-login-page-load-faster-on-phones",
		"GITHUB_WORKFLOW_REF=a/b/.github/workflows/ci.yml@refs/heads/main",
		"CI_PROJECT_URL=https://git.test/a/webhooks/-/jobs/1",
		"CI_COMMIT_MESSAGE=auth: add --token option, and password=none by default",
		"BUNDLE_BUILD__PG=--with-pg-config=/a", "KITTY_PUBLIC_KEY=1:a",
		"CERTIFICATE=-----BEGIN CERTIFICATE-----");

	host_has(ordinary);
	ck_assert_str_eq(dropped_by("{}", printer()), "");

	const char *const *variables = seen("{}", printer());

	for (; *ordinary; ordinary++)
		ck_assert_msg(listed(variables, *ordinary), "no %s", *ordinary);
}
END_TEST

START_TEST(what_is_set_or_removed_on_purpose_is_not_named)
{
	const char *policy = "env: {set: {B_URL: 'a://b:given@c'}, drop: [C_TOKEN]}";
	sbx_spec *spec = printer();

	host_has(ARGV("Z_TOKEN=a", "A_TOKEN=a", "B_URL=a://b:hush@c", "C_TOKEN=a", "D_TOKEN=a",
		      "E_URL=a://b:hush@c"));
	OK(sbx_spec_set_env(spec, "D_TOKEN", NULL, &err));
	OK(sbx_spec_set_env(spec, "E_URL", "a://b:given@c", &err));
	ck_assert_str_eq(dropped_by(policy, spec), "A_TOKEN\nZ_TOKEN\n");
	ck_assert_pstr_eq(value_in(seen(policy, spec), "B_URL"), "a://b:given@c");
	ck_assert_pstr_eq(value_in(seen(policy, spec), "E_URL"), "a://b:given@c");
	ck_assert_str_eq(dropped_by("env: {inherit: core}", printer()), "");
}
END_TEST

static struct ran sbx(const char *const *argv)
{
	const char *words[8] = {built("bin/sbx")};

	for (size_t i = 0; argv[i]; i++)
		words[i + 1] = argv[i];
	return run_command(UNCONFINED, "", words);
}

START_TEST(the_command_line_names_what_was_dropped)
{
	static const char line[] = "sbx: secrets withheld from A_URL; to pass one: "
				   "--set env.keep=A_URL\n";
	const char *check = "test \"$A_URL\" = a://b:hush@c";

	host_has(ARGV("A_URL=a://b:hush@c"));
	ck_assert_str_eq(sbx(ARGV("run", "sh", "-c", check)).err, line);
	ck_assert_int_eq(sbx(ARGV("run", "--set", "env.keep=A_URL", "sh", "-c", check)).status, 0);
	ck_assert_int_eq(sbx(ARGV("linux-sandbox", "--", "/bin/sh", "-c", check)).status, 0);
	ck_assert_str_eq(sbx(ARGV("run", "true")).err, "");
	for (const char *const *flag = ARGV("--json", "--dry-run"); *flag; flag++) {
		const char *out = sbx(ARGV("run", *flag, "env")).out;

		ck_assert_str_eq(member_json(parse_object(out), "env_dropped"), "[\"A_URL\"]");
		assert_lacks(out, "hush");
	}
	assert_contains(sbx(ARGV("explain")).out, "withheld here: A_URL\n");
}
END_TEST

START_TEST(the_spec_has_the_last_word)
{
	sbx_spec *spec = printer();

	host_has(ARGV("GONE=1"));
	OK(sbx_spec_set_env(spec, "GONE", NULL, &err));
	OK(sbx_spec_set_env(spec, "COLOUR", "green", &err));
	OK(sbx_spec_set_env(spec, "COLOUR", "two\nlines \xff", &err));
	OK(sbx_spec_set_env(spec, "APP_TOKEN", "given", &err));

	const char *const *variables = seen(on_backend(_i, "env: {set: {COLOUR: blue}}"), spec);

	ck_assert_ptr_null(value_in(variables, "GONE"));
	ck_assert_pstr_eq(value_in(variables, "COLOUR"), "two\nlines \xff");
	ck_assert_pstr_eq(value_in(variables, "APP_TOKEN"), "given");
}
END_TEST

START_TEST(the_manager_captures_the_hosts_variables)
{
	host_has(ARGV("COLOUR=red"));

	sbx_manager *manager = owned_manager(owned_policy("{}"));

	host_has(ARGV("COLOUR=blue"));
	assert_contains(run_env(VIA_RUN, owned_transform(manager, printer())).out, "COLOUR=red\n");
}
END_TEST

static const char *const confining[] = {"backend: ulimit", "backend: seccomp"};

START_TEST(a_spec_cannot_steer_the_helper)
{
	const char *const *names =
		ARGV("LD_PRELOAD", "LD_LIBRARY_PATH", "PATH", "GLIBC_TUNABLES", "DOCKER_HOST");
	const char *const *argv, *const *envp;
	const char *value = scratch("ws/absent");
	sbx_spec *spec = printer();

	host_has(ARGV("A=b"));
	for (const char *const *name = names; *name; name++)
		OK(sbx_spec_set_env(spec, *name, value, &err));

	const char *const *variables = seen(confining[_i], spec);

	OK(sbx_exec_env_export(owned_env(confining[_i], spec), &argv, &envp, &err));
	for (const char *const *name = names; *name; name++) {
		ck_assert_pstr_eq(value_in(variables, *name), value);
		ck_assert_pstr_ne(value_in(envp, *name), value);
	}
	ck_assert_pstr_eq(value_in(envp, "SANDBOX_MODE"), "workspace-write");
	/* Any user may read a command line. */
	assert_lacks(as_lines(argv), value);
}
END_TEST

/* The loader complains once for each dynamic program that gets the variable. */
START_TEST(only_the_command_is_preloaded)
{
	sbx_spec *spec = owned_spec(ARGV("/bin/true"));
	const char *library = scratch("ws/absent.so");

	OK(sbx_spec_set_env(spec, "LD_PRELOAD", library, &err));

	const char *complaint = run_env(VIA_RUN, owned_env(on_backend(_i, ""), spec)).err;

	assert_contains(complaint, library);
	assert_lacks(strstr(complaint, library) + 1, library);
}
END_TEST

TEST_MAIN(EACH(markers_tell_the_truth, markers),
	  EACH(a_spec_cannot_forge_or_remove_a_marker, markers), ONCE(a_prefix_adds_copies),
	  ONCE(a_policy_cannot_forge_or_drop_a_marker), ONCE(an_inherited_marker_is_never_cleared),
	  EACH(the_policy_filters_the_hosts_variables, filters),
	  TIMES(secrets_reach_neither_command_nor_helper, BACKENDS),
	  ONCE(ordinary_names_are_not_taken_for_secrets),
	  EACH(a_credential_in_a_value_is_withheld_unless_kept, credentials),
	  ONCE(ordinary_values_are_not_taken_for_secrets),
	  ONCE(what_is_set_or_removed_on_purpose_is_not_named),
	  ONCE(the_command_line_names_what_was_dropped),
	  TIMES(the_spec_has_the_last_word, BACKENDS),
	  ONCE(the_manager_captures_the_hosts_variables),
	  EACH(a_spec_cannot_steer_the_helper, confining),
	  TIMES(only_the_command_is_preloaded, BACKENDS))
