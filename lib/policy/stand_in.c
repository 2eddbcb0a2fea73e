#include "policy/stand_in.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "protocol/secrets.h"
#include "util/ascii.h"

/* These give a value its form, as in a UUID, a JSON web token or USER:PASSWORD. */
#define SEPARATORS "-_.:= "

enum {
	LONGEST_PREFIX = 16,
	SHORTEST_REST = 16
};

/* The length of words such as "ghp_" or "sk-ant-api03-", which name a kind of token. */
static size_t prefix_length(const char *text)
{
	size_t length = 0;

	for (;;) {
		const char *word = text + length;
		const size_t letters = strspn(word, LOWER_CASE),
			     digits = strspn(word + letters, DIGITS);
		const char *rest = word + letters + digits + 1;

		if (letters < 2 || digits > 2 || strspn(word, "abcdef") == letters ||
		    !char_is_in(rest[-1], "-_") || rest - text > LONGEST_PREFIX ||
		    strlen(rest) < SHORTEST_REST)
			return length;
		/* The first words of a passphrase are part of the secret. */
		if (strchr(rest, rest[-1]) && !rest[strspn(rest, LOWER_CASE SEPARATORS)])
			return length;
		length = (size_t)(rest - text);
	}
}

static const char *letters_like(const char *text, const char *letters, const char *hexadecimal,
				bool is_hexadecimal)
{
	return !strpbrk(text, letters) ? "" : is_hexadecimal ? hexadecimal : letters;
}

bool stand_in_make(char *text)
{
	char *rest = text + prefix_length(text), alphabet[64];
	const bool is_hexadecimal = !rest[strspn(rest, DIGITS "abcdefABCDEF" SEPARATORS)];
	size_t replaced = 0;
	uint16_t random[128];

	/* One alphabet serves every place, since the kind of each character is secret too. */
	snprintf(alphabet, sizeof(alphabet), "%s%s%s",
		 letters_like(rest, LOWER_CASE, "abcdef", is_hexadecimal),
		 letters_like(rest, UPPER_CASE, "ABCDEF", is_hexadecimal),
		 strpbrk(rest, DIGITS) || !strpbrk(rest, LOWER_CASE UPPER_CASE) ? DIGITS : "");
	for (const char *at = rest; *at; at++)
		replaced += !char_is_in(*at, SEPARATORS);
	for (size_t i = 0; rest[i]; i++) {
		const size_t slot = i % (sizeof(random) / sizeof(*random));

		if (!slot && getentropy(random, sizeof(random)) < 0)
			return false;
		if (replaced < CREDENTIAL_SHORTEST || !char_is_in(rest[i], SEPARATORS))
			rest[i] = alphabet[random[slot] % strlen(alphabet)];
	}
	return true;
}
