/* Finding a container engine that can be trusted, and asking what it can do. */
#pragma once

#include "backend/backend.h"

#define DOCKER_LOCAL "unix://"

struct engine {
	char program[PATH_MAX];
	struct strv env; /* the variables that the program runs with */
	int64_t cpus;
	bool podman;
	bool rootless;
	bool filters; /* it can apply a seccomp profile */
	bool swaps;   /* its limit on memory leaves swap out */
};

/* If there is an engine, features->state becomes a struct engine. */
int docker_probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err);
void docker_release(void *engine);
