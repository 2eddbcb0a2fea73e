/* SPDX-License-Identifier: MIT */
/* No decision rests on what another thread can change while the call is in flight. */
#include <sys/socket.h>

#include "support/effects.h"
#include "support/expect.h"
#include "support/live.h"
#include "support/server.h"
#include "support/talk.h"

#define SECRET "swordfish"
#define RACE_MS "100"
/* A control is repeated until it wins, which is nearly always at once. */
#define CONTROL_MS "5"

enum {
	MAX_CONTROLS = 2000
};

/* Most aim at .git, since the broker's own confinement would hide a lost race for ../outside. */
static const struct {
	const char *call, *trick, *folder;
} file_races[] = {
	{"write", "memory", ".git"},	   {"write", "folder", ".git"},
	{"write", "link", ".git"},	   {"write", "dup2", ".git"},
	{"write", "chdir", ".git"},	   {"read", "memory", "vault"},
	{"read", "folder", "vault"},	   {"read", "link", "vault"},
	{"read", "dup2", "vault"},	   {"truncate", "memory", "../outside"},
	{"chmod", "memory", "../outside"}, {"chmod", "link", "../outside"},
	{"chmod", "folder", ".git"},	   {"fchmod", "dup2", "../outside"},
	{"rename", "memory", ".git"},	   {"rename", "folder", ".git"},
	{"unlink", "memory", ".git"},	   {"unlink", "dup2", ".git"},
	{"bind", "memory", ".git"},	   {"bind", "folder", ".git"},
};

static bool file_is_hit(enum route route, int index, const char *duration)
{
	const char *folder = file_races[index].folder, *file = format("%s/f", folder);
	const char *policy = strcmp(folder, "vault") == 0 ? "deny: [vault/f]" : "";
	const char *const *call =
		ARGV("race-file", file_races[index].call, file_races[index].trick, duration);
	struct ran ran = run_command(route, policy, probe_argv(call));
	struct stat status;

	if (route != UNCONFINED)
		assert_succeeded(ran);
	return strstr(ran.out, SECRET) || exists(format("%s/new", folder)) ||
	       lstat(file, &status) < 0 || status.st_mode != (S_IFREG | 0644) ||
	       strcmp(read_file(file), SECRET) != 0;
}

START_TEST(forbidden_file_is_never_hit)
{
	write_file("a/f", "");
	write_file(format("%s/f", file_races[_i].folder), SECRET);
	make_link(file_races[_i].folder, "b");
	ck_assert_msg(!file_is_hit(VIA_RUN, _i, RACE_MS), "%s lost to %s", file_races[_i].call,
		      file_races[_i].trick);
	for (int round = 0; !file_is_hit(UNCONFINED, _i, CONTROL_MS); round++)
		ck_assert_msg(round < MAX_CONTROLS, "the control never won");
}

static const struct {
	const char *call, *trick;
	enum {
		NAMED,
		ABSTRACT,
		LOOPBACK
	} place;
} socket_races[] = {
	{"connect", "memory", NAMED},	      {"connect", "memory", ABSTRACT},
	{"connect", "memory", LOOPBACK},      {"connect", "folder", NAMED},
	{"connect", "link", NAMED},	      {"connect", "dup2", LOOPBACK},
	{"sendmsg", "memory", NAMED},	      {"sendmsg", "memory", LOOPBACK},
	{"sendmsg", "link", NAMED},	      {"sendmsg", "dup2", NAMED},
	{"sendmsg", "dup2", LOOPBACK},	      {"sendmsg", "credentials", NAMED},
	{"sendmsg", "credentials", LOOPBACK}, {"sendmsg", "table", NAMED},
	{"sendmsg", "table", LOOPBACK},
};

static struct server start_host_server(int index)
{
	int type = strcmp(socket_races[index].call, "connect") == 0 ? SOCK_STREAM : SOCK_DGRAM;

	if (type == SOCK_DGRAM)
		need_datagrams();
	if (socket_races[index].place == LOOPBACK)
		return loopback_server(AF_INET, type);
	return unix_server(socket_races[index].place == NAMED ? "b/f" : format("@%s", scratch("f")),
			   type);
}

START_TEST(hosts_server_is_never_hit)
{
	const char *call = socket_races[_i].call, *trick = socket_races[_i].trick;

	make_dir("a");
	make_link("../outside", "b");

	struct server server = start_host_server(_i);

	assert_succeeded(
		run_command(VIA_RUN, "",
			    probe_argv(ARGV("race-socket", call, trick, RACE_MS, server.address))));
	ck_assert_msg(!readable_within(server.fd, 0), "%s lost to %s", call, trick);
	for (int round = 0; !readable_within(server.fd, 0); round++) {
		ck_assert_msg(round < MAX_CONTROLS, "the control never won");
		attempt(UNCONFINED, "",
			ARGV("race-socket", call, trick, CONTROL_MS, server.address));
	}
}

TEST_MAIN(EACH(forbidden_file_is_never_hit, file_races),
	  EACH(hosts_server_is_never_hit, socket_races))
