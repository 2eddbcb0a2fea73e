/* What the explain*.c files share. */
#ifndef CORE_EXPLAIN_H
#define CORE_EXPLAIN_H

#include "core/core.h"

void explain_put_name(struct buf *out, const char *name);
/* The built-in rules, with the secrets that they hide on this host today. */
int explain_builtin(struct buf *out, const sbx_manager *manager, const struct selection *selection,
		    sbx_error **err);

#endif
