/* SPDX-License-Identifier: MIT */
/*
 * A program that is linked with allocator.c asks leave for each allocation, its libraries' too, by
 * a call of getpid() that bears this mark. The tracer fails that call as it would any other.
 */
#ifndef TESTS_ALLOCATOR_H
#define TESTS_ALLOCATOR_H

#include <stdbool.h>

#define ALLOCATION_MARK 0x5b8a110cUL

/*
 * While this is set nothing is asked, which is far quicker. It counts allocations down, and the one
 * that brings it to 0 fails. Nothing is counted while *allocator_paused holds.
 */
extern long *allocator_countdown;
extern const bool *allocator_paused;

/* The code that last failed to grow a block, or NULL. */
void *allocator_stunted(void);
/* Blocks that have been allocated and not freed. */
long allocator_blocks(void);

#endif
