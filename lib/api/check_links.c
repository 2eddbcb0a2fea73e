/* A tool that writes outside the sandbox has no broker to copy a hard-linked file for it. */
#include <fcntl.h>

#include "access/hard_links.h"
#include "api/check.h"
#include "util/path.h"

static bool look(void *context, const char *path, struct stat *file, struct stat *folder)
{
	const struct checker *c = context;
	struct resolved real;

	if (resolve("/", path, &(struct resolve_options){.keep_last_link = true}, &real) ||
	    real.missing || tree_replaces(&c->tree, real.path) ||
	    !access_decide(&c->tree, ACT_WRITE, real.path).allowed)
		return false;
	*file = real.st;
	return path_up(real.path) && lstat(real.path, folder) == 0;
}

bool check_is_linked_outside(struct checker *c, const struct resolved *real)
{
	struct hard_links links = {.plan = &c->plan.access,
				   .tree = &c->tree,
				   .root = AT_FDCWD,
				   .look = look,
				   .context = c};
	struct strv names = {0};
	bool is_inside;

	if (!c->plan.access.copy_links || real->missing || !S_ISREG(real->st.st_mode) ||
	    real->st.st_nlink < 2 || hard_links_are_granted(&c->tree, real->path))
		return false;
	is_inside = hard_links_are_inside(&links, real->path, &real->st, &names);
	hard_links_clear(&links);
	strv_clear(&names);
	return !is_inside;
}
