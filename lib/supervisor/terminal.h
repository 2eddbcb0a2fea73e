/* Sharing the host's terminal with the command. */
#pragma once

#include "supervisor/run.h"

/* Decides whether the command joins the host's job, and if not takes the helper out of it. */
void terminal_attach(struct run *run);
/* Makes fd the terminal of the session that this process leads, if it is a free pseudo-terminal. */
bool terminal_take(int fd);
/*
 * Under `ask` a host gives the command a terminal in place of its own. Init then leads the session,
 * or the command's end would hang up on the processes that linger. Gives whether it does.
 */
bool terminal_lead(const struct run *run);
/* Puts this process in the foreground of that terminal. False if there is none. */
bool terminal_join(const struct run *run);
/* Puts the run's own terminal in raw mode, for a command that gets a second one behind it. */
void terminal_pass_through(void);
/* Puts the host's job in the foreground. */
bool terminal_take_back(const struct run *run);
/* Does that if a shell inside took the terminal and died with it. */
void terminal_restore(const struct run *run);
