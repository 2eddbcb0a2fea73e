/* Giving up root's powers. */
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "backend/linux/linux.h"
#include "util/array.h"

static bool is_among(cap_value_t cap, const cap_value_t *caps, int count)
{
	for (int i = 0; i < count; i++)
		if (caps[i] == cap)
			return true;
	return false;
}

/* Root keeps what it needs to work in another user's folder, or to restore owners. */
int capabilities_drop(const struct run *run, sbx_error **err)
{
	static const cap_value_t for_files[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER};
	int count = userns_is_privileged() ? (int)ARRAY_SIZE(for_files) : 0, rc = 0;
	cap_t kept = cap_init();

	/* This needs a capability itself; no_new_privs holds the line where that is missing. */
	for (cap_value_t cap = 0; !run->plan.is_probe && cap < (cap_value_t)cap_max_bits(); cap++)
		if (!is_among(cap, for_files, count) && cap_drop_bound(cap) < 0)
			break;
	if (!kept ||
	    (count && (cap_set_flag(kept, CAP_PERMITTED, count, for_files, CAP_SET) < 0 ||
		       cap_set_flag(kept, CAP_EFFECTIVE, count, for_files, CAP_SET) < 0)) ||
	    cap_set_proc(kept) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot drop capabilities");
	cap_free(kept);
	if (rc == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot set no_new_privs");
	return rc;
}
