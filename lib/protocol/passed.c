#include "protocol/passed.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	WORD_NUMBER,
	WORD_FD,
	WORD_FILE,
	WORDS
};

struct identity {
	char text[48];
};

static struct identity identify(const struct stat *st)
{
	struct identity identity;

	snprintf(identity.text, sizeof(identity.text), "%ju:%ju", (uintmax_t)st->st_dev,
		 (uintmax_t)st->st_ino);
	return identity;
}

bool passed_encode(int number, int fd, const struct stat *st, struct strv *words)
{
	const struct identity identity = identify(st);

	return strv_addf(words, "%d", number) && strv_addf(words, "%d", fd) &&
	       strv_add(words, identity.text);
}

static bool read_number(const char *word, int *number)
{
	char *end;
	const long value = strtol(word, &end, 10);

	*number = (int)value;
	return !*end && value > STDERR_FILENO && value <= INT_MAX;
}

int passed_decode(const struct strv *words, struct passed *passed)
{
	const size_t count = words->count / WORDS;

	if (words->count % WORDS || count > MOST_PASSED)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (!read_number(words->items[i * WORDS + WORD_NUMBER], &passed[i].number) ||
		    !read_number(words->items[i * WORDS + WORD_FD], &passed[i].fd))
			return -1;
	return (int)count;
}

bool passed_is_file(const struct strv *words, int index, const struct stat *st)
{
	const struct identity identity = identify(st);

	return strcmp(words->items[index * WORDS + WORD_FILE], identity.text) == 0;
}
