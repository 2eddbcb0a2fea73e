#include "util/cleanup.h"

#include <errno.h>
#include <stdlib.h>

void cleanup_free(void *pointer_variable)
{
	const int cause = errno;

	free(*(void **)pointer_variable);
	errno = cause;
}
