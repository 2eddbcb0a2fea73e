/*
 * A request brings a command to a sandbox that stands already. It goes from the library to the
 * supervisor, and from there to the process inside that starts the command.
 */
#pragma once

#include "protocol/wire.h"
#include "supervisor/run.h"

/* Reads a request into an empty command. */
int request_receive(int socket, struct command *command, sbx_error **err);
/* The same a frame at a time. Gives 1 while more are to come. */
int request_take(struct command *command, struct incoming *incoming, sbx_error **err);
/* Sends the plan and the command's descriptors inwards, and nothing that leads to the host. */
bool request_forward(int socket, const struct command *command);
/* Closes this process's copies of what that sends. */
void request_release(struct command *command);
