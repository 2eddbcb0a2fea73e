#include "util/listing.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum {
	MOST_NAMES = 1024
};

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void listing_read(const char *folder, struct strv *files)
{
	DIR *dir = opendir(folder);
	const struct dirent *entry;

	for (int names = 0; dir && names < MOST_NAMES && (entry = readdir(dir)); names++)
		if (entry->d_type == DT_REG && !strv_add(files, entry->d_name))
			break;
	if (dir)
		closedir(dir);
	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), by_name);
}

bool listing_has(const struct strv *files, const char *name)
{
	return files->count && bsearch(&name, files->items, files->count, sizeof(name), by_name);
}
