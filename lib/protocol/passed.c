#include "protocol/passed.h"

#include <limits.h>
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

/* A file's device and inode. */
#define FILE_WORD "%ju:%ju"

bool passed_encode(int number, int fd, const struct stat *st, struct strv *words)
{
	return strv_addf(words, "%d", number) && strv_addf(words, "%d", fd) &&
	       strv_addf(words, FILE_WORD, (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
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
	char word[48];

	snprintf(word, sizeof(word), FILE_WORD, (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
	return strcmp(words->items[index * WORDS + WORD_FILE], word) == 0;
}
