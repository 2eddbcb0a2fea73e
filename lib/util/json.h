/* Reading JSON, and putting arbitrary bytes into it. A NULL value counts as a failed allocation. */
#pragma once

#include <jansson.h>

#include "util/error.h"

#define AUTO_JSON CLEANUP(json_decrefp) json_t *

/*
 * As json_loadb(), which in Jansson 2.14 overruns a buffer if an allocation fails. Here that gives
 * NULL with errno set to ENOMEM, and any other failure clears errno.
 */
json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error);
bool json_is_utf8(const char *bytes, size_t length);
/* Bytes that are not UTF-8 become U+FFFD. A NULL text becomes null. */
json_t *json_lossy(const char *text);
/* Takes the value over, even on failure. */
bool json_put(json_t *object, const char *key, json_t *value);
/* These add the exact bytes under KEY_base64 if they are not all UTF-8. */
bool json_put_bytes(json_t *object, const char *key, const char *bytes, size_t length);
bool json_put_text(json_t *object, const char *key, const char *text);
bool json_put_list(json_t *object, const char *key, const char *const *texts);
/* From NAME=VALUE entries. */
bool json_put_map(json_t *object, const char *key, const char *const *entries);
/* Releases the object, and if ok stores it as one line, to be released with free(). */
int json_finish(json_t *object, bool ok, char **text, sbx_error **err);
