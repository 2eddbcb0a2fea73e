#include "util/resource_error.h"

#include <errno.h>

bool is_shortage(int cause)
{
	return cause == ENOMEM || cause == ENOBUFS || cause == EAGAIN || cause == EMFILE ||
	       cause == ENFILE;
}

int shortage_note(int *shortage, int cause)
{
	if (shortage && is_shortage(cause))
		*shortage = cause;
	return cause;
}

bool shortage_unless(int *shortage, bool ok)
{
	if (!ok)
		shortage_note(shortage, errno);
	return ok;
}

int shortage_fail(int rc, int shortage, const char *what, sbx_error **err)
{
	if (rc < 0 || !shortage)
		return rc;
	errno = shortage;
	return error_errno(err, shortage == ENOMEM ? SBX_ENOMEM : SBX_ESYSTEM, "%s", what);
}
