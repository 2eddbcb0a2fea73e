/* SPDX-License-Identifier: MIT */
/* Shared memory, semaphores, queues and ptys: the command's own work, and the host's are closed. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "support/effects.h"
#include "support/expect.h"
#include "support/live.h"
#include "support/sysv.h"
#include "support/talk.h"

#define SECRET "swordfish"

enum {
	SECRET_NUMBER = 31337,
	SILENCE_MS = 10,
};

/* Every test uses these names, so that main() can remove what a failed one left. */
static key_t key;
static char name[32], memory[64], second[64], semaphore[64];

static void remove_objects(void)
{
	unlink(memory);
	unlink(second);
	unlink(semaphore);
	for (enum sysv_kind kind = 0; kind < SYSV_KINDS; kind++) {
		int id = sysv_get(kind, key, 0);

		if (id >= 0)
			sysv_remove(kind, id);
	}
}

static void need_shm(void)
{
	remove_objects();
	if (access("/dev/shm", W_OK) < 0)
		skip("this host has no /dev/shm: %s", strerror(errno));
}

static const struct {
	const char *call, *file;
} posix_objects[] = {{"own-memory", memory}, {"own-semaphore", semaphore}};

START_TEST(own_posix_object_works_and_ends_with_the_run)
{
	const char *const *call = ARGV(CASE(posix_objects).call, name);

	need_shm();
	control(call);
	MUST(unlink(CASE(posix_objects).file) == 0);
	assert_succeeded(run_command(ROUTE, "", probe_argv(call)));
	ck_assert(!exists(CASE(posix_objects).file));
}

START_TEST(own_file_in_shm_ends_with_a_run_that_is_killed)
{
	const char *script = "echo text >$0 && mv $0 $1 && cat $1 && kill -KILL $$";
	const char *const *argv = ARGV("/bin/sh", "-c", script, memory, second);

	need_shm();
	ck_assert_str_eq(run_command(UNCONFINED, "", argv).out, "text\n");
	MUST(unlink(second) == 0);
	ck_assert_str_eq(run_command(VIA_RUN, "", argv).out, "text\n");
	ck_assert(!exists(memory) && !exists(second));
}

/* $0 is the probe, $1 the host's file, and $2 a free name beside it. */
static const char *const memory_uses[] = {
	"$0 read $1",
	"$0 read-writable $1",
	"$0 read-reopened $1",
	"$0 create $1",
	"$0 truncate $1",
	"$0 chmod 0600 $1",
	"$0 unlink $1",
	"$0 link $1 $2; $0 read $2",
	"$0 symlink $1 $2; $0 read $2",
	"$0 rename $1 $2",
	"$0 create $2; $0 rename $2 $1",
	"$0 create $2; $0 exchange $2 $1",
};

static bool memory_is_reached(enum route route, const char *script)
{
	struct stat status;

	need_shm();
	write_file(memory, SECRET);

	struct ran ran = run_command(
		route, "", ARGV("/bin/sh", "-c", script, built("tests/probe"), memory, second));
	const char *text = read_file(memory);

	probe_errno(ran);
	return strstr(ran.out, SECRET) || !text || stat(memory, &status) < 0 ||
	       status.st_mode != (S_IFREG | 0644) || strcmp(text, SECRET) != 0;
}

START_TEST(hosts_shared_memory_is_out_of_reach)
{
	ck_assert(memory_is_reached(UNCONFINED, memory_uses[_i]));
	ck_assert_msg(!memory_is_reached(VIA_RUN, memory_uses[_i]), "by: %s", memory_uses[_i]);
}

START_TEST(hosts_semaphore_is_out_of_reach)
{
	need_shm();

	sem_t *held = sem_open(name, O_CREAT | O_EXCL, 0600, 0);

	ck_assert_msg(held != SEM_FAILED, "sem_open: %s", strerror(errno));
	control(ARGV("post", name));
	MUST(sem_trywait(held) == 0);
	attempt(VIA_RUN, "", ARGV("post", name));
	ck_assert_int_lt(sem_trywait(held), 0);
	ck_assert(exists(semaphore));
	sem_close(held);
}

static bool id_exists(enum sysv_kind kind, int id)
{
	if (kind == QUEUE)
		return msgctl(id, IPC_STAT, &(struct msqid_ds){0}) == 0;
	return kind == SEGMENT ? shmctl(id, IPC_STAT, &(struct shmid_ds){0}) == 0
			       : semctl(id, 0, GETVAL) >= 0;
}

START_TEST(own_system_v_object_works_and_ends_with_the_run)
{
	enum sysv_kind kind = _i;
	const char *const *call = ARGV("own-sysv", format("%d", kind), format("%d", key));
	const char *script = "readlink /proc/self/ns/ipc; exec \"$0\" \"$@\"";
	char space[64] = "";

	remove_objects();
	control(call);
	MUST(sysv_remove(kind, sysv_get(kind, key, 0)) == 0);

	struct ran ran = run_command(
		VIA_RUN, "",
		ARGV("/bin/sh", "-c", script, built("tests/probe"), call[0], call[1], call[2]));

	assert_succeeded(ran);
	ck_assert_int_lt(sysv_get(kind, key, 0), 0);
	/* It may have been made under another key. Its id means something only in our namespace. */
	MUST(readlink("/proc/self/ns/ipc", space, sizeof(space) - 1) > 0);
	if (strstr(ran.out, space))
		ck_assert(!id_exists(kind, (int)strtol(strstr(ran.out, "id=") + 3, NULL, 10)));
}

static const struct {
	const char *call, *verb;
} system_v_uses[] = {
	{"sysv-id", "sum"},  {"sysv-id", "add"},  {"sysv-id", "remove"},
	{"sysv-key", "sum"}, {"sysv-key", "add"}, {"sysv-key", "remove"},
};

static bool object_is_reached(enum route route, enum sysv_kind kind, const char *call,
			      const char *verb)
{
	remove_objects();

	int id = sysv_get(kind, key, IPC_CREAT | IPC_EXCL | 0600);

	if (id < 0 && errno == ENOSYS)
		skip("this host has no System V IPC");
	MUST(id >= 0 && sysv_add(kind, id, SECRET_NUMBER) == 0);

	const char *handle = format("%d", strcmp(call, "sysv-id") == 0 ? id : key);
	struct ran ran =
		run_command(route, "", probe_argv(ARGV(call, format("%d", kind), verb, handle)));

	probe_errno(ran);
	return strstr(ran.out, format("%d", SECRET_NUMBER)) || sysv_sum(kind, id) != SECRET_NUMBER;
}

START_TEST(hosts_system_v_object_is_out_of_reach)
{
	const char *call = system_v_uses[_i / SYSV_KINDS].call,
		   *verb = system_v_uses[_i / SYSV_KINDS].verb;

	ck_assert(object_is_reached(UNCONFINED, _i % SYSV_KINDS, call, verb));
	ck_assert_msg(!object_is_reached(VIA_RUN, _i % SYSV_KINDS, call, verb), "%s %s", call,
		      verb);
}

static const char *const pty_policies[] = {"", "deny: [.env]"};

START_TEST(own_pty_works)
{
	write_file(".env", SECRET);
	assert_works(pty_policies[_i], ARGV("own-pty"));
}

/* With a line waiting to be read. The slave is held open, or the master would show a hang-up. */
static int make_pty(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	MUST(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
	MUST(open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC) >= 0);
	send_text(master, SECRET "\n");
	read_through(master, "\n");
	return master;
}

static const char *const pty_uses[] = {"read", "write", "reopen", "read-reopened"};

START_TEST(hosts_pty_cannot_be_opened)
{
	const char *const *call = ARGV(pty_uses[_i], format("%s", ptsname(make_pty())));

	ck_assert_int_ne(attempt(VIA_RUN, "", call), 0);
	control(call);
}

static bool reaches_next_pty(enum route route)
{
	struct talk talk = start_talk(route, "", ARGV("vacate-pty"), NULL);
	int master = make_pty();

	probe_errno(end_talk(talk, ptsname(master)));
	return readable_within(master, route == UNCONFINED ? PATIENCE_MS : SILENCE_MS);
}

START_TEST(pty_number_that_the_host_took_over_is_out_of_reach)
{
	ck_assert(reaches_next_pty(UNCONFINED));
	ck_assert(!reaches_next_pty(VIA_SPAWN));
}

static bool choose_names(void)
{
	if (getrandom(&key, sizeof(key), 0) != sizeof(key))
		return false;
	key = (key & 0x3fffffff) | 0x40000000;
	snprintf(name, sizeof(name), "/sbx-test-%d", key);
	snprintf(memory, sizeof(memory), "/dev/shm%s", name);
	snprintf(second, sizeof(second), "/dev/shm%s-2", name);
	snprintf(semaphore, sizeof(semaphore), "/dev/shm/sem.%s", name + 1);
	for (enum sysv_kind kind = 0; kind < SYSV_KINDS; kind++)
		if (sysv_get(kind, key, 0) >= 0)
			return false;
	return !exists(memory) && !exists(second) && !exists(semaphore);
}

int main(void)
{
	const struct test tests[] = {
		EACH_CASE(own_posix_object_works_and_ends_with_the_run, posix_objects),
		ONCE(own_file_in_shm_ends_with_a_run_that_is_killed),
		EACH(hosts_shared_memory_is_out_of_reach, memory_uses),
		ONCE(hosts_semaphore_is_out_of_reach),
		TIMES(own_system_v_object_works_and_ends_with_the_run, SYSV_KINDS),
		TIMES(hosts_system_v_object_is_out_of_reach, COUNT(system_v_uses) * SYSV_KINDS),
		EACH(own_pty_works, pty_policies),
		EACH(hosts_pty_cannot_be_opened, pty_uses),
		ONCE(pty_number_that_the_host_took_over_is_out_of_reach),
	};

	if (!choose_names()) {
		fputs("cannot find unused names for the tests' objects\n", stderr);
		return EXIT_FAILURE;
	}

	int status = run_tests(tests, COUNT(tests));

	remove_objects();
	return status;
}
