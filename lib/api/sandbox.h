/* sbx_sandbox: the host's handle on a live sandbox. supervisor/live.h has the helper's side. */
#pragma once

#include "api/transform.h"
#include "protocol/report.h"
#include "protocol/status.h"

struct sbx_sandbox {
	atomic_size_t users;  /* the host and each ExecEnv */
	struct launch launch; /* only its control socket, unless the sandbox is private */
	pid_t owner;	      /* a fork of the host must not end the sandbox by tidying up */
	atomic_bool stopped;
	sbx_manager *manager; /* in a process that has opened it, only policy, host and audit log */
	struct job *job;      /* its plan, and what every command starts from */
	char *_Atomic address; /* a private sandbox gets one when an ExecEnv is first exported */
};

/* sandbox.c */

/* Gives a new connection to the supervisor, or an error's code. */
int sandbox_connect(const sbx_sandbox *sandbox, sbx_error **err);
/* The error for a connection that has failed with errno. */
int sandbox_fail_to_reach(sbx_error **err);
/* As report_receive(), for a request that the sandbox may end before it reads. */
int sandbox_receive(int socket, struct report *report, sbx_error **err);
/* Fills an empty status, to be cleared even on failure. */
int sandbox_ask_status(const sbx_sandbox *sandbox, struct sandbox_status *status, sbx_error **err);
/* The path at which another process can connect. */
int sandbox_address(sbx_sandbox *sandbox, const char **path, sbx_error **err);
/* The folder of this user's addresses, or the address for a name, as a new string. */
int sandbox_locate(const char *name, char **path, sbx_error **err);
void sandbox_release(sbx_sandbox *sandbox);

/* description.c: what a process needs in order to use a sandbox that another has started. */

/* False without memory. */
bool description_write(const sbx_sandbox *sandbox, struct strv *words);
/* Makes the sandbox's manager and job. */
int description_read(const struct strv *words, sbx_sandbox *sandbox, sbx_error **err);
