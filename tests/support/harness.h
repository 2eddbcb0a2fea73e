/* SPDX-License-Identifier: MIT */
/* What Check lacks: a main(), skips, and values that are freed when the test ends. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <stddef.h>

#include "portable.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct test {
	const TTest *body;
	int rounds; /* Check counts them in _i */
};

#define TIMES(body, rounds) ((struct test){(body), (int)(rounds)})
#define ONCE(body) TIMES(body, 1)
#define EACH(body, array) TIMES(body, COUNT(array))

/* Each round runs in a process and a scratch folder of its own, for a minute at most. */
#define TEST_MAIN(...)                                                                             \
	int main(void)                                                                             \
	{                                                                                          \
		const struct test tests[] = {__VA_ARGS__};                                         \
		return run_tests(tests, COUNT(tests));                                             \
	}

int run_tests(const struct test *tests, size_t count);

/* The number in an environment variable, if that is set. */
int test_number(const char *variable, int fallback);
/* SBX_TEST_STRIDE, or 1. */
int test_stride(void);

/* Ends the test as skipped. */
_Noreturn void skip(const char *reason, ...) __attribute__((format(printf, 1, 2)));

void skip_on_macos(const char *reason);

/* Calls release(object) when the test ends. Returns object. */
void *defer(void (*release)(void *), void *object);

/* The text lasts until the test ends. */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* Fails the test, with errno's text, unless a system call's condition holds. */
#define MUST(condition) must((condition), #condition, __FILE__, __LINE__)
void must(int holds, const char *condition, const char *file, int line);

#endif
