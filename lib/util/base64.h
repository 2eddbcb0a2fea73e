/* Base64 encoding, as in RFC 4648. */
#pragma once

#include "util/buf.h"

void base64_encode(const char *bytes, size_t length, struct buf *text);
