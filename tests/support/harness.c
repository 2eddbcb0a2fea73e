/* SPDX-License-Identifier: MIT */
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scratch.h"

enum {
	TIMEOUT_SECONDS = 60,
	/* Check moves twice this many bytes for each assertion, and cuts a message at BUFSIZ. */
	MAX_MESSAGE_BYTES = 20 << 10,
};

struct deferred {
	void (*release)(void *);
	void *object;
	struct deferred *next;
};

static struct deferred *deferred;
static pthread_mutex_t deferred_lock = PTHREAD_MUTEX_INITIALIZER;

/* Shared with the tests' processes, because Check takes a skip for a pass. */
static int *skipped;

void skip(const char *reason, ...)
{
	va_list arguments;

	printf("SKIP %s: %s: ", program_invocation_short_name, tcase_name());
	va_start(arguments, reason);
	vprintf(reason, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
	++*skipped;
	_exit(EXIT_SUCCESS);
}

void skip_on_macos(const char *reason)
{
	if (ON_MACOS)
		skip("%s", reason);
}

void must(int holds, const char *condition, const char *file, int line)
{
	if (!holds)
		ck_abort_msg("%s:%d: %s: %s", file, line, condition, strerror(errno));
}

void *defer(void (*release)(void *), void *object)
{
	struct deferred *entry = malloc(sizeof(*entry));

	if (!entry)
		abort();
	pthread_mutex_lock(&deferred_lock);
	*entry = (struct deferred){release, object, deferred};
	deferred = entry;
	pthread_mutex_unlock(&deferred_lock);
	return object;
}

static void release_deferred(void)
{
	while (deferred) {
		struct deferred *entry = deferred;

		deferred = entry->next;
		entry->release(entry->object);
		free(entry);
	}
}

char *format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	if (vasprintf(&text, pattern, arguments) < 0)
		abort();
	va_end(arguments);
	return defer(free, text);
}

int test_number(const char *variable, int fallback)
{
	const char *text = getenv(variable);

	return text ? (int)strtol(text, NULL, 10) : fallback;
}

static int number_from(const char *variable, int least)
{
	const int number = test_number(variable, least);

	return number < least ? least : number;
}

int test_stride(void)
{
	return number_from("SBX_TEST_STRIDE", 1);
}

/*
 * SBX_TEST_STRIDE=N picks one of every N rounds, each time at another place among them. A long
 * table serves several tests, so each takes half as many, and its neighbours take others.
 * SBX_TEST_OFFSET moves every pick along, so that two lanes cover twice as much.
 */
static void add_rounds(TCase *tcase, const struct test *test, int position)
{
	enum {
		LONG_TABLE = 40
	};
	int stride = test_stride();

	if (stride > 1 && test->rounds > LONG_TABLE)
		stride *= 2;
	for (int first = 0; first < test->rounds; first += stride) {
		int left = test->rounds - first;
		int round = first + (first / stride + position) % (left < stride ? left : stride);

		tcase_add_loop_test(tcase, test->body, round, round + 1);
	}
}

static Suite *make_suite(const struct test *tests, size_t count)
{
	Suite *suite = suite_create(program_invocation_short_name);

	for (size_t i = 0; i < count; i++) {
		TCase *tcase = tcase_create(tests[i].body->name);

		tcase_set_timeout(tcase, TIMEOUT_SECONDS);
		tcase_add_checked_fixture(tcase, scratch_enter, release_deferred);
		add_rounds(tcase, &tests[i], (int)i + number_from("SBX_TEST_OFFSET", 0));
		suite_add_tcase(suite, tcase);
	}
	return suite;
}

int run_tests(const struct test *tests, size_t count)
{
	skipped = mmap(NULL, sizeof(*skipped), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (skipped == MAP_FAILED || !scratch_create_root()) {
		perror("cannot set up the tests");
		return EXIT_FAILURE;
	}

	SRunner *runner = srunner_create(make_suite(tests, count));

	check_set_max_msg_size(MAX_MESSAGE_BYTES);
	srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_SILENT);
	if (srunner_ntests_failed(runner) > 0)
		srunner_print(runner, CK_NORMAL);

	int failed = srunner_ntests_failed(runner);

	printf("%s: %d passed, %d failed, %d skipped\n", program_invocation_short_name,
	       srunner_ntests_run(runner) - failed - *skipped, failed, *skipped);
	srunner_free(runner);
	return scratch_remove_root() && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
