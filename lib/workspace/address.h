/*
 * A live sandbox's address is a socket in a folder of the user's state. It is in use for as long as
 * something listens there, so neither a crash nor a reboot can leave a name taken.
 */
#pragma once

#include "util/strv.h"

#define ADDRESS_FOLDER "sandboxes"

/* Whether a user may give a sandbox that name. */
int address_check_name(const char *name, sbx_error **err);
/* These two give a socket or an error's code. The first makes the folder, and listens. */
int address_claim(const char *path, sbx_error **err);
/* Fails with SBX_EINVAL if no sandbox is there. */
int address_connect(const char *path, sbx_error **err);
/* Removes the address unless it is in use. */
void address_tidy(const char *path);
/* Removes the addresses that are not in use, and appends the names of the rest, in order. */
int address_list(const char *folder, struct strv *names, sbx_error **err);
