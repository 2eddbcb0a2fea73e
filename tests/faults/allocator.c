/* SPDX-License-Identifier: MIT */
#include "allocator.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's own names for what is replaced here. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

long *allocator_countdown;
const bool *allocator_paused;

static long blocks;
static void *stunted;

void *allocator_stunted(void)
{
	return stunted;
}

long allocator_blocks(void)
{
	return blocks;
}

static bool has_leave(void)
{
	if (!allocator_countdown)
		return syscall(SYS_getpid, ALLOCATION_MARK) > 0;
	if (*allocator_paused || --*allocator_countdown != 0)
		return true;
	errno = ENOMEM;
	return false;
}

static void *counted(void *block)
{
	blocks += block != NULL;
	return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
	return has_leave() ? counted(__libc_malloc(size)) : NULL;
}

void *calloc(size_t count, size_t size)
{
	return has_leave() ? counted(__libc_calloc(count, size)) : NULL;
}

void *realloc(void *block, size_t size)
{
	if (!block)
		return malloc(size);
	if (has_leave())
		return __libc_realloc(block, size ? size : 1);
	stunted = __builtin_return_address(0);
	return NULL;
}

void free(void *block)
{
	blocks -= block != NULL;
	__libc_free(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
