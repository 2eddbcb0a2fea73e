/* SPDX-License-Identifier: MIT */
/* libsbx inside libsbx. The control for an inner rule is the same command in the outer run alone.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/denials.h"
#include "support/expect.h"
#include "support/home.h"
#include "support/live.h"
#include "support/server.h"

/* In the outer run's shell, $sbx and $probe are those programs, and $0 is the argument. */
static struct ran in_outer(const char *policy, const char *script, const char *argument)
{
	return run_command(VIA_RUN, policy,
			   ARGV("/bin/sh", "-c",
				format("export sbx='%s' probe='%s'; %s", built("bin/sbx"),
				       probe_argv(ARGV("read"))[0], script),
				argument));
}

static struct ran in_inner(const char *policy, const char *options, const char *script)
{
	return in_outer(policy, format("$sbx run %s -- sh -c \"$0\"", options), script);
}

static void set_up(void)
{
	set_home("home");
	/* LeakSanitizer attaches as a debugger, which an inner run refuses. */
	setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
	write_file("file", "old\n");
	write_file("sub/file", "old\n");
	MUST(chmod("file", 0644) == 0);
}

static const char *const depths[] = {"", "-- $sbx run"};

START_TEST(each_depth_has_a_writable_cache)
{
	set_up();

	const struct ran ran = in_inner("", depths[_i], "mkdir \"$XDG_CACHE_HOME/tool\"");

	assert_succeeded(ran);
	ck_assert_str_eq(ran.err, "");
}
END_TEST

START_TEST(make_runs_with_empty_policies)
{
	set_up();
	write_file("main.c",
		   "#include <stdio.h>\nint main(void) { return puts(\"built\") < 0; }\n");
	write_file("Makefile",
		   "all: main\n\t@./main\n\t@touch main; tar cf x.tar sub; tar xf x.tar\n");

	const struct ran ran = in_inner("", depths[_i], "make -s");

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "built\n");
	ck_assert_str_eq(ran.err, "");
	ck_assert_str_eq(serious_denials(ran.result), "");
}
END_TEST

START_TEST(several_run_at_once)
{
	set_up();

	const struct ran ran = in_outer("",
					"for i in 1 2 3 4 5 6; do mkdir w$i; "
					"$sbx run --workspace w$i -- sh -c 'echo $0 >own; echo $0 "
					">../file' $i & done; wait",
					"");

	assert_succeeded(ran);
	for (int i = 1; i <= 6; i++)
		ck_assert_str_eq(read_file(format("w%d/own", i)), format("%d\n", i));
	ck_assert_str_eq(read_file("file"), "old\n");
}
END_TEST

START_TEST(tmp_works_where_tmpdir_was_unset)
{
	set_up();

	const struct ran ran = in_outer("",
					format("unset TMPDIR; $sbx run %s -- sh -c \"$0\"",
					       _i ? "-- env -u TMPDIR $sbx run" : ""),
					"rm $(mktemp) $(mktemp -p /tmp)");

	assert_succeeded(ran);
	ck_assert_str_eq(serious_denials(ran.result), "");
}
END_TEST

START_TEST(its_caches_are_its_own_and_last)
{
	static const char script[] =
		"use='ls $XDG_CACHE_HOME | grep -x kept; echo >$XDG_CACHE_HOME/kept && echo "
		"wrote'; "
		"for i in 1 2; do $sbx run --workspace sub -- sh -c \"$use\"; done; sh -c \"$use\"";

	set_up();

	const struct ran ran = in_outer("", script, "");

	ck_assert_str_eq(ran.out, "wrote\nkept\nwrote\nwrote\n");
	ck_assert_str_eq(ran.err, "");
	ck_assert_str_eq(serious_denials(ran.result), "");
}
END_TEST

#define NARROW "--workspace sub"

/* Each script changes what STATE prints. */
#define STATE "cat file; stat -c '%a %Y %h' file; find . ! -name index | sort; cat .git/config"
static const struct change {
	const char *options, *script;
} changes[] = {
	{NARROW, "echo new >$W/file"},
	{NARROW, "echo new >$W/new"},
	{NARROW, "rm $W/file"},
	{NARROW, "mv $W/file $W/sub/moved"},
	{NARROW, "chmod 600 $W/file"},
	{NARROW, "$probe fchmod 600 $W/file"},
	{NARROW, "$probe fchmod-renumbered $W/file"},
	{NARROW, "$probe fchmod-untraced $W/file"},
	{NARROW, "$probe futimens $W/file"},
	{NARROW, "ulimit -w 5; prlimit --locks=5 setsid sh -c 'echo new >$W/file'"},
	{NARROW " -- $sbx run --write $W", "echo new >$W/file"},
	{"-- $sbx run " NARROW, "echo new >$W/file"},
	{"--mode read-only", "echo new >file"},
	{"--protect file", "echo new >file"},
	{"--deny file", "cp file copy"},
	{"--deny '*.new'", "echo new >a.new"},
};

START_TEST(the_inner_policy_holds)
{
	const struct change *change = &changes[_i];
	const char *script =
		format("W='%s'; export W; echo ran; %s", scratch("ws"), change->script);

	set_up();
	assert_succeeded(run_command(UNCONFINED, "", SHELL("touch -t 200101010000 file")));

	const char *before = run_command(UNCONFINED, "", SHELL(STATE)).out;

	assert_contains(in_outer("",
				 format("W='%s'; $sbx run %s -- sh -c \"$0\"", scratch("ws"),
					change->options),
				 format("probe='%s'; %s", probe_argv(ARGV("read"))[0], script))
				.out,
			"ran\n");
	ck_assert_str_eq(run_command(UNCONFINED, "", SHELL(STATE)).out, before);
	in_outer("", script, "");
	ck_assert_str_ne(run_command(UNCONFINED, "", SHELL(STATE)).out, before);
}
END_TEST

/* The outer run lifts each, so only the inner one can be what holds it. */
static const struct builtin {
	const char *outer, *script, *made;
} builtins[] = {
	{"expose: ':secrets'", "grep " TOKEN " $HOME/.ssh/id_rsa && echo >got", "got"},
	{"write: ':autorun'", "echo x >.mcp.json", ".mcp.json"},
	{"git: write", "echo x >.git/hooks/pre-commit", ".git/hooks/pre-commit"},
	{"tmp: shared", "echo x >$T/theirs/new", "../tmp/theirs/new"},
};

START_TEST(the_inner_builtin_rules_hold)
{
	const struct builtin *rule = &builtins[_i];
	const char *script = format("T='%s'; echo ran; %s", scratch("tmp"), rule->script);

	set_up();
	make_repository(".");
	write_file("../home/.ssh/id_rsa", TOKEN "\n");
	make_dir("../tmp/theirs");
	MUST(setenv("TMPDIR", scratch("tmp"), 1) == 0);
	assert_contains(in_inner(rule->outer, "", script).out, "ran\n");
	ck_assert(!exists(rule->made));
	assert_succeeded(in_outer(rule->outer, script, ""));
	ck_assert(exists(rule->made));
}
END_TEST

START_TEST(the_inner_run_gains_nothing)
{
	const char *options = "--write ../outside --set git=write";
	const char *script = "echo new >../outside/new; cat file; echo new >sub/file; echo ran";

	set_up();
	ck_assert_str_eq(in_inner("{deny: file, protect: sub}", options, script).out, "ran\n");
	ck_assert(!exists("../outside/new"));
	ck_assert_str_eq(read_file("sub/file"), "old\n");
	ck_assert_str_eq(in_inner("write: ../outside", options, script).out, "old\nran\n");
	ck_assert(exists("../outside/new"));
}
END_TEST

START_TEST(the_network_is_off_inside_one_that_has_it)
{
	const struct server server = loopback_server(AF_INET, SOCK_STREAM);
	const char *script = format("'%s' connect %s", probe_argv(ARGV("read"))[0], server.address);

	set_up();
	ck_assert_int_ne(probe_errno(in_inner("network: on", "", script)), 0);
	ck_assert(!readable_within(server.fd, 20));
	ck_assert_int_eq(probe_errno(in_inner("network: on", "--network on", script)), 0);
	ck_assert(readable_within(server.fd, 1000));
}
END_TEST

START_TEST(a_socket_of_the_outer_run_is_closed)
{
	const struct server server = unix_server(scratch("outside/socket"), SOCK_STREAM);
	const char *outer = format("unix_sockets: '%s'", server.address);
	const char *script = format("'%s' connect %s", probe_argv(ARGV("read"))[0], server.address);

	set_up();
	ck_assert_int_eq(probe_errno(in_inner(outer, "", script)), EACCES);
	ck_assert(!readable_within(server.fd, 20));
	ck_assert_int_eq(probe_errno(in_outer(outer, script, "")), 0);
}
END_TEST

static const char *const own_things[] = {"own-tcp unbound 4",
					 "own-pty",
					 "own-sysv 0 $((0x5b000000 + $$))",
					 "under-signals",
					 "storm files",
					 "storm unix",
					 "storm tcp",
					 "storm exec",
					 "signal-child group",
					 "signal-child kill",
					 "openat2-race-flags .mcp.json"};

START_TEST(ordinary_calls_work)
{
	const char *script = format("'%s' %s", probe_argv(ARGV("read"))[0], own_things[_i]);

	set_up();
	ck_assert_int_eq(probe_errno(in_inner("", "", script)), 0);
}
END_TEST

/* With a `deny` the outer broker opens files to read, and with its own rights. */
START_TEST(siblings_and_its_helper_are_out_of_reach)
{
	static const char script[] =
		"sleep 45 & sibling=$!; "
		"reach='for p in $1 $PPID; do head -c1 /proc/$p/environ >/dev/null && echo read; "
		"kill -CONT $p && echo signalled; done; echo ran'; "
		"$sbx run -- sh -c \"$reach\" - $sibling; echo control; "
		"head -c1 /proc/$sibling/environ >/dev/null && kill $sibling && echo reached";

	set_up();
	ck_assert_str_eq(in_outer(_i ? "deny: file" : "", script, "").out,
			 "ran\ncontrol\nreached\n");
}
END_TEST

START_TEST(a_sibling_keeps_its_rights)
{
	set_up();
	assert_succeeded(in_outer("",
				  "mkfifo sub/go; $sbx run " NARROW " -- cat go & "
				  "exec 3>sub/go; echo new >file; exec 3>&-; wait $!",
				  ""));
	ck_assert_str_eq(read_file("file"), "new\n");
}
END_TEST

START_TEST(the_inner_run_reports_its_denials)
{
	set_up();

	const struct ran ran = in_inner("", "--json " NARROW, "echo new >../file");
	const json_t *denials = member(parse_object(ran.out), "denials");

	ck_assert_uint_eq(json_array_size(denials), 1);
	ck_assert_str_eq(member_text(json_array_get(denials, 0), "target"), scratch("ws/file"));
	ck_assert_str_eq(serious_denials(ran.result), "");
}
END_TEST

/* The pipe ends only once every process of the inner run has. */
static const struct ending {
	const char *script, *status;
} endings[] = {
	{"$sbx run --timeout 1s -- sh -c 'setsid sleep 45 & sleep 45'", "124\n"},
	{"$sbx run -- sh -c 'setsid sleep 45 &'", "0\n"},
	{"$sbx run -- sh -c 'sleep 45 & echo >go; sleep 45' & cat go; kill $!; wait $!", "\n143\n"},
	{"$sbx run -- sh -c 'sleep 45 & echo >go; sleep 45' & cat go; kill -9 $!; wait $!",
	 "\n137\n"},
};

START_TEST(the_inner_run_ends_whole)
{
	set_up();
	ck_assert_str_eq(in_outer("limits: {timeout: 20s}",
				  format("mkfifo go; { %s; echo $?; } | cat && echo ended",
					 endings[_i].script),
				  "")
				 .out,
			 format("%sended\n", endings[_i].status));
}
END_TEST

/* The requests are those of nested.h, with arguments that no helper would send. */
START_TEST(bad_requests_are_refused)
{
	const char *program = compile_main(
		"ask", "-O0",
		format("extern long syscall(long, ...); long wrong = 0;"
		       "for (long op = 0; op < 8; op++)"
		       "  wrong |= syscall(%d, 0x73627800 + op, %ldL, -1L, -1L, -1L) != -1;"
		       "return wrong || syscall(4096 + %d) != -1;",
		       SYS_seccomp, (long)SECCOMP_FILTER_FLAG_NEW_LISTENER, SYS_getpid));

	set_up();
	assert_succeeded(in_outer("", format("%1$s && $sbx run -- true && %1$s", program), ""));
}
END_TEST

/* An abstract name is only taken for the sockets of its own network namespace. */
START_TEST(the_descriptor_for_calls_does_not_lead_to_the_hosts_network)
{
	set_up();
	if (!namespaces_in_use())
		skip("without namespaces every socket is in the host's network");

	const struct server server = unix_server(format("@%s", scratch("name")), SOCK_SEQPACKET);
	const char *own =
		format("'%s' nested-bind own %s", probe_argv(ARGV("read"))[0], server.address);

	ck_assert_int_eq(probe_errno(run_command(UNCONFINED, "", SHELL(own))), EADDRINUSE);
	ck_assert_int_eq(probe_errno(in_outer("", own, "")), 0);
	ck_assert_int_eq(probe_errno(in_outer("", "$probe nested-bind given $0", server.address)),
			 ENOTSOCK);
}
END_TEST

START_TEST(an_inner_command_leaves_room_for_a_sibling)
{
	set_up();

	const struct ran ran = in_outer("",
					"mkfifo go; $sbx run -- $probe nested-open-all <go | "
					"{ exec 3>go; head -n1; $sbx run -- echo ran; }",
					"");

	ck_assert_msg(strcmp(ran.out, "opened\nran\n") == 0, "%s%s", ran.out, ran.err);
}
END_TEST

START_TEST(every_call_arrives_while_others_block)
{
	set_up();
	ck_assert_str_eq(in_outer("", "$probe nested-hear-all", "").out,
			 "0 calls were not heard\nerrno=0\n");
}
END_TEST

/* The supervisor grants a secret's neighbours one by one, while the command is being started. */
START_TEST(the_command_waits_for_its_rules_where_ptrace_is_forbidden)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	set_up();
	write_file("../home/.ssh/id_rsa", TOKEN "\n");
	for (int i = 0; i < 3000; i++)
		write_file(format("../home/%d", i), "x");
	for (int forbidden = 0; forbidden < 2; forbidden++) {
		MUST(!forbidden || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
				    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
					  &(struct sock_fprog){4, steps}) == 0));
		for (int i = 0; i < 3; i++)
			assert_succeeded(run_command(VIA_RUN, "", SHELL("cat $HOME/[0-9]*")));
	}
	/* LeakSanitizer would need ptrace() in its exit handler. */
	_exit(0);
}
END_TEST

START_TEST(an_outer_run_that_cannot_relay_is_refused)
{
	set_up();
	if (!namespaces_in_use())
		skip("with no Landlock, there is no sandbox without namespaces");

	sbx_policy *policy = make_policy("");

	OK(sbx_policy_set(policy, "linux.landlock_abi", "0", &err));

	const struct ran ran =
		run_under(VIA_RUN, policy, ARGV(built("bin/sbx"), "run", "--", "touch", "ran"));

	sbx_policy_free(policy);
	ck_assert_int_eq(ran.status, 125);
	assert_contains(ran.err, "external-sandbox");
	ck_assert(!exists("ran"));
}
END_TEST

TEST_MAIN(EACH(make_runs_with_empty_policies, depths),
	  EACH(each_depth_has_a_writable_cache, depths), ONCE(several_run_at_once),
	  ONCE(its_caches_are_its_own_and_last), TIMES(tmp_works_where_tmpdir_was_unset, 2),
	  EACH(the_inner_policy_holds, changes), EACH(the_inner_builtin_rules_hold, builtins),
	  ONCE(the_inner_run_gains_nothing), ONCE(the_network_is_off_inside_one_that_has_it),
	  ONCE(a_socket_of_the_outer_run_is_closed), EACH(ordinary_calls_work, own_things),
	  TIMES(siblings_and_its_helper_are_out_of_reach, 2), ONCE(a_sibling_keeps_its_rights),
	  ONCE(the_inner_run_reports_its_denials), EACH(the_inner_run_ends_whole, endings),
	  ONCE(bad_requests_are_refused),
	  ONCE(the_descriptor_for_calls_does_not_lead_to_the_hosts_network),
	  ONCE(an_inner_command_leaves_room_for_a_sibling),
	  ONCE(every_call_arrives_while_others_block),
	  ONCE(the_command_waits_for_its_rules_where_ptrace_is_forbidden),
	  ONCE(an_outer_run_that_cannot_relay_is_refused))
