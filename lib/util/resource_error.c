#include "util/resource_error.h"

#include <errno.h>

bool is_resource_error(int cause)
{
	return cause == ENOMEM || cause == ENOBUFS || cause == EAGAIN || cause == EMFILE ||
	       cause == ENFILE;
}

int resource_error_save(int *resource_error, int cause)
{
	if (resource_error && is_resource_error(cause))
		*resource_error = cause;
	return cause;
}

bool resource_error_unless(int *resource_error, bool ok)
{
	if (!ok)
		resource_error_save(resource_error, errno);
	return ok;
}

int resource_error_report(int rc, int resource_error, const char *what, sbx_error **err)
{
	if (rc < 0 || !resource_error)
		return rc;
	errno = resource_error;
	return error_errno(err, resource_error == ENOMEM ? SBX_ENOMEM : SBX_ESYSTEM, "%s", what);
}
