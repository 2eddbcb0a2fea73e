/* The helper's side of the ulimit back end. The supervisor sets the limits for every back end. */
#include <unistd.h>
#ifdef __linux__
#include <sys/capability.h>
#endif

#include "supervisor/backend_ops.h"

/* With CAP_SYS_RESOURCE, root could lift its limits again. */
static int confine(struct run *run, sbx_error **err)
{
	int rc = 0;
#ifdef __linux__
	static const cap_value_t resource[] = {CAP_SYS_RESOURCE};

	if (geteuid() != 0 || cap_get_bound(CAP_SYS_RESOURCE) == 0)
		return 0;
	cap_t caps = cap_get_proc();
	if (!caps || cap_drop_bound(CAP_SYS_RESOURCE) < 0 ||
	    cap_set_flag(caps, CAP_EFFECTIVE, 1, resource, CAP_CLEAR) < 0 ||
	    cap_set_flag(caps, CAP_INHERITABLE, 1, resource, CAP_CLEAR) < 0 ||
	    cap_set_proc(caps) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot drop CAP_SYS_RESOURCE");
	cap_free(caps);
#endif
	(void)run, (void)err;
	return rc;
}

const struct backend_ops backend_ops_ulimit = {
	.serves_live = true, .memory_is_rlimit = true, .confine = confine};
