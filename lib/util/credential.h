/* What a credential looks like: by the key that names it, and within a value. */
#pragma once

#include "util/buf.h"

enum secret_key {
	PLAIN_KEY,
	MENTIONS_SECRET, /* as in TOKEN_FOR_CI, but also in keyStore */
	NAMES_SECRET	 /* the last word does, as in npmAuthToken */
};

/* How much a key=value inside the text has to look like a credential. */
enum text_kind {
	TEXT_PROSE, /* or code: the value must look random */
	TEXT_VALUE, /* only after a vague key such as "auth", or after a colon */
	TEXT_CONFIG /* the key is enough */
};

enum secret_key credential_key(const char *key, size_t length);
bool credential_in(const char *text, enum text_kind kind);
/* Appends the text without its credentials. Quotes and separators stay. */
void credential_strip(const char *text, enum text_kind kind, struct buf *out);
