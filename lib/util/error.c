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

void error_make(sbx_error **err, int code, bool with_errno, const char *format, ...)
{
	const int saved = errno;
	va_list args;

	if (!err)
		return;
	const char *cause = with_errno ? strerror(saved) : NULL;
	const size_t tail = cause ? strlen(cause) + sizeof(": ") : 1;
	va_start(args, format);
	const int length = vsnprintf(NULL, 0, format, args);
	va_end(args);
	sbx_error *error = length < 0 ? NULL : malloc(sizeof(*error) + (size_t)length + tail);
	if (error) {
		char *message = (char *)(error + 1);

		va_start(args, format);
		vsnprintf(message, (size_t)length + 1, format, args);
		va_end(args);
		if (cause)
			snprintf(message + length, tail, ": %s", cause);
		*error = (sbx_error){code, message};
	}
	*err = error ? error : fallback_error(code);
	errno = saved;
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
