/* The names under which programs write a file's next content: see policy/lists/drafts. */
#pragma once

#include <stdbool.h>

/* With a NULL file, whether the name is a draft's that does not tell of which file. */
bool draft_is_named(const char *name, const char *file, bool is_exclusive);
/* Turns a canonical path that plainly names a draft into its file's. Leaves any other alone. */
void draft_to_file(char *path);
