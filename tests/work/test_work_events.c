/* SPDX-License-Identifier: MIT */
/* Events reach a host that asks for them at once, and leave any other host alone. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/network.h"
#include "support/resident.h"

/* Tries to make the file that each line of input names, and then answers. */
#define OBEY "while read -r name; do true 2>&- >\"../outside/$name\"; echo done; done"

enum {
	FLOOD = 12000, /* more than the helper keeps */
	BURST = 1000   /* more than a result lists */
};

static sbx_process *start(const char *script, bool resident)
{
	sbx_spec *spec = owned_spec(SHELL(script));
	sbx_process *process;

	run_observed("", ARGV("true"));
	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_PIPE, &err));
	if (!resident)
		return owned_spawn("", spec);
	OK(sbx_spawn(owned_transform(warm_resident(""), spec), &process, &err));
	return defer((void (*)(void *))sbx_process_free, process);
}

static void provoke(sbx_process *process, const char *name)
{
	send_text(sbx_process_stream_fd(process, SBX_STDIN), format("%s\n", name));
	read_through(sbx_process_stream_fd(process, SBX_STDOUT), "done\n");
}

/* NULL after the last. The caller frees it. */
static sbx_event *await_event(sbx_process *process)
{
	sbx_event *event;
	int rc;

	while ((rc = sbx_process_next_event(process, &event, NULL)) == SBX_EAGAIN)
		ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	ck_assert_int_eq(rc, 0);
	return event;
}

static const sbx_event *expect_denial(sbx_process *process, const char *name)
{
	sbx_event *event = defer((void (*)(void *))sbx_event_free, await_event(process));

	ck_assert_ptr_nonnull(event);
	ck_assert_int_eq(sbx_event_type(event), SBX_EVENT_DENIAL);
	ck_assert_str_eq(sbx_denial_target(sbx_event_denial(event)),
			 scratch(format("outside/%s", name)));
	ck_assert_str_eq(sbx_event_grant(event), format("write=%s", scratch("outside/")));
	return event;
}

static const sbx_result *finish(sbx_process *process)
{
	sbx_process_close_stream(process, SBX_STDIN);
	return owned_wait(process);
}

START_TEST(a_denial_arrives_at_once_and_only_once)
{
	sbx_process *process = start(OBEY, _i);
	const sbx_verdict *verdict =
		ask(owned_manager(owned_policy("")), SBX_OP_WRITE, "../outside/a");
	sbx_event *none;
	char *text;

	provoke(process, "early");
	expect_denial(process, "early");
	FAILS(sbx_process_next_event(process, &none, &err), SBX_EAGAIN, "no event");
	provoke(process, "early");
	provoke(process, "a");
	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));

	OK(sbx_event_json(expect_denial(process, "a"), &text, &err));
	const json_t *json = parse_object(defer(free, text));
	ck_assert_str_eq(member_text(json, "type"), "denial");
	ck_assert_str_eq(member_text(json, "op"), "write");
	ck_assert_str_eq(member_text(json, "rule"), sbx_verdict_rule(verdict));

	sbx_process_close_stream(process, SBX_STDIN);
	ck_assert_ptr_null(await_event(process));
	const sbx_denial *first = sbx_result_denial(owned_wait(process), 0);
	ck_assert_int_eq(sbx_denial_count(first), 2);
	ck_assert_str_eq(sbx_denial_rule(first), sbx_verdict_rule(verdict));
}
END_TEST

START_TEST(a_host_that_never_asks_is_woken_only_by_the_end)
{
	sbx_process *process = start(OBEY, _i);
	sbx_result *result;

	provoke(process, "a");
	provoke(process, "b");
	ck_assert(!readable_within(sbx_process_fd(process), 0));
	sbx_process_close_stream(process, SBX_STDIN);
	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	OK(sbx_process_wait(process, 0, &result, &err));
	sbx_result_free(result);
	expect_denial(process, "a");
	expect_denial(process, "b");
	ck_assert_ptr_null(await_event(process));
}
END_TEST

START_TEST(a_wait_does_not_hide_an_event)
{
	sbx_process *process = start(OBEY, false);
	sbx_result *result;
	sbx_event *none;

	FAILS(sbx_process_next_event(process, &none, &err), SBX_EAGAIN, "no event");
	provoke(process, "a");
	for (int i = 0; i < 3; i++) {
		ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
		FAILS(sbx_process_wait(process, 0, &result, &err), SBX_EAGAIN, "still running");
	}
	ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	expect_denial(process, "a");
	provoke(process, "b");
	provoke(process, "c");
	assert_exited(finish(process), 0);
	expect_denial(process, "b");
	expect_denial(process, "c");
	ck_assert_ptr_null(await_event(process));
}
END_TEST

/* Init ends a run whose supervisor is slow to read the control socket, so none may go there. */
START_TEST(asking_does_not_use_the_control_socket)
{
	sbx_process *process = start(OBEY, _i);
	sbx_event *none;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)sbx_process_fd(process), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}) ==
		     0);
	FAILS(sbx_process_cancel(process, &err), SBX_ESYSTEM, "cannot reach");
	FAILS(sbx_process_next_event(process, &none, &err), SBX_EAGAIN, "no event");
	provoke(process, "a");
	expect_denial(process, "a");
	assert_exited(finish(process), 0);
}
END_TEST

static sbx_process *flood_a_host_that_has_asked(int count)
{
	sbx_process *process = start(format("read x; i=0; while [ $((i += 1)) -le %d ]; do "
					    "true 2>&- >../outside/$i; done; echo done; read x",
					    count),
				     false);
	sbx_event *none;

	FAILS(sbx_process_next_event(process, &none, &err), SBX_EAGAIN, "no event");
	provoke(process, "");
	return process;
}

START_TEST(a_slow_host_gets_every_denial_of_a_burst)
{
	sbx_process *process = flood_a_host_that_has_asked(BURST);

	for (int i = 1; i <= BURST; i++)
		expect_denial(process, format("%d", i));
}
END_TEST

START_TEST(a_flood_is_bounded_and_holds_up_nothing)
{
	sbx_process *process = flood_a_host_that_has_asked(FLOOD);
	int count = 0, last = 0;

	assert_contains(as_lines(sbx_result_warnings(finish(process))), "not listed");
	for (sbx_event *event; (event = await_event(process)); count++) {
		const char *target = sbx_denial_target(sbx_event_denial(event));
		const int number = (int)strtol(strrchr(target, '/') + 1, NULL, 10);

		ck_assert(number > last && sbx_event_grant(event));
		last = number;
		sbx_event_free(event);
	}
	ck_assert(count > BURST && count < FLOOD);
	ck_assert_int_eq(last, FLOOD);
}
END_TEST

START_TEST(inferred_denials_arrive_at_the_end)
{
	sbx_spec *spec = owned_spec(ARGV("touch", "../outside/a"));

	OK(sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_CAPTURE, &err));
	sbx_process *process = owned_spawn("denials: infer", spec);

	expect_denial(process, "a");
	ck_assert_ptr_null(await_event(process));
	ck_assert(!sbx_result_denials_observed(owned_wait(process)));
}
END_TEST

START_TEST(a_server_is_told_of_in_its_turn)
{
	static const char *const expected[][3] = {
		{"", "null", "\"ports=3000\""},
		{"ports: ['8080:3000']", "8080", "null"},
	};
	const char *serve = compile_main(
		"serve", "-include netinet/in.h",
		"struct sockaddr_in at = {AF_INET, htons(3000), {htonl(INADDR_LOOPBACK)}};"
		"int fd = socket(AF_INET, SOCK_STREAM, 0);"
		"creat(\"../outside/a\", 0644);"
		"if (bind(fd, (void *)&at, sizeof(at)) || listen(fd, 1)) return 1;"
		"creat(\"../outside/b\", 0644);"
		"return getchar() != EOF;");
	sbx_spec *spec = owned_spec(ARGV(serve));
	char *text;

	run_observed("", ARGV("true"));
	enter_private_network();
	OK(sbx_spec_set_stream(spec, SBX_STDIN, SBX_STREAM_PIPE, &err));
	sbx_process *process = owned_spawn(expected[_i][0], spec);

	expect_denial(process, "a");
	const sbx_event *event = defer((void (*)(void *))sbx_event_free, await_event(process));
	ck_assert(sbx_event_type(event) == SBX_EVENT_LISTEN && !sbx_event_denial(event));
	ck_assert(sbx_event_port(event) == 3000 && sbx_event_host_port(event) == (_i ? 8080 : 0));
	OK(sbx_event_json(event, &text, &err));
	const json_t *json = parse_object(defer(free, text));
	ck_assert_str_eq(member_text(json, "type"), "listen");
	ck_assert_str_eq(member_json(json, "port"), "3000");
	ck_assert_str_eq(member_json(json, "host_port"), expected[_i][1]);
	ck_assert_str_eq(member_json(json, "grant"), expected[_i][2]);
	expect_denial(process, "b");
	assert_exited(finish(process), 0);
}
END_TEST

/* The arguments are shell text. */
static const char *sbx_run_line(const char *arguments)
{
	const char *settings = getenv("SBX_TEST_SET");

	run_observed("", ARGV("true"));
	return format("set -f; '%s' run $(for s in %s; do echo --set $s; done) %s",
		      built("bin/sbx"), settings ? settings : "", arguments);
}

static struct ran sbx_run_with(const char *arguments)
{
	return run_command(UNCONFINED, "", SHELL(sbx_run_line(arguments)));
}

START_TEST(sbx_writes_each_line_as_it_happens)
{
	write_file("events", "stale\n");
	assert_succeeded(
		sbx_run_with("--timeout 20s --events events sh -c "
			     "'touch ../outside/a; until [ -s events ]; do sleep 0.02; done'"));
	ck_assert_str_eq(member_text(parse_object(read_file("events")), "target"),
			 scratch("outside/a"));
	ck_assert_str_eq(
		member_text(parse_object(sbx_run_with("--events /dev/fd/3 touch ../outside/b "
						      "3>&1 >/dev/null | cat")
						 .out),
			    "target"),
		scratch("outside/b"));
}
END_TEST

static const char *const forgeries[] = {
	"echo forged >>log/events",
	"rm log/events; echo forged >log/events",
	"echo forged >new; mv new log/events",
	"ln log/events other && echo forged >>other",
	"mv log old; mkdir log; echo forged >log/events",
};

START_TEST(the_command_cannot_forge_a_line)
{
	make_dir("log");
	sbx_run_with(format("--events log/events sh -c '%s; touch ../outside/a'", forgeries[_i]));
	assert_contains(read_file("log/events"), scratch("outside/a"));
	assert_lacks(read_file("log/events"), "forged");
	sbx_run_with(format("sh -c '%s'", forgeries[_i]));
	assert_contains(read_file("log/events"), "forged");
}
END_TEST

static const struct {
	const char *arguments, *cause;
} unsafe[] = {
	{"--events link", "planted"},
	{"--events folder/file", "planted"},
	{"--events second", "one name"},
	{"--events /dev/fd/1", "forge"},
	{"--events /dev/fd/9", "descriptor"},
	{"--events /dev/fd/3 3>>../outside/file", "by its path"},
	{"--events events >events", "forge"},
	{"--events events --keep-fd 3 3>events", "forge"},
	{"--events events --backend none", "cannot be protected"},
	{"--events events --backend ulimit --set waive=write --set waive=protect",
	 "cannot be protected"},
};

START_TEST(a_place_that_the_command_could_steer_is_refused)
{
	write_file("../outside/file", "kept");
	write_file("first", "kept");
	make_link("../outside/file", "link");
	make_link("../outside", "folder");
	MUST(link("first", "second") == 0);

	const struct ran ran = sbx_run_with(format("%s touch ran", unsafe[_i].arguments));

	ck_assert_int_eq(ran.status, 125);
	assert_contains(ran.err, unsafe[_i].cause);
	ck_assert(!exists("ran"));
	ck_assert_str_eq(read_file("../outside/file"), "kept");
	ck_assert_str_eq(read_file("first"), "kept");
}
END_TEST

TEST_MAIN(TIMES(a_denial_arrives_at_once_and_only_once, 2),
	  TIMES(a_host_that_never_asks_is_woken_only_by_the_end, 2),
	  TIMES(asking_does_not_use_the_control_socket, 2), ONCE(a_wait_does_not_hide_an_event),
	  ONCE(a_slow_host_gets_every_denial_of_a_burst),
	  ONCE(a_flood_is_bounded_and_holds_up_nothing), ONCE(inferred_denials_arrive_at_the_end),
	  TIMES(a_server_is_told_of_in_its_turn, 2), ONCE(sbx_writes_each_line_as_it_happens),
	  EACH(the_command_cannot_forge_a_line, forgeries),
	  EACH(a_place_that_the_command_could_steer_is_refused, unsafe))
