/* SPDX-License-Identifier: MIT */
/* A live sandbox's line, which no public function shows. No sandbox-exec is started. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/seatbelt/seatbelt.h"
#include "protocol/wire.h"
#include "supervisor/live.h"
#include "support/live.h"
#include "support/support.h"
#include "util/fd.h"

#define LISTING "(allow process-info-listpids)"

struct line {
	struct strv argv, env;
};

static void free_line(void *line)
{
	strv_clear(&((struct line *)line)->argv);
	strv_clear(&((struct line *)line)->env);
	free(line);
}

static const struct line *line_for(enum lifetime lifetime, const struct command_plan *command)
{
	const struct sandbox_plan plan = {.lifetime = lifetime,
					  .helper = (char *)built("libexec/sbx-helper"),
					  .access.workspace = (char *)scratch("ws")};
	CLEANUP(tree_clear) struct rule_tree tree = {0};
	struct line *line = defer(free_line, calloc(1, sizeof(*line)));

	MUST(tree_resolve(&plan.access, TREE_INSPECT, &tree, NULL, NULL) == 0);
	MUST(seatbelt_command(&plan, command, &tree, &line->argv, &line->env));
	return line;
}

static int next_message(int channel)
{
	struct message message = {0};

	ck_assert(readable_within(channel, PATIENCE_MS) && channel_await(channel, &message));
	ck_assert_str_eq(message.text, "");
	return message.type;
}

START_TEST(only_a_live_sandbox_may_list_processes)
{
	const struct command_plan command = {.cwd = "/"};

	ck_assert(strstr(line_for(LIFETIME_PRIVATE, &command)->argv.items[2], LISTING));
	ck_assert(!strstr(line_for(LIFETIME_ONE_SHOT, &command)->argv.items[2], LISTING));
}

START_TEST(the_helper_inside_becomes_the_spawner)
{
	int channel[2], spawner[2], reaper[2], request[2];
	struct command_plan command = {.cwd = "/"};
	struct stat st;

	MUST(fd_socketpair(CHANNEL_TYPE, channel) && fd_socketpair(SOCK_STREAM, spawner) &&
	     fd_socketpair(CHANNEL_TYPE, reaper) && fd_socketpair(SOCK_STREAM, request));
	MUST(fstat(spawner[1], &st) == 0 &&
	     passed_encode(SPAWNER_FD, spawner[1], &st, &command.passed));
	const struct line *line = line_for(LIFETIME_PRIVATE, &command);
	char **inside = line->argv.items + strings_find(strv_items(&line->argv), "--") + 1;
	const pid_t pid = fork();

	if (pid == 0 && dup2(channel[1], CHANNEL_FD) >= 0 && fcntl(spawner[1], F_SETFD, 0) == 0)
		execve(inside[0], inside, (char *const *)strv_items(&line->env));
	if (pid == 0)
		_exit(1);
	strv_clear(&command.passed);
	close(channel[1]);
	ck_assert_int_eq(next_message(channel[0]), MESSAGE_READY);
	MUST(wire_send_fds(spawner[0], FRAME_REAPER, 0, (const int[]){reaper[1], request[1], -1},
			   NULL));
	ck_assert_int_eq(next_message(reaper[0]), MESSAGE_WAITING);
	close(request[0]);
	close(spawner[0]);
	ck_assert_int_eq(raw_status(pid), 0);
}

TEST_MAIN(ONCE(only_a_live_sandbox_may_list_processes), ONCE(the_helper_inside_becomes_the_spawner))
