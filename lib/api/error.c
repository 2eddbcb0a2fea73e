/* sbx_error, and the functions that belong to no object. */
#include <stdlib.h>

#include "api/export.h"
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
	return error_name(code);
}

SBX_EXPORT void sbx_error_free(sbx_error *error)
{
	error_free(error);
}
