/* A whole back end, for toy.sh. Its commands cannot put a byte into any file. */
#include <sys/resource.h>

#include "backend/backend.h"
#include "supervisor/backend_ops.h"

static const enum key keys[] = {KEY_COUNT};

const struct backend backend_toy = {.level = LEVEL_LIMITS, .keys = keys};

static int confine(struct run *run, sbx_error **err)
{
	(void)run;
	if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) < 0)
		return error_errno(err, SBX_ESETUP, "toy: cannot limit the size of files");
	return 0;
}

const struct backend_ops backend_ops_toy = {.confine = confine};
