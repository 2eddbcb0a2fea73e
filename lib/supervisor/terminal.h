/* Sharing the host's terminal with the command. */
#pragma once

#include "supervisor/run.h"

/* Decides whether the command joins the host's job, and if not takes the helper out of it. */
void terminal_attach(struct run *run);
/* Makes fd the terminal of the session that this process leads, if it is a free pseudo-terminal. */
bool terminal_take(int fd);
/* Puts the run's own terminal in raw mode, for a command that gets a second one behind it. */
void terminal_pass_through(void);
/* Puts the host's job in the foreground. */
bool terminal_take_back(const struct run *run);
/* Does that if a shell inside took the terminal and died with it. */
void terminal_restore(const struct run *run);
