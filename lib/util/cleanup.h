/*
 * Releasing a variable when it leaves its scope, so that a function can return at its first error.
 * Such a variable must have an initial value. Releasing leaves errno alone.
 */
#pragma once

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Returns from the calling function if the call yields an error's code. */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		const int tried = (call);                                                          \
		if (tried < 0)                                                                     \
			return tried;                                                              \
	} while (0)

/* For any pointer that free() takes. */
#define AUTO_FREE CLEANUP(cleanup_free)
void cleanup_free(void *pointer_variable);
