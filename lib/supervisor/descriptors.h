/* Carrying the passed descriptors from the host, through supervisor and init, to the command. */
#pragma once

#include "supervisor/run.h"

/* Takes the plan's descriptors from a socket, or if that is -1 from where they were inherited. */
int descriptors_take(struct command *command, int socket, sbx_error **err);
/* child_keep_only(), for a few of the helper's own descriptors and then the passed ones. */
bool descriptors_keep_with(struct command *command, int *own, size_t count);
/* Moves each to the command's number for it, which may displace the channel. */
int descriptors_place(const struct command *command, int *channel, sbx_error **err);
/* Closes our copies, so that the other side sees the command close them. */
/* Takes the next of those that passed_decode() has listed, which may be -1. */
int descriptors_accept(struct command *command, int fd, sbx_error **err);
void descriptors_release(struct command *command);
