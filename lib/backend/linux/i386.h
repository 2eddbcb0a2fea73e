/*
 * The calls of 32-bit x86, which any process on x86-64 can make. The filter passes those whose
 * native call has no row, and the listener judges the others as that call.
 */
#pragma once

#include <signal.h>
#include <sys/uio.h>

#include "backend/linux/notification.h"

bool i386_is(const struct seccomp_data *data);
bool i386_is_notified(const struct seccomp_data *data, unsigned int conditions);
/* Makes the notification that of the native call and gives 0, or else gives the answer. */
int i386_translate(struct notification *notif);
/* The same where the native call takes the very same arguments, or those of a socketcall(). */
bool i386_unpack(struct notification *notif);
/* The number that a native call has in the architecture of data. */
int i386_number(const struct seccomp_data *data, int native);

/* These read the structures of either architecture into native ones. */

bool notif_read_times(const struct notification *notif, uint64_t address, void *times, size_t size);
bool notif_read_signal(const struct notification *notif, uint64_t address, siginfo_t *info);
bool notif_read_message(const struct notification *notif, uint64_t address, struct msghdr *message);
/* So many of an array of buffers, from the one with that index. */
bool notif_read_parts(const struct notification *notif, uint64_t address, size_t first,
		      struct iovec *parts, size_t count);
/* Takes the room in *length, and sets it to what is used. Gives 0 or an errno value. */
int notif_read_control(const struct notification *notif, const struct msghdr *message,
		       char *control, size_t *length);
/* Where sendmmsg() stores the bytes that it has sent of its first message. */
size_t notif_sent_offset(const struct notification *notif);
