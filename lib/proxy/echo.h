/*
 * Replacing the values of credentials where an answer echoes them: as they are or in another letter
 * case, within Base64 at any offset, and either of those with escapes as in a URL or JSON. A
 * replacement has the length of what it replaces, so an answer keeps its Content-Length.
 */
#pragma once

#include "proxy/credentials.h"
#include "util/buf.h"

/* All zeroes replaces nothing. */
struct echoes {
	struct echo_form *forms;
	size_t count;
	size_t shortest, longest; /* of the texts that can match */
	bool is_part[256];	  /* the byte may be in such a text */
	/* A bit for each kind of form that can have the byte in that place. */
	unsigned char first[256], second[256];
};

/* False without memory. */
bool echoes_add(struct echoes *echoes, const struct credential *credential);
void echoes_clear(struct echoes *echoes);
void echoes_replace(const struct echoes *echoes, char *bytes, size_t length);
/*
 * How many of the last bytes must wait for what follows. It does not depend on how like a value
 * they are, or the command could guess one a letter at a time.
 */
size_t echoes_undecided(const struct echoes *echoes, const char *bytes, size_t length);
