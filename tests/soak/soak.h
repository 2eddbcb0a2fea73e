/* SPDX-License-Identifier: MIT */
/*
 * A trial is one run, drawn from the seed and its number. Threads make trials under shared managers
 * in several legs, and between legs everything that the process holds is counted.
 */
#ifndef TESTS_SOAK_H
#define TESTS_SOAK_H

#include <limits.h>
#include <stdatomic.h>

#include "support/expect.h"
#include "support/live.h"

enum {
	THREADS = 16,
	/* A kill delay that no load uses up, so that under it SIGKILL is a wrong result. */
	AMPLE_MS = 30000,
	/* How long a command waits to be ended. It then exits with a code that no trial accepts. */
	LINGER_SECONDS = 60,
	HANG_SECONDS = 120,
};

/* The name of the helpers that get killed, and the content of the file that trials mount. */
#define MORTAL_NAME "mortal-helper"
#define MOUNTED_TEXT "+mounted"

enum trait {
	RESIDENT = 1 << 0,
	BARE = 1 << 1, /* no namespaces */
	ULIMIT = 1 << 2,
	LIMITED = 1 << 3,
	PRIVATE_TMP = 1 << 4,
	AUDITED = 1 << 5,
	MORTAL = 1 << 6,  /* its helpers get killed */
	RENEWED = 1 << 7, /* each leg has a new manager, whose first users race */
	LIVE = 1 << 8,	  /* all its trials are commands of one sandbox */
};

struct setting {
	int traits;
	int kill_delay_ms;
	sbx_manager *manager;
	sbx_sandbox *sandbox;
};

/* Something that the main thread does to the others. It is under way while the counts differ. */
struct event {
	atomic_long begun, ended;
};

/* Any stronger order would hide races in the library from ThreadSanitizer. */
#define PEEK(counter) atomic_load_explicit(&(counter), memory_order_relaxed)
#define BUMP(counter) atomic_fetch_add_explicit(&(counter), 1, memory_order_relaxed)

/* The umask after that many changes. */
#define UMASK_AFTER(changes) ((changes) % 2 ? 027 : 022)

struct world {
	long seed;
	const char *actor, *outside, *audit_log;
	const char *tmp_file;	/* each run with a private /tmp makes this same one */
	long memory, processes; /* limits that no one else has, which mark our cgroups */
	struct event kills, umask_changes;
};

enum interference {
	LEAVE_ALONE,
	CANCEL,
	SIGNAL,
	STOP_AND_CONTINUE,
	STOP_AND_CANCEL,
	ABANDON, /* sbx_process_free() with no wait */
};

struct trial {
	/* What is to happen. */
	long number;
	const struct setting *setting;
	bool spawned, piped;
	bool reads_input, reads_mount, trespasses, forks, ignores_term, lingers;
	int exit_code, work_us, timeout_ms;
	enum interference interference;
	bool from_afar; /* another thread interferes while this one waits */
	int delay_us, signal;

	char token[32], target[PATH_MAX];
	char script[256]; /* all that the command prints, if nothing cuts it short */

	/* What did. */
	sbx_error *error;
	sbx_result *result;
	char output[2][256];
	bool made_target;
	bool met_kill, met_umask_change;
	int umask;
};

/* trial.c */

void trial_draw(struct trial *trial, const struct world *world, const struct setting *settings,
		size_t count);
void trial_run(struct trial *trial, struct world *world);

/* verdict.c */

/* What is wrong with how it went, or NULL. */
const char *verdict(const struct trial *trial);

/* census.c */

enum holding {
	DESCRIPTORS,
	HEAP_BYTES,
	RESIDENT_KB,
	PROCESSES,
	/* The most that any one has. An ordinary user can count only a supervisor's slots. */
	SUPERVISOR_KB,
	SUPERVISOR_DESCRIPTORS,
	SUPERVISOR_SLOTS,
	INNER_KB, /* of init, the spawner and the reapers */
	INNER_DESCRIPTORS,
	MOUNTS,
	CGROUPS,
	FILES,
	HOLDINGS
};

extern const char *const holding_names[HOLDINGS];

void census_take(const struct world *world, long counts[HOLDINGS]);
long census_descriptors(void);
/* A pidfd for one of our children of that name that lives, or -1. It reaps the dead if told to. */
int census_find_child(const char *name, bool reap);

#endif
