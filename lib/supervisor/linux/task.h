/* What /proc says of one task. */
#ifndef SUPERVISOR_LINUX_TASK_H
#define SUPERVISOR_LINUX_TASK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct signal_sets {
	uint64_t caught;
	uint64_t ignored; /* by choice or by default */
};

/* /proc may be of some other PID namespace, and then its numbers are not those of the calls. */
bool task_ids_are_ours(void);
/* A number from one of its files; of several on a line, the last. -1 if there is none. */
int64_t task_number(pid_t pid, const char *file, const char *label, int base);
/* -1 if it cannot be read. Also counts the threads of its process. */
int64_t task_umask(pid_t tid, int64_t *threads);
/* The letter for its state, or 0. */
char task_state(pid_t tid);
/* Both empty if they cannot be read. */
struct signal_sets task_signals(pid_t tid);
/* Whether it has called execve() since it was forked. False if that cannot be read. */
bool task_has_executed(pid_t process);
/* The first of its threads that is sought, or 0. */
pid_t task_find_thread(pid_t process, bool (*is_sought)(pid_t tid, void *context), void *context);
/* Our id for the task that has this one in the sandbox's PID namespace, or 0. */
pid_t task_find_inner(pid_t inner);

#endif
