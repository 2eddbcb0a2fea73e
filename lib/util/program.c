#include "util/program.h"

#include <stdio.h>
#include <unistd.h>

#include "util/path.h"
#include "util/resource_error.h"

bool program_find(const char *name, const char *search, const char *cwd, char *path,
		  int *resource_error)
{
	char entry[PATH_MAX], candidate[PATH_MAX];
	bool found = false;
	struct stat st;

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
	for (search = search ? search : "/usr/local/bin:/usr/bin:/bin";; search++) {
		int length = (int)strcspn(search, ":");

		if (snprintf(entry, sizeof(entry), "%.*s%s%s", length, search, length ? "/" : "",
			     name) < PATH_MAX &&
		    path_join_into(candidate, cwd, entry) &&
		    resource_error_unless(resource_error, stat(candidate, &st) == 0) &&
		    !S_ISDIR(st.st_mode)) {
			bool runs =
				resource_error_unless(resource_error, access(candidate, X_OK) == 0);

			if (runs || !found)
				memcpy(path, candidate, strlen(candidate) + 1);
			if (runs)
				return true;
			found = true;
		}
		search += length;
		if (!*search)
			return found;
	}
}

bool program_identify(const char *base, const char *path, struct resolved *file,
		      int *resource_error)
{
	static const char *const many_in_one[] = {"busybox", "toybox", "coreutils", "rustup",
						  "ccache",  "snap",   "mise",	    NULL};
	AUTO_STRV links = {0};
	int cause = resolve(base, path, &(struct resolve_options){.links = &links}, file);
	bool found = !cause && !file->missing && S_ISREG(file->st.st_mode);

	if (found && links.count && strings_find(many_in_one, path_last(file->path)) >= 0 &&
	    strcmp(path_last(path), path_last(file->path)) != 0)
		cause = resolve("/", links.items[links.count - 1],
				&(struct resolve_options){.keep_last_link = true}, file);
	return !resource_error_save(resource_error, cause) && found;
}
