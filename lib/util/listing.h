/* The plain files of one folder, read at once: a tenth of the cost of asking about each. */
#ifndef UTIL_LISTING_H
#define UTIL_LISTING_H

#include "util/strv.h"

/* Fills an empty list, which stays incomplete if the folder is huge or cannot be read. */
void listing_read(const char *folder, struct strv *files);
bool listing_has(const struct strv *files, const char *name);

#endif
