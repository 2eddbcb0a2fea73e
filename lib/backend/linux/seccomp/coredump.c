/*
 * The kernel hands a dump to a program or a socket from outside every namespace, whatever the size
 * limit. The exception is a limit of exactly 1, at which it starts no program, and which is too
 * small for a file. A socket heeds no limit, so there the dump is emptied of memory instead.
 */
#include "backend/linux/seccomp/coredump.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/seccomp/calls.h"
#include "util/array.h"
#include "util/buf.h"
#include "util/fd.h"

#define DUMP_FILTER "/proc/self/coredump_filter"

static bool leave_out_memory(void)
{
	AUTO_BUF text = {0};

	/* A kernel that makes no dumps lacks the file. In another sandbox it may be read-only. */
	if (buf_add_file(&text, DUMP_FILTER, 64) ? !strtoul(buf_text(&text), NULL, 16)
						 : errno == ENOENT)
		return true;
	/* The file of a process that is not dumpable belongs to root. */
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	AUTO_FD fd = open(DUMP_FILTER, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write(fd, "0", 1) == 1;
}

int coredump_limit(bool is_unchecked, sbx_error **err)
{
	AUTO_FD pattern = open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC);
	char kind;

	/* A pattern that cannot be read is taken for the worst. */
	if (pattern < 0 || fd_read(pattern, &kind, 1) != 1)
		kind = '@';
	/*
	 * A relative name is made under the sandbox's own rules. With fs.suid_dumpable an absolute
	 * one can be looked up from the host's root.
	 */
	if (kind != '|' && kind != '@' && kind != '/' && !is_unchecked)
		return 0;
	/* This fails if the hard limit is 0, which stops only a file. */
	const bool is_one = setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) == 0;
	if ((kind == '@' || (kind == '|' && !is_one)) && !leave_out_memory())
		return error_errno(err, SBX_ESETUP, "cannot keep core dumps inside: " DUMP_FILTER);
	return 1;
}

/* clang-format off */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define LOAD_UPPER(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + 4)
#define SKIP(value, if_equal, if_not) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, if_not)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define RETURN_IF(value, action) SKIP(value, 0, 1), RETURN(action)
#define RETURN_UNLESS(value, action) SKIP(value, 1, 0), RETURN(action)
#define PRETEND (SECCOMP_RET_ERRNO | 0)

/*
 * Setting the limit succeeds and does nothing, since programs that guard secrets set it to 0 and
 * quit if they cannot. The sandbox's main filter kills the calls of any third architecture.
 */
bool coredump_lock_limit(unsigned int resource)
{
	const struct sock_filter lock[] = {
		/* The calls of 32-bit x86 have other numbers, and join the native ones at their arguments. */
		LOAD(arch), SKIP(AUDIT_ARCH_I386, 0, 3),
		LOAD(nr), SKIP(I386_SETRLIMIT, 3, 0), SKIP(I386_PRLIMIT64, 8, 5),

		LOAD(nr), SKIP(SYS_setrlimit, 0, 4),
		LOAD(args[0]), RETURN_IF(resource, PRETEND), RETURN(SECCOMP_RET_ALLOW),

		RETURN_UNLESS(SYS_prlimit64, SECCOMP_RET_ALLOW),
		LOAD(args[1]), RETURN_UNLESS(resource, SECCOMP_RET_ALLOW),
		/* With no new limit the call only reads. */
		LOAD(args[2]), SKIP(0, 0, 3), LOAD_UPPER(args[2]), RETURN_IF(0, SECCOMP_RET_ALLOW),
		/* A filter cannot fill in the old one. */
		LOAD(args[3]), SKIP(0, 0, 3), LOAD_UPPER(args[3]), RETURN_IF(0, PRETEND),
		RETURN(SECCOMP_RET_ERRNO | EPERM),
	};
	const struct sock_fprog program = {ARRAY_SIZE(lock), (struct sock_filter *)lock};

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
/* clang-format on */

int coredump_lock(sbx_error **err)
{
	if (!coredump_lock_limit(RLIMIT_CORE))
		return error_errno(err, SBX_ESETUP, "cannot lock the limit on core dumps");
	return 0;
}
