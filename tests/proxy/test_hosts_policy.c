/* SPDX-License-Identifier: MIT */
/* What `hosts` accepts, what its entries match, and what each back end makes of it. */
#include <stdlib.h>

#include "support/network.h"
#include "support/profile.h"

#define NAMED "hosts: [first.test]\n"

static sbx_manager *manager_for(const char *policy)
{
	clear_proxy_variables();
	return owned_manager(owned_policy(policy));
}

static const sbx_exec_env *env_for(const char *policy)
{
	return owned_transform(manager_for(policy), owned_spec(ARGV("true")));
}

static const char *warnings_for(const char *policy)
{
	return as_lines(sbx_exec_env_warnings(env_for(policy)));
}

static int try_policy(const char *policy, sbx_error **err)
{
	sbx_exec_env *env = NULL;

	clear_proxy_variables();

	int code = try_transform(owned_policy(policy), owned_spec(ARGV("true")), &env, err);

	sbx_exec_env_free(env);
	return code;
}

START_TEST(good_entries_are_accepted)
{
	const char *const *entries =
		ARGV("first.test", "First.TEST.", "first.test:1", "first.test.:65535",
		     "*.first.test", "*.first.test:443", "a-1.test", "1a.test", "intranet",
		     "localhost", "localhost:5432", "203.0.113.7", "203.0.113.7:80", "::1",
		     "[::1]:80", "2001:DB8::1");

	for (; *entries; entries++)
		OK(sbx_policy_set(owned_policy(""), "hosts", *entries, &err));
}

START_TEST(bad_entries_are_refused)
{
	const char *const *entries =
		ARGV("*", "*.", "*:80", "a*b.org", "*first.test", "a.*.test", "*.*.test", ".",
		     ".first.test", "first..test", "first.test..", "first.test:", "first.test:0",
		     "first.test:65536", "first.test:4294967376", "first.test:-1", "first.test:+80",
		     "first.test:http", "first.test:80:80", ":80", "http://first.test",
		     "first.test/path", "user@first.test", "first test", "first.test\n",
		     "2130706433", "0x7f000001", "127.1", "0177.0.0.1", "256.0.0.1",
		     "*.203.0.113.7", "203.0.113.0/24", "[::1", "[::1]80", "[::1]:0",
		     "[first.test]", "fe80::1%lo", format("%0300d.test", 0));

	for (; *entries; entries++) {
		int code = sbx_policy_set(owned_policy(""), "hosts", *entries, NULL);

		ck_assert_msg(code == SBX_EPOLICY, "\"%s\" gave %d", *entries, code);
	}
	FAILS(sbx_policy_set(owned_policy(""), "hosts", "a*b.org", &err), SBX_EPOLICY, "hosts",
	      "a*b.org");
}

static const struct {
	const char *entry, *target;
	bool allowed;
} matches[] = {
	{"first.test", "first.test:443", true},
	{"first.test", "first.test:8080", true},
	{"first.test", "FIRST.Test.:443", true},
	{"FIRST.Test.", "first.test:443", true},
	{"first.test", "badfirst.test:443", false},
	{"first.test", "a.first.test:443", false},
	{"first.test", "first.test.second.test:443", false},
	{"first.test", "first.tes:443", false},
	{"first.test:443", "first.test:443", true},
	{"first.test:443", "first.test:44", false},
	{"first.test:443", "first.test:4430", false},
	{"*.first.test", "a.first.test:443", true},
	{"*.First.test.", "A.b.first.test.:443", true},
	{"*.first.test", "first.test:443", false},
	{"*.first.test", "badfirst.test:443", false},
	{"*.first.test:443", "a.first.test:80", false},
	{"203.0.113.7", "203.0.113.7:80", true},
	{"203.0.113.7", "203.0.113.70:80", false},
	{"2001:db8::1", "[2001:DB8:0::1]:80", true},
	{"[2001:db8::1]:80", "[2001:db8::1]:81", false},
	{"localhost:5432", "localhost:5432", true},
	{"localhost:5432", "127.0.0.1:5432", true},
	{"localhost:5432", "[::1]:5432", true},
};

START_TEST(check_answers_from_the_entries)
{
	sbx_manager *manager = manager_for(format("hosts: ['%s']", matches[_i].entry));
	const sbx_verdict *verdict = ask(manager, SBX_OP_NETWORK, matches[_i].target);

	ck_assert_msg(sbx_verdict_allowed(verdict) == matches[_i].allowed, "%s under %s: %s",
		      matches[_i].target, matches[_i].entry, sbx_verdict_rule(verdict));
	ck_assert_pstr_eq(sbx_verdict_grant(verdict),
			  matches[_i].allowed ? NULL : format("hosts=%s", matches[_i].target));
}

static struct ran sbx(const char *words)
{
	clear_proxy_variables();
	return run_command(UNCONFINED, "", SHELL(format("'%s' %s", built("bin/sbx"), words)));
}

START_TEST(sbx_check_connect_answers_too)
{
	struct ran refused = sbx("check --set hosts=first.test:443 connect second.test:443");

	assert_succeeded(sbx("check --set hosts=first.test:443 connect first.test:443"));
	ck_assert_int_eq(refused.status, 1);
	assert_contains(refused.out, "hosts=second.test:443");
}

START_TEST(the_proxy_needs_a_loopback)
{
	FAILS(try_policy(NAMED "loopback: none", &err), SBX_EPOLICY, "hosts", "loopback");
}

START_TEST(loopback_entries_draw_no_warning)
{
	assert_lacks(warnings_for("hosts: [first.test, 'localhost:5432']"), "hosts");
	assert_lacks(warnings_for("hosts: [localhost]"), "hosts");
}

START_TEST(the_list_is_refused_beside_an_open_network_unless_waived)
{
	const sbx_spec *spec = owned_spec(ARGV("true"));

	FAILS(try_policy(NAMED "network: on", &err), SBX_EPOLICY, "hosts", "network: on", "waive");
	ck_assert_int_eq(sbx("run --network on --set hosts=first.test true").status, 125);
	ck_assert_int_eq(sbx("run --set hosts=first.test --network on true").status, 125);
	ck_assert_str_eq(
		as_lines(sbx_exec_env_waived(owned_env(NAMED "network: on\nwaive: network", spec))),
		"network\n");
}

static bool agree(void *context, const sbx_spec *spec, const char *const *grants,
		  const sbx_result *denied)
{
	(void)context, (void)spec, (void)grants, (void)denied;
	return true;
}

START_TEST(an_approval_of_the_network_lifts_the_list)
{
	sbx_manager *manager = manager_for(NAMED);
	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_manager_set_approver(manager, agree, NULL, &err));
	OK(sbx_spec_request_grant(spec, "network=on", &err));
	OK(sbx_spec_request_grant(spec, "hosts=second.test", &err));
	ck_assert_ptr_null(value_in(sbx_exec_env_command_env(owned_transform(manager, spec)),
				    "SANDBOX_NETWORK_DISABLED"));
}

START_TEST(ulimit_refuses_the_key)
{
	FAILS(try_policy(on_backend(SBX_BACKEND_ULIMIT, NAMED), &err), SBX_EUNSUPPORTED, "ulimit",
	      "network");
}

/* A script stands in for the engine's program. */
START_TEST(docker_refuses_the_key)
{
	write_file("../outside/docker",
		   format("#!/bin/sh\ncase $1 in\ncontext) echo unix://%s ;;\n"
			  "info) echo '{\"OSType\": \"linux\", \"NCPU\": 1, \"SwapLimit\": true, "
			  "\"SecurityOptions\": [\"name=seccomp\"], \"MemoryLimit\": true, "
			  "\"CpuCfsQuota\": true, \"PidsLimit\": true}' ;;\nesac\n",
			  scratch("outside/socket")));
	MUST(chmod("../outside/docker", 0755) == 0);
	MUST(setenv("PATH", scratch("outside"), 1) == 0);
	MUST(setenv("HOME", scratch("outside"), 1) == 0);
	MUST(unsetenv("DOCKER_HOST") == 0 && unsetenv("DOCKER_CONFIG") == 0);
	OK(try_policy(on_backend(SBX_BACKEND_DOCKER, ""), &err));
	FAILS(try_policy(on_backend(SBX_BACKEND_DOCKER, NAMED), &err), SBX_EUNSUPPORTED, "hosts");
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

START_TEST(seatbelt_allows_only_the_proxy_and_listed_loopback_ports)
{
	const char *policy = "hosts: ['first.test:443', 'localhost:5432']";
	struct profile profile = profile_of(env_for(on_backend(SBX_BACKEND_SEATBELT, policy)));

	assert_contains(profile.text, "\"localhost:" PROXY_PORT "\"");
	assert_contains(profile.text, "\"localhost:5432\"");
	ck_assert_uint_eq(occurrences(profile.text, "(remote ip") +
				  occurrences(profile.text, "(remote tcp") +
				  occurrences(profile.text, "(remote udp"),
			  2);
	ck_assert(!profile_connects(profile, "/private/var/run/mDNSResponder"));

	struct ran ran = sbx("run --dry-run --backend seatbelt --set hosts=first.test -- true");

	assert_succeeded(ran);
	assert_contains(ran.out, "localhost:" PROXY_PORT);
	assert_lacks(ran.out, "*:*");
	assert_lacks(ran.out, "localhost:*");
}

START_TEST(an_upstream_of_another_scheme_is_an_error)
{
	sbx_exec_env *env = NULL;
	sbx_error *error = NULL;

	clear_proxy_variables();
	MUST(setenv("all_proxy", "socks5://user:hush@upstream.test:1080", 1) == 0);
	/* It is no concern of a policy without the key. */
	owned_env("", owned_spec(ARGV("true")));
	ck_assert_int_lt(sbx_transform(owned_manager(owned_policy(NAMED)), owned_spec(ARGV("true")),
				       &env, &error),
			 0);
	assert_contains(sbx_error_message(error), "all_proxy");
	assert_lacks(sbx_error_message(error), "hush");
	sbx_error_free(error);
}

TEST_MAIN(ONCE(the_list_is_refused_beside_an_open_network_unless_waived),
	  ONCE(an_approval_of_the_network_lifts_the_list), ONCE(good_entries_are_accepted),
	  ONCE(bad_entries_are_refused), EACH(check_answers_from_the_entries, matches),
	  ONCE(sbx_check_connect_answers_too), ONCE(the_proxy_needs_a_loopback),
	  ONCE(loopback_entries_draw_no_warning), ONCE(ulimit_refuses_the_key),
	  ONCE(docker_refuses_the_key),
	  ONCE(seatbelt_allows_only_the_proxy_and_listed_loopback_ports),
	  ONCE(an_upstream_of_another_scheme_is_an_error))
