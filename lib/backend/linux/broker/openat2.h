/*
 * openat2(). Its flags lie in memory that the caller can change, so the kernel never gets the call.
 * The broker opens the file, or else the caller makes an openat() in its place.
 */
#ifndef BACKEND_LINUX_BROKER_OPENAT2_H
#define BACKEND_LINUX_BROKER_OPENAT2_H

#include "backend/linux/notification.h"

/* Gives the call the arguments of openat(), and then its RESOLVE flags. 0 or an errno value. */
int openat2_unpack(struct notification *notif);
int openat2_open(struct notification *notif);
/* The action for landlock_restrict_self(2). */
int openat2_note_landlock(const struct run *run);

/* open.c */

bool open_only_reads(int flags);
/* Gives ANSWER_CONTINUE where an openat() would be left to the kernel. */
int open_by_flags(struct notification *notif);

#endif
