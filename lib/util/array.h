/* Arrays: the size of a fixed one, and growing an allocated one. */
#pragma once

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Makes room for one more item after count, and for a terminator behind it. The capacity follows
 * from count, so the array must only ever grow through here. On failure the array is unchanged.
 */
void *array_grow(void *items, size_t count, size_t item_size);
