/* SPDX-License-Identifier: MIT */
/* sbx audit: listing, filtering, summarising and following a log. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"

#define RECORD(day, outcome, more)                                                                 \
	"{\"version\": 1, \"time\": \"2020-01-0" #day "T12:00:00.500Z\", \"outcome\": \"" outcome  \
	"\", " more "}\n"
#define RAN(word) RECORD(1, "exited", "\"command\": [\"" word "\"]")
#define DENIAL(target, more) "{\"op\": \"write\", \"target\": \"" target "\", " more "}"
#define GRANT "\"grant\": \"write=/a/\""

static const char *const sample[] = {
	RECORD(1, "exited",
	       "\"command\": [\"make\", \"all\"], \"sandbox_level\": \"seccomp\", \"risk\": "
	       "\"low\", "
	       "\"exit_code\": 2, \"duration_ms\": 1500.0, \"denied\": true, \"denials\": [" DENIAL(
		       "/a/x", GRANT ", \"program\": \"cc\", \"count\": 3") ", " DENIAL("/a/y",
											GRANT) "]"),
	RECORD(2, "exited",
	       "\"command\": [\"make\", \"a b\"], \"sandbox_level\": \"seccomp\", \"exit_code\": "
	       "0, "
	       "\"denied\": false, \"denials\": [" DENIAL("/a/y", GRANT) "]"),
	RECORD(3, "timeout",
	       "\"command\": [\"sleep\"], \"sandbox_level\": \"ulimit\", \"risk\": \"high\", "
	       "\"limit\": \"limits.timeout\", \"escalation\": {\"grants\": [\"git=commit\"], "
	       "\"approved\": true}, \"denials\": [" DENIAL("/cache", "\"routine\": true") "]"),
	RECORD(4, "refused",
	       "\"command\": [\"rm\"], \"risk\": \"high\", \"error\": {\"message\": \"no\"}, "
	       "\"escalation\": {\"grants\": [\"network=on\"], \"justification\": \"to fetch\"}"),
};

/* The sample's records on those days, as in "13". */
static const char *days(const char *digits)
{
	const char *text = "";

	for (; *digits; digits++)
		text = format("%s%s", text, sample[*digits - '1']);
	return text;
}

/* The arguments are shell text. */
static const char *command_line(const char *arguments)
{
	return format("exec '%s' audit %s", built("bin/sbx"), arguments);
}

static struct ran shell(const char *script)
{
	return run_command(UNCONFINED, "", SHELL(script));
}

/* It must succeed, and say just that on standard error. */
static const char *audit_saying(const char *arguments, const char *complaint)
{
	struct ran ran = shell(command_line(arguments));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.err, complaint);
	return ran.out;
}

static const char *audit(const char *arguments)
{
	return audit_saying(arguments, "");
}

static void append(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	MUST(fd >= 0);
	send_text(fd, text);
	close(fd);
}

START_TEST(it_lists_a_line_a_record)
{
	write_file("log", days("1234"));
	ck_assert_str_eq(
		audit("log"),
		"2020-01-01T12:00:00.500Z seccomp  low      exited 2      1.500s  make all\n"
		"    blocked: write /a/x (cc), 3 times; to allow it: --set write=/a/\n"
		"    blocked: write /a/y; to allow it: --set write=/a/\n"
		"2020-01-02T12:00:00.500Z seccomp  -        exited 0      0.000s  make 'a b'\n"
		"    blocked: write /a/y; to allow it: --set write=/a/\n"
		"2020-01-03T12:00:00.500Z ulimit   high     timeout       0.000s  sleep\n"
		"    reached: limits.timeout\n"
		"    approved: git=commit\n"
		"    routine: write /cache\n"
		"2020-01-04T12:00:00.500Z -        high     refused       0.000s  rm\n"
		"    error: no\n"
		"    not approved: network=on (to fetch)\n");
}
END_TEST

START_TEST(it_reads_what_a_run_wrote_to_the_policys_log)
{
	write_file("policy.yaml", "audit: log");
	append("log", RAN("old") "{\"version\": 1, \"ti");
	owned_script("audit: log", "touch ../outside/file");

	const char *out = audit_saying("--policy policy.yaml --since 1h --denied",
				       "sbx: skipped 1 torn or foreign line\n");

	assert_contains(out, "/bin/sh -c 'touch ../outside/file'\n");
	assert_contains(out, format("    blocked: write %s", scratch("outside/file")));
	assert_lacks(out, " old\n");
}
END_TEST

static const struct {
	const char *arguments, *days;
} filters[] = {
	{"log", "1234"},
	{"- <log", "1234"},
	{"--set audit=log", "1234"},
	{"--set audit=other log", "1234"},
	{"--denied log", "12"},
	{"--outcome refused log", "4"},
	{"--outcome refused --outcome timeout log", "34"},
	{"--outcome novel log", ""},
	{"--level SECCOMP log", "12"},
	{"--risk high log", "34"},
	{"--risk high --level ulimit log", "3"},
	{"--command 'ke al' log", "1"},
	{"--command seccomp log", ""},
	{"--since 2020-01-03 log", "34"},
	{"--since 2020-01-03T12:00:00.500Z log", "34"},
	{"--since 2020-01-03T12:00:00.501Z log", "4"},
	{"--since '2020-01-03 12:01' log", "4"},
	{"--since 2020-01-03T13:00+02:00 log", "34"},
	{"--since 2020-01-03T11:00-02:00 log", "4"},
	{"--since 1h log", ""},
	{"--since 36500d log", "1234"},
	{"--last 0 log", ""},
	{"--last 2 log", "34"},
	{"--last 99999999999999999999 log", "1234"},
	{"--last 1 --denied log", "2"},
};

START_TEST(it_filters)
{
	write_file("log", days("1234"));
	MUST(setenv("TZ", "EAST-5", 1) == 0);
	ck_assert_str_eq(audit(format("--json %s", filters[_i].arguments)), days(filters[_i].days));
}
END_TEST

START_TEST(options_may_follow_the_file)
{
	write_file("log", days("1234"));
	ck_assert_str_eq(audit("log --denied --json"), days("12"));
}
END_TEST

START_TEST(it_reads_a_pipe)
{
	write_file("log", days("1234"));
	ck_assert_str_eq(shell(format("cat log | %s", command_line("--json --follow -"))).out,
			 days("1234"));
}
END_TEST

static const struct {
	const char *arguments, *complaint;
} mistakes[] = {
	{"", "no log"},
	{"missing", "missing"},
	{".", "cannot read"},
	{"log log", "one file"},
	{"--denied log --risk low", "one file"},
	{"--last -1 log", "--last"},
	{"--last 1x log", "--last"},
	{"--since yesterday log", "--since"},
	{"--since 5w log", "--since"},
	{"--since 2020-02-31 log", "--since"},
	{"--summary --follow log", "--follow"},
	{"log >/dev/full", "cannot write"},
};

START_TEST(a_mistake_is_named)
{
	write_file("log", days("1"));

	struct ran ran = shell(command_line(mistakes[_i].arguments));

	ck_assert_int_eq(ran.status, 125);
	ck_assert_str_eq(ran.out, "");
	assert_contains(ran.err, mistakes[_i].complaint);
}
END_TEST

START_TEST(it_summarises)
{
	write_file("log", days("1234"));
	ck_assert_str_eq(audit("--summary log"),
			 "4 records, 2 with denials\n"
			 "\nOutcomes:\n       2  exited\n       1  refused\n       1  timeout\n"
			 "\nBack ends:\n       2  seccomp\n       1  -\n       1  ulimit\n"
			 "\nCommonest denials:\n       2  write /a/y\n       1  write /a/x\n"
			 "\nCommonest grants suggested:\n       2  write=/a/\n"
			 "\nCommonest grants approved:\n       1  git=commit\n");

	json_t *summary = parse_object(audit("--summary --json --risk high log"));

	ck_assert_str_eq(member_json(summary, "records"), "2");
	ck_assert_str_eq(member_json(summary, "outcomes"), "{\"refused\":1,\"timeout\":1}");
	ck_assert_str_eq(member_json(summary, "denials"), "{}");
	ck_assert_str_eq(member_json(summary, "approximate"), "false");
}
END_TEST

#define NASTY "\"<\\u001b[2J\\n\\r\x7f\xc2\x9b>\""

static const char *const views[] = {"", "--json", "--summary", "--summary --json"};

START_TEST(control_characters_are_escaped)
{
	write_file("log",
		   "{\"version\":\r1, \"time\": " NASTY ", \"outcome\": " NASTY ", \"risk\": " NASTY
		   ", \"sandbox_level\": " NASTY ", \"limit\": " NASTY ", \"command\": [" NASTY
		   "], \"error\": {\"message\": " NASTY "}, \"escalation\": {\"approved\": true, "
		   "\"grants\": [" NASTY "], \"justification\": " NASTY
		   "}, \"denials\": [{\"op\": " NASTY ", \"target\": " NASTY ", \"program\": " NASTY
		   ", \"grant\": " NASTY "}]}\n");

	const char *out = audit(format("%s log", views[_i]));

	ck_assert_msg(!strpbrk(out, "\033\r\x7f\x9b"), "not escaped: %s", out);
	assert_lacks(out, "J\n");
	if (strstr(views[_i], "--json"))
		assert_contains(out, "[2J\\n\\r\\u007f\\u009b>");
	else
		assert_contains(out, "<\\x1b[2J\\x0a\\x0d\\x7f\\xc2\\x9b>");
}
END_TEST

START_TEST(bad_lines_are_counted_and_cost_no_record)
{
	write_file("log", RAN("a") "{\"version\": 1, \"ti\n" RAN("b") "text\n\n[1]\n{}\n\xff\n");
	/* A crash can leave a run of NULs, here longer than any record. */
	MUST(truncate("log", 20 << 20) == 0);
	append("log", "\n" RAN("c") "{\"vers");
	ck_assert_str_eq(audit_saying("--json log", "sbx: skipped 7 torn or foreign lines\n"),
			 RAN("a") RAN("b") RAN("c"));
}
END_TEST

START_TEST(a_last_record_needs_no_newline)
{
	write_file("log", format("%.*s", (int)strlen(sample[0]) - 1, sample[0]));
	ck_assert_str_eq(audit("--json log"), sample[0]);
}
END_TEST

START_TEST(new_fields_and_values_are_accepted)
{
	const char *future =
		"{\"version\": 7, \"time\": \"2020-01-01T00:00:00Z\", \"outcome\": "
		"\"paused\", \"sandbox_level\": \"vm\", \"id\": 99999999999999999999, "
		"\"command\": [\"x\", 1], \"risk\": {}, \"error\": 1, \"escalation\": [], "
		"\"denials\": [{\"op\": \"ioctl\", \"why\": []}, 5]}\n";

	write_file("log", future);
	ck_assert_str_eq(audit("--json --level vm --outcome paused --command x log"), future);
	assert_contains(audit("log"), "blocked: ioctl\n");
	assert_contains(audit("--summary log"), "1  paused\n");
}
END_TEST

enum {
	MANY = 20000
};

/* About 20M, in which each record has a denial of its own, and the later half one in common. */
static void write_large_log(void)
{
	FILE *log = fopen("log", "we");

	MUST(log != NULL);
	for (int i = 0; i < MANY; i++)
		fprintf(log,
			RECORD(1, "exited",
			       "\"command\": [\"run-%d.\"], \"denials\": [" DENIAL("/%0900d",
										   GRANT) "%s]"),
			i, i, i < MANY / 2 ? "" : ", " DENIAL("/common", GRANT));
	MUST(fclose(log) == 0);
}

START_TEST(the_last_records_of_a_large_log_are_found)
{
	write_large_log();
	assert_contains(audit("--last 1 log"), format("run-%d.\n", MANY - 1));
	assert_contains(audit("--last 1 --command run-0. log"), "run-0.\n");
	audit("--json --last 777 log >last");
	assert_succeeded(shell("tail -n 777 log | cmp - last"));
}
END_TEST

START_TEST(a_common_denial_is_found_among_many_rare_ones)
{
	write_large_log();

	json_t *summary = parse_object(audit("--summary --json log"));

	ck_assert_int_eq(json_integer_value(member(summary, "records")), MANY);
	ck_assert_str_eq(member_json(summary, "approximate"), "true");
	ck_assert_int_ge(json_integer_value(member(member(summary, "denials"), "write /common")),
			 MANY / 2 - 1);
}
END_TEST

static const char *const passes[] = {"", "--summary", "--last 19000"};

START_TEST(memory_is_bounded)
{
	const char *limit = "ulimit -d 10240";

	if (shell(format("%s; %s", limit, command_line("--help"))).status != 0)
		skip("sbx cannot start under a memory limit, as with a sanitizer");
	write_large_log();
	assert_succeeded(shell(
		format("%s; %s", limit, command_line(format("%s log >/dev/null", passes[_i])))));
}
END_TEST

static pid_t follower;
static int output;

/* Both its streams go to output. When the test ends that is closed, which ends the follower. */
static void follow(const char *arguments)
{
	MUST(mkfifo("output", 0600) == 0);
	follower = start_unconfined(
		SHELL(command_line(format("--follow --json %s log >output 2>&1", arguments))));
	output = open("output", O_RDONLY | O_CLOEXEC);
	MUST(output >= 0);
}

#define assert_next(text) ck_assert_str_eq(read_through(output, "\n"), (text))

START_TEST(it_follows_until_no_one_reads)
{
	write_file("log", days("1234"));
	follow("--last 1 --denied");
	assert_next(sample[1]);
	append("log", days("341"));
	assert_next(sample[0]);
	close(output);
	ck_assert_int_eq(raw_status(follower), 0);
}
END_TEST

START_TEST(it_follows_a_half_written_line)
{
	write_file("log", format("%s%.40s", RAN("a"), RAN("b")));
	follow("");
	assert_next(RAN("a"));
	ck_assert(!readable_within(output, 300));
	append("log", &RAN("b")[40]);
	assert_next(RAN("b"));
	append("log", "{\"torn\n" RAN("c"));
	assert_next(RAN("c"));
	assert_next("sbx: skipped 1 torn or foreign line\n");
}
END_TEST

static const char *const refills[] = {"3", "31234"};

START_TEST(it_follows_a_truncation)
{
	int status;

	write_file("log", days("1"));
	follow("");
	assert_next(sample[0]);
	/* Stopped, so that it never sees the file empty. */
	MUST(kill(follower, SIGSTOP) == 0 && waitpid(follower, &status, WUNTRACED) == follower);
	write_file("log", days(refills[_i]));
	MUST(kill(follower, SIGCONT) == 0);
	for (const char *day = refills[_i]; *day; day++)
		assert_next(sample[*day - '1']);
}
END_TEST

START_TEST(it_follows_a_rotation)
{
	write_file("log", RAN("a"));
	follow("");
	assert_next(RAN("a"));
	append("log", RAN("b"));
	MUST(rename("log", "log.1") == 0);
	write_file("log", RAN("c"));
	assert_next(RAN("b"));
	assert_next(RAN("c"));
	/* From a run that opened the log before it was rotated. */
	append("log.1", RAN("d"));
	assert_next(RAN("d"));
}
END_TEST

START_TEST(it_follows_a_log_that_is_yet_to_come)
{
	follow("--last 5");
	assert_next("sbx: waiting for log to appear\n");
	owned_script("audit: log", "exit 4");
	ck_assert_str_eq(member_json(parse_object(read_through(output, "\n")), "exit_code"), "4");
}
END_TEST

TEST_MAIN(ONCE(it_lists_a_line_a_record), ONCE(it_reads_what_a_run_wrote_to_the_policys_log),
	  EACH(it_filters, filters), ONCE(options_may_follow_the_file), ONCE(it_reads_a_pipe),
	  EACH(a_mistake_is_named, mistakes), ONCE(it_summarises),
	  EACH(control_characters_are_escaped, views),
	  ONCE(bad_lines_are_counted_and_cost_no_record), ONCE(a_last_record_needs_no_newline),
	  ONCE(new_fields_and_values_are_accepted), ONCE(the_last_records_of_a_large_log_are_found),
	  ONCE(a_common_denial_is_found_among_many_rare_ones), EACH(memory_is_bounded, passes),
	  ONCE(it_follows_until_no_one_reads), ONCE(it_follows_a_half_written_line),
	  EACH(it_follows_a_truncation, refills), ONCE(it_follows_a_rotation),
	  ONCE(it_follows_a_log_that_is_yet_to_come))
