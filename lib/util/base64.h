/* Base64, as in RFC 4648. */
#pragma once

#include "util/buf.h"

void base64_encode(const char *bytes, size_t length, struct buf *text);
/* Takes either alphabet, with or without padding. False if the text is something else. */
bool base64_decode(const char *text, struct buf *bytes);
char base64_digit(unsigned int bits, bool is_for_url);
/* The six bits of a digit of either alphabet, or -1. */
int base64_bits(char digit);
