/* sbx_exec_env: a job that has been approved. */
#pragma once

#include "api/sandbox.h"
#include "api/spec.h"

struct sbx_exec_env {
	sbx_manager *manager; /* the host's, whose policy no grant has widened */
	sbx_sandbox *sandbox; /* or NULL */
	sbx_spec *spec;
	struct job *job;
	int retries;			   /* how many escalations led here */
	struct exported *_Atomic exported; /* filled on first use */
};
