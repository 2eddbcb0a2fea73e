#ifndef UTIL_ARRAY_H
#define UTIL_ARRAY_H

#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Makes room for one more item after count, and for a spare one behind it. The capacity follows
 * from count, so the array must only ever grow through here. NULL leaves it as it was.
 */
void *array_grow(void *items, size_t count, size_t item_size);

#endif
