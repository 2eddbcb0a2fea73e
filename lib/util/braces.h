/* Brace expansion as in a shell: "*.{pem,key}" stands for "*.pem" and "*.key". */
#ifndef UTIL_BRACES_H
#define UTIL_BRACES_H

#include "util/strv.h"

/* The first "{" that opens a list of alternatives, or NULL. */
const char *braces_find(const char *text);
/* Appends each text. Fails with E2BIG if words would then hold more than most, or with ENOMEM. */
bool braces_expand(const char *text, size_t most, struct strv *words);

#endif
