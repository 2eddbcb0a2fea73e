#include "util/array.h"

#include <stdint.h>
#include <stdlib.h>

void *array_grow(void *items, size_t count, size_t item_size)
{
	size_t capacity = 8;

	while (capacity < count)
		capacity *= 2;
	if (items && count < capacity)
		return items;
	if (items)
		capacity *= 2;
	if (capacity >= SIZE_MAX / item_size)
		return NULL;
	return realloc(items, (capacity + 1) * item_size);
}
