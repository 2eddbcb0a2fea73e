#include "access/drafts.h"

#include <fnmatch.h>
#include <string.h>

#include "util/path.h"

static const char *const draft_patterns[] = {
#include "drafts.list"
	NULL,
};

/* In a pattern, "@" stands for the file's name. */
static bool matches(const char *pattern, const char *name, const char *file)
{
	const size_t before = strcspn(pattern, "@");

	if (!pattern[before])
		return fnmatch(pattern, name, 0) == 0;
	return file && strncmp(name, pattern, before) == 0 &&
	       strncmp(name + before, file, strlen(file)) == 0 &&
	       fnmatch(pattern + before + 1, name + before + strlen(file), 0) == 0;
}

bool draft_is_named(const char *name, const char *file, bool is_exclusive)
{
	for (const char *const *pattern = draft_patterns; *pattern; pattern++)
		if (**pattern == '+' ? matches(*pattern + 1, name, file)
				     : is_exclusive && matches(*pattern, name, file))
			return true;
	return false;
}

/* Six letters of mkstemp(3), which nearly always hold a capital after the first. */
static bool is_random(const char *ending)
{
	return strlen(ending) == strlen(".XXXXXX") && !strchr(ending + 1, '.') &&
	       fnmatch(".?*[A-Z]*", ending, 0) == 0;
}

void draft_to_file(char *path)
{
	const char *const *endings =
		WORDS(".lock", ".new", ".tmp*", ".[0-9]*.tmp", ".[0-9][0-9][0-9][0-9][0-9][0-9]*");
	char *name = path + (path_last(path) - path);

	for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));)
		if (dot - name > (*name == '.') &&
		    (strings_match(endings, dot, 0) || is_random(dot)))
			*dot = '\0';
}
