/* SPDX-License-Identifier: MIT */
/* A tree as text, a line for each entry, so that two states of it can be compared. */
#ifndef TESTS_LISTING_H
#define TESTS_LISTING_H

enum detail {
	/* Types, bytes, modes, targets, hard links between files, and modification times in
	 * nanoseconds. */
	EXACTLY,
	/* The same, but that all times since 2020 are equal. */
	BUT_FOR_RECENT_TIMES,
	/* Files and symbolic links, with their bytes and whether the owner may execute them. */
	AS_GIT_SEES,
};

/* The text lasts until the test ends. The tree must be readable. */
const char *list_tree(const char *top, enum detail detail);
/* Gives every entry a time of its own, long before 2020, which depends only on its place. */
void age_tree(const char *top);
/* Fails with the first line that differs, followed by the context. */
void assert_same_lines(const char *got, const char *expected, const char *context);

#endif
