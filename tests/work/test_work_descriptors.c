/* SPDX-License-Identifier: MIT */
/* The descriptors that a command gets beside its standard streams. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/home.h"
#include "support/network.h"

#define ROUTE ((enum route)(_i % ROUTES))

enum {
	GIVEN = 40,
	WITHHELD = 41,
	MOST = 64
};

/* A pipe that holds the text, and has no writer. */
static int filled_pipe(const char *text)
{
	int ends[2];

	MUST(pipe2(ends, O_CLOEXEC) == 0);
	send_text(ends[1], text);
	close(ends[1]);
	return ends[0];
}

/* So that an exported ExecEnv inherits it. */
static void leave_open_as(int fd, int number)
{
	MUST(fd >= 0 && dup2(fd, number) == number && close(fd) == 0);
}

static void free_env(void *env)
{
	sbx_exec_env_free(env);
}

static const sbx_exec_env *env_with(int fd, const char *policy, const char *script)
{
	sbx_spec *spec = owned_spec(BASH(script));

	leave_open_as(fd, GIVEN);
	OK(sbx_spec_add_fd(spec, GIVEN, GIVEN, &err));
	return defer(free_env, make_env(policy, spec));
}

/* Runs a script outside, in which "box" is sbx run on the host under test. */
static struct ran with_cli(const char *script)
{
	const char *flags = "", *settings = getenv("SBX_TEST_SET");
	char *rest = format("%s", settings ? settings : "");

	for (const char *word; (word = strtok_r(rest, " ", &rest));)
		flags = format("%s --set %s", flags, word);
	set_home("home");
	write_file("box", format("#!/bin/sh\nexec '%s' run%s \"$@\"\n", built("bin/sbx"), flags));
	MUST(chmod("box", 0755) == 0);
	MUST(unsetenv("MAKEFLAGS") == 0 && unsetenv("MAKELEVEL") == 0);
	return run_command(UNCONFINED, "", BASH(format("PATH=$PWD:$PATH\n%s", script)));
}

static const char *const policies[] = {"", "linux: {resident: true}", "audit: ../outside/log",
				       "backend: ulimit\nmode: danger-full-access",
				       "backend: none\nmode: danger-full-access"};

/* The low numbers are those at which the helper keeps its own. */
START_TEST(each_arrives_under_its_number_and_no_other_does)
{
	static const int numbers[] = {9, 3, 8, 4, 7, 5, 6, 63};
	const char *script =
		"for n in 3 4 5 6 7 8 9 63; do cat <&$n; done; "
		"for n in {10..62} {64..99}; do [ ! -e /dev/fd/$n ] || echo leaked $n; done";
	sbx_spec *spec = owned_spec(BASH(script));

	leave_open_as(filled_pipe(""), WITHHELD);
	OK(sbx_spec_add_fd(spec, filled_pipe("replaced"), 3, &err));
	for (size_t i = 0; i < COUNT(numbers); i++)
		OK(sbx_spec_add_fd(spec, filled_pipe(format("%d ", numbers[i])), numbers[i], &err));

	const struct ran ran = run_env(VIA_RUN, defer(free_env, make_env(policies[_i], spec)));

	assert_succeeded(ran);
	ck_assert_str_eq(ran.out, "3 4 5 6 7 8 9 63 ");
}
END_TEST

START_TEST(a_command_that_names_one_does_not_get_it)
{
	const char *const *argv = ARGV("cat", "/dev/fd/41");

	leave_open_as(filled_pipe("private"), WITHHELD);
	ck_assert_str_eq(run_command(ROUTE, "", argv).out, "");
	ck_assert_str_eq(run_command(UNCONFINED, "", argv).out, "private");
}
END_TEST

START_TEST(an_exported_env_keeps_just_those_of_the_spec)
{
	const sbx_exec_env *env = env_with(filled_pipe("given"), "", "cat /dev/fd/40 /dev/fd/41");
	struct ran ran;

	leave_open_as(filled_pipe("private"), WITHHELD);
	ck_assert_str_eq(run_env(VIA_SPAWN, env).out, "given");
	leave_open_as(filled_pipe("another"), GIVEN);
	ran = run_env(VIA_SPAWN, env);
	ck_assert_str_eq(ran.out, "");
	assert_contains(ran.err, "descriptor 40 is not the one");
	close(GIVEN);
	assert_contains(run_env(VIA_SPAWN, env).err, "cannot take descriptor 40");
}
END_TEST

START_TEST(the_reader_sees_the_command_close_it)
{
	sbx_spec *spec = make_spec(SHELL("echo said >&3; exec 3>&-; " LINGER));
	sbx_process *process;
	sbx_exec_env *env;
	int ends[2];

	MUST(pipe2(ends, O_CLOEXEC) == 0);
	OK(sbx_spec_add_fd(spec, ends[1], 3, &err));
	env = make_env("", spec);
	OK(sbx_spawn(env, &process, &err));
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	close(ends[1]);
	ck_assert_str_eq(read_to_end(ends[0]), "said\n");
	sbx_process_free(process);
}
END_TEST

/* Under the second, only mounts would hold the workspace's .git. */
static const char *const file_policies[] = {
	"", "expose: ':secrets'\nwrite: ':autorun'\ntmp: shared\nhard_links: shared"};

START_TEST(a_file_for_reading_cannot_be_changed)
{
	const char *script = "cat /dev/fd/40; echo more >>/dev/fd/40; chmod 600 /dev/fd/40; "
			     "perl -e 'open F, \"<&=40\"; chmod 0600, *F; utime 1, 1, *F'";
	const char *path = _i / ROUTES % 2 ? ".git/description" : "../outside/file";
	struct stat st;

	make_repository(".");
	write_file(path, "text\n");
	MUST(chmod(path, 0644) == 0);
	ck_assert_str_eq(run_env(ROUTE, env_with(open(path, O_RDONLY),
						 file_policies[_i / ROUTES / 2], script))
				 .out,
			 "text\n");
	ck_assert_str_eq(read_file(path), "text\n");
	ck_assert(stat(path, &st) == 0 && (st.st_mode & 0777) == 0644 && st.st_mtime != 1);

	assert_succeeded(run_command(UNCONFINED, "", BASH(script)));
	ck_assert_str_eq(read_file(path), "text\nmore\n");
	ck_assert(stat(path, &st) == 0 && (st.st_mode & 0777) == 0600 && st.st_mtime == 1);
}
END_TEST

START_TEST(a_secret_for_writing_cannot_be_read)
{
	const char *script = "echo more >>/dev/fd/40; cat /dev/fd/40";
	const char *path = scratch("home/.ssh/id_ed25519");

	set_home("home");
	write_file(path, "key\n");
	ck_assert_str_eq(run_env(ROUTE, env_with(open(path, O_WRONLY), "", script)).out, "");
	ck_assert_str_eq(read_file(path), "key\nmore\n");
	assert_contains(run_command(UNCONFINED, "", BASH(script)).out, "key");
}
END_TEST

START_TEST(a_connected_socket_works)
{
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	assert_succeeded(run_env(ROUTE, env_with(ends[0], "", "echo said >&40")));
	read_through(ends[1], "said\n");
}
END_TEST

static void assert_refused(int fd, const char *why)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env;

	OK(sbx_spec_add_fd(spec, fd, 7, &err));
	FAILS(try_transform(owned_policy(""), spec, &env, &err), SBX_EUNSUPPORTED, "descriptor 7",
	      why);
}

START_TEST(what_cannot_be_confined_is_refused)
{
	write_file("file", "");
	assert_refused(open(".", O_RDONLY), "a folder");
	assert_refused(open("file", O_PATH), "no open file");
	assert_refused(eventfd(0, 0), "no open file");
	assert_refused(socket(AF_INET, SOCK_STREAM, 0), "a socket");
	assert_refused(socket(AF_UNIX, SOCK_DGRAM, 0), "a socket");
}
END_TEST

START_TEST(a_folder_as_standard_input_leads_to_no_secret)
{
	write_file(scratch("home/.ssh/id_ed25519"), "key\n");

	const struct ran ran = with_cli("set -- cat /dev/stdin/../home/.ssh/id_ed25519; "
					"\"$@\" <.; box -- \"$@\" <.");

	ck_assert_str_eq(ran.out, "key\n");
	assert_contains(ran.err, namespaces_in_use() ? "descriptor 0 is a folder" : "denied");
}
END_TEST

START_TEST(bad_numbers_are_refused)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	const int fd = filled_pipe("");

	FAILS(sbx_spec_add_fd(spec, fd, 2, &err), SBX_EINVAL, "sbx_spec_set_stream_fd");
	FAILS(sbx_spec_add_fd(spec, -1, 3, &err), SBX_EINVAL, "descriptor -1");
	for (int i = 0; i < MOST; i++)
		OK(sbx_spec_add_fd(spec, fd, 3 + i, &err));
	FAILS(sbx_spec_add_fd(spec, fd, 3 + MOST, &err), SBX_EINVAL, "at most 64");
	assert_exited(owned_run("", spec), 0);
}
END_TEST

/* Prints the two tokens of make -j3, as a client of either kind of jobserver would take them. */
#define TAKE_TOKENS                                                                                \
	"echo 'a=${MAKEFLAGS##*-auth=}; a=${a%% *}; case $a in fifo:*) head -c2 ${a#*:};; "        \
	"*) head -c2 <&${a%,*};; esac' >take; "

static const struct {
	const char *script, *out;
} sessions[] = {
	{"box -- diff <(echo a) <(echo b)", "1c1\n< a\n---\n> b\n"},
	{"box -- grep --file=<(echo b) -f<(echo c) <(printf 'a\\nb\\nc\\n')", "b\nc\n"},
	{"box -- dd status=none if=/proc/self/fd/3 3<<<a", "a\n"},
	{"box -- cp <(echo a) >(cat) | cat", "a\n"},
	{"box --keep-fd 3 --keep-fd 5 -- sh -c 'cat <&3; cat <&4; cat <&5' 3<<<a 4<<<b 5<<<c",
	 "a\nc\n"},
	{"box -- sh -c 'cat /dev/fd/3' 3<<<a; box -- sh -c 'cat<&3;x=/dev/fd/3' 3<<<a", ""},
	{"box --keep-fd 5 -- echo ran 5<&-; echo $?", "125\n"},
	/* Each recipe ends only if the other one runs beside it. */
	{"mkfifo meet; printf 'all: a b\\na:; @echo met >meet\\nb:; @cat meet\\n' >inner; "
	 "echo 'all:; +@box --timeout 20s -- make -sf inner' >outer; make -sj2 -f outer",
	 "met\n"},
	{TAKE_TOKENS "mkfifo ../outside/jobs; exec 3<>../outside/jobs; echo ++ >&3; "
		     "MAKEFLAGS=\"-j3 --jobserver-auth=fifo:$PWD/../outside/jobs -- A=b\" "
		     "box --timeout 20s -- sh take",
	 "++"},
	{TAKE_TOKENS "export MAKEFLAGS='-j3 --jobserver-auth=3,4'; echo ++ >file; "
		     "box -- sh take 3<file 4<file; "
		     "box --set env.drop=MAKEFLAGS -- sh -c 'cat <&3' 3< <(echo a) 4<&3",
	 ""},
};

START_TEST(sbx_run_passes_those_that_are_named)
{
	const struct ran ran = with_cli(sessions[_i].script);

	ck_assert_msg(strcmp(ran.out, sessions[_i].out) == 0, "%s%s", ran.out, ran.err);
	assert_lacks(ran.err, "blocked");
}
END_TEST

TEST_MAIN(EACH(each_arrives_under_its_number_and_no_other_does, policies),
	  TIMES(a_command_that_names_one_does_not_get_it, ROUTES),
	  ONCE(an_exported_env_keeps_just_those_of_the_spec),
	  ONCE(the_reader_sees_the_command_close_it),
	  TIMES(a_file_for_reading_cannot_be_changed, COUNT(file_policies) * 2 * ROUTES),
	  TIMES(a_secret_for_writing_cannot_be_read, ROUTES),
	  TIMES(a_connected_socket_works, ROUTES), ONCE(what_cannot_be_confined_is_refused),
	  ONCE(a_folder_as_standard_input_leads_to_no_secret), ONCE(bad_numbers_are_refused),
	  EACH(sbx_run_passes_those_that_are_named, sessions))
