/* SPDX-License-Identifier: MIT */
/* sbx linux-sandbox and Bazel's own program, on the same command lines. */
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/live.h"
#include "support/owned.h"
#include "support/server.h"

/* Rounds of a test that holds both programs to one expectation. */
enum {
	OURS,
	BAZELS,
	BOTH
};

static const char *program(int which)
{
	const char *unpacked = built("tests/bazel/linux-sandbox");
	const char *said = read_file(built("tests/bazel/found"));

	if (which == OURS) {
		owned_env("", owned_spec(ARGV("true")));
		return built("libexec/linux-sandbox");
	}
	said = said ? format("%.*s", (int)strcspn(said, "\n"), said) : "tests/bazel has not run";
	/* A staged copy of the build has its own, and the original may be closed to this user. */
	if (said[0] == '/')
		said = exists(unpacked) ? unpacked : said;
	if (said[0] == '/' && run_command(UNCONFINED, "", ARGV(said, "--", "true")).status == 0)
		return said;
	ck_assert_msg(!in_ci(), "no linux-sandbox to compare with: %s", said);
	skip("no linux-sandbox to compare with: %s", said);
}

static void need_namespaces(void)
{
	if (!namespaces_in_use())
		skip("this host has no namespaces");
}

struct line {
	const char *script; /* `box` is the program; it starts in $D/w, which holds sub/ */
	int status;
	const char *out;
};

/* Returns a listing of the files as the script left them. */
static const char *try_line(int which, const struct line *line)
{
	const char *top = scratch(which == OURS ? "ours" : "bazels");
	const char *script = format("D=$1; cd $D/w; box() { \"$0\" \"$@\"; }; %s", line->script);
	const char *list = "cd $0; find . -printf '%p %y %m\\n' | sort; grep -r '' . | sort";

	make_dir(format("%s/w/sub", top));
	write_file(format("%s/src/f", top), "src\n");
	write_file(format("%s/src/in/f", top), "in\n");
	write_file(format("%s/other/f", top), "other\n");
	write_file(format("%s/dst/old", top), "old\n");

	struct ran ran =
		run_command(UNCONFINED, "", ARGV("/bin/sh", "-c", script, program(which), top));

	ck_assert_msg(ran.status == line->status && strcmp(ran.out, line->out) == 0,
		      "%s: %s: status %d, output \"%s\", errors \"%s\"", program(which),
		      line->script, ran.status, ran.out, ran.err);
	ck_assert_msg(line->status != 1 || *ran.err, "%s: no message", line->script);
	ck_assert_msg(line->status != 0 || !*ran.err, "%s: %s", line->script, ran.err);
	return run_command(UNCONFINED, "", ARGV("/bin/sh", "-c", list, top)).out;
}

static void compare(const struct line *line)
{
	const char *ours = try_line(OURS, line), *bazels = try_line(BAZELS, line);

	assert_contains(ours, "./other/f");
	ck_assert_str_eq(ours, bazels);
}

static const struct line plain[] = {
	{"box -- sh -c 'exit 42'", 42, ""},
	{"box -- sh -c 'kill -USR1 $$'", 128 + SIGUSR1, ""},
	{"box -- sbx-no-such-program", 1, ""},
	{"box -- $D/src/f", 1, ""},
	{"echo in | box -- sh -c 'cat; printf [%s] \"$@\"' - -N '' @x --", 0, "in\n[-N][][@x][--]"},
	{"box echo a -T 5 b -t5 c", 0, "a b c\n"},
	{"export A_TOKEN=1 SANDBOX=x; box -W $D/dst -- env | sort >../a; env | sort | cmp - ../a;"
	 "rm ../a",
	 0, ""},
	{"umask 077; box -l out -- sh -c 'umask; touch new'; cat out", 0, "0022\n"},
	{"box -- sh -c ': >&7' 7>held 2>/dev/null", 2, ""},

	{"box -- touch new sub/new", 0, ""},
	{"box -- touch ../dst/new", 1, ""},
	{"box -- chmod 600 ../dst/old", 1, ""},
	{"box -- sh -c 'test -w /tmp || echo no'", 0, "no\n"},
	{"mkdir .git; box -- touch .git/config", 0, ""},
	{"box -W $D/dst -- sh -c 'touch new; touch ../w/new'", 1, ""},
	{"box -w $D/dst -w $D/src/f -- sh -c 'rm ../dst/old; echo more >>../src/f'", 0, ""},
	{"box -w $D/src/f -- rm -f ../src/f", 1, ""},
	{"box -w /dev/shm -w /dev/null -- test -w /dev/shm", 0, ""},
	{"box -w $D/missing -- echo ran", 1, ""},
	{"box -W $D/missing -- echo ran", 1, ""},
	{"box -W $D/src/f -- echo ran", 1, ""},

	{"seq 99 >o; box -l o -L e -- sh -c 'echo out; echo err >&2'; cat o e", 0, "out\nerr\n"},
	{"box -l ../o -L ../o -- sh -c 'echo 1; echo 2 >&2; echo 3'; cat ../o", 0, "1\n2\n3\n"},
	{"box -L e -- sbx-no-such-program; grep -c sbx-no-such-program e; rm e", 0, "1\n"},
	{"box -l missing/o -- echo ran", 1, ""},
	{"box -S missing/s -- true", 1, ""},
	{"box -D -L e -- echo ran; test -s e && rm e", 0, "ran\n"},
	{"cp /bin/echo say; box -D $D/w/say ran 2>/dev/null && rm say", 0, "ran\n"},

	/* Side by side, since each takes a second. */
	{"box -T 1 -- sh -c 'trap \"echo term\" TERM; " LINGER " & wait' & a=$!;"
	 "box -T 1 -t 9 -- " LINGER " & b=$!;"
	 "box -T 1 -t 9 -- sh -c 'trap \"exit 7\" TERM; " LINGER " & wait';"
	 "echo $?; wait $a; echo $?; wait $b; echo $?",
	 0, "7\n137\n143\n"},
	{"box -T 0 -t 0 -- sleep 0.1", 0, ""},
	{"box -T 1 -T 9.5 -- true", 0, ""},

	{"printf -- '-l\\n\\na b\\n@two' >one; printf -- '--\\necho\\n' >two; box @one c; cat a?b",
	 0, "c\n"},
	{": >empty; box @empty -- echo ran", 0, "ran\n"},
	{"box @missing -- echo ran", 1, ""},
	{"box", 1, ""},
	{"box -N --", 1, ""},
	{"box echo ran -W", 1, ""},
	{"box -Z -- echo ran", 1, ""},
	{"box -W sub -- echo ran", 1, ""},
	{"box -w sub -- echo ran", 1, ""},
	{"box -W $D/w -W $D/w -- echo ran", 1, ""},
	{"box -l a -l b -- echo ran", 1, ""},
	{"box -T soon -- echo ran", 1, ""},
	{"box -t -1 -- echo ran", 1, ""},
	{"box -R -U -- echo ran", 1, ""},
	{"box -m $D/dst -- echo ran", 1, ""},
	{"box -M $D/src -N -m $D/dst -- echo ran", 1, ""},
};

START_TEST(plain_lines_agree)
{
	compare(&plain[_i]);
}
END_TEST

static const struct line with_namespaces[] = {
	{"box -NH -- uname -n", 0, "localhost\n"},
	{"[ $(box -- uname -n) = $(uname -n) ]", 0, ""},
	{"[ $(box -- id -u):$(box -- id -g) = $(id -u):$(id -g) ]", 0, ""},
	{"box -R -- sh -c 'id -u; id -g; touch new'; find new -user $(id -u)", 0, "0\n0\nnew\n"},
	{"box -U -- sh -c 'id -un; touch new'; find new -user $(id -u)", 0, "nobody\nnew\n"},
	{"box -N -- grep -c lo: /proc/net/dev", 0, "1\n"},

	{"box -e $D/dst -- sh -c 'touch ../dst/new; ls ../dst'", 0, "new\n"},
	{"box -e $D/dst -e $D/dst -w $D/dst -- touch ../dst/new", 0, ""},
	{"box -e /tmp -e /dev/shm -- sh -c 'ls -A /tmp; ls -A /dev/shm; test -w /tmp'", 0, ""},
	{"box -e $D/missing -- echo ran", 1, ""},
	{"box -e $D/w/missing -- echo ran", 1, ""},
	{"box -e $D -- echo ran", 1, ""},
	{"box -e $D/w -- echo ran", 1, ""},
	{"box -e $D/src -w $D/src/in -- echo ran", 1, ""},

	{"box -M $D/src -m $D/dst -- ls ../dst", 0, "f\nin\n"},
	{"box -M $D/src -m $D/w/sub -- sh -c 'cat sub/f; touch new sub/new'", 1, "src\n"},
	{": >f; box -M $D/src/f -m $D/w/f -- sh -c 'cat f; chmod 600 f || rm -f f || ln f g'", 1,
	 "src\n"},
	{"box -M $D/w/sub -- touch sub/new", 1, ""},
	{"box -M $D/w -- touch new", 0, ""},
	{"box -M /bin -M /usr -M /dev/null -- echo ran", 0, "ran\n"},
	{"ln -s ../src link; box -M $D/w/link -m $D/dst -- cat ../dst/f", 0, "src\n"},
	{"mkdir 'a:b\\' c:ro; : >'a:b\\/x'; box -M $D/w/'a:b\\' -m $D/w/c:ro -- ls c:ro", 0, "x\n"},
	{"box -M $D/w/../src/. -m $D//dst/ -- cat ../dst/f", 0, "src\n"},
	{"box -M $D/src -m $D/dst -w $D/dst -- touch ../dst/new", 0, ""},
	{"box -M $D/src -m $D/dst -w $D/src -- touch ../src/new ../dst/more", 1, ""},
	{"box -M $D/src -w $D/src -- touch ../src/new", 0, ""},
	{"box -M $D/src -m $D/dst -w $D/dst/in -- touch ../dst/in/new ../dst/new", 1, ""},
	{"box -M $D/src -m $D/dst -M $D/other -m $D/dst -- cat ../dst/f", 0, "other\n"},
	{"box -M $D/src -m $D/dst -M $D/other -m $D/dst/in -- cat ../dst/in/f", 0, "other\n"},
	{"box -M $D/other/f -m $D/dst/old -M $D/src -m $D/dst -- ls ../dst", 0, "f\nin\n"},
	{"box -M $D/src -m $D/dst -M $D/dst/in -m $D/w/sub -- cat sub/f", 0, "in\n"},
	{"box -M $D/missing -m $D/dst -- echo ran", 1, ""},
	{"box -M $D/missing -m $D/dst -M $D/src -m $D/dst -- echo ran", 1, ""},
	{"box -M $D/src -m $D/w/missing -- echo ran", 1, ""},
	{"box -M $D/src/f -m $D/dst -- echo ran", 1, ""},
	{"box -M $D/src -m $D/dst/old -- echo ran", 1, ""},
};

START_TEST(lines_that_need_namespaces_agree)
{
	need_namespaces();
	compare(&with_namespaces[_i]);
}
END_TEST

START_TEST(only_n_cuts_off_the_hosts_loopback)
{
	const char *box = program(_i);
	const char *address = loopback_server(AF_INET, SOCK_STREAM).address;
	const char *probe = built("tests/probe");

	ck_assert_int_eq(probe_errno(run_command(UNCONFINED, "",
						 ARGV(box, "--", probe, "connect", address))),
			 0);
	ck_assert_int_ne(probe_errno(run_command(UNCONFINED, "",
						 ARGV(box, "-N", "--", probe, "connect", address))),
			 0);
}
END_TEST

#define POLITE "trap 'exit 7' TERM; "
#define DEAF "trap '' TERM; "

static const struct {
	int sent;
	const char *flags, *traps;
	int status; /* as waitpid() gives it */
} signals[] = {
	{SIGTERM, "-t0", POLITE, W_EXITCODE(137, 0)},
	{SIGTERM, "-t9", POLITE, W_EXITCODE(7, 0)},
	{SIGTERM, "-t9", "", W_EXITCODE(143, 0)},
	{SIGTERM, "-t1", DEAF, W_EXITCODE(137, 0)},
	{SIGALRM, "-t9", POLITE, W_EXITCODE(7, 0)},
	{SIGINT, "-it9", POLITE, W_EXITCODE(7, 0)},
	{SIGINT, "-i", POLITE, W_EXITCODE(137, 0)},
	{SIGINT, "-t9", POLITE, SIGINT},
	{SIGHUP, "-t9", POLITE, SIGHUP},
	{SIGKILL, "-t9", POLITE, SIGKILL},
};

static pid_t start_lingering(int which, const char *flags, const char *traps)
{
	const char *script = format(
		HOLD_LIVENESS_FIFO "%s" LINGER " & sleep 0.05; : >ready; wait; " LINGER, traps);
	pid_t pid = start_session(ARGV(program(which), flags, "--", "sh", "-c", script), NULL);

	await_path("ready");
	return pid;
}

START_TEST(signals_end_the_tree_alike)
{
	const int liveness = make_liveness_fifo(), row = _i / BOTH;
	pid_t pid = start_lingering(_i % BOTH, signals[row].flags, signals[row].traps);

	MUST(kill(pid, signals[row].sent) == 0);
	ck_assert_int_eq(raw_status(pid), signals[row].status);
	ck_assert_str_eq(read_to_end(liveness), "");
}
END_TEST

START_TEST(a_second_sigterm_kills)
{
	const int liveness = make_liveness_fifo();
	pid_t pid = start_lingering(_i, "-t40", "trap ': >warned' TERM; ");

	MUST(kill(pid, SIGTERM) == 0);
	await_path("warned");
	MUST(kill(pid, SIGTERM) == 0);
	ck_assert_int_eq(raw_status(pid), W_EXITCODE(137, 0));
	ck_assert_str_eq(read_to_end(liveness), "");
}
END_TEST

START_TEST(the_tree_dies_with_the_parent)
{
	const char *script =
		"\"$0\" -- sh -c '" HOLD_LIVENESS_FIFO ": >ready; " LINGER "' & " AWAIT_GO;
	const int liveness = make_liveness_fifo();
	pid_t parent = start_session(ARGV("sh", "-c", script, program(_i)), NULL);

	await_path("ready");
	write_file("go", "");
	ck_assert_int_eq(raw_status(parent), 0);
	ck_assert_str_eq(read_to_end(liveness), "");
}
END_TEST

static int64_t take_varint(FILE *file)
{
	uint64_t value = 0;
	int byte = 0x80;

	for (int shift = 0; byte & 0x80; shift += 7) {
		byte = fgetc(file);
		ck_assert(byte != EOF && shift < 64);
		value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return (int64_t)value;
}

START_TEST(statistics_tell_what_the_command_used)
{
	enum {
		USER = 1,
		SYSTEM = 3,
		MAX_RSS = 5,
		MINOR_FAULTS = 9,
		WAITS = 17,
		LAST = 18
	};
	const char *script = "dd if=/dev/zero of=/dev/null bs=48M count=1 2>&1; i=0;"
			     "while [ $((i += 1)) -lt 100000 ]; do :; done; exit 3";
	struct ran ran = run_command(UNCONFINED, "",
				     ARGV(program(_i), "-S", "stats", "--", "sh", "-c", script));
	FILE *file = fopen("stats", "re");
	int64_t field[LAST + 1] = {0}, end;

	ck_assert_int_eq(ran.status, 3);
	MUST(file != NULL);
	ck_assert_int_eq(take_varint(file), 1 << 3 | 2);
	end = take_varint(file);
	for (end += ftell(file); ftell(file) < end;) {
		int64_t tag = take_varint(file);

		ck_assert(tag % 8 == 0 && tag >= 8 && tag / 8 <= LAST);
		field[tag / 8] = take_varint(file);
	}
	ck_assert(ftell(file) == end && fgetc(file) == EOF);
	fclose(file);
	ck_assert(field[USER + 1] < 1000000 && field[SYSTEM + 1] < 1000000);
	ck_assert_int_gt(field[USER] * 1000000 + field[USER + 1], 10000);
	ck_assert_int_lt(field[USER] + field[SYSTEM], 60);
	ck_assert_int_ge(field[MAX_RSS], 48 * 1024);
	ck_assert_int_lt(field[MAX_RSS], 96 * 1024);
	ck_assert(field[MINOR_FAULTS] > 0 && field[WAITS] > 0);
}
END_TEST

/* Debian's release lacks these flags, or Bazel's later behaviour, or they are ours alone. */
#define SYSTEM_MOUNTS "$(for p in /bin /lib* /usr; do echo -M $p; done)"
#define HERMETIC "box -h $D -W $D/w " SYSTEM_MOUNTS

static const struct line newer[] = {
	{"\"${0%/*}/../bin/sbx\" linux-sandbox -H -- uname -n", 0, "localhost\n"},
	{"box --help | grep -c ^usage", 0, "1\n"},
	{"box -n -N -- echo ran", 1, ""},
	{"box -P -- id -gn", 0, "tty\n"},
	{"box -RP -- sh -c 'id -u; id -gn; : <>/dev/ptmx'", 0, "0\ntty\n"},
	{"box -D $D/log -- echo ran; test -s ../log", 0, "ran\n"},
	{"box -D$D/log echo ran; test -s ../log", 0, "ran\n"},
	{": >sub/cgroup.procs; \"$0\" -C $D/w/sub -- cat sub/cgroup.procs >seen & wait $!;"
	 "echo $! | cmp - seen",
	 0, ""},
	{"box -C $D/missing -- echo ran", 1, ""},
	{"box -S s -- ln -sf ../dst/old s; cat ../dst/old", 0, "old\n"},
	{"box -l out -- echo ran <&- >&-; cat out", 0, "ran\n"},
	{"echo @loop >loop; box @loop -- echo ran", 1, ""},
	{"printf -- '-H\\0\\n-N\\n' >nul; box @nul -- echo ran", 1, ""},
	{"box @sub -- echo ran", 1, ""},
	{"box -M $D/$(printf %05000d 0) -- echo ran", 1, ""},
	{"box -W $D/dst/ -w $D/src/ -- touch new ../src/new", 0, ""},
	{"box -e $D/w/sub -- touch sub/new; ls sub", 0, ""},
	{"box -M $D -- touch new ../dst/new 2>&-; ls . ../dst", 0,
	 ".:\nnew\nsub\n\n../dst:\nold\n"},
	{"box -w /dev/ptmx -w /dev/pts -w /dev/stdout -- test -c /dev/ptmx", 0, ""},
	{"box -M /proc -M /dev -M / -- test -e /proc/self/fd/1", 0, ""},
	{"box -M $D/src -m / -- echo ran", 1, ""},

	{"box -M $D/src -m $D/dst -W $D/dst/in -- sh -c 'cat f >new; touch ../new 2>&-';"
	 "cat ../src/in/new; ls ../src",
	 0, "in\nf\nin\n"},
	{"box -M $D/other -m $D/src/in -M $D/src -m $D/dst -- cat ../dst/in/f", 0, "other\n"},
	/* Bazel's two ways to give an action a /tmp of its own. */
	{"mkdir -p ../t/root ../t/work; box -M $D/src -m $D/t/root -M $D/w -m $D/t/work -M $D/t "
	 "-m /tmp -w /tmp -W /tmp/work/sub -- sh -c 'cp /tmp/root/f .; [ -e ../../work ] && "
	 "cp f ../../g'; cat sub/f ../t/g",
	 0, "src\nsrc\n"},
	{"mkdir -p ../t/sub; box -M $D/w/sub -m $D/t/sub -M $D/t -m $D/w -w $D/w -W $D/w/sub -- "
	 "touch new ../top; ls sub/new ../t/top",
	 0, "../t/top\nsub/new\n"},

	{HERMETIC " -- sh -c 'pwd -P; cat /src/f; echo new >new; test ! -e /etc'; cat new", 0,
	 "/w\nsrc\nnew\n"},
	{HERMETIC " -- sh -c \"test ! -e $D && test -w /tmp && ls -A /tmp >/dev/null\"", 0, ""},
	{"box -h $D/w/ " SYSTEM_MOUNTS " -- sh -c 'pwd -P; touch sub/new'; ls sub", 0, "/\nnew\n"},
	{HERMETIC " -M $D/other/f -m /w/a/b -- sh -c 'cat a/b; echo x >a/b || exit 5'", 5,
	 "other\n"},
	{"box -h $D/w " SYSTEM_MOUNTS " -M $D/src -m /data -w /data -- touch /data/new; ls ../src",
	 0, "f\nin\nnew\n"},
	{HERMETIC " -e $D/dst -w $D/w/sub -w /dev/shm -w /tmp -- ls /dst", 0, ""},
	{"ln -s $D/src link; box -h $D/w " SYSTEM_MOUNTS " -- test ! -e /link/f", 0, ""},
	{"box -h $D/src -W $D/w " SYSTEM_MOUNTS " -- echo ran", 1, ""},
	{"box -h $D/missing -W $D/missing/w " SYSTEM_MOUNTS " -- echo ran", 1, ""},
};

START_TEST(newer_lines_work)
{
	need_namespaces();
	try_line(OURS, &newer[_i]);
}
END_TEST

/* The limit is that of a user namespace made for the purpose, and not the host's. */
#define NO_NAMESPACES                                                                              \
	"bare() { unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && "               \
	"exec setpriv --bounding-set -all \"$@\"' - \"$0\" \"$@\"; }; "

static const struct line without_namespaces[] = {
	{NO_NAMESPACES "bare -N -T 9 -S ../stats -w $D/src -- touch new ../src/new ../dst/new 2>&-;"
		       "find .. -name new | sort; test -s ../stats",
	 0, "../src/new\n../w/new\n"},
	{NO_NAMESPACES "bare -w /dev/shm -- echo ran", 0, "ran\n"},
	{NO_NAMESPACES "bare -M $D/w/sub -- echo ran", 1, ""},
	{NO_NAMESPACES "bare -H -- echo ran", 1, ""},
};

START_TEST(only_some_flags_need_namespaces)
{
	need_namespaces();
	try_line(OURS, &without_namespaces[_i]);
}
END_TEST

START_TEST(small_n_leaves_no_loopback)
{
	const char *script = "import socket; s = socket.create_server(('127.0.0.1', 0));"
			     "socket.create_connection(s.getsockname())";
	struct ran ran;

	assert_succeeded(run_command(UNCONFINED, "",
				     ARGV(program(OURS), "-N", "--", "python3", "-c", script)));
	ran = run_command(UNCONFINED, "", ARGV(program(OURS), "-n", "--", "python3", "-c", script));
	ck_assert_int_eq(ran.status, 1);
	assert_contains(ran.err, "Errno");
}
END_TEST

START_TEST(p_outlives_the_parent)
{
	const char *script = "\"$0\" -p -- sh -c \"$1\" & i=0;"
			     "until [ -e ready ] || [ $((i += 1)) -gt 900 ]; do sleep 0.02; done";
	const char *command =
		HOLD_LIVENESS_FIFO ": >ready; " AWAIT_GO "; sleep 0.2; echo alive >&9";
	const int liveness = make_liveness_fifo();

	ck_assert_int_eq(
		raw_status(start_session(ARGV("sh", "-c", script, program(OURS), command), NULL)),
		0);
	write_file("go", "");
	ck_assert_str_eq(read_to_end(liveness), "alive\n");
}
END_TEST

START_TEST(a_file_carries_more_mounts_than_argv_could)
{
	enum {
		MOUNTS = 10000
	};
	const char *script = format("ls /in/* | wc -l; cat /in/*/%d", MOUNTS - 1);
	const char *line = "\"$0\" -h \"$2\" @../outside/args " SYSTEM_MOUNTS " -- sh -c \"$1\"";
	const char *source = scratch("outside/f");
	FILE *file;

	need_namespaces();
	write_file(source, "input\n");
	MUST((file = fopen("../outside/args", "we")) != NULL);
	for (int i = 0; i < MOUNTS; i++)
		fprintf(file, "-M\n%s\n-m\n/in/%0200d/%d\n", source, 0, i);
	MUST(fclose(file) == 0);

	struct ran ran = run_command(UNCONFINED, "",
				     ARGV("sh", "-c", line, program(OURS), script, scratch("ws")));

	ck_assert_str_eq(ran.err, "");
	ck_assert_str_eq(ran.out, format("%d\ninput\n", MOUNTS));
}
END_TEST

TEST_MAIN(EACH(plain_lines_agree, plain), EACH(lines_that_need_namespaces_agree, with_namespaces),
	  TIMES(only_n_cuts_off_the_hosts_loopback, BOTH),
	  TIMES(signals_end_the_tree_alike, COUNT(signals) * BOTH),
	  TIMES(a_second_sigterm_kills, BOTH), TIMES(the_tree_dies_with_the_parent, BOTH),
	  TIMES(statistics_tell_what_the_command_used, BOTH), EACH(newer_lines_work, newer),
	  EACH(only_some_flags_need_namespaces, without_namespaces),
	  ONCE(small_n_leaves_no_loopback), ONCE(p_outlives_the_parent),
	  ONCE(a_file_carries_more_mounts_than_argv_could))
