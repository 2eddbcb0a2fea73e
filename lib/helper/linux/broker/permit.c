/* Whether the broker may act on a place. The rules themselves are those of judge_path(). */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "helper/linux/broker/broker.h"
#include "util/fd.h"
#include "util/path.h"

static bool is_memfd(const struct place *place)
{
	static struct stat any;
	int fd;

	if (strncmp(place->path, "/memfd:", strlen("/memfd:")) != 0)
		return false;
	fd = any.st_dev ? -1 : memfd_create("", MFD_CLOEXEC);
	if (fd >= 0)
		fstat(fd, &any);
	fd_close(&fd);
	return any.st_dev && place->st.st_dev == any.st_dev;
}

/* So that /dev/stdout opens again whatever the host gave, for no more than it was given. */
static bool is_given(const struct run *run, enum act act, const struct place *place)
{
	if (act > ACT_WRITE || S_ISDIR(place->st.st_mode) ||
	    !(place->by_proc || S_ISCHR(place->st.st_mode)))
		return false;
	for (int fd = 0; fd < 3; fd++)
		if (run->given[fd].st_dev == place->st.st_dev &&
		    run->given[fd].st_ino == place->st.st_ino && !(run->given_flags[fd] & O_PATH) &&
		    (run->given_flags[fd] & O_ACCMODE) != (act == ACT_WRITE ? O_RDONLY : O_WRONLY))
			return true;
	return false;
}

/* Of the host's /dev and /proc, the part that a sandbox with namespaces would have to itself. */
static bool is_own_part(const struct view *view, enum act act, const struct place *place)
{
	static const char *const folders[] = {"/dev", "/dev/pts", "/dev/shm", NULL};
	const char *path = place->path;

	if (path_within(path, "/proc"))
		return act == ACT_READ ||
		       (act == ACT_WRITE && !strstr(path, "/net/") &&
			process_is_inside((pid_t)strtol(path + strlen("/proc/"), NULL, 10)));
	if (act == ACT_READ && strings_find(folders, path) >= 0)
		return true;
	if (path_within(path, "/dev/shm"))
		return shm_is_own(act, place);
	if (view_has_device(view, path))
		return true;
	if (!S_ISCHR(place->st.st_mode))
		return false;
	if (place->st.st_rdev == PTY_MAKER)
		return act <= ACT_WRITE;
	return own_holds(&place->st) || strings_find(rule_devices, path + strlen("/dev/")) >= 0;
}

static bool is_permitted(const struct run *run, enum act act, const struct place *place)
{
	const mode_t mode = place->st.st_mode;
	struct verdict verdict;

	if (is_memfd(place))
		return act <= ACT_METADATA;
	if (place->path[0] != '/')
		return act <= ACT_METADATA && (S_ISFIFO(mode) || S_ISSOCK(mode));
	if (is_given(run, act, place))
		return true;
	verdict = judge_path(&run->plan, &run->view, act, place->path);
	if (verdict.builtin)
		return verdict.allowed && act != ACT_CONNECT &&
		       (run->plan.namespaces || is_own_part(&run->view, act, place));
	if (act <= ACT_WRITE && (S_ISCHR(mode) || S_ISBLK(mode)))
		return false;
	return verdict.allowed || !verdict.enforced;
}

static int refuse(struct trap *trap)
{
	trap->cleared = false;
	return EACCES;
}

int permit(struct trap *trap, enum act act, const struct place *place)
{
	return is_permitted(trap->run, act, place) ? 0 : refuse(trap);
}

/* Mounts hold these in place too, but not against a process of another namespace, as we are. */
int permit_leaving(struct trap *trap, const struct place *place)
{
	return view_pins(&trap->run->view, place->path) ? refuse(trap)
							: permit(trap, ACT_REMOVE, place);
}

int permit_arriving(struct trap *trap, const struct place *place, mode_t type)
{
	const struct view *view = &trap->run->view;

	/* A folder or a link brings names with it that nobody has judged. */
	if ((S_ISDIR(type) || S_ISLNK(type)) &&
	    (view_reserves_below(view, place->path) || view_find(view, place->path)->repository))
		return refuse(trap);
	return place->fd >= 0 ? permit_leaving(trap, place) : permit(trap, ACT_CREATE, place);
}
