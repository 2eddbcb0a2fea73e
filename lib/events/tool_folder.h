/* Telling one tool's folder from those that many share: see policy/lists/shared-folders. */
#pragma once

#include "access/tree.h"

/* The list's entries, as canonical paths or patterns. */
struct shared_folders {
	struct strv of_tools, general, own;
};

/* Clear them even after a failure, which is a resource error. */
bool shared_folders_find(const struct rule_tree *tree, struct shared_folders *shared);
void shared_folders_clear(struct shared_folders *shared);
bool shared_folders_have(const struct shared_folders *shared, const char *path);
/* The same for a single question. In doubt, no. */
bool folder_is_shared(const struct rule_tree *tree, const char *path);
/* Whether each name in a folder belongs to one tool. */
bool shared_folder_is_of_tools(const struct shared_folders *shared, const char *folder);
/* The file or folder at or above a canonical path that belongs to one tool, into PATH_MAX bytes. */
bool tool_folder_find(const struct shared_folders *shared, const char *path, char *entry);
/* The top of a cache that spreads its files over folders by their hashes, likewise. */
bool tool_folder_of_hashed(const char *path, char *top);
