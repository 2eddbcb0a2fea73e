/* Turning signals into events on a descriptor, and resetting them for the command. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct caught {
	int number;
	int from_terminal; /* not a bool, so that no padding goes down the pipe */
};

void signals_block_all(void);
/* Unblocks a signal, after setting its action unless that is NULL. */
void signals_let_through(int number, const struct sigaction *action);
/* Catches SIGCHLD, and if asked the signals that a host sends. Gives a descriptor, or -1. */
int signals_catch(bool for_command);
/* After that, catches one more. It interrupts a call, which a terminal could repeat for good. */
void signals_catch_also(int number);
/*
 * Stops this process if the terminal has told its job to. That has to wait until the command has
 * stopped, which it cannot do without its tracer.
 */
void signals_allow_stop(void);
/* False once there is no more. */
bool signals_next(int fd, struct caught *caught);
/*
 * A descriptor that SIGCHLD makes readable, or -1. On Linux the signal stays blocked, which spares
 * a traced process a stop.
 */
int signals_watch_children(void);
void signals_drain(int fd);
/* These two put everything back to the default, for the command. */
void signals_reset(void);
void signals_unblock_all(void);
void signals_die_of(int number);
