/* SPDX-License-Identifier: MIT */
/* sbx_check() and `sbx check`: the answer, the rule that gave it, and the resolved target. */
#include <stdlib.h>

#include "support/denials.h"
#include "support/effects.h"

static void make_tree(void)
{
	write_file("sub/file", "text");
	write_file(".git/config", "text");
	write_file("../outside/sub/file", "text");
	copy_program("/bin/true", "sub/tool");
	make_link("../outside/sub", "out");
	make_link("../outside/new", "dangling");
	make_link("../ws/sub", "../outside/in");
	MUST(setenv("HOME", scratch("outside"), 1) == 0);
}

static const struct {
	const char *policy;
	const char *target;
	sbx_op op;
	bool allowed;
	const char *resolved;
	const char *rule;
} paths[] = {
	{"", "sub/file", SBX_OP_WRITE, true, "ws/sub/file", "workspace"},
	{"", "a/b/c", SBX_OP_WRITE, true, "ws/a/b/c", "workspace"},
	{"", "../outside/in/new", SBX_OP_WRITE, true, "ws/sub/new", "workspace"},
	{"", "sub/../../outside/new", SBX_OP_WRITE, false, "outside/new", "write: no entry"},
	{"", "a/../../outside/b/c", SBX_OP_WRITE, false, "outside/b/c", "write: no entry"},
	{"", "out/file", SBX_OP_WRITE, false, "outside/sub/file", "write: no entry"},
	{"", "out/../new", SBX_OP_WRITE, false, "outside/new", "write: no entry"},
	{"", "a/../out/new", SBX_OP_WRITE, false, "outside/sub/new", "write: no entry"},
	{"", "/proc/self/cwd/out/new", SBX_OP_WRITE, false, "outside/sub/new", "write: no entry"},
	{"", "dangling", SBX_OP_WRITE, false, "outside/new", "write: no entry"},
	{"", "~/new", SBX_OP_WRITE, false, "outside/new", "write: no entry"},
	{"", "../ws-twin/new", SBX_OP_WRITE, false, "ws-twin/new", "write: no entry"},
	{"", ".git/config", SBX_OP_WRITE, false, "ws/.git/config", "git: read-only"},
	{"", "out/file", SBX_OP_READ, true, "outside/sub/file", "read: everything"},
	{"", "sub/tool", SBX_OP_EXEC, true, "ws/sub/tool", "workspace"},
	{"mode: read-only", "new", SBX_OP_WRITE, false, "ws/new", "write: no entry"},
	{"mode: danger-full-access", "out/new", SBX_OP_WRITE, true, "outside/sub/new", "nothing"},
	{"write: [../outside]", "out/new", SBX_OP_WRITE, true, "outside/sub/new",
	 "write: ../outside"},
	{"write: [../made/]", "../made/a", SBX_OP_WRITE, true, "made/a", "write: ../made/"},
	{"protect: [sub]", "sub/new", SBX_OP_WRITE, false, "ws/sub/new", "protect: sub"},
	{"tmp: none\ndeny: [sub]", "sub/file", SBX_OP_READ, false, "ws/sub/file",
	 "line 2: deny: sub"},
	{"deny: [sub]", "sub/tool", SBX_OP_EXEC, false, "ws/sub/tool", "deny: sub"},
	{"deny: [../outside]", "../outside/../ws/new", SBX_OP_WRITE, false, "ws/new",
	 "deny: ../outside"},
	{"deny: [out]", "out/file", SBX_OP_READ, false, "outside/sub/file", "deny: out"},
	{"protect: ['**/*.db']", "a/b.db", SBX_OP_WRITE, false, "ws/a/b.db", "protect: **/*.db"},
	{"protect: ['**/*.db']", "a/b.db", SBX_OP_READ, true, "ws/a/b.db", "workspace"},
	{"deny: ['*.{pem,key}']", "a.key", SBX_OP_READ, false, "ws/a.key", "deny: *.key"},
	{"deny: [.env]", ".env", SBX_OP_WRITE, false, "ws/.env", "deny: .env"},
	{"deny: ['**/*.pem']", "a/b.pem", SBX_OP_WRITE, false, "ws/a/b.pem", "deny: **/*.pem"},
	{"deny: [':secrets']", "~/.ssh/id", SBX_OP_READ, false, "outside/.ssh/id", ":secrets"},
	{"read: [':system']", "out/file", SBX_OP_READ, false, "outside/sub/file", "read: no entry"},
	{"commands: {deny: [tool]}", "sub/tool", SBX_OP_EXEC, false, "ws/sub/tool",
	 "commands.deny"},
	{"", "out/file", SBX_OP_SOCKET, false, "outside/sub/file", "unix_sockets: no entry"},
	{"unix_sockets: [../outside]", "out/file", SBX_OP_SOCKET, true, "outside/sub/file",
	 "unix_sockets: ../outside"},
};

START_TEST(a_path_is_resolved_and_judged)
{
	make_tree();

	const char *before = snapshot();
	const sbx_verdict *verdict =
		ask(owned_manager(owned_policy(paths[_i].policy)), paths[_i].op, paths[_i].target);

	ck_assert_int_eq(sbx_verdict_allowed(verdict), paths[_i].allowed);
	ck_assert_str_eq(sbx_verdict_target(verdict), scratch(paths[_i].resolved));
	assert_contains(sbx_verdict_rule(verdict), paths[_i].rule);
	ck_assert(!paths[_i].allowed || !sbx_verdict_grant(verdict));
	ck_assert_str_eq(snapshot(), before);
}

static const struct {
	const char *policy;
	const char *target;
	bool allowed;
	const char *rule;
	const char *grant;
} addresses[] = {
	{"", "name.invalid:443", false, "network: off", "hosts=name.invalid:443"},
	{"", "localhost:8080", false, "loopback: private", "hosts=localhost:8080"},
	{"", "[::1]:8080", false, "loopback: private", "hosts=[::1]:8080"},
	{"loopback: none", "::1", false, "loopback: none", "network=on"},
	{"network: on", "name.invalid", true, "network: on", NULL},
};

START_TEST(an_address_is_judged)
{
	const sbx_verdict *verdict = ask(owned_manager(owned_policy(addresses[_i].policy)),
					 SBX_OP_NETWORK, addresses[_i].target);

	ck_assert_int_eq(sbx_verdict_allowed(verdict), addresses[_i].allowed);
	assert_contains(sbx_verdict_rule(verdict), addresses[_i].rule);
	ck_assert_pstr_eq(sbx_verdict_grant(verdict), addresses[_i].grant);
	ck_assert_int_eq(!sbx_verdict_advice(verdict),
			 strstr(addresses[_i].target, ".invalid") != NULL);
}

START_TEST(a_bad_question_is_an_error)
{
	sbx_manager *manager = owned_manager(owned_policy(""));
	sbx_verdict *verdict = NULL;

	make_link("loop", "loop");
	FAILS(sbx_check(manager, SBX_OP_READ, "", &verdict, &err), SBX_EINVAL, "empty");
	FAILS(sbx_check(manager, SBX_OP_READ, NULL, &verdict, &err), SBX_EINVAL, "target");
	FAILS(sbx_check(manager, SBX_OP_SYSCALL, "bpf", &verdict, &err), SBX_EINVAL, "operation");
	FAILS(sbx_check(manager, SBX_OP_READ, "loop", &verdict, &err), SBX_EINVAL, "loop");
	FAILS(sbx_check(manager, SBX_OP_READ, format("%09000d", 0), &verdict, &err), SBX_EINVAL,
	      "too long");
	FAILS(sbx_check(manager, SBX_OP_EXEC, "sbx-missing", &verdict, &err), SBX_EINVAL,
	      "not found");
	ck_assert_ptr_null(verdict);
}

static struct ran check_command(const char *words)
{
	return run_command(
		UNCONFINED, "",
		ARGV("/bin/sh", "-c", format("\"$0\" check %s", words), built("bin/sbx")));
}

static const struct {
	const char *words;
	int status;
	const char *printed;
} commands[] = {
	{"write a/b", 0, "allowed: write "},
	{"write out/new", 1, "to allow it: --set write="},
	{"--write ../outside write dangling", 0, "rule: write: "},
	{"--set deny=sub read ../outside/in/file", 1, "rule: deny: "},
	{"--policy policy.yaml write sub/file", 1, "policy.yaml: line 1: protect: sub"},
	{"--policy policy.yaml write policy.yaml", 1, "always protected"},
	{"exec sh", 0, "allowed: exec /"},
	{"connect name.invalid:443", 1, "rule: network: off"},
	{"connect out/file", 1, "rule: unix_sockets"},
	{"connect @name", 1, "abstract"},
	{"delete sub/file", 125, "expected read, write, exec or connect"},
	{"write", 125, "expected an operation and a target"},
};

START_TEST(the_command_answers_by_its_status)
{
	make_tree();
	write_file("policy.yaml", "protect: [sub]\n");

	struct ran ran = check_command(commands[_i].words);

	ck_assert_int_eq(ran.status, commands[_i].status);
	assert_contains(ran.status > 1 ? ran.err : ran.out, commands[_i].printed);
}

START_TEST(the_command_answers_in_json)
{
	struct ran ran = check_command("--json write ../outside/new");
	const json_t *answer = parse_object(ran.out);

	ck_assert_int_eq(ran.status, 1);
	ck_assert_str_eq(member_json(answer, "allowed"), "false");
	ck_assert_str_eq(member_text(answer, "op"), "write");
	ck_assert_str_eq(member_text(answer, "target"), scratch("outside/new"));
	ck_assert_str_eq(member_text(answer, "grant"), format("write=%s/", scratch("outside")));
	assert_contains(member_text(answer, "rule"), "write");
}

TEST_MAIN(EACH(a_path_is_resolved_and_judged, paths), EACH(an_address_is_judged, addresses),
	  ONCE(a_bad_question_is_an_error), EACH(the_command_answers_by_its_status, commands),
	  ONCE(the_command_answers_in_json))
