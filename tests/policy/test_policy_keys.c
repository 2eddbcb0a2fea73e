/* SPDX-License-Identifier: MIT */
/* The key table, through sbx_policy_set(). */
#include "support/owned.h"

static const struct {
	const char *key;
	const char *good[10];
	const char *bad[10];
} keys[] = {
	{"mode",
	 {"workspace-write", "read-only", "danger-full-access", "external-sandbox"},
	 {"", "readonly", "read"}},
	{"workspace", {".", "/srv/a b", "~", "~/src"}, {""}},
	{"backend",
	 {"auto", "strongest", "seccomp", "landlock", "seatbelt", "docker", "ulimit", "none",
	  "SECCOMP"},
	 {"", "chroot"}},
	{"read", {"src", "/usr", "~/src", ":system"}, {"", ":sistem"}},
	{"write", {"out", "out/", "~/.cache"}, {"", ":sistem"}},
	{"protect", {"Makefile", "/srv"}, {""}},
	{"deny", {".env", "*.pem", "**/id_*", ":secrets"}, {"", ":secret"}},
	{"git", {"read-only", "write"}, {"", "push"}},
	{"tmp", {"shared", "none"}, {"", "public"}},
	{"caches", {"private", "shared", "none"}, {"", "public"}},
	{"state", {"/srv/state", "~/state"}, {""}},
	{"network", {"on", "off"}, {"", "maybe"}},
	{"loopback", {"private", "none"}, {"", "on"}},
	{"ports", {"3000", "8080:3000", "0:3000"}, {"", "0", "3000:0", "65536", "1:2:3"}},
	{"unix_sockets", {"/run/app.sock", "app.sock"}, {""}},
	{"limits.preset", {"low", "medium", "high", "max"}, {"", "huge"}},
	{"limits.timeout",
	 {"30", "500ms", "1.5s", "2m", "1h"},
	 {"", "soon", "-1", "5d", "ms", "1s2", "nan", "inf", "99999999999999999999h"}},
	{"limits.linger", {"0", "250ms", "10s"}, {"", "-5s", "5M5"}},
	{"limits.kill_delay", {"0", "250ms", "5s"}, {"", "-5s", "5M5"}},
	{"limits.cpu_time", {"10", "2m"}, {"", "-1", "1G"}},
	{"limits.memory",
	 {"512M", "2g", "1.5GiB", "1048576"},
	 {"", "lots", "-1M", "5X", "M", "1.2.3G", "nan", "0x10", "99999999999999999999G"}},
	{"limits.file_size", {"100M", "64k"}, {"", "-1", "10s"}},
	{"limits.output", {"1M", "4096"}, {"", "-1", "all"}},
	{"limits.open_files", {"64"}, {"", "-1", "1.5", "many", "99999999999999999999"}},
	{"env.inherit", {"all", "core", "none"}, {"", "some"}},
	{"env.drop", {"EDITOR", "AWS_*"}, {""}},
	{"env.keep", {"GITHUB_TOKEN"}, {""}},
	{"env.set", {"A=b", "A=", "A=b=c"}, {"", "A", "=b"}},
	{"env.marker_prefix", {"CODEX_"}, {"A=B"}},
	{"waive",
	 {"write", "metadata", "protect", "read", "network", "sockets", "process", "cleanup",
	  "limits"},
	 {"", "everything"}},
	{"waive", {"mounts", "limits.memory", "limits.cpu_time"}, {"limits.colour"}},
	{"denials", {"observe", "infer"}, {"", "ignore"}},
	{"linux.helper", {"/opt/sbx-helper"}, {""}},
	{"linux.namespaces", {"auto", "off"}, {"", "some"}},
	{"linux.landlock_abi", {"1", "4"}, {"", "-1", "1.5", "new"}},
	{"linux.resident", {"false", "true"}, {"", "perhaps"}},
	{"debug", {"false"}, {"", "loud"}},
};

START_TEST(good_values_are_taken)
{
	sbx_policy *policy = owned_policy("{}");

	for (const char *const *value = keys[_i].good; *value; value++)
		OK(sbx_policy_set(policy, keys[_i].key, *value, &err));
}
END_TEST

START_TEST(bad_values_are_refused_by_name)
{
	sbx_policy *policy = owned_policy("{}");
	const char *key = keys[_i].key;

	for (const char *const *value = keys[_i].bad; *value; value++) {
		ck_assert_msg(sbx_policy_set(policy, key, *value, NULL) < 0, "took %s=%s", key,
			      *value);
		FAILS(sbx_policy_set(policy, key, *value, &err), SBX_EPOLICY, key, *value);
	}
}
END_TEST

START_TEST(a_bad_choice_lists_the_good_ones)
{
	FAILS(sbx_policy_set(owned_policy("{}"), "env.inherit", "some", &err), SBX_EPOLICY, "all",
	      "core", "none");
}
END_TEST

static const char *const misspellings[][2] = {
	{"netwrok", "network"},
	{"wrte", "write"},
	{"limits.memroy", "limits.memory"},
	{"limit.timeout", "limits.timeout"},
	{"unix-sockets", "unix_sockets"},
	{"memory", "limits.memory"},
};

START_TEST(an_unknown_key_suggests_the_nearest)
{
	const char *typed = misspellings[_i][0], *meant = misspellings[_i][1];

	FAILS(sbx_policy_set(owned_policy("{}"), typed, "1", &err), SBX_EPOLICY, typed, meant);
}
END_TEST

START_TEST(a_far_key_suggests_none)
{
	FAILS(sbx_policy_set(owned_policy("{}"), "banana", "1", &err), SBX_EPOLICY,
	      "unknown key; sbx-policy(5)");
}
END_TEST

START_TEST(a_group_is_no_key)
{
	sbx_policy *policy = owned_policy("{}");

	FAILS(sbx_policy_set(policy, "limits", "low", &err), SBX_EPOLICY, "limits");
	FAILS(sbx_policy_set(policy, "", "low", &err), SBX_EPOLICY, "");
	FAILS(sbx_policy_set(policy, format("%5000s", "x"), "low", &err), SBX_EPOLICY, "");
}
END_TEST

static const struct {
	const char *key, *value;
	int64_t milliseconds;
} timeouts[] = {
	{"limits.timeout", "7", 7000},	   {"limits.timeout", "0.25", 250},
	{"limits.timeout", "250ms", 250},  {"limits.timeout", "1.5s", 1500},
	{"limits.timeout", "2m", 120000},  {"limits.timeout", "1000h", 3600000000},
	{"limits.preset", "low", 30000},   {"limits.preset", "medium", 60000},
	{"limits.preset", "high", 120000}, {"limits.preset", "max", 300000},
};

static int64_t timeout_of(const sbx_policy *policy)
{
	return sbx_exec_env_timeout(
		owned_transform(owned_manager(policy), owned_spec(ARGV("true"))));
}

START_TEST(durations_and_presets_set_the_timeout)
{
	sbx_policy *policy = owned_policy("{}");

	OK(sbx_policy_set(policy, timeouts[_i].key, timeouts[_i].value, &err));
	ck_assert_int_eq(timeout_of(policy), timeouts[_i].milliseconds);
}
END_TEST

START_TEST(a_tiny_timeout_does_not_become_none)
{
	sbx_policy *policy = owned_policy("{}");

	if (sbx_policy_set(policy, "limits.timeout", "0.1ms", NULL) != SBX_EPOLICY)
		ck_assert_int_eq(timeout_of(policy), 1);
}
END_TEST

START_TEST(an_explicit_limit_overrides_its_preset)
{
	ck_assert_int_eq(timeout_of(owned_policy("limits: {preset: low, timeout: 99}")), 99000);
	ck_assert_int_eq(timeout_of(owned_policy("limits: {timeout: 99, preset: low}")), 99000);
}
END_TEST

START_TEST(the_last_good_value_stands)
{
	sbx_policy *policy = owned_policy("limits: {timeout: 1}");

	OK(sbx_policy_set(policy, "limits.timeout", "2", &err));
	FAILS(sbx_policy_set(policy, "limits.timeout", "3x", &err), SBX_EPOLICY, "3x");
	ck_assert_int_eq(timeout_of(policy), 2000);
}
END_TEST

static const char *const unbuilt[][2] = {
	{"loopback", "host"},
};

START_TEST(what_is_not_built_is_refused)
{
	sbx_policy *policy = owned_policy("{}");
	sbx_exec_env *env = NULL;
	sbx_error *err = NULL;

	if (sbx_policy_set(policy, unbuilt[_i][0], unbuilt[_i][1], &err) == 0)
		try_transform(policy, owned_spec(ARGV("true")), &env, &err);
	ck_assert_msg(!env, "%s was ignored", unbuilt[_i][0]);
	assert_contains(sbx_error_message(err), unbuilt[_i][0]);
	sbx_error_free(err);
}
END_TEST

START_TEST(null_is_a_bad_argument)
{
	sbx_policy *policy = owned_policy("{}");

	FAILS(sbx_policy_new(NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_policy_parse(NULL, &policy, &err), SBX_EINVAL, "");
	FAILS(sbx_policy_parse("{}", NULL, &err), SBX_EINVAL, "");
	FAILS(sbx_policy_load(NULL, &policy, &err), SBX_EINVAL, "");
	FAILS(sbx_policy_set(NULL, "network", "on", &err), SBX_EINVAL, "");
	FAILS(sbx_policy_set(policy, NULL, "on", &err), SBX_EINVAL, "");
	FAILS(sbx_policy_set(policy, "network", NULL, &err), SBX_EINVAL, "");
}
END_TEST

TEST_MAIN(EACH(good_values_are_taken, keys), EACH(bad_values_are_refused_by_name, keys),
	  ONCE(a_bad_choice_lists_the_good_ones),
	  EACH(an_unknown_key_suggests_the_nearest, misspellings), ONCE(a_far_key_suggests_none),
	  ONCE(a_group_is_no_key), EACH(durations_and_presets_set_the_timeout, timeouts),
	  ONCE(a_tiny_timeout_does_not_become_none), ONCE(an_explicit_limit_overrides_its_preset),
	  ONCE(the_last_good_value_stands), EACH(what_is_not_built_is_refused, unbuilt),
	  ONCE(null_is_a_bad_argument))
