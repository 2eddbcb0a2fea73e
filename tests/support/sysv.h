/* SPDX-License-Identifier: MIT */
/* The three kinds of System V object, each as a holder of one number. The probe uses this too. */
#ifndef TESTS_SYSV_H
#define TESTS_SYSV_H

#include <stddef.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

enum sysv_kind {
	SEGMENT,
	SEMAPHORE,
	QUEUE,
	SYSV_KINDS,
};

struct sysv_message {
	long type;
	int value;
};

static inline int sysv_get(enum sysv_kind kind, key_t key, int flags)
{
	if (kind == SEGMENT)
		return shmget(key, sizeof(int), flags);
	return kind == SEMAPHORE ? semget(key, 1, flags) : msgget(key, flags);
}

static inline int sysv_remove(enum sysv_kind kind, int id)
{
	if (kind == SEGMENT)
		return shmctl(id, IPC_RMID, NULL);
	return kind == SEMAPHORE ? semctl(id, 0, IPC_RMID) : msgctl(id, IPC_RMID, NULL);
}

static inline int sysv_add(enum sysv_kind kind, int id, int value)
{
	if (kind == SEMAPHORE)
		return semop(id, &(struct sembuf){0, (short)value, IPC_NOWAIT}, 1);
	if (kind == QUEUE)
		return msgsnd(id, &(struct sysv_message){1, value}, sizeof(int), IPC_NOWAIT);

	int *held = shmat(id, NULL, 0);

	if (held == (void *)-1)
		return -1;
	*held += value;
	return shmdt(held);
}

/* The sum of what was added, or -1. This empties a queue. */
static inline int sysv_sum(enum sysv_kind kind, int id)
{
	struct sysv_message message;
	int sum = 0;

	if (kind == SEMAPHORE)
		return semctl(id, 0, GETVAL);
	if (kind == QUEUE) {
		while (msgrcv(id, &message, sizeof(int), 0, IPC_NOWAIT) > 0)
			sum += message.value;
		return sum ? sum : -1;
	}

	const int *held = shmat(id, NULL, SHM_RDONLY);

	if (held == (void *)-1)
		return -1;
	sum = *held;
	shmdt(held);
	return sum;
}

#endif
