/* Copies of tools' configuration files that keep the settings and hold no credential. */
#pragma once

#include "util/buf.h"

enum {
	REDACT_MOST_BYTES = 1 << 20
};

/*
 * Appends the copy to out. The last part of name picks the format, which is npm's if the name is
 * unknown. Text that is malformed, not 8-bit or too long gives an empty file of that format, so a
 * caller need read only one byte more than the most. False without memory.
 */
bool redact(const char *name, const char *text, size_t length, struct buf *out);
