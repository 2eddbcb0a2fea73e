/* SPDX-License-Identifier: MIT */
/* What the importers refuse, and how they tell one format from another. */
#include "support/owned.h"

/* The tables write ' for ". */
static const char *json(const char *text)
{
	char *copy = format("%s", text);

	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	return copy;
}

#define FILES(members) "{'filesystem': {" members "}}"
#define NET(members) "{'network': {" members "}}"
#define DOMAINS(allowed, denied)                                                                   \
	NET("'allowedDomains': [" allowed "], 'deniedDomains': [" denied "]")

/* Each with two things that the error must say. */
static const char *const refused[][3] = {
	{"{'type': 'sideways'}", "type", "sideways"},
	{"{'type': 'READ-ONLY'}", "type", "expected read-only"},
	{"{'type': 7}", "type", "expected read-only"},
	{"{'type': 'read-only', 'access': {'type': 'restricted'}}", "access", "no counterpart"},
	{"{'type': 'read-only', 'deny': ['.env']}", "deny", "no counterpart"},
	{"{'type': 'read-only', 'writable_roots': ['/a']}", "writable_roots", "no counterpart"},
	{"{'type': 'danger-full-access', 'network_access': false}", "network_access", "Codex"},
	{"{'type': 'read-only', 'network_access': 'enabled'}", "network_access", "true or false"},
	{"{'type': 'external-sandbox', 'network_access': true}", "network_access", "a string"},
	{"{'type': 'external-sandbox', 'network_access': 'on'}", "network_access", "restricted"},
	{"{'type': 'workspace-write', 'exclude_slash_tmp': 1}", "exclude_slash_tmp", "true or"},
	{"{'type': 'workspace-write', 'writable_roots': '/a'}", "writable_roots", "a list"},
	{"{'type': 'workspace-write', 'writable_roots': ['a']}", "writable_roots", "absolute"},
	{"{'type': 'workspace-write', 'writable_roots': ['/a/../b']}", "writable_roots", ".."},
	{"{'type': 'workspace-write', 'writable_roots': ['/a\\u0000/b']}", "writable_roots", "NUL"},
	{"{'type': 'read-only', 'type': 'danger-full-access'}", "duplicate", "type"},
	{"{'type': read-only}", "not valid JSON", "line 1"},

	{"{'filesystem': []}", "filesystem", "an object"},
	{"{'filesystem': {}, 'network': 'on'}", "network", "an object"},
	{"{'filesystem': {}, 'credentials': {}}", "credentials", "no counterpart"},
	{"{'filesystem': {}, 'mandatoryDenySearchDepth': 11}", "SearchDepth", "1 to 10"},
	{FILES("'denyExec': []"), "filesystem.denyExec", "no counterpart"},
	{FILES("'denyRead': [null]"), "filesystem.denyRead", "a list of strings"},
	{FILES("'denyRead': ['']"), "filesystem.denyRead", "a path"},
	{FILES("'denyRead': ['a'], 'denyRead': []"), "duplicate", "denyRead"},
	{FILES("'denyRead': ['**.pem']"), "filesystem.denyRead", "**.pem"},
	{FILES("'denyRead': ['a/b**/c']"), "filesystem.denyRead", "a/b**/c"},
	{FILES("'denyRead': ['key.[!a]']"), "filesystem.denyRead", "key.[!a]"},
	{FILES("'denyRead': ['a[x/]b']"), "filesystem.denyRead", "a[x/]b"},
	{FILES("'denyRead': ['a\\\\*']"), "filesystem.denyRead", "backslash"},
	{FILES("'denyWrite': ['*.lock']"), "filesystem.denyWrite", "*.lock"},
	{FILES("'denyWrite': ['**/.env']"), "filesystem.denyWrite", "**/.env"},
	{NET("'httpProxyPort': 8080"), "network.httpProxyPort", "another proxy"},
	{NET("'socksProxyPort': 1080"), "network.socksProxyPort", "another proxy"},
	{NET("'deniedResolvedAddresses': []"), "network.deniedResolvedAddresses", "no counterpart"},
	{DOMAINS("'*'", ""), "network.allowedDomains", "bad value"},
	{DOMAINS("", "'http://a.test'"), "network.deniedDomains", "bad value"},
	{DOMAINS("'*.a.test'", "'B.a.test.'"), "network.deniedDomains", "B.a.test"},
	{DOMAINS("'*.a.test'", "'*.b.a.test'"), "network.deniedDomains", "*.b.a.test"},
	{DOMAINS("'a.test'", "'a.test:22'"), "network.deniedDomains", "a.test:22"},
	{DOMAINS("'a.test'", "'*:22'"), "network.deniedDomains", "*:22"},
	{DOMAINS("'a.test'", "'203.0.113.7'"), "network.deniedDomains", "203.0.113.7"},
	{DOMAINS("'localhost:80'", "'127.0.0.1'"), "network.deniedDomains", "127.0.0.1"},
};

START_TEST(a_setting_that_cannot_be_kept_is_named)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse(json(refused[_i][0]), &policy, &err), SBX_EPOLICY, refused[_i][1],
	      refused[_i][2]);
	ck_assert_ptr_null(policy);
}

static const struct {
	const char *policy;
	const char *target;
	bool allowed;
} domains[] = {
	{DOMAINS("", ""), "a.test:443", false},
	{DOMAINS("'*.a.test'", "'a.test', 'ba.test'"), "b.a.test:443", true},
	{DOMAINS("'a.test'", "'*.a.test', '10.1.2.3'"), "a.test:443", true},
	{DOMAINS("'a.test:443'", "'*:22'"), "a.test:443", true},
	{DOMAINS("'a.test', 'b.test'", "'A.test'"), "b.test:443", true},
	{DOMAINS("'a.test', 'b.test'", "'A.test'"), "a.test:443", false},
	{DOMAINS("'*.b.a.test'", "'*.a.test'"), "c.b.a.test:443", false},
	{DOMAINS("'a.test', '203.0.113.7'", "'*'"), "203.0.113.7:443", false},
	{"{'type': 'danger-full-access'}", "a.test:443", true},
};

START_TEST(denied_domains_outrank_allowed_ones)
{
	ck_assert(policy_allows(owned_policy(json(domains[_i].policy)), SBX_OP_NETWORK,
				domains[_i].target) == domains[_i].allowed);
}

static const char *const widenings[][2] = {{"hosts", "*.b.test"}, {"network", "on"}};

START_TEST(denied_domains_outlast_later_settings)
{
	sbx_policy *policy = owned_policy(json(DOMAINS("'a.test'", "'bad.b.test'")));
	sbx_manager *manager = NULL;

	OK(sbx_policy_set(policy, "hosts", "c.test", &err));
	ck_assert(policy_allows(policy, SBX_OP_NETWORK, "c.test:443"));
	OK(sbx_policy_set(policy, widenings[_i][0], widenings[_i][1], &err));
	FAILS(sbx_manager_new(policy, &manager, &err), SBX_EPOLICY, "deniedDomains", "bad.b.test");
}

static const char *const ours[] = {
	"{'mode': 'workspace-write', 'network': 'off'}",
	"{'type': 'worker', 'network': {'port': 80}, 'sandbox': {'tmp': 'none'}}",
};

START_TEST(our_own_json_is_not_taken_for_theirs)
{
	sbx_policy *policy = owned_policy(json(ours[_i]));

	/* Codex's format would still protect it. */
	OK(sbx_policy_set(policy, "write", ":autorun", &err));
	ck_assert(policy_allows(policy, SBX_OP_WRITE, ".codex"));
}

START_TEST(settings_for_its_own_machinery_are_accepted)
{
	sbx_policy *policy = owned_policy(
		json("{\n\t'ignoreViolations': {'*': ['/usr/bin']}, 'ripgrep': {'command': 'rg'},\n"
		     "\t'allowPty': true, 'enableWeakerNestedSandbox': true,\n"
		     "\t'filesystem': {'allowWrite': ['.'], 'denyRead': ['\\ud83d\\udd11']}\n}"));

	ck_assert(policy_allows(policy, SBX_OP_WRITE, "file"));
	ck_assert(!policy_allows(policy, SBX_OP_READ, "\xf0\x9f\x94\x91"));
}

START_TEST(a_loaded_file_is_protected_and_named_in_errors)
{
	sbx_policy *policy = NULL;

	write_file("settings.json", json(FILES("'allowWrite': ['.']")));
	OK(sbx_policy_load("settings.json", &policy, &err));
	ck_assert(policy_allows(policy, SBX_OP_WRITE, "other.json"));
	ck_assert(!policy_allows(policy, SBX_OP_WRITE, "settings.json"));
	sbx_policy_free(policy);
	write_file("settings.json", json(NET("'httpProxyPort': 1")));
	FAILS(sbx_policy_load("settings.json", &policy, &err), SBX_EPOLICY, "settings.json",
	      "httpProxyPort");
}

static const char *const claude_settings[] = {
	"{'permissions': {'deny': ['Read(./.env)']}}",
	"{'permissions': {'deny': ['Read(./.env)']}, 'sandbox': {'enabled': true}}",
	"{'permissions': {'defaultMode': 'plan'}, 'sandbox': {'enabled': false}}",
	"{'sandbox': {'enabled': false}}",
	"{'model': 'opus', 'env': {'A': 'b'}, 'sandbox': {'enabled': false}}",
	"{'sandbox': {'enabled': true, 'autoAllowBashIfSandboxed': true}}",
	"{'sandbox': {'network': {'allowedDomains': ['a.test']}}}",
	"{'sandbox': {'filesystem': {'denyRead': ['~/.ssh']}}}",
	"{'hooks': {'PreToolUse': []}, 'sandbox': {}}",
	"{'enabledPlugins': {}}",
	"{'$schema': 'https://json.schemastore.org/claude-code-settings.json', 'sandbox': {}}",
	"\xef\xbb\xbf{\r\n\t'permissions': {'allow': [],},\r\n}",
};

START_TEST(claude_codes_settings_are_refused_by_name)
{
	sbx_policy *policy = NULL;

	write_file("copy.json", json(claude_settings[_i]));
	FAILS(sbx_policy_load("copy.json", &policy, &err), SBX_EPOLICY, "Claude Code");
}

START_TEST(as_text_they_are_known_by_their_members)
{
	sbx_policy *policy = NULL;

	FAILS(sbx_policy_parse(json(claude_settings[2]), &policy, &err), SBX_EPOLICY,
	      "Claude Code");
	owned_policy(json("{'sandbox': {'enabled': false}}"));
}

START_TEST(any_file_in_their_place_is_refused)
{
	sbx_policy *policy = NULL;

	for (const char *const *path = ARGV(".claude/settings.json", "settings.local.json"); *path;
	     path++) {
		write_file(*path, json("{'sandbox': {'enabled': true}}"));
		FAILS(sbx_policy_load(*path, &policy, &err), SBX_EPOLICY, *path, "Claude Code");
	}
}

static const char *const switched_off[] = {
	"sandbox: {enabled: false}",
	"{'model': 'large', 'max_steps': 4, 'sandbox': {'enabled': false}}",
	"{'execution': {'sandbox': {'enabled': false}}}",
	"{'sandbox': {'enabled': false, 'timeout': 5}}",
	"{'sandbox': {'enabled': false, 'backend': 'none'}}",
};

START_TEST(other_programs_may_still_switch_the_sandbox_off)
{
	sbx_backend backend = SBX_BACKEND_SECCOMP;
	sbx_policy *policy = NULL;

	write_file("settings.json", json(switched_off[_i]));
	OK(sbx_policy_load("settings.json", &policy, &err));
	OK(sbx_select(owned_manager(policy), NULL, &backend, &err));
	ck_assert_int_eq(backend, SBX_BACKEND_NONE);
	sbx_policy_free(policy);
}

TEST_MAIN(ONCE(as_text_they_are_known_by_their_members),
	  EACH(claude_codes_settings_are_refused_by_name, claude_settings),
	  ONCE(any_file_in_their_place_is_refused),
	  EACH(other_programs_may_still_switch_the_sandbox_off, switched_off),
	  EACH(a_setting_that_cannot_be_kept_is_named, refused),
	  EACH(denied_domains_outrank_allowed_ones, domains),
	  EACH(denied_domains_outlast_later_settings, widenings),
	  EACH(our_own_json_is_not_taken_for_theirs, ours),
	  ONCE(settings_for_its_own_machinery_are_accepted),
	  ONCE(a_loaded_file_is_protected_and_named_in_errors))
