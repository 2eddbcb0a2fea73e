/* What every public function uses. */
#ifndef API_EXPORT_H
#define API_EXPORT_H

#include "util/error.h"

#define SBX_EXPORT __attribute__((visibility("default")))

/* Refuses a NULL where the caller must pass something. */
#define REQUIRE(argument)                                                                          \
	do {                                                                                       \
		if (!(argument))                                                                   \
			return error_set(err, SBX_EINVAL, "%s: %s is NULL", __func__, #argument);  \
	} while (0)

#endif
