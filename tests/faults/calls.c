/* SPDX-License-Identifier: MIT */
#include "calls.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>

#include "support/expect.h"

/* These cannot fail when they are rightly used, or only give something back. */
static const char spared[] =
	" arch_prctl brk clock_gettime close exit exit_group futex getegid geteuid getgid getpgid"
	" getpgrp getpid getppid getrusage getsid gettid getuid kill munmap restart_syscall rmdir"
	" rt_sigaction rt_sigprocmask rt_sigreturn set_robust_list set_tid_address shutdown umask"
	" unlinkat wait4 waitid ";

/* To be killed before one of these is the same as to be killed after it. */
static const char only_look[] =
	" access arch_prctl brk capget clock_gettime faccessat2 fcntl fstat fstatfs getcwd "
	"getdents64"
	" getegid geteuid getgid getpgrp getpid getppid getrandom getuid lseek mmap mprotect munmap"
	" newfstatat process_vm_readv readlink readlinkat rseq"
	" rt_sigaction set_robust_list set_tid_address statfs statx ";

static const char need_descriptors[] =
	" accept4 dup fsmount fsopen landlock_create_ruleset memfd_create open open_tree openat"
	" openat2 pidfd_getfd pidfd_open pipe2 signalfd4 socket socketpair ";

static const char need_space[] = " mkdir mkdirat mknodat symlink write ";

static const char need_processes[] = " clone clone3 fork vfork ";

const char *call_name(int call)
{
	static const char *names[CALL_LIMIT] = {[CALL_ALLOCATE] = "allocation"};

	if (!names[call])
		names[call] = defer(free, seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call));
	if (!names[call])
		names[call] = format("call %d", call);
	return names[call];
}

static bool is_among(int call, const char *names)
{
	return strstr(names, format(" %s ", call_name(call)));
}

bool call_only_looks(int call)
{
	return call == CALL_ALLOCATE || is_among(call, only_look);
}

int call_error(int call)
{
	if (is_among(call, spared))
		return 0;
	if (is_among(call, need_descriptors))
		return EMFILE;
	if (is_among(call, need_space))
		return ENOSPC;
	return is_among(call, need_processes) ? EAGAIN : ENOMEM;
}
