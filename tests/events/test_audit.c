/* SPDX-License-Identifier: MIT */
/* The audit log: what is written to it, and that nothing is lost. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/owned.h"

#define AUDITED "audit: log\n"

/* Every line must be a whole record, and there must be so many. */
static json_t **records_in(const char *text, size_t count)
{
	json_t **list = (json_t **)defer(free, calloc(count + 1, sizeof(json_t *)));
	const char *rest = text;

	ck_assert_msg(text, "there is no log");
	for (size_t i = 0; i < count; i++) {
		int length = (int)strcspn(rest, "\n");

		ck_assert_msg(rest[length], "only %zu of %zu records: %.2000s", i, count, text);
		list[i] = parse_object(format("%.*s", length, rest));
		rest += length + 1;
	}
	ck_assert_msg(!*rest, "more than %zu records: %.2000s", count, rest);
	return list;
}

static json_t *only_record(void)
{
	return records_in(read_file("log"), 1)[0];
}

#define assert_member(object, key, json) ck_assert_str_eq(member_json((object), (key)), (json))

static const char *utc_now(void)
{
	struct timespec now;
	char text[32];
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
	return format("%s.%03ldZ", text, now.tv_nsec / 1000000);
}

START_TEST(a_run_has_one_record_with_its_fields)
{
	sbx_spec *spec = owned_spec(SHELL("sleep 0.05; exit 3"));
	const char *before = utc_now();
	struct stat status;

	make_dir("sub");
	MUST(setenv("TZ", "EAST-5", 1) == 0);
	OK(sbx_spec_set_risk(spec, SBX_RISK_HIGH, &err));
	OK(sbx_spec_set_cwd(spec, "sub", &err));
	assert_exited(owned_run(on_backend(_i, AUDITED), spec), 3);

	json_t *record = only_record();

	assert_member(record, "version", "1");
	ck_assert_str_ge(member_text(record, "time"), before);
	ck_assert_str_le(member_text(record, "time"), utc_now());
	assert_member(record, "command", "[\"/bin/sh\",\"-c\",\"sleep 0.05; exit 3\"]");
	ck_assert_str_eq(member_text(record, "cwd"), scratch("ws/sub"));
	ck_assert_str_eq(member_text(record, "risk"), "high");
	ck_assert_str_eq(member_text(record, "sandbox_level"), sbx_backend_name(_i));
	ck_assert_str_eq(member_text(record, "outcome"), "exited");
	assert_member(record, "exit_code", "3");
	ck_assert_double_ge(json_number_value(member(record, "duration_ms")), 50);
	assert_member(record, "escalation", "null");
	assert_member(record, "error", "null");
	assert_member(record, "denials", "[]");
	MUST(stat("log", &status) == 0);
	ck_assert_uint_eq(status.st_mode & 0777, 0600);
}
END_TEST

static const struct {
	const char *policy, *const argv[4], *outcome;
} endings[] = {
	{"", {"true"}, "exited"},
	{"", {"sh", "-c", "kill -KILL $$"}, "signaled"},
	{"limits: {timeout: 100ms}", {"sh", "-c", LINGER}, "timeout"},
	{"", {"sbx-no-such-program"}, "not_found"},
	{"", {"./log"}, "not_executable"},
};

START_TEST(every_ending_is_recorded)
{
	run_command(ROUTE, format(AUDITED "%s", CASE(endings).policy), CASE(endings).argv);
	ck_assert_str_eq(member_text(only_record(), "outcome"), CASE(endings).outcome);
}
END_TEST

START_TEST(a_denial_is_recorded)
{
	run_command(ROUTE, AUDITED, ARGV("touch", "../outside/file"));

	json_t *denial = json_array_get(member(only_record(), "denials"), 0);

	assert_member(only_record(), "denied", "true");
	ck_assert_str_eq(member_text(denial, "op"), "write");
	ck_assert_str_eq(member_text(denial, "target"), scratch("outside/file"));
	ck_assert_str_eq(member_text(denial, "grant"), format("write=%s", scratch("outside/")));
}
END_TEST

START_TEST(an_exported_command_is_recorded)
{
	assert_succeeded(run_command(VIA_SPAWN, on_backend(_i, AUDITED), ARGV("true")));
	ck_assert_str_eq(member_text(only_record(), "sandbox_level"), sbx_backend_name(_i));
	/* Without a helper, nothing sees the command end. */
	ck_assert_str_eq(member_text(only_record(), "outcome"),
			 _i == SBX_BACKEND_NONE ? "exported" : "exited");
}
END_TEST

START_TEST(only_running_is_recorded)
{
	sbx_exec_env *env = owned_env(AUDITED, owned_spec(ARGV("true")));

	records_in(read_file("log"), 0);
	run_env(VIA_RUN, env);
	run_env(VIA_RUN, env);
	records_in(read_file("log"), 2);
}
END_TEST

static const struct {
	const char *policy;
	sbx_preference preference;
	int code;
} refusals[] = {
	{"backend: ulimit\ncommands: {deny: [touch]}\nwaive: [commands]", SBX_PREFERENCE_AUTO,
	 SBX_EREFUSED},
	{"backend: ulimit", SBX_PREFERENCE_FORBID, SBX_EREFUSED},
	{"backend: ulimit", SBX_PREFERENCE_REQUIRE, SBX_EUNSUPPORTED},
	{"backend: ulimit\ndeny: [secret]", SBX_PREFERENCE_AUTO, SBX_EUNSUPPORTED},
};

START_TEST(a_refusal_is_recorded)
{
	sbx_policy *policy = owned_policy(format(AUDITED "%s", refusals[_i].policy));
	sbx_spec *spec = owned_spec(ARGV("touch", "ran"));
	sbx_exec_env *env = NULL;

	OK(sbx_spec_set_preference(spec, refusals[_i].preference, &err));
	OK(sbx_spec_set_risk(spec, SBX_RISK_LOW, &err));
	FAILS(try_transform(policy, spec, &env, &err), refusals[_i].code, "");

	json_t *record = only_record();

	ck_assert_str_eq(member_text(record, "outcome"), "refused");
	ck_assert_str_eq(member_text(record, "risk"), "low");
	assert_member(record, "command", "[\"touch\",\"ran\"]");
	ck_assert_str_eq(member_text(member(record, "error"), "code"),
			 sbx_error_name(refusals[_i].code));
}
END_TEST

START_TEST(a_failed_start_is_recorded)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_result *result = NULL;

	make_dir("gone");
	OK(sbx_spec_set_cwd(spec, "gone", &err));

	sbx_exec_env *env = owned_env(AUDITED, spec);

	MUST(rmdir("gone") == 0);
	FAILS(sbx_run(env, &result, &err), SBX_ESETUP, "gone");
	ck_assert_str_eq(member_text(only_record(), "outcome"), "error");
	assert_contains(member_text(member(only_record(), "error"), "message"), "gone");
}
END_TEST

START_TEST(a_failed_start_of_an_exported_command_is_recorded)
{
	make_dir("../outside/ws");

	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_spec_set_cwd(spec, scratch("outside"), &err));

	sbx_exec_env *env =
		owned_env(format("audit: %s\nworkspace: ../outside/ws", scratch("ws/log")), spec);

	MUST(rmdir("../outside/ws") == 0);
	make_link("ws", "../outside/ws");
	ck_assert_int_eq(run_env(VIA_SPAWN, env).status, 125);
	ck_assert_str_eq(member_text(only_record(), "outcome"), "error");
}
END_TEST

static bool answer(void *yes, const sbx_spec *spec, const char *const *grants,
		   const sbx_result *denied)
{
	(void)spec, (void)grants, (void)denied;
	return *(bool *)yes;
}

START_TEST(an_escalation_is_recorded)
{
	sbx_manager *manager = owned_manager(owned_policy(AUDITED));
	sbx_spec *spec = owned_spec(ARGV("touch", "../outside/file"));
	sbx_result *result = NULL;
	bool yes = _i;

	OK(sbx_manager_set_approver(manager, answer, &yes, &err));
	OK(sbx_spec_set_justification(spec, "to save it", &err));
	OK(sbx_run_escalating(manager, spec, &result, &err));
	sbx_result_free(result);

	json_t **records = records_in(read_file("log"), 2);
	json_t *escalation = member(records[1], "escalation");

	assert_member(records[0], "escalation", "null");
	ck_assert_str_eq(member_text(records[1], "outcome"), yes ? "exited" : "refused");
	assert_member(escalation, "approved", yes ? "true" : "false");
	assert_member(escalation, "grants", format("[\"write=%s\"]", scratch("outside/")));
	ck_assert_str_eq(member_text(escalation, "justification"), "to save it");
}
END_TEST

START_TEST(a_run_is_recorded_when_its_host_is_killed)
{
	owned_env(on_backend(_i, ""), owned_spec(ARGV("true")));

	const char *script = ": >ready; " LINGER;
	pid_t host = start_session(ARGV(built("bin/sbx"), "run", "--backend", sbx_backend_name(_i),
					"--set", "audit=log", "--", "sh", "-c", script),
				   NULL);

	await_path("ready");
	MUST(kill(host, SIGKILL) == 0);
	raw_status(host);
	for (int waited = 0; waited < PATIENCE_MS && !strchr(read_file("log"), '\n'); waited += 10)
		usleep(10 * 1000);
	ck_assert_str_eq(member_text(only_record(), "outcome"), "cancelled");
}
END_TEST

START_TEST(a_run_is_recorded_when_its_helper_is_killed)
{
	const char *policy = on_backend(SBX_BACKEND_ULIMIT + _i, AUDITED);
	pid_t helper = start_exported(owned_env(policy, owned_spec(SHELL(": >ready; " LINGER))));

	await_path("ready");
	MUST(kill(helper, SIGKILL) == 0);
	raw_status(helper);
	for (int waited = 0; waited < PATIENCE_MS && !strchr(read_file("log"), '\n'); waited += 10)
		usleep(10 * 1000);
	ck_assert_str_eq(member_text(only_record(), "outcome"), "error");
}
END_TEST

START_TEST(no_environment_value_is_recorded)
{
	sbx_spec *spec = owned_spec(SHELL("echo $HOSTS $POLICYS $SPECS; touch ../outside/file"));
	const char *policy = AUDITED "env: {set: {POLICYS: hush-2}}";
	sbx_exec_env *env = NULL;

	MUST(setenv("HOSTS", "hush-1", 1) == 0);
	OK(sbx_spec_set_env(spec, "SPECS", "hush-3", &err));
	ck_assert_str_eq(run_env(ROUTE, owned_env(policy, spec)).out, "hush-1 hush-2 hush-3\n");
	OK(sbx_spec_set_preference(spec, SBX_PREFERENCE_FORBID, &err));
	FAILS(try_transform(owned_policy(policy), spec, &env, &err), SBX_EREFUSED, "approv");
	records_in(read_file("log"), 2);
	assert_lacks(read_file("log"), "hush");
}
END_TEST

START_TEST(an_argument_cannot_forge_a_record)
{
	const char *forged = "\"]}\n{\"version\": 1}\r\033[2J";

	assert_succeeded(run_command(VIA_RUN, AUDITED, ARGV("true", forged, "\xff")));
	ck_assert_str_eq(json_string_value(json_array_get(member(only_record(), "command"), 1)),
			 forged);
	assert_contains(member_json(only_record(), "command_base64"), "\"/w==\"");
}
END_TEST

START_TEST(many_processes_append_at_once)
{
	enum {
		WRITERS = 8,
		RUNS = 12,
		ALL = WRITERS * RUNS
	};
	/* Each record is longer than a page, and than a buffer of stdio. */
	const char *script = "for n in $(seq $1 $2); do \"$0\" run --backend ulimit "
			     "--set audit=log -- true $n \"$3\" || exit; done";
	pid_t writers[WRITERS];
	bool seen[ALL] = {0};

	for (int i = 0; i < WRITERS; i++)
		writers[i] = start_unconfined(
			ARGV("/bin/sh", "-c", script, built("bin/sbx"), format("%d", i * RUNS),
			     format("%d", (i + 1) * RUNS - 1), format("%020000d", 0)));
	for (int i = 0; i < WRITERS; i++)
		ck_assert_int_eq(wait_status(writers[i]), 0);

	/* A writer that took another's half-written line for a torn one leaves an empty line. */
	const char *text = run_command(UNCONFINED, "", ARGV("sed", "/^$/d", "log")).out;

	for (json_t **record = records_in(text, ALL); *record; record++) {
		const json_t *word = json_array_get(member(*record, "command"), 1);
		long n = strtol(json_string_value(word), NULL, 10);

		ck_assert_msg(n >= 0 && n < ALL && !seen[n], "run %ld is there twice", n);
		seen[n] = true;
	}
}
END_TEST

START_TEST(a_torn_line_costs_no_other_record)
{
	const char *torn = "{\"version\": 1, \"time\": \"20";

	write_file("log", torn);
	assert_succeeded(run_command(ROUTE, AUDITED, ARGV("true")));
	assert_contains(read_file("log"), format("%s\n", torn));
	assert_member(records_in(read_file("log") + strlen(torn) + 1, 1)[0], "command",
		      "[\"true\"]");
}
END_TEST

static const char *const unusable[] = {"missing/log", "folder", "file/log", "fifo"};

START_TEST(nothing_runs_if_the_log_cannot_be_opened)
{
	make_dir("folder");
	write_file("file", "");
	MUST(mkfifo("fifo", 0600) == 0);
	for (int backend = 0; backend < BACKENDS; backend++) {
		owned_env(on_backend(backend, ""), owned_spec(ARGV("true")));

		struct ran ran = run_command(
			UNCONFINED, "",
			ARGV(built("bin/sbx"), "run", "--backend", sbx_backend_name(backend),
			     "--set", format("audit=%s", unusable[_i]), "--", "touch", "ran"));

		ck_assert_int_eq(ran.status, 125);
		assert_contains(ran.err, unusable[_i]);
		ck_assert(!exists("ran"));
	}
}
END_TEST

START_TEST(nothing_runs_if_the_log_breaks_after_the_transform)
{
	sbx_exec_env *env = owned_env(on_backend(_i, AUDITED), owned_spec(ARGV("touch", "ran")));
	const char *const *argv, *const *envp;
	sbx_result *result = NULL;

	MUST(unlink("log") == 0);
	make_dir("log");
	FAILS(sbx_run(env, &result, &err), SBX_EPOLICY, "audit");
	if (_i == SBX_BACKEND_NONE)
		FAILS(sbx_exec_env_export(env, &argv, &envp, &err), SBX_EPOLICY, "audit");
	else
		ck_assert_int_eq(run_env(VIA_SPAWN, env).status, 125);
	ck_assert(!exists("ran"));
}
END_TEST

static const char *const changes[] = {
	"echo forged >>logs/log",
	"truncate -s 0 logs/log",
	"rm -f logs/log",
	"mv logs/log logs/old",
	"echo forged >new && mv -f new logs/log",
	"mv logs old",
	"chmod 666 logs/log",
	"ln logs/log alias && echo forged >>alias",
};

START_TEST(the_command_cannot_change_the_log)
{
	const char *policy = "audit: logs/log\nwrite: [logs/log]";

	make_dir("logs");
	assert_succeeded(run_command(ROUTE, policy, ARGV("touch", "logs/other")));
	ck_assert_int_ne(run_command(ROUTE, policy, SHELL(CASE(changes))).status, 0);
	assert_member(records_in(read_file("logs/log"), 2)[0], "command",
		      "[\"touch\",\"logs/other\"]");
	assert_succeeded(run_command(UNCONFINED, "", SHELL(CASE(changes))));
}
END_TEST

START_TEST(the_command_does_not_inherit_the_log)
{
	struct ran ran =
		run_command(VIA_RUN, on_backend(_i, AUDITED), ARGV("ls", "-l", "/proc/self/fd/"));

	assert_contains(ran.out, " 1 -> ");
	assert_lacks(ran.out, "ws/log");
}
END_TEST

START_TEST(a_run_cannot_redirect_the_next_ones_record)
{
	write_file("../outside/file", "kept\n");
	/* What a command under a policy without this log is free to do. */
	assert_succeeded(run_command(VIA_RUN, "", ARGV("ln", "-s", "../outside/file", "log")));
	run_command(UNCONFINED, "", ARGV(built("bin/sbx"), "run", "--set", "audit=log", "true"));
	ck_assert_str_eq(read_file("../outside/file"), "kept\n");
}
END_TEST

TEST_MAIN(TIMES(a_run_has_one_record_with_its_fields, BACKENDS),
	  EACH_CASE(every_ending_is_recorded, endings), EACH_ROUTE(a_denial_is_recorded),
	  TIMES(an_exported_command_is_recorded, BACKENDS), ONCE(only_running_is_recorded),
	  EACH(a_refusal_is_recorded, refusals), ONCE(a_failed_start_is_recorded),
	  ONCE(a_failed_start_of_an_exported_command_is_recorded),
	  TIMES(an_escalation_is_recorded, 2),
	  TIMES(a_run_is_recorded_when_its_helper_is_killed, 2),
	  TIMES(a_run_is_recorded_when_its_host_is_killed, BACKENDS),
	  EACH_ROUTE(no_environment_value_is_recorded), ONCE(an_argument_cannot_forge_a_record),
	  ONCE(many_processes_append_at_once), EACH_ROUTE(a_torn_line_costs_no_other_record),
	  EACH(nothing_runs_if_the_log_cannot_be_opened, unusable),
	  TIMES(nothing_runs_if_the_log_breaks_after_the_transform, BACKENDS),
	  EACH_CASE(the_command_cannot_change_the_log, changes),
	  TIMES(the_command_does_not_inherit_the_log, BACKENDS),
	  ONCE(a_run_cannot_redirect_the_next_ones_record))
