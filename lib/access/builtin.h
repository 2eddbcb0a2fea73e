/* The built-in lists of secrets and of files that are run unasked, as lists/ holds them. */
#pragma once

#include "access/tree.h"

/* What may stand before an entry's path. */
enum {
	MARK_EXCEPTION = '!',
	MARK_REDACTED = '=',
	MARK_ALWAYS_REDACTED = '+',
	MARK_IF_EXISTS = '?'
};

extern const char *const builtin_secrets[], *const builtin_autorun[], *const builtin_programs[];
extern const char *const builtin_shared[];

struct builtin_entry {
	char mark;	   /* or 0 */
	const char *path;  /* as written, less the mark */
	char variable[64]; /* that the path starts with, or "" */
	const char *usual; /* where in a home folder that variable leads by default, or NULL */
	const char *rest;  /* what follows "~/", "./", "/" or the variable */
};

/* False if the entry is for another system. */
bool builtin_parse(const struct access_plan *plan, const char *text, struct builtin_entry *entry);
/* Where an entry lies in a home folder, into PATH_MAX bytes. False if that is not its place. */
bool builtin_in_home(const struct builtin_entry *entry, const char *home, char *path);
/*
 * Lists, sorted, the canonical places of the entries that have one of the marks, in which a space
 * stands for none; with NULL, of all. Wildcards stay as they are. links, unless it is NULL, gets
 * the links that were followed. False after a resource error.
 */
bool builtin_places(const struct rule_tree *tree, const char *const *list, const char *marks,
		    struct strv *places, struct strv *links);
/* Whether a canonical path is one of the standard folders, such as ~/.config. In doubt, no. */
bool builtin_is_standard_folder(const struct rule_tree *tree, const char *path);
/* Adds to plan->place each of the host's variables that an entry starts with. */
bool builtin_capture(const char *const *env, struct access_plan *plan);
