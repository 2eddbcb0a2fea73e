/* What the explain*.c files share. */
#ifndef API_EXPLAIN_H
#define API_EXPLAIN_H

#include "api/api.h"

void explain_put_name(struct buf *out, const char *name);
/* The built-in rules, with the secrets that they hide on this host today. */
int explain_builtin(struct buf *out, const sbx_manager *manager, const struct selection *selection,
		    sbx_error **err);

#endif
