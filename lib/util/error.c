#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/array.h"

/* A failure still gets an error when there is no memory to describe it. */
static const sbx_error no_memory = {SBX_ENOMEM, "out of memory"};

__attribute__((format(printf, 4, 0))) static void
store(sbx_error **err, int code, const char *cause, const char *format, va_list args)
{
	size_t tail = cause ? strlen(cause) + sizeof(": ") : 1;
	sbx_error *error;
	va_list again;
	char *message;
	int length;

	if (!err)
		return;
	va_copy(again, args);
	length = vsnprintf(NULL, 0, format, again);
	va_end(again);
	error = length < 0 ? NULL : malloc(sizeof(*error) + (size_t)length + tail);
	if (!error) {
		*err = (sbx_error *)&no_memory;
		return;
	}
	message = (char *)(error + 1);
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
	if (error != &no_memory)
		free(error);
}

const char *error_name(int code)
{
#define NAME(constant) [-(constant)] = #constant
	static const char *const names[] = {
		NAME(SBX_EINVAL),	NAME(SBX_ENOMEM),  NAME(SBX_ESYSTEM), NAME(SBX_EPOLICY),
		NAME(SBX_EUNSUPPORTED), NAME(SBX_EHELPER), NAME(SBX_ESETUP),  NAME(SBX_EREFUSED),
		NAME(SBX_ETOOBIG),	NAME(SBX_EAGAIN),
	};

	return code < 0 && code > -(int)ARRAY_SIZE(names) ? names[-code] : NULL;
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
