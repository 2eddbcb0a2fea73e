#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/array.h"

/* For each code, the error that a failure gets when there is no memory to describe it. */
static const struct {
	const char *name;
	sbx_error fallback;
} codes[] = {
#define CODE(constant) [-(constant)] = {#constant, {constant, "out of memory"}}
	CODE(SBX_EINVAL),	CODE(SBX_ENOMEM),  CODE(SBX_ESYSTEM), CODE(SBX_EPOLICY),
	CODE(SBX_EUNSUPPORTED), CODE(SBX_EHELPER), CODE(SBX_ESETUP),  CODE(SBX_EREFUSED),
	CODE(SBX_ETOOBIG),	CODE(SBX_EAGAIN),
};

static sbx_error *fallback_error(int code)
{
	return (sbx_error *)&codes[error_name(code) ? -code : -SBX_ENOMEM].fallback;
}

__attribute__((format(printf, 4, 0))) static void
store(sbx_error **err, int code, const char *cause, const char *format, va_list args)
{
	size_t tail = cause ? strlen(cause) + sizeof(": ") : 1;
	va_list again;

	if (!err)
		return;
	va_copy(again, args);
	const int length = vsnprintf(NULL, 0, format, again);
	va_end(again);
	sbx_error *error = length < 0 ? NULL : malloc(sizeof(*error) + (size_t)length + tail);
	if (!error) {
		*err = fallback_error(code);
		return;
	}
	char *message = (char *)(error + 1);
	vsnprintf(message, (size_t)length + 1, format, args);
	if (cause)
		snprintf(message + length, tail, ": %s", cause);
	*error = (sbx_error){code, message};
	*err = error;
}

void error_store(sbx_error **err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	store(err, code, NULL, format, args);
	va_end(args);
}

void error_store_errno(sbx_error **err, int code, const char *format, ...)
{
	int cause = errno;
	va_list args;

	va_start(args, format);
	store(err, code, strerror(cause), format, args);
	va_end(args);
	errno = cause;
}

void error_free(sbx_error *error)
{
	if (error && error != fallback_error(error->code))
		free(error);
}

const char *error_name(int code)
{
	return code < 0 && code > -(int)ARRAY_SIZE(codes) ? codes[-code].name : NULL;
}

int error_pass(sbx_error *error, sbx_error **err)
{
	int code = error->code;

	if (err)
		*err = error;
	else
		error_free(error);
	return code;
}
