/* The helper's side of the back end that confines nothing. */
#include "supervisor/backend_ops.h"

static int confine(struct run *run, sbx_error **err)
{
	(void)run, (void)err;
	return 0;
}

const struct backend_ops backend_ops_none = {.serves_live = true, .confine = confine};
