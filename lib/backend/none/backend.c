/* The back end that confines nothing. */
#include "backend/backend.h"

int backend_always_there(const sbx_policy *policy, const struct host *host,
			 struct features *features, sbx_error **err)
{
	(void)policy, (void)host, (void)err;
	features->available = true;
	return 0;
}

void backend_suggest_stronger(enum guarantee guarantee, const struct features *features,
			      struct buf *text)
{
	(void)guarantee, (void)features;
	buf_addf(text, "use a stronger back end");
}

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	(void)policy, (void)features;
	return 0;
}

/* Every device is there already. */
static const enum key keys[] = {BACKEND_COMMON_KEYS, KEY_DEVICES, KEY_COUNT};

const struct backend backend_none = {
	.keys = keys,
	.probe = backend_always_there,
	.guarantees = guarantees,
	.remedy = backend_suggest_stronger,
};
