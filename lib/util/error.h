/* Making the errors that sbx.h hands out. */
#pragma once

#include "sbx.h"
#include "util/cleanup.h"

#define PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct sbx_error {
	int code;
	const char *message;
};

/* Leaves errno as it was, and with_errno appends the text for it. */
void error_make(sbx_error **err, int code, bool with_errno, const char *format, ...) PRINTF(4);
#define error_store(err, code, ...) error_make(err, code, false, __VA_ARGS__)
#define error_store_errno(err, code, ...) error_make(err, code, true, __VA_ARGS__)
void error_free(sbx_error *error);
/* Hands an error on to the caller, or frees it if that wants none. Yields its code. */
int error_pass(sbx_error *error, sbx_error **err);
const char *error_name(int code);

/* Macros, so that a static analyser sees that they yield the code, and never 0. */
#define error_set(err, code, ...) (error_store(err, code, __VA_ARGS__), code)
#define error_errno(err, code, ...) (error_store_errno(err, code, __VA_ARGS__), code)
#define error_nomem(err) error_set(err, SBX_ENOMEM, "out of memory")
