/*
 * The proxy reads what a command sends, and needs nothing but the network and the resolver's
 * files.
 */
#include <unistd.h>

#include "proxy/proxy.h"

#ifdef __linux__

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

bool confine_self(void)
{
	enum {
		LANDLOCK_CREATE = 444,
		LANDLOCK_RESTRICT = 446,
		/* The rights of the first ABI, but for reading files and folders. */
		ALL_BUT_READING = 0x1fff & ~0xc
	};
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
	const uint64_t handled = ALL_BUT_READING;
	int ruleset;

	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_capset, &header, none) < 0)
		return false;
	/* No guarantee rests on this, so a host without Landlock goes without. */
	ruleset = (int)syscall(LANDLOCK_CREATE, &handled, sizeof(handled), 0);
	if (ruleset >= 0) {
		syscall(LANDLOCK_RESTRICT, ruleset, 0);
		close(ruleset);
	}
	return true;
}

#else

bool confine_self(void)
{
	return true;
}

#endif
