#include "proxy/confine.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proxy_filter.h"
#include "util/fd.h"

/* Binding a socket makes a file, which the filter cannot see. A host without Landlock allows it. */
static void forbid_new_files(void)
{
	enum {
		LANDLOCK_CREATE = 444,
		LANDLOCK_RESTRICT = 446,
		/* The rights of the first ABI, but for reading files and folders. */
		ALL_BUT_READING = 0x1fff & ~0xc
	};
	const uint64_t handled = ALL_BUT_READING;
	AUTO_FD ruleset = (int)syscall(LANDLOCK_CREATE, &handled, sizeof(handled), 0);

	if (ruleset >= 0)
		syscall(LANDLOCK_RESTRICT, ruleset, 0);
}

bool proxy_confine(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
	const struct sock_fprog filter = {sizeof(filter_proxy) / sizeof(struct sock_filter),
					  (struct sock_filter *)filter_proxy};

	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_capset, &header, none) < 0)
		return false;
	forbid_new_files();
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0;
}
