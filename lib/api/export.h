/* What every public function uses. */
#pragma once

#include "util/error.h"

#define SBX_EXPORT __attribute__((visibility("default")))

/* Defines a public function that takes one object and only gives a value. */
#define GETTER(type, name, parameter, value)                                                       \
	SBX_EXPORT type name(parameter)                                                            \
	{                                                                                          \
		return value;                                                                      \
	}

/* Refuses a NULL in any of one to three arguments that the caller must pass. */
#define REQUIRE(...) REQUIRE_THREE(__VA_ARGS__, 1, 2, 3)
#define REQUIRE_THREE(a, b, c, ...)                                                                \
	do {                                                                                       \
		if (!(a) || !(b) || !(c))                                                          \
			return error_set(err, SBX_EINVAL, "%s: %s is NULL", __func__,              \
					 !(a)	? #a                                               \
					 : !(b) ? #b                                               \
						: #c);                                             \
	} while (0)
