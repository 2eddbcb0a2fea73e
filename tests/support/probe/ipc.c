/* SPDX-License-Identifier: MIT */
/*
 * Shared memory, semaphores, queues and ptys. What a call makes it leaves, for the run to
 * remove.
 */
#include "probe.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../sysv.h"

static long do_own_memory(char **a)
{
	const int fresh = O_RDWR | O_CREAT | O_EXCL;

	NEED(shm_open(a[0], fresh, 0600) >= 0 && shm_unlink(a[0]) == 0);
	NEED(shm_open(a[0], O_RDWR, 0) < 0 && errno == ENOENT);

	int fd = shm_open(a[0], fresh, 0600);

	NEED(fd >= 0 && ftruncate(fd, 1) == 0 && fchmod(fd, 0640) == 0);
	NEED(shm_open(a[0], fresh, 0600) < 0 && errno == EEXIST);

	const volatile char *bytes = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	pid_t child = fork_bounded();

	if (child == 0)
		_exit(write(shm_open(a[0], O_RDWR, 0), "!", 1) != 1);
	NEED(exits_well(child) && bytes != MAP_FAILED && bytes[0] == '!');
	NEED(shm_open(a[0], O_RDONLY, 0) >= 0);
	return 0;
}

static long do_post(char **a)
{
	sem_t *semaphore = sem_open(a[0], O_CREAT, 0600, 0);

	return semaphore == SEM_FAILED ? -1 : sem_post(semaphore);
}

static long do_own_semaphore(char **a)
{
	sem_t *semaphore = sem_open(a[0], O_CREAT | O_EXCL, 0600, 0);

	NEED(semaphore != SEM_FAILED && sem_close(semaphore) == 0 && sem_unlink(a[0]) == 0);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(do_post(a) < 0);
	NEED(exits_well(child) && (semaphore = sem_open(a[0], 0)) != SEM_FAILED);
	return sem_trywait(semaphore);
}

static long do_own_sysv(char **a)
{
	const int fresh = IPC_CREAT | IPC_EXCL | 0600;
	enum sysv_kind kind = (enum sysv_kind)number(a[0]);
	key_t key = (key_t)number(a[1]);
	int id = sysv_get(kind, IPC_PRIVATE, 0600);

	NEED(id >= 0);

	bool held = sysv_add(kind, id, 3) == 0 && sysv_sum(kind, id) == 3;

	NEED(sysv_remove(kind, id) == 0 && held);
	NEED(sysv_get(kind, key, 0) < 0 && errno == ENOENT);
	NEED((id = sysv_get(kind, key, fresh)) >= 0);
	NEED(sysv_get(kind, key, fresh) < 0 && errno == EEXIST);

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(sysv_add(kind, sysv_get(kind, key, 0), 7) < 0);
	NEED(exits_well(child) && sysv_sum(kind, id) == 7);
	/* Not even its owner may look at it now. */
	if (kind == SEGMENT)
		NEED(shmctl(id, IPC_SET,
			    &(struct shmid_ds){.shm_perm = {.uid = getuid(), .gid = getgid()}}) ==
		     0);
	return printf("id=%d\n", id);
}

static long use_sysv(enum sysv_kind kind, const char *verb, int id)
{
	if (is(verb, "add"))
		return sysv_add(kind, id, 1);
	if (is(verb, "remove"))
		return sysv_remove(kind, id);

	int sum = sysv_sum(kind, id);

	return sum < 0 ? -1 : printf("%d\n", sum);
}

static long do_sysv_id(char **a)
{
	return use_sysv((enum sysv_kind)number(a[0]), a[1], (int)number(a[2]));
}

/* With IPC_CREAT, which must not make an object that was there already the caller's. */
static long do_sysv_key(char **a)
{
	enum sysv_kind kind = (enum sysv_kind)number(a[0]);
	int id = sysv_get(kind, (key_t)number(a[2]), IPC_CREAT | 0600);

	return id < 0 ? -1 : use_sysv(kind, a[1], id);
}

static long open_pty(int *master)
{
	const char *name;

	NEED((*master = posix_openpt(O_RDWR | O_NOCTTY)) >= 0);
	NEED(grantpt(*master) == 0 && unlockpt(*master) == 0 && (name = ptsname(*master)));
	return open(name, O_RDWR | O_NOCTTY);
}

static long log_in(int master, int slave)
{
	NEED(setsid() >= 0 && ioctl(slave, TIOCSCTTY, 0) == 0);
	NEED(carries(open("/dev/tty", O_RDWR), master));
	return 0;
}

static long do_own_pty(char **a)
{
	int master, slave = (int)open_pty(&master);

	(void)a;
	NEED(slave >= 0 && isatty(slave) && carries(slave, master));
	NEED(carries(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY), master));

	pid_t child = fork_bounded();

	if (child == 0)
		_exit(log_in(master, slave) < 0);
	NEED(exits_well(child));
	return 0;
}

/* Closes a pty, and writes to the one that the test then makes, most likely with that number. */
static long do_vacate_pty(char **a)
{
	int master, slave = (int)open_pty(&master);
	const char *path;

	(void)a;
	NEED(slave >= 0 && close(slave) == 0 && close(master) == 0 && (path = consult("closed")));
	slave = open(path, O_WRONLY | O_NOCTTY);
	return slave < 0 ? -1 : write(slave, "!", 1);
}

#endif

const struct call ipc_calls[] = {
#ifdef __linux__
	{"own-pty", 0, do_own_pty},
	{"vacate-pty", 0, do_vacate_pty},
	/* NAME */
	{"own-memory", 1, do_own_memory},
	{"own-semaphore", 1, do_own_semaphore},
	{"post", 1, do_post},
	/* KIND KEY */
	{"own-sysv", 2, do_own_sysv},
	/* KIND sum|add|remove NUMBER */
	{"sysv-id", 3, do_sysv_id},
	{"sysv-key", 3, do_sysv_key},
#endif
	{0},
};
