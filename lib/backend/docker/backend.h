/* What the two halves of the Docker back end share. */
#ifndef BACKEND_DOCKER_BACKEND_H
#define BACKEND_DOCKER_BACKEND_H

#include "backend/backend.h"

#define DOCKER_LOCAL "unix://"

int docker_probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err);
/* The variables that the engine's program runs with. False without memory. */
bool docker_engine_env(const struct engine *engine, struct strv *env);

#endif
