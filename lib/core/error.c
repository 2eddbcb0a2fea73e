#include <stdlib.h>

#include "core/core.h"
#include "util/array.h"
#include "version.h"

SBX_EXPORT const char *sbx_version(void)
{
	return VERSION;
}

SBX_EXPORT void sbx_string_free(char *string)
{
	free(string);
}

SBX_EXPORT int sbx_error_code(const sbx_error *error)
{
	return error ? error->code : 0;
}

SBX_EXPORT const char *sbx_error_message(const sbx_error *error)
{
	return error ? error->message : "no error";
}

SBX_EXPORT const char *sbx_error_name(int code)
{
#define NAME(constant) [-(constant)] = #constant
	static const char *const names[] = {
		NAME(SBX_EINVAL),	NAME(SBX_ENOMEM),  NAME(SBX_ESYSTEM), NAME(SBX_EPOLICY),
		NAME(SBX_EUNSUPPORTED), NAME(SBX_EHELPER), NAME(SBX_ESETUP),  NAME(SBX_EREFUSED),
		NAME(SBX_ETOOBIG),	NAME(SBX_EAGAIN),
	};

	return code < 0 && code > -(int)ARRAY_SIZE(names) ? names[-code] : NULL;
}

SBX_EXPORT void sbx_error_free(sbx_error *error)
{
	error_free(error);
}
