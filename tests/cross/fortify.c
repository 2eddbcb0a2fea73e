/* SPDX-License-Identifier: MIT */
/* What Debian's libyaml, jansson and libcap want of glibc, so that they can run with musl. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *pattern,
		    va_list arguments) __attribute__((format(printf, 5, 0)));
int __snprintf_chk(char *text, size_t size, int level, size_t room, const char *pattern, ...)
	__attribute__((format(printf, 5, 6)));
int __sprintf_chk(char *text, int level, size_t room, const char *pattern, ...)
	__attribute__((format(printf, 4, 5)));
char *__strncpy_chk(char *to, const char *from, size_t size, size_t room);

int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *pattern,
		    va_list arguments)
{
	(void)level;
	return vsnprintf(text, size < room ? size : room, pattern, arguments);
}

int __snprintf_chk(char *text, size_t size, int level, size_t room, const char *pattern, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, pattern);
	length = __vsnprintf_chk(text, size, level, room, pattern, arguments);
	va_end(arguments);
	return length;
}

int __sprintf_chk(char *text, int level, size_t room, const char *pattern, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, pattern);
	length = __vsnprintf_chk(text, INT_MAX, level, room, pattern, arguments);
	va_end(arguments);
	return length;
}

char *__strncpy_chk(char *to, const char *from, size_t size, size_t room)
{
	return strncpy(to, from, size < room ? size : room);
}
