/* SPDX-License-Identifier: MIT */
/* The sbx command: exit codes, options, JSON and errors. */
#include <signal.h>
#include <sys/wait.h>

#include "support/live.h"
#include "support/owned.h"

/* Skips the test where the default back end is not to be had. */
static const char *sbx_path(void)
{
	owned_env("", owned_spec(ARGV("true")));
	return built("bin/sbx");
}

/* The arguments are shell text. */
static struct ran sbx(const char *arguments)
{
	return run_command(UNCONFINED, "",
			   ARGV("/bin/sh", "-c", format("exec \"$0\" %s", arguments), sbx_path()));
}

static const struct {
	const char *arguments;
	int status;
	const char *outcome, *complaint;
} endings[] = {
	{"-- true", 0, "exited", NULL},
	{"-- sh -c 'exit 42'", 42, "exited", NULL},
	{"-- sh -c 'kill -TERM $$'", 128 + SIGTERM, "signaled", NULL},
	{"-- sh -c 'kill -KILL $$'", 128 + SIGKILL, "signaled", NULL},
	{"--timeout 100ms -- " LINGER, 124, "timeout", ""},
	{"-- ./plain", 126, "not_executable", "./plain"},
	{"-- sbx-no-such-program", 127, "not_found", "sbx-no-such-program"},
};

START_TEST(the_exit_code_is_the_commands)
{
	write_file("plain", "");
	for (int backend = 0; backend < BACKENDS; backend++) {
		struct ran ran = sbx(format("run --backend %s %s", sbx_backend_name(backend),
					    endings[_i].arguments));

		ck_assert_int_eq(ran.status, endings[_i].status);
		ck_assert_str_eq(ran.out, "");
		if (endings[_i].complaint)
			assert_contains(ran.err, endings[_i].complaint);
	}
}
END_TEST

START_TEST(json_keeps_the_exit_code)
{
	write_file("plain", "");

	struct ran ran = sbx(format("run --json %s", endings[_i].arguments));

	ck_assert_int_eq(ran.status, endings[_i].status);
	ck_assert_str_eq(member_text(parse_object(ran.out), "outcome"), endings[_i].outcome);
}
END_TEST

START_TEST(sigint_from_elsewhere_is_an_exit_code)
{
	pid_t pid = start_session(ARGV(sbx_path(), "run", "--", "sh", "-c", "kill -INT $$"), NULL);

	ck_assert_int_eq(raw_status(pid), W_EXITCODE(128 + SIGINT, 0));
}
END_TEST

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

START_TEST(a_signal_to_sbx_reaches_the_command)
{
	const char *script = format("trap 'exit 7' %d; : >ready; " AWAIT_GO, forwarded[_i]);
	pid_t pid = start_session(ARGV(sbx_path(), "run", "--", "sh", "-c", script), NULL);

	await_path("ready");
	MUST(kill(pid, forwarded[_i]) == 0);
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(7, 0));
}
END_TEST

START_TEST(streams_and_arguments_pass_through)
{
	write_file("in", "in\n");

	struct ran ran = sbx(
		"run -- sh -c 'cat; printf \"[%s]\" \"$@\"; echo err >&2' - --json '' -- '*' <in");

	ck_assert_str_eq(ran.out, "in\n[--json][][--][*]");
	ck_assert_str_eq(ran.err, "err\n");
	ck_assert_str_eq(sbx("run echo --json").out, "--json\n");
	ck_assert_uint_eq(strlen(sbx("run -- printf %02000000d 0").out), 2000000);
}
END_TEST

static const struct {
	const char *options, *script;
} effects[] = {
	{"--write ../outside", "touch ../outside/x"},
	{"--write=../outside", "touch ../outside/x"},
	{"--set write=../outside --set write=../second/", "touch ../outside/x ../second/x"},
	{"--deny file", "! cat file"},
	{"--backend ULIMIT", "[ $SANDBOX = ulimit ]"},
	{"--network on", "[ -z \"$SANDBOX_NETWORK_DISABLED\" ]"},
	{"--backend ulimit --preset low", "[ $(ulimit -d) = 262144 ]"},
	{"--cwd sub", "[ -e ../file ]"},
	{"--set env.set=A=b=c", "[ \"$A\" = b=c ]"},
	{"--policy policy.yaml", "[ $SANDBOX_MODE = read-only ]"},
	{"--set env.set=A=flag --policy policy.yaml", "[ \"$A\" = flag ]"},
	{"--policy policy.yaml --set env.set=A=flag", "[ \"$A\" = flag ]"},
};

START_TEST(each_option_has_its_effect)
{
	write_file("file", "");
	write_file("policy.yaml", "sandbox: {mode: read-only, env: {set: {A: file}}}");
	make_dir("sub");
	ck_assert_int_eq(sbx(format("run -- sh -c '%s'", effects[_i].script)).status, 1);
	assert_succeeded(
		sbx(format("run %s -- sh -c '%s'", effects[_i].options, effects[_i].script)));
}
END_TEST

START_TEST(a_risk_may_be_stated)
{
	assert_succeeded(sbx("run --risk High -- true"));
}
END_TEST

START_TEST(warnings_go_to_standard_error)
{
	struct ran ran = sbx("run --write ../absent/file -- echo out");

	ck_assert_str_eq(ran.out, "out\n");
	assert_contains(ran.err, "absent");
}
END_TEST

START_TEST(json_captures_the_output)
{
	write_file("in", "in\n");

	struct ran ran = sbx("run --json -- sh -c 'cat; printf \"\\377\" >&2' <in");
	const json_t *json = parse_object(ran.out);

	ck_assert_str_eq(ran.err, "");
	ck_assert_str_eq(member_text(json, "stdout"), "in\n");
	ck_assert_str_eq(member_text(json, "stderr_base64"), "/w==");
	ck_assert_str_eq(
		member_json(parse_object(sbx("run --json -- touch ../outside/x").out), "denied"),
		"true");
}
END_TEST

START_TEST(a_dry_run_prints_the_exec_env_and_runs_nothing)
{
	struct ran ran = sbx("run --dry-run -- touch ran");
	const json_t *json = parse_object(ran.out);

	assert_succeeded(ran);
	ck_assert(!exists("ran"));
	ck_assert_str_eq(member_text(json, "backend"), "seccomp");
	ck_assert_str_eq(member_text(json, "cwd"), scratch("ws"));
	ck_assert_str_eq(member_text(json, "arg0"), "sbx-linux-sandbox");
	ck_assert_str_eq(member_text(member(json, "env"), "SANDBOX"), "seccomp");
	ck_assert_pstr_eq(json_string_value(json_array_get(member(json, "argv"), 0)),
			  built("libexec/sbx-helper"));
}
END_TEST

static const struct {
	const char *options, *code, *complaint;
} refusals[] = {
	{"--set netwrok=on", "SBX_EPOLICY", "network"},
	{"--timeout soon", "SBX_EPOLICY", "limits.timeout"},
	{"--preset huge", "SBX_EPOLICY", "huge"},
	{"--set 'mode=\xff'", "SBX_EPOLICY", "mode"},
	{"--policy absent.yaml", "SBX_EPOLICY", "absent.yaml"},
	{"--policy bad.yaml", "SBX_EPOLICY", "bad.yaml: line 2"},
	{"--backend ulimit --network off", "SBX_EUNSUPPORTED", "network"},
	{"--set linux.helper=/nonexistent", "SBX_EHELPER", "/nonexistent"},
	{"--risk extreme", "SBX_EINVAL", "extreme"},
	{"--cwd absent", "SBX_EINVAL", "absent"},
	{"--set network", "SBX_EINVAL", "network"},
	{"--frobnicate", "SBX_EINVAL", "frobnicate"},
};

START_TEST(a_refusal_is_125_and_runs_nothing)
{
	write_file("bad.yaml", "network: on\nmode: sideways\n");

	struct ran plain = sbx(format("run %s -- touch ran", refusals[_i].options));
	struct ran json = sbx(format("run --json %s -- touch ran", refusals[_i].options));
	const json_t *error = member(parse_object(json.out), "error");

	ck_assert(!exists("ran"));
	ck_assert_int_eq(plain.status, 125);
	ck_assert_int_eq(json.status, 125);
	ck_assert_str_eq(plain.out, "");
	assert_contains(plain.err, refusals[_i].complaint);
	assert_contains(member_text(error, "message"), refusals[_i].complaint);
	ck_assert_str_eq(member_text(error, "code"), refusals[_i].code);
}
END_TEST

static const char *const misuses[] = {
	"",
	"frobnicate",
	"run",
	"run --",
	"run --timeout",
	"doctor --frobnicate",
	"doctor extra",
	"run --json -- true >/dev/full",
};

START_TEST(misuse_is_125_with_a_complaint)
{
	struct ran ran = sbx(misuses[_i]);

	ck_assert_int_eq(ran.status, 125);
	ck_assert_str_eq(ran.out, "");
	assert_contains(ran.err, "sbx");
}
END_TEST

START_TEST(help_and_version_go_to_standard_output)
{
	assert_succeeded(sbx("--help"));
	assert_contains(sbx("--help").out, "doctor");
	assert_contains(sbx("run --help").out, "--dry-run");
	assert_contains(sbx("--version").out, sbx_version());
}
END_TEST

#define GUARANTEES                                                                                 \
	ARGV("write", "metadata", "protect", "read", "network", "sockets", "process", "cleanup",   \
	     "mounts", "limits")

START_TEST(doctor_shows_back_ends_by_guarantees)
{
	struct ran ran = sbx("doctor");

	assert_succeeded(ran);
	for (int backend = 0; backend < BACKENDS; backend++)
		assert_contains(ran.out, sbx_backend_name(backend));
	for (const char *const *name = GUARANTEES; *name; name++)
		assert_contains(ran.out, *name);
}
END_TEST

START_TEST(doctors_json_is_the_librarys)
{
	struct ran ran = sbx("doctor --json");
	char *text = NULL;

	assert_succeeded(ran);
	OK(sbx_doctor_json(owned_manager(owned_policy("{}")), &text, &err));
	ck_assert(json_equal(parse_object(ran.out), parse_object(text)));
	sbx_string_free(text);
}
END_TEST

START_TEST(doctor_has_a_remedy_for_each_gap)
{
	const json_t *json = parse_object(sbx("doctor --json").out);
	const char *table = sbx("doctor").out, *name;
	json_t *guarantee;

	ck_assert_str_eq(member_text(json, "selected"), "seccomp");
	ck_assert_str_eq(member_text(json, "helper"), built("libexec/sbx-helper"));
	for (int i = 0; i < BACKENDS; i++) {
		const json_t *backend = json_array_get(member(json, "backends"), i);
		json_t *guarantees = member(backend, "guarantees");

		ck_assert_str_eq(member_text(backend, "name"), sbx_backend_name(i));
		ck_assert_int_eq(json_is_true(member(member(guarantees, "write"), "given")),
				 i == SBX_BACKEND_SECCOMP);
		json_object_foreach (guarantees, name, guarantee) {
			if (json_is_true(member(guarantee, "given")))
				continue;
			ck_assert_str_ne(member_text(guarantee, "remedy"), "");
			assert_contains(table, member_text(guarantee, "remedy"));
		}
	}
}
END_TEST

TEST_MAIN(EACH(the_exit_code_is_the_commands, endings), EACH(json_keeps_the_exit_code, endings),
	  ONCE(sigint_from_elsewhere_is_an_exit_code),
	  EACH(a_signal_to_sbx_reaches_the_command, forwarded),
	  ONCE(streams_and_arguments_pass_through), EACH(each_option_has_its_effect, effects),
	  ONCE(a_risk_may_be_stated), ONCE(warnings_go_to_standard_error),
	  ONCE(json_captures_the_output), ONCE(a_dry_run_prints_the_exec_env_and_runs_nothing),
	  EACH(a_refusal_is_125_and_runs_nothing, refusals),
	  EACH(misuse_is_125_with_a_complaint, misuses),
	  ONCE(help_and_version_go_to_standard_output), ONCE(doctor_shows_back_ends_by_guarantees),
	  ONCE(doctors_json_is_the_librarys), ONCE(doctor_has_a_remedy_for_each_gap))
