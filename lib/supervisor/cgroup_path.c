#include "supervisor/cgroup_path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/buf.h"
#include "util/path.h"
#include "util/resource_error.h"

const enum guarantee cgroup_limits[] = {GUARANTEE_MEMORY, GUARANTEE_CPUS, GUARANTEE_PROCESSES};

static bool lists(const char *words, size_t length, const char *word)
{
	for (const char *at = words; at < words + length; at += strcspn(at, ", :\n") + 1)
		if (strcspn(at, ", :\n") == strlen(word) && strncmp(at, word, strlen(word)) == 0)
			return true;
	return false;
}

static bool add_file(struct buf *text, const char *folder, const char *name)
{
	char path[PATH_MAX];

	return path_join_into(path, folder, name) && buf_add_file(text, path, 4096);
}

static bool file_lists(const char *folder, const char *name, const char *word, bool if_missing)
{
	AUTO_BUF text = {0};

	return add_file(&text, folder, name) ? lists(text.data, text.length, word)
					     : if_missing && errno == ENOENT;
}

static bool file_is_blank(const char *folder, const char *name)
{
	AUTO_BUF text = {0};

	return add_file(&text, folder, name) ? text.length <= strlen("\n") : errno == ENOENT;
}

/* A file that is missing belongs to a controller that is off. */
static bool has_own_limits(const char *folder)
{
	const char *const *maxima =
		WORDS("memory.max", "memory.high", "memory.swap.max", "pids.max", "cpu.max");

	for (; *maxima; maxima++)
		if (!file_lists(folder, *maxima, "max", true))
			return true;
	return !file_is_blank(folder, "io.max") || !file_is_blank(folder, "cpuset.cpus") ||
	       !file_is_blank(folder, "cpuset.mems");
}

/* In v2 a cgroup with processes has no limited children, so the place is usually beside ours. */
static bool find_unified(char *folder, const char *controller)
{
	if (file_lists(folder, "cgroup.subtree_control", controller, false))
		return true;
	/* Beside our cgroup, a command would escape the limits that its host is under. */
	if (is_resource_error(errno) || has_own_limits(folder))
		return false;
	return path_up(folder) && path_within(folder, CGROUP_ROOT) &&
	       file_lists(folder, "cgroup.subtree_control", controller, false);
}

bool cgroup_find(enum guarantee limit, struct cgroup_place *place)
{
	const char *controller = limit == GUARANTEE_MEMORY ? "memory" : "pids";
	AUTO_BUF table = {0};
	char path[PATH_MAX];
	bool found = false;

	if (limit == GUARANTEE_CPUS)
		controller = "cpu";
	errno = 0;
	if (!buf_add_file(&table, "/proc/self/cgroup", 1 << 16))
		buf_clear(&table);
	/* Lines read ID:CONTROLLERS:PATH, and v2's, which has no controllers, comes last. */
	for (const char *at = buf_text(&table); !found && (at = strchr(at, ':'));
	     at += strcspn(at, "\n")) {
		size_t length = strcspn(++at, ":");
		const char *own = at + length + (at[length] == ':');
		int own_length = (int)strcspn(own, "\n");

		place->unified = length == 0;
		found = (place->unified || lists(at, length, controller)) &&
			snprintf(place->folder, sizeof(place->folder), CGROUP_ROOT "%s%s%.*s",
				 place->unified ? "" : "/", place->unified ? "" : controller,
				 own_length > 1 ? own_length : 0, own) < PATH_MAX;
	}
	return found && (!place->unified || find_unified(place->folder, controller)) &&
	       path_join_into(path, place->folder, "cgroup.procs") && access(path, W_OK) == 0 &&
	       access(place->folder, W_OK) == 0;
}

int cgroup_probe(int64_t *set, sbx_error **err)
{
	struct cgroup_place place;
	int resource_error = 0;

	*set = 0;
	for (size_t i = 0; i < CGROUP_LIMITS; i++)
		if (resource_error_unless(&resource_error, cgroup_find(cgroup_limits[i], &place)))
			*set |= BIT(cgroup_limits[i]);
	return resource_error_report(0, resource_error, "cannot look for a cgroup", err);
}

int64_t cgroup_read(const char *folder, const char *name, const char *label)
{
	AUTO_BUF text = {0};
	const char *at = add_file(&text, folder, name) ? strstr(buf_text(&text), label) : NULL;

	return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}
