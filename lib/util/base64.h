/* Base64 encoding, as in RFC 4648. */
#ifndef UTIL_BASE64_H
#define UTIL_BASE64_H

#include "util/buf.h"

void base64_encode(const char *bytes, size_t length, struct buf *text);

#endif
