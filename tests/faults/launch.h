/* SPDX-License-Identifier: MIT */
/* A host that runs the trespasser, and what must hold of that whatever goes wrong. */
#ifndef TESTS_LAUNCH_H
#define TESTS_LAUNCH_H

#include "scene.h"
#include "sweep.h"

/* If a policy names it, it is judged too. */
#define AUDIT_LOG "../audit.log"

#define AUDITED "audit: " AUDIT_LOG "\n"
#define NO_NAMESPACES "linux.namespaces: off\n"
#define RESIDENT "linux.resident: true\n"
#define ULIMIT "backend: ulimit\n"

enum way {
	BY_RUN,
	BY_SPAWN,    /* with pipes */
	BY_TERMINAL, /* and input */
	BY_EXPORT,
};

enum place {
	IN_OWN_SANDBOX,
	IN_PRIVATE_SANDBOX,
	IN_NAMED_SANDBOX, /* through a handle that was opened by its name */
};

struct launch {
	int promises;
	const char *policy; /* more lines of YAML */
	enum way way;
	bool is_cold;		    /* the host makes the manager too, and so the probe */
	bool spares_manager;	    /* but meets no fault until it has the ExecEnv */
	void (*before_start)(void); /* in the host, once it has the ExecEnv; may be NULL */
	enum place place;
	/* A child of the host, which can be killed, starts the private sandbox or opens the named.
	 */
	bool is_forked;
};

/* Sets the scene, once in a test. */
void launch_prepare(const struct launch *given);
/* May be called again, with the path of another helper. */
struct subject launch_subject(const char *helper);

#endif
