/* A command's standard streams: feeding its input, and collecting its output. */
#pragma once

#include "supervisor/run.h"

/* Replaces command->standard where the plan asks for a terminal, a capture or a merger. */
int streams_open(const struct run *run, struct command *command, sbx_error **err);
/* Moves the command's ends to descriptors 0 to 2. Where it has none, those stay as they are. */
bool streams_place(struct command *command);
/* Lets go of descriptors 0 to 2, so that the other side sees the command close them. */
void streams_release(bool keep_stderr);
void streams_poll(struct command *command, struct polling *polling);
void streams_serve(struct command *command);
/* Collects what is left once the command is gone, and marks each cut. False without memory. */
bool streams_finish(struct command *command);
/* Afterwards: from now on, discards what the command's background processes write. */
void streams_drain(struct command *command);
