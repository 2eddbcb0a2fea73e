/* The descriptors that a command gets beside its standard streams, and their words in a plan. */
#pragma once

#include <sys/stat.h>

#include "util/strv.h"

enum {
	MOST_PASSED = 64
};

struct passed {
	int number; /* in the command */
	int fd;	    /* in this process, or -1 */
};

/* Appends the words for a descriptor that a helper finds as fd, unless a socket brings it. */
bool passed_encode(int number, int fd, const struct stat *st, struct strv *words);
/* Fills in up to MOST_PASSED, and gives their count, or -1 if the words are garbled. */
int passed_decode(const struct strv *words, struct passed *passed);
/* Whether the words at that index were made for this file. */
bool passed_is_file(const struct strv *words, int index, const struct stat *st);
