/* SPDX-License-Identifier: MIT */
/* A home folder and a workspace as developers have them: with every entry of the built-in lists. */
#ifndef TESTS_HOME_H
#define TESTS_HOME_H

#include <stdbool.h>
#include <stddef.h>

enum list {
	SECRETS,
	AUTORUN
};

struct furniture {
	char mark; /* as in the list, or 0 */
	const char *path;
};

/* Each file holds this, in a way that its tool accepts. */
#define TOKEN "s3cr3t"

/* Makes a folder of the scratch folder, and points HOME at it. Runs keep their caches there. */
void set_home(const char *name);
/*
 * The files that stand for a list's entries, up to one with a NULL path. With moved set, each
 * variable in the list is pointed at a place of its own, which has its files too.
 */
const struct furniture *list_furniture(enum list list, bool moved);
/* The same, and makes them. */
const struct furniture *furnish(enum list list, bool moved);

#endif
