/* The back end that confines nothing. */
#include "backend/backend.h"

/* Every device is there already. */
static const enum key keys[] = {KEY_DEVICES, KEY_COUNT};

const struct backend backend_none = {.level = LEVEL_NONE, .keys = keys};
