/* SHA-256, for names that no one may be able to make collide. */
#pragma once

#include <stdint.h>

/* The first 64 bits of the digest of a text. */
uint64_t sha256_prefix(const char *text);
