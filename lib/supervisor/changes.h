/* The key `changes`: each command has a change set, which its result lists. */
#pragma once

#include "supervisor/run.h"

/* Before the rules are resolved, so that they close the folder of the sets to the command. */
int changes_prepare(struct run *run, sbx_error **err);
/* Once they are resolved. */
int changes_check(const struct run *run, sbx_error **err);
/* A command's recorder, which the first call makes. NULL without memory. */
struct recorder *changes_recorder(struct run *run, struct command *command);
/* Call often during long work, so that init sees no block in it. True if this has told init. */
bool changes_say_busy(struct run *run);
/* Whether a command is to end, so that none of its calls should wait any longer. */
bool changes_are_too_late(const struct run *run, const struct command *command);
/* Warns that a change was refused, since what undoes it could not be kept. */
void changes_warn_unkept(const struct run *run, struct command *command, const char *path,
			 int cause);
/* Ends a command's set, and lists it in the report. Later changes begin another. */
void changes_end(struct run *run, struct command *command);
/* The same in a live sandbox, but that a staged set stays open, and lists all changes so far. */
void changes_conclude(struct run *run, struct command *command);
