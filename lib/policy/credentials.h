/*
 * The key `credentials`. Each real value is taken out of the host's variables as they are captured,
 * so all other code sees only its stand-in.
 */
#pragma once

#include "policy/host.h"
#include "protocol/secrets.h"

/* Moves the values from host->env to host->secrets, and leaves stand-ins wherever they stood. */
int credentials_capture(const sbx_policy *policy, struct host *host, sbx_error **err);
/* For a host that another process has captured: adds the values that this process has. */
bool credentials_recapture(const sbx_policy *policy, struct host *host);
/* Overwrites each real value in the text, which may be NULL, with its stand-in. */
void credentials_conceal(const struct host *host, char *text);
/* Lists their hosts under `hosts`, and conceals their values in env.set. */
int credentials_compile(sbx_policy *policy, const struct host *host, sbx_error **err);
/* Fails unless each variable had a value that can be used. */
int credentials_require(const sbx_policy *policy, const struct host *host, sbx_error **err);
/* Sets the stand-ins, and strikes their names from dropped. With no list, only the missing ones. */
bool credentials_set_variables(const struct host *host, struct strv *env, struct strv *dropped);
/* Fills an empty message, to be cleared even on failure. env is what commands start from. */
bool credentials_describe(const sbx_policy *policy, const struct host *host, const struct strv *env,
			  struct secrets_message *message);
