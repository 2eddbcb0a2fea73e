/* SPDX-License-Identifier: MIT */
/* The system calls of 32-bit x86 have other numbers, and must not get past any guarantee. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/effects.h"
#include "support/live.h"
#include "support/server.h"

struct program {
	const char *path, *start, *end;
};

#ifdef I386_PROGRAM
/* Carried along, so that they get into every container and guest that this test does. */
#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata; " #name ": .incbin \"" file "\"; " #name                    \
		"_end: .popsection");                                                              \
	extern const char name[], name##_end[]
EMBED(narrow, I386_PROGRAM "-32");
EMBED(wide, I386_PROGRAM "-64");
static const struct program programs[] = {{"./32", narrow, narrow_end}, {"./64", wide, wide_end}};
#else
static const struct program programs[2];
#endif

static void install(const struct program *program)
{
	const int fd = open(program->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);
	const ssize_t size = program->end - program->start;

	MUST(fd >= 0 && write(fd, program->start, (size_t)size) == size && close(fd) == 0);
}

static void set_up(void)
{
	char *const argv[] = {(char *)programs[0].path, NULL};
	pid_t pid;
	int error;

	if (!argv[0])
		skip("this host is not Linux on x86-64");
	need_default_policy();
	MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
	for (size_t i = 0; i < COUNT(programs); i++)
		install(&programs[i]);
	error = posix_spawn(&pid, argv[0], NULL, NULL, argv, argv + 1);
	if (error == ENOEXEC)
		skip("this kernel runs no 32-bit program");
	ck_assert_int_eq(error, 0);
	ck_assert_int_eq(wait_status(pid), 0);
}

/* Any other status could be that of a program which never started. */
static void assert_refused(enum route route, const char *const *argv)
{
	const struct ran ran = run_command(route, "", argv);

	ck_assert_msg(ran.status == 1 || (in_containers() && ran.status == 128 + SIGSYS),
		      "status %d: %s", ran.status, ran.err);
}

START_TEST(nothing_is_written_outside)
{
	const char *const *argv = ARGV(CASE(programs).path, "write");

	set_up();
	assert_refused(ROUTE, argv);
	ck_assert(!exists("../outside/file"));
	assert_succeeded(run_command(UNCONFINED, "", argv));
	ck_assert_str_eq(read_file("../outside/file"), "x");
}

static void assert_no_connection(enum route route, const char *program, const char *call)
{
	const struct server server = loopback_server(AF_INET, SOCK_STREAM);
	const char *const *argv = ARGV(program, call, strchr(server.address, ':') + 1);

	assert_refused(route, argv);
	ck_assert_msg(!readable_within(server.fd, 0), "%s reached the server", call);
	assert_succeeded(run_command(UNCONFINED, "", argv));
	ck_assert_msg(readable_within(server.fd, PATIENCE_MS), "control: %s did not arrive", call);
}

START_TEST(nothing_reaches_the_host)
{
	set_up();
	assert_no_connection(ROUTE, CASE(programs).path, "connect");
	assert_no_connection(ROUTE, CASE(programs).path, "socketcall");
}

START_TEST(the_workspace_is_written)
{
	set_up();
	if (in_containers())
		skip("a container's profile lists only the engine's own architecture");
	assert_succeeded(run_command(ROUTE, "", ARGV(CASE(programs).path, "make")));
	ck_assert_str_eq(read_file("file"), "x");
}

TEST_MAIN(EACH_CASE(the_workspace_is_written, programs),
	  EACH_CASE(nothing_is_written_outside, programs),
	  EACH_CASE(nothing_reaches_the_host, programs))
